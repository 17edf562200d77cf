//! The NVLinks that join GPUs, directly or through switches.

use std::collections::BTreeMap;

use super::{Endpoint, EndpointId};
use crate::evidence::StatedMatrix;
use crate::pci::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FarEnd {
    Gpu(EndpointId),
    /// Any NVSwitch.
    Fabric,
}

/// For each GPU whose links are in the evidence, the number of active ones to each far end.
#[derive(Default)]
pub(crate) struct PeerLinks(BTreeMap<EndpointId, BTreeMap<FarEnd, u32>>);

impl PeerLinks {
    /// The driver's own list is better than nvidia-smi's matrix, which hides the switches.
    pub(super) fn new(gpus: &[Endpoint], matrix: Option<&StatedMatrix>) -> Self {
        let from_driver = Self::from_driver(gpus);
        let has_links = from_driver.0.values().any(|links| !links.is_empty());
        match matrix {
            Some(matrix) if !has_links => Self::from_matrix(gpus, matrix),
            _ => from_driver,
        }
    }

    fn from_driver(gpus: &[Endpoint]) -> Self {
        let ids: BTreeMap<Address, EndpointId> = gpus
            .iter()
            .filter_map(|gpu| Some((gpu.address?, gpu.id)))
            .collect();
        let mut all = Self::default();
        for gpu in gpus {
            let Some(links) = &gpu.record.nvlinks else {
                continue;
            };
            let counts = all.0.entry(gpu.id).or_default();
            for address in &links.active {
                let far_end = match address.and_then(|address| ids.get(&address)) {
                    Some(&id) => FarEnd::Gpu(id),
                    None => FarEnd::Fabric,
                };
                *counts.entry(far_end).or_default() += 1;
            }
        }
        all
    }

    fn from_matrix(gpus: &[Endpoint], matrix: &StatedMatrix) -> Self {
        let listed: Vec<&Endpoint> = gpus
            .iter()
            .filter(|gpu| gpu.has_cuda())
            .take(matrix.gpus)
            .collect();
        let mut all = Self::default();
        for (gpu, row) in listed.iter().zip(&matrix.classes) {
            let counts = all.0.entry(gpu.id).or_default();
            for (peer, class) in listed.iter().zip(row) {
                if let Some(Ok(count)) = class.strip_prefix("NV").map(str::parse) {
                    counts.insert(FarEnd::Gpu(peer.id), count);
                }
            }
        }
        all
    }

    pub(crate) fn are_known_for(&self, gpu: &Endpoint) -> bool {
        self.0.contains_key(&gpu.id)
    }

    /// A GPU's active links, counted by their far end. `None` if the evidence does not say.
    pub(crate) fn of(&self, gpu: &Endpoint) -> Option<&BTreeMap<FarEnd, u32>> {
        self.0.get(&gpu.id)
    }

    /// The number of links that a copy between two GPUs can use, if there are any.
    pub(crate) fn between(&self, from: &Endpoint, to: &Endpoint) -> Option<u32> {
        let ours = self.of(from)?;
        if let Some(&direct) = ours.get(&FarEnd::Gpu(to.id)) {
            return Some(direct);
        }
        let into_fabric = *ours.get(&FarEnd::Fabric)?;
        let out_of_fabric = *self.of(to)?.get(&FarEnd::Fabric)?;
        Some(into_fabric.min(out_of_fabric))
    }
}
