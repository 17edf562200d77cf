//! Saved mail.

use crate::harness::{Workdir, assert_says, items, pasted};
use crate::support::machine::*;

const HEADERS: &str = "From: secret@example.org\nSubject: secret\nMIME-Version: 1.0\n";
/// `3b:00.0 3D controller: NVIDIA Corporation Device 26b9`, and a line end.
const BASE64_GPU: &str = "M2I6MDAuMCAzRCBjb250cm9sbGVyOiBOVklESUEgQ29ycG9yYXRpb24gRGV2aWNlIDI2YjkK";

fn part(content_type: &str, body: &str) -> String {
    format!("Content-Type: {content_type}\n\n{body}")
}

fn multipart(kind: &str, parts: &[String]) -> String {
    let parts = parts.join(&format!("\n--{kind}\n"));
    let body = format!("--{kind}\n{parts}\n--{kind}--\n");
    part(&format!("multipart/{kind}; boundary={kind}"), &body)
}

fn html(text: &str) -> String {
    let lines = text.replace('<', "&lt;").replace('\t', "&nbsp; ");
    let lines = lines.replace(", ", ",\r").replace('\n', "</div><div>");
    let body = format!(
        "<![if !x]><br><![endif]><div>{}</div>",
        lines.replace('\r', "\n")
    );
    part("text/html", &body)
}

#[test]
fn each_form_of_mail_gives_the_clean_result_and_none_of_its_headers() {
    let lspci = x8_uplink().lspci();
    let plain = part("text/plain", &lspci);
    let quoted = lspci.replace('=', "=3D").replace("Width", "Wi=\ndth");
    for body in [
        format!("Content-Transfer-Encoding: quoted-printable\n\n{quoted}"),
        part("text/plain; format=flowed", &lspci.replace(", ", ", \n")),
        part(
            "text/plain; format=flowed; delsp=yes",
            &lspci.replace("Width", "Wi \ndth"),
        ),
        html(&lspci),
        part(
            "text/html",
            &format!("<pre>{}</pre>", lspci.replace('<', "&lt;")),
        ),
        multipart("alternative", &[plain.clone(), html(&lspci)]),
        multipart(
            "mixed",
            &[part(
                "message/rfc822; name=secret.eml",
                &format!("{HEADERS}{plain}"),
            )],
        ),
    ] {
        let mail = format!("{HEADERS}{body}");
        for saved in [
            mail.replace('\n', "\r\n"),
            format!("From secret Mon\n{mail}"),
        ] {
            let report = pasted(&saved);
            report.raises(&["error link-width"]);
            assert_eq!(items(&report.json["sources"]).len(), 1);
            assert!(!report.json.to_string().contains("secret"));
        }
    }
}

#[test]
fn an_attachment_of_a_later_message_is_read() {
    let attachment = part("application/octet-stream; name=gpus.txt", BASE64_GPU);
    let attachment = format!("Content-Transfer-Encoding: base64\n{attachment}");
    let second = multipart("mixed", &[attachment]);
    let report = pasted(&format!(
        "From a Mon\n{HEADERS}\nFrom here it is slow.\n\nFrom b Tue\n{HEADERS}{second}"
    ));
    assert_eq!(report.json["gpus"][0]["address"], "0000:3b:00.0");
    assert_says(&report.json["sources"].to_string(), "gpus.txt");
}

#[test]
fn a_mail_without_its_last_boundary_is_refused() {
    let body = multipart("mixed", &[part("text/plain", &x8_uplink().lspci())]);
    let cut = format!("{HEADERS}{}", body.replace("--mixed--", ""));
    let run = Workdir::new().write("a.eml", cut).run("doctor a.eml");
    assert_says(&run.exits(4).stderr, "cut short");
}

#[test]
fn output_right_below_pasted_headers_is_no_header() {
    pasted(&format!("{HEADERS}{}", x8_uplink().lspci())).raises(&["error link-width"]);
}

#[test]
fn a_part_is_decoded_by_its_charset() {
    for (charset, letter) in [("utf-8", "=D0=96"), ("koi8-r", "=F6"), ("gb2312", "=A7=A8")] {
        let line = format!("GPU 0: NVIDIA L40S {letter} (UUID: GPU-aa)\n");
        let body = part(&format!("text/plain; charset={charset}"), &line);
        let encoding = "Content-Transfer-Encoding: quoted-printable";
        let report = pasted(&format!("{HEADERS}{encoding}\n{body}"));
        assert_eq!(report.json["gpus"][0]["name"], "L40S Ж", "{charset}");
    }
}
