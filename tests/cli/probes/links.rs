//! Links and their error counters under load.

use serde_json::json;

use super::{NEAR_H2D_GB_S, assert_about, h2d_alone};
use crate::harness::probed;
use crate::support::machine::*;

#[test]
fn an_x8_uplink_is_one_finding_with_the_slow_copies_as_its_evidence() {
    let report = probed(&x8_uplink());
    report.raises(&["error link-width"]).finding_says(
        "link-width",
        "GPU 1 measured H2D 13.1 and D2H 13.2 GB/s, which is what Gen4 x8 allows",
    );
    let finding = report.finding("link-width");
    assert_eq!(finding["devices"], json!(["0000:00:01.0", "0000:01:00.0"]));
    assert_eq!(finding["gpus"], json!([0, 1]));
}

/// A desktop whose GPU's link stays at Gen1 until it has been under load for so long.
fn idling_for(milliseconds: u64) -> Machine {
    let mut machine = workstation(RTX4090, 1, 1);
    // Sysfs shows the idle link, while the driver keeps the rates of the awake one.
    let awake = machine.driver.gpus[0].clone();
    machine.train(machine.gpus[0], (1, 16));
    machine.driver.gpus[0] = awake;
    machine.driver.gpus[0].idles = Some((1, milliseconds));
    machine
}

#[test]
fn a_link_that_stays_at_gen1_under_load_is_an_error() {
    probed(&idling_for(u64::MAX))
        .raises(&["error link-speed"])
        .finding_says("link-speed", "runs at Gen1; both ends support Gen4");
}

#[test]
fn a_link_that_wakes_late_passes_at_full_rate() {
    let report = probed(&idling_for(700));
    report.is("pass");
    assert_about(&h2d_alone(&report, 0), NEAR_H2D_GB_S);
}

#[test]
fn a_desktop_gpu_with_an_idle_display_server_is_probed() {
    let mut machine = idling_for(20);
    let gpu = &mut machine.driver.gpus[0];
    gpu.graphics_pids = vec![900];
    gpu.used_bytes = 700 << 20;
    gpu.utilization = 3;
    assert_eq!(probed(&machine).is("pass").measured(), [0]);
}

#[test]
fn counters_count_only_when_they_grow() {
    // The stand-in's replay counters do not start at zero.
    let mut machine = workstation(L40S, 1, 1);
    probed(&machine).is("pass");

    machine.driver.gpus[0].replays_per_copy = 1;
    probed(&machine).raises(&["warning link-errors"]);
}
