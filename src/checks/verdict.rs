use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one word for a machine.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing has failed, and every GPU's way to the host is verified.
    Pass,
    /// The worst finding is a warning.
    Warn,
    /// There is an error.
    Fail,
    /// Nothing has failed, and too little is verified for a pass.
    Inconclusive,
}

impl Verdict {
    /// In the order of their exit codes.
    pub const ALL: [Self; 4] = [Self::Pass, Self::Warn, Self::Fail, Self::Inconclusive];

    /// As the JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
        }
    }

    /// The monitoring plugins' code for it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Warn => 1,
            Self::Fail => 2,
            Self::Inconclusive => 3,
        }
    }
}
