//! The few words for a machine or a link, alike in every output.

use crate::base::words;
use crate::diagnosis::PortSummary;
use crate::machine::{Hop, HopKind, Machine};

/// Stands in a table for what is not known.
pub(super) const DASH: &str = "-";

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => DASH.to_owned(),
    }
}

pub(super) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// "node3: 2 sockets, 4 GPUs, 2 NICs, driver 580.178.04".
pub(super) fn headline(machine: &Machine) -> String {
    let host = &machine.evidence.host;
    let nodes = machine.numa.host_nodes.len();
    let sockets = machine.numa.sockets().len();

    let mut parts = Vec::new();
    // A guest's sockets are whatever its hypervisor makes up.
    if machine.is_guest {
        parts.push("guest".to_owned());
    } else if sockets > 0 {
        parts.push(words::counted(sockets, "socket"));
    }
    if nodes > sockets || (machine.is_guest && nodes > 1) {
        parts.push(words::counted(nodes, "NUMA node"));
    }
    parts.push(match machine.gpus().len() {
        0 => "no GPU".to_owned(),
        gpus => words::counted(gpus, "GPU"),
    });
    let nics = machine.distinct_nics().count();
    if nics > 0 {
        parts.push(words::counted(nics, "NIC"));
    }
    if let Some(version) = &host.driver {
        parts.push(format!("driver {version}"));
    }

    let contents = parts.join(", ");
    match &host.name {
        Some(name) => format!("{name}: {contents}"),
        None => contents,
    }
}

/// "Gen4 x8 of x16", "Gen5 x16, idle". Empty if nothing is known of the link.
pub(super) fn link_state(hop: &Hop) -> String {
    match hop.kind {
        HopKind::Tunnel => return "tunnel".into(),
        HopKind::Emulated => return "emulated".into(),
        HopKind::Bypassed => return "not the data path".into(),
        HopKind::Real | HopKind::InChip => {}
    }
    let Some(working) = hop.working() else {
        return partly_known_link(hop);
    };
    match hop.best() {
        Some(best) if hop.is_slow() => format!("{working} of {best}"),
        Some(best) if hop.is_narrow() => format!("{working} of x{}", best.width),
        _ if hop.may_be_idling() => format!("{working}, idle"),
        _ => working.to_string(),
    }
}

/// The most that can be said of a link whose state under load is not known.
fn partly_known_link(hop: &Hop) -> String {
    if let Some(state) = hop.state() {
        format!("{state} when read")
    } else if let Some(gb_s) = hop.stated_gb_s {
        format!("{gb_s:.1} GB/s")
    } else if let Some(best) = hop.best() {
        format!("up to {best}")
    } else {
        String::new()
    }
}

/// "31.5 GB/s", "15.8 of 31.5 GB/s". Empty if the link's state under load is not known.
pub(super) fn link_rate(hop: &Hop) -> String {
    let Some(working) = hop.working() else {
        return String::new();
    };
    match hop.best() {
        Some(best) if hop.is_degraded() => {
            format!("{:.1} of {:.1} GB/s", working.gb_s(), best.gb_s())
        }
        _ => format!("{:.1} GB/s", working.gb_s()),
    }
}

/// "400 Gb/s", or "100 Gb/s, down" for two ports. Empty if nothing is known.
pub(super) fn port_states(ports: &[PortSummary]) -> String {
    words::joined(ports.iter().filter_map(PortSummary::state), ", ")
}
