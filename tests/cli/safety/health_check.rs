//! `doctor --health` drains a node only for a proven hardware error.

use crate::harness::{Run, Workdir};
use crate::support::description::{Fault, Stage};
use crate::support::machine::*;

/// Also asserts that the check prints one line, and makes no CUDA context.
#[track_caller]
fn health(machine: &Machine, options: &str) -> Run {
    let workdir = Workdir::live(machine);
    let run = workdir.run(&format!("doctor --health --sysroot root {options}"));
    assert_eq!(run.stdout.lines().count(), 1, "{}", run.stdout);
    assert!(!workdir.read("journal").contains("context"));
    run
}

#[test]
fn a_narrow_link_or_a_missing_gpu_drains() {
    health(&x8_uplink(), "")
        .exits(2)
        .says("FAIL: link-width: the uplink of switch 0000:01:00.0 runs at x8");
    health(&workstation(L40S, 1, 1), "--expect-gpus 2")
        .exits(2)
        .says("expected 2 GPUs, found 1");
}

#[test]
fn a_narrow_slot_a_misplaced_job_and_busy_gpus_do_not_drain() {
    let mut machine = workstation(L40S, 2, 1);
    machine.limit_slot(machine.gpus[0], (4, 4));
    machine.bind("16-31", "bind:1");
    machine.each_gpu(|gpu| gpu.compute_pids = vec![77]);
    health(&machine, "--gpu 0").exits(0).says("OK");
}

#[test]
fn a_node_without_gpus_does_not_drain() {
    health(&Machine::new("cpu", 1), "")
        .exits(0)
        .says("inconclusive");
}

#[test]
fn a_check_that_cannot_run_does_not_drain() {
    let machine = workstation(L40S, 1, 1);
    health(&machine, "--policy missing.toml")
        .exits(0)
        .says("UNKNOWN: missing.toml");
    health(&machine, "--no-such-option")
        .exits(0)
        .says("UNKNOWN");
}

#[test]
fn a_hung_driver_neither_drains_nor_passes() {
    let mut machine = workstation(L40S, 2, 1);
    machine.driver.nvml_start = Some(Fault::Hang);
    health(&machine, "--timeout 1s")
        .exits(0)
        .says("UNKNOWN: no answer from the driver in 1 s");

    machine.driver.nvml_start = None;
    machine.driver.gpus[1].fault = Some((Stage::Nvml, Fault::Hang));
    health(&machine, "--timeout 1s").exits(0).says("UNKNOWN");
}

#[test]
fn a_hung_driver_does_not_excuse_a_narrow_link() {
    let mut machine = x8_uplink();
    machine.driver.nvml_start = Some(Fault::Hang);
    health(&machine, "--timeout 1s")
        .exits(2)
        .says("FAIL: link-width");
}

#[test]
fn an_old_failed_start_drains_only_if_the_driver_still_lacks_the_gpu() {
    let mut machine = workstation(L40S, 1, 2);
    let address = machine.address(machine.gpus[0]);
    machine.log(&[format!(
        "NVRM: GPU {address}: RmInitAdapter failed! (0x22:0x56:762)"
    )]);

    machine.driver.nvml_start = Some(Fault::Delay(2500));
    health(&machine, "").exits(0).says("OK");
    machine.driver.nvml_start = Some(Fault::Hang);
    health(&machine, "--timeout 1s").exits(0).says("UNKNOWN");

    machine.driver.nvml_start = None;
    machine.driver.gpus[0].hidden = true;
    health(&machine, "")
        .exits(0)
        .says("UNKNOWN: the driver cannot confirm gpu-lost");
    machine.driver.gpus[0].hidden = false;
    machine.driver.gpus[0].unlisted = true;
    health(&machine, "").exits(2).says("FAIL: gpu-lost");
}

#[test]
fn a_gpu_that_the_driver_lacks_is_not_ok() {
    let mut machine = workstation(L40S, 1, 2);
    machine.driver.gpus[1].unlisted = true;
    health(&machine, "")
        .exits(0)
        .says("UNKNOWN: the driver does not list GPU 1");
    health(&machine, "--expect-gpus 2")
        .exits(2)
        .says("FAIL: expectation");
}

#[test]
fn a_driver_that_is_not_loaded_is_not_ok_unless_another_holds_the_gpu() {
    const DRIVER_NOT_LOADED: u32 = 9;
    let mut machine = workstation(L40S, 1, 1);
    machine.driver.nvml_start = Some(Fault::Error(DRIVER_NOT_LOADED));
    machine.functions[machine.gpus[0]].driver = "";
    health(&machine, "")
        .exits(0)
        .says("UNKNOWN: NVIDIA's driver is not loaded");
    machine.functions[machine.gpus[0]].driver = "vfio-pci";
    health(&machine, "").exits(0).says("OK");
}
