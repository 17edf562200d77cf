//! What the rules about links have in common.

use super::draft::lspci;
use super::{Case, Outcome};
use crate::assessment::{Assessment, FAULTY_SHARE};
use crate::base::{grouped, words};
use crate::diagnosis::{Finding, Scope, Severity};
use crate::machine::{Endpoint, Hop, Machine, labels};
use crate::pci::Link;
use crate::pci::models::Form;

pub const LINK_LINES: &str = "LnkCap|LnkSta";

/// What to do about a bad contact, in terms that fit the hardware.
pub fn reseat(machine: &Machine, hop: &Hop) -> String {
    let is_module =
        |endpoint: &Endpoint| matches!(endpoint.model.form, Form::Module | Form::Coherent);
    if machine.is_guest {
        "Only the host can see or change this link. Send `gputopo report` to whoever runs it."
            .into()
    } else if machine.is_laptop {
        "Nothing here can be reseated. Check again on mains power, then update the firmware.".into()
    } else if machine.served(hop).any(is_module) {
        "Do not reseat the module. Save a capture, cut the power fully, and open a case with the vendor if the fault returns.".into()
    } else {
        let place = hop
            .slot
            .as_ref()
            .map_or(format!("at {}", hop.device), |slot| format!("in {slot}"));
        let part = if machine.owner(hop).is_some() {
            "card or riser"
        } else {
            "card, riser or cable"
        };
        format!(
            "Power off and reseat the {part} {place}. If the fault returns, swap cards to see whether it follows."
        )
    }
}

/// What to do about a GPU whose fault may be its own or its link's.
pub fn reseat_gpu(machine: &Machine, gpu: &Endpoint) -> String {
    let unknown =
        || "Cut the power fully, and open a case with the vendor if the fault returns.".into();
    machine
        .own_hop(gpu)
        .filter(|hop| machine.owner(hop).is_some())
        .map_or_else(unknown, |hop| reseat(machine, hop))
}

/// What the devices behind some links lose when those run as `actual` and not as `possible`.
pub fn loss(case: &Case, hops: &[&Hop], actual: Link, possible: Link) -> String {
    let served = labels(hops.iter().flat_map(|hop| case.machine.served(hop)));
    let (actual, possible) = (actual.gb_s(), possible.gb_s());
    format!(
        "At most {actual:.1} GB/s instead of {possible:.1} ({}) for {served}.",
        words::percent(actual, possible)
    )
}

/// Measurements that the links account for.
pub fn measured_behind(case: &Case, hops: &[&Hop]) -> Vec<String> {
    let describe = |at: &Assessment| {
        let (rates, link) = (at.shown(), case.machine.limit(at.gpu)?.1);
        let source = rates
            .slowest()?
            .pasted
            .as_ref()
            .map(|origin| format!(" ({origin})"))
            .unwrap_or_default();
        let fits = at.share(rates.slowest()?)? >= FAULTY_SHARE;
        let verdict = if fits {
            "which is what"
        } else {
            "which is less than even"
        };
        Some(format!(
            "{} measured {rates}{source}, {verdict} {link} allows",
            at.gpu.label()
        ))
    };
    let gpus = hops
        .iter()
        .flat_map(|hop| case.machine.served(hop))
        .filter(|endpoint| endpoint.is_gpu());
    gpus.filter_map(|gpu| describe(&case.assessments[gpu.id]))
        .collect()
}

/// "the link of GPU 0 runs", "the links of GPUs 0-2 run".
pub fn subject(machine: &Machine, hops: &[&Hop], [singular, plural]: [&str; 2]) -> String {
    match hops {
        [hop] => format!("{} {singular}", machine.hop_name(hop)),
        _ => format!(
            "the links of {} {plural}",
            labels(hops.iter().flat_map(|hop| machine.served(hop)))
        ),
    }
}

fn severity(machine: &Machine, hop: &Hop, trait_of: fn(Link) -> u8) -> Severity {
    let Some(owner) = machine.owner(hop).filter(|_| machine.is_guest) else {
        return if hop.has_both_ends() {
            Severity::Error
        } else {
            Severity::Warning
        };
    };
    // Clouds give GPUs fewer lanes on purpose, but they give like GPUs the same.
    let value = |endpoint: &Endpoint| machine.own_hop(endpoint)?.working().map(trait_of);
    let is_bettered = machine
        .endpoints
        .iter()
        .any(|other| other.is_like(owner) && value(other) > value(owner));
    if is_bettered {
        Severity::Warning
    } else {
        Severity::Note
    }
}

/// One respect in which a link can train below what it supports.
pub struct Shortfall {
    pub trait_of: fn(Link) -> u8,
    pub prefix: &'static str,
}

impl Shortfall {
    /// Reports each link once. Those of a guest that are alike share a note.
    pub fn report<'a>(
        &self,
        case: &Case<'a>,
        outcome: &mut Outcome,
        hops: impl Iterator<Item = &'a Hop>,
        finish: impl Fn(&Hop, Finding) -> Finding,
    ) {
        let judged = hops.filter_map(|hop| {
            Some((
                hop,
                severity(case.machine, hop, self.trait_of),
                hop.working()?,
                hop.best()?,
            ))
        });
        for group in grouped(judged, |&(hop, severity, working, best)| {
            (
                (severity != Severity::Note).then_some(hop.id),
                working,
                best,
            )
        }) {
            let (hop, severity, working, best) = group[0];
            let hops: Vec<&Hop> = group.iter().map(|entry| entry.0).collect();
            outcome.find(finish(
                hop,
                self.finding(case, &hops, severity, working, best),
            ));
        }
    }

    fn finding<'a>(
        &self,
        case: &Case<'a>,
        hops: &[&'a Hop],
        severity: Severity,
        working: Link,
        best: Link,
    ) -> Finding {
        let (machine, hop) = (case.machine, hops[0]);
        let value = |link| format!("{}{}", self.prefix, (self.trait_of)(link));
        let support = match (hop.port_supports, hop.device_supports) {
            (Some(_), Some(_)) => format!("both ends support {}", value(best)),
            (Some(_), None) => format!(
                "its port supports {}, and the other end was not seen",
                value(best)
            ),
            _ if machine.is_guest => format!(
                "the device supports {}, and the host's end is hidden",
                value(best)
            ),
            _ => format!("it supports {}, and its port was not seen", value(best)),
        };
        let mut cost = loss(case, hops, working, best);
        let looks_fine =
            |gpu: &Endpoint| machine.own_hop(gpu).is_some_and(|own| !own.is_degraded());
        if machine.served(hop).filter(|at| at.is_gpu()).any(looks_fine) {
            cost.push_str(" The GPUs' own links are in order, so nvidia-smi looks normal.");
        }
        let mut fix = reseat(machine, hop);
        if !hop.has_both_ends() && !machine.is_guest {
            fix = format!(
                "First see, with the whole of `sudo lspci -vv`, whether the slot is built that way. {fix}"
            );
        }
        let read = hops.iter().filter_map(|hop| {
            hop.reading
                .as_ref()
                .map(|at| format!("{} reads {} ({})", hop.device, at.link, at.origin))
        });
        case.link_finding(
            severity,
            Scope::Hardware,
            hops,
            format!(
                "{} at {}; {support}",
                subject(machine, hops, ["runs", "run"]),
                value(working)
            ),
        )
        .costing(cost)
        .fixed_by(fix)
        .confirmed_by(lspci(hop.device, LINK_LINES))
        .citing(read)
        .citing(measured_behind(case, hops))
    }
}
