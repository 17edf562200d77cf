//! One GPU with its status, as the JSON and the table have it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::only_direction;
use super::measurement::MeasurementSummary;
use super::rates::GpuRates;
use crate::base::{Text, rounded};
use crate::checks::{Answer, Check, CheckList, Context, Severity, Topic};
use crate::evidence::CopyKind;
use crate::machine::Endpoint;
use crate::pci::Address;

/// The worst that the checks say of a GPU.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GpuStatus {
    /// Its copies are verified.
    Ok,
    /// Its H2D copies are verified, and D2H was not measured.
    H2dOk,
    /// Its D2H copies are verified, and H2D was not measured.
    D2hOk,
    /// Its links are verified, and its copies are not.
    LinksOk,
    /// A note is about its link or its copies.
    SeeNote,
    /// A check failed, and the policy accepts the finding.
    Accepted,
    /// It was not chosen, or too little is known of it for a pass.
    #[default]
    Unchecked,
    Warning,
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct GpuSummary {
    pub index: u32,
    pub address: Option<Address>,
    pub name: Option<Text>,
    pub numa_node: Option<u32>,
    /// The line rate after encoding of the slowest real hop to the host, as it runs under load.
    pub ceiling_gb_s: Option<f64>,
    /// How many of its NVLinks are active. Absent where the evidence does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nvlinks: Option<u32>,
    #[serde(default)]
    pub status: GpuStatus,
    pub measurements: Vec<MeasurementSummary>,
    #[serde(skip)]
    pub rates: GpuRates,
}

/// One for each GPU of the machine, indexed by its `EndpointId`.
pub(super) fn summarise<'a>(context: Context<'a>, list: &CheckList<'a>) -> Vec<GpuSummary> {
    let machine = context.machine;
    let mut gpus = Vec::new();
    for gpu in machine.gpus() {
        gpus.push(GpuSummary {
            index: gpu.index,
            address: gpu.address,
            name: gpu.name.clone(),
            numa_node: gpu.node,
            ceiling_gb_s: machine.ceiling_gb_s(gpu).map(|ceiling| rounded(ceiling, 2)),
            nvlinks: machine.peer_links.active(gpu),
            status: status_by_standing(context, list, gpu),
            measurements: Vec::new(),
            rates: GpuRates::new(machine, context.assessment(gpu), list),
        });
    }
    for check in &list.checks {
        let Some(status) = status_by_check(list, check) else {
            continue;
        };
        for gpu in check.subject.gpus(machine) {
            gpus[gpu.id].status = status.max(gpus[gpu.id].status);
        }
    }
    for measurement in &machine.measurements {
        gpus[measurement.gpu]
            .measurements
            .push(MeasurementSummary::new(machine, measurement));
    }
    gpus
}

/// The best that can be said of a GPU, before its single checks are looked at.
fn status_by_standing(context: Context, list: &CheckList, gpu: &Endpoint) -> GpuStatus {
    if list.standings.is_judged(Topic::Copies, gpu) {
        match only_direction(context, gpu) {
            Some(CopyKind::H2d) => GpuStatus::H2dOk,
            Some(_) => GpuStatus::D2hOk,
            None => GpuStatus::Ok,
        }
    } else if list.standings.is_judged(Topic::Links, gpu) {
        GpuStatus::LinksOk
    } else {
        GpuStatus::Unchecked
    }
}

/// What one check takes away from that.
fn status_by_check(list: &CheckList, check: &Check) -> Option<GpuStatus> {
    let raised = check.finding.map(|index| &list.findings[index]);
    match (&check.answer, raised) {
        (Answer::Failed, Some(raised)) if raised.accepted.is_some() => Some(GpuStatus::Accepted),
        (Answer::Failed, Some(raised)) if raised.blame.severity == Severity::Error => {
            Some(GpuStatus::Error)
        }
        (Answer::Failed, _) => Some(GpuStatus::Warning),
        _ if check.blocker().is_some() => Some(GpuStatus::Unchecked),
        (_, Some(_)) if check.topic.is_some() => Some(GpuStatus::SeeNote),
        _ => None,
    }
}
