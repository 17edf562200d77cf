//! `diff` on checks that fail, on either side or both.

use serde_json::{Value, json};

use super::facts::{gpu_beside_a_card, gpu_beside_an_empty_slot};
use super::{diff, older_json};
use crate::harness::{Workdir, items};
use crate::support::description::{Fault, Stage};
use crate::support::machine::*;

const CUDA_ERROR_ILLEGAL_ADDRESS: u32 = 700;

/// `doctor`'s JSON after real probes, which a built capture does not have.
fn probed_json(machine: &Machine) -> String {
    Workdir::live(machine)
        .run("doctor --sysroot root --format json")
        .stdout
}

fn probed_pair(old: &Machine, new: &Machine) -> Workdir {
    let workdir = Workdir::new();
    workdir
        .write("old", probed_json(old))
        .write("new", probed_json(new));
    workdir
}

fn healthy() -> Machine {
    workstation(L40S, 1, 1)
}

fn corrupting(mut machine: Machine) -> Machine {
    machine.driver.gpus[0].corrupts = true;
    machine
}

fn rules(failures: &Value) -> Vec<&str> {
    let failures = items(failures).iter();
    failures
        .map(|failure| failure["rule"].as_str().unwrap())
        .collect()
}

#[test]
fn corrupt_copies_are_worse_and_their_repair_is_a_change() {
    let workdir = probed_pair(&healthy(), &corrupting(healthy()));

    workdir
        .run("diff old new")
        .exits(1)
        .says("worse copy-corrupt on GPU 0 (0000:01:00.0): verified -> error: data copied to GPU 0")
        .says("1 change, 1 for the worse. The verdict went from PASS to FAIL.");
    workdir
        .run("diff new old")
        .exits(0)
        .says("changed copy-corrupt on GPU 0 (0000:01:00.0): error -> verified")
        .says("The verdict went from FAIL to PASS.");
}

#[test]
fn a_gpu_that_became_unusable_is_worse() {
    let mut new = healthy();
    new.driver.gpus[0].fault = Some((Stage::Copy, Fault::Error(CUDA_ERROR_ILLEGAL_ADDRESS)));

    probed_pair(&healthy(), &new)
        .run("diff old new")
        .exits(1)
        .says("worse gpu-unusable on GPU 0 (0000:01:00.0): verified -> error");
}

#[test]
fn a_replay_storm_is_worse() {
    let mut new = healthy();
    new.driver.gpus[0].replays_per_copy = 1;

    probed_pair(&healthy(), &new)
        .run("diff old new")
        .exits(1)
        .says("worse link-errors on the link of GPU 0 (0000:01:00.0): verified -> warning")
        .says("The verdict went from PASS to WARN.");
}

#[test]
fn an_xid_79_in_the_log_is_worse() {
    let lspci = healthy().lspci();
    let xid = "kernel: NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.";

    Workdir::new()
        .write("old", &lspci)
        .write("new", format!("{lspci}\n{xid}\n"))
        .run("diff old new")
        .exits(1)
        .says("worse gpu-lost on GPU 0 (0000:01:00.0): verified ->");
}

#[test]
fn a_failure_that_the_earlier_side_did_not_check_is_worse_too() {
    Workdir::new()
        .write("old", healthy().lspci())
        .write("new", probed_json(&corrupting(healthy())))
        .run("diff old new")
        .exits(1)
        .says("copy-corrupt on GPU 0 (0000:01:00.0): not checked -> error");
}

#[test]
fn a_failure_that_a_changed_fact_tells_is_told_once() {
    let mut narrow = healthy();
    narrow.train(narrow.gpus[0], (4, 8));
    let workdir = Workdir::new();
    workdir
        .write("good", healthy().lspci())
        .write("narrow", narrow.lspci());

    let broken = workdir
        .run("diff --format json good narrow")
        .exits(1)
        .json();
    assert_eq!(items(&broken["changes"]).len(), 1, "{broken:#}");
    assert_eq!(broken["changes"][0]["after"], "x8");
    assert_eq!(rules(&broken["findings"]["new"]), ["link-width"]);
    assert_eq!(
        broken["verdict"],
        json!({"before": "pass", "after": "fail"})
    );

    let repaired = workdir
        .run("diff --format json narrow good")
        .exits(0)
        .json();
    assert_eq!(items(&repaired["changes"]).len(), 1, "{repaired:#}");
    assert_eq!(rules(&repaired["findings"]["gone"]), ["link-width"]);
}

#[test]
fn a_changed_fact_does_not_hide_another_failure_of_its_gpu() {
    let mut new = corrupting(healthy());
    new.train(new.gpus[0], (4, 8));

    probed_pair(&healthy(), &new)
        .run("diff old new")
        .says("x16 -> x8")
        .says("worse copy-corrupt on GPU 0");
}

#[test]
fn a_failure_that_spreads_is_new_only_where_it_spread() {
    let old = corrupting(workstation(L40S, 1, 2));
    let mut new = old.clone();
    new.driver.gpus[1].corrupts = true;

    probed_pair(&old, &new)
        .run("diff old new")
        .exits(1)
        .says("worse copy-corrupt on GPU 1 (0000:02:00.0): verified -> error")
        .says("still error[copy-corrupt] on GPU 0 (0000:01:00.0)");
}

#[test]
fn a_failure_on_both_sides_is_no_change_and_no_all_clear() {
    let run = diff(&x8_uplink(), &x8_uplink());

    run.exits(0)
        .says("still error[link-width] on the uplink of switch 0000:01:00.0")
        .says("1 failure is still there. The verdict is still FAIL.");
    assert!(!run.stdout.contains("No change"), "{}", run.stdout);
}

#[test]
fn a_failure_is_matched_by_place_when_bus_numbers_shift() {
    let old = corrupting(gpu_beside_an_empty_slot());
    let new = corrupting(gpu_beside_a_card());
    assert_ne!(old.address(old.gpus[0]), new.address(new.gpus[0]));

    let result = probed_pair(&old, &new)
        .run("diff --format json old new")
        .exits(0)
        .json();
    assert_eq!(rules(&result["findings"]["still"]), ["copy-corrupt"]);
    assert_eq!(result["findings"]["new"], json!([]));
    assert_eq!(result["findings"]["gone"], json!([]));
}

#[test]
fn a_failure_that_the_later_side_could_not_show_is_not_gone() {
    let workdir = Workdir::new();
    workdir
        .write("old", probed_json(&corrupting(healthy())))
        .write("new", healthy().lspci());

    workdir
        .run("diff old new")
        .exits(0)
        .says("error[copy-corrupt] on GPU 0 (0000:01:00.0) was not checked again: no copy ran")
        .says("1 failure was not checked again. The verdict went from FAIL to PASS.");
    let findings = &workdir.run("diff --format json old new").json()["findings"];
    assert_eq!(rules(&findings["not_rechecked"]), ["copy-corrupt"]);
    assert_eq!(findings["gone"], json!([]));
}

#[test]
fn a_failure_under_a_policy_is_not_gone_without_that_policy() {
    let workdir = Workdir::new();
    workdir.write("capture", eight_gpus("a").capture());
    workdir.write(
        "old",
        workdir
            .run("doctor --format json --expect-nics 9 capture")
            .stdout,
    );

    workdir
        .run("diff old capture")
        .says("error[expectation] on the machine was not checked again");
}

#[test]
fn json_with_no_list_of_checks_still_compares() {
    let workdir = Workdir::new();
    workdir
        .write("good", server("node3", L40S, 1, true).capture())
        .write("narrow", x8_uplink().capture());
    workdir
        .write("good.json", older_json(&workdir, "good"))
        .write("narrow.json", older_json(&workdir, "narrow"));

    for (inputs, fate) in [
        ("good.json narrow", "new"),
        ("good.json narrow.json", "new"),
        ("narrow.json narrow", "still"),
        ("narrow narrow.json", "still"),
        ("narrow.json good", "gone"),
        ("narrow good.json", "not_rechecked"),
    ] {
        let result = workdir.run(&format!("diff --format json {inputs}")).json();
        for (list, failures) in result["findings"].as_object().unwrap() {
            let expected: &[&str] = if list == fate { &["link-width"] } else { &[] };
            assert_eq!(rules(failures), expected, "{list} of {inputs}");
        }
    }
}
