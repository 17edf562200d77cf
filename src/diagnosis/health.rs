//! Whether to take a machine out of service. Only a proven hardware error is a reason to.

use super::finding::FindingSummary;

pub(crate) enum Health<'a> {
    Ok,
    Fail {
        first: &'a FindingSummary,
        /// The number of other proven hardware errors.
        more: usize,
    },
}

impl<'a> Health<'a> {
    pub(super) fn of(findings: &'a [FindingSummary]) -> Self {
        let mut proven = findings
            .iter()
            .filter(|finding| finding.is_proven_hardware_error());
        match proven.next() {
            None => Self::Ok,
            Some(first) => Self::Fail {
                first,
                more: proven.count(),
            },
        }
    }
}
