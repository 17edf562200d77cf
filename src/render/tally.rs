//! The list of checks, counted by rule.

use crate::base::grouped;
use crate::diagnosis::{CheckResult, CheckSummary};

/// All of one rule's checks.
pub(super) struct Tally<'a> {
    pub rule: &'a str,
    checks: Vec<&'a CheckSummary>,
}

impl<'a> Tally<'a> {
    /// In the order of the rules. A rule that applies to nothing on the machine has none.
    pub(super) fn by_rule(checks: &'a [CheckSummary]) -> Vec<Self> {
        let groups = grouped(checks, |check| &check.rule);
        groups
            .into_iter()
            .map(|checks| Self {
                rule: &checks[0].rule,
                checks,
            })
            .collect()
    }

    pub(super) fn count(&self, result: CheckResult) -> usize {
        let checks = self.checks.iter();
        checks.filter(|check| check.result == result).count()
    }
}
