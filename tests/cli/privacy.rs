//! Captures and reports are safe to send, and text stays text.

use std::io::Read;

use crate::harness::{Desk, items};
use crate::support::machine::*;

const NIC_SERIAL: u64 = u64::from_le_bytes(*b"NICSECRT");
const GPU_SERIAL: u64 = u64::from_le_bytes(*b"GPUIDENT");

/// "secret" marks what is never kept, and "ident" what --anonymize removes.
fn planted() -> Machine {
    let mut machine = x8_uplink();
    machine
        .file("proc/sys/kernel/hostname", "ident-host")
        .file("sys/class/dmi/id/product_serial", "ident-board");
    machine
        .file("sys/class/dmi/id/product_uuid", "secret")
        .file("proc/version", "Linux version 6.8 (secret@builder)");
    machine
        .file("proc/cmdline", "root=secret iommu=pt token=secret")
        .file("proc/modules", "nvidia 1\nsecret_vpn 2");
    machine.file(
        "proc/driver/nvidia/version",
        "NVRM version: NVIDIA UNIX Open Kernel Module 580.178.04 (secret@builder)",
    );
    machine.file(
        "proc/driver/nvidia/gpus/0000:03:00.0/information",
        "Model: L40S\nGPU UUID: GPU-ident",
    );
    machine.process(
        "77",
        "0-31",
        "55d0 default file=/home/secret/x\n7f00 default file=/dev/nvidia0",
    );
    machine.log(&[
        "sshd: secret logged in".into(),
        "Linux version 6.8 (secret@builder)".into(),
        "NVRM: Xid (PCI:0000:83:00): 79, pid=1, name=secret, GPU has fallen off the bus.".into(),
        "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build  (secret@builder)".into(),
    ]);
    let dimm = [
        &[17, 28, 0, 0][..],
        &[0; 8],
        &[0, 0x40, 0, 0, 1, 0],
        &[0; 6],
        &[2, 0, 0, 0],
        b"DIMM_A1\0secret-dimm\0\0",
    ]
    .concat();
    machine
        .files
        .insert("sys/firmware/dmi/tables/DMI".into(), dimm);
    let (nic, gpu) = (machine.nics[0], machine.gpus[0]);
    machine.functions[nic].files.extend(
        [
            ("net/enx0a1b2c3d4e5f/operstate", "up"),
            ("net/enx0a1b2c3d4e5f/address", "secret"),
            ("vpd", "secret"),
        ]
        .map(|(a, b)| (a.into(), b.into())),
    );
    (machine.functions[nic].serial, machine.functions[gpu].serial) = (NIC_SERIAL, GPU_SERIAL);
    machine.each_gpu(|gpu| {
        (gpu.serial, gpu.uuid) = (format!("ident{}", gpu.serial), format!("{}ident", gpu.uuid))
    });
    machine.driver.gpus[3].compute_pids = vec![77];
    machine
}

fn contents(desk: &Desk, words: &str, file: &str) -> String {
    crate::harness::finish(
        desk.command(&format!("{words} -o {file}"))
            .env("API_KEY", "secret")
            .env("USER", "secret"),
    )
    .exits(0);
    let mut bytes = std::fs::read(desk.path(file)).unwrap();
    if file.ends_with(".gz") {
        flate2::read::GzDecoder::new(&std::mem::take(&mut bytes)[..])
            .read_to_end(&mut bytes)
            .unwrap();
    }
    String::from_utf8_lossy(&bytes).to_lowercase()
}

#[test]
fn secrets_never_leave_and_identifiers_leave_only_by_default() {
    let desk = Desk::live(&planted());
    for (words, file) in [
        ("capture --jobs --sysroot root", "c.tar.gz"),
        ("report c.tar.gz", "r.html"),
        ("report --no-probe --sysroot root", "r.md"),
    ] {
        let (plain, anonymous) = (
            contents(&desk, words, file),
            contents(&desk, &format!("{words} --anonymize"), &format!("a{file}")),
        );
        for secret in [
            "secret",
            "nicsecrt",
            "0a1b2c3d4e5f",
            "private-program",
            "/tmp/",
        ] {
            assert!(
                !plain.contains(secret) && !anonymous.contains(secret),
                "{secret} is in {file}"
            );
        }
        assert!(
            ["ident-host", "ident-board", "ident165", "iommu=pt", "dimm"]
                .iter()
                .all(|kept| plain.contains(kept)),
            "{file}"
        );
        assert!(
            !anonymous.replace("confidential", "").contains("ident"),
            "{file}"
        );
    }
    let findings = |file: &str| {
        let report = desk.run(&format!("doctor --format json {file}")).json();
        items(&report["findings"])
            .iter()
            .map(|at| {
                [&at["rule"], &at["severity"], &at["message"], &at["affects"]].map(Clone::clone)
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(findings("c.tar.gz"), findings("ac.tar.gz"));
}

#[test]
fn a_report_on_a_paste_names_no_user_or_folder() {
    let desk = Desk::new();
    desk.write(
        "secret/ident.txt",
        format!(
            "secret@ident-a:~$ lspci\n{}secret@ident-b:~$ lspci\n{}",
            x8_uplink().lspci(),
            x8_uplink().lspci()
        ),
    );
    assert!(!contents(&desk, "report secret/ident.txt", "r.md").contains("secret"));
    let nic = r#"<system><cpu><pci busid="0000:01:00.0" class="0x020700"><nic><net name="enx0a1b2c3d4e5f"/></nic></pci></cpu></system>"#;
    assert!(
        contents(desk.write("nccl.xml", nic), "report nccl.xml", "n.md").contains("enx-0100f0")
    );
    assert!(
        !contents(
            &desk,
            "report secret/ident.txt --anonymize --baseline secret/ident.txt",
            "a.md"
        )
        .contains("ident")
    );
}

#[test]
fn hostile_names_stay_text_in_every_output() {
    const HOSTILE: &str = "<script>\"];x[\x1b[2J\u{202e}|`$(id)`\\";
    let mut machine = x8_uplink();
    machine
        .file("proc/sys/kernel/hostname", HOSTILE)
        .each_gpu(|gpu| (gpu.name, gpu.serial) = (HOSTILE.into(), format!("{HOSTILE}\n# Heading")));
    let desk = Desk::new();
    desk.write("c.tar.gz", machine.capture())
        .write("good.tar.gz", server("b", A100, 1, true).capture());
    let output = |words: &str| {
        let text = desk.run(&format!("{words} c.tar.gz")).stdout;
        assert!(
            text.contains("script")
                && !text.contains(['\x1b', '\u{202e}'])
                && !text.contains("\n# Heading"),
            "{words}: {text}"
        );
        text
    };
    [
        "doctor",
        "tree",
        "matrix",
        "path gpu0 gpu1",
        "diff good.tar.gz",
        "fleet",
        "policy",
    ]
    .into_iter()
    .for_each(|words| _ = output(words));
    assert!(!output("report -o - --format html").contains("<script"));

    let svg = output("tree --format svg");
    let mut reader = quick_xml::Reader::from_str(&svg);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
    assert!(!svg.contains("<script"));
    for quoting in [
        output("tree --format dot"),
        output("doctor --format prometheus"),
    ] {
        assert!(
            quoting.contains(r#"<script>\"];"#)
                && quoting.contains(r#"`\\"#)
                && !quoting.contains(r#"<script>"]"#)
        );
    }
    let markdown = output("report -o -");
    assert!(
        markdown
            .split("\n```\n")
            .step_by(2)
            .all(|prose| !prose.contains("<script>")),
        "{markdown}"
    );
    assert!(
        items(&desk.doctor("c.tar.gz").0["findings"])
            .iter()
            .all(|finding| !finding["confirm"].to_string().contains("$("))
    );
}
