use std::collections::BTreeMap;

use super::rule::Rule;
use super::shared::{commands, links};
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Hop, HopKind, Machine};
use crate::pci::Link;
use crate::thresholds::{FASTEST_COMMON_HOST_GENERATION, HALF_OF_DESKTOP_LANES};
use crate::vendor::Form;

pub(super) const RULE: Rule = Rule {
    name: "slot-limit",
    severity: "warning; note if it is plainly by design or only an older generation",
    summary: "A port is narrower or older than the device in it.",
    meaning: "Nothing reads as downgraded when a card sits in a slot with fewer lanes, or when the \
        BIOS splits a slot's lanes: the port itself claims less. It is a note in a laptop or an \
        eGPU enclosure, where two GPUs split a desktop's lanes evenly, for a NIC whose ports still \
        fit through or whose port rates are unknown, and where only the generation is older. It is \
        a warning all the same when like GPUs get unlike slots, or for an SXM module below \
        Gen5.",
    fix: "Move the card to a slot with all of its lanes, and check the BIOS for a lane split \
        (bifurcation) or a speed limit.",
    confirm: "sudo lspci -vv -s PORT | grep LnkCap; sudo lspci -vv -s DEVICE | grep LnkCap",
    topic: None,
    check,
};

/// What is known of why a slot offers less than its card could use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// A like GPU has a better slot, so this is not what the machine offers its GPUs.
    SiblingHasBetter,
    /// It is a module on a baseboard, which is built to give it a full link.
    Module,
    /// A NIC's network ports carry more than the slot does.
    NicOutrunsSlot,
    /// A GPU lacks lanes, and no known design accounts for it.
    Unexplained,
    /// It has all of its lanes, at an older generation.
    OlderGeneration,
    /// Laptops give their GPU fewer lanes.
    Laptop,
    /// It is behind Thunderbolt or USB4.
    Enclosure,
    /// Two GPUs have half of a desktop processor's lanes each.
    EvenSplit,
    /// A NIC lacks lanes, and its network ports need no more than it has.
    NicFits,
    /// A NIC lacks lanes, and what its network ports need is not known.
    NicRatesUnknown,
}

impl Reason {
    fn severity(self) -> Severity {
        match self {
            Self::SiblingHasBetter | Self::Module | Self::NicOutrunsSlot | Self::Unexplained => {
                Severity::Warning
            }
            Self::OlderGeneration
            | Self::Laptop
            | Self::Enclosure
            | Self::EvenSplit
            | Self::NicFits
            | Self::NicRatesUnknown => Severity::Note,
        }
    }

    fn remark(self) -> Option<&'static str> {
        let remark = match self {
            Self::Unexplained => return None,
            Self::SiblingHasBetter => "Another GPU of the same model has a better slot.",
            Self::Module => "A baseboard gives its modules full links.",
            Self::NicOutrunsSlot => "The network ports need more than that.",
            Self::OlderGeneration => "The machine is of an older generation than the card.",
            Self::Laptop => "Laptops are built so.",
            Self::Enclosure => "External enclosures are built so.",
            Self::EvenSplit => "Two GPUs share the processor's sixteen lanes evenly.",
            Self::NicFits => "The network ports still fit through.",
            Self::NicRatesUnknown => {
                "Whether that matters depends on the network port rates, which are not in the \
                evidence."
            }
        };
        Some(remark)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Limit {
    /// What slot and device have in common.
    allowed: Link,
    device_supports: Link,
    reason: Reason,
}

struct SlotLimit<'a> {
    hops: Vec<&'a Hop>,
    limit: Limit,
}

impl<'a> Finding<'a> for SlotLimit<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::links(
            self.limit.reason.severity(),
            Scope::Config,
            context.machine,
            &self.hops,
        )
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let Limit {
            allowed,
            device_supports,
            reason,
        } = self.limit;
        let hop = self.hops[0];
        let fix = if reason.severity() == Severity::Note {
            "Nothing to repair."
        } else if machine
            .served(hop)
            .any(|device| device.model.form == Form::Module)
        {
            "Check the BIOS for a lane split or a speed limit, and open a case with the vendor if \
            there is none."
        } else {
            "Move the card to a slot with all of its lanes, and check the BIOS for a lane split \
            (bifurcation)."
        };
        let mut cost = links::loss(machine, &self.hops, allowed, device_supports);
        if let Some(remark) = reason.remark() {
            cost = format!("{cost} {remark}");
        }
        Wording {
            message: format!(
                "{} {} limited to {allowed} by the slot; {} device supports {device_supports}",
                links::names(machine, &self.hops),
                words::by_count(self.hops.len(), "is", "are"),
                words::by_count(self.hops.len(), "the", "each")
            ),
            cost,
            fix: fix.into(),
            confirm: commands::lspci(hop.port, commands::LINK_LINES),
            seen: links::measured_behind(context, &self.hops),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut limited: BTreeMap<Limit, Vec<&Hop>> = BTreeMap::new();
    for hop in context.hops().filter(|hop| hop.is_judged()) {
        let Some(device) = machine.owner(hop) else {
            continue;
        };
        let (Some(slot_offers), Some(device_supports)) = (hop.port_supports, hop.device_supports)
        else {
            checks.unknown(
                hop,
                Gap::told_elsewhere("one end of the link is not in the evidence"),
            );
            continue;
        };
        let allowed = slot_offers.common(device_supports);
        if allowed == device_supports {
            checks.verified(hop, format!("the slot offers {slot_offers}"));
            continue;
        }
        let reason = if device.is_gpu() {
            reason_for_gpu(machine, device, allowed, device_supports)
        } else {
            reason_for_nic(device, allowed, device_supports)
        };
        limited
            .entry(Limit {
                allowed,
                device_supports,
                reason,
            })
            .or_default()
            .push(hop);
    }
    for (limit, hops) in limited {
        let finding = SlotLimit { hops, limit };
        if limit.reason == Reason::NicRatesUnknown {
            checks.found_in_doubt(
                finding,
                Gap::told_elsewhere("the NIC's network port rates are unknown"),
            );
        } else {
            checks.found(finding);
        }
    }
}

fn reason_for_nic(nic: &Endpoint, allowed: Link, nic_supports: Link) -> Reason {
    match nic.ports_gb_s {
        Some(network_gb_s) if network_gb_s > allowed.gb_s() => Reason::NicOutrunsSlot,
        _ if allowed.width == nic_supports.width => Reason::OlderGeneration,
        Some(_) => Reason::NicFits,
        None => Reason::NicRatesUnknown,
    }
}

fn reason_for_gpu(machine: &Machine, gpu: &Endpoint, allowed: Link, gpu_supports: Link) -> Reason {
    let has_all_lanes = allowed.width == gpu_supports.width;
    // The newest modules support a generation that hardly any host has.
    let has_best_that_hosts_offer =
        has_all_lanes && allowed.generation >= FASTEST_COMMON_HOST_GENERATION;
    if sibling_has_better_slot(machine, gpu, allowed) {
        Reason::SiblingHasBetter
    } else if gpu.model.form == Form::Module && !has_best_that_hosts_offer {
        Reason::Module
    } else if has_all_lanes {
        Reason::OlderGeneration
    } else if machine.is_laptop {
        Reason::Laptop
    } else if machine.path(gpu).any(|hop| hop.kind == HopKind::Tunnel) {
        Reason::Enclosure
    } else if splits_desktop_lanes(machine, gpu) {
        Reason::EvenSplit
    } else {
        Reason::Unexplained
    }
}

fn sibling_has_better_slot(machine: &Machine, gpu: &Endpoint, allowed: Link) -> bool {
    let siblings = machine.gpus().iter().filter(|other| other.is_like(gpu));
    siblings
        .filter_map(|sibling| machine.own_hop(sibling))
        .filter(|hop| hop.has_both_ends())
        .filter_map(Hop::best)
        .any(|theirs| theirs.gb_s() > allowed.gb_s())
}

/// Whether it is one of exactly two GPUs on x8 root ports, in a machine with one root complex.
fn splits_desktop_lanes(machine: &Machine, gpu: &Endpoint) -> bool {
    let halves = machine
        .gpus()
        .iter()
        .filter(|other| is_on_x8_root_port(machine, other));
    machine.root_buses.len() <= 1 && is_on_x8_root_port(machine, gpu) && halves.count() == 2
}

fn is_on_x8_root_port(machine: &Machine, gpu: &Endpoint) -> bool {
    let Some(hop) = machine.own_hop(gpu) else {
        return false;
    };
    hop.is_root_port
        && hop
            .port_supports
            .is_some_and(|port| port.width == HALF_OF_DESKTOP_LANES)
}
