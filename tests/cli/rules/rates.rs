//! Pasted rates, held against siblings, models and uplinks that cannot be judged.

use serde_json::json;

use crate::harness::{Workdir, pasted};
use crate::support::machine::*;

/// nvbandwidth's two one-way tests, with the same rates in both. Old versions name no device.
fn nvbandwidth(model: Option<&str>, rates: &[f64]) -> String {
    let mut text = String::from("nvbandwidth Version: v0.4\n");
    let mut head = String::new();
    let mut row = String::from(" 0");
    for (number, gb_s) in rates.iter().enumerate() {
        if let Some(model) = model {
            text += &format!("Device {number}: {model}\n");
        }
        head += &format!(" {number}");
        row += &format!(" {gb_s:.2}");
    }
    for test in ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce"] {
        text += &format!("Running {test}.\n{head}\n{row}\nSUM {test} 0.0\n");
    }
    text
}

#[test]
fn a_gpu_far_below_its_siblings_is_blamed_with_no_link_in_the_evidence() {
    for model in [Some("NVIDIA L40S"), None] {
        let report = pasted(&nvbandwidth(model, &[26.0, 26.1, 6.5, 26.0]));
        assert_eq!(
            report
                .raises(&["warning odd-one-out"])
                .finding("odd-one-out")["gpus"],
            json!([2])
        );
    }
}

#[test]
fn gpus_that_fall_short_alike_share_a_finding() {
    let report = pasted(&nvbandwidth(Some("NVIDIA L40S"), &[26.0, 13.0, 13.1, 26.0]));

    assert_eq!(
        report
            .raises(&["warning odd-one-out"])
            .finding("odd-one-out")["gpus"],
        json!([1, 2])
    );
}

#[test]
fn siblings_in_a_cloud_may_differ_a_little() {
    pasted(&nvbandwidth(
        Some("Tesla V100-PCIE-16GB"),
        &[12.4, 10.3, 11.1, 12.3],
    ))
    .is("pass");
}

#[test]
fn a_rate_is_slow_only_under_the_range_that_is_shown() {
    let mut guest = workstation(L40S, 1, 1);
    guest.functions[0].ids = (0x1b36, 0x0008);

    let low_but_healthy = pasted(&(guest.lspci() + &nvbandwidth(None, &[19.5])));
    assert!(!low_but_healthy.is("pass").has("copy-slow"));
    pasted(&(guest.lspci() + &nvbandwidth(None, &[18.0]))).finding_says(
        "copy-slow",
        "18.0 GB/s, where healthy machines reach 19.2-29.0",
    );
}

#[test]
fn a_link_that_is_narrow_by_design_sets_the_healthy_range() {
    let mut guest = workstation(L40S, 1, 2);
    guest.functions[0].ids = (0x1b36, 0x0008);
    guest.train(guest.gpus[0], (4, 8));
    guest.train(guest.gpus[1], (4, 8));

    let run = Workdir::new()
        .write("t", guest.lspci() + &nvbandwidth(None, &[13.4, 13.4]))
        .run("doctor t");
    run.exits(0).says("Gen4 x8 9.6-14.5 13.4 13.4");
}

#[test]
fn a_gen6_gpu_may_be_behind_a_gen5_host() {
    let run = Workdir::new()
        .write("t", nvbandwidth(Some("NVIDIA B300 SXM6 AC"), &[56.0]))
        .run("doctor t");
    run.exits(0).says("normal for a Gen5 x16 host");

    pasted(&nvbandwidth(Some("NVIDIA B300 SXM6 AC"), &[28.0])).is("inconclusive");
}

#[test]
fn a_gen6_switch_on_a_gen5_port_asks_for_no_repair() {
    let listing = server("a", H100, 1, false).lspci();
    let mut newer = String::new();
    for block in listing.split_inclusive("\n\n") {
        let is_below_switch = block.contains("Downstream Port") || block.contains("[10de:");
        newer += &if is_below_switch {
            block.replace("32GT/s", "64GT/s")
        } else {
            block.into()
        };
    }

    assert_eq!(
        pasted(&newer).is("pass").finding("uplink-limit")["gpus"],
        json!([0, 1, 2, 3])
    );
}

/// A guest that sees the real switches, whose uplinks run at Gen4 x8.
fn guest_with_real_uplinks() -> String {
    let mut machine = server("a", H100, 1, false);
    machine.functions[0].ids = (0x1b36, 0x0008);
    for gpu in [machine.gpus[0], machine.gpus[2]] {
        machine.limit_slot(machine.switch_of(gpu), (4, 8));
    }
    machine.lspci()
}

#[test]
fn a_guests_uplink_counts_once_rates_bear_it_out() {
    pasted(&guest_with_real_uplinks())
        .is("pass")
        .leaves_unchecked("an uplink claims 15.8 GB/s");

    let report = pasted(&(guest_with_real_uplinks() + &nvbandwidth(None, &[14.2; 4])));
    report
        .is("pass")
        .finding_says("uplink-limit", "limits GPUs 0-3 to 15.8 GB/s");
}

#[test]
fn a_guests_uplink_that_rates_belie_is_ignored() {
    let faster = pasted(&(guest_with_real_uplinks() + &nvbandwidth(None, &[55.0; 4])));
    assert!(!faster.is("pass").has("uplink-limit"));

    let far_slower = pasted(&(guest_with_real_uplinks() + &nvbandwidth(None, &[3.0; 4])));
    far_slower.raises(&["warning copy-slow"]);
}

#[test]
fn pageable_figures_are_explained_beside_pinned_ones() {
    let mut text = String::new();
    for (memory, gb_s) in [("PAGEABLE", 9.0), ("PINNED", 26.0)] {
        text += &format!(
            "Running on...\n Device 0: NVIDIA L40S\n Host to Device Bandwidth, 1 Device(s)\n\
            {memory} Memory Transfers\n Transfer Size (Bytes) Bandwidth(GB/s)\n\
            32000000 {gb_s:.1}\nResult = PASS\n"
        );
    }

    pasted(&text)
        .is("pass")
        .finding_says("pageable-memory", "9.0 GB/s that way, 35% of the 26.0");
}

#[test]
fn a_slow_majority_is_not_the_norm() {
    let report = pasted(&nvbandwidth(Some("NVIDIA L40S"), &[6.4, 6.5, 6.5, 26.0]));
    report.raises(&["warning odd-one-out"]);
    assert_eq!(report.finding("odd-one-out")["gpus"], json!([0, 1, 2]));

    pasted(&nvbandwidth(Some("NVIDIA L40S"), &[23.0, 23.0, 23.1, 26.0])).is("pass");
}

#[test]
fn a_verdict_on_a_rate_agrees_with_the_range_that_is_shown() {
    let model = Some("NVIDIA L40S");
    assert!(pasted(&nvbandwidth(model, &[19.1])).has("copy-slow"));
    assert!(!pasted(&nvbandwidth(model, &[19.16])).has("copy-slow"));

    pasted(&nvbandwidth(model, &[29.5])).is("pass");
    pasted(&nvbandwidth(model, &[55.0])).is("inconclusive");
}
