//! What the probes measure, and which cause they prove.

use serde_json::json;

use crate::harness::{Desk, items, probed};
use crate::support::machine::*;

fn is_near(rates: &[f64], wanted: f64) -> bool {
    !rates.is_empty() && rates.iter().all(|rate| (rate / wanted - 1.0).abs() < 0.02)
}

#[test]
fn a_healthy_server_gets_every_probe_and_fits_on_a_screen() {
    let desk = Desk::live(&eight_gpus("node1"));
    desk.run("capture --sysroot root -o c.tar.gz").exits(0);
    let run = desk.run("doctor c.tar.gz");
    run.exits(0)
        .says("PASS: links, copies")
        .says("Far memory gives 97% of H2D and 90% of D2H")
        .says("All at once");
    assert!(run.stdout.lines().count() <= 24, "{}", run.stdout);

    let report = desk.run("doctor --format json c.tar.gz").report();
    for (gpu, near, far) in [(0, 0, 1), (7, 1, 0)] {
        assert!(is_near(
            &report.rates(
                gpu,
                json!({"kind": "h2d", "memory": "pinned", "host_node": near, "company": "alone"})
            ),
            26.2
        ));
        assert!(is_near(
            &report.rates(gpu, json!({"kind": "d2h", "host_node": far})),
            23.9
        ));
        assert!(is_near(
            &report.rates(gpu, json!({"kind": "bidirectional"})),
            52.7
        ));
        assert!(is_near(
            &report.rates(gpu, json!({"memory": "pageable"})),
            9.0
        ));
        assert!(is_near(&report.rates(gpu, json!({"kind": "d2d"})), 650.0));
        assert_eq!(report.rates(gpu, json!({"company": "uplink"})).len(), 2);
        assert_eq!(report.rates(gpu, json!({"company": "all"})).len(), 2);
    }
    report.finding_says(
        "shared-uplink",
        "each gets about 11-14 GB/s. Measured together",
    );
}

#[test]
fn gpus_that_share_an_uplink_halve_each_other() {
    let report = crate::harness::Report(
        Desk::live(&server("a", L40S, 1, false))
            .run("probe --sysroot root --gpu 0,1 --duration 150ms --format json")
            .json(),
    );
    assert!(
        is_near(
            &report.rates(0, json!({"kind": "h2d", "company": "uplink"})),
            13.2
        ),
        "{report:?}"
    );
}

#[test]
fn an_x8_uplink_is_one_finding_with_the_slow_copies_as_its_evidence() {
    let machine = x8_uplink();
    let report = probed(&machine);
    report.raises(&["error link-width"]).finding_says(
        "link-width",
        "GPU 1 measured H2D 13.1 and D2H 13.2 GB/s, which is what Gen4 x8 allows",
    );
    assert_eq!(
        report.finding("link-width")["devices"],
        json!(["0000:00:01.0", "0000:01:00.0"])
    );
    assert_eq!(report.finding("link-width")["gpus"], json!([0, 1]));
}

fn slow_d2h_from_afar() -> Machine {
    let mut machine = workstation(A100, 2, 1);
    machine.each_gpu(|gpu| (gpu.near_gb_s, gpu.far_gb_s) = ((24.9, 26.7), (24.4, 14.9)));
    machine
}

#[test]
fn d2h_that_is_slow_only_from_the_far_node_is_a_cost_and_no_fault() {
    Desk::live(&slow_d2h_from_afar())
        .run("doctor --sysroot root")
        .exits(0)
        .says("Far memory gives 98% of H2D and 56% of D2H");
}

#[test]
fn a_job_bound_to_the_far_node_is_told_the_measured_cost() {
    let report = Desk::live(slow_d2h_from_afar().bind("16-31", "bind:1")).doctor("--gpu 0");
    report.raises(&["warning numa-remote"]).finding_says(
        "numa-remote",
        "H2D 24.4 and D2H 14.9 GB/s, against H2D 24.9 and D2H 26.7",
    );
    report.finding_says("numa-remote", "numactl --cpunodebind=0 --membind=0");
}

#[test]
fn d2h_that_is_slow_from_every_node_is_not_blamed_on_numa() {
    let report = probed(
        workstation(M2090, 2, 1)
            .each_gpu(|gpu| (gpu.near_gb_s, gpu.far_gb_s) = ((6.0, 3.5), (6.0, 3.5))),
    );
    report
        .raises(&["warning copy-asymmetric"])
        .finding_says("copy-asymmetric", "\"ruled out: NUMA placement");
    assert_eq!(
        report
            .rates(0, json!({"kind": "d2h", "repeated": true}))
            .len(),
        2
    );
}

/// The rates are those of an H200 guest on a busy host.
#[test]
fn one_direction_that_swings_in_a_guest_is_a_neighbours_doing() {
    let uneven = |h2d: f64, swing: f64, is_guest: bool| {
        probed(workstation(H100, 1, 1).each_gpu(|gpu| {
            (gpu.near_gb_s, gpu.h2d_swing, gpu.passed_through) = ((h2d, 55.2), swing, is_guest)
        }))
    };
    uneven(40.0, 0.1, true)
        .is("pass")
        .leaves_unchecked("as when an unseen neighbour is copying");
    uneven(40.0, 0.0, true)
        .raises(&["warning copy-asymmetric"])
        .finding_says("copy-asymmetric", "whoever runs the host");
    uneven(40.0, 0.1, false).raises(&["warning copy-asymmetric"]);
    uneven(33.0, 0.3, true)
        .raises(&["warning copy-asymmetric"])
        .finding_says("copy-asymmetric", "of D2H; a neighbour that cannot be seen");
}

#[test]
fn an_odd_result_is_measured_from_every_node() {
    let mut machine = workstation(L40S, 4, 1);
    machine.driver.gpus[0].near_gb_s = (12.0, 12.0);
    machine.driver.gpus[0].far_gb_s = (12.0, 12.0);
    let report = probed(&machine);
    report.raises(&["error copy-slow"]);
    let nodes = |gpu| {
        (0..4)
            .filter(|node| !report.rates(gpu, json!({"host_node": node})).is_empty())
            .count()
    };
    assert_eq!((nodes(0), nodes(1)), (4, 2));
}

#[test]
fn slow_copies_are_graded_by_share_and_by_what_can_be_seen() {
    for (model, share, is_guest, alarms) in [
        (L40S, 0.50, false, &["error copy-slow"][..]),
        (L40S, 0.50, true, &["warning copy-slow"]),
        (L40S, 0.62, false, &["warning copy-slow"]),
        (L40S, 0.62, true, &[]),
        (M2090, 0.62, false, &[]),
        (L40S, 0.72, false, &[]),
    ] {
        let rate = share * crate::support::description::gb_s(model.link);
        probed(
            workstation(model, 1, 1)
                .each_gpu(|gpu| (gpu.near_gb_s, gpu.passed_through) = ((rate, rate), is_guest)),
        )
        .raises(alarms);
    }
}

#[test]
fn a_guest_outwaits_a_neighbour_that_holds_its_rate_down() {
    let report = probed(
        workstation(L40S, 1, 1)
            .each_gpu(|gpu| (gpu.held_down_copies, gpu.passed_through) = (80, true)),
    );
    assert!(
        is_near(
            &report.rates(0, json!({"kind": "h2d", "memory": "pinned"})),
            26.2
        ),
        "{report:?}"
    );
}

#[test]
fn a_rate_that_is_usual_for_a_guest_is_not_repeated() {
    for (share, is_guest, repeats) in [(0.63, true, 0), (0.58, true, 2), (0.63, false, 2)] {
        let rate = share * crate::support::description::gb_s(GEN4);
        let report = probed(
            workstation(L40S, 1, 1)
                .each_gpu(|gpu| (gpu.near_gb_s, gpu.passed_through) = ((rate, rate), is_guest)),
        );
        assert_eq!(
            report.rates(0, json!({"repeated": true})).len(),
            repeats,
            "{share} {is_guest}"
        );
    }
}

#[test]
fn a_bad_figure_that_does_not_repeat_is_no_finding() {
    probed(workstation(L40S, 1, 1).each_gpu(|gpu| gpu.hiccups = true)).is("pass");
}

fn idling(until_milliseconds: u64) -> Machine {
    let mut machine = workstation(RTX4090, 1, 1);
    let awake = machine.driver.gpus[0].clone();
    machine.train(machine.gpus[0], (1, 16));
    machine.driver.gpus[0] = crate::support::description::Gpu {
        idles: Some((1, until_milliseconds)),
        ..awake
    };
    machine
}

#[test]
fn a_link_that_stays_at_gen1_under_load_is_an_error() {
    probed(&idling(u64::MAX))
        .raises(&["error link-speed"])
        .finding_says("link-speed", "runs at Gen1; both ends support Gen4");
}

#[test]
fn a_link_that_wakes_late_passes_at_full_rate() {
    let report = probed(&idling(700));
    assert!(is_near(
        &report
            .is("pass")
            .rates(0, json!({"kind": "h2d", "memory": "pinned"})),
        26.2
    ));
}

#[test]
fn a_desktop_gpu_with_an_idle_display_server_is_probed() {
    let mut machine = idling(20);
    machine.each_gpu(|gpu| {
        (gpu.graphics_pids, gpu.used_bytes, gpu.utilization) = (vec![900], 700 << 20, 3)
    });
    assert_eq!(probed(&machine).is("pass").measured(), [0]);
}

#[test]
fn figures_go_to_the_right_gpu_whatever_cudas_order() {
    let mut machine = workstation(L40S, 1, 3);
    machine
        .limit_slot(machine.gpus[0], (4, 4))
        .driver
        .cuda_order_is_reversed = true;
    let report = probed(&machine);
    let h2d = |gpu| {
        report.rates(
            gpu,
            json!({"kind": "h2d", "memory": "pinned", "company": "alone"}),
        )
    };
    assert!(is_near(&h2d(0), 6.55) && is_near(&h2d(2), 26.2));
    report.raises(&["warning slot-limit"]);
}

#[test]
fn c2c_gpus_are_held_against_their_siblings_and_not_against_pcie() {
    let mut machine = workstation(GH200, 4, 1);
    machine
        .gpus
        .clone()
        .into_iter()
        .for_each(|gpu| _ = machine.train(gpu, (4, 1)));
    machine.each_gpu(|gpu| {
        (gpu.c2c, gpu.near_gb_s, gpu.far_gb_s) = (true, (415.0, 298.0), (90.0, 90.0))
    });
    machine.driver.gpus[0].used_bytes = 1 << 30;
    let healthy = probed(&machine);
    assert_eq!(
        (
            &healthy.is("pass").0["gpus"][0]["ceiling_gb_s"],
            healthy.measured().len()
        ),
        (&json!(null), 4)
    );
    machine.driver.gpus[2].near_gb_s = (250.0, 240.0);
    assert_eq!(
        probed(&machine)
            .raises(&["warning odd-one-out"])
            .finding("odd-one-out")["gpus"],
        json!([2])
    );
}

#[test]
fn only_a_clear_gap_makes_an_odd_one_out() {
    let mut machine = workstation(L40S, 1, 3);
    machine
        .each_gpu(|gpu| gpu.near_gb_s = (27.6, 27.6))
        .driver
        .gpus[1]
        .near_gb_s = (24.5, 24.5);
    probed(&machine).raises(&[]);
    machine.driver.gpus[1].near_gb_s = (22.5, 22.5);
    probed(&machine).raises(&["warning odd-one-out"]);
}

#[test]
fn probes_expose_a_gpu_that_firmware_puts_on_the_wrong_node() {
    let mut machine = slow_d2h_from_afar();
    (
        machine.driver.gpus[0].node,
        machine.driver.gpus[0].claimed_node,
    ) = (1, Some(0));
    probed(&machine)
        .raises(&["warning numa-mismatch"])
        .finding_says("numa-mismatch", "copies are faster from node 1");
}

#[test]
fn where_binding_is_forbidden_no_numa_claim_is_made() {
    let mut machine = workstation(L40S, 2, 1);
    machine.driver.forbids_binding = true;
    let report = probed(&machine);
    report
        .is("pass")
        .leaves_unchecked("binding memory to a node is not allowed here");
    assert!(
        items(&report.0["gpus"][0]["measurements"])
            .iter()
            .all(|figure| figure["host_node"].is_null())
    );
}

#[test]
fn one_changed_byte_is_an_error() {
    probed(workstation(L40S, 1, 1).each_gpu(|gpu| gpu.corrupts = true))
        .raises(&["error copy-corrupt"])
        .finding_says("copy-corrupt", "1 byte of 16 MiB");
}

#[test]
fn counters_count_only_when_they_grow() {
    probed(&workstation(L40S, 1, 1)).is("pass");
    probed(workstation(L40S, 1, 1).each_gpu(|gpu| gpu.replays_per_copy = 1))
        .raises(&["warning link-errors"]);
}

fn peers() -> Machine {
    let mut machine = workstation(L40S, 1, 2);
    machine.each_gpu(|gpu| gpu.has_peers = true);
    machine
}

#[test]
fn deep_soaks_and_copies_between_peers() {
    let report = Desk::live(&peers()).doctor("--deep --soak 200ms");
    assert!(is_near(
        &report
            .is("pass")
            .rates(1, json!({"kind": "p2p", "peer": 0})),
        24.0
    ));
    assert_eq!(report.rates(0, json!({"company": "soak"})).len(), 1);
}

#[test]
fn deep_finds_corrupted_peer_copies() {
    let desk = Desk::live(peers().each_gpu(|gpu| gpu.corrupts_peers = true));
    desk.doctor("").is("pass");
    desk.doctor("--deep --soak 50ms")
        .raises(&["error copy-corrupt"])
        .finding_says("copy-corrupt", "peer copies between GPUs 0 and 1");
}

#[test]
fn deep_finds_a_link_that_drops_during_the_soak() {
    let desk =
        Desk::live(workstation(L40S, 1, 1).each_gpu(|gpu| gpu.drops = Some(((2, 16), 1500))));
    desk.doctor("--deep --soak 2s")
        .raises(&["error link-speed"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn deep_makes_no_peer_copy_through_a_translating_iommu() {
    let mut machine = peers();
    machine.iommu = Some("DMA-FQ");
    let desk = Desk::live(&machine);
    desk.doctor("--deep --soak 50ms")
        .raises(&["warning iommu-translation"])
        .leaves_unchecked("Peer copies on GPUs 0 and 1");
    assert!(!desk.read("journal").contains("peer"));
}

#[test]
fn deep_is_inconclusive_if_anything_is_skipped() {
    let mut machine = peers();
    machine.driver.gpus[1].mig = true;
    let desk = Desk::live(&machine);
    desk.doctor("").is("pass");
    desk.doctor("--deep --soak 50ms").is("inconclusive");
}

#[test]
fn probe_takes_sizes_nodes_and_pairs_and_keeps_the_spread() {
    let desk = Desk::live(workstation(L40S, 2, 1).each_gpu(|gpu| gpu.has_peers = true));
    let result = desk
        .run("probe --sysroot root --node 1 --size 2M,8M --latency --pair 0-1 --format json")
        .exits(0)
        .json();
    let figures = items(&result["gpus"][0]["measurements"]);
    let sizes = |kind: &str| {
        figures
            .iter()
            .filter(|at| at["kind"] == kind)
            .map(|at| at["bytes"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [sizes("h2d"), sizes("d2h"), sizes("p2p")],
        [[8, 2 << 20, 8 << 20]; 3]
    );
    for figure in figures {
        let [min, median, max] =
            ["min_gb_s", "gb_s", "max_gb_s"].map(|key| figure[key].as_f64().unwrap());
        assert!(
            min <= median && median <= max && figure["samples"].as_u64() >= Some(7),
            "{figure}"
        );
        assert_eq!(
            figure["host_node"],
            if figure["kind"] == "p2p" {
                json!(null)
            } else {
                json!(1)
            }
        );
    }
    desk.run("probe --sysroot root --node 7")
        .exits(4)
        .says("node 7 has no memory that this job may use");
}

#[test]
fn a_host_that_cannot_feed_a_crowd_still_gives_each_gpu_its_own_rate() {
    let mut machine = workstation(A100, 2, 4);
    (machine.driver.memory_gb_s, machine.driver.socket_link_gb_s) = (Some(40.0), Some(30.0));
    let report = probed(&machine);
    report.is("pass");
    for gpu in 0..8 {
        let alone = |kind: &str, node: usize| {
            report.rates(
                gpu,
                json!({"kind": kind, "memory": "pinned", "host_node": node, "company": "alone"}),
            )
        };
        let (near, far) = (gpu / 4, 1 - gpu / 4);
        for (rates, wanted) in [
            (alone("h2d", near), 26.2),
            (alone("d2h", near), 26.5),
            (alone("d2h", far), 23.9),
        ] {
            assert!(
                rates.len() == 1 && is_near(&rates, wanted),
                "GPU {gpu}: {rates:?}"
            );
        }
    }
}
