mod dimm_names;

use std::collections::BTreeMap;
use std::fmt;

use super::rule::Rule;
use crate::base::{IdSet, words};
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::machine::{Endpoint, Machine, labels};
use crate::thresholds::EVEN_SOCKETS_RATIO;
use dimm_names::Position;

pub(super) const RULE: Rule = Rule {
    name: "memory-population",
    severity: "warning",
    summary: "A GPU's node has no memory, or DIMMs are uneven across sockets or channels.",
    meaning: "A GPU whose node has no memory makes every copy from another node. Uneven DIMMs \
        leave part of memory on fewer channels, so that its bandwidth depends on where a buffer \
        lands, and often mean that a DIMM failed to train. Channels that are empty on every socket \
        alike do not count, and neither do laptops and guests.",
    fix: "Populate all sockets alike, and all used channels with the same capacity, as the board's \
        manual lays out. If they are, look for a failed DIMM in the BMC's log.",
    confirm: "numactl -H; sudo dmidecode -t memory | grep -E 'Handle 0x|Size|Locator'",
    topic: None,
    check,
};

/// GPUs whose own node has no memory.
struct EmptyNode<'a> {
    gpus: Vec<&'a Endpoint>,
}

impl<'a> Finding<'a> for EmptyNode<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Config, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "there is no memory on {}, next to {}",
                words::numbered("node", self.gpus.iter().filter_map(|gpu| gpu.node)),
                labels(self.gpus.clone())
            ),
            cost: "Every copy comes from another node's memory.".into(),
            fix: RULE.fix.into(),
            confirm: RULE.confirm.into(),
            ..Wording::default()
        }
    }
}

/// The memory of one socket or channel.
struct Capacity {
    kind: &'static str,
    name: String,
    bytes: u64,
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} has {}",
            self.kind,
            self.name.to_uppercase(),
            words::size(self.bytes)
        )
    }
}

struct Uneven {
    least: Capacity,
    most: Capacity,
}

impl Uneven {
    /// If the smallest of the totals is under this ratio of the largest.
    fn among(kind: &'static str, totals: &Totals, ratio: f64) -> Option<Self> {
        let (least_name, &least) = totals.iter().min_by_key(|&(_, bytes)| bytes)?;
        let (most_name, &most) = totals.iter().max_by_key(|&(_, bytes)| bytes)?;
        if least as f64 >= ratio * most as f64 {
            return None;
        }
        Some(Self {
            least: Capacity {
                kind,
                name: least_name.clone(),
                bytes: least,
            },
            most: Capacity {
                kind,
                name: most_name.clone(),
                bytes: most,
            },
        })
    }
}

impl<'a> Finding<'a> for Uneven {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Config, context.gpus()).caused_by(Culprit::Host)
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "memory is unevenly populated: {}, and {}",
                self.least, self.most
            ),
            cost: "Host memory is slower in some places than in others.".into(),
            fix: RULE.fix.into(),
            confirm: RULE.confirm.into(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let starved: Vec<&Endpoint> = context
        .gpus()
        .filter(|gpu| is_on_empty_node(machine, gpu))
        .collect();
    if !starved.is_empty() {
        return checks.found(EmptyNode { gpus: starved });
    }
    if machine.is_guest || machine.is_laptop || machine.gpus().is_empty() {
        return;
    }
    let dimms = DimmTotals::of(machine);
    let by_nodes = socket_totals_by_nodes(machine);
    let uneven = Uneven::among("socket", &dimms.by_socket, 1.0)
        .or_else(|| Uneven::among("socket", &by_nodes, EVEN_SOCKETS_RATIO))
        .or_else(|| {
            dimms
                .by_channel
                .values()
                .find_map(|totals| Uneven::among("channel", totals, 1.0))
        });
    if let Some(finding) = uneven {
        checks.found(finding);
    } else if dimms.by_channel.is_empty() && dimms.by_socket.is_empty() && by_nodes.len() < 2 {
        checks.unknown(
            Subject::Machine,
            Gap::minor("the DIMMs are not in the evidence"),
        );
    } else {
        checks.verified(
            Subject::Machine,
            "memory is even, as far as its layout is known",
        );
    }
}

fn is_on_empty_node(machine: &Machine, gpu: &Endpoint) -> bool {
    let node = gpu.node.and_then(|id| machine.numa.node(id));
    node.is_some_and(|node| node.memory_bytes == Some(0))
}

/// Bytes, by the name of a socket or a channel.
type Totals = BTreeMap<String, u64>;

fn add(totals: &mut Totals, name: String, bytes: u64) {
    let total = totals.entry(name).or_default();
    *total = total.saturating_add(bytes);
}

#[derive(Default)]
struct DimmTotals {
    by_socket: Totals,
    /// For each socket, named or not.
    by_channel: BTreeMap<Option<String>, Totals>,
}

impl DimmTotals {
    fn of(machine: &Machine) -> Self {
        let mut totals = Self::default();
        for dimm in machine
            .evidence
            .host
            .firmware
            .dimms
            .iter()
            .filter(|dimm| dimm.bytes > 0)
        {
            let Position { socket, channel } = Position::of(dimm);
            if let Some(channel) = channel {
                add(
                    totals.by_channel.entry(socket.clone()).or_default(),
                    channel,
                    dimm.bytes,
                );
            }
            if let Some(socket) = socket {
                add(&mut totals.by_socket, socket, dimm.bytes);
            }
        }
        totals
    }
}

/// The memory of each socket whose nodes' sizes are all known.
fn socket_totals_by_nodes(machine: &Machine) -> Totals {
    let sockets = machine.numa.sockets().into_iter().enumerate();
    sockets
        .filter_map(|(number, nodes)| Some((number.to_string(), memory_of(machine, &nodes)?)))
        .collect()
}

fn memory_of(machine: &Machine, nodes: &IdSet) -> Option<u64> {
    let mut bytes: u64 = 0;
    for &id in nodes.iter() {
        bytes = bytes.saturating_add(machine.numa.node(id)?.memory_bytes?);
    }
    Some(bytes)
}
