//! NUMA nodes, memory and jobs.

use crate::harness::{Report, Workdir, finish, pasted, unprobed};
use crate::support::machine::*;

const NODE_0_CPUS: &str = "0-15";
const NODE_1_CPUS: &str = "16-31";
const ALL_CPUS: &str = "0-31";

/// GPU 0 is on node 0, and GPU 1 on node 1.
fn two_sockets() -> Machine {
    workstation(L40S, 2, 1)
}

fn without_nodes(mut machine: Machine) -> Machine {
    for function in &mut machine.functions {
        function.node = -1;
    }
    machine
}

#[test]
fn a_gpu_with_no_node_matters_only_with_several() {
    unprobed(&without_nodes(workstation(L40S, 1, 1))).raises(&[]);
    unprobed(&without_nodes(two_sockets())).raises(&["warning numa-unknown"]);
}

#[test]
fn nvml_and_sysfs_must_agree_on_the_socket() {
    let mut machine = two_sockets();
    unprobed(&machine).is("pass");

    machine.driver.gpus[0].claimed_node = Some(1);
    unprobed(&machine)
        .raises(&["warning numa-mismatch"])
        .finding_says("numa-mismatch", "NVML puts it on node 1");
}

fn job_that_sees(workdir: &Workdir, gpus: &str) -> Report {
    let mut command = workdir.command("doctor --no-probe --sysroot root --format json");
    finish(command.env("CUDA_VISIBLE_DEVICES", gpus)).report()
}

#[test]
fn a_bound_job_is_judged_by_the_gpus_that_it_can_see() {
    let workdir = Workdir::live(two_sockets().bind(NODE_1_CPUS, "default"));

    workdir.doctor("--no-probe").is("pass");
    job_that_sees(&workdir, "1").is("pass");
    job_that_sees(&workdir, "0")
        .raises(&["warning numa-remote"])
        .finding_says("numa-remote", "this job is bound to CPUs on node 1");
}

#[test]
fn memory_on_another_node_is_remote_only_on_another_socket() {
    let mut machine = two_sockets();
    machine.bind(ALL_CPUS, "prefer (many):1");
    Workdir::live(&machine)
        .doctor("--no-probe --gpu 0")
        .finding_says("numa-remote", "memory on node 1");

    machine.file("sys/devices/system/node/node0/distance", "10 12");
    machine.file("sys/devices/system/node/node1/distance", "12 10");
    Workdir::live(&machine)
        .doctor("--no-probe --gpu 0")
        .is("pass");
}

/// A machine on which process 77 uses GPU 0.
fn with_process(cpus: &str, numa_maps: &str) -> Workdir {
    let mut machine = two_sockets();
    machine.driver.gpus[0].compute_pids = vec![77];
    Workdir::live(machine.process("77", cpus, numa_maps))
}

fn gibibyte_on(node: u32) -> String {
    format!(
        "55d0 default file=/dev/nvidia0\n\
        7f00 default anon=262144 N{node}=262144 kernelpagesize_kB=4"
    )
}

#[test]
fn other_peoples_processes_count_only_with_the_flag() {
    let workdir = with_process(ALL_CPUS, &gibibyte_on(1));

    workdir.doctor("--no-probe").is("pass");
    workdir
        .doctor("--no-probe --jobs")
        .raises(&["warning numa-remote"])
        .finding_says("numa-remote", "process 77 has 100% of its memory on node 1")
        .finding_says(
            "numa-remote",
            "taskset -a -cp 0-15 77 && migratepages 77 1 0",
        );
}

#[test]
fn a_process_with_near_pages_is_judged_by_its_cpus() {
    with_process(NODE_0_CPUS, &gibibyte_on(0))
        .doctor("--no-probe --jobs")
        .is("pass");
    with_process(NODE_1_CPUS, &gibibyte_on(0))
        .doctor("--no-probe --jobs")
        .finding_says("numa-remote", "bound to CPUs on node 1");
}

#[test]
fn a_pid_that_maps_no_gpu_is_from_another_namespace() {
    with_process(NODE_1_CPUS, "55d0 default")
        .doctor("--no-probe --jobs")
        .is("pass")
        .leaves_unchecked("host's PID namespace");
}

#[test]
fn a_gpus_node_must_have_memory() {
    unprobed(two_sockets().memory(1, 0))
        .raises(&["warning memory-population"])
        .finding_says("memory-population", "next to GPU 1");
}

#[test]
fn sockets_may_differ_by_the_kernels_reservations_only() {
    unprobed(two_sockets().memory(1, 250)).is("pass");
    unprobed(two_sockets().memory(1, 192)).raises(&["warning memory-population"]);
}

fn with_dimms(sizes: [&str; 4]) -> Report {
    let mut text = workstation(L40S, 1, 1).lspci();
    for (locator, size) in ["DIMM_A1", "DIMM_A2", "DIMM_B1", "DIMM_B2"]
        .into_iter()
        .zip(sizes)
    {
        text += &format!(
            "Handle 0x0011, DMI type 17, 84 bytes\nMemory Device\n\
            \tSize: {size}\n\tLocator: {locator}\n\tBank Locator: BANK 0\n"
        );
    }
    pasted(&text)
}

#[test]
fn channels_must_hold_the_same() {
    const EMPTY: &str = "No Module Installed";
    with_dimms(["32 GB", EMPTY, "32 GB", EMPTY]).is("pass");
    with_dimms(["32 GB", "32 GB", "32 GB", EMPTY]).finding_says(
        "memory-population",
        "channel B has 32 GiB, and channel A has 64 GiB",
    );
}

#[test]
fn a_tenant_is_not_warned_of_nodes_that_the_host_withholds() {
    let mut guest = without_nodes(two_sockets());
    guest.each_gpu(|gpu| gpu.passed_through = true);

    assert_eq!(
        unprobed(&guest).is("pass").finding("numa-unknown")["severity"],
        "note"
    );
}
