//! `link-width` and `link-speed`.

use serde_json::json;

use super::by_lspci;
use crate::harness::{Report, Workdir, finish, pasted, unprobed};
use crate::support::description::{Fault, Link};
use crate::support::machine::*;

const QEMU_HOST_BRIDGE: (u16, u16) = (0x1b36, 0x0008);

fn guest(gpus: usize) -> Machine {
    let mut machine = workstation(L40S, 1, gpus);
    machine.functions[0].ids = QEMU_HOST_BRIDGE;
    machine
}

fn first_ceiling(report: &Report) -> f64 {
    report.json["gpus"][0]["ceiling_gb_s"].as_f64().unwrap()
}

#[test]
fn an_idle_gpu_is_unchecked_for_speed() {
    let mut machine = workstation(L40S, 1, 1);
    machine.train(machine.gpus[0], (1, 16));

    let report = by_lspci(&machine);
    report
        .is("pass")
        .leaves_unchecked("speed under load on GPU 0");
    assert_eq!(first_ceiling(&report), 31.51);
}

#[test]
fn an_idle_gpu_is_judged_for_width() {
    let mut machine = workstation(L40S, 1, 1);
    machine.train(machine.gpus[0], (1, 8));

    let report = by_lspci(&machine);
    report.raises(&["error link-width"]);
    report.finding_says("link-width", "reseat the card or riser in slot 1");
    assert_eq!(first_ceiling(&report), 15.75);
}

#[test]
fn a_link_with_one_end_in_the_evidence_is_a_warning() {
    let mut machine = workstation(L40S, 1, 1);
    let listing = machine.train(machine.gpus[0], (4, 8)).lspci();
    let gpu_only = &listing[listing.find("0000:01:00.0").unwrap()..];

    pasted(gpu_only)
        .raises(&["warning link-width"])
        .leaves_unchecked("Hops above GPU 0");
}

#[test]
fn a_guests_narrow_link_is_a_warning_where_a_like_gpu_is_wider() {
    let mut machine = guest(2);
    machine.train(machine.gpus[0], (4, 8));

    let report = by_lspci(&machine);
    report.raises(&["warning link-width"]);
    assert!(report.has("virtual-machine"));
    assert!(!by_lspci(&workstation(L40S, 1, 1)).has("virtual-machine"));
}

#[test]
fn a_guests_like_gpus_that_agree_are_narrow_by_design() {
    let mut machine = guest(2);
    machine.train(machine.gpus[0], (4, 8));
    machine.train(machine.gpus[1], (4, 8));

    let report = by_lspci(&machine);
    assert_eq!(report.is("pass").finding("link-width")["severity"], "note");
}

#[test]
fn a_guests_only_gpu_is_not_verified_by_a_narrow_link() {
    let mut machine = guest(1);
    machine.train(machine.gpus[0], (4, 8));

    by_lspci(&machine)
        .is("inconclusive")
        .leaves_unchecked("Whether it is by design");
}

#[test]
fn nobody_is_told_to_reseat_a_module() {
    let mut machine = workstation(H100, 1, 1);
    machine.train(machine.gpus[0], (5, 8));
    machine.driver.gpus[0].module_id = Some(4);

    unprobed(&machine)
        .finding_says("link-width", "Do not reseat")
        .finding_says("link-width", "GPU 0: module 4, serial 1650000000001");
}

#[test]
fn slots_are_named_by_smbios_first_and_by_number_only_if_unique() {
    let mut machine = workstation(L40S, 1, 2);
    machine.train(machine.gpus[0], (4, 8));
    let second_port = machine.port_of(machine.gpus[1]);
    machine.functions[second_port].slot = Some(1);
    by_lspci(&machine).finding_says("link-width", "riser at 0000:01:00.0");

    // A System Slots structure whose name is string 1, for the device on bus 1.
    let mut slot = vec![9, 17, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0];
    slot.extend(b"Riser 2 Slot 3\0\0");
    machine
        .files
        .insert("sys/firmware/dmi/tables/DMI".into(), slot);
    unprobed(&machine).finding_says("link-width", "riser in Riser 2 Slot 3");
}

#[test]
fn a_slow_uplink_names_the_firmware_cap_that_causes_it() {
    let mut machine = server("a", L40S, 1, false);
    let switch = machine.switch_of(machine.gpus[0]);
    machine.train(switch, GEN3);
    let uncapped = by_lspci(&machine);
    uncapped.raises(&["error link-speed"]);
    assert_eq!(uncapped.finding("link-speed")["scope"], "hardware");

    let port = machine.port_of(switch);
    machine.functions[port].target_generation = Some(3);
    let capped = by_lspci(&machine);
    capped.finding_says("link-speed", "target speed is set to Gen3");
    assert_eq!(capped.finding("link-speed")["scope"], "config");
}

/// The kernel then shows only the first 64 bytes of config space.
fn without_root(machine: &Machine) -> Report {
    let workdir = Workdir::live(machine);
    for function in &machine.functions {
        let path = format!("root/sys/bus/pci/devices/{}/config", function.address);
        workdir.write(&path, &function.config()[..64]);
    }
    workdir.doctor("--no-probe")
}

#[test]
fn without_root_an_old_kernels_word_on_a_ports_speed_is_not_enough() {
    let mut machine = server("a", L40S, 1, true);
    machine.train(machine.switch_of(machine.gpus[0]), GEN3);
    without_root(&machine)
        .raises(&["error link-speed"])
        .leaves_unchecked("ACS");

    machine.file("proc/sys/kernel/osrelease", "6.8.0");
    without_root(&machine)
        .is("pass")
        .leaves_unchecked("one generation below");
}

#[test]
fn a_radeon_is_judged_at_its_cards_upstream_port() {
    let mut machine = Machine::new("workdir", 1);
    let port = machine.root_port(0, GEN4);
    let card = machine.switch(port, (4, 8));
    machine.functions[card].ids = (0x1002, 0x1478);
    let port_on_card = machine.switch_port(card, GEN4);
    machine.functions[port_on_card].ids = (0x1002, 0x1479);
    machine.gpu(port_on_card, RX6600);
    assert_eq!(first_ceiling(by_lspci(&machine).is("pass")), 15.75);

    machine.train(card, (1, 1));
    by_lspci(&machine)
        .is("inconclusive")
        .leaves_unchecked("link width of GPU 0");

    machine.train(card, (4, 4));
    by_lspci(&machine).raises(&["error link-width"]);
}

#[test]
fn a_sleeping_gpu_is_not_woken_by_reading_its_link() {
    const DRIVER_NOT_LOADED: u32 = 9;
    let mut machine = workstation(RTX4090, 1, 1);
    let gpu = &mut machine.functions[machine.gpus[0]];
    gpu.files
        .insert("power/runtime_status".into(), "suspended".into());
    machine.driver.nvml_start = Some(Fault::Error(DRIVER_NOT_LOADED));

    let workdir = Workdir::live(&machine);
    workdir
        .run("capture --no-probe --sysroot root -o c.tar.gz")
        .exits(0);
    let names = finish(workdir.program("tar").args(["tf", "c.tar.gz"])).stdout;
    assert!(names.contains("01:00.0/vendor"));
    assert!(!names.contains("01:00.0/config"));
    assert!(!names.contains("01:00.0/current_link"));
}

/// The listing of the GPUs alone, as `lspci -d 10de:` gives it.
fn without_ports(machine: &Machine) -> Report {
    let listing = machine.lspci();
    let gpus = listing
        .split_inclusive("\n\n")
        .filter(|block| block.contains("[10de:"));
    pasted(&gpus.collect::<String>())
}

fn all_at(link: Link, mut machine: Machine) -> Machine {
    for gpu in machine.gpus.clone() {
        machine.train(gpu, link);
    }
    machine
}

#[test]
fn like_gpus_at_half_width_in_unseen_slots_are_by_design() {
    let report = without_ports(&all_at((4, 8), workstation(L40S, 2, 4)));

    assert_eq!(
        report.is("pass").finding("link-width")["gpus"],
        json!([0, 1, 2, 3, 4, 5, 6, 7])
    );
}

#[test]
fn like_gpus_that_all_fall_short_otherwise_get_one_warning() {
    let in_full_slots = by_lspci(&all_at((4, 8), workstation(L40S, 2, 4)));
    let at_one_lane = without_ports(&all_at((4, 1), workstation(L40S, 2, 4)));
    let modules = without_ports(&all_at((5, 8), workstation(H100, 2, 4)));

    for report in [in_full_slots, at_one_lane, modules] {
        report
            .raises(&["warning link-width"])
            .finding_says("link-width", "bad seats are unlikely");
    }
}

#[test]
fn a_laptop_at_x8_is_built_so_and_one_at_x1_is_not() {
    const NOTEBOOK: &str = "10";
    let mut laptop = workstation(RTX4090, 1, 1);
    laptop.file("sys/class/dmi/id/chassis_type", NOTEBOOK);

    unprobed(&all_at((4, 8), laptop.clone()))
        .is("pass")
        .finding_says("link-width", "Laptops are built so");
    unprobed(&all_at((4, 1), laptop)).raises(&["error link-width"]);
}

#[test]
fn a_chip_with_eight_lanes_is_at_its_full_width() {
    let listing = all_at((4, 8), workstation(L40S, 1, 1)).lspci();
    let renamed = listing.replace(
        "Device [10de:26b9]",
        "NVIDIA Corporation AD107GL [Some Card]",
    );

    assert!(!pasted(&renamed).is("pass").has("link-width"));
}
