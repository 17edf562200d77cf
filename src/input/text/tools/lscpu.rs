//! `lscpu`: the processor, its sockets, each node's CPUs, and whether it is a guest.

use anyhow::Result;

use crate::base::Text;
use crate::evidence::Host;
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};

/// Package managers print this key too, with other values, such as amd64.
const FIRST_LINES: [&str; 3] = [
    "architecture: x86_64",
    "architecture: aarch64",
    "architecture: ppc64le",
];
/// Where an excerpt may start.
const OWN_KEYS: [&str; 5] = [
    "cpu op-mode(s):",
    "socket(s):",
    "hypervisor vendor:",
    "numa node(s):",
    "numa node0 cpu(s):",
];

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    if FIRST_LINES.contains(&line.lower) || has_own_key(line) {
        Some(Box::<Lscpu>::default())
    } else {
        None
    }
}

fn has_own_key(line: &Line) -> bool {
    OWN_KEYS.iter().any(|key| line.lower.starts_with(key))
}

#[derive(Default)]
pub(super) struct Lscpu {
    sockets: Option<u32>,
    has_own_keys: bool,
}

impl Lscpu {
    pub(super) fn read_field(&mut self, line: &Line, host: &mut Host) -> Option<()> {
        let (key, value) = line.key_and_value()?;
        self.has_own_keys |= has_own_key(line);
        match key {
            "architecture" if FIRST_LINES.contains(&line.lower) && host.architecture.is_none() => {
                host.architecture = Text::known(value);
            }
            "model name" if host.cpu.is_none() => host.cpu = Text::known(line.cased(value)),
            "socket(s)" => self.sockets = value.parse().ok(),
            "hypervisor vendor" => host.hypervisor = Some(true),
            "cpu op-mode(s)" | "numa node(s)" => {}
            _ => {
                let id = key.strip_prefix("numa node")?.strip_suffix(" cpu(s)")?;
                host.node(id.parse().ok()?)?.cpus = value.parse().ok();
            }
        }
        Some(())
    }

    /// Where a socket has several nodes, firmware may number them in any order.
    pub(super) fn place_nodes(&self, host: &mut Host) {
        let mut nodes = Vec::from_iter(host.nodes.values_mut());
        nodes.retain(|node| node.cpus.as_ref().is_some_and(|cpus| !cpus.is_empty()));
        let has_node_a_socket = self.sockets == Some(nodes.len() as u32);
        for (position, node) in (0..).zip(nodes) {
            if self.sockets == Some(1) {
                node.socket = Some(0);
            } else if has_node_a_socket {
                node.socket = Some(position);
            }
        }
    }
}

impl Reader for Lscpu {
    fn read(&mut self, line: &Line, _: &Context, facts: &mut Facts) -> Result<Step> {
        Ok(Step::taken_if(self.read_field(line, &mut facts.host)))
    }

    fn could_print(&self, line: &Line) -> bool {
        line.key_and_value().is_some()
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if !self.has_own_keys {
            return Ok(Outcome::Nothing);
        }
        self.place_nodes(&mut facts.host);
        Ok(Outcome::Recognised)
    }
}
