//! The machines in fixtures/.

use serde_json::json;

use crate::harness::{Desk, Report, finish, items};
use crate::support::machine::*;

fn path(name: &str) -> String {
    format!("{}/fixtures/{name}.tar.gz", env!("CARGO_MANIFEST_DIR"))
}

fn fixture(name: &str) -> Report {
    Desk::new()
        .write("c", std::fs::read(path(name)).unwrap())
        .doctor("c")
}

/// `cargo test -- --ignored write_fixtures`. Those in fixtures/format-1 are never written again.
#[test]
#[ignore = "rewrites fixtures/"]
fn write_fixtures() {
    let mut healthy = eight_gpus("node1");
    (1..).zip(&mut healthy.driver.gpus).for_each(|(id, gpu)| {
        (gpu.module_id, gpu.nvlinks, gpu.has_peers) = (Some(id), Some(12), true)
    });
    let mut bound = server("node7", A100, 1, false);
    bound.bind("16-31", "bind:1").each_gpu(|gpu| {
        (gpu.near_gb_s, gpu.far_gb_s, gpu.uplink) = ((24.9, 26.7), (24.4, 14.9), None)
    });
    for (name, mut machine, visible) in [
        ("healthy-8gpu", healthy, None),
        ("x8-uplink", x8_uplink(), None),
        ("wrong-node", bound, Some("0")),
    ] {
        let desk = Desk::live(machine.each_gpu(|gpu| gpu.memory_bytes = 40 << 30));
        finish(
            desk.command("capture --sysroot root --force -o")
                .arg(path(name))
                .envs(visible.map(|list| ("CUDA_VISIBLE_DEVICES", list))),
        )
        .exits(0);
    }
}

#[test]
fn the_built_machines_give_their_verdicts() {
    assert_eq!(fixture("healthy-8gpu").is("pass").measured().len(), 8);
    fixture("x8-uplink").raises(&["error link-width"]);
    fixture("wrong-node")
        .raises(&["warning numa-remote"])
        .finding_says("numa-remote", "D2H 14.9");
}

#[test]
fn the_demo_is_labelled_as_one() {
    Desk::new()
        .run("demo")
        .exits(0)
        .says("This is a built-in example")
        .says("error[link-width]")
        .says("<- the limit");
}

#[test]
fn the_real_guests_capture_opens() {
    let report = fixture("format-1/h200-guest");
    let gpu = &report.is("pass").0["gpus"][0];
    assert_eq!(
        (
            &gpu["name"],
            &gpu["ceiling_gb_s"],
            items(&gpu["measurements"]).len()
        ),
        (&json!("H200"), &json!(63.02), 6)
    );
    assert_eq!(
        report.rates(0, json!({"kind": "d2h", "memory": "pinned"}))[0].round(),
        55.0
    );
}

/// Each record of format 1 is behind one of these findings, so none can be dropped unnoticed.
#[test]
fn a_format_1_capture_opens_whole() {
    let desk = Desk::new();
    let report = desk
        .write("c", std::fs::read(path("format-1/every-record")).unwrap())
        .doctor("c --jobs");
    report
        .finding_says("link-width", "read during a copy")
        .finding_says("link-width", "Riser 2 Slot 3")
        .finding_says("link-width", "serial 1650000000001");
    report
        .finding_says("gpu-unusable", "SYSTEM_NOT_READY")
        .finding_says("copy-corrupt", "peer copies")
        .finding_says("link-errors", "new replays");
    report
        .finding_says("nvlink-down", "has 10 active")
        .finding_says("gpu-lost", "kernel.log")
        .leaves_unchecked("another process is using it");
    let jobs = items(&report.0["findings"])
        .iter()
        .filter(|finding| finding["rule"] == "numa-remote");
    assert_eq!(
        jobs.map(|finding| finding["message"].as_str().unwrap().contains("process 77"))
            .collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(report.rates(0, json!({"kind": "p2p", "peer": 1})).len(), 1);
}
