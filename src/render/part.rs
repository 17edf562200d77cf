//! What the tree, the diagram and a path call each part of a machine.

use serde::Serialize;

use super::phrases::{or_empty, port_states};
use crate::base::words;
use crate::diagnosis::PortSummary;
use crate::machine::{Endpoint, Machine, Role, Vertex};
use crate::pci::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    NumaNode,
    RootComplex,
    RootPort,
    Switch,
    Gpu,
    Nic,
}

impl Kind {
    pub(super) fn is_endpoint(self) -> bool {
        matches!(self, Self::Gpu | Self::Nic)
    }
}

#[derive(Serialize)]
pub(super) struct Part {
    pub kind: Kind,
    /// "GPU 0", "root port".
    pub label: String,
    /// A model, a bus, or a node's CPUs and memory. It may be empty.
    pub detail: String,
    pub address: Option<Address>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<PortSummary>,
}

impl Part {
    pub(super) fn new(machine: &Machine, vertex: Vertex) -> Self {
        match vertex {
            Vertex::Node(Some(id)) => Self::named(Kind::NumaNode, format!("NUMA node {id}"))
                .with_detail(node_contents(machine, id)),
            Vertex::Node(None) => {
                Self::named(Kind::NumaNode, "host").with_detail("(NUMA node not stated)")
            }
            Vertex::RootComplex { bus: Some(bus), .. } => {
                Self::named(Kind::RootComplex, "root complex").with_detail(bus.to_string())
            }
            Vertex::RootComplex { bus: None, .. } => Self::named(Kind::RootComplex, "unseen hops"),
            Vertex::RootPort(address) => {
                Self::named(Kind::RootPort, "root port").with_address(address)
            }
            Vertex::Switch(address) => {
                Self::named(Kind::Switch, switch_label(machine, address)).with_address(address)
            }
            Vertex::SwitchPorts(bus) => {
                Self::named(Kind::Switch, "switch").with_detail(format!("on bus {bus}"))
            }
            Vertex::Endpoint(id) => Self::of_endpoint(&machine.endpoints[id]),
        }
    }

    fn of_endpoint(endpoint: &Endpoint) -> Self {
        Self {
            kind: match endpoint.role {
                Role::Gpu => Kind::Gpu,
                Role::Nic => Kind::Nic,
            },
            label: endpoint.label(),
            detail: or_empty(endpoint.name.as_ref()),
            address: endpoint.address,
            ports: PortSummary::all_of(endpoint),
        }
    }

    fn named(kind: Kind, label: impl Into<String>) -> Self {
        Self {
            kind,
            label: label.into(),
            detail: String::new(),
            address: None,
            ports: Vec::new(),
        }
    }

    fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    fn with_address(self, address: Address) -> Self {
        Self {
            address: Some(address),
            ..self
        }
    }

    /// "(400 Gb/s)", "(down)". Empty but for a NIC whose ports are known.
    pub(super) fn bracketed_ports(&self) -> String {
        let states = port_states(&self.ports);
        if states.is_empty() {
            states
        } else {
            format!("({states})")
        }
    }

    /// "GPU 0 L40S", "root port".
    pub(super) fn title(&self) -> String {
        if self.detail.is_empty() {
            self.label.clone()
        } else {
            format!("{} {}", self.label, self.detail)
        }
    }
}

/// "(CPUs 0-15, 256 GiB)", or nothing if neither is known.
fn node_contents(machine: &Machine, id: u32) -> String {
    let mut contents = Vec::new();
    if let Some(node) = machine.numa.node(id) {
        contents.extend(node.cpus.as_ref().map(|cpus| format!("CPUs {cpus}")));
        contents.extend(node.memory_bytes.map(words::size));
    }
    if contents.is_empty() {
        String::new()
    } else {
        format!("({})", contents.join(", "))
    }
}

fn switch_label(machine: &Machine, address: Address) -> String {
    let name = machine
        .function(address)
        .and_then(|function| function.identity.short_name());
    shortened_switch_name(&or_empty(name))
}

/// "PEX 8747 switch", from a name in the PCI ID database, which can run to a line.
fn shortened_switch_name(name: &str) -> String {
    const MOST_WORDS: usize = 3;
    let model = name
        .split_whitespace()
        .take_while(|word| !ends_model_name(word))
        .take(MOST_WORDS);
    words::joined(model.chain(["switch"]), " ")
}

fn ends_model_name(word: &str) -> bool {
    const GENERIC: [&str; 4] = ["PCI", "Switch", "Upstream", "Bridge"];
    word.contains("-Lane") || GENERIC.iter().any(|generic| word.starts_with(generic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_keeps_only_its_model() {
        let plx = "PEX 8747 48-Lane, 5-Port PCI Express Gen 3 (8.0 GT/s) Switch";
        assert_eq!(shortened_switch_name(plx), "PEX 8747 switch");
        assert_eq!(
            shortened_switch_name("PEX880xx PCIe Gen 4 Switch"),
            "PEX880xx switch"
        );
        assert_eq!(shortened_switch_name(""), "switch");
    }
}
