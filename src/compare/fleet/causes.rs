//! Gathers the hosts that have one thing wrong with them, so that it is told once.

use serde::Serialize;

use super::host_ranges;
use super::member::{Fault, Member};
use crate::base::{Text, grouped};
use crate::checks::Severity;
use crate::compare::difference::Difference;
use crate::pci::Address;

/// One cause, with all hosts that have it.
#[derive(Debug, Serialize)]
pub(crate) struct Cause {
    pub hosts: String,
    pub count: usize,
    /// The rule that fires on these hosts, if one does.
    pub rule: Option<Text>,
    pub severity: Option<Severity>,
    pub what: Text,
}

/// One reason for an inconclusive verdict, with all hosts that have it.
#[derive(Debug, Serialize)]
pub(crate) struct Doubt {
    pub hosts: String,
    pub count: usize,
    pub why: Text,
}

/// A machine with the ways in which it differs from most of its group.
pub(super) struct Compared<'a> {
    pub member: &'a Member,
    pub differences: Vec<Difference>,
}

/// What differs from the group, then the faults that no difference tells.
pub(super) fn in_group(group: &[Compared]) -> Vec<Cause> {
    let mut differences = Vec::new();
    let mut untold_faults = Vec::new();
    for host in group {
        let name = &*host.member.name;
        let faults = &host.member.faults;
        let mut is_told = vec![false; faults.len()];
        for difference in &host.differences {
            let index = faults.iter().position(|fault| tells(difference, fault));
            if let Some(index) = index {
                is_told[index] = true;
            }
            differences.push(HostDifference {
                host: name,
                difference,
                fault: index.map(|index| &faults[index]),
            });
        }
        for (fault, is_told) in faults.iter().zip(is_told) {
            if !is_told {
                untold_faults.push(HostFault { host: name, fault });
            }
        }
    }

    let mut causes = Vec::new();
    for same in grouped(differences, HostDifference::key) {
        causes.push(Cause::of_difference(&same));
    }
    for same in grouped(untold_faults, HostFault::key) {
        causes.push(Cause::of_fault(&same));
    }
    causes
}

pub(super) fn doubts(members: &[Member]) -> Vec<Doubt> {
    let mut blockers = Vec::new();
    for member in members {
        for why in &member.blockers {
            let host = &*member.name;
            blockers.push(HostBlocker { host, why });
        }
    }
    let doubts = grouped(blockers, |blocker| blocker.why)
        .into_iter()
        .map(|same| Doubt {
            hosts: host_ranges::fold(same.iter().map(|blocker| blocker.host)),
            count: same.len(),
            why: same[0].why.clone(),
        });
    doubts.collect()
}

/// Whether the difference is what the fault's rule found.
fn tells(difference: &Difference, fault: &Fault) -> bool {
    let part = &difference.part;
    let is_same_place = part.is_whole_machine()
        || part
            .addresses
            .iter()
            .any(|address| fault.devices.contains(address));
    difference.is_worse && is_same_place && difference.aspect.is_judged_by(&fault.rule)
}

struct HostBlocker<'a> {
    host: &'a str,
    why: &'a Text,
}

struct HostDifference<'a> {
    host: &'a str,
    difference: &'a Difference,
    fault: Option<&'a Fault>,
}

struct HostFault<'a> {
    host: &'a str,
    fault: &'a Fault,
}

/// What hosts must share for their trouble to be one cause.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum CauseKey<'a> {
    Value {
        what: &'a Text,
        found: &'a Text,
        rule: Option<&'a Text>,
    },
    /// Slow rates differ a little from host to host, and are one cause all the same.
    Rate {
        what: &'a Text,
        rule: Option<&'a Text>,
    },
    FaultOfDevices {
        rule: &'a Text,
        devices: &'a [Address],
    },
    FaultOfMachine {
        rule: &'a Text,
        message: &'a Text,
    },
}

impl<'a> HostDifference<'a> {
    fn key(&self) -> CauseKey<'a> {
        let Difference { what, found, .. } = self.difference;
        let rule = self.fault.map(|fault| &fault.rule);
        if self.difference.aspect.is_rate() {
            CauseKey::Rate { what, rule }
        } else {
            CauseKey::Value { what, found, rule }
        }
    }
}

impl<'a> HostFault<'a> {
    fn key(&self) -> CauseKey<'a> {
        let Fault {
            rule,
            devices,
            message,
            ..
        } = self.fault;
        if devices.is_empty() {
            CauseKey::FaultOfMachine { rule, message }
        } else {
            CauseKey::FaultOfDevices { rule, devices }
        }
    }
}

impl Cause {
    fn of_difference(same: &[HostDifference]) -> Self {
        let first = &same[0];
        let Difference {
            what,
            found,
            reference,
            ..
        } = first.difference;
        let is_exact = same.iter().all(|other| other.difference.found == *found);
        let about = if is_exact { "" } else { "about " };
        Self {
            hosts: host_ranges::fold(same.iter().map(|other| other.host)),
            count: same.len(),
            rule: first.fault.map(|fault| fault.rule.clone()),
            severity: first.fault.map(|fault| fault.severity),
            what: format!("{what}: {about}{found}, where peers have {reference}").into(),
        }
    }

    fn of_fault(same: &[HostFault]) -> Self {
        let fault = same[0].fault;
        Self {
            hosts: host_ranges::fold(same.iter().map(|other| other.host)),
            count: same.len(),
            rule: Some(fault.rule.clone()),
            severity: Some(fault.severity),
            what: fault.message.clone(),
        }
    }
}
