//! The result of `doctor`, as its JSON has it. docs/schema.json is generated from these types.

mod inventory;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use inventory::{Device, Inventory, LinkSummary};

use crate::base::{Text, rounded};
use crate::evidence::{self, Company, CopyKind, Memory, Source, Unchecked};
use crate::machine::Machine;
use crate::pci::Address;

pub const SCHEMA: u32 = 1;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Fail,
    Inconclusive,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Pass, Self::Warn, Self::Fail, Self::Inconclusive];

    pub fn name(self) -> &'static str {
        ["pass", "warn", "fail", "inconclusive"][self as usize]
    }

    /// The monitoring plugins' codes.
    pub fn exit_code(self) -> u8 {
        self as u8
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[default]
    Note,
    Warning,
    Error,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Note];

    pub fn name(self) -> &'static str {
        ["note", "warning", "error"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Hardware,
    Config,
    Job,
}

/// One cause, however many devices it slows.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: Text,
    pub severity: Severity,
    /// Where the cause is. For a link, the ends that are visible.
    pub devices: Vec<Address>,
    /// The GPUs and NICs whose path crosses it.
    pub affects: Vec<Address>,
    /// The numbers of the affected GPUs.
    pub gpus: Vec<u32>,
    pub scope: Scope,
    pub message: Text,
    /// Slots, module IDs and serial numbers.
    pub location: Option<Text>,
    pub cost: Text,
    pub fix: Text,
    /// A command that shows the same without gputopo.
    pub confirm: Text,
    /// The facts behind it, each with its file and line where it has them.
    pub evidence: Vec<Text>,
    /// The site's reason for accepting it. An accepted finding does not count towards the verdict.
    pub accepted: Option<Text>,
    /// The hops to blame, by their place in the topology.
    #[serde(skip)]
    pub hops: Vec<usize>,
}

impl Finding {
    pub fn counts(&self) -> bool {
        self.severity > Severity::Note && self.accepted.is_none()
    }

    pub fn is_proven_hardware_error(&self) -> bool {
        self.counts() && self.severity == Severity::Error && self.scope == Scope::Hardware
    }
}

/// Rates are decimal GB/s in one direction, except that `bidirectional` is the sum of both.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MeasurementSummary {
    pub kind: CopyKind,
    pub memory: Memory,
    pub host_node: Option<u32>,
    /// The median: for pinned copies in one direction, of the fastest seven in a row, unless taken over a set time.
    pub gb_s: f64,
    pub min_gb_s: Option<f64>,
    pub max_gb_s: Option<f64>,
    pub samples: Option<u32>,
    pub bytes: Option<u64>,
    /// The median time of one copy.
    pub microseconds: Option<f64>,
    /// The number of the GPU that a peer copy went to.
    pub peer: Option<u32>,
    /// Which other GPUs copied at the same time.
    pub company: Company,
    /// Why other traffic may have shared the path.
    pub contended: Option<Text>,
    /// Taken again, alone and for longer, because the first figure was in doubt.
    pub repeated: bool,
    /// The file and line of another tool's figure.
    pub source: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gpu {
    pub index: u32,
    pub address: Option<Address>,
    pub name: Option<Text>,
    pub numa_node: Option<u32>,
    /// The line rate after encoding of the slowest real hop to the host, as it runs under load.
    pub ceiling_gb_s: Option<f64>,
    pub measurements: Vec<MeasurementSummary>,
}

impl Gpu {
    pub fn all(machine: &Machine) -> Vec<Self> {
        let describe = |gpu: &crate::machine::Endpoint| Self {
            index: gpu.index,
            address: gpu.address,
            name: gpu.name.clone(),
            numa_node: gpu.node,
            ceiling_gb_s: machine.ceiling_gb_s(gpu).map(|ceiling| rounded(ceiling, 2)),
            measurements: Vec::new(),
        };
        let mut gpus: Vec<Self> = machine.gpus().iter().map(describe).collect();
        for figure in &machine.evidence.probes.measurements {
            if let Some(gpu) = machine.gpu(figure.gpu) {
                gpus[gpu.id]
                    .measurements
                    .push(MeasurementSummary::new(machine, figure));
            }
        }
        gpus
    }
}

impl MeasurementSummary {
    fn new(machine: &Machine, figure: &evidence::CopyRecord) -> Self {
        let rate = |gb_s: f64| rounded(gb_s, if gb_s < 1.0 { 6 } else { 2 });
        let is_timed =
            figure.pasted.is_none() && figure.kind != CopyKind::Bidirectional && figure.gb_s > 0.0;
        Self {
            kind: figure.kind,
            memory: figure.memory,
            host_node: crate::assessment::host_nodes(machine, figure)
                .and_then(|nodes| nodes.only()),
            gb_s: rate(figure.gb_s),
            min_gb_s: figure.min_gb_s.map(rate),
            max_gb_s: figure.max_gb_s.map(rate),
            samples: figure.samples,
            bytes: figure.bytes,
            microseconds: figure
                .bytes
                .filter(|_| is_timed)
                .map(|bytes| rounded(bytes as f64 / figure.gb_s / 1e3, 2)),
            peer: figure
                .peer
                .and_then(|peer| machine.gpu(peer))
                .map(|peer| peer.index),
            company: figure.company,
            contended: figure.contended.clone(),
            repeated: figure.repeated,
            source: figure
                .pasted
                .as_ref()
                .map(|origin| origin.to_string().into()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub schema: u32,
    pub verdict: Verdict,
    /// Discrete GPUs and GPU accelerators, in PCI order.
    pub gpus: Vec<Gpu>,
    /// The most severe first.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub assumptions: Vec<Text>,
    pub sources: Vec<Source>,
    pub machine: Inventory,
}

impl Diagnosis {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity && finding.accepted.is_none())
            .count()
    }

    /// Only pinned copies say anything about a GPU's path to the host.
    pub fn measured_gpus(&self) -> usize {
        self.gpus
            .iter()
            .filter(|gpu| {
                gpu.measurements
                    .iter()
                    .any(|figure| figure.memory == Memory::Pinned)
            })
            .count()
    }
}
