use super::link_width::lanes;
use super::rule::Rule;
use super::shared::certainty::Dimension;
use super::shared::training;
use super::shared::{commands, links};
use crate::assessment::Cause;
use crate::checks::{Checks, Context, Gap};
use crate::machine::Hop;

pub(super) const RULE: Rule = Rule {
    name: "link-speed",
    severity: "error; warning if one end is not in the evidence, or if three or more like GPUs \
        agree; note if it is plainly by design",
    summary: "A link runs at a lower generation than both of its ends support.",
    meaning: "A link with poor signal quality falls back to a lower speed, and each generation \
        lost halves the rate. A GPU lowers its own link's speed when it idles, so that link counts \
        only under load. Switch uplinks and NICs stay at speed and always count. Where the port's \
        target speed (LnkCtl2) is the limit, firmware set it.",
    fix: "Set the slot's link speed to Auto in the BIOS if firmware caps it. Otherwise reseat the \
        card, and suspect risers and cables that are rated for an older generation.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta|LnkCtl2'   # while a copy runs",
    topic: None,
    check,
};

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut slow = Vec::new();
    for hop in context.hops().filter(|hop| hop.is_judged()) {
        if hop.working().is_none() || hop.best().is_none() {
            let why = "the evidence lacks the link's capability or state";
            checks.unknown(hop, Gap::told_elsewhere(why));
        } else if hop.may_be_idling() {
            check_idle_link(context, checks, hop);
        } else if !hop.is_slow() {
            checks.verified(hop, links::reading(hop).unwrap_or_default());
        } else if port_may_be_overstated(hop) {
            let gap = Gap::new(
                format!("The speed of {}", machine.hop_name(hop)),
                "it is one generation below what this kernel's sysfs claims for the port, which \
                    can be too high",
                "run as root",
            );
            checks.unknown(hop, gap);
        } else {
            slow.push(hop);
        }
    }
    training::report(machine, checks, Dimension::Speed, slow);

    for gpu in context.gpus().filter(|gpu| !gpu.is_coherent()) {
        if lanes::of(machine, gpu).is_some() {
            let why = "the evidence lacks its current speed or its highest";
            let gap = Gap::of_devices("The link speed of", why, commands::ask_for_links(machine));
            checks.unknown(gpu, gap);
        }
    }
}

/// A healthy copy proves the speed as well as a reading under load would.
fn check_idle_link<'a>(context: Context<'a>, checks: &mut Checks<'a>, hop: &'a Hop) {
    let mut gpus = context.machine.served_gpus(hop);
    if gpus.any(|gpu| context.assessment(gpu).cause == Cause::Healthy) {
        checks.verified(hop, "it was read idle, but copies reach its full rate");
    } else {
        let gap = Gap::of_devices(
            "Link speed under load on",
            "an idle GPU slows its link to save power",
            commands::ask_for_load(context.machine),
        );
        checks.unknown(hop, gap);
    }
}

/// An old kernel's sysfs shows what a port's silicon can do, where the board allows one step less.
fn port_may_be_overstated(hop: &Hop) -> bool {
    match (hop.working(), hop.best()) {
        (Some(working), Some(best)) => {
            hop.port_speed_is_doubtful && working.generation + 1 == best.generation
        }
        _ => false,
    }
}
