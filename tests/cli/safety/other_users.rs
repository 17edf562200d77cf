//! GPUs that are someone else's are not touched, and their traffic is not taken for a fault.

use super::with_middle_gpu;
use crate::harness::{Workdir, finish, probed};
use crate::support::description::Gpu;
use crate::support::machine::*;

#[track_caller]
fn assert_left_alone(why: &str, change: fn(&mut Gpu)) {
    let machine = with_middle_gpu(change);
    let workdir = Workdir::live(&machine);
    assert_eq!(
        workdir
            .doctor("")
            .is("pass")
            .leaves_unchecked(why)
            .measured(),
        [0, 2]
    );
    let journal = workdir.read("journal");
    assert!(
        !journal.contains(&machine.driver.gpus[1].address),
        "{journal}"
    );
}

#[test]
fn a_busy_gpu_gets_no_context() {
    assert_left_alone("another process is using it", |gpu| {
        gpu.compute_pids = vec![77]
    });
    assert_left_alone("it is under load", |gpu| gpu.utilization = 95);
    assert_left_alone("a process that cannot be seen from here", |gpu| {
        gpu.used_bytes = 1 << 30
    });
}

#[test]
fn a_gpu_that_is_set_aside_for_others_gets_no_context() {
    assert_left_alone("MIG", |gpu| gpu.mig = true);
    assert_left_alone("exclusive", |gpu| gpu.exclusive = true);
    assert_left_alone("a cgroup or container hides it", |gpu| gpu.hidden = true);
}

#[test]
fn confidential_computing_is_not_probed() {
    let mut machine = workstation(H100, 1, 1);
    machine.driver.confidential = true;
    let report = probed(&machine);
    report.is("pass").leaves_unchecked("confidential computing");
    assert!(report.measured().is_empty());
}

#[test]
fn a_figure_from_a_busy_gpu_is_never_a_fault() {
    let machine = with_middle_gpu(|gpu| gpu.compute_pids = vec![77]);
    let report = Workdir::live(&machine).doctor("--include-busy");
    report
        .is("pass")
        .leaves_unchecked("Why copies were slow on GPU 1");
    assert_eq!(report.measured(), [0, 1, 2]);
}

#[test]
fn an_occupied_exclusive_gpu_is_not_at_fault_for_turning_the_probe_away() {
    let machine = with_middle_gpu(|gpu| {
        gpu.exclusive = true;
        gpu.compute_pids = vec![77];
    });
    let report = Workdir::live(&machine).doctor("--include-busy");
    report
        .is("inconclusive")
        .leaves_unchecked("its compute mode admits no further process");
    assert_eq!(report.measured(), [0, 2]);
}

#[test]
fn a_rival_that_starts_during_the_probe_is_noticed() {
    probed(&with_middle_gpu(|gpu| gpu.late_rival = true))
        .is("pass")
        .leaves_unchecked("on GPU 1, another process is using it");
}

/// A container that has GPU 5 of eight, which copies at half its rate.
fn pod() -> Machine {
    let mut machine = eight_gpus("pod");
    machine.file(".dockerenv", "").bind("16-31", "default");
    machine.each_gpu(|gpu| gpu.hidden = true);
    let own = &mut machine.driver.gpus[5];
    own.hidden = false;
    own.near_gb_s = (13.0, 13.0);
    own.far_gb_s = (13.0, 13.0);
    machine
}

#[test]
fn a_pod_does_not_blame_its_gpu_for_what_an_unseen_neighbour_could_do() {
    let report = probed(&pod());
    report
        .is("pass")
        .leaves_unchecked("GPU 4 shares its uplink and cannot be seen");
    assert_eq!(report.measured(), [5]);
}

#[test]
fn a_pod_judges_the_links_of_gpus_that_it_cannot_use() {
    let mut machine = pod();
    machine.train(machine.gpus[0], (4, 4));
    probed(&machine).raises(&["error link-width"]);
}

#[test]
fn cuda_visible_devices_is_respected_in_cudas_order() {
    let mut machine = workstation(L40S, 1, 3);
    machine.driver.cuda_order_is_reversed = true;
    let workdir = Workdir::live(&machine);
    let mut command = workdir.command("doctor --sysroot root --format json");
    let report = finish(command.env("CUDA_VISIBLE_DEVICES", "0")).report();
    report.is("pass").leaves_unchecked("CUDA_VISIBLE_DEVICES");
    assert_eq!(report.measured(), [2]);
}
