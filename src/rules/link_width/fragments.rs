//! What filtered output shows of devices that are not known to be GPUs or on their paths.

use std::collections::BTreeSet;

use crate::base::{grouped, words};
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::evidence::{EventKind, Function};
use crate::machine::Machine;
use crate::pci::{Address, LinkFragment, vendor_id};
use crate::rules::commands;
use crate::thresholds::HALF_OF_DESKTOP_LANES;

/// At least one link, of a device that somebody picked out.
struct NarrowFragments(Vec<LinkFragment>);

impl<'a> Finding<'a> for NarrowFragments {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let addresses = self.0.iter().filter_map(|link| link.address).collect();
        Blame::devices(Severity::Warning, Scope::Hardware, []).caused_by(Culprit::Ports(addresses))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let first = &self.0[0];
        let supported = first.supported_lanes.unwrap_or(first.lanes);
        let device = match first.address {
            Some(address) => address.to_string(),
            None if first.is_graphics => "a graphics device".into(),
            None => "an NVIDIA device".into(),
        };
        Wording {
            message: format!(
                "the link of {device} runs at x{}; it supports x{supported}, and the other end was not seen",
                first.lanes
            ),
            cost: format!(
                "If it is a GPU's link, copies get at most {} of their rate.",
                words::percent(first.lanes.into(), supported.into())
            ),
            fix: format!(
                "To see what the device is and whether its slot is built that way, {}.",
                commands::ask_for_links(context.machine)
            )
            .into(),
            confirm: commands::lspci(first.address, commands::LINK_LINES),
            seen: self
                .0
                .iter()
                .map(|link| format!("{} ({})", in_words(link), link.cited))
                .collect(),
            ..Wording::default()
        }
    }
}

/// One answer for all links that no hop has.
pub(super) fn check_links<'a>(machine: &'a Machine, checks: &mut Checks<'a>) {
    let links = loose_links(machine);
    if links.is_empty() {
        return;
    }
    let mut narrow = links.clone();
    narrow.retain(|link| link.is_narrow() && !may_be_saving_power(link));
    let knows_better = machine.hops.iter().any(|hop| hop.reading.is_some());
    let are_picked = links.iter().all(|link| is_picked(machine, link));
    if narrow.is_empty() || knows_better || !are_picked || look_designed(&links) {
        let gap = Gap::new(
            "Links of unidentified devices",
            tally(&links),
            commands::ask_for_links(machine),
        );
        checks.unknown(Subject::Machine, gap);
    } else {
        checks.found(NarrowFragments(narrow));
    }
}

/// A log that names no GPU was cut down to the lines that its sender thinks matter.
pub(super) fn check_logged_limits<'a>(machine: &'a Machine, checks: &mut Checks<'a>) {
    if !machine.gpus().is_empty() {
        return;
    }
    let events = machine.evidence.events.iter();
    let limits = events.filter(|event| event.kind == EventKind::BandwidthLimit && !event.earlier);
    let (what, why) = match Vec::from_iter(limits)[..] {
        [] => return,
        [only] => (
            format!("The link of {}", only.address),
            super::limit_in_words(only),
        ),
        ref all => (
            "Links that the log calls limited".into(),
            format!("it names {} devices, and not which are GPUs", all.len()),
        ),
    };
    checks.unknown(
        Subject::Machine,
        Gap::new(what, why, commands::ask_for_links(machine)),
    );
}

fn loose_links(machine: &Machine) -> Vec<LinkFragment> {
    let evidence = &machine.evidence;
    let mut links = evidence.host.fragments.links.clone();
    for link in &mut links {
        if let Some(function) = machine.function(link.address) {
            link.vendor = function.identity.vendor;
        }
    }
    let on_paths: BTreeSet<Address> = machine.hops.iter().flat_map(|hop| hop.ends()).collect();
    for function in evidence.functions.values() {
        if function.identity.class.is_none() && !on_paths.contains(&function.address) {
            links.extend(narrowest_reading(function));
        }
    }
    links
}

fn narrowest_reading(function: &Function) -> Option<LinkFragment> {
    let reading = function
        .readings
        .iter()
        .min_by_key(|reading| reading.link.width)?;
    Some(LinkFragment {
        address: Some(function.address),
        vendor: function.identity.vendor,
        ..LinkFragment::new(
            reading.link,
            function.capability(),
            reading.origin.to_string().into(),
        )
    })
}

/// Only NVIDIA's GPUs are known to keep their lanes when they slow their link.
fn may_be_saving_power(link: &LinkFragment) -> bool {
    link.is_below_top_speed && link.vendor != Some(vendor_id::NVIDIA)
}

/// Whether it could be a GPU that was asked for. A list of all devices has small ones too, and
/// ports, which are narrow whenever the card in them is.
fn is_picked(machine: &Machine, link: &LinkFragment) -> bool {
    if link.supported_lanes < Some(HALF_OF_DESKTOP_LANES) {
        return false;
    }
    let Some(address) = link.address else {
        return link.is_graphics || link.vendor == Some(vendor_id::NVIDIA);
    };
    if machine.gpus().iter().any(|gpu| gpu.address.is_some()) {
        return machine.gpu_at(address).is_some();
    }
    let is_identified = machine
        .function(address)
        .is_some_and(|function| function.identity.class.is_some());
    !is_identified && address.bus != 0 && address.device == 0
}

/// Slots are often built with half of the lanes, and then all alike.
fn look_designed(links: &[LinkFragment]) -> bool {
    links.len() > 1
        && links
            .iter()
            .all(|link| link.supported_lanes == Some(2 * link.lanes))
}

/// "0000:4b:00.0 reads x4 of x16".
fn in_words(link: &LinkFragment) -> String {
    let device = link
        .address
        .map_or("one".into(), |address| address.to_string());
    format!("{device} reads {}", width(link))
}

fn width(link: &LinkFragment) -> String {
    match link.supported_lanes {
        Some(supported) => format!("x{} of x{supported}", link.lanes),
        None => format!("x{}", link.lanes),
    }
}

/// A few narrow links go by their addresses, where each has one.
fn names_or_count(alike: &[&LinkFragment]) -> String {
    const MOST_NAMED: usize = 4;
    let addresses: Vec<Address> = alike.iter().filter_map(|link| link.address).collect();
    if alike[0].is_narrow() && addresses.len() == alike.len() && alike.len() <= MOST_NAMED {
        words::joined(addresses, ", ")
    } else {
        alike.len().to_string()
    }
}

fn tally(links: &[LinkFragment]) -> String {
    if let [link] = links {
        let idle = if link.is_below_top_speed {
            " at a low speed, as some GPUs do when idle"
        } else {
            ""
        };
        return format!(
            "{}{idle}; whether it is a GPU's is not shown",
            in_words(link)
        );
    }
    let mut groups = grouped(links, |link| (link.lanes, link.supported_lanes));
    groups.sort_by_key(|alike| std::cmp::Reverse((alike[0].is_narrow(), alike[0].lanes)));
    let counts = groups
        .iter()
        .map(|alike| format!("{} at {}", names_or_count(alike), width(alike[0])));
    format!(
        "{}; which are GPUs' is not shown, and a port is as narrow as its card",
        words::listed(counts)
    )
}
