//! What the probes measure, and which cause they prove.

mod counters;
mod deep;
mod figures;
mod links;
mod numa;
mod peers;
mod slow_copies;
mod unsteady;

use serde_json::json;

use crate::harness::Report;

// What the built machines reach over a healthy Gen4 x16 link.
const NEAR_H2D_GB_S: f64 = 26.2;
const NEAR_D2H_GB_S: f64 = 26.5;
const FAR_D2H_GB_S: f64 = 23.9;

/// Asserts that there is at least one rate, and that all are within 2% of `expected`.
#[track_caller]
fn assert_about(rates: &[f64], expected: f64) {
    assert!(!rates.is_empty(), "there is no such figure");
    for rate in rates {
        assert!(
            (rate / expected - 1.0).abs() < 0.02,
            "{rates:?} is not about {expected}"
        );
    }
}

/// A GPU's pinned H2D figures while no other GPU was copying on purpose.
fn h2d_alone(report: &Report, gpu: usize) -> Vec<f64> {
    report.rates(
        gpu,
        json!({"kind": "h2d", "memory": "pinned", "company": "alone"}),
    )
}

/// A GPU's pinned figures in one direction with one node's memory, taken alone.
fn from_node(report: &Report, gpu: usize, kind: &str, node: usize) -> Vec<f64> {
    let fields = json!({"kind": kind, "memory": "pinned", "host_node": node, "company": "alone"});
    report.rates(gpu, fields)
}
