//! The GPU's own error counters, which work where AER is hidden.

use crate::harness::{Report, Workdir, probed};
use crate::support::description::Gpu;
use crate::support::machine::*;

fn machine_with(fault: impl FnOnce(&mut Gpu)) -> Machine {
    let mut machine = workstation(L40S, 1, 1);
    fault(&mut machine.driver.gpus[0]);
    machine
}

fn probed_with(fault: impl FnOnce(&mut Gpu)) -> Report {
    probed(&machine_with(fault))
}

#[test]
fn a_bad_lane_is_named_live_and_in_a_capture() {
    let workdir = Workdir::live(&machine_with(|gpu| gpu.bad_lane = Some(5)));
    workdir.run("capture --sysroot root -o c.tar.gz");
    for report in [
        workdir.doctor(""),
        workdir.run("doctor --format json c.tar.gz").report(),
    ] {
        report
            .raises(&["warning link-errors"])
            .finding_says("link-errors", "is throwing errors on lane 5")
            .finding_says("link-errors", "new receiver errors");
    }
}

#[test]
fn totals_since_reset_and_the_errors_of_waking_are_no_fault() {
    probed_with(|_| {}).is("pass");
    probed_with(|gpu| gpu.errors_while_waking = 120).is("pass");
    probed_with(|gpu| gpu.errors_while_waking = 900).raises(&["warning link-errors"]);
}

#[test]
fn one_fatal_error_is_too_many() {
    probed_with(|gpu| gpu.fatal_errors = 1).finding_says("link-errors", "1 new fatal errors");
}
