use super::draft::lspci;
use super::links::{self, LINK_LINES};
use super::{Case, Outcome, Rule};
use crate::base::grouped;
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Endpoint, Hop, HopKind, Machine};
use crate::pci::Link;
use crate::pci::models::Form;

pub const RULE: Rule = Rule {
    name: "slot-limit",
    severity: "warning; note if it is plainly by design or only an older generation",
    summary: "A port is narrower or older than the device in it.",
    meaning: "Nothing reads as downgraded when a card sits in a slot with fewer lanes, or when the BIOS splits a \
        slot's lanes: the port itself claims less. It is a note in a laptop or an eGPU enclosure, where two GPUs split \
        a desktop's lanes evenly, for a NIC whose ports still fit through or whose port rates are unknown, and where \
        only the generation is older. It is a warning all the same when like GPUs get unlike slots, or for an SXM module.",
    fix: "Move the card to a slot with all of its lanes, and check the BIOS for a lane split (bifurcation) or a speed limit.",
    confirm: "sudo lspci -vv -s PORT | grep LnkCap; sudo lspci -vv -s DEVICE | grep LnkCap",
    check,
};

/// Why a narrow port is what the machine's maker intended.
fn excuse(machine: &Machine, device: &Endpoint, port: Link, best: Link) -> Option<&'static str> {
    let is_split_port = |gpu: &Endpoint| {
        machine.own_hop(gpu).is_some_and(|hop| {
            hop.is_root_port && hop.port_supports.is_some_and(|port| port.width == 8)
        })
    };
    let is_desktop_split =
        port.width == 8 && machine.root_buses.len() <= 1 && is_split_port(device);
    if !device.is_gpu() {
        match device.ports_gb_s {
            Some(needed) => (needed <= best.gb_s()).then_some("Its ports still fit through."),
            None => Some(
                "Whether that matters depends on its port rates, which are not in the evidence.",
            ),
        }
    } else if machine.is_laptop {
        Some("Laptops are built so.")
    } else if machine.path(device).any(|hop| hop.kind == HopKind::Tunnel) {
        Some("External enclosures are built so.")
    } else {
        let is_shared = is_desktop_split
            && machine
                .gpus()
                .iter()
                .filter(|gpu| is_split_port(gpu))
                .count()
                == 2;
        is_shared.then_some("Two GPUs share the processor's sixteen lanes evenly.")
    }
}

fn judge<'a>(machine: &'a Machine, hop: &'a Hop) -> Option<(Severity, &'static str, Link, Link)> {
    let (device, port, card, best) = (
        machine.owner(hop)?,
        hop.port_supports?,
        hop.device_supports?,
        hop.best()?,
    );
    if best == card {
        return None;
    }
    let best_of = |other: &Endpoint| {
        machine
            .own_hop(other)
            .filter(|hop| hop.has_both_ends())?
            .best()
    };
    let is_bettered = |other: &Endpoint| {
        other.is_like(device) && best_of(other).is_some_and(|theirs| theirs.gb_s() > best.gb_s())
    };
    let nic_does_not_fit = device.ports_gb_s.is_some_and(|needed| needed > best.gb_s());
    let (severity, remark) = if device.is_gpu() && machine.gpus().iter().any(is_bettered) {
        (
            Severity::Warning,
            "Another GPU of the same model has a better slot.",
        )
    } else if device.model.form == Form::Module {
        (
            Severity::Warning,
            "A baseboard gives its modules full links.",
        )
    } else if port.width >= card.width && !nic_does_not_fit {
        (
            Severity::Note,
            "The machine is of an older generation than the card.",
        )
    } else {
        excuse(machine, device, port, best)
            .map_or((Severity::Warning, ""), |excuse| (Severity::Note, excuse))
    };
    Some((severity, remark, best, card))
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let limited = case
        .hops()
        .filter_map(|hop| Some((hop, judge(machine, hop)?)));
    for group in grouped(limited, |(_, verdict)| *verdict) {
        let (hop, (severity, remark, best, card)) = group[0];
        let hops: Vec<&Hop> = group.iter().map(|entry| entry.0).collect();
        let is_module = machine
            .served(hop)
            .any(|endpoint| endpoint.model.form == Form::Module);
        let fix = match severity {
            Severity::Note => "Nothing to repair.",
            _ if is_module => {
                "Check the BIOS for a lane split or a speed limit, and open a case with the vendor if there is none."
            }
            _ => {
                "Move the card to a slot with all of its lanes, and check the BIOS for a lane split (bifurcation)."
            }
        };
        let message = format!(
            "{} limited to {best} by the slot; the device supports {card}",
            links::subject(machine, &hops, ["is", "are"])
        );
        outcome.find(
            case.link_finding(severity, Scope::Config, &hops, message)
                .costing(format!("{} {remark}", links::loss(case, &hops, best, card)))
                .fixed_by(fix)
                .confirmed_by(lspci(hop.port, LINK_LINES))
                .citing(links::measured_behind(case, &hops)),
        );
    }
}
