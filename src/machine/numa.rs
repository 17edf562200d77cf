//! Which memory is near which device.

use std::collections::BTreeMap;

use super::Endpoint;
use crate::base::IdSet;
use crate::evidence::{Binding, Evidence, Node};

pub struct Numa {
    nodes: BTreeMap<u32, Node>,
    /// Those with CPUs. The others hold a GPU's memory or a CXL expander's.
    pub host_nodes: IdSet,
}

/// Firmware puts nodes of one socket at 11 to 16, and of different sockets at 20 or more.
const OTHER_SOCKET_DISTANCE: u32 = 20;

impl Numa {
    pub fn new(evidence: &Evidence) -> Self {
        let mut nodes = evidence.host.nodes.clone();
        for id in evidence
            .functions
            .values()
            .filter_map(|function| function.numa_node?.id())
        {
            if id < crate::base::limits::NODES {
                nodes.entry(id).or_default();
            }
        }
        let has_cpus = |node: &Node| node.cpus.as_ref().is_none_or(|cpus| !cpus.is_empty());
        Self {
            host_nodes: nodes
                .iter()
                .filter(|(_, node)| has_cpus(node))
                .map(|(&id, _)| id)
                .collect(),
            nodes,
        }
    }

    /// Gives a node to each endpoint that sysfs gave none: from the driver, or from its neighbours.
    pub(super) fn place(&self, endpoints: &mut [Endpoint], evidence: &Evidence) {
        let function = |endpoint: &Endpoint| evidence.functions.get(&endpoint.address?);
        let is_stated = |endpoint: &Endpoint| {
            function(endpoint).is_some_and(|function| function.numa_node.is_some())
        };
        for endpoint in endpoints
            .iter_mut()
            .filter(|endpoint| endpoint.node.is_none())
        {
            let local = || {
                self.nodes_of(function(endpoint)?.local_cpus.as_ref()?)
                    .only()
            };
            let only = self.host_nodes.only().filter(|_| is_stated(endpoint));
            endpoint.node = self
                .drivers_view(endpoint)
                .and_then(|nodes| nodes.only())
                .or_else(local)
                .or(only);
        }
        let by_root: BTreeMap<_, _> = endpoints
            .iter()
            .filter_map(|endpoint| endpoint.root.zip(endpoint.node))
            .collect();
        for endpoint in endpoints
            .iter_mut()
            .filter(|endpoint| endpoint.node.is_none() && !is_stated(endpoint))
        {
            endpoint.node = endpoint.root.and_then(|root| by_root.get(&root).copied());
        }
    }

    /// The host nodes that NVML calls nearest. Inside a cpuset its masks can be empty.
    pub fn drivers_view(&self, gpu: &Endpoint) -> Option<IdSet> {
        let by_memory = gpu
            .record
            .memory_affinity
            .as_ref()
            .map(|nodes| nodes.and(&self.host_nodes));
        let by_cpus = || {
            gpu.record
                .cpu_affinity
                .as_ref()
                .map(|cpus| self.nodes_of(cpus))
        };
        by_memory
            .filter(|nodes| !nodes.is_empty())
            .or_else(by_cpus)
            .filter(|nodes| !nodes.is_empty())
    }

    pub fn node(&self, id: u32) -> Option<&Node> {
        self.nodes.get(&id)
    }

    pub fn cpus(&self, id: u32) -> Option<&IdSet> {
        self.node(id)?.cpus.as_ref()
    }

    pub fn nodes_of(&self, cpus: &IdSet) -> IdSet {
        self.nodes
            .keys()
            .copied()
            .filter(|&id| self.cpus(id).is_some_and(|own| !own.is_disjoint(cpus)))
            .collect()
    }

    pub fn memory_nodes(&self) -> IdSet {
        self.host_nodes
            .iter()
            .copied()
            .filter(|id| self.nodes[id].memory_bytes != Some(0))
            .collect()
    }

    fn distance(&self, from: u32, to: u32) -> Option<u32> {
        let distances = self
            .node(from)?
            .distances
            .as_ref()
            .filter(|distances| distances.len() == self.nodes.len())?;
        distances
            .get(self.nodes.keys().position(|&id| id == to)?)
            .copied()
    }

    pub fn same_socket(&self, a: u32, b: u32) -> bool {
        let socket = |id| self.node(id)?.socket;
        // With only numbers to go by, take two sockets, each with half of the nodes.
        let half = self.host_nodes.last().map_or(0, |&last| last).max(a).max(b) / 2 + 1;
        let by_distance = || {
            self.distance(a, b)
                .map(|distance| distance < OTHER_SOCKET_DISTANCE)
        };
        a == b
            || socket(a)
                .zip(socket(b))
                .map(|(a, b)| a == b)
                .or_else(by_distance)
                .unwrap_or(a / half == b / half)
    }

    /// The host nodes of each socket.
    pub fn sockets(&self) -> Vec<IdSet> {
        let mut sockets: Vec<Vec<u32>> = Vec::new();
        for &id in self.host_nodes.iter() {
            match sockets
                .iter_mut()
                .find(|socket| self.same_socket(socket[0], id))
            {
                Some(socket) => socket.push(id),
                None => sockets.push(vec![id]),
            }
        }
        sockets.into_iter().map(IdSet::from_iter).collect()
    }

    /// `among`, nearest to `from` first.
    pub fn by_distance(&self, from: u32, among: &IdSet) -> Vec<u32> {
        let mut nodes: Vec<u32> = among.iter().copied().collect();
        nodes.sort_by_key(|&to| {
            (
                to != from,
                !self.same_socket(from, to),
                self.distance(from, to),
            )
        });
        nodes
    }

    /// Whether all of `nodes` are on other sockets than `from`.
    pub fn all_remote(&self, from: u32, nodes: &IdSet) -> bool {
        !nodes.is_empty() && nodes.iter().all(|&node| !self.same_socket(from, node))
    }

    /// The nodes that a binding's memory comes from: those it names, or else those of its CPUs.
    pub fn memory_of(&self, binding: &Binding) -> Option<IdSet> {
        binding
            .memory_nodes
            .clone()
            .or_else(|| self.cpu_nodes_of(binding))
    }

    pub fn cpu_nodes_of(&self, binding: &Binding) -> Option<IdSet> {
        binding
            .cpu_nodes
            .clone()
            .or_else(|| binding.cpus.as_ref().map(|cpus| self.nodes_of(cpus)))
            .filter(|nodes| !nodes.is_empty())
    }
}
