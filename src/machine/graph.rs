//! The graph: a tree of NUMA nodes, root complexes, root ports, switches and endpoints, with NVLinks across it.

use std::collections::BTreeMap;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Endpoint, Hop, HopKind};
use crate::evidence::Evidence;
use crate::pci::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vertex {
    Node(Option<u32>),
    /// A guest can have one root bus with devices on several nodes. With no bus, the top of the path is unseen.
    RootComplex {
        node: Option<u32>,
        bus: Option<crate::pci::Bus>,
    },
    RootPort(Address),
    /// All ports of a chip, known by its upstream port.
    Switch(Address),
    /// A switch of which only downstream ports, on this bus, are in the evidence.
    SwitchPorts(crate::pci::Bus),
    Endpoint(usize),
    /// All NVSwitches together.
    Fabric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Holds,
    Hop(usize),
    NvLinks(u32),
}

#[derive(Default)]
pub struct Graph {
    graph: DiGraph<Vertex, Edge>,
    places: BTreeMap<Vertex, NodeIndex>,
    /// Each vertex's way up, since searching a much-linked GPU's edges for it is slow.
    above: BTreeMap<Vertex, (Vertex, Edge)>,
}

impl Graph {
    pub(super) fn new(endpoints: &[Endpoint], hops: &[Hop], evidence: &Evidence) -> Self {
        let mut graph = Self::default();
        for endpoint in endpoints {
            graph.add_path(endpoint, hops);
        }
        graph.add_nvlinks(
            &endpoints[..endpoints.partition_point(Endpoint::is_gpu)],
            evidence,
        );
        graph
    }

    fn place(&mut self, vertex: Vertex) -> NodeIndex {
        *self
            .places
            .entry(vertex)
            .or_insert_with(|| self.graph.add_node(vertex))
    }

    fn attach(&mut self, parent: Vertex, edge: Edge, child: Vertex) -> Vertex {
        if !self.places.contains_key(&child) {
            let (from, to) = (self.place(parent), self.place(child));
            self.graph.add_edge(from, to, edge);
            self.above.insert(child, (parent, edge));
        }
        child
    }

    fn add_path(&mut self, endpoint: &Endpoint, hops: &[Hop]) {
        let root = Vertex::RootComplex {
            node: endpoint.node,
            bus: endpoint.root,
        };
        let mut at = self.attach(Vertex::Node(endpoint.node), Edge::Holds, root);
        let top = endpoint.path.last().map(|&top| &hops[top]);
        if let Some((top, port)) = top.and_then(|top| Some((top, top.port?))) {
            let holder = if top.is_root_port {
                Vertex::RootPort(port)
            } else {
                Vertex::SwitchPorts(port.on_bus())
            };
            at = self.attach(at, Edge::Holds, holder);
        }
        for hop in endpoint
            .path
            .iter()
            .skip(1)
            .rev()
            .map(|&hop| &hops[hop])
            .filter(|hop| hop.kind != HopKind::InChip)
        {
            at = self.attach(at, Edge::Hop(hop.id), Vertex::Switch(hop.device));
        }
        self.attach(
            at,
            endpoint
                .path
                .first()
                .map_or(Edge::Holds, |&own| Edge::Hop(own)),
            Vertex::Endpoint(endpoint.id),
        );
    }

    fn add_nvlinks(&mut self, gpus: &[Endpoint], evidence: &Evidence) {
        let by_address: BTreeMap<_, _> = gpus
            .iter()
            .filter_map(|gpu| Some((gpu.address?, gpu.id)))
            .collect();
        let mut counts: BTreeMap<(Vertex, Vertex), u32> = BTreeMap::new();
        for gpu in gpus {
            for far_end in gpu.record.nvlinks.iter().flat_map(|links| &links.active) {
                let peer = far_end.and_then(|address| by_address.get(&address));
                *counts
                    .entry((
                        Vertex::Endpoint(gpu.id),
                        peer.map_or(Vertex::Fabric, |&id| Vertex::Endpoint(id)),
                    ))
                    .or_default() += 1;
            }
        }
        if let Some(matrix) = evidence.matrix.as_ref().filter(|_| counts.is_empty()) {
            let listed = || gpus.iter().filter(|gpu| gpu.is_nvidia).take(matrix.gpus);
            for (from, row) in listed().zip(&matrix.classes) {
                let links = |class: &str| class.strip_prefix("NV")?.parse::<u32>().ok();
                let stated = listed()
                    .zip(row)
                    .filter_map(|(to, class)| Some((to.id, links(class)?)));
                counts.extend(
                    stated.map(|(to, count)| {
                        ((Vertex::Endpoint(from.id), Vertex::Endpoint(to)), count)
                    }),
                );
            }
        }
        for ((from, to), count) in counts {
            let (from, to) = (self.place(from), self.place(to));
            self.graph.add_edge(from, to, Edge::NvLinks(count));
        }
    }

    fn leaving(&self, vertex: Vertex) -> impl Iterator<Item = (Edge, Vertex)> {
        let edges = self
            .places
            .get(&vertex)
            .into_iter()
            .flat_map(|&at| self.graph.edges_directed(at, Direction::Outgoing));
        edges.map(|edge| (*edge.weight(), self.graph[edge.target()]))
    }

    pub fn nodes(&self) -> impl Iterator<Item = Vertex> {
        self.places
            .keys()
            .copied()
            .filter(|vertex| matches!(vertex, Vertex::Node(_)))
    }

    /// What hangs below a vertex in the PCI tree, in order.
    pub fn children(&self, vertex: Vertex) -> Vec<(Edge, Vertex)> {
        let mut children: Vec<_> = self
            .leaving(vertex)
            .filter(|(edge, _)| !matches!(edge, Edge::NvLinks(_)))
            .collect();
        children.sort_by_key(|&(_, child)| child);
        children
    }

    /// The vertex and all above it, each with the edge that leads up from it.
    pub fn ascent(&self, vertex: Vertex) -> Vec<(Vertex, Option<Edge>)> {
        let upwards = std::iter::successors(Some(vertex), |at| {
            self.above.get(at).map(|&(parent, _)| parent)
        });
        upwards
            .map(|at| (at, self.above.get(&at).map(|&(_, edge)| edge)))
            .collect()
    }

    /// A GPU's NVLinks, counted by what they lead to.
    pub fn nvlinks(&self, gpu: usize) -> impl Iterator<Item = (Vertex, u32)> {
        self.leaving(Vertex::Endpoint(gpu))
            .filter_map(|(edge, to)| {
                if let Edge::NvLinks(count) = edge {
                    Some((to, count))
                } else {
                    None
                }
            })
    }
}
