//! What lies between two endpoints.

use std::fmt;

use super::{Endpoint, Hop, Machine, Vertex};
use crate::pci::Link;

/// nvidia-smi's classes, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Same,
    NvLinks(u32),
    Pix,
    Pxb,
    Phb,
    Node,
    Sys,
}

const NAMES: [(Class, &str); 6] = [
    (Class::Same, "X"),
    (Class::Pix, "PIX"),
    (Class::Pxb, "PXB"),
    (Class::Phb, "PHB"),
    (Class::Node, "NODE"),
    (Class::Sys, "SYS"),
];

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NvLinks(count) => write!(f, "NV{count}"),
            _ => f.write_str(
                NAMES
                    .iter()
                    .find(|(class, _)| class == self)
                    .map_or("", |(_, name)| name),
            ),
        }
    }
}

impl Machine {
    pub fn class(&self, a: &Endpoint, b: &Endpoint) -> Option<Class> {
        if a.id == b.id {
            return Some(Class::Same);
        }
        self.nvlinks_between(a, b)
            .map(Class::NvLinks)
            .or_else(|| self.pci_class(a, b))
            .or_else(|| self.stated_class(a, b))
    }

    pub fn nvlinks_between(&self, a: &Endpoint, b: &Endpoint) -> Option<u32> {
        let count = |from: &Endpoint, to: Vertex| {
            self.graph
                .nvlinks(from.id)
                .find(|link| link.0 == to)
                .map(|link| link.1)
        };
        let through_fabric = || Some(count(a, Vertex::Fabric)?.min(count(b, Vertex::Fabric)?));
        (a.is_gpu() && b.is_gpu())
            .then(|| count(a, Vertex::Endpoint(b.id)).or_else(through_fabric))?
    }

    fn pci_class(&self, a: &Endpoint, b: &Endpoint) -> Option<Class> {
        let (own_a, own_b) = (self.own_hop(a)?, self.own_hop(b)?);
        if own_a.id == own_b.id {
            return Some(Class::Pix);
        } else if self.turning_hops(a, b).is_some() {
            // nvidia-smi counts the levels inside one Broadcom chip as several switches.
            let level = |endpoint: &Endpoint| {
                (
                    self.hops[endpoint.path[0]].port.map(|port| port.on_bus()),
                    endpoint.path.get(1).copied(),
                )
            };
            return Some(if level(a) == level(b) {
                Class::Pix
            } else {
                Class::Pxb
            });
        }
        let nodes_differ = a.node.zip(b.node).map(|(a, b)| a != b);
        match a.root.zip(b.root) {
            Some((a, b)) if a == b => Some(Class::Phb),
            _ if nodes_differ == Some(true) => Some(Class::Sys),
            Some(_) if nodes_differ.is_some() => Some(Class::Node),
            _ => None,
        }
    }

    fn stated_class(&self, a: &Endpoint, b: &Endpoint) -> Option<Class> {
        let matrix = self.evidence.matrix.as_ref()?;
        let place = |endpoint: &Endpoint| match &endpoint.port_name {
            Some(name) => matrix
                .nics
                .iter()
                .position(|nic| nic == name)
                .map(|at| at + matrix.gpus),
            None => self
                .gpus()
                .iter()
                .filter(|gpu| gpu.is_nvidia)
                .take(matrix.gpus)
                .position(|gpu| gpu.id == endpoint.id),
        };
        let (a, b) = (place(a)?, place(b)?);
        let cell = |row: usize, column: usize| matrix.classes.get(row)?.get(column);
        let stated = cell(a, b).or_else(|| cell(b, a))?;
        NAMES
            .iter()
            .find(|(_, name)| **name == **stated)
            .map(|(class, _)| *class)
    }

    /// The hops that each endpoint's traffic climbs before it can turn towards the other.
    pub fn climbs<'a>(&'a self, a: &'a Endpoint, b: &'a Endpoint) -> [Vec<&'a Hop>; 2] {
        [(a, b), (b, a)].map(|(from, to)| {
            self.path(from)
                .take_while(|hop| !to.path.contains(&hop.id))
                .collect()
        })
    }

    /// The two hops into the switch in which traffic between two endpoints turns, if it need not reach the root.
    pub fn turning_hops<'a>(&'a self, a: &'a Endpoint, b: &'a Endpoint) -> Option<[&'a Hop; 2]> {
        let below = |from: &'a Endpoint, to: &'a Endpoint| {
            self.path(from)
                .take_while(|hop| !to.path.contains(&hop.id))
                .last()
        };
        let (last_a, last_b) = (below(a, b)?, below(b, a)?);
        let shares_uplink = a.path.last() == b.path.last();
        let on_one_bus = last_a
            .port
            .zip(last_b.port)
            .is_some_and(|(a, b)| a.on_bus() == b.on_bus());
        (shares_uplink || (on_one_bus && !last_a.is_root_port)).then_some([last_a, last_b])
    }

    /// The slowest link between two endpoints over PCIe.
    pub fn pair_limit(&self, a: &Endpoint, b: &Endpoint) -> Option<Link> {
        self.own_hop(a)?.working().and(self.own_hop(b)?.working())?;
        self.climbs(a, b)
            .into_iter()
            .flatten()
            .filter_map(Hop::working)
            .min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
    }

    /// Whether the two would move data directly over PCIe: peer copies, or GPUDirect RDMA.
    pub fn are_pcie_peers(&self, gpu: &Endpoint, other: &Endpoint) -> bool {
        use crate::pci::models::Form;
        if gpu.id == other.id || gpu.is_coherent() {
            return false;
        } else if !other.is_gpu() {
            return other.rdma && !gpu.model.consumer;
        }
        let by_model = !gpu.model.consumer && !other.model.consumer && gpu.is_like(other);
        let is_able = gpu.record.peers.as_ref().map_or(by_model, |peers| {
            other.address.is_some_and(|at| peers.contains(&at))
        });
        is_able && gpu.model.form != Form::Module && self.nvlinks_between(gpu, other).is_none()
    }
}
