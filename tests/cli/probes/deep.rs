//! The soak and the peer copies that `--deep` adds.

use serde_json::json;

use super::assert_about;
use crate::harness::{Report, Workdir};
use crate::support::machine::*;

fn two_peers() -> Machine {
    let mut machine = workstation(L40S, 1, 2);
    machine.each_gpu(|gpu| gpu.has_peers = true);
    machine
}

#[test]
fn it_soaks_and_copies_between_peers() {
    let report = Workdir::live(&two_peers()).doctor("--deep --soak 200ms");
    report.is("pass");
    assert_about(&report.rates(1, json!({"kind": "p2p", "peer": 0})), 27.7);
    assert_eq!(report.rates(0, json!({"company": "soak"})).len(), 1);
}

#[test]
fn it_finds_corrupted_peer_copies() {
    let workdir = Workdir::live(two_peers().each_gpu(|gpu| gpu.corrupts_peers = true));
    workdir.doctor("").is("pass");
    workdir
        .doctor("--deep --soak 50ms")
        .raises(&["error copy-corrupt"])
        .finding_says("copy-corrupt", "peer copies between GPUs 0 and 1");
}

#[test]
fn it_finds_a_link_that_drops_during_the_soak() {
    let gen2 = (2, 16);
    let after_milliseconds = 1500;
    let mut machine = workstation(L40S, 1, 1);
    machine.driver.gpus[0].drops = Some((gen2, after_milliseconds));
    Workdir::live(&machine)
        .doctor("--deep --soak 2s")
        .raises(&["error link-speed"])
        .finding_says("link-speed", "dropped from Gen4 x16 to Gen2 x16 after ")
        .finding_says("link-speed", "when its way was faster than Gen2 x16");
}

#[test]
fn it_finds_a_rate_that_falls_during_the_soak() {
    let mut machine = workstation(L40S, 1, 1);
    machine.driver.gpus[0].fades = Some((0.1, 1500));
    Workdir::live(&machine)
        .doctor("--deep --soak 2s")
        .raises(&["warning copy-unsteady"])
        .finding_says("copy-unsteady", "the soak on GPU 0 fell from 52.")
        .finding_says("copy-unsteady", "to 5.3 GB/s after ");

    machine.driver.gpus[0].fades = Some((0.9, 1500));
    Workdir::live(&machine)
        .doctor("--deep --soak 2s")
        .is("pass");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn it_makes_no_peer_copy_through_a_translating_iommu() {
    let mut machine = two_peers();
    machine.iommu = Some("DMA-FQ");
    let workdir = Workdir::live(&machine);
    workdir
        .doctor("--deep --soak 50ms")
        .raises(&["warning iommu-translation"])
        .leaves_unchecked("Peer copies on GPUs 0 and 1");
    assert!(!workdir.read("journal").contains("peer"));
}

#[test]
fn it_is_inconclusive_if_anything_is_skipped() {
    let mut machine = two_peers();
    machine.driver.gpus[1].mig = true;
    let workdir = Workdir::live(&machine);
    workdir.doctor("").is("pass");
    workdir.doctor("--deep --soak 50ms").is("inconclusive");
}

#[test]
fn a_gpu_copies_to_more_peers_than_it_can_have_at_once() {
    let mut machine = workstation(M2090, 1, 10);
    machine.each_gpu(|gpu| gpu.has_peers = true);
    let pairs: String = (1..10).map(|peer| format!(" --pair 0-{peer}")).collect();
    let run = Workdir::live(&machine).run(&format!(
        "probe --sysroot root --size 2M --format json{pairs}"
    ));
    let report = Report {
        json: run.exits(0).json(),
    };
    assert_eq!(report.rates(0, json!({"kind": "p2p"})).len(), 9);
}
