//! What lies between two endpoints.

use std::fmt;

use super::{Endpoint, Hop, Machine};
use crate::pci::Address;
use crate::vendor::Form;

/// nvidia-smi's classes, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PairClass {
    Same,
    NvLinks(u32),
    /// Within one switch, or two functions of a device.
    Pix,
    /// Across several switches below one root port.
    Pxb,
    /// Through one host bridge.
    Phb,
    /// Across host bridges in one NUMA node.
    Node,
    /// Across NUMA nodes.
    Sys,
}

impl PairClass {
    fn named(name: &str) -> Option<Self> {
        [
            Self::Same,
            Self::Pix,
            Self::Pxb,
            Self::Phb,
            Self::Node,
            Self::Sys,
        ]
        .into_iter()
        .find(|class| class.to_string() == name)
    }
}

impl fmt::Display for PairClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NvLinks(count) => return write!(f, "NV{count}"),
            Self::Same => "X",
            Self::Pix => "PIX",
            Self::Pxb => "PXB",
            Self::Phb => "PHB",
            Self::Node => "NODE",
            Self::Sys => "SYS",
        })
    }
}

impl Machine {
    pub(crate) fn pair_class(&self, a: &Endpoint, b: &Endpoint) -> Option<PairClass> {
        if a.id == b.id {
            return Some(PairClass::Same);
        }
        if let Some(count) = self.peer_links.between(a, b) {
            return Some(PairClass::NvLinks(count));
        }
        self.class_by_paths(a, b)
            .or_else(|| self.class_in_matrix(a, b))
    }

    fn class_by_paths(&self, a: &Endpoint, b: &Endpoint) -> Option<PairClass> {
        let own_a = self.own_hop(a)?;
        let own_b = self.own_hop(b)?;
        if own_a.id == own_b.id {
            return Some(PairClass::Pix);
        }
        if self.turning_hops(a, b).is_some() {
            // nvidia-smi counts the levels inside one Broadcom chip as several switches.
            let is_one_level = own_a.port.map(Address::on_bus) == own_b.port.map(Address::on_bus)
                && a.path.get(1) == b.path.get(1);
            return Some(if is_one_level {
                PairClass::Pix
            } else {
                PairClass::Pxb
            });
        }
        let roots_are_known = a.root_bus.is_some() && b.root_bus.is_some();
        if roots_are_known && a.root_bus == b.root_bus {
            Some(PairClass::Phb)
        } else if a.node? != b.node? {
            Some(PairClass::Sys)
        } else if roots_are_known {
            Some(PairClass::Node)
        } else {
            // They are on one node, and may or may not share a host bridge.
            None
        }
    }

    fn class_in_matrix(&self, a: &Endpoint, b: &Endpoint) -> Option<PairClass> {
        let rows = &self.evidence.matrix.as_ref()?.classes;
        let a = self.position_in_matrix(a)?;
        let b = self.position_in_matrix(b)?;
        // A matrix that was cut short may have only one of the two rows.
        let name = match rows.get(a) {
            Some(row) => row.get(b)?,
            None => rows.get(b)?.get(a)?,
        };
        PairClass::named(name)
    }

    fn position_in_matrix(&self, endpoint: &Endpoint) -> Option<usize> {
        let matrix = self.evidence.matrix.as_ref()?;
        if let Some(name) = &endpoint.port_name {
            return Some(matrix.gpus + matrix.nics.iter().position(|nic| nic == name)?);
        }
        let mut listed = self
            .gpus()
            .iter()
            .filter(|gpu| gpu.has_cuda())
            .take(matrix.gpus);
        listed.position(|gpu| gpu.id == endpoint.id)
    }

    /// The hops that traffic from one endpoint climbs before it can turn towards the other.
    pub(crate) fn climb<'a>(
        &'a self,
        from: &'a Endpoint,
        to: &'a Endpoint,
    ) -> impl Iterator<Item = &'a Hop> {
        self.path(from).take_while(|hop| !to.path.contains(&hop.id))
    }

    /// The two hops into the switch in which traffic between two endpoints turns. `None` if it has
    /// to reach the root complex.
    pub(crate) fn turning_hops<'a>(
        &'a self,
        a: &'a Endpoint,
        b: &'a Endpoint,
    ) -> Option<[&'a Hop; 2]> {
        let from_a = self.climb(a, b).last()?;
        let from_b = self.climb(b, a).last()?;
        let shares_uplink = a.path.last() == b.path.last();
        // The switch's uplink may be missing from the evidence.
        let shares_switch = match (from_a.port, from_b.port) {
            (Some(a), Some(b)) => a.on_bus() == b.on_bus() && !from_a.is_root_port,
            _ => false,
        };
        if shares_uplink || shares_switch {
            Some([from_a, from_b])
        } else {
            None
        }
    }

    /// Whether the two would move data directly over PCIe: peer copies, or GPUDirect RDMA.
    pub(crate) fn are_pcie_peers(&self, gpu: &Endpoint, other: &Endpoint) -> bool {
        if gpu.id == other.id || gpu.is_coherent() {
            return false;
        }
        if !other.is_gpu() {
            return other.has_rdma && !gpu.model.consumer;
        }
        let has_access = self
            .has_peer_access(gpu, other)
            .unwrap_or_else(|| !gpu.model.consumer && gpu.is_like(other));
        has_access
            && gpu.model.form != Form::Module
            && self.peer_links.between(gpu, other).is_none()
    }
}
