//! `link-errors`, from the kernel's log.

use crate::harness::{Report, probed, unprobed};
use crate::support::machine::*;

const GPUS_PORT: &str = "0000:00:01.0";

/// After this many corrected errors, a second apart.
fn with_errors(port: &str, count: usize) -> Report {
    let line = format!("pcieport {port}: PCIe Bus Error: severity=Corrected, type=Physical Layer");
    unprobed(workstation(L40S, 1, 1).log(&vec![line; count]))
}

#[test]
fn a_storm_counts_and_a_few_errors_do_not() {
    with_errors(GPUS_PORT, 50).raises(&["warning link-errors"]);
    with_errors(GPUS_PORT, 5).is("pass");
}

#[test]
fn a_storm_counts_only_on_a_gpus_path() {
    with_errors("0000:00:1c.0", 50).is("pass");
}

#[test]
fn zero_counters_prove_nothing_where_firmware_owns_aer() {
    let mut machine = workstation(L40S, 1, 1);
    machine.log(&["acpi PNP0A08:00: _OSC: platform does not support [SHPCHotplug AER]".into()]);

    probed(&machine)
        .is("pass")
        .leaves_unchecked("firmware keeps them to itself");
}
