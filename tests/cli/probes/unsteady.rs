//! Rates that swing, and the median over time.

use serde_json::json;

use super::assert_about;
use crate::harness::{Workdir, probed};
use crate::support::description::Steps;
use crate::support::machine::*;

fn stepping(shares: &[f64], milliseconds: u64) -> Machine {
    let mut machine = workstation(H100, 1, 1);
    machine.driver.gpus[0].near_gb_s = (55.0, 55.0);
    machine.driver.gpus[0].steps = Some(Steps {
        shares: shares.to_vec(),
        milliseconds,
        spares_d2h: false,
    });
    machine
}

#[test]
fn quarter_speed_half_of_the_time_is_one_warning() {
    for (shares, milliseconds) in [([1.0, 0.25], 20), ([0.25, 1.0], 20), ([0.25, 1.0], 300)] {
        probed(&stepping(&shares, milliseconds))
            .raises(&["warning copy-unsteady"])
            .finding_says("copy-unsteady", "swings between 13.7 and 55.0 GB/s");
    }
}

#[test]
fn a_small_swing_is_no_finding() {
    let report = probed(&stepping(&[1.0, 0.85], 20));
    assert!(!report.is("pass").has("copy-unsteady"));
}

#[test]
fn the_figure_is_the_median_over_time_with_the_best_beside_it() {
    // Most copies are fast, and most of the time is slow.
    let workdir = Workdir::live(&stepping(&[0.2, 0.2, 0.2, 1.0], 100));
    workdir.run("capture --sysroot root -o c.tar.gz").exits(0);
    workdir.run("doctor c.tar.gz").says("11.0 (best 55.0)");
    let report = workdir.run("doctor --format json c.tar.gz").report();
    assert_about(&report.rates(0, json!({"repeated": true})), 11.0);
}

#[test]
fn a_guest_on_a_noisy_host_gets_a_note() {
    let mut machine = stepping(&[0.55, 0.6, 0.55, 0.7, 1.0], 40);
    let gpu = &mut machine.driver.gpus[0];
    gpu.passed_through = true;
    gpu.steps.as_mut().unwrap().spares_d2h = true;
    probed(&machine)
        .is("pass")
        .finding_says("copy-unsteady", "H2D on GPU 0 swings");
}

#[test]
fn swings_do_not_excuse_a_guest_whose_best_copies_are_slow() {
    let mut machine = stepping(&[0.2, 0.45], 40);
    machine.driver.gpus[0].passed_through = true;
    let report = probed(&machine);
    assert!(!report.raises(&["warning copy-slow"]).has("copy-unsteady"));
}
