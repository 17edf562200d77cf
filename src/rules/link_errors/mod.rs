mod counters;
mod nvlink;
mod readings;

use std::fmt;

use super::gpu_lost;
use super::rule::Rule;
use super::shared::{commands, folding, links, loss};
use crate::base::{grouped, words};
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::evidence::{CounterKind, Event, EventKind, Growth};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Address;
use crate::thresholds::{LEAST_STORM_PER_MINUTE, SURE_STORM_PER_MINUTE};
use counters::{Excess, allowance};

pub(super) const RULE: Rule = Rule {
    name: "link-errors",
    severity: "warning; note for errors off the known paths of GPUs and NICs",
    summary: "A link's error counters are growing, or the kernel log shows a storm of errors on it, \
        or an uncorrected one.",
    meaning: "A marginal link resends packets, which costs bandwidth and often comes before a lost \
        GPU. Totals since boot prove nothing, since healthy links collect some while they train. \
        The allowance is DCGM's: GT/s x 0.06 x lanes a minute, and a shorter probe gets a whole \
        minute's. It holds for AER and for the GPU's own counters, which a guest can read too and which \
        name the lane; those may grow by 250 more if the link trained again. One uncorrected error counts, unless it was an unsupported request, which \
        software causes on healthy links. Log lines with no times cannot show a storm. \
        Two pasted readings of `nvidia-smi pci -gErrCnt` or `dmon` have no times either, so a \
        counter must grow by more than 250, or be one of uncorrected errors. \
        An NVLink may have 100 corrected errors a minute, or 250 between two pasted readings of \
        `nvidia-smi nvlink -e`, and no recovery or lost packet. \
        Where firmware owns AER the kernel's counters stay at zero, and the errors are \
        in the BMC's log.",
    fix: "Reseat the card, riser or cable. If the errors stay, try the link one generation lower \
        and tell the vendor.",
    confirm: "nvidia-smi -q | grep Replays; cat /sys/bus/pci/devices/ADDRESS/aer_dev_correctable",
    topic: None,
    check,
};

/// A kind of error that the log has for one function.
#[derive(Clone, Copy)]
struct Logged<'a>(&'a Event);

impl fmt::Display for Logged<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(event) = self;
        let noun = match event.kind {
            EventKind::FatalError => "fatal bus error",
            EventKind::NonFatalError => "uncorrected bus error",
            _ => "bus error",
        };
        let errors = words::counted(event.count as usize, noun);
        write!(f, "{errors} logged for {}", event.address)?;
        if let Some(most) = event.busiest_minute
            && most > 1
        {
            write!(f, ", {most} in one minute")?;
        }
        write!(f, " ({})", event.origin)
    }
}

/// The link that has the errors.
#[derive(Clone, Copy)]
enum Place<'a> {
    Hop(&'a Hop),
    /// The evidence has the device, and nothing of its link.
    Above(&'a Endpoint),
}

struct LinkErrors<'a> {
    place: Place<'a>,
    counters: Vec<Excess<'a>>,
    logged: Vec<Logged<'a>>,
}

impl<'a> Finding<'a> for LinkErrors<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        match self.place {
            Place::Hop(hop) => {
                Blame::links(Severity::Warning, Scope::Hardware, context.machine, &[hop])
            }
            Place::Above(device) => Blame::devices(Severity::Warning, Scope::Hardware, [device]),
        }
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let mut seen = Vec::new();
        for Excess { growth, allowed } in &self.counters {
            seen.push(format!(
                "{} new {} on {} in {:.1} s; {allowed} are allowed",
                growth.increase(),
                growth.counter,
                growth.device,
                growth.seconds,
            ));
        }
        seen.extend(self.logged.iter().map(Logged::to_string));
        let (link, fix, device) = match self.place {
            Place::Hop(hop) => (
                machine.hop_name(hop),
                links::reseat(machine, hop),
                hop.device,
            ),
            Place::Above(device) => (
                format!("the link of {}", device.label()),
                RULE.fix.into(),
                device.address,
            ),
        };
        let is_uncorrected = self.logged.iter().any(|logged| logged.is_uncorrected());
        let (cost, counters) = if is_uncorrected {
            (
                "Transfers were lost, and the link may fail.",
                "aer_dev_*fatal",
            )
        } else {
            (
                "Packets are sent again, and the link may drop in speed or fail.",
                "aer_dev_correctable",
            )
        };
        let counters = commands::sysfs_file(device, counters);
        let has_own_counters = self.counters.iter().any(Excess::is_gpus_own);
        Wording {
            message: format!("{link} is throwing errors{}", self.on_lanes()),
            cost: cost.into(),
            fix: fix.into(),
            confirm: if has_own_counters {
                readings::CONFIRM.into()
            } else {
                format!("{}; {counters}", commands::replays(machine))
            },
            seen,
            ..Wording::default()
        }
    }
}

impl LinkErrors<'_> {
    /// Errors on a few lanes point to their contacts, and on many to nothing in particular.
    fn on_lanes(&self) -> String {
        const MOST_NAMED: usize = 4;
        let lanes: Vec<u8> = self.counters.iter().filter_map(Excess::lane).collect();
        if lanes.is_empty() || lanes.len() > MOST_NAMED {
            return String::new();
        }
        let noun = words::by_count(lanes.len(), "lane", "lanes");
        format!(" on {noun} {}", words::listed(lanes))
    }
}

impl Logged<'_> {
    fn is_uncorrected(self) -> bool {
        self.0.kind != EventKind::BusError
    }
}

/// Errors on functions that are on no known path of a GPU or NIC.
struct Unplaced<'a> {
    logged: Vec<Logged<'a>>,
}

impl Unplaced<'_> {
    fn addresses(&self) -> Vec<Address> {
        let by_address = grouped(&self.logged, |logged| logged.0.address);
        by_address.iter().map(|alike| alike[0].0.address).collect()
    }
}

impl<'a> Finding<'a> for Unplaced<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Hardware, [])
            .caused_by(Culprit::Ports(self.addresses()))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        const MOST_SHOWN: usize = 12;
        let addresses = words::listed(self.addresses());
        let cost = if context.machine.evidence.complete {
            "They cost the GPUs nothing."
        } else {
            "If a GPU or NIC is there, its link may be failing. Add `sudo lspci -nnvvv` to find out."
        };
        let shown = self.logged.iter().take(MOST_SHOWN);
        Wording {
            message: format!("bus errors were logged for {addresses}, with no known GPU below"),
            cost: cost.into(),
            fix: "Find the device that is there, and reseat it.".into(),
            confirm: "sudo dmesg | grep -E 'AER|Bus Error|Hardware Error'; lspci -tv".into(),
            seen: shown.map(Logged::to_string).collect(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    for hop in context.hops() {
        check_hop(machine, checks, hop);
    }
    for device in context.endpoints().filter(|device| device.path.is_empty()) {
        let on_card = bus_errors(machine).filter(|event| is_on_card(device, event.address));
        let place = Place::Above(device);
        let logged = judge_log(machine, checks, place, on_card.collect());
        if !logged.is_empty() {
            checks.found(LinkErrors {
                place,
                counters: Vec::new(),
                logged,
            });
        }
    }
    readings::check(context, checks);
    nvlink::check(context, checks);
    note_unplaced(machine, checks);
    if let Some(why) = why_aer_is_blind(machine) {
        let gap = Gap::new(
            "AER errors",
            why,
            "read the BMC's event log: ipmitool sel elist",
        );
        checks.unknown(Subject::Machine, gap);
    } else if let Some(gap) = loss::log_gap(machine) {
        checks.unknown(Subject::Machine, gap);
    }
}

fn check_hop<'a>(machine: &'a Machine, checks: &mut Checks<'a>, hop: &'a Hop) {
    let all_counters = machine.evidence.probes.counters.iter();
    let watched: Vec<&Growth> = all_counters
        .filter(|growth| touches(machine, hop, growth.device))
        .collect();
    let counters = counters::excesses(hop, &watched);

    let place = Place::Hop(hop);
    let on_hop = bus_errors(machine).filter(|event| touches(machine, hop, event.address));
    let logged = judge_log(machine, checks, place, on_hop.collect());

    if !counters.is_empty() || !logged.is_empty() {
        checks.found(LinkErrors {
            place,
            counters,
            logged,
        });
    } else if !watched.is_empty() {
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

/// Returns those of a link's logged errors that need a finding of their own.
fn judge_log<'a>(
    machine: &'a Machine,
    checks: &mut Checks<'a>,
    place: Place<'a>,
    events: Vec<&'a Event>,
) -> Vec<Logged<'a>> {
    let storm_per_minute = match place {
        Place::Hop(hop) => {
            allowance(hop, 60.0).clamp(LEAST_STORM_PER_MINUTE, SURE_STORM_PER_MINUTE)
        }
        Place::Above(_) => SURE_STORM_PER_MINUTE,
    };
    let mut alarming = Vec::new();
    for event in events {
        if is_grave(machine, event) {
            match finding_of_loss(machine, checks, place) {
                Some(index) => folding::add_fact(checks, index, Logged(event)),
                None => alarming.push(Logged(event)),
            }
        } else if let Some(most) = event.busiest_minute {
            if most as f64 > storm_per_minute {
                alarming.push(Logged(event));
            }
        } else if event.count as f64 > storm_per_minute {
            let gap = Gap::new(
                format!("The {}", Logged(event)),
                "the lines have no times, so they may be a storm or span months",
                "give the log with its times",
            );
            checks.unknown(Subject::Machine, gap);
        }
    }
    alarming
}

/// Whether one such error is too many.
fn is_grave(machine: &Machine, event: &Event) -> bool {
    if event.kind != EventKind::NonFatalError {
        return event.kind == EventKind::FatalError;
    }
    let events = machine.evidence.events.iter();
    let unsupported_requests: u64 = events
        .filter(|other| other.kind == EventKind::UnsupportedRequest && !other.earlier)
        .filter(|other| other.address == event.address)
        .map(|other| other.count)
        .sum();
    event.count > unsupported_requests
}

/// A GPU that falls off the bus causes uncorrected errors on the links above it.
fn finding_of_loss(machine: &Machine, checks: &Checks, place: Place) -> Option<usize> {
    let below = match place {
        Place::Hop(hop) => machine.served_gpus(hop).collect(),
        Place::Above(device) => vec![device],
    };
    let lost = below.into_iter().find(|gpu| loss::is_lost(machine, gpu))?;
    folding::finding_on(checks, &[gpu_lost::RULE.name], lost)
}

fn note_unplaced<'a>(machine: &'a Machine, checks: &mut Checks<'a>) {
    let logged: Vec<Logged> = bus_errors(machine)
        .filter(|event| !is_placed(machine, event.address))
        .map(Logged)
        .collect();
    if logged.is_empty() {
        return;
    }
    if machine.evidence.complete {
        checks.found(Unplaced { logged });
    } else {
        let gap = Gap::told_elsewhere("the evidence does not say what is below a port with errors");
        checks.found_in_doubt(Unplaced { logged }, gap);
    }
}

/// Whether a function is at one end of a hop. Errors are logged for whichever function of a card
/// saw them, and a card with a bridge of its own has functions behind the hop's lower end.
fn touches(machine: &Machine, hop: &Hop, function: Address) -> bool {
    let card = function.first_function();
    let owner = machine.owner(hop).and_then(|owner| owner.address);
    hop.port == Some(function)
        || hop.device.map(Address::first_function) == Some(card)
        || owner.map(Address::first_function) == Some(card)
}

fn is_on_card(device: &Endpoint, function: Address) -> bool {
    device.address.map(Address::first_function) == Some(function.first_function())
}

fn is_placed(machine: &Machine, function: Address) -> bool {
    let mut hops = machine.hops.iter();
    let mut devices = machine.endpoints.iter();
    hops.any(|hop| touches(machine, hop, function))
        || devices.any(|device| is_on_card(device, function))
}

fn bus_errors(machine: &Machine) -> impl Iterator<Item = &Event> {
    use EventKind::{BusError, FatalError, NonFatalError};
    let events = machine.evidence.events.iter();
    events.filter(|event| {
        matches!(event.kind, BusError | NonFatalError | FatalError) && !event.earlier
    })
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
