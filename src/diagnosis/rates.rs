//! The figures that the table and the chart show, already judged.

use std::collections::BTreeMap;

use crate::assessment::{Assessment, Cause, HostRates, Yardstick, rates_in_company};
use crate::base::{IdSet, median};
use crate::checks::{Context, Standings, Topic};
use crate::evidence::{Company, CopyKind};
use crate::machine::{Machine, RateRange};
use crate::pci::Link;

/// What limits a GPU's way to the host.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum HostPath {
    #[default]
    Unknown,
    /// The slowest PCIe hop, as it runs under load.
    Pcie(Link),
    Coherent,
}

/// The best pinned figure in one direction, from one place.
#[derive(Clone, Debug)]
pub(crate) struct Rate {
    pub kind: CopyKind,
    pub gb_s: f64,
    pub host_nodes: Option<IdSet>,
    /// It is under the healthy range, and the GPU's rates are not in order.
    pub is_low: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct GpuRates {
    pub path: HostPath,
    /// What a healthy machine gives, with no fault on the links.
    pub healthy: Option<RateRange>,
    pub near: Vec<Rate>,
    /// From the first far node that was measured.
    pub far: Vec<Rate>,
    /// The model's best link, if the rates are verified against that for lack of a real one.
    pub normal_for_model: Option<Link>,
    /// The rates are verified, and not even a note is about them.
    pub are_healthy: bool,
}

impl GpuRates {
    pub(super) fn new(machine: &Machine, assessment: &Assessment, standings: &Standings) -> Self {
        let gpu = assessment.gpu;
        let healthy = assessment.healthy_range(machine);
        let are_healthy =
            assessment.cause == Cause::Healthy && standings.is_verified(Topic::Copies, gpu);
        let low_gb_s = match healthy {
            Some(range) if assessment.cause != Cause::Healthy => range.low_gb_s,
            _ => 0.0,
        };
        Self {
            path: match assessment.yardstick {
                Some(Yardstick::Path(link)) => HostPath::Pcie(link),
                _ if gpu.is_coherent() => HostPath::Coherent,
                _ => HostPath::Unknown,
            },
            healthy,
            near: rates(assessment.near, low_gb_s),
            far: rates(assessment.first_far().unwrap_or_default(), low_gb_s),
            normal_for_model: match assessment.yardstick {
                Some(Yardstick::Model(link)) if are_healthy => Some(link),
                _ => None,
            },
            are_healthy,
        }
    }

    /// What to show as the GPU's rates: those from near memory, if there are any.
    pub(crate) fn shown(&self) -> &[Rate] {
        if self.near.is_empty() {
            &self.far
        } else {
            &self.near
        }
    }
}

fn rates(rates: HostRates, low_gb_s: f64) -> Vec<Rate> {
    rates
        .iter()
        .map(|measurement| Rate {
            kind: measurement.kind(),
            gb_s: measurement.gb_s(),
            host_nodes: measurement.host_nodes().cloned(),
            is_low: measurement.gb_s() < low_gb_s,
        })
        .collect()
}

/// What the figures say of the host, in each direction.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedRates {
    /// The median of far over near, for the GPUs that have both.
    pub far_ratio: BTreeMap<CopyKind, f64>,
    /// The sum while all GPUs copied at once.
    pub all_at_once_gb_s: BTreeMap<CopyKind, f64>,
}

impl SharedRates {
    pub(super) fn new(context: Context) -> Self {
        let mut shared = Self::default();
        for kind in CopyKind::ONE_WAY {
            let ratios = context
                .assessments
                .iter()
                .filter_map(|assessment| far_ratio(assessment, kind));
            if let Some(ratio) = median(ratios) {
                shared.far_ratio.insert(kind, ratio);
            }
            let together = rates_in_company(context.machine, Company::All, kind);
            if !together.is_empty() {
                shared
                    .all_at_once_gb_s
                    .insert(kind, together.values().sum());
            }
        }
        shared
    }
}

fn far_ratio(assessment: &Assessment, kind: CopyKind) -> Option<f64> {
    Some(assessment.first_far()?.of(kind)?.gb_s() / assessment.near.of(kind)?.gb_s())
}
