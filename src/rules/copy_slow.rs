use super::draft::nvbandwidth;
use super::{Case, Outcome, Rule};
use crate::assessment::{Assessment, Cause, FAULTY_SHARE};
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Machine, labels};
use crate::pci::Link;

pub const RULE: Rule = Rule {
    name: "copy-slow",
    severity: "error under 55% of the ceiling; from 55% to 70%, a warning on bare metal at Gen4 and up, else a note",
    summary: "Pinned copies from near memory are slow, and no hop explains it.",
    meaning: "Healthy machines reach 72-92% of the line rate, and cloud guests from 61%. A bad figure is repeated, alone \
        and for longer, before it counts. Where neighbours cannot be seen (a guest, a container, a pasted benchmark) \
        it is at most a warning, because a competing copy halves the rate just as a narrow link does. With no link in \
        the evidence, a figure is held against the best that the model supports.",
    fix: "Check that all memory channels are populated, and the BIOS's power profile and IOMMU mode. Then send `gputopo report` to the vendor.",
    confirm: "nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce",
    check,
};

pub const FIX_IN_A_GUEST: &str =
    "Try again at another time. If it stays, send `gputopo report` to whoever runs the host.";

/// What the evidence rules out as the cause of a slow copy, and what it does not.
pub fn ruled_out(machine: &Machine, at: &Assessment) -> Vec<String> {
    let is_sound = |hop: &crate::machine::Hop| {
        hop.working().is_some() && !hop.is_degraded() && !hop.may_be_idling()
    };
    let links = match machine.limit(at.gpu) {
        None => "not ruled out: the links, which are not in the evidence".into(),
        Some(_) if machine.is_guest || at.gpu.root.is_none() => {
            "not ruled out: links above the GPU, which cannot be seen".into()
        }
        Some((_, link)) if machine.path(at.gpu).all(is_sound) => {
            format!("ruled out: the links, which all run at {link} or better")
        }
        Some(_) => "not ruled out: the links, which were not all read in order under load".into(),
    };
    let placed = at
        .near
        .slowest()
        .and_then(|figure| crate::assessment::host_nodes(machine, figure));
    let placement = match (placed, at.far.iter().next()) {
        (Some(near), Some((far, rates))) => {
            format!(
                "ruled out: NUMA placement; that was from node {near}, and node {far} gives {rates}"
            )
        }
        _ if machine.numa.host_nodes.len() == 1 && !machine.is_guest => {
            "ruled out: NUMA placement; there is one node".into()
        }
        (Some(near), None) if at.gpu.node.is_some() && !machine.is_guest => {
            format!("ruled out: NUMA placement; the memory was on node {near}, by the GPU")
        }
        _ => "not ruled out: NUMA placement, since it is not known where the memory was".into(),
    };
    let contention = if machine.has_invisible_neighbours() || at.near.is_pasted() {
        "not ruled out: other traffic, since neighbours cannot be seen"
    } else {
        "ruled out: other traffic; the GPU was quiet before and after"
    };
    vec![links, placement, contention.into()]
}

pub fn neighbour_caveat(machine: &Machine) -> &'static str {
    if machine.has_invisible_neighbours() {
        "; a neighbour that cannot be seen from here could be the cause"
    } else {
        ""
    }
}

pub fn measured(at: &Assessment) -> String {
    let source = at
        .near
        .slowest()
        .and_then(|figure| figure.pasted.as_ref())
        .map(|origin| format!(" ({origin})"));
    format!(
        "{} measured {}{}",
        at.gpu.label(),
        at.near,
        source.unwrap_or_default()
    )
}

fn severity(machine: &Machine, at: &Assessment) -> Option<Severity> {
    /// The least that a slot meant for a GPU is likely to offer.
    const MODEST_SLOT: Link = Link {
        generation: 3,
        width: 8,
    };
    let (slowest, link) = (at.near.slowest()?, at.yardstick?);
    let is_faulty = at.share(slowest)? < FAULTY_SHARE;
    let is_placed = slowest.host_node.is_some() || machine.numa.host_nodes.len() <= 1;
    let is_certain = is_placed && !machine.has_invisible_neighbours() && !at.near.is_pasted();
    Some(match machine.limit(at.gpu) {
        None if is_faulty && slowest.gb_s < FAULTY_SHARE * MODEST_SLOT.gb_s() => Severity::Warning,
        None => Severity::Note,
        Some(_) if is_faulty && is_certain => Severity::Error,
        Some(_) if is_faulty || (is_certain && link.generation >= 4) => Severity::Warning,
        Some(_) => Severity::Note,
    })
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let slow = case.assessed().filter(|at| at.cause == Cause::Unexplained);
    for group in grouped(
        slow.filter_map(|at| Some((at, severity(machine, at)?, at.yardstick?))),
        |entry| (entry.1, entry.2),
    ) {
        let ((first, severity, link), gpus) = (group[0], || group.iter().map(|entry| entry.0.gpu));
        let slowest = group
            .iter()
            .filter_map(|entry| entry.0.near.slowest())
            .map(|figure| figure.gb_s)
            .fold(f64::MAX, f64::min);
        let (whose, fix) = match machine.limit(first.gpu) {
            None => (
                "that the model supports",
                "An older or narrower slot would explain it. Add `sudo lspci -vvv` to find out.",
            ),
            Some(_) if machine.is_guest => ("that the link allows", FIX_IN_A_GUEST),
            Some(_) => ("that the links allow", RULE.fix),
        };
        let caveat = neighbour_caveat(machine);
        let share = words::percent(slowest, link.gb_s());
        let message = format!(
            "copies on {} reach {share} of the {:.1} GB/s {whose} ({link}){caveat}",
            labels(gpus()),
            link.gb_s()
        );
        let healthy = words::range(machine.healthy_for(link.gb_s()));
        outcome.find(
            case.finding(severity, Scope::Hardware, gpus(), message)
                .costing(format!(
                    "{slowest:.1} GB/s, where healthy machines reach {healthy}."
                ))
                .fixed_by(fix)
                .confirmed_by(nvbandwidth(first.gpu))
                .citing(group.iter().map(|entry| measured(entry.0)))
                .citing(ruled_out(machine, first)),
        );
    }
}
