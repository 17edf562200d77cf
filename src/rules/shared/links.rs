//! Words about links: what they cost, what they explain, and what to do about a bad one.

use crate::assessment::Assessment;
use crate::base::words;
use crate::checks::{Context, Suspect};
use crate::machine::{Endpoint, Hop, Machine, labels};
use crate::pci::Link;

/// The devices behind some hops, by name.
pub(crate) fn served_labels(machine: &Machine, hops: &[&Hop]) -> String {
    labels(hops.iter().flat_map(|hop| machine.served(hop)))
}

/// "the link of GPU 0", "the links of GPUs 0-2".
pub(crate) fn names(machine: &Machine, hops: &[&Hop]) -> String {
    match hops {
        [hop] => machine.hop_name(hop),
        _ => format!("the links of {}", served_labels(machine, hops)),
    }
}

/// "0000:01:00.0 reads Gen4 x8 (lspci.txt:212)".
pub(crate) fn reading(hop: &Hop) -> Option<String> {
    let reading = hop.reading.as_ref()?;
    Some(format!(
        "{} reads {} ({})",
        hop.device_name(),
        reading.link,
        reading.origin
    ))
}

/// What to do about a bad contact, in terms that fit the hardware.
pub(crate) fn reseat(machine: &Machine, hop: &Hop) -> String {
    if machine.is_guest {
        return "Only the host can see or change this link. Send `gputopo report` to whoever runs it."
            .into();
    }
    if machine.is_laptop {
        return "Nothing here can be reseated. Check again on mains power, then update the firmware."
            .into();
    }
    if machine
        .served(hop)
        .any(|device| device.model.is_on_baseboard())
    {
        return "Do not reseat the module. Save a capture, cut the power fully, and open a case \
            with the vendor if the fault returns."
            .into();
    }
    let part = match machine.owner(hop) {
        Some(_) => "card or riser",
        None => "card, riser or cable",
    };
    let place = match (&hop.slot, hop.device) {
        (Some(slot), _) => format!("in {slot}"),
        (None, Some(address)) => format!("at {address}"),
        (None, None) => format!("of {}", served_labels(machine, &[hop])),
    };
    format!(
        "Power off and reseat the {part} {place}. If the fault returns, swap cards to see whether \
        it follows."
    )
}

/// What to do about a GPU whose fault may be its own or its link's.
pub(crate) fn reseat_gpu(machine: &Machine, gpu: &Endpoint) -> String {
    match machine.own_hop(gpu) {
        Some(hop) => reseat(machine, hop),
        None => "Cut the power fully, and open a case with the vendor if the fault returns.".into(),
    }
}

/// What the devices behind some links lose when those run as `actual` and not as `possible`.
pub(crate) fn loss(machine: &Machine, hops: &[&Hop], actual: Link, possible: Link) -> String {
    format!(
        "At most {:.1} GB/s instead of {:.1} ({}) for {}.",
        actual.gb_s(),
        possible.gb_s(),
        words::percent(actual.gb_s(), possible.gb_s()),
        served_labels(machine, hops)
    )
}

/// The measurements of the GPUs behind some links, and whether the links account for them.
pub(crate) fn measured_behind(context: Context, hops: &[&Hop]) -> Vec<String> {
    let gpus = hops.iter().flat_map(|hop| context.machine.served_gpus(hop));
    gpus.filter_map(|gpu| measured_against_links(context.machine, context.assessment(gpu)))
        .collect()
}

fn measured_against_links(machine: &Machine, assessment: &Assessment) -> Option<String> {
    let rates = assessment.shown();
    let slowest = rates.slowest()?;
    let link = machine.bottleneck(assessment.gpu)?.link;
    let measured = super::rates::measured(assessment.gpu, rates);
    if rates.iter().any(|rate| rate.gb_s() > link.gb_s()) {
        return Some(format!(
            "{measured}, at a time when its way was faster than {link}"
        ));
    }
    let fit = if assessment.is_faulty(slowest) {
        "less than even"
    } else {
        "what"
    };
    Some(format!("{measured}, which is {fit} {link} allows"))
}

/// What else could have slowed the GPUs behind a blamed link, and did not.
pub(crate) fn suspects_beside(context: Context, blamed: &Hop) -> Vec<Suspect> {
    let machine = context.machine;
    let mut suspects = Vec::new();
    let Some(gpu) = machine.served_gpus(blamed).next() else {
        return suspects;
    };

    let others: Vec<&Hop> = machine
        .path(gpu)
        .filter(|hop| hop.id != blamed.id)
        .collect();
    if !others.is_empty()
        && others
            .iter()
            .all(|hop| hop.working().is_some() && !hop.is_degraded())
    {
        suspects.push(Suspect::ruled_out(
            "the other links on the path",
            "none has trained below what its ends support",
        ));
    }
    if blamed.was_read_under_load() {
        suspects.push(Suspect::ruled_out(
            "power saving",
            "the link was read while copies ran",
        ));
    }
    if let Some(slowest) = context.assessment(gpu).near.slowest()
        && let Some(node) = slowest.record.host_node
        && machine.numa.host_nodes.len() > 1
    {
        let because = format!("the memory was on node {node}, next to the GPU");
        suspects.push(Suspect::ruled_out("NUMA placement", because));
    }
    suspects
}
