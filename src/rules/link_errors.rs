use super::links::reseat;
use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::{CounterKind, EventKind};
use crate::machine::{Hop, Machine};
use crate::pci::Address;

pub const RULE: Rule = Rule {
    name: "link-errors",
    severity: "warning",
    summary: "A link's error counters are growing, or the kernel log shows a storm of errors on it.",
    meaning: "A marginal link resends packets, which costs bandwidth and often comes before a lost GPU. Totals since \
        boot prove nothing, since healthy links collect some while they train. The allowance is DCGM's: GT/s x 0.06 x \
        lanes a minute, and a shorter probe gets a whole minute's. Where firmware owns AER the kernel's counters stay \
        at zero, and the errors are in the BMC's log.",
    fix: "Reseat the card, riser or cable. If the errors stay, try the link one generation lower and tell the vendor.",
    confirm: "nvidia-smi -q | grep Replays; cat /sys/bus/pci/devices/ADDRESS/aer_dev_correctable",
    check,
};

/// Whether a function is at one end of a hop. Errors are logged for whichever function of a card saw them.
fn touches(machine: &Machine, hop: &Hop, address: Address) -> bool {
    let is_owner = machine
        .owner(hop)
        .and_then(|owner| owner.address)
        .is_some_and(|own| own.on_bus() == address.on_bus() && own.device == address.device);
    is_owner || hop.port == Some(address) || hop.device.first_function() == address.first_function()
}

fn symptoms(machine: &Machine, hop: &Hop) -> Vec<String> {
    // With no link figures, allow what the fastest common link would get.
    let link = hop.best().or(hop.state()).unwrap_or(crate::pci::Link {
        generation: 5,
        width: 16,
    });
    let per_minute = (link.gigatransfers() * 0.06 * f64::from(link.width)).ceil();
    let counters = machine
        .evidence
        .probes
        .counters
        .iter()
        .filter(|growth| touches(machine, hop, growth.device));
    let grown = counters.filter_map(|growth| {
        let (grew, allowed) = (
            growth.after.saturating_sub(growth.before),
            per_minute * (growth.seconds / 60.0).max(1.0),
        );
        let (counter, device, seconds) = (growth.counter, growth.device, growth.seconds);
        (grew as f64 > allowed).then(|| {
            format!("{grew} new {counter} on {device} in {seconds:.1} s; {allowed:.0} are allowed")
        })
    });
    // The kernel logs at most about two errors a second.
    let storm = per_minute.clamp(10.0, 30.0);
    let logged = machine
        .evidence
        .events
        .iter()
        .filter(|event| event.kind == EventKind::BusError && !event.earlier);
    let storms = logged
        .filter(|event| event.busiest_minute as f64 > storm && touches(machine, hop, event.address))
        .map(|event| {
            format!(
                "{} bus errors logged for {}, {} in one minute ({})",
                event.count, event.address, event.busiest_minute, event.origin
            )
        });
    grown.chain(storms).collect()
}

fn check(case: &Case, outcome: &mut Outcome) {
    let (machine, evidence) = (case.machine, &case.machine.evidence);
    for hop in case.hops() {
        let symptoms = symptoms(machine, hop);
        if !symptoms.is_empty() {
            outcome.find(
                case.link_finding(
                    Severity::Warning,
                    Scope::Hardware,
                    &[hop],
                    format!("{} is throwing errors", machine.hop_name(hop)),
                )
                .costing("Packets are sent again, and the link may drop in speed or fail.")
                .fixed_by(reseat(machine, hop))
                .confirmed_by(RULE.confirm.replace("ADDRESS", &hop.device.to_string()))
                .citing(symptoms),
            );
        }
    }

    let is_placed = |address| {
        machine
            .hops
            .iter()
            .any(|hop| touches(machine, hop, address))
    };
    let storms = evidence
        .events
        .iter()
        .filter(|event| event.kind == EventKind::BusError && event.busiest_minute > 30);
    for event in storms
        .filter(|event| !evidence.complete && !is_placed(event.address))
        .take(4)
    {
        let what = format!(
            "The {} bus errors logged for {} ({})",
            event.count, event.address, event.origin
        );
        outcome.cannot_check(
            what,
            "the evidence does not say whether that is on a GPU's path",
            "add `sudo lspci -vvv`",
        );
    }
    if evidence
        .probes
        .measurements
        .iter()
        .any(|figure| figure.pasted.is_none())
        && !machine.is_guest
    {
        if evidence.host.firmware_owns_aer == Some(true) {
            outcome.cannot_check(
                "AER errors",
                "firmware keeps them to itself",
                "read the BMC's event log: ipmitool sel elist",
            );
        } else if !evidence
            .probes
            .counters
            .iter()
            .any(|growth| growth.counter == CounterKind::Aer)
        {
            outcome.cannot_check(
                "AER errors",
                "the kernel has no counters for these links",
                "read the BMC's event log: ipmitool sel elist",
            );
        }
    }
}
