//! The xGMI links of an AMD GPU. The GPUs that they join, directly or not, are a hive.

use std::collections::BTreeMap;

use super::gpu::GpuKey;
use super::origin::Origin;

#[derive(Clone, Debug, Default)]
pub(crate) struct Xgmi {
    pub hive: Option<Hive>,
    pub ports: Option<XgmiPorts>,
}

/// The other GPUs that one GPU reaches over xGMI.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hive {
    /// Each with the line rate of one link to it, where the source gives that.
    pub peers: BTreeMap<GpuKey, Option<f64>>,
    /// It may have more peers than the source shows, as in a container.
    pub is_partial: bool,
    pub origin: Origin,
}

/// A port that is disabled has no link by design, and is neither.
#[derive(Clone, Debug)]
pub(crate) struct XgmiPorts {
    pub up: usize,
    pub down: usize,
    pub origin: Origin,
}

impl Xgmi {
    /// Of two readings, the one that shows trouble stands.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.hive = [self.hive.take(), other.hive]
            .into_iter()
            .flatten()
            .min_by_key(|hive| (hive.is_partial, hive.peers.len()));
        self.ports = [self.ports.take(), other.ports]
            .into_iter()
            .flatten()
            .max_by_key(|ports| (ports.down, ports.up));
    }

    pub(crate) fn is_known(&self) -> bool {
        self.hive.is_some() || self.ports.is_some()
    }
}
