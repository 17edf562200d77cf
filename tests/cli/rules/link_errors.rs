//! `link-errors`, from the kernel's log.

use crate::harness::{Report, pasted, probed, unprobed};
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
    with_errors("0000:00:1c.0", 50)
        .is("pass")
        .finding_says("link-errors", "50 bus errors logged for 0000:00:1c.0");
}

/// After one error that is logged in these lines has come this often.
fn after(lines: &[&str], times: usize) -> Report {
    let lines: Vec<String> = lines.repeat(times).into_iter().map(String::from).collect();
    unprobed(workstation(L40S, 1, 1).log(&lines))
}

const RECEIVED: &str =
    "pcieport 0000:00:01.0: AER: Correctable error message received from 0000:01:00.0";
const FIRMWARE_RECORD: [&str; 2] = [
    "{3}[Hardware Error]:  Error 0, type: corrected",
    "{3}[Hardware Error]:   device_id: 0000:01:00.0",
];
const STATUS: &str = "nvidia 0000:01:00.0: AER: aer_status: 0x00000040, aer_mask: 0x00000000";

#[test]
fn every_wording_of_a_storm_counts() {
    let old = "pcieport 0000:00:01.0: AER: Multiple Corrected error received: id=0100";
    for lines in [&[RECEIVED][..], &[old], &FIRMWARE_RECORD, &[STATUS]] {
        after(lines, 50).raises(&["warning link-errors"]);
        after(lines, 3).is("pass");
    }
}

#[test]
fn an_error_that_is_logged_twice_counts_once() {
    let own_line = "nvidia 0000:01:00.0: PCIe Bus Error: severity=Correctable, type=Physical Layer";
    for lines in [[RECEIVED, own_line], [FIRMWARE_RECORD[1], STATUS]] {
        after(&lines, 70).finding_says("link-errors", "70 bus errors");
    }
}

#[test]
fn one_uncorrected_error_counts_unless_it_is_an_unsupported_request() {
    let non_fatal = "nvidia 0000:01:00.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=X";
    let fatal = "nvidia 0000:01:00.0: PCIe Bus Error: severity=Uncorrectable (Fatal), type=X";
    let fatal_bits = "nvidia 0000:01:00.0: AER: aer_uncor_severity: 0x00000040";
    let fatal_record = [
        "{1}[Hardware Error]: event severity: fatal",
        FIRMWARE_RECORD[1],
    ];
    for lines in [&[fatal][..], &[STATUS, fatal_bits], &fatal_record] {
        after(lines, 1).finding_says("link-errors", "1 fatal bus error");
    }
    after(&[non_fatal], 1).raises(&["warning link-errors"]);
    after(
        &[non_fatal, "nvidia 0000:01:00.0:    [20] UnsupReq  (First)"],
        1,
    )
    .is("pass");

    pasted(fatal).raises(&["warning link-errors"]);
    pasted(&format!(
        "{fatal}\nNVRM: GPU 0000:01:00.0: GPU has fallen off the bus."
    ))
    .raises(&["error gpu-lost"])
    .finding_says("gpu-lost", "1 fatal bus error");
}

#[test]
fn lines_with_no_times_are_named_and_are_no_storm() {
    let log = format!("{RECEIVED}\n").repeat(40);
    pasted(&(workstation(L40S, 1, 1).lspci() + &log))
        .is("pass")
        .leaves_unchecked("the lines have no times");
}

#[test]
fn zero_counters_prove_nothing_where_firmware_owns_aer() {
    let mut machine = workstation(L40S, 1, 1);
    machine.log(&["acpi PNP0A08:00: _OSC: platform does not support [SHPCHotplug AER]".into()]);

    probed(&machine)
        .is("pass")
        .leaves_unchecked("firmware keeps them to itself");
}
