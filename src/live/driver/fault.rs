//! Why a request to the driver came to nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::evidence::Skip;
use crate::pci::Address;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The driver returned this error.
    #[error("{0}")]
    Failed(Text),
    #[error("no answer from the driver in {} s", .0.as_secs_f32())]
    Hung(Duration),
    /// The worker died, perhaps because of another GPU.
    #[error("the driver crashed the process")]
    Died,
}

impl Fault {
    /// The record that `what` was not checked on a GPU.
    pub(crate) fn into_skip(self, gpu: Address, what: &str) -> Skip {
        match self {
            Self::Refused(refusal) => refusal.into_skip(gpu, what),
            other => Refusal::unfinished(other.to_string()).into_skip(gpu, what),
        }
    }
}

/// Circumstances forbid a probe, and the GPU is not known to be at fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{why}")]
pub(crate) struct Refusal {
    why: Text,
    /// What to do so that the probe can run.
    how: Text,
    blocks_pass: bool,
}

impl Refusal {
    /// Usual on a healthy machine, as when a GPU is busy. The verdict can still be a pass.
    pub(crate) fn expected(why: impl Into<Text>, how: &str) -> Self {
        Self {
            why: why.into(),
            how: how.into(),
            blocks_pass: false,
        }
    }

    /// The probe should have been possible, so the verdict cannot be a pass.
    pub(crate) fn unexpected(why: impl Into<Text>, how: &str) -> Self {
        Self {
            why: why.into(),
            how: how.into(),
            blocks_pass: true,
        }
    }

    /// The driver failed, but not often enough to blame the GPU.
    pub(crate) fn unfinished(why: String) -> Self {
        Self::unexpected(why, "see dmesg, and run again")
    }

    /// The record that `what` was not checked on a GPU.
    pub(crate) fn into_skip(self, gpu: Address, what: &str) -> Skip {
        Skip {
            gpu,
            what: what.into(),
            why: self.why,
            how: self.how,
            owed: self.blocks_pass,
        }
    }
}
