//! Paths as ladders: a device on each rung, and the link between.

use colored::Colorize;
use serde::Serialize;

use super::tree::describe;
use super::{link_rate, link_state};
use crate::base::rounded;
use crate::diagnosis::LinkSummary;
use crate::machine::{Endpoint, Hop, Machine, Vertex, labels};
use crate::pci::Address;

fn rail(hop: &Hop, is_limit: bool) -> String {
    let text = format!("     │  {:<20} {}", link_state(hop), link_rate(hop));
    if is_limit {
        format!("{text}   {}\n", "<- the limit".red())
    } else {
        format!("{}\n", text.trim_end())
    }
}

fn rung(machine: &Machine, vertex: Vertex) -> String {
    let part = describe(machine, vertex);
    let address = part
        .address
        .map(|address| format!("{address}  "))
        .unwrap_or_default();
    format!(
        "{}\n",
        format!("   {address}{} {}", part.label, part.detail).trim_end()
    )
}

/// The hop to blame, and the way from it down to what it serves.
pub fn ladder(machine: &Machine, blamed: &Hop) -> String {
    let Some(first) = machine.served(blamed).next() else {
        return String::new();
    };
    let slot = blamed
        .slot
        .as_ref()
        .map(|slot| format!(", {slot}"))
        .unwrap_or_default();
    let kind = if blamed.is_root_port {
        "root port"
    } else {
        "switch port"
    };
    let mut text = blamed
        .port
        .map_or("   (a port that is not in the evidence)\n".into(), |port| {
            format!("   {port}  {kind}{slot}\n")
        });
    let below: Vec<&Hop> = machine
        .path(first)
        .take_while(|hop| hop.id != blamed.id)
        .collect();
    text += &rail(blamed, true);
    let Some(own) = below.first() else {
        return text + &rung(machine, Vertex::Endpoint(first.id));
    };
    text += &rung(machine, Vertex::Switch(blamed.device));
    let is_alike = |endpoint: &&Endpoint| {
        machine
            .own_hop(endpoint)
            .is_some_and(|hop| link_state(hop) == link_state(own))
    };
    text + &rail(own, false) + &format!("   {}\n", labels(machine.served(blamed).filter(is_alike)))
}

#[derive(Serialize)]
pub struct Step {
    pub what: String,
    pub address: Option<Address>,
    /// To the next step.
    pub link: Option<LinkSummary>,
    pub limit: bool,
    #[serde(skip)]
    vertex: Vertex,
    #[serde(skip)]
    hop: Option<usize>,
}

#[derive(Serialize)]
pub struct Path {
    /// nvidia-smi's, between two devices.
    pub class: Option<String>,
    pub nvlinks: Option<u32>,
    /// Whether it crosses between sockets, over a link that gputopo cannot read.
    pub remote: bool,
    /// The slowest PCIe link.
    pub ceiling_gb_s: Option<f64>,
    pub steps: Vec<Step>,
}

impl Path {
    /// Each end is an endpoint or a NUMA node.
    pub fn new(machine: &Machine, from: Vertex, to: Vertex) -> Self {
        let (up, down) = (machine.hierarchy.ascent(from), machine.hierarchy.ascent(to));
        let shared = up
            .iter()
            .rev()
            .zip(down.iter().rev())
            .take_while(|(a, b)| a.vertex == b.vertex)
            .count();
        let (up, down) = (
            &up[..up.len() - shared.saturating_sub(1)],
            &down[..down.len() - shared],
        );
        let vertices = up.iter().chain(down.iter().rev()).map(|step| step.vertex);
        let between_nodes = (shared == 0).then_some(None);
        let edges = up[..up.len() - 1]
            .iter()
            .map(|step| step.uplink)
            .chain(between_nodes)
            .chain(
                down.iter()
                    .rev()
                    .skip(usize::from(shared == 0))
                    .map(|step| step.uplink),
            );
        let hops: Vec<Option<&Hop>> = edges.map(|uplink| Some(&machine.hops[uplink?])).collect();
        let known = hops
            .iter()
            .flatten()
            .filter_map(|hop| Some((hop.id, hop.working()?.gb_s())));
        let limit = known.min_by(|a, b| a.1.total_cmp(&b.1));
        let step = |(vertex, hop): (Vertex, Option<&Hop>)| {
            let part = describe(machine, vertex);
            let (link, limit) = (
                hop.map(|hop| LinkSummary::new(machine, hop)),
                hop.zip(limit).is_some_and(|(hop, limit)| hop.id == limit.0),
            );
            Step {
                what: format!("{} {}", part.label, part.detail).trim().into(),
                address: part.address,
                link,
                limit,
                vertex,
                hop: hop.map(|hop| hop.id),
            }
        };
        let endpoint = |vertex| {
            if let Vertex::Endpoint(id) = vertex {
                Some(&machine.endpoints[id])
            } else {
                None
            }
        };
        let node = |vertex| {
            if let Vertex::Node(node) = vertex {
                node
            } else {
                endpoint(vertex)?.node
            }
        };
        let pair = endpoint(from).zip(endpoint(to));
        Self {
            class: pair
                .and_then(|(a, b)| machine.pair_class(a, b))
                .map(|class| class.to_string()),
            nvlinks: pair.and_then(|(a, b)| machine.peer_links.between(a, b)),
            remote: node(from)
                .zip(node(to))
                .is_some_and(|(a, b)| !machine.numa.same_socket(a, b)),
            ceiling_gb_s: limit.map(|limit| rounded(limit.1, 2)),
            steps: vertices
                .zip(hops.into_iter().chain([None]))
                .map(step)
                .collect(),
        }
    }

    pub fn text(&self, machine: &Machine) -> String {
        let mut text = self
            .nvlinks
            .map(|count| format!("Joined by {count} NVLinks, which peer copies take. Over PCIe:\n"))
            .unwrap_or_default();
        for (at, step) in self.steps.iter().enumerate() {
            text += &rung(machine, step.vertex);
            match (
                step.hop,
                step.vertex,
                self.steps.get(at + 1).map(|next| next.vertex),
            ) {
                (Some(hop), ..) => text += &rail(&machine.hops[hop], step.limit),
                (_, Vertex::Node(_), Some(Vertex::Node(_))) if self.remote => {
                    text += "     │  between sockets\n"
                }
                (.., Some(_)) => text += "     │\n",
                _ => {}
            }
        }
        let class = self
            .class
            .as_ref()
            .map(|class| format!("{class}. "))
            .unwrap_or_default();
        let ceiling = self
            .ceiling_gb_s
            .map_or("The evidence has no link figures.".into(), |rate| {
                format!("PCIe allows at most {rate:.1} GB/s each way.")
            });
        format!(
            "{text}{class}{ceiling}{}\n",
            if self.remote {
                " The link between sockets may allow less."
            } else {
                ""
            }
        )
    }
}
