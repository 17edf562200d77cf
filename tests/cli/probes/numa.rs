//! Copies from near and far memory, and what may be blamed on placement.

use serde_json::json;

use crate::harness::{Report, Workdir, items, probed};
use crate::support::machine::*;

fn slow_d2h_from_afar() -> Machine {
    let mut machine = workstation(A100, 2, 1);
    machine.each_gpu(|gpu| {
        gpu.near_gb_s = (24.9, 26.7);
        gpu.far_gb_s = (24.4, 14.9);
    });
    machine
}

#[test]
fn d2h_that_is_slow_only_from_the_far_node_is_a_cost_and_no_fault() {
    Workdir::live(&slow_d2h_from_afar())
        .run("doctor --sysroot root")
        .exits(0)
        .says("Far memory gives 98% of H2D and 56% of D2H");
}

#[test]
fn a_job_bound_to_the_far_node_is_told_the_measured_cost() {
    Workdir::live(slow_d2h_from_afar().bind("16-31", "bind:1"))
        .doctor("--gpu 0")
        .raises(&["warning numa-remote"])
        .finding_says(
            "numa-remote",
            "H2D 24.4 and D2H 14.9 GB/s, against H2D 24.9 and D2H 26.7",
        )
        .finding_says("numa-remote", "numactl --cpunodebind=0 --membind=0");
}

#[test]
fn d2h_that_is_slow_from_every_node_is_not_blamed_on_numa() {
    let report = probed(workstation(M2090, 2, 1).each_gpu(|gpu| {
        gpu.near_gb_s = (6.0, 3.5);
        gpu.far_gb_s = (6.0, 3.5);
    }));
    report
        .raises(&["warning copy-asymmetric"])
        // The quotation mark tells it from "not ruled out".
        .finding_says("copy-asymmetric", "\"ruled out: NUMA placement");
    let repeats = report.rates(0, json!({"kind": "d2h", "repeated": true}));
    assert_eq!(repeats.len(), 2, "one from each node");
}

fn nodes_measured(report: &Report, gpu: usize) -> Vec<u32> {
    (0..4)
        .filter(|node| !report.rates(gpu, json!({"host_node": node})).is_empty())
        .collect()
}

#[test]
fn only_an_odd_result_is_measured_from_every_node() {
    let mut machine = workstation(L40S, 4, 1);
    machine.driver.gpus[0].near_gb_s = (12.0, 12.0);
    machine.driver.gpus[0].far_gb_s = (12.0, 12.0);
    let report = probed(&machine);
    report.raises(&["error copy-slow"]);
    assert_eq!(nodes_measured(&report, 0), [0, 1, 2, 3]);
    assert_eq!(nodes_measured(&report, 1), [0, 1]);
}

#[test]
fn probes_expose_a_gpu_that_firmware_puts_on_the_wrong_node() {
    let mut machine = slow_d2h_from_afar();
    machine.driver.gpus[0].node = 1;
    machine.driver.gpus[0].claimed_node = Some(0);
    probed(&machine)
        .raises(&["warning numa-mismatch"])
        .finding_says("numa-mismatch", "copies are faster from node 1");
}

#[test]
fn where_binding_is_forbidden_no_numa_claim_is_made() {
    let mut machine = workstation(L40S, 2, 1);
    machine.driver.forbids_binding = true;
    let report = probed(&machine);
    report
        .is("pass")
        .leaves_unchecked("binding memory to a node is not allowed here");
    assert_eq!(report.measured(), [0, 1]);
    for figure in items(&report.json["gpus"][0]["measurements"]) {
        assert!(figure["host_node"].is_null(), "{figure}");
    }
}
