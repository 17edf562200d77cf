//! The rules about links: for each, a machine on which it fires and a near miss.

use serde_json::json;

use crate::harness::{Desk, pasted, unprobed};
use crate::support::machine::*;

fn text(machine: &Machine) -> crate::harness::Report {
    pasted(&machine.lspci())
}

#[test]
fn an_idle_gpu_is_unchecked_for_speed_and_judged_for_width() {
    let mut machine = workstation(L40S, 1, 1);
    let report = text(machine.train(machine.gpus[0], (1, 16)));
    assert_eq!(
        report
            .is("pass")
            .leaves_unchecked("speed under load on GPU 0")
            .0["gpus"][0]["ceiling_gb_s"],
        31.51
    );
    let report = text(machine.train(machine.gpus[0], (1, 8)));
    assert_eq!(
        report
            .raises(&["error link-width"])
            .finding_says("link-width", "reseat the card or riser in slot 1")
            .0["gpus"][0]["ceiling_gb_s"],
        15.75
    );
}

#[test]
fn a_link_with_one_end_in_the_evidence_is_a_warning() {
    let mut machine = workstation(L40S, 1, 1);
    let all = machine.train(machine.gpus[0], (4, 8)).lspci();
    pasted(&all[all.find("0000:01:00.0").unwrap()..])
        .raises(&["warning link-width"])
        .leaves_unchecked("Hops above GPU 0");
}

#[test]
fn a_guests_narrow_link_is_a_note_unless_like_gpus_differ() {
    let mut machine = workstation(L40S, 1, 2);
    machine.functions[0].ids = (0x1b36, 0x0008);
    let one = text(machine.train(machine.gpus[0], (4, 8)));
    assert!(one.raises(&["warning link-width"]).has("virtual-machine"));
    assert!(
        text(machine.train(machine.gpus[1], (4, 8)))
            .is("pass")
            .has("link-width")
    );
    assert!(!text(&workstation(L40S, 1, 1)).has("virtual-machine"));
}

#[test]
fn nobody_is_told_to_reseat_a_module() {
    let mut machine = workstation(H100, 1, 1);
    machine
        .train(machine.gpus[0], (5, 8))
        .each_gpu(|gpu| gpu.module_id = Some(4));
    unprobed(&machine)
        .finding_says("link-width", "Do not reseat")
        .finding_says("link-width", "GPU 0: module 4, serial 1650000000001");
}

#[test]
fn slots_are_named_by_smbios_first_and_by_number_only_if_unique() {
    let mut machine = workstation(L40S, 1, 2);
    machine.train(machine.gpus[0], (4, 8));
    let second = machine.port_of(machine.gpus[1]);
    machine.functions[second].slot = Some(1);
    text(&machine).finding_says("link-width", "riser at 0000:01:00.0");
    let slot = [
        &[9, 17, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0][..],
        b"Riser 2 Slot 3\0\0",
    ]
    .concat();
    machine
        .files
        .insert("sys/firmware/dmi/tables/DMI".into(), slot);
    unprobed(&machine).finding_says("link-width", "riser in Riser 2 Slot 3");
}

#[test]
fn a_slow_uplink_names_the_firmware_cap_that_causes_it() {
    let mut machine = server("a", L40S, 1, false);
    let switch = machine.switch_of(machine.gpus[0]);
    assert_eq!(
        text(machine.train(switch, GEN3))
            .raises(&["error link-speed"])
            .finding("link-speed")["scope"],
        "hardware"
    );
    let port = machine.port_of(switch);
    machine.functions[port].target_generation = Some(3);
    assert_eq!(
        text(&machine)
            .finding_says("link-speed", "target speed is set to Gen3")
            .finding("link-speed")["scope"],
        "config"
    );
}

#[test]
fn without_root_an_old_kernels_word_on_a_ports_speed_is_not_enough() {
    let mut machine = server("a", L40S, 1, true);
    machine.train(machine.switch_of(machine.gpus[0]), GEN3);
    let without_root = |machine: &Machine| {
        let desk = Desk::live(machine);
        for function in &machine.functions {
            desk.write(
                &format!("root/sys/bus/pci/devices/{}/config", function.address),
                &function.config()[..64],
            );
        }
        desk.doctor("--no-probe")
    };
    without_root(&machine)
        .raises(&["error link-speed"])
        .leaves_unchecked("ACS");
    without_root(machine.file("proc/sys/kernel/osrelease", "6.8.0"))
        .is("pass")
        .leaves_unchecked("one generation below");
}

#[test]
fn a_radeon_is_judged_at_its_cards_upstream_port() {
    let mut machine = Machine::new("desk", 1);
    let port = machine.root_port(0, GEN4);
    let card = machine.switch(port, (4, 8));
    machine.functions[card].ids = (0x1002, 0x1478);
    let inner = machine.switch_port(card, GEN4);
    machine.functions[inner].ids = (0x1002, 0x1479);
    machine.gpu(inner, RX6600);
    assert_eq!(
        text(&machine).is("pass").0["gpus"][0]["ceiling_gb_s"],
        15.75
    );
    text(machine.train(card, (1, 1)))
        .is("inconclusive")
        .leaves_unchecked("link width of GPU 0");
    text(machine.train(card, (4, 4))).raises(&["error link-width"]);
}

#[test]
fn a_narrow_slot_is_a_warning_unless_it_is_plainly_by_design() {
    let with_slots = |model, slots: &[(u8, u8)]| {
        let mut machine = workstation(model, 1, slots.len());
        slots
            .iter()
            .enumerate()
            .for_each(|(at, &slot)| _ = machine.limit_slot(machine.gpus[at], slot));
        machine
    };
    let severity = |machine: &Machine| unprobed(machine).finding("slot-limit")["severity"].clone();
    assert_eq!(severity(&with_slots(RTX4090, &[(4, 8)])), "warning");
    assert_eq!(severity(&with_slots(RTX4090, &[(4, 8), (4, 8)])), "note");
    assert_eq!(
        severity(with_slots(RTX4090, &[(4, 8)]).file("sys/class/dmi/id/chassis_type", "10")),
        "note"
    );
    assert_eq!(severity(&with_slots(RTX4090, &[GEN3])), "note");
    assert_eq!(severity(&with_slots(RTX4090, &[GEN3, GEN4])), "warning");
    assert_eq!(severity(&with_slots(A100, &[GEN3])), "warning");
}

#[test]
fn a_nic_in_a_narrow_slot_matters_only_if_its_ports_do_not_fit() {
    let mut machine = server("a", L40S, 1, true);
    let nic = machine.nics[0];
    unprobed(machine.limit_slot(nic, (4, 8))).raises(&["warning slot-limit"]);
    machine.functions[nic]
        .files
        .insert("infiniband/mlx5_0/ports/1/rate".into(), "100 Gb/sec".into());
    unprobed(&machine)
        .is("pass")
        .finding_says("slot-limit", "still fit through");
}

#[test]
fn a_slower_hop_further_up_is_a_warning_and_an_equal_one_a_note() {
    let mut machine = server("a", L40S, 1, false);
    assert!(text(&machine).is("pass").has("shared-uplink"));
    assert!(!text(&workstation(L40S, 1, 2)).has("shared-uplink"));
    let report = text(machine.limit_slot(machine.switch_of(machine.gpus[0]), (4, 4)));
    assert_eq!(
        report
            .raises(&["warning uplink-limit"])
            .finding("uplink-limit")["gpus"],
        json!([0, 1])
    );
}

#[test]
fn a_thunderbolt_tunnels_placeholder_is_not_a_link() {
    let mut machine = Machine::new("desk", 1);
    let port = machine.root_port(0, (1, 4));
    let dock = machine.switch(port, (1, 4));
    (machine.functions[port].ids, machine.functions[dock].ids) =
        ((0x8086, 0x9a23), (0x8086, 0x15ef));
    let slot = machine.switch_port(dock, (3, 4));
    machine.gpu(slot, RTX4090);
    assert_eq!(text(&machine).is("pass").0["gpus"][0]["ceiling_gb_s"], 3.94);
}

#[test]
fn a_storm_in_the_log_counts_only_on_a_gpus_path() {
    let mut machine = workstation(L40S, 1, 1);
    let storm = |address: &str, count| {
        vec![
            format!("pcieport {address}: PCIe Bus Error: severity=Corrected, type=Physical Layer");
            count
        ]
    };
    unprobed(machine.log(&storm("0000:00:01.0", 50))).raises(&["warning link-errors"]);
    unprobed(machine.log(&storm("0000:00:01.0", 5))).is("pass");
    unprobed(machine.log(&storm("0000:00:1c.0", 50))).is("pass");
}

#[test]
fn zero_counters_prove_nothing_where_firmware_owns_aer() {
    let mut machine = workstation(L40S, 1, 1);
    machine.log(&["acpi PNP0A08:00: _OSC: platform does not support [SHPCHotplug AER]".into()]);
    crate::harness::probed(&machine)
        .is("pass")
        .leaves_unchecked("firmware keeps them to itself");
}

#[test]
fn acs_redirect_matters_where_peers_meet_in_a_switch() {
    let with_redirect = |model, kind, with_nics| {
        let mut machine = server("a", model, 1, with_nics);
        machine
            .functions
            .iter_mut()
            .filter(|function| function.kind == kind)
            .for_each(|port| port.acs_redirect = true);
        machine
    };
    text(&with_redirect(L40S, Kind::Downstream, false))
        .raises(&["warning acs-redirect"])
        .finding_says("acs-redirect", "gives up DMA isolation");
    text(&with_redirect(A100, Kind::Downstream, true)).raises(&["warning acs-redirect"]);
    for quiet in [
        with_redirect(A100, Kind::Downstream, false),
        with_redirect(RTX4090, Kind::Downstream, true),
        with_redirect(L40S, Kind::Root, false),
    ] {
        assert!(!text(&quiet).has("acs-redirect"));
    }
    let mut host = with_redirect(L40S, Kind::Downstream, true);
    host.functions[host.gpus[0]].driver = "vfio-pci";
    assert!(unprobed(&host).is("pass").has("acs-redirect"));
}

#[test]
fn payload_size_is_held_against_the_whole_path() {
    let mut machine = workstation(L40S, 1, 1);
    assert!(!text(&machine).has("payload-size"));
    machine.functions[machine.gpus[0]].payload = 128;
    text(&machine).is("pass").finding_says(
        "payload-size",
        "MaxPayload is 128 bytes where the path supports 256",
    );
}

#[test]
fn a_sleeping_gpu_is_not_woken_by_reading_its_link() {
    let mut machine = workstation(RTX4090, 1, 1);
    machine.functions[machine.gpus[0]]
        .files
        .insert("power/runtime_status".into(), "suspended".into());
    machine.driver.nvml_start = Some(crate::support::description::Mishap::Error(9));
    let desk = Desk::live(&machine);
    desk.run("capture --no-probe --sysroot root -o c.tar.gz")
        .exits(0);
    let names = crate::harness::finish(desk.program("tar").args(["tf", "c.tar.gz"])).stdout;
    assert!(
        names.contains("01:00.0/vendor")
            && !names.contains("01:00.0/config")
            && !names.contains("01:00.0/current_link")
    );
}
