//! Paths as ladders: a part on each rung, and the link between on a rail.

use colored::Colorize;
use serde::Serialize;

use super::part::Part;
use super::phrases::{link_rate, link_state};
use crate::base::rounded;
use crate::diagnosis::{LinkSummary, PortSummary};
use crate::machine::{Bottleneck, Endpoint, Hop, HopId, Machine, Vertex, labels};
use crate::pci::Address;

const RUNG_INDENT: &str = "   ";
const RAIL: &str = "     │";

/// The PCIe path between two places, whether or not their copies take it.
#[derive(Serialize)]
pub(crate) struct Path {
    /// nvidia-smi's, between two devices.
    class: Option<String>,
    nvlinks: Option<u32>,
    #[serde(skip)]
    is_switched: bool,
    /// Whether it crosses between sockets, over a link that gputopo cannot read.
    remote: bool,
    /// The slowest PCIe link.
    ceiling_gb_s: Option<f64>,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    what: String,
    address: Option<Address>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<PortSummary>,
    /// To the next step.
    link: Option<LinkSummary>,
    /// Whether that link is the slowest.
    limit: bool,
    #[serde(skip)]
    stop: Stop,
}

/// A vertex on a path, with the hop that leads on from it if there is one.
#[derive(Clone, Copy)]
struct Stop {
    vertex: Vertex,
    onward: Option<HopId>,
}

impl Path {
    /// Each end is an endpoint or a NUMA node.
    pub(crate) fn new(machine: &Machine, from: Vertex, to: Vertex) -> Self {
        let stops = stops(machine, from, to);
        let hops = stops.iter().filter_map(|stop| stop.onward);
        let bottleneck = Bottleneck::among(hops.map(|id| &machine.hops[id]));

        let mut path = Self {
            class: None,
            nvlinks: None,
            is_switched: false,
            remote: match (node(machine, from), node(machine, to)) {
                (Some(from), Some(to)) => !machine.numa.same_socket(from, to),
                _ => false,
            },
            ceiling_gb_s: bottleneck.map(|slowest| rounded(slowest.link.gb_s(), 2)),
            steps: stops
                .into_iter()
                .map(|stop| Step::new(machine, stop, bottleneck))
                .collect(),
        };
        if let (Some(from), Some(to)) = (endpoint(machine, from), endpoint(machine, to)) {
            path.class = machine.pair_class(from, to).map(|class| class.to_string());
            path.nvlinks = machine.peer_links.between(from, to);
            path.is_switched = machine.peer_links.is_switched(from);
        }
        path
    }

    pub(crate) fn text(&self, machine: &Machine) -> String {
        let mut text = String::new();
        if let Some(count) = self.nvlinks {
            let through = if self.is_switched {
                " through the fabric"
            } else {
                ""
            };
            text += &format!(
                "Joined by {count} NVLinks{through}, which peer copies take. Over PCIe:\n"
            );
        }
        for (index, step) in self.steps.iter().enumerate() {
            text += &rung(machine, step.stop.vertex);
            if let Some(next) = self.steps.get(index + 1) {
                text += &self.rail_between(machine, step, next);
            }
        }
        text + &self.conclusion() + "\n"
    }

    fn rail_between(&self, machine: &Machine, step: &Step, next: &Step) -> String {
        let joins_nodes = matches!(
            (step.stop.vertex, next.stop.vertex),
            (Vertex::Node(_), Vertex::Node(_))
        );
        match step.stop.onward {
            Some(id) if step.limit => limiting_rail(&machine.hops[id]),
            Some(id) => rail(&machine.hops[id]),
            None if joins_nodes && self.remote => format!("{RAIL}  between sockets\n"),
            None => format!("{RAIL}\n"),
        }
    }

    fn conclusion(&self) -> String {
        let mut sentences = Vec::new();
        if let Some(class) = &self.class {
            sentences.push(format!("{class}."));
        }
        sentences.push(match self.ceiling_gb_s {
            Some(gb_s) => format!("PCIe allows at most {gb_s:.1} GB/s each way."),
            None => "The evidence has no link figures.".into(),
        });
        if self.remote {
            sentences.push("The link between sockets may allow less.".into());
        }
        sentences.join(" ")
    }
}

impl Step {
    fn new(machine: &Machine, stop: Stop, bottleneck: Option<Bottleneck>) -> Self {
        let part = Part::new(machine, stop.vertex);
        Self {
            what: part.title(),
            address: part.address,
            ports: part.ports,
            link: stop
                .onward
                .map(|id| LinkSummary::new(machine, &machine.hops[id])),
            limit: bottleneck.is_some_and(|slowest| stop.onward == Some(slowest.hop.id)),
            stop,
        }
    }
}

/// Up from one end to the lowest vertex that both share, and down to the other. Ends on different
/// NUMA nodes share none, and the path goes from node to node.
fn stops(machine: &Machine, from: Vertex, to: Vertex) -> Vec<Stop> {
    let mut up = machine.hierarchy.ascent(from);
    let mut down = machine.hierarchy.ascent(to);
    let mut turn = None;
    while let (Some(ours), Some(theirs)) = (up.last(), down.last())
        && ours.vertex == theirs.vertex
    {
        turn = up.pop();
        down.pop();
    }

    let mut stops = Vec::new();
    for branch in up.into_iter().chain(turn) {
        stops.push(Stop {
            vertex: branch.vertex,
            onward: branch.uplink,
        });
    }
    // On the way down, a vertex is reached by its own uplink.
    for branch in down.into_iter().rev() {
        if let Some(above) = stops.last_mut() {
            above.onward = branch.uplink;
        }
        stops.push(Stop {
            vertex: branch.vertex,
            onward: None,
        });
    }
    stops
}

fn endpoint(machine: &Machine, vertex: Vertex) -> Option<&Endpoint> {
    match vertex {
        Vertex::Endpoint(id) => Some(&machine.endpoints[id]),
        _ => None,
    }
}

fn node(machine: &Machine, end: Vertex) -> Option<u32> {
    match end {
        Vertex::Node(node) => node,
        _ => endpoint(machine, end)?.node,
    }
}

/// The hop that a finding blames, and the way from it down to what it serves.
pub(crate) fn ladder(machine: &Machine, blamed: &Hop) -> String {
    let Some(first) = machine.served(blamed).next() else {
        return String::new();
    };
    let mut text = port_rung(blamed) + &limiting_rail(blamed);
    match machine.own_hop(first) {
        Some(own) if own.id != blamed.id => {
            // One rail stands for all the links below the switch that read as the first does.
            let state = link_state(own);
            let alike = machine.served(blamed).filter(|endpoint| {
                let own = machine.own_hop(endpoint);
                own.is_some_and(|hop| link_state(hop) == state)
            });
            if let Some(switch) = blamed.device {
                text += &rung(machine, Vertex::Switch(switch));
            }
            text += &rail(own);
            text += &format!("{RUNG_INDENT}{}\n", labels(alike));
        }
        _ => text += &rung(machine, Vertex::Endpoint(first.id)),
    }
    text
}

/// The upper end of a hop.
fn port_rung(hop: &Hop) -> String {
    let Some(port) = hop.port else {
        return format!("{RUNG_INDENT}(a port that is not in the evidence)\n");
    };
    let kind = if hop.is_root_port { "root" } else { "switch" };
    match &hop.slot {
        Some(slot) => format!("{RUNG_INDENT}{port}  {kind} port, {slot}\n"),
        None => format!("{RUNG_INDENT}{port}  {kind} port\n"),
    }
}

fn rung(machine: &Machine, vertex: Vertex) -> String {
    let part = Part::new(machine, vertex);
    let title = format!("{} {}", part.title(), part.bracketed_ports());
    match part.address {
        Some(address) => format!("{RUNG_INDENT}{address}  {}\n", title.trim_end()),
        None => format!("{RUNG_INDENT}{}\n", title.trim_end()),
    }
}

fn rail(hop: &Hop) -> String {
    format!("{}\n", rail_with_figures(hop).trim_end())
}

fn limiting_rail(hop: &Hop) -> String {
    format!("{}   {}\n", rail_with_figures(hop), "<- the limit".red())
}

fn rail_with_figures(hop: &Hop) -> String {
    format!("{RAIL}  {:<20} {}", link_state(hop), link_rate(hop))
}
