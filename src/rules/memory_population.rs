use std::collections::BTreeMap;

use super::{Case, Outcome, Rule};
use crate::base::words;
use crate::diagnosis::{Scope, Severity};
use crate::evidence::Dimm;
use crate::machine::{Machine, labels};

pub const RULE: Rule = Rule {
    name: "memory-population",
    severity: "warning",
    summary: "A GPU's node has no memory, or DIMMs are uneven across sockets or channels.",
    meaning: "A GPU whose node has no memory makes every copy from another node. Uneven DIMMs leave part of memory on \
        fewer channels, so that its bandwidth depends on where a buffer lands, and often mean that a DIMM failed to \
        train. Channels that are empty on every socket alike do not count, and neither do laptops and guests.",
    fix: "Populate all sockets alike, and all used channels with the same capacity, as the board's manual lays out. If they are, look for a failed DIMM in the BMC's log.",
    confirm: "numactl -H; sudo dmidecode -t memory | grep -E 'Size|Locator'",
    check,
};

/// The number or single letter after the first of `marks` that has one: "1" of "cpu1_dimm_a2", after "cpu".
fn after(name: &str, marks: &[&str]) -> Option<String> {
    let value = |(at, mark): (usize, &str)| {
        let starts_word = !name[..at].ends_with(|c: char| c.is_ascii_alphabetic());
        let rest = name[at + mark.len()..].trim_start_matches([' ', '_', '-']);
        let is_digits = rest.starts_with(|c: char| c.is_ascii_digit());
        let value: String = rest
            .chars()
            .take_while(|c| {
                if is_digits {
                    c.is_ascii_digit()
                } else {
                    c.is_ascii_alphabetic()
                }
            })
            .collect();
        (starts_word && (is_digits || value.len() == 1)).then_some(value)
    };
    marks
        .iter()
        .find_map(|mark| name.match_indices(mark).find_map(value))
}

/// A DIMM's socket and channel, as far as its names give them. Vendors agree on no scheme.
fn position(dimm: &Dimm) -> (Option<String>, Option<String>) {
    let (locator, bank) = (
        dimm.locator.to_ascii_lowercase(),
        dimm.bank.to_ascii_lowercase(),
    );
    let is_number = |value: &String| value.parse::<u8>().is_ok();
    let socket = [&locator, &bank]
        .into_iter()
        .find_map(|name| after(name, &["cpu", "proc", "p"]).filter(is_number));
    let named = || after(&locator, &["channel"]).or_else(|| after(&bank, &["channel"]));
    let channel = after(&locator, &["dimm"])
        .filter(|letter| !is_number(letter))
        .or_else(named);
    // One socket can have several controllers, each with a channel A.
    let controller = after(&locator, &["controller"]).unwrap_or_default();
    (socket, channel.map(|channel| controller + &channel))
}

fn uneven(totals: &BTreeMap<String, u64>, noun: &str, tolerance: f64) -> Option<String> {
    let (least, most) = (
        totals.iter().min_by_key(|entry| entry.1)?,
        totals.iter().max_by_key(|entry| entry.1)?,
    );
    let describe = |(name, bytes): (&String, &u64)| {
        format!("{noun} {} has {}", name.to_uppercase(), words::size(*bytes))
    };
    ((*least.1 as f64) < tolerance * *most.1 as f64)
        .then(|| format!("{}, and {}", describe(least), describe(most)))
}

fn imbalance(machine: &Machine) -> Option<String> {
    let mut sockets: BTreeMap<Option<String>, BTreeMap<Option<String>, u64>> = BTreeMap::new();
    for dimm in machine
        .evidence
        .host
        .firmware
        .dimms
        .iter()
        .filter(|dimm| dimm.bytes > 0)
    {
        let (socket, channel) = position(dimm);
        let total = sockets
            .entry(socket)
            .or_default()
            .entry(channel)
            .or_default();
        *total = total.saturating_add(dimm.bytes);
    }
    let sum = |sizes: &mut dyn Iterator<Item = u64>| sizes.fold(0, u64::saturating_add);
    let by_dimms = sockets.iter().filter_map(|(socket, channels)| {
        Some((socket.clone()?, sum(&mut channels.values().copied())))
    });
    let memory_of = |nodes: &crate::base::IdSet| {
        nodes
            .iter()
            .map(|&id| machine.numa.node(id)?.memory_bytes)
            .collect::<Option<Vec<_>>>()
    };
    let by_nodes = machine
        .numa
        .sockets()
        .into_iter()
        .enumerate()
        .filter_map(|(at, nodes)| Some((at.to_string(), sum(&mut memory_of(&nodes)?.into_iter()))));
    let in_channels = |channels: &BTreeMap<Option<String>, u64>| {
        uneven(
            &channels
                .iter()
                .filter_map(|(channel, &bytes)| Some((channel.clone()?, bytes)))
                .collect(),
            "channel",
            1.0,
        )
    };
    // The kernel's own reservations make nodes differ by a few percent.
    uneven(&by_dimms.collect(), "socket", 1.0)
        .or_else(|| uneven(&by_nodes.collect(), "socket", 0.85))
        .or_else(|| sockets.values().find_map(in_channels))
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let is_empty = |node: u32| {
        machine
            .numa
            .node(node)
            .is_some_and(|node| node.memory_bytes == Some(0))
    };
    let starved: Vec<_> = case
        .gpus()
        .filter(|gpu| gpu.node.is_some_and(is_empty))
        .collect();
    let finding = if !starved.is_empty() {
        let nodes = words::numbered("node", starved.iter().filter_map(|gpu| gpu.node));
        let message = format!(
            "there is no memory on {nodes}, next to {}",
            labels(starved.clone())
        );
        case.finding(Severity::Warning, Scope::Config, starved, message)
            .costing("Every copy comes from another node's memory.")
    } else if let Some(how) = imbalance(machine)
        .filter(|_| !machine.is_guest && !machine.is_laptop && case.gpus().next().is_some())
    {
        let finding = case.finding(
            Severity::Warning,
            Scope::Config,
            case.gpus(),
            format!("memory is unevenly populated: {how}"),
        );
        crate::diagnosis::Finding {
            location: None,
            ..finding
                .at([])
                .costing("Host memory is slower in some places than in others.")
        }
    } else {
        return;
    };
    outcome.find(finding.fixed_by(RULE.fix).confirmed_by(RULE.confirm));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_names_for_dimm_sockets() {
        for (locator, bank, socket, channel) in [
            ("P1-DIMMA2", "P0_Node0_Channel0_Dimm1", Some("1"), Some("a")),
            ("CPU2_DIMM_B1", "NODE 4", Some("2"), Some("b")),
            ("DIMM 0", "P0 CHANNEL B", Some("0"), Some("b")),
            ("ChannelA-DIMM1", "BANK 0", None, Some("a")),
            ("PROC 1 DIMM 10", "", Some("1"), None),
            ("A12", "", None, None),
        ] {
            let found = position(&Dimm {
                locator: locator.into(),
                bank: bank.into(),
                bytes: 1,
            });
            assert_eq!(
                (found.0.as_deref(), found.1.as_deref()),
                (socket, channel),
                "{locator}"
            );
        }
    }
}
