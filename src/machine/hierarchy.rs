//! The PCI tree as people draw it: NUMA nodes, root complexes, root ports, switches and endpoints.

use std::collections::BTreeMap;

use super::{Endpoint, EndpointId, Hop, HopId, HopKind};
use crate::pci::{Address, Bus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Vertex {
    Node(Option<u32>),
    /// A guest can have one root bus with devices on several nodes. With no bus, the top of the
    /// path is not in the evidence.
    RootComplex {
        node: Option<u32>,
        bus: Option<Bus>,
    },
    RootPort(Address),
    /// All ports of a chip, known by its upstream port.
    Switch(Address),
    /// A switch of which only the downstream ports on this bus are in the evidence.
    SwitchPorts(Bus),
    Endpoint(EndpointId),
}

/// A vertex, with the link that leads up from it if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Branch {
    pub vertex: Vertex,
    pub uplink: Option<HopId>,
}

#[derive(Default)]
pub(crate) struct Hierarchy {
    /// For each vertex, its parent and the link to it.
    parents: BTreeMap<Vertex, Parentage>,
    children: BTreeMap<Vertex, Vec<Branch>>,
}

struct Parentage {
    parent: Vertex,
    uplink: Option<HopId>,
}

impl Hierarchy {
    pub(super) fn new(endpoints: &[Endpoint], hops: &[Hop]) -> Self {
        let mut hierarchy = Self::default();
        for endpoint in endpoints {
            hierarchy.add_path(endpoint, hops);
        }
        for children in hierarchy.children.values_mut() {
            children.sort();
        }
        hierarchy
    }

    /// Adds an endpoint and all that is above it, from the top down.
    fn add_path(&mut self, endpoint: &Endpoint, hops: &[Hop]) {
        let root_complex = Vertex::RootComplex {
            node: endpoint.node,
            bus: endpoint.root_bus,
        };
        let mut above = self.attach(Vertex::Node(endpoint.node), None, root_complex);

        if let Some(top) = endpoint.path.last().map(|&id| &hops[id])
            && let Some(port) = top.port
        {
            let holder = if top.is_root_port {
                Vertex::RootPort(port)
            } else {
                Vertex::SwitchPorts(port.on_bus())
            };
            above = self.attach(above, None, holder);
        }
        for uplink in endpoint.path.iter().skip(1).rev().map(|&id| &hops[id]) {
            if uplink.kind != HopKind::InChip
                && let Some(switch) = uplink.device
            {
                above = self.attach(above, Some(uplink.id), Vertex::Switch(switch));
            }
        }
        self.attach(
            above,
            endpoint.path.first().copied(),
            Vertex::Endpoint(endpoint.id),
        );
    }

    /// Hangs `vertex` below `parent`, unless it has its place already, and returns it.
    fn attach(&mut self, parent: Vertex, uplink: Option<HopId>, vertex: Vertex) -> Vertex {
        if let std::collections::btree_map::Entry::Vacant(entry) = self.parents.entry(vertex) {
            entry.insert(Parentage { parent, uplink });
            self.children
                .entry(parent)
                .or_default()
                .push(Branch { vertex, uplink });
        }
        vertex
    }

    /// The NUMA nodes that have a GPU or a NIC.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Vertex> {
        self.children
            .keys()
            .copied()
            .filter(|vertex| matches!(vertex, Vertex::Node(_)))
    }

    pub(crate) fn children(&self, vertex: Vertex) -> &[Branch] {
        self.children.get(&vertex).map_or(&[], Vec::as_slice)
    }

    /// The vertex and all above it.
    pub(crate) fn ascent(&self, mut vertex: Vertex) -> Vec<Branch> {
        let mut ascent = Vec::new();
        while let Some(parentage) = self.parents.get(&vertex) {
            ascent.push(Branch {
                vertex,
                uplink: parentage.uplink,
            });
            vertex = parentage.parent;
        }
        ascent.push(Branch {
            vertex,
            uplink: None,
        });
        ascent
    }
}
