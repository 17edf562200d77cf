//! What other tools say of two GPUs, apart from the rate of their peer copies.

use super::gpu::GpuKey;
use super::origin::Origin;

#[derive(Clone, Debug)]
pub(crate) struct PairReport {
    pub from: GpuKey,
    pub to: GpuKey,
    pub fact: PairFact,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PairFact {
    Access(PeerAccess),
    /// The rate of a copy through the host's memory, with peer access turned off.
    Staged {
        gb_s: f64,
    },
    DataIntact,
    DataChanged,
}

/// Whether one GPU can reach another's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PeerAccess {
    Granted,
    Denied(Denial),
}

/// Why the driver offers no peer access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Denial {
    Unstated,
    Chipset,
    Gpu,
    Topology,
    /// By a parameter of the driver.
    TurnedOff,
}
