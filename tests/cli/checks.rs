//! The list of checks, and how a pass is earned from it.

use serde_json::{Value, json};

use crate::harness::{Report, Run, Workdir, assert_says, items, pasted};
use crate::support::machine::*;

/// One run of bandwidthTest, with the same rate in both directions.
fn bandwidth_test(model: &str, gb_s: f64) -> String {
    let mut text = format!("Running on...\n Device 0: {model}\n");
    for direction in ["Host to Device", "Device to Host"] {
        text += &format!(
            " {direction} Bandwidth, 1 Device(s)\n PINNED Memory Transfers\n\
            Transfer Size (Bytes)\tBandwidth(GB/s)\n 32000000\t{gb_s:.1}\n"
        );
    }
    text + "Result = PASS\n"
}

fn doctor_text(input: impl AsRef<[u8]>) -> Run {
    Workdir::new().write("input", input).run("doctor input")
}

#[track_caller]
fn assert_last_line(input: impl AsRef<[u8]>, expected: &str) {
    assert_eq!(doctor_text(input).stdout.lines().last(), Some(expected));
}

fn checks_of<'a>(report: &'a Report, rule: &str) -> Vec<&'a Value> {
    items(&report.json["checks"])
        .iter()
        .filter(|check| check["rule"] == rule)
        .collect()
}

fn statuses(report: &Report) -> Vec<&str> {
    items(&report.json["gpus"])
        .iter()
        .map(|gpu| gpu["status"].as_str().unwrap())
        .collect()
}

#[test]
fn a_rule_answers_for_each_of_its_subjects() {
    let machine = x8_uplink();
    let report = pasted(&machine.lspci());
    let widths = checks_of(&report, "link-width");

    // Four GPUs, two NICs and two uplinks.
    assert_eq!(widths.len(), 8);
    let (failed, others): (Vec<&Value>, Vec<&Value>) = widths
        .into_iter()
        .partition(|check| check["result"] == "failed");
    assert!(others.iter().all(|check| check["result"] == "verified"));
    assert_eq!(
        failed,
        [&json!({
            "rule": "link-width",
            "result": "failed",
            "devices": ["0000:00:01.0", "0000:01:00.0"],
            "gpus": [0, 1],
            "detail": null,
            "finding": 0,
            "blocks_pass": false,
        })]
    );
    assert_eq!(
        statuses(&report),
        ["error", "error", "links_ok", "links_ok"]
    );
}

/// What `nvidia-smi -q` says of some GPUs' links, whose ports it does not show.
fn smi_query(gpus: u32, width: u32) -> String {
    let mut text = format!("==============NVSMI LOG==============\n\nAttached GPUs : {gpus}\n");
    for bus in 1..=gpus {
        text += &format!(
            "GPU 00000000:0{bus}:00.0
    Product Name : NVIDIA L40S
    PCI
        Bus Id : 00000000:0{bus}:00.0
        GPU Link Info
            PCIe Generation
                Max : 4
                Current : 4
            Link Width
                Max : 16x
                Current : {width}x

"
        );
    }
    text
}

#[test]
fn unseen_hops_are_another_subject_than_the_link_below_them() {
    let report = pasted(&smi_query(1, 16));
    let answers: Vec<Value> = checks_of(&report, "link-width")
        .iter()
        .map(|check| json!([check["result"], check["devices"], check["gpus"]]))
        .collect();

    assert_eq!(
        answers,
        [
            json!(["verified", ["0000:01:00.0"], [0]]),
            json!(["unknown", [], [0]])
        ]
    );
}

#[test]
fn a_subject_is_verified_only_if_every_side_of_it_is() {
    let capture = include_bytes!("../../fixtures/format-1/every-record.tar.gz");
    let report = Workdir::new().write("c", capture).doctor("c");
    let checks = checks_of(&report, "enough-evidence");
    let skipped = checks.iter().find(|check| check["gpus"] == json!([6]));

    assert_eq!(skipped.unwrap()["result"], "unknown");
    assert_eq!(skipped.unwrap()["blocks_pass"], true);
}

#[test]
fn a_message_agrees_in_number_with_its_links() {
    pasted(&smi_query(1, 4)).finding_says("link-width", "runs at x4; it supports x16");
    pasted(&smi_query(4, 4)).finding_says("link-width", "run at x4; each device supports x16");
}

#[test]
fn a_verified_check_has_its_evidence_and_an_unknown_one_what_is_missing() {
    let report = pasted(&workstation(L40S, 1, 1).lspci());

    let width = checks_of(&report, "link-width")[0]["detail"]
        .as_str()
        .unwrap();
    assert!(
        width.starts_with("0000:01:00.0 reads Gen4 x16 (paste.txt:"),
        "{width}"
    );
    let copies = checks_of(&report, "copy-slow")[0];
    assert_eq!(copies["result"], "unknown");
    assert_eq!(copies["detail"], "no pinned copy was measured");
}

#[test]
fn the_last_line_says_what_a_pass_covers() {
    assert_last_line(
        workstation(L40S, 1, 1).lspci(),
        "PASS: links. Not measured: copies.",
    );
    assert_last_line(
        workstation(H100, 1, 2).lspci(),
        "PASS: links. Not measured: copies, NVLink, peer copies.",
    );
    assert_last_line(workstation(L40S, 1, 1).capture(), "PASS: links, copies.");
    assert_last_line(
        bandwidth_test("NVIDIA L40S", 26.0),
        "PASS: copies. Not measured: links.",
    );
}

#[test]
fn one_direction_earns_a_pass_for_that_direction_only() {
    let both = bandwidth_test("NVIDIA L40S", 26.0);
    let (h2d, _) = both.split_once(" Device to Host").unwrap();
    let h2d = format!("{h2d}Result = PASS\n");

    assert_last_line(&h2d, "PASS: H2D copies. Not measured: links, D2H.");
    assert_eq!(statuses(&pasted(&h2d)), ["h2d_ok"]);
    assert_eq!(statuses(&pasted(&both)), ["ok"]);
}

#[test]
fn a_rate_with_nothing_to_hold_it_against_earns_no_pass() {
    let text = bandwidth_test("NVIDIA Z9000", 26.0);

    let report = pasted(&text);
    report
        .is("inconclusive")
        .leaves_unchecked("neither a link nor a known model");
    assert_eq!(statuses(&report), ["unchecked"]);
    doctor_text(&text).says("INCONCLUSIVE: neither a link nor a rate verifies GPU 0.");
}

#[test]
fn a_rate_far_below_its_model_needs_an_explanation() {
    let slow = bandwidth_test("NVIDIA L40S", 13.0);
    doctor_text(&slow)
        .exits(3)
        .says("nothing explains the slow copies on GPU 0");

    let mut older_machine = workstation(L40S, 1, 1);
    older_machine.limit_slot(older_machine.gpus[0], GEN3);
    pasted(&(older_machine.lspci() + &slow)).is("pass");
}

#[test]
fn a_coherent_gpu_is_held_against_its_link_to_the_processor() {
    pasted(&bandwidth_test("NVIDIA GH200 480GB", 350.0)).is("pass");
    pasted(&bandwidth_test("NVIDIA GH200 480GB", 35.0)).raises(&["warning copy-slow"]);
}

#[test]
fn a_good_run_does_not_hide_a_bad_one() {
    let good = bandwidth_test("NVIDIA L40S", 26.0);
    let nearly_as_good = bandwidth_test("NVIDIA L40S", 24.0);
    let bad = bandwidth_test("NVIDIA L40S", 2.6);

    pasted(&format!("{good}{nearly_as_good}")).is("pass");
    for runs in [format!("{good}{bad}"), format!("{bad}{good}")] {
        pasted(&runs)
            .raises(&["warning copy-slow"])
            .finding_says("copy-slow", "10% of what it does");
    }
}

#[test]
fn a_report_shows_the_slow_run_and_asks_for_no_part_on_its_word() {
    let runs = bandwidth_test("NVIDIA L40S", 26.0) + &bandwidth_test("NVIDIA L40S", 2.6);
    let workdir = Workdir::new();
    workdir
        .write("runs", runs)
        .run("report -o r.md runs")
        .exits(0);

    let report = workdir.read("r.md");
    assert_says(&report, "H2D 26.0 19.2-29.0 H2D, slow run 2.6");
    assert_says(&report, "No part is proven to be at fault.");
    assert!(!report.contains("replace"), "{report}");
}

#[test]
fn the_rates_beside_a_narrow_link_are_those_that_it_carried() {
    let whole = bandwidth_test("NVIDIA L40S", 26.0);
    let narrow = bandwidth_test("NVIDIA L40S", 6.5);
    let text = format!("{}{whole}{narrow}", smi_query(1, 4));

    doctor_text(&text).says("Gen4 x4 of x16 22.1-29.0 6.5 6.5");
    pasted(&text).raises(&["warning link-width"]);
}

#[test]
fn runs_from_two_nodes_show_which_one_is_far() {
    let text = format!(
        "$ numactl -m 0 ./bandwidthTest\n{}$ numactl -m 1 ./bandwidthTest\n{}",
        bandwidth_test("NVIDIA L40S", 26.0),
        bandwidth_test("NVIDIA L40S", 8.0)
    );
    pasted(&text).raises(&["warning numa-remote"]).finding_says(
        "numa-remote",
        "numactl --cpunodebind=0 --membind=0 ./bandwidthTest",
    );
}

#[test]
fn a_measurement_has_a_from_a_to_and_a_transport() {
    let report = Workdir::new()
        .write("c", workstation(L40S, 2, 1).capture())
        .doctor("c");
    let ways: Vec<Value> = items(&report.json["gpus"][1]["measurements"])
        .iter()
        .map(|copy| json!([copy["from"], copy["to"], copy["transport"]]))
        .collect();

    assert_eq!(
        ways,
        [
            json!(["node1", "gpu1", "pcie"]),
            json!(["gpu1", "node1", "pcie"])
        ]
    );
}

#[test]
fn a_gpu_that_was_not_chosen_is_not_called_ok() {
    let report = Workdir::new()
        .write("c", x8_uplink().capture())
        .doctor("--gpu 2 c");

    report.is("pass");
    assert_eq!(
        statuses(&report),
        ["unchecked", "unchecked", "ok", "unchecked"]
    );
}
