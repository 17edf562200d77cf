//! The NVLinks that join GPUs, directly or through switches.

use std::collections::{BTreeMap, BTreeSet};

use super::{Endpoint, EndpointId};
use crate::evidence::{NvLinks, StatedMatrix};
use crate::pci::Address;
use crate::vendor::nvidia::nvlink::{MOST_GPUS_IN_A_FULL_MESH, MOST_NVLINKS_IN_A_MESH};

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
        let mut all = match matrix {
            Some(matrix) => Self::from_matrix(gpus, matrix),
            None => Self::default(),
        };
        let mut from_driver = Self::from_driver(gpus);
        let has_links = from_driver.0.values().any(|links| !links.is_empty());
        let lacks_some = all.0.keys().any(|id| !from_driver.0.contains_key(id));
        if matrix.is_none() || (has_links && !lacks_some) {
            all.0.append(&mut from_driver.0);
        }
        all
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
            if !shows_far_ends(gpus, gpu, links) {
                continue;
            }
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

    /// The GPUs at the far ends of a GPU's links. In nvidia-smi's matrix, also those behind a switch.
    pub(crate) fn neighbours(&self, gpu: &Endpoint) -> BTreeSet<EndpointId> {
        let mut neighbours = BTreeSet::new();
        for &far_end in self.of(gpu).into_iter().flat_map(BTreeMap::keys) {
            if let FarEnd::Gpu(id) = far_end {
                neighbours.insert(id);
            }
        }
        neighbours
    }

    /// The matrix shows a switch only as more links, to more GPUs, than a mesh could have.
    pub(crate) fn is_switched(&self, gpu: &Endpoint) -> bool {
        let Some(links) = self.of(gpu) else {
            return false;
        };
        let most = links.values().copied().max().unwrap_or(0);
        let reaches_many = links.len() >= MOST_GPUS_IN_A_FULL_MESH;
        links.contains_key(&FarEnd::Fabric)
            || (links.len() > 1 && most > MOST_NVLINKS_IN_A_MESH)
            || (reaches_many && most == MOST_NVLINKS_IN_A_MESH)
    }

    /// How many of a GPU's links are active. The matrix lacks those to GPUs that it does not show.
    pub(crate) fn active(&self, gpu: &Endpoint) -> Option<u32> {
        if let Some(listed) = &gpu.record.nvlinks {
            return Some(listed.active.len() as u32);
        }
        let counts = self.of(gpu)?.values().copied();
        if self.is_switched(gpu) {
            counts.max()
        } else {
            Some(counts.sum())
        }
    }
}

/// Live, only a switch has no GPU's address. A pasted list has no addresses at all without `-R`.
fn shows_far_ends(gpus: &[Endpoint], gpu: &Endpoint, links: &NvLinks) -> bool {
    if links.pasted.is_none() || links.active.is_empty() {
        return true;
    }
    let has_addresses = gpu.address.is_some() && links.active.iter().all(Option::is_some);
    let needs_switch = gpu.model.is_on_baseboard()
        && gpus.len() > MOST_GPUS_IN_A_FULL_MESH + 1
        && links.states.len() as u32 > MOST_NVLINKS_IN_A_MESH;
    has_addresses || needs_switch
}
