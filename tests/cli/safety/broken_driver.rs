//! A driver that fails, hangs, crashes or is old.

use serde_json::json;

use super::with_middle_gpu;
use crate::harness::{Report, Workdir, probed};
use crate::support::description::{Fault, Stage};
use crate::support::machine::*;

const CUDA_ERROR_OUT_OF_MEMORY: Fault = Fault::Error(2);
const CUDA_ERROR_DEVICE_UNAVAILABLE: Fault = Fault::Error(46);
const CUDA_ERROR_OPERATING_SYSTEM: Fault = Fault::Error(304);
const CUDA_ERROR_SYSTEM_NOT_READY: Fault = Fault::Error(802);
const NVML_ERROR_NO_PERMISSION: Fault = Fault::Error(4);
const NVML_ERROR_DRIVER_NOT_LOADED: Fault = Fault::Error(9);
const NVML_ERROR_LIB_RM_VERSION_MISMATCH: Fault = Fault::Error(18);

#[test]
fn a_probe_that_should_have_run_leaves_the_verdict_open() {
    for (stage, fault, why) in [
        (Stage::Context, CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
        (Stage::Pinning, CUDA_ERROR_OPERATING_SYSTEM, "memlock"),
    ] {
        let report = probed(&with_middle_gpu(|gpu| gpu.fault = Some((stage, fault))));
        report.is("inconclusive").leaves_unchecked(why);
        assert_eq!(report.measured(), [0, 2]);
    }
}

/// Asserts that GPU 1 alone is found unusable, and that the others are still measured.
#[track_caller]
fn assert_blamed(stage: Stage, fault: Fault, message: &str) {
    let machine = with_middle_gpu(|gpu| gpu.fault = Some((stage, fault)));
    let report = Workdir::live(&machine).doctor("--timeout 3s");
    report
        .raises(&["error gpu-unusable"])
        .finding_says("gpu-unusable", message);
    assert_eq!(report.finding("gpu-unusable")["gpus"], json!([1]));
    assert_eq!(report.measured(), [0, 2]);
}

#[test]
fn a_gpu_that_hangs_a_copy_is_blamed() {
    let message = "GPU 1 failed twice while copying: no answer from the driver";
    assert_blamed(Stage::Copy, Fault::Hang, message);
}

#[test]
fn a_gpu_that_crashes_a_copy_is_blamed() {
    let message = "GPU 1 failed twice while copying: the driver crashed";
    assert_blamed(Stage::Copy, Fault::Crash, message);
}

#[test]
fn a_gpu_that_refuses_a_context_is_blamed_with_the_usual_cause() {
    assert_blamed(
        Stage::Context,
        CUDA_ERROR_SYSTEM_NOT_READY,
        "fabric manager",
    );
}

#[test]
fn an_idle_gpu_that_is_unavailable_in_the_default_mode_is_blamed() {
    assert_blamed(
        Stage::Context,
        CUDA_ERROR_DEVICE_UNAVAILABLE,
        "DEVICE_UNAVAILABLE",
    );
}

#[test]
fn a_gpu_that_hangs_or_crashes_nvml_is_blamed() {
    let message = "GPU 1 failed twice while answering NVML";
    assert_blamed(Stage::Nvml, Fault::Hang, message);
    assert_blamed(Stage::Nvml, Fault::Crash, message);
}

#[test]
fn a_crash_that_does_not_repeat_is_still_no_pass() {
    for gpus in [1, 2] {
        let mut machine = workstation(L40S, 1, gpus);
        machine.driver.gpus[0].fault = Some((Stage::Copy, Fault::CrashOnce));
        probed(&machine)
            .is("inconclusive")
            .leaves_unchecked("it failed once");
    }
}

fn probed_when_nvml_starts_with(fault: Fault, mut machine: Machine) -> Report {
    machine.driver.nvml_start = Some(fault);
    probed(&machine)
}

#[test]
fn with_no_driver_the_links_decide() {
    probed_when_nvml_starts_with(NVML_ERROR_DRIVER_NOT_LOADED, workstation(L40S, 1, 2)).is("pass");
    probed_when_nvml_starts_with(NVML_ERROR_DRIVER_NOT_LOADED, x8_uplink())
        .raises(&["error link-width"])
        .leaves_unchecked("NVIDIA's driver is not loaded");
}

#[test]
fn a_driver_that_is_loaded_and_does_not_start_is_no_pass() {
    let machine = workstation(L40S, 1, 2);
    probed_when_nvml_starts_with(NVML_ERROR_LIB_RM_VERSION_MISMATCH, machine.clone())
        .is("inconclusive");
    probed_when_nvml_starts_with(Fault::Crash, machine).is("fail");
}

#[test]
fn no_permission_is_not_blamed_on_the_driver() {
    probed_when_nvml_starts_with(NVML_ERROR_NO_PERMISSION, workstation(L40S, 1, 1))
        .is("inconclusive")
        .leaves_unchecked("no permission to use the GPUs")
        .leaves_unchecked("may open /dev/nvidia*");
}

fn probed_without(symbols: &[&str]) -> Report {
    Workdir::live(&workstation(L40S, 1, 1))
        .without_symbols(symbols)
        .doctor("")
}

#[test]
fn an_old_driver_without_the_newer_calls_is_still_probed() {
    let report = probed_without(&[
        "nvmlDeviceGetModuleId",
        "nvmlDeviceGetC2cModeInfoV",
        "nvmlDeviceGetGpuFabricInfo",
        "nvmlDeviceGetGpuMaxPcieLinkGeneration",
        "nvmlDeviceGetMemoryInfo_v2",
        "nvmlSystemGetConfComputeState",
    ]);
    assert_eq!(report.is("pass").measured(), [0]);
}

#[test]
fn a_driver_that_cannot_list_processes_is_not_probed() {
    let report = probed_without(&["nvmlDeviceGetComputeRunningProcesses"]);
    report.leaves_unchecked("cannot say whether it is in use");
    assert!(report.measured().is_empty());
}

#[test]
fn a_driver_that_lacks_a_cuda_call_leaves_the_verdict_open() {
    probed_without(&["cuMemHostRegister_v2"])
        .is("inconclusive")
        .leaves_unchecked("lacks a call");
}
