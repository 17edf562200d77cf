//! The machine as a tree, for text and JSON, and for the diagram to be laid out from.

use colored::Colorize;
use serde::Serialize;

use super::{headline, link_state, switch_name};
use crate::base::words;
use crate::diagnosis::LinkSummary;
use crate::machine::{HopId, Machine, Vertex};
use crate::pci::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    NumaNode,
    RootComplex,
    RootPort,
    Switch,
    Gpu,
    Nic,
}

#[derive(Serialize)]
pub struct Part {
    pub kind: Kind,
    pub label: String,
    pub detail: String,
    pub address: Option<Address>,
    /// The link up from it.
    pub link: Option<LinkSummary>,
    pub children: Vec<Part>,
    #[serde(skip)]
    pub hop: Option<usize>,
}

pub fn describe(machine: &Machine, vertex: Vertex) -> Part {
    let (kind, label, detail, address) = match vertex {
        Vertex::Node(Some(id)) => {
            let node = machine.numa.node(id);
            let cpus = node
                .and_then(|node| node.cpus.as_ref())
                .map(|cpus| format!("CPUs {cpus}"));
            let memory = node.and_then(|node| node.memory_bytes).map(words::size);
            let facts = words::joined(cpus.into_iter().chain(memory), ", ");
            (
                Kind::NumaNode,
                format!("NUMA node {id}"),
                if facts.is_empty() {
                    facts
                } else {
                    format!("({facts})")
                },
                None,
            )
        }
        Vertex::Node(None) => (
            Kind::NumaNode,
            "host".into(),
            "(NUMA node not stated)".into(),
            None,
        ),
        Vertex::RootComplex { bus: Some(bus), .. } => (
            Kind::RootComplex,
            "root complex".into(),
            bus.to_string(),
            None,
        ),
        Vertex::RootComplex { bus: None, .. } => {
            (Kind::RootComplex, "unseen hops".into(), String::new(), None)
        }
        Vertex::RootPort(address) => (
            Kind::RootPort,
            "root port".into(),
            String::new(),
            Some(address),
        ),
        Vertex::Switch(address) => (
            Kind::Switch,
            switch_name(machine, address),
            String::new(),
            Some(address),
        ),
        Vertex::SwitchPorts(bus) => (Kind::Switch, "switch".into(), format!("on bus {bus}"), None),
        Vertex::Endpoint(id) => {
            let endpoint = &machine.endpoints[id];
            let kind = if endpoint.is_gpu() {
                Kind::Gpu
            } else {
                Kind::Nic
            };
            (
                kind,
                endpoint.label(),
                endpoint.name.as_deref().unwrap_or_default().into(),
                endpoint.address,
            )
        }
    };
    Part {
        kind,
        label,
        detail,
        address,
        link: None,
        children: Vec::new(),
        hop: None,
    }
}

#[derive(Serialize)]
pub struct Tree {
    pub summary: String,
    pub nodes: Vec<Part>,
}

fn grow(machine: &Machine, hop: Option<HopId>, vertex: Vertex) -> Part {
    let children = machine
        .hierarchy
        .children(vertex)
        .iter()
        .map(|child| grow(machine, child.uplink, child.vertex))
        .collect();
    Part {
        link: hop.map(|hop| LinkSummary::new(machine, &machine.hops[hop])),
        hop,
        children,
        ..describe(machine, vertex)
    }
}

impl Tree {
    pub fn new(machine: &Machine) -> Self {
        let nodes = machine
            .numa
            .host_nodes
            .iter()
            .map(|&id| Vertex::Node(Some(id)))
            .chain(machine.hierarchy.nodes());
        let nodes: std::collections::BTreeSet<Vertex> = nodes.collect();
        Self {
            summary: headline(machine),
            nodes: nodes
                .into_iter()
                .map(|node| grow(machine, None, node))
                .collect(),
        }
    }

    /// With no colour, unless `coloured`.
    pub fn text(&self, machine: &Machine, coloured: bool) -> String {
        let mut text = format!("{}\n", self.summary);
        self.nodes
            .iter()
            .for_each(|node| write_part(machine, node, "", "", coloured, &mut text));
        text
    }
}

fn write_part(
    machine: &Machine,
    part: &Part,
    joint: &str,
    indent: &str,
    coloured: bool,
    text: &mut String,
) {
    let hop = part.hop.map(|hop| &machine.hops[hop]);
    let link = hop
        .map(|hop| (link_state(hop), hop.is_degraded()))
        .filter(|(state, _)| !state.is_empty());
    let link = link.map(|(state, is_bad)| {
        if is_bad && coloured {
            format!("[{}]", state.red().bold())
        } else {
            format!("[{state}]")
        }
    });
    let slot = hop
        .and_then(|hop| hop.slot.as_ref())
        .map(|slot| format!("in {slot}"));
    let words = [
        link,
        Some(part.label.clone()),
        part.address.map(|address| address.to_string()),
        Some(part.detail.clone()),
        slot,
    ];
    text.extend([
        joint,
        &words::joined(
            words.into_iter().flatten().filter(|word| !word.is_empty()),
            " ",
        ),
        "\n",
    ]);
    for (at, child) in part.children.iter().enumerate() {
        let (joint, rail) = if at + 1 == part.children.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        write_part(
            machine,
            child,
            &format!("{indent}{joint}"),
            &format!("{indent}{rail}"),
            coloured,
            text,
        );
    }
}
