//! GPUs that are lost, missing or cannot start: `gpu-lost`, the BARs, and a baseboard's modules.

use super::by_lspci;
use crate::harness::{pasted, unprobed};
use crate::support::description::{Fault, Stage};
use crate::support::machine::*;

const XID_79: &str = "NVRM: Xid (PCI:0000:01:00): 79, pid=4242, name=private-program, \
    GPU has fallen off the bus.";
const INIT_FAILED: &str = "NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x62:0x65:1859)";
const LOADING: &str =
    "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.144.03  Mon Dec 30 17:44:08 UTC 2024";

fn answering_gpu() -> Machine {
    workstation(L40S, 1, 1)
}

/// The driver does not list it.
fn silent_gpu() -> Machine {
    let mut machine = answering_gpu();
    machine.driver.gpus[0].hidden = true;
    machine
}

fn all_ones_gpu() -> Machine {
    let mut machine = silent_gpu();
    machine.functions[machine.gpus[0]].all_ones = true;
    machine
}

#[test]
fn all_ones_is_a_lost_gpu_if_it_is_known_to_be_awake() {
    unprobed(&all_ones_gpu()).raises(&["error gpu-lost"]);
    by_lspci(&all_ones_gpu()).raises(&["warning gpu-lost"]);
}

#[test]
fn all_ones_beside_an_integrated_gpu_may_be_sleep() {
    const VGA: u16 = 0x0300;
    let mut hybrid = all_ones_gpu();
    hybrid.onboard(0, 2 << 3, VGA);

    by_lspci(&hybrid)
        .is("inconclusive")
        .leaves_unchecked("as a sleeping GPU does too");
}

#[test]
fn a_gpu_that_vfio_holds_need_not_answer() {
    let mut machine = all_ones_gpu();
    machine.functions[machine.gpus[0]].driver = "vfio-pci";

    unprobed(&machine).raises(&[]);
}

#[test]
fn the_drivers_word_proves_a_loss() {
    const GPU_IS_LOST: u32 = 15;
    let mut machine = answering_gpu();
    machine.driver.gpus[0].fault = Some((Stage::Nvml, Fault::Error(GPU_IS_LOST)));

    unprobed(&machine).raises(&["error gpu-lost"]);
}

#[test]
fn this_boots_log_proves_a_loss() {
    unprobed(silent_gpu().log(&[XID_79.into()])).raises(&["error gpu-lost"]);
    unprobed(silent_gpu().log(&[INIT_FAILED.into()]))
        .raises(&["error gpu-lost"])
        .finding_says("gpu-lost", "cannot start it");
}

#[test]
fn a_gpu_that_answers_again_is_not_lost() {
    unprobed(answering_gpu().log(&[XID_79.into(), LOADING.into()])).raises(&["warning gpu-lost"]);
    unprobed(answering_gpu().log(&[INIT_FAILED.into()])).is("pass");
}

#[test]
fn a_window_that_could_be_larger_gets_a_note() {
    let mut machine = answering_gpu();
    let gpu = machine.gpus[0];
    machine.functions[gpu].resizable_bar = Some((16, 16));
    assert!(!pasted(&machine.lspci_hex()).is("pass").has("bar-small"));

    machine.functions[gpu].resizable_bar = Some((8, 16));
    pasted(&machine.lspci_hex())
        .is("pass")
        .finding_says("bar-small", "is 256 MiB, and could be 64 GiB");
}

#[test]
fn an_unassigned_bar_is_the_one_cause_of_a_failed_start() {
    let mut machine = silent_gpu();
    machine.functions[machine.gpus[0]].bar_is_unassigned = true;

    pasted(&machine.lspci_hex()).raises(&["error bar-unassigned"]);
    unprobed(machine.log(&[INIT_FAILED.into()])).raises(&["error bar-unassigned"]);
}

fn baseboard(module_ids: &[u32]) -> Machine {
    let mut machine = workstation(H100, 1, module_ids.len());
    for (gpu, &id) in machine.driver.gpus.iter_mut().zip(module_ids) {
        gpu.module_id = Some(id);
    }
    machine
}

#[test]
fn a_gap_in_a_baseboards_module_ids_warns_with_no_policy() {
    unprobed(&baseboard(&[2, 4, 1, 3])).is("pass");
    unprobed(&baseboard(&[2, 4, 1, 7, 5, 6, 8]))
        .raises(&["warning expectation"])
        .finding_says("expectation", "module 3");
}

#[test]
fn a_guest_may_be_given_any_modules() {
    unprobed(baseboard(&[2, 4, 7]).each_gpu(|gpu| gpu.passed_through = true)).is("pass");
}
