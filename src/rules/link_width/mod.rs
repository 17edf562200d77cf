mod c2c;
mod fragments;
pub(super) mod lanes;

use super::rule::Rule;
use super::shared::certainty::Dimension;
use super::shared::loss;
use super::shared::training;
use super::shared::{commands, links};
use crate::checks::{Checks, Context, Gap, Subject, Topic};
use crate::evidence::{Event, EventKind};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Link;
use crate::thresholds::FULL_LANES;

pub(super) const RULE: Rule = Rule {
    name: "link-width",
    severity: "error; warning if one end is not in the evidence, or if three or more like GPUs \
        agree; note if it is plainly by design",
    summary: "A link trained narrower than both of its ends support.",
    meaning: "Lanes that fail to train are dropped silently, and each halving of the width halves \
        the rate of every device behind the link. It may be a switch's uplink, in which case each \
        GPU still shows x16. A reading under load outranks an idle one. AMD and Intel GPUs also \
        drop lanes to save power, so a link of theirs that is narrow below its top speed is left \
        unchecked. It is by design in a laptop at x8, and where like GPUs agree: in a guest at any \
        width, and at half width where their slots are not in the evidence. A link that was wider \
        at another time never is. A device that a filtered listing does not identify gets a warning \
        only if the command picked it out. On Grace, the NVLink-C2C links take the place of the lanes.",
    fix: "Power off and reseat the card, riser or cable. If the fault returns, swap cards to see \
        whether it follows the card or stays with the slot. Do not reseat an SXM module: save a \
        capture, cut the power fully, and open a case.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta'",
    topic: Some(Topic::Links),
    check,
};

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut narrow = Vec::new();
    for hop in context.hops().filter(|hop| hop.is_judged()) {
        let owner = machine.owner(hop);
        if hop.is_narrow() {
            narrow.push(hop);
        } else if owner.is_some_and(|gpu| lanes::of(machine, gpu).is_some()) {
            // Its lanes speak for it, below.
        } else if let Some(gap) = gap_of_hop(machine, hop) {
            checks.unknown(hop, gap);
        } else {
            checks.verified(hop, links::reading(hop).unwrap_or_default());
        }
    }
    training::report(machine, checks, Dimension::Width, narrow);
    fragments::check_links(machine, checks);
    fragments::check_logged_limits(machine, checks);

    for gpu in context.gpus() {
        if gpu.is_coherent() {
            c2c::check(machine, checks, gpu);
        } else if let Some(lanes) = lanes::of(machine, gpu) {
            lanes::check(machine, checks, gpu, &lanes);
        } else if gpu.path.is_empty() {
            checks.unknown(gpu, unread_link(machine, gpu));
        } else if machine.bottleneck(gpu).is_none() {
            let mut limits = loss::events(machine, gpu, EventKind::BandwidthLimit);
            if let Some(event) = limits.find(|event| !event.earlier) {
                checks.unknown(gpu, limited_at_boot(machine, event));
            }
        } else if has_unseen_hops(machine, gpu) {
            checks.unknown(Subject::UnseenHops(gpu), unseen_hops(machine));
        }
    }
}

/// Why a hop that is not known to be narrow is not known to be at its full width either.
fn gap_of_hop(machine: &Machine, hop: &Hop) -> Option<Gap> {
    let (Some(state), Some(working)) = (hop.state(), hop.working()) else {
        return Some(match machine.owner(hop) {
            Some(gpu) if gpu.is_gpu() => match hop.state() {
                Some(state) => state_alone(machine, state),
                None => unread_link(machine, gpu),
            },
            _ => Gap::minor("the evidence lacks the link's capability or state"),
        });
    };
    if state.width < working.width {
        return Some(Gap::of_devices(
            "The link width of",
            "the link was narrow and slow, as it is when such a GPU saves power",
            "read it again while the GPU is working",
        ));
    }
    if hop.best().is_none() && state.width < FULL_LANES {
        return Some(Gap::of_devices(
            "The link width of",
            format!(
                "the link is x{}, and the evidence does not say what it supports",
                state.width
            ),
            commands::ask_for_links(machine),
        ));
    }
    None
}

fn state_alone(machine: &Machine, state: Link) -> Gap {
    Gap::of_devices(
        "The links of",
        format!(
            "the link read {state}, perhaps while idle, and the evidence does not say what it supports"
        ),
        commands::ask_for_links(machine),
    )
}

fn unread_link(machine: &Machine, gpu: &Endpoint) -> Gap {
    const WHAT: &str = "The links of";
    match machine.function(gpu.address) {
        Some(function) if function.asleep == Some(true) => Gap::of_devices(
            WHAT,
            "reading a sleeping GPU would wake it",
            "let `gputopo doctor` probe, or run it while the GPU works",
        ),
        Some(function) if function.all_ones => Gap::told_elsewhere("the GPU reads as all ones"),
        _ if machine.is_first_hand() => Gap::of_devices(
            WHAT,
            "the kernel shows no link figures",
            "run gputopo as root on the host",
        ),
        Some(function) if function.access_denied => Gap::of_devices(
            WHAT,
            "lspci was run without root, or in a container",
            commands::ask_for_links(machine),
        ),
        _ => Gap::of_devices(
            WHAT,
            "the evidence has no link's capability and state",
            commands::ask_for_links(machine),
        ),
    }
}

/// The kernel's line says where the limit is, not whether the link should be faster.
fn limited_at_boot(machine: &Machine, event: &Event) -> Gap {
    Gap::of_devices(
        "Whether the link is downtrained on",
        limit_in_words(event),
        commands::ask_for_links(machine),
    )
}

fn limit_in_words(event: &Event) -> String {
    let limit = event
        .text
        .split_once(", ")
        .map_or(&*event.text, |(_, limit)| limit);
    format!(
        "at boot the link was {limit} ({}), as an idle link or a smaller slot would be too",
        event.origin
    )
}

/// In a guest they are always unseen, which `virtual-machine` says.
fn has_unseen_hops(machine: &Machine, gpu: &Endpoint) -> bool {
    let lacks_an_end = machine
        .path(gpu)
        .any(|hop| hop.is_judged() && !hop.has_both_ends());
    !machine.is_guest && (gpu.root_bus.is_none() || lacks_an_end)
}

fn unseen_hops(machine: &Machine) -> Gap {
    Gap::of_devices(
        "Hops above",
        "part of the way to the host is not in the evidence",
        commands::ask_for_ports(machine),
    )
}
