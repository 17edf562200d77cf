//! On a production node: busy GPUs are left alone, and a broken one takes nothing else down.

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Desk, finish, probed};
use crate::support::description::{Gpu, Mishap, Stage};
use crate::support::machine::*;

fn with_second(change: impl Fn(&mut Gpu)) -> Machine {
    let mut machine = workstation(L40S, 1, 3);
    change(&mut machine.driver.gpus[1]);
    machine
}

#[test]
fn a_gpu_that_is_not_ours_to_use_gets_no_context() {
    type Change = fn(&mut Gpu);
    let cases: [(Change, &str); 6] = [
        (
            |gpu| gpu.compute_pids = vec![77],
            "another process is using it",
        ),
        (|gpu| gpu.utilization = 95, "it is under load"),
        (
            |gpu| gpu.used_bytes = 1 << 30,
            "a process that cannot be seen from here",
        ),
        (|gpu| gpu.mig = true, "MIG"),
        (|gpu| gpu.exclusive = true, "exclusive"),
        (|gpu| gpu.hidden = true, "a cgroup or container hides it"),
    ];
    for (change, why) in cases {
        let machine = with_second(change);
        let desk = Desk::live(&machine);
        assert_eq!(
            desk.doctor("").is("pass").leaves_unchecked(why).measured(),
            [0, 2]
        );
        assert!(
            !desk
                .read("journal")
                .contains(&machine.driver.gpus[1].address),
            "{why}"
        );
    }
}

#[test]
fn a_figure_from_a_busy_gpu_is_never_a_fault() {
    let report =
        Desk::live(&with_second(|gpu| gpu.compute_pids = vec![77])).doctor("--include-busy");
    assert_eq!(
        report
            .is("pass")
            .leaves_unchecked("Why copies were slow on GPU 1")
            .measured(),
        [0, 1, 2]
    );
}

#[test]
fn a_rival_that_starts_during_the_probe_is_noticed() {
    probed(&with_second(|gpu| gpu.late_rival = true))
        .is("pass")
        .leaves_unchecked("on GPU 1, another process is using it");
}

#[test]
fn a_pod_with_one_gpu_of_eight_judges_all_links_and_blames_no_unseen_neighbour() {
    let mut machine = eight_gpus("pod");
    machine
        .file(".dockerenv", "")
        .bind("16-31", "default")
        .each_gpu(|gpu| gpu.hidden = true);
    let own = &mut machine.driver.gpus[5];
    (own.hidden, own.near_gb_s, own.far_gb_s) = (false, (13.0, 13.0), (13.0, 13.0));
    let report = probed(&machine);
    assert_eq!(
        report
            .is("pass")
            .leaves_unchecked("GPU 4 shares its uplink and cannot be seen")
            .measured(),
        [5]
    );

    machine.train(machine.gpus[0], (4, 4));
    probed(&machine).raises(&["error link-width"]);
}

#[test]
fn cuda_visible_devices_is_respected_in_cudas_order() {
    let mut machine = workstation(L40S, 1, 3);
    machine.driver.cuda_order_is_reversed = true;
    let desk = Desk::live(&machine);
    let report = finish(
        desk.command("doctor --sysroot root --format json")
            .env("CUDA_VISIBLE_DEVICES", "0"),
    )
    .report();
    assert_eq!(
        report
            .is("pass")
            .leaves_unchecked("CUDA_VISIBLE_DEVICES")
            .measured(),
        [2]
    );
}

#[test]
fn a_probe_that_should_have_run_leaves_the_verdict_open() {
    for (mishap, why) in [
        ((Stage::Context, Mishap::Error(2)), "out of memory"),
        ((Stage::Pinning, Mishap::Error(304)), "memlock"),
    ] {
        assert_eq!(
            probed(&with_second(|gpu| gpu.mishap = Some(mishap)))
                .is("inconclusive")
                .leaves_unchecked(why)
                .measured(),
            [0, 2]
        );
    }
}

#[test]
fn confidential_computing_is_not_probed() {
    let mut machine = workstation(H100, 1, 1);
    machine.driver.confidential = true;
    assert!(
        probed(&machine)
            .is("pass")
            .leaves_unchecked("confidential computing")
            .measured()
            .is_empty()
    );
}

#[test]
fn a_gpu_that_hangs_crashes_or_fails_is_named_and_the_rest_are_measured() {
    for (mishap, message) in [
        (
            (Stage::Copy, Mishap::Hang),
            "GPU 1 failed twice while copying: no answer from the driver",
        ),
        (
            (Stage::Copy, Mishap::Crash),
            "GPU 1 failed twice while copying: the driver crashed",
        ),
        ((Stage::Context, Mishap::Error(802)), "fabric manager"),
        (
            (Stage::Nvml, Mishap::Hang),
            "GPU 1 failed twice while answering NVML",
        ),
        (
            (Stage::Nvml, Mishap::Crash),
            "GPU 1 failed twice while answering NVML",
        ),
    ] {
        let report =
            Desk::live(&with_second(|gpu| gpu.mishap = Some(mishap))).doctor("--timeout 3s");
        report
            .raises(&["error gpu-unusable"])
            .finding_says("gpu-unusable", message);
        assert_eq!(
            (report.measured(), &report.finding("gpu-unusable")["gpus"]),
            (vec![0, 2], &json!([1])),
            "{mishap:?}"
        );
    }
}

#[test]
fn a_crash_that_does_not_repeat_is_still_no_pass() {
    for mut machine in [workstation(L40S, 1, 1), workstation(L40S, 1, 2)] {
        machine.driver.gpus[0].mishap = Some((Stage::Copy, Mishap::CrashOnce));
        probed(&machine)
            .is("inconclusive")
            .leaves_unchecked("it failed once");
    }
}

#[test]
fn a_driver_that_does_not_start() {
    const NOT_LOADED: u32 = 9;
    const VERSION_MISMATCH: u32 = 18;
    let mut machine = x8_uplink();
    machine.driver.nvml_start = Some(Mishap::Error(NOT_LOADED));
    probed(&machine)
        .raises(&["error link-width"])
        .leaves_unchecked("NVIDIA's driver is not loaded");

    for (mishap, verdict) in [
        (Mishap::Error(NOT_LOADED), "pass"),
        (Mishap::Error(VERSION_MISMATCH), "inconclusive"),
        (Mishap::Crash, "fail"),
    ] {
        let mut machine = workstation(L40S, 1, 2);
        machine.driver.nvml_start = Some(mishap);
        probed(&machine).is(verdict);
    }
}

#[test]
fn an_old_driver_that_lacks_symbols_gives_less_evidence_and_no_failure() {
    let newer = [
        "nvmlDeviceGetModuleId",
        "nvmlDeviceGetC2cModeInfoV",
        "nvmlDeviceGetGpuFabricInfo",
        "nvmlDeviceGetGpuMaxPcieLinkGeneration",
        "nvmlDeviceGetMemoryInfo_v2",
        "nvmlSystemGetConfComputeState",
    ];
    let machine = workstation(L40S, 1, 1);
    assert_eq!(
        Desk::live(&machine)
            .without_symbols(&newer)
            .doctor("")
            .is("pass")
            .measured(),
        [0]
    );
    Desk::live(&machine)
        .without_symbols(&["nvmlDeviceGetComputeRunningProcesses"])
        .doctor("")
        .leaves_unchecked("cannot say whether it is in use");
    Desk::live(&machine)
        .without_symbols(&["cuMemHostRegister_v2"])
        .doctor("")
        .is("inconclusive")
        .leaves_unchecked("lacks a call");
}

#[test]
fn two_runs_never_probe_at_once() {
    let desk = Desk::live(&workstation(L40S, 1, 2));
    let runs = [(); 2].map(|()| {
        desk.command("doctor --sysroot root")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(
        runs.into_iter()
            .all(|mut run| run.wait().unwrap().success())
    );
    let journal = desk.read("journal");
    let mut workers: Vec<_> = journal.lines().map(|line| line.split(' ').next()).collect();
    workers.dedup();
    assert_eq!(workers.len(), 2, "{journal}");
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..2000).any(|_| {
        holds() || {
            std::thread::sleep(Duration::from_millis(10));
            false
        }
    })
}

#[test]
fn no_worker_outlives_its_parent() {
    use rustix::process::{Pid, Signal, kill_process};
    for signal in [Signal::INT, Signal::KILL] {
        let desk = Desk::live(
            workstation(L40S, 1, 1).each_gpu(|gpu| gpu.mishap = Some((Stage::Copy, Mishap::Hang))),
        );
        let mut run = desk
            .command("doctor --sysroot root")
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        assert!(eventually(|| desk.read("journal").contains("hang")));
        kill_process(Pid::from_child(&run), signal).unwrap();
        run.wait().unwrap();
        let status = format!(
            "/proc/{}/status",
            desk.read("journal").split(' ').next().unwrap()
        );
        assert!(eventually(
            || std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie"))
        ));
    }
}

#[test]
fn memory_stays_within_its_budget() {
    for (memory, most_on_device) in [(80 << 30, 512 << 20), (1 << 30, 256 << 20)] {
        let desk = Desk::live(workstation(H100, 2, 1).each_gpu(|gpu| gpu.memory_bytes = memory));
        desk.doctor("--gpu 0").is("pass");
        let total = |what: &str| {
            desk.read("journal")
                .lines()
                .filter_map(|line| line.split_once(what)?.1.parse::<u64>().ok())
                .sum::<u64>()
        };
        assert_eq!(total(" allocate "), most_on_device);
        assert!(total(" pin ") < 400 << 20);
    }
}

#[test]
fn the_health_check_drains_only_for_a_proven_hardware_error() {
    let health = |machine: &Machine, more: &str| {
        let desk = Desk::live(machine);
        let run = desk.run(&format!("doctor --health --sysroot root {more}"));
        assert_eq!(
            (
                run.stdout.lines().count(),
                desk.read("journal").contains("context")
            ),
            (1, false),
            "{}",
            run.stdout
        );
        run
    };
    health(&x8_uplink(), "")
        .exits(2)
        .says("FAIL: link-width: the uplink of switch 0000:01:00.0 runs at x8");
    health(&workstation(L40S, 1, 1), "--expect-gpus 2")
        .exits(2)
        .says("expected 2 GPUs, found 1");

    let mut tenant = workstation(L40S, 2, 1);
    tenant
        .limit_slot(tenant.gpus[0], (4, 4))
        .bind("16-31", "bind:1")
        .each_gpu(|gpu| gpu.compute_pids = vec![77]);
    health(&tenant, "--gpu 0").exits(0).says("OK");
    health(&Machine::new("cpu", 1), "")
        .exits(0)
        .says("inconclusive");
    health(&tenant, "--policy missing.toml")
        .exits(0)
        .says("UNKNOWN: missing.toml");
    health(&tenant, "--no-such-option").exits(0).says("UNKNOWN");
    tenant.driver.nvml_start = Some(Mishap::Hang);
    assert!(!health(&tenant, "").exits(0).stdout.contains("verdict pass"));
}
