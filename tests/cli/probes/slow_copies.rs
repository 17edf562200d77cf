//! When a slow figure is repeated, and when it becomes a finding.

use serde_json::json;

use crate::harness::{Report, probed};
use crate::support::description::gb_s;
use crate::support::machine::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    BareMetal,
    Guest,
}

fn one_gpu(model: Model, host: Host) -> Machine {
    let mut machine = workstation(model, 1, 1);
    machine.driver.gpus[0].passed_through = host == Host::Guest;
    machine
}

/// Probes a GPU that reaches this share of its link's line rate, both ways.
fn probed_at_share(model: Model, host: Host, share: f64) -> Report {
    let rate = share * gb_s(model.link);
    probed(one_gpu(model, host).each_gpu(|gpu| gpu.near_gb_s = (rate, rate)))
}

#[test]
fn slow_copies_are_graded_by_share_and_by_what_can_be_seen() {
    probed_at_share(L40S, Host::BareMetal, 0.50).raises(&["error copy-slow"]);
    probed_at_share(L40S, Host::Guest, 0.50).raises(&["warning copy-slow"]);
    probed_at_share(L40S, Host::BareMetal, 0.62).raises(&["warning copy-slow"]);
    probed_at_share(L40S, Host::Guest, 0.62).raises(&[]);
    probed_at_share(M2090, Host::BareMetal, 0.62).raises(&[]);
    probed_at_share(L40S, Host::BareMetal, 0.72).raises(&[]);
}

#[test]
fn a_rate_that_is_usual_for_a_guest_is_not_repeated() {
    for (host, share, expected_repeats) in [
        (Host::Guest, 0.63, 0),
        (Host::Guest, 0.58, 2),
        (Host::BareMetal, 0.63, 2),
    ] {
        let repeats = probed_at_share(L40S, host, share).rates(0, json!({"repeated": true}));
        assert_eq!(repeats.len(), expected_repeats, "{host:?} at {share}");
    }
}

#[test]
fn a_bad_figure_that_does_not_repeat_is_no_finding() {
    probed(workstation(L40S, 1, 1).each_gpu(|gpu| gpu.hiccups = true)).is("pass");
}

/// Probes a GPU whose D2H is healthy. The rates are those of an H200 guest on a busy host.
fn probed_with_slow_h2d(host: Host, h2d_gb_s: f64, swing: f64) -> Report {
    probed(one_gpu(H100, host).each_gpu(|gpu| {
        gpu.near_gb_s = (h2d_gb_s, 55.2);
        gpu.h2d_swing = swing;
    }))
}

#[test]
fn one_direction_that_swings_in_a_guest_is_a_neighbours_doing() {
    probed_with_slow_h2d(Host::Guest, 40.0, 0.1)
        .is("pass")
        .finding_says("copy-unsteady", "a neighbour that cannot be seen");
}

#[test]
fn no_neighbour_excuses_a_direction_that_is_steady_or_very_slow_or_on_bare_metal() {
    probed_with_slow_h2d(Host::Guest, 40.0, 0.0)
        .raises(&["warning copy-asymmetric"])
        .finding_says("copy-asymmetric", "whoever runs the host");
    probed_with_slow_h2d(Host::Guest, 28.0, 0.3)
        .raises(&["warning copy-asymmetric"])
        .finding_says("copy-asymmetric", "of D2H; a neighbour that cannot be seen");
    probed_with_slow_h2d(Host::BareMetal, 40.0, 0.1).raises(&["warning copy-asymmetric"]);
}

#[test]
fn only_a_clear_gap_makes_an_odd_one_out() {
    let mut machine = workstation(L40S, 1, 3);
    machine.each_gpu(|gpu| gpu.near_gb_s = (27.6, 27.6));

    machine.driver.gpus[1].near_gb_s = (24.5, 24.5);
    probed(&machine).raises(&[]);

    machine.driver.gpus[1].near_gb_s = (22.5, 22.5);
    probed(&machine).raises(&["warning odd-one-out"]);
}

/// Four superchips, whose PCIe links have one lane and carry no copies.
fn grace_hopper() -> Machine {
    let mut machine = workstation(GH200, 4, 1);
    for gpu in machine.gpus.clone() {
        machine.train(gpu, (4, 1));
    }
    machine.each_gpu(|gpu| {
        gpu.c2c = true;
        gpu.near_gb_s = (415.0, 298.0);
        gpu.far_gb_s = (90.0, 90.0);
    });
    // The kernel's page cache, which must not be taken for another user.
    machine.driver.gpus[0].used_bytes = 1 << 30;
    machine
}

#[test]
fn c2c_gpus_are_not_held_against_pcie() {
    let report = probed(&grace_hopper());
    assert_eq!(report.is("pass").measured(), [0, 1, 2, 3]);
    assert_eq!(report.json["gpus"][0]["ceiling_gb_s"], json!(null));
}

#[test]
fn c2c_gpus_are_held_against_their_siblings() {
    let mut machine = grace_hopper();
    machine.driver.gpus[2].near_gb_s = (250.0, 240.0);
    let report = probed(&machine);
    report.raises(&["warning odd-one-out"]);
    assert_eq!(report.finding("odd-one-out")["gpus"], json!([2]));
}
