//! One check, as the JSON has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::checks::{Answer, Check};
use crate::machine::Machine;
use crate::pci::Address;

/// A rule's answer.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    /// The evidence shows nothing to repair.
    Verified,
    /// The rule raised a warning or an error.
    Failed,
    /// Evidence is missing.
    Unknown,
}

impl CheckResult {
    pub(crate) const ALL: [Self; 3] = [Self::Verified, Self::Failed, Self::Unknown];

    /// As the JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }
}

/// One rule's answer for one subject: a GPU, a NIC, a hop, a job or the whole machine.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckSummary {
    /// The rule's name, such as `link-width`.
    pub rule: Text,
    /// The answer.
    pub result: CheckResult,
    /// The subject. For a hop, the ends that are visible, and for the whole machine none.
    pub devices: Vec<Address>,
    /// The numbers of the GPUs that the subject bears on.
    pub gpus: Vec<u32>,
    /// The evidence that verifies it, or what is missing. Null where its finding says that.
    pub detail: Option<Text>,
    /// Its place in `findings`. A failed check has a finding, and any other may have a note.
    pub finding: Option<usize>,
    /// Whether it is unknown in a way that rules out a pass.
    pub blocks_pass: bool,
}

impl CheckSummary {
    pub(super) fn new(machine: &Machine, check: &Check) -> Self {
        let (result, detail) = match &check.answer {
            Answer::Verified(evidence) => (CheckResult::Verified, &**evidence),
            Answer::Noted => (CheckResult::Verified, ""),
            Answer::Failed => (CheckResult::Failed, ""),
            Answer::Unknown(gap) => (CheckResult::Unknown, &*gap.why),
        };
        Self {
            rule: check.rule.into(),
            result,
            devices: check.subject.addresses(),
            gpus: check.subject.gpus(machine).map(|gpu| gpu.index).collect(),
            detail: (!detail.is_empty()).then(|| detail.into()),
            finding: check.finding,
            blocks_pass: check.blocker().is_some(),
        }
    }
}
