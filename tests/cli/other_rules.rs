//! The rules about lost GPUs, memory, peers and jobs: for each, a machine on which it fires and a near miss.

use serde_json::json;

use crate::harness::{Desk, finish, pasted, unprobed};
use crate::support::description::{Mishap, Stage};
use crate::support::machine::*;

const XID_79: &str =
    "NVRM: Xid (PCI:0000:01:00): 79, pid=4242, name=private-program, GPU has fallen off the bus.";
const INIT_FAILED: &str = "NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x62:0x65:1859)";
const LOADING: &str =
    "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.144.03  Mon Dec 30 17:44:08 UTC 2024";

fn one_gpu() -> Machine {
    workstation(L40S, 1, 1)
}

#[test]
fn all_ones_is_a_lost_gpu_only_if_it_is_awake_and_ours() {
    let mut machine = one_gpu();
    machine.each_gpu(|gpu| gpu.hidden = true);
    machine.functions[machine.gpus[0]].all_ones = true;
    unprobed(&machine).raises(&["error gpu-lost"]);
    pasted(&machine.lspci()).raises(&["warning gpu-lost"]);

    let mut hybrid = machine.clone();
    hybrid.onboard(0, 2 << 3, 0x0300);
    pasted(&hybrid.lspci())
        .is("inconclusive")
        .leaves_unchecked("as a sleeping GPU does too");
    machine.functions[machine.gpus[0]].driver = "vfio-pci";
    unprobed(&machine).raises(&[]);
}

#[test]
fn the_drivers_word_and_this_boots_log_prove_a_loss() {
    const GPU_IS_LOST: u32 = 15;
    unprobed(
        one_gpu().each_gpu(|gpu| gpu.mishap = Some((Stage::Nvml, Mishap::Error(GPU_IS_LOST)))),
    )
    .raises(&["error gpu-lost"]);
    let log = |lines: &[&str], hidden| {
        unprobed(
            one_gpu()
                .each_gpu(|gpu| gpu.hidden = hidden)
                .log(&lines.iter().map(|&line| line.into()).collect::<Vec<_>>()),
        )
    };
    log(&[XID_79], true).raises(&["error gpu-lost"]);
    log(&[INIT_FAILED], true)
        .raises(&["error gpu-lost"])
        .finding_says("gpu-lost", "cannot start it");
    log(&[XID_79, LOADING], false).raises(&["warning gpu-lost"]);
    log(&[INIT_FAILED], false).is("pass");
}

#[test]
fn bars() {
    let mut machine = one_gpu();
    let gpu = machine.gpus[0];
    machine.functions[gpu].resizable_bar = Some((16, 16));
    assert!(!pasted(&machine.lspci_hex()).is("pass").has("bar-small"));
    machine.functions[gpu].resizable_bar = Some((8, 16));
    pasted(&machine.lspci_hex())
        .is("pass")
        .finding_says("bar-small", "is 256 MiB, and could be 64 GiB");

    machine.functions[gpu].bar_is_unassigned = true;
    pasted(&machine.lspci_hex()).raises(&["error bar-unassigned"]);
    unprobed(
        machine
            .each_gpu(|gpu| gpu.hidden = true)
            .log(&[INIT_FAILED.into()]),
    )
    .raises(&["error bar-unassigned"]);
}

#[test]
fn a_gpu_with_no_node_matters_only_with_several() {
    for (sockets, alarms) in [(1, &[][..]), (2, &["warning numa-unknown"])] {
        let mut machine = workstation(L40S, sockets, 1);
        machine
            .functions
            .iter_mut()
            .for_each(|function| function.node = -1);
        unprobed(&machine).raises(alarms);
    }
}

#[test]
fn nvml_and_sysfs_must_agree_on_the_socket() {
    let mut machine = workstation(L40S, 2, 1);
    unprobed(&machine).is("pass");
    machine.driver.gpus[0].claimed_node = Some(1);
    unprobed(&machine)
        .raises(&["warning numa-mismatch"])
        .finding_says("numa-mismatch", "NVML puts it on node 1");
}

#[test]
fn a_bound_job_is_judged_by_the_gpus_that_it_uses() {
    let mut machine = workstation(L40S, 2, 1);
    let desk = Desk::live(machine.bind("16-31", "default"));
    let seeing = |gpus: &str| {
        finish(
            desk.command("doctor --no-probe --sysroot root --format json")
                .env("CUDA_VISIBLE_DEVICES", gpus),
        )
        .report()
    };
    desk.doctor("--no-probe").is("pass");
    seeing("1").is("pass");
    seeing("0")
        .raises(&["warning numa-remote"])
        .finding_says("numa-remote", "this job is bound to CPUs on node 1");

    Desk::live(machine.bind("0-31", "prefer (many):1"))
        .doctor("--no-probe --gpu 0")
        .finding_says("numa-remote", "memory on node 1");
    machine
        .file("sys/devices/system/node/node0/distance", "10 12")
        .file("sys/devices/system/node/node1/distance", "12 10");
    Desk::live(&machine).doctor("--no-probe --gpu 0").is("pass");
}

#[test]
fn other_peoples_processes_count_only_with_the_flag() {
    let mut machine = workstation(L40S, 2, 1);
    machine.driver.gpus[0].compute_pids = vec![77];
    let maps = |node: u32| {
        format!(
            "55d0 default file=/dev/nvidia0\n7f00 default anon=262144 N{node}=262144 kernelpagesize_kB=4"
        )
    };
    let desk = Desk::live(machine.process("77", "0-31", &maps(1)));
    desk.doctor("--no-probe").is("pass");
    let report = desk.doctor("--no-probe --jobs");
    report
        .raises(&["warning numa-remote"])
        .finding_says("numa-remote", "process 77 has 100% of its memory on node 1");
    report.finding_says(
        "numa-remote",
        "taskset -a -cp 0-15 77 && migratepages 77 1 0",
    );

    Desk::live(machine.process("77", "0-31", &maps(0)))
        .doctor("--no-probe --jobs")
        .is("pass");
    Desk::live(machine.process("77", "16-31", &maps(0)))
        .doctor("--no-probe --jobs")
        .finding_says("numa-remote", "bound to CPUs on node 1");
    Desk::live(machine.process("77", "16-31", "55d0 default"))
        .doctor("--no-probe --jobs")
        .is("pass")
        .leaves_unchecked("host's PID namespace");
}

#[test]
fn memory_must_be_there_and_even() {
    unprobed(workstation(L40S, 2, 1).memory(1, 0))
        .raises(&["warning memory-population"])
        .finding_says("memory-population", "next to GPU 1");
    unprobed(workstation(L40S, 2, 1).memory(1, 192)).raises(&["warning memory-population"]);
    unprobed(workstation(L40S, 2, 1).memory(1, 250)).is("pass");

    let with_dimms = |sizes: [&str; 4]| {
        let dimm = |(locator, size)| {
            format!(
                "Handle 0x0011, DMI type 17, 84 bytes\nMemory Device\n\tSize: {size}\n\tLocator: {locator}\n\tBank Locator: BANK 0\n"
            )
        };
        pasted(
            &(one_gpu().lspci()
                + &["DIMM_A1", "DIMM_A2", "DIMM_B1", "DIMM_B2"]
                    .into_iter()
                    .zip(sizes)
                    .map(dimm)
                    .collect::<String>()),
        )
    };
    with_dimms([
        "32 GB",
        "No Module Installed",
        "32 GB",
        "No Module Installed",
    ])
    .is("pass");
    with_dimms(["32 GB", "32 GB", "32 GB", "No Module Installed"]).finding_says(
        "memory-population",
        "channel B has 32 GiB, and channel A has 64 GiB",
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn translation_matters_only_for_real_peers() {
    for (kind, has_peers, alarms) in [
        ("DMA-FQ", true, &["warning iommu-translation"][..]),
        ("identity", true, &[]),
        ("DMA", false, &[]),
    ] {
        let mut machine = workstation(L40S, 1, 2);
        machine.each_gpu(|gpu| gpu.has_peers = has_peers).iommu = Some(kind);
        unprobed(&machine).raises(alarms);
    }
}

#[test]
fn nvlinks_are_counted_against_siblings() {
    let mut machine = workstation(H100, 1, 4);
    unprobed(machine.each_gpu(|gpu| (gpu.nvlinks, gpu.fabric_status) = (Some(12), Some(0))))
        .is("pass");
    machine.driver.gpus[2].nvlinks = Some(10);
    unprobed(&machine)
        .raises(&["error nvlink-down"])
        .finding_says(
            "nvlink-down",
            "GPU 2 has 10 active NVLinks, and like GPUs have 12",
        );
    unprobed(machine.each_gpu(|gpu| (gpu.nvlinks, gpu.fabric_status) = (Some(12), Some(10))))
        .finding_says("nvlink-down", "failed to register");

    let mut half_bridged = workstation(L40S, 1, 3);
    half_bridged
        .each_gpu(|gpu| gpu.nvlinks = Some(4))
        .driver
        .gpus[2]
        .nvlinks = Some(0);
    unprobed(&half_bridged).is("pass");
}

#[test]
fn a_gpu_with_no_nic_on_its_node_gets_a_note() {
    assert!(!unprobed(&server("a", L40S, 1, true)).has("nic-distant"));
    let mut machine = workstation(L40S, 2, 1);
    assert!(!unprobed(&machine).has("nic-distant"));
    let port = machine.root_port(0, GEN4);
    machine.nic(port);
    assert_eq!(
        unprobed(&machine).is("pass").finding("nic-distant")["gpus"],
        json!([1])
    );
}

#[test]
fn either_peermem_or_dma_buf_is_enough() {
    for (modules, flavour, kernel, fires) in [
        ("nvidia 1", "", "6.8.0", true),
        ("nvidia 1", "Open", "5.4.0", true),
        ("nvidia 1", "Open", "6.8.0", false),
        ("nvidia_peermem 1", "", "5.4.0", false),
    ] {
        let mut machine = server("a", L40S, 1, true);
        machine
            .file("proc/modules", modules)
            .file("proc/sys/kernel/osrelease", kernel);
        machine.file(
            "proc/driver/nvidia/version",
            &format!("NVRM version: NVIDIA UNIX {flavour} Kernel Module  580.178.04"),
        );
        assert_eq!(
            unprobed(&machine).has("gpudirect-unavailable"),
            fires,
            "{modules} {flavour} {kernel}"
        );
    }
}

#[test]
fn a_gap_in_a_baseboards_module_ids_warns_with_no_policy() {
    let board = |ids: &[u32]| {
        let mut machine = workstation(H100, 1, ids.len());
        machine
            .driver
            .gpus
            .iter_mut()
            .zip(ids)
            .for_each(|(gpu, &id)| gpu.module_id = Some(id));
        machine
    };
    unprobed(&board(&[2, 4, 1, 3])).is("pass");
    unprobed(&board(&[2, 4, 1, 7, 5, 6, 8]))
        .raises(&["warning expectation"])
        .finding_says("expectation", "module 3");
    unprobed(board(&[2, 4, 7]).each_gpu(|gpu| gpu.passed_through = true)).is("pass");
}
