//! Words about measured rates, and what can be ruled out as their cause.

use crate::assessment::{Assessment, HostRates};
use crate::checks::Suspect;
use crate::machine::{Endpoint, Hop, Machine, Measurement};

pub(crate) const FIX_IN_A_GUEST: &str =
    "Try again at another time. If it stays, send `gputopo report` to whoever runs the host.";

/// " (bandwidth.txt:12)" for a pasted figure, and nothing for gputopo's own.
pub(crate) fn citation(measurement: &Measurement) -> String {
    match &measurement.record.pasted {
        Some(origin) => format!(" ({origin})"),
        None => String::new(),
    }
}

/// "H2D of 13.1 GB/s (bandwidth.txt:12)".
pub(crate) fn figure(measurement: &Measurement) -> String {
    format!(
        "{} of {:.1} GB/s{}",
        measurement.kind(),
        measurement.gb_s(),
        citation(measurement)
    )
}

/// "GPU 0 measured H2D 13.1 and D2H 13.2 GB/s (bandwidth.txt:12)".
pub(crate) fn measured(gpu: &Endpoint, rates: HostRates) -> String {
    let citation = rates.slowest().map(citation).unwrap_or_default();
    format!("{} measured {rates}{citation}", gpu.label())
}

/// `measured` for the near rates of each GPU.
pub(crate) fn each_measured(assessments: &[&Assessment]) -> Vec<String> {
    let each = assessments.iter();
    each.map(|one| measured(one.gpu, one.near)).collect()
}

pub(crate) fn gpus_of<'a>(assessments: &[&Assessment<'a>]) -> Vec<&'a Endpoint> {
    assessments.iter().map(|one| one.gpu).collect()
}

/// The end of a message about a slow rate.
pub(crate) fn neighbour_caveat(machine: &Machine) -> &'static str {
    if machine.has_invisible_neighbours() {
        "; a neighbour that cannot be seen from here could be the cause"
    } else {
        ""
    }
}

/// The usual causes of a slow copy, and whether the evidence rules each out.
pub(crate) fn suspects(machine: &Machine, assessment: &Assessment) -> Vec<Suspect> {
    vec![
        links(machine, assessment.gpu),
        placement(machine, assessment),
        traffic(machine, assessment),
    ]
}

fn is_sound(hop: &Hop) -> bool {
    hop.working().is_some() && !hop.is_degraded() && !hop.may_be_idling()
}

fn links(machine: &Machine, gpu: &Endpoint) -> Suspect {
    const NAME: &str = "the links";
    let Some(bottleneck) = machine.bottleneck(gpu) else {
        return Suspect::open(NAME, "they are not in the evidence");
    };
    if machine.is_guest || gpu.root_bus.is_none() {
        Suspect::open("links above the GPU", "they cannot be seen")
    } else if machine.path(gpu).all(is_sound) {
        Suspect::ruled_out(NAME, format!("all run at {} or better", bottleneck.link))
    } else {
        Suspect::open(NAME, "not all were read in order under load")
    }
}

pub(crate) fn placement(machine: &Machine, assessment: &Assessment) -> Suspect {
    const NAME: &str = "NUMA placement";
    let near = assessment.near.slowest().and_then(Measurement::host_nodes);
    if let (Some(near), Some((far, rates))) = (near, assessment.far.first_key_value()) {
        let because = format!("that was from node {near}, and node {far} gives {rates}");
        return Suspect::ruled_out(NAME, because);
    }
    // A guest's nodes may have nothing to do with the host's.
    if !machine.is_guest {
        if machine.numa.host_nodes.len() == 1 {
            return Suspect::ruled_out(NAME, "there is one node");
        }
        if let (Some(near), Some(_)) = (near, assessment.gpu.node) {
            return Suspect::ruled_out(NAME, format!("the memory was on node {near}, by the GPU"));
        }
    }
    Suspect::open(NAME, "it is not known where the memory was")
}

fn traffic(machine: &Machine, assessment: &Assessment) -> Suspect {
    const NAME: &str = "other traffic";
    if machine.has_invisible_neighbours() || assessment.near.are_pasted() {
        Suspect::open(NAME, "neighbours cannot be seen")
    } else {
        Suspect::ruled_out(NAME, "the GPU was quiet before and after")
    }
}
