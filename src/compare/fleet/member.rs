//! What is kept of each machine. A fleet can have ten thousand, so its checks are not.

use crate::base::Text;
use crate::checks::{Severity, Verdict};
use crate::diagnosis::{Diagnosis, FindingSummary, Inventory};
use crate::pci::Address;

pub(crate) struct Member {
    pub name: Text,
    pub(super) machine: Inventory,
    pub(super) verdict: Verdict,
    /// The most severe first.
    pub(super) faults: Vec<Fault>,
    /// Why it is inconclusive. Empty for any other verdict.
    pub(super) blockers: Vec<Text>,
}

/// A finding that counts towards the verdict.
pub(super) struct Fault {
    pub rule: Text,
    pub severity: Severity,
    pub devices: Vec<Address>,
    pub message: Text,
}

impl Member {
    pub(crate) fn new(name: Text, diagnosis: Diagnosis) -> Self {
        let faults = diagnosis.alarms().map(Fault::new).collect();
        let blockers = match diagnosis.verdict {
            Verdict::Inconclusive if diagnosis.blockers.is_empty() => {
                vec!["older JSON gives the reason only under `unchecked`".into()]
            }
            Verdict::Inconclusive => diagnosis.blockers,
            Verdict::Pass | Verdict::Warn | Verdict::Fail => Vec::new(),
        };
        Self {
            name,
            machine: diagnosis.machine,
            verdict: diagnosis.verdict,
            faults,
            blockers,
        }
    }
}

impl Fault {
    fn new(finding: &FindingSummary) -> Self {
        Self {
            rule: finding.rule.clone(),
            severity: finding.severity,
            devices: finding.devices.clone(),
            message: finding.message.clone(),
        }
    }
}
