use super::rule::Rule;
use super::shared::{commands, links};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Subject, Wording};
use crate::evidence::{CounterKind, Event, EventKind, Growth};
use crate::machine::{Hop, Machine};
use crate::pci::{Address, Link};
use crate::thresholds::{ERRORS_PER_MINUTE, LEAST_STORM_PER_MINUTE, SURE_STORM_PER_MINUTE};

pub(super) const RULE: Rule = Rule {
    name: "link-errors",
    severity: "warning",
    summary: "A link's error counters are growing, or the kernel log shows a storm of errors on it.",
    meaning: "A marginal link resends packets, which costs bandwidth and often comes before a lost \
        GPU. Totals since boot prove nothing, since healthy links collect some while they train. \
        The allowance is DCGM's: GT/s x 0.06 x lanes a minute, and a shorter probe gets a whole \
        minute's. Where firmware owns AER the kernel's counters stay at zero, and the errors are \
        in the BMC's log.",
    fix: "Reseat the card, riser or cable. If the errors stay, try the link one generation lower \
        and tell the vendor.",
    confirm: "nvidia-smi -q | grep Replays; cat /sys/bus/pci/devices/ADDRESS/aer_dev_correctable",
    topic: None,
    check,
};

struct LinkErrors<'a> {
    hop: &'a Hop,
    /// The counters that grew by more than the link's allowance.
    counters: Vec<&'a Growth>,
    storms: Vec<&'a Event>,
}

impl<'a> Finding<'a> for LinkErrors<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::links(
            Severity::Warning,
            Scope::Hardware,
            context.machine,
            &[self.hop],
        )
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let mut seen = Vec::new();
        for growth in &self.counters {
            seen.push(format!(
                "{} new {} on {} in {:.1} s; {:.0} are allowed",
                increase(growth),
                growth.counter,
                growth.device,
                growth.seconds,
                allowance(self.hop, growth.seconds)
            ));
        }
        for storm in &self.storms {
            seen.push(format!(
                "{} bus errors logged for {}, {} in one minute ({})",
                storm.count, storm.address, storm.busiest_minute, storm.origin
            ));
        }
        let counter = commands::sysfs_file(self.hop.device, "aer_dev_correctable");
        Wording {
            message: format!("{} is throwing errors", context.machine.hop_name(self.hop)),
            cost: "Packets are sent again, and the link may drop in speed or fail.".into(),
            fix: links::reseat(context.machine, self.hop).into(),
            confirm: format!("nvidia-smi -q | grep Replays; {counter}"),
            seen,
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    for hop in context.hops() {
        check_hop(machine, checks, hop);
    }
    for storm in unplaced_storms(machine) {
        let gap = Gap::new(
            format!(
                "The {} bus errors logged for {} ({})",
                storm.count, storm.address, storm.origin
            ),
            "the evidence does not say whether that is on a GPU's path",
            "add `sudo lspci -vvv`",
        );
        checks.unknown(Subject::Machine, gap);
    }
    if let Some(why) = why_aer_is_blind(machine) {
        let gap = Gap::new(
            "AER errors",
            why,
            "read the BMC's event log: ipmitool sel elist",
        );
        checks.unknown(Subject::Machine, gap);
    }
}

fn check_hop<'a>(machine: &'a Machine, checks: &mut Checks<'a>, hop: &'a Hop) {
    let all_counters = machine.evidence.probes.counters.iter();
    let mut counters: Vec<&Growth> = all_counters
        .filter(|growth| touches(machine, hop, growth.device))
        .collect();
    let was_watched = !counters.is_empty();
    counters.retain(|growth| increase(growth) as f64 > allowance(hop, growth.seconds));

    let storm_per_minute =
        allowance(hop, 60.0).clamp(LEAST_STORM_PER_MINUTE, SURE_STORM_PER_MINUTE);
    let storms: Vec<&Event> = bus_errors(machine)
        .filter(|event| event.busiest_minute as f64 > storm_per_minute)
        .filter(|event| touches(machine, hop, event.address))
        .collect();

    if !counters.is_empty() || !storms.is_empty() {
        checks.found(LinkErrors {
            hop,
            counters,
            storms,
        });
    } else if was_watched {
        checks.verified(
            hop,
            "its error counters stayed within their allowance while copies ran",
        );
    } else if hop.is_judged() && machine.measurements.is_empty() {
        checks.unknown(hop, Gap::told_elsewhere("no copy ran over it"));
    } else if hop.is_judged() {
        checks.unknown(
            hop,
            Gap::minor("its error counters were not read while copies ran"),
        );
    }
}

fn increase(growth: &Growth) -> u64 {
    growth.after.saturating_sub(growth.before)
}

/// The errors that a healthy link may have in this time, or in a minute if that is longer.
fn allowance(hop: &Hop, seconds: f64) -> f64 {
    const FASTEST_COMMON_LINK: Link = Link {
        generation: 5,
        width: 16,
    };
    let link = hop.best().or(hop.state()).unwrap_or(FASTEST_COMMON_LINK);
    let per_minute = (link.gigatransfers() * ERRORS_PER_MINUTE * f64::from(link.width)).ceil();
    per_minute * (seconds / 60.0).max(1.0)
}

/// Whether a function is at one end of a hop. Errors are logged for whichever function of a card
/// saw them, and a card with a bridge of its own has functions behind the hop's lower end.
fn touches(machine: &Machine, hop: &Hop, function: Address) -> bool {
    let card = function.first_function();
    let owner = machine.owner(hop).and_then(|owner| owner.address);
    hop.port == Some(function)
        || hop.device.first_function() == card
        || owner.map(Address::first_function) == Some(card)
}

fn bus_errors(machine: &Machine) -> impl Iterator<Item = &Event> {
    let events = machine.evidence.events.iter();
    events.filter(|event| event.kind == EventKind::BusError && !event.earlier)
}

/// Storms on a device of which the evidence does not say what lies behind it.
fn unplaced_storms(machine: &Machine) -> Vec<&Event> {
    const MOST: usize = 4;
    if machine.evidence.complete {
        return Vec::new();
    }
    bus_errors(machine)
        .filter(|event| event.busiest_minute as f64 > SURE_STORM_PER_MINUTE)
        .filter(|event| {
            !machine
                .hops
                .iter()
                .any(|hop| touches(machine, hop, event.address))
        })
        .take(MOST)
        .collect()
}

/// Why gputopo's own probes on bare metal could not have seen AER errors.
fn why_aer_is_blind(machine: &Machine) -> Option<&'static str> {
    let evidence = &machine.evidence;
    let was_probed = machine
        .measurements
        .iter()
        .any(|measurement| !measurement.is_pasted());
    if machine.is_guest || !was_probed {
        None
    } else if evidence.host.firmware_owns_aer == Some(true) {
        Some("firmware keeps them to itself")
    } else if evidence
        .probes
        .counters
        .iter()
        .all(|growth| growth.counter != CounterKind::Aer)
    {
        Some("the kernel has no counters for these links")
    } else {
        None
    }
}
