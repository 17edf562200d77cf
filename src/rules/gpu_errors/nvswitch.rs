//! Fatal errors of NVSwitches, which the driver logs as SXids.

use std::fmt;

use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Culprit, Finding, Scope, Severity, Wording};
use crate::evidence::{Event, EventKind};
use crate::machine::Machine;
use crate::pci::Address;
use crate::rules::shared::folding;
use crate::rules::{gpu_lost, nvlink_down};

/// A switch logs a fatal error when a GPU or a link to it goes.
const CAUSES: [&str; 2] = [gpu_lost::RULE.name, nvlink_down::RULE.name];

struct Logged<'a>(&'a Event);

impl fmt::Display for Logged<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" ({})", self.0.text, self.0.origin)
    }
}

struct SwitchErrors<'a> {
    logged: Vec<Logged<'a>>,
}

impl SwitchErrors<'_> {
    fn switches(&self) -> Vec<Address> {
        let by_switch = grouped(&self.logged, |logged| logged.0.address);
        by_switch.iter().map(|alike| alike[0].0.address).collect()
    }
}

impl<'a> Finding<'a> for SwitchErrors<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let gpus = context.gpus().filter(|gpu| gpu.has_cuda());
        Blame::devices(Severity::Warning, Scope::Hardware, gpus)
            .caused_by(Culprit::Ports(self.switches()))
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let switches = self.switches();
        let noun = words::by_count(switches.len(), "NVSwitch", "NVSwitches");
        Wording {
            message: format!("{noun} {} logged a fatal error", words::listed(switches)),
            cost: "Jobs that use NVLink may have died or hung, and may again.".into(),
            fix: "Save nvidia-bug-report and the fabric manager's log, then reboot. If it recurs, \
                give both to the vendor."
                .into(),
            confirm: "sudo dmesg | grep SXid".into(),
            seen: self.logged.iter().map(Logged::to_string).collect(),
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(machine: &'a Machine, checks: &mut Checks<'a>) {
    if !has_failed(machine) {
        return;
    }
    let mut gpus = machine.gpus().iter();
    match gpus.find_map(|gpu| folding::finding_on(checks, &CAUSES, gpu)) {
        Some(index) => {
            for logged in fatal_errors(machine) {
                folding::add_fact(checks, index, logged);
            }
        }
        None => checks.found(SwitchErrors {
            logged: fatal_errors(machine).collect(),
        }),
    }
}

pub(super) fn has_failed(machine: &Machine) -> bool {
    fatal_errors(machine).next().is_some()
}

fn fatal_errors(machine: &Machine) -> impl Iterator<Item = Logged<'_>> {
    const MOST_SHOWN: usize = 12;
    let events = machine.evidence.events.iter();
    events
        .filter(|event| matches!(event.kind, EventKind::FatalSxid(_)) && !event.earlier)
        .take(MOST_SHOWN)
        .map(Logged)
}
