//! Links that are slow by design: `slot-limit`, `uplink-limit`, `shared-uplink`, `payload-size`.

use serde_json::json;

use super::by_lspci;
use crate::harness::unprobed;
use crate::support::description::Link;
use crate::support::machine::*;

/// One GPU in each slot.
fn with_slots(model: Model, slots: &[Link]) -> Machine {
    let mut machine = workstation(model, 1, slots.len());
    for (number, &slot) in slots.iter().enumerate() {
        machine.limit_slot(machine.gpus[number], slot);
    }
    machine
}

#[track_caller]
fn assert_slot_limit(machine: &Machine, severity: &str) {
    assert_eq!(
        unprobed(machine).finding("slot-limit")["severity"],
        severity
    );
}

#[test]
fn a_narrow_slot_is_a_warning() {
    assert_slot_limit(&with_slots(RTX4090, &[(4, 8)]), "warning");
}

#[test]
fn an_even_split_a_laptop_and_an_older_machine_are_by_design() {
    const NOTEBOOK: &str = "10";
    let mut laptop = with_slots(RTX4090, &[(4, 8)]);
    laptop.file("sys/class/dmi/id/chassis_type", NOTEBOOK);

    assert_slot_limit(&with_slots(RTX4090, &[(4, 8), (4, 8)]), "note");
    assert_slot_limit(&laptop, "note");
    assert_slot_limit(&with_slots(RTX4090, &[GEN3]), "note");
}

#[test]
fn an_older_slot_is_a_warning_beside_a_better_one_or_for_a_module() {
    assert_slot_limit(&with_slots(RTX4090, &[GEN3, GEN4]), "warning");
    assert_slot_limit(&with_slots(A100, &[GEN3]), "warning");
}

#[test]
fn a_nic_in_a_narrow_slot_matters_only_if_its_ports_do_not_fit() {
    let mut machine = server("a", L40S, 1, true);
    let nic = machine.nics[0];
    machine.limit_slot(nic, (4, 8));
    unprobed(&machine).raises(&["warning slot-limit"]);

    for (number, &nic) in machine.nics.iter().enumerate() {
        let rate = format!("infiniband/mlx5_{number}/ports/1/rate");
        let files = &mut machine.functions[nic].files;
        files.insert(rate, "100 Gb/sec".into());
    }
    unprobed(&machine)
        .is("pass")
        .finding_says("slot-limit", "still fit through");
}

#[test]
fn an_uplink_as_fast_as_one_gpu_is_shared() {
    assert!(
        by_lspci(&server("a", L40S, 1, false))
            .is("pass")
            .has("shared-uplink")
    );
    assert!(!by_lspci(&workstation(L40S, 1, 2)).has("shared-uplink"));
}

#[test]
fn a_slower_uplink_is_one_warning_for_all_behind_it() {
    let mut machine = server("a", L40S, 1, false);
    machine.limit_slot(machine.switch_of(machine.gpus[0]), (4, 4));

    let report = by_lspci(&machine);
    report.raises(&["warning uplink-limit"]);
    assert_eq!(report.finding("uplink-limit")["gpus"], json!([0, 1]));
}

#[test]
fn a_thunderbolt_tunnels_placeholder_is_not_a_link() {
    let mut machine = Machine::new("workdir", 1);
    let port = machine.root_port(0, (1, 4));
    machine.functions[port].ids = (0x8086, 0x9a23);
    let dock = machine.switch(port, (1, 4));
    machine.functions[dock].ids = (0x8086, 0x15ef);
    let slot = machine.switch_port(dock, (3, 4));
    machine.gpu(slot, RTX4090);

    assert_eq!(
        by_lspci(&machine).is("pass").json["gpus"][0]["ceiling_gb_s"],
        3.94
    );
}

#[test]
fn payload_size_is_held_against_the_whole_path() {
    let mut machine = workstation(L40S, 1, 1);
    assert!(!by_lspci(&machine).has("payload-size"));

    machine.functions[machine.gpus[0]].payload = 128;
    by_lspci(&machine).is("pass").finding_says(
        "payload-size",
        "MaxPayload is 128 bytes where the path supports 256",
    );
}
