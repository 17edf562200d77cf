//! What is remote about a job, and the words that all kinds of job share.

use std::fmt;

use crate::base::{IdSet, words};
use crate::checks::{Blame, Context, Gap, Scope, Severity, Subject};
use crate::evidence::Binding;
use crate::machine::{Endpoint, Machine, labels};
use crate::rules::commands;

pub(super) const CONFIRM: &str = "numactl --show; nvidia-smi topo -m";

pub(super) fn confirm(machine: &Machine) -> String {
    format!("numactl --show; {}", commands::nodes(machine))
}

/// The part of a binding that is on other sockets than a GPU.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RemoteBinding {
    Whole(IdSet),
    Memory(IdSet),
    Cpus(IdSet),
}

impl RemoteBinding {
    pub(super) fn of(machine: &Machine, binding: &Binding, gpu: &Endpoint) -> Option<Self> {
        let numa = &machine.numa;
        let own = gpu.node?;
        let cpus = numa
            .cpu_nodes_of(binding)
            .filter(|nodes| numa.all_remote(own, nodes));
        let memory = binding
            .memory_nodes
            .clone()
            .filter(|nodes| numa.all_remote(own, nodes));
        match (cpus, memory) {
            (Some(cpus), Some(memory)) if cpus == memory => Some(Self::Whole(cpus)),
            (_, Some(memory)) => Some(Self::Memory(memory)),
            (Some(cpus), None) => Some(Self::Cpus(cpus)),
            (None, None) => None,
        }
    }
}

impl fmt::Display for RemoteBinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(nodes) => f.write_str(&node_names(nodes)),
            Self::Memory(nodes) => write!(f, "memory on {}", node_names(nodes)),
            Self::Cpus(nodes) => write!(f, "CPUs on {}", node_names(nodes)),
        }
    }
}

pub(super) fn node_names(nodes: &IdSet) -> String {
    words::numbered("node", nodes.iter().copied())
}

/// Why a job that shows nothing remote is not known to be near either.
pub(super) fn gap(machine: &Machine, gpus: &[&Endpoint]) -> Option<Gap> {
    let is_placed = machine.numa.host_nodes.len() == 1 || gpus.iter().all(|gpu| gpu.node.is_some());
    (!is_placed).then(|| Gap::minor("the NUMA nodes of its GPUs are not in the evidence"))
}

pub(super) fn blame<'a>(severity: Severity, gpus: &[&'a Endpoint]) -> Blame<'a> {
    Blame {
        subjects: vec![Subject::Job(gpus.to_vec())],
        ..Blame::devices(severity, Scope::Job, gpus.to_vec())
    }
}

/// "GPUs 0 and 1 are on node 0".
pub(super) fn whereabouts(gpus: &[&Endpoint]) -> String {
    format!(
        "{} {} on {}",
        labels(gpus.to_vec()),
        words::by_count(gpus.len(), "is", "are"),
        words::numbered("node", gpus.iter().filter_map(|gpu| gpu.node))
    )
}

/// The price of far memory: as measured, where it was.
pub(super) fn cost(context: Context, gpu: &Endpoint) -> String {
    let own = context.assessment(gpu);
    let name = gpu.label();
    let Some(far) = own.first_far() else {
        return "Copies cross the link between sockets, which can cost 40% in one direction."
            .into();
    };
    if !own.near.is_empty() {
        return format!(
            "From far memory {name} measured {far}, against {} from near.",
            own.near
        );
    }
    let mut siblings = context
        .assessments
        .iter()
        .filter(|other| other.gpu.is_like(gpu));
    match siblings.find(|sibling| !sibling.near.is_empty()) {
        Some(sibling) => format!(
            "{name} measured {far}, where {}, of the same model, reached {}.",
            sibling.gpu.label(),
            sibling.near
        ),
        None => format!("{name} measured {far} that way."),
    }
}

/// Binds to a node's CPUs, and to the nearest node that has memory.
pub(super) fn numactl(machine: &Machine, node: u32) -> String {
    let numa = &machine.numa;
    let by_distance = numa.by_distance(node, &numa.memory_nodes());
    let memory = by_distance.first().unwrap_or(&node);
    format!("numactl --cpunodebind={node} --membind={memory}")
}
