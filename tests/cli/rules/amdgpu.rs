//! amdgpu's errors in the kernel log, and its replay counter.

use crate::harness::{Report, Workdir, pasted};
use crate::support::machine::{Machine, RX6600, workstation};

const LOST: &str = "amdgpu 0000:23:00.0: amdgpu: device lost from bus!";
const TIMEOUT: &str =
    "amdgpu 0000:23:00.0: amdgpu: ring sdma0 timeout, signaled seq=7, emitted seq=9";
const RESET_FAILED: &str = "amdgpu 0000:23:00.0: amdgpu: GPU reset(1) failed";
const RESET_WORKED: &str = "amdgpu 0000:23:00.0: GPU reset(1) succeeded!";
const STARTED: &str = "[drm] Initialized amdgpu 3.57.0 20150101 for 0000:23:00.0 on minor 1";

pub(super) fn radeons() -> Machine {
    workstation(RX6600, 2, 2)
}

#[track_caller]
fn dmesg(messages: &[&str]) -> Report {
    let report = pasted(&format!("[ 12.5] {}\n", messages.join("\n[ 12.5] ")));
    assert_names_no_nvidia_tool(&report);
    report
}

#[track_caller]
fn assert_names_no_nvidia_tool(report: &Report) {
    let advice = format!("{} {}", report.json["findings"], report.json["unchecked"]);
    for tool in ["nvidia-", "nvbandwidth"] {
        assert!(!advice.contains(tool), "{advice}");
    }
}

#[test]
fn a_loss_is_the_one_cause_of_what_follows_it() {
    dmesg(&[TIMEOUT, LOST, RESET_FAILED])
        .raises(&["error gpu-lost"])
        .finding_says("gpu-lost", "GPU reset failed");
    dmesg(&[LOST, STARTED]).raises(&["warning gpu-lost"]);
}

#[test]
fn a_failed_start_stands_until_one_works() {
    for failure in [
        "amdgpu 0000:23:00.0: amdgpu: Fatal error during GPU init",
        "amdgpu: probe of 0000:23:00.0 failed with error -110",
        "amdgpu 0000:23:00.0: probe with driver amdgpu failed with error -110",
    ] {
        dmesg(&[STARTED, failure]).raises(&["error gpu-lost"]);
        dmesg(&[failure, STARTED]).raises(&[]);
    }
}

#[test]
fn only_uncorrectable_errors_and_failed_resets_are_faults() {
    let ras = |text: &str| format!("amdgpu 0000:23:00.0: amdgpu: {{3}}{text} block");
    for (line, words) in [
        (
            ras("socket: 1, die: 0, 2 new uncorrectable hardware errors detected in umc"),
            "an uncorrectable error",
        ),
        (
            ras("10 uncorrectable hardware errors detected in xgmi_wafl"),
            "xGMI error",
        ),
        (RESET_FAILED.into(), "a reset that failed"),
    ] {
        dmesg(&[&line])
            .raises(&["warning gpu-errors"])
            .finding_says("gpu-errors", words);
    }
    dmesg(&[
        &ras("0 uncorrectable hardware errors detected in total in umc"),
        &ras("4 correctable hardware errors detected in umc"),
        TIMEOUT,
        RESET_WORKED,
    ])
    .raises(&[])
    .finding_says("gpu-errors", "a ring timeout and a reset that worked");
}

#[test]
fn a_capture_keeps_the_errors_and_no_process() {
    let mut machine = radeons();
    let address = machine.address(machine.gpus[1]);
    machine.log(&[
        format!("amdgpu {address}: amdgpu: ring gfx_0.0.0 timeout, process secret pid 77"),
        format!("amdgpu {address}: amdgpu: GPU reset end with ret = -62"),
    ]);
    let workdir = Workdir::live(&machine);
    workdir
        .run("capture --sysroot root -o host.tar.gz")
        .exits(0);
    let report = workdir.run("doctor --format json host.tar.gz").report();
    report
        .raises(&["warning gpu-errors"])
        .finding_says("gpu-errors", "a ring timeout and a reset that failed")
        .leaves_unchecked("rocm-bandwidth-test -a");
    assert!(!report.json.to_string().contains("secret"));
    assert_names_no_nvidia_tool(&report);
}

#[test]
fn only_growth_of_the_replay_counter_counts() {
    let reading = |count: u32| {
        format!("$ rocm-smi --showreplaycount\nGPU[0]\t\t: PCIe Replay Count: {count}\n")
    };
    pasted(&(reading(9000) + &reading(9000))).raises(&[]);
    let report = pasted(&(reading(10) + &reading(9000)));
    report.raises(&["warning link-errors"]);
    assert_names_no_nvidia_tool(&report);
}
