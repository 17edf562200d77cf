//! What changed between two machines, or two days.

mod answers;
mod card_swap;
mod failures;

use serde::Serialize;

use super::align::align;
use super::aspect::Aspect;
use super::difference::{Difference, differences};
use super::facts::Facts;
use crate::base::Text;
use crate::checks::Verdict;
use crate::diagnosis::{Diagnosis, Inventory};
use crate::pci::Address;
pub(crate) use failures::{Failure, Failures};

#[derive(Debug, Serialize)]
pub(crate) struct Diff {
    /// What a card swap showed comes first, then what got worse.
    pub changes: Vec<Change>,
    pub verdict: Verdicts,
    /// What became of each failed check. Unlike `changes`, it leaves out none that a fact tells.
    #[serde(rename = "findings")]
    pub failures: Failures,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Verdicts {
    pub before: Verdict,
    pub after: Verdict,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    pub devices: Vec<Address>,
    pub what: Text,
    pub before: Text,
    pub after: Text,
    pub worse: bool,
    /// `None` for a change that is not of a fact: a check's answer, or what a card swap showed.
    #[serde(skip)]
    aspect: Option<Aspect>,
}

impl Change {
    /// Two machines never share these, so they matter only between two days of one machine.
    pub(crate) fn is_serial_number(&self) -> bool {
        self.aspect == Some(Aspect::Serial)
    }
}

/// One side of the comparison.
#[derive(Clone, Copy)]
struct Side<'a> {
    diagnosis: &'a Diagnosis,
    /// The diagnosis's machine, with the names of places that both sides share.
    machine: &'a Inventory,
}

impl Diff {
    pub(crate) fn new(old: &Diagnosis, new: &Diagnosis) -> Self {
        let mut aligned = new.machine.clone();
        align(&mut aligned, &old.machine);
        let old = Side {
            diagnosis: old,
            machine: &old.machine,
        };
        let new = Side {
            diagnosis: new,
            machine: &aligned,
        };

        let differences = differences(
            &Facts::with_serial_numbers(old.machine),
            &Facts::with_serial_numbers(new.machine),
        );
        let checks = failures::compare(old, new, &differences);

        let mut others = checks.changes;
        others.extend(changes_of_facts(differences));
        others.sort_by_key(|change| !change.worse);
        let mut changes = card_swap::outcomes(old, new, &checks.failures);
        changes.extend(others);

        Self {
            changes,
            verdict: Verdicts {
                before: old.diagnosis.verdict,
                after: new.diagnosis.verdict,
            },
            failures: checks.failures,
        }
    }

    pub(crate) fn is_worse(&self) -> bool {
        self.changes.iter().any(|change| change.worse)
    }
}

fn changes_of_facts(differences: Vec<Difference>) -> Vec<Change> {
    const WITH_DRIVER: &str = "fell together with the driver change, on unchanged links";
    let has_new_driver = differences
        .iter()
        .any(|difference| difference.aspect.is_driver_version());

    let mut changes = Vec::new();
    for difference in differences {
        let what = if has_new_driver && difference.is_unexplained_slowdown() {
            format!("{} ({WITH_DRIVER})", difference.what).into()
        } else {
            difference.what
        };
        changes.push(Change {
            devices: difference.part.addresses.clone(),
            what,
            before: difference.reference,
            after: difference.found,
            worse: difference.is_worse,
            aspect: Some(difference.aspect),
        });
    }
    changes
}
