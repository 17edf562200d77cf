//! A GPU that is on the bus, and that a working driver does not list.

use super::with_middle_gpu;
use crate::harness::{Workdir, probed};
use crate::support::machine::*;

fn unlisted(kernel_driver: &'static str) -> Machine {
    let mut machine = with_middle_gpu(|gpu| gpu.unlisted = true);
    machine.functions[machine.gpus[1]].driver = kernel_driver;
    machine
}

#[test]
fn on_the_host_it_is_no_pass_and_fails_a_count() {
    let workdir = Workdir::live(&unlisted("nvidia"));
    for options in ["", "--no-probe"] {
        workdir
            .doctor(options)
            .is("inconclusive")
            .leaves_unchecked("the driver cannot find it");
    }
    workdir
        .doctor("--no-probe --expect-gpus 3")
        .raises(&["error expectation"])
        .finding_says(
            "expectation",
            "lists 2 of the 3 GPUs on the bus, and not GPU 1",
        );
}

#[test]
fn a_cause_in_the_log_is_the_one_finding() {
    let mut machine = unlisted("nvidia");
    let address = machine.address(machine.gpus[1]);
    machine.log(&[format!(
        "NVRM: GPU {address}: RmInitAdapter failed! (0x22:0x56:762)"
    )]);
    Workdir::live(&machine)
        .doctor("--no-probe --expect-gpus 3")
        .raises(&["error gpu-lost"]);
}

#[test]
fn a_container_may_not_have_been_given_it() {
    let workdir = Workdir::live(unlisted("nvidia").file(".dockerenv", ""));
    workdir
        .doctor("")
        .is("pass")
        .leaves_unchecked("this container was not given it, or it does not start");
    workdir
        .doctor("--no-probe --expect-gpus 3")
        .is("inconclusive");
}

#[test]
fn a_container_does_not_explain_a_gpu_with_no_driver() {
    probed(unlisted("").file(".dockerenv", ""))
        .is("inconclusive")
        .leaves_unchecked("the driver has not taken it");
}

#[test]
fn one_that_is_set_aside_is_not_missed() {
    let denied = with_middle_gpu(|gpu| gpu.hidden = true);
    for machine in [unlisted("vfio-pci"), unlisted("pci-stub"), denied] {
        Workdir::live(&machine).doctor("--expect-gpus 3").is("pass");
    }
}

#[test]
fn diff_calls_it_worse_unless_the_gpu_was_given_away() {
    const DIAGNOSE: &str = "doctor --sysroot root --no-probe --format json";
    let before = Workdir::live(&with_middle_gpu(|_| {})).run(DIAGNOSE);
    for (kernel_driver, exit_code) in [("nvidia", 1), ("", 1), ("vfio-pci", 0)] {
        let after = Workdir::live(&unlisted(kernel_driver)).run(DIAGNOSE);
        Workdir::new()
            .write("before.json", &before.stdout)
            .write("after.json", &after.stdout)
            .run("diff before.json after.json")
            .exits(exit_code);
    }
}
