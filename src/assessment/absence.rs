//! Why NVIDIA's driver works, and does not list a GPU that is on the bus.

use crate::evidence::Trouble;
use crate::machine::{Endpoint, Machine};
use crate::vendor::nvidia;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Absence {
    /// The site has given it to another kernel driver.
    OtherDriver,
    /// The driver has it, and this container was not given it or else it does not start.
    MaybeWithheld,
    /// No kernel driver has it, which a container cannot cause.
    Unbound,
    /// The driver has it, and nothing here hides it.
    Unlisted,
}

impl Absence {
    pub(crate) fn of(machine: &Machine, gpu: &Endpoint) -> Option<Self> {
        if gpu.record.trouble != Some(Trouble::NotFound) {
            return None;
        }
        let is_container = machine.evidence.host.container == Some(true);
        Some(match machine.function(gpu.address)?.driver.as_deref() {
            None => Self::Unbound,
            Some(nvidia::driver::NAME) if is_container => Self::MaybeWithheld,
            Some(nvidia::driver::NAME) => Self::Unlisted,
            Some(_) => Self::OtherDriver,
        })
    }

    /// Whether the driver should have listed it.
    pub(crate) fn is_unexplained(self) -> bool {
        matches!(self, Self::Unbound | Self::Unlisted)
    }
}
