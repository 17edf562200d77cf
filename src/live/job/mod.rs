//! Which GPUs a job sees, and where it should run to be next to one.

mod rocm;
mod visible;

pub(crate) use visible::{limiting_variable, visible_gpus};

use crate::base::IdSet;
use crate::machine::{Endpoint, Machine, Numa};

/// The CPUs and the memory node next to a GPU. `None` leaves the job with what it has.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Affinity {
    pub cpus: Option<IdSet>,
    pub memory_node: Option<u32>,
    /// Why something is left unbound.
    pub caveats: Vec<String>,
}

impl Affinity {
    /// Stays inside the CPUs and nodes that the job is allowed, where those are known.
    pub(crate) fn next_to(
        machine: &Machine,
        gpu: &Endpoint,
        allowed_cpus: Option<&IdSet>,
        allowed_nodes: Option<&IdSet>,
    ) -> Self {
        let numa = &machine.numa;
        let label = gpu.label();
        let mut affinity = Self::default();
        let Some(node) = gpu.node else {
            if numa.host_nodes.len() > 1 {
                let caveat = format!("firmware gives {label} no NUMA node, so nothing is bound");
                affinity.caveats.push(caveat);
            }
            return affinity;
        };

        affinity.cpus = on_socket_of(numa, node, &numa.host_nodes)
            .filter_map(|near| numa.cpus(near))
            .map(|cpus| restricted(cpus, allowed_cpus))
            .find(|cpus| !cpus.is_empty());
        let usable_nodes = restricted(&numa.memory_nodes(), allowed_nodes);
        affinity.memory_node = on_socket_of(numa, node, &usable_nodes).next();

        let place = format!("on the socket of {label} (node {node}), and keeps what it has");
        if affinity.cpus.is_none() {
            affinity
                .caveats
                .push(format!("this job has no CPUs {place}"));
        }
        if affinity.memory_node.is_none() {
            affinity
                .caveats
                .push(format!("this job has no memory {place}"));
        }
        affinity
    }
}

/// Those of some nodes that are on the same socket as `node`, the closest first.
fn on_socket_of(numa: &Numa, node: u32, among: &IdSet) -> impl Iterator<Item = u32> {
    let by_distance = numa.by_distance(node, among).into_iter();
    by_distance.filter(move |&other| numa.same_socket(node, other))
}

/// The part of `wanted` that a job's cpuset allows. All of it, if the cpuset is not known.
pub(super) fn restricted(wanted: &IdSet, allowed: Option<&IdSet>) -> IdSet {
    match allowed {
        Some(allowed) => wanted.and(allowed),
        None => wanted.clone(),
    }
}
