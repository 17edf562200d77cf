//! Which GPUs copy to which.

use anyhow::{Result, ensure};

use super::PEER_COPIES;
use crate::evidence::Skip;
use crate::live::driver::Refusal;
use crate::live::probe::{GpuPair, PeerPairs};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

/// The wanted pairs that can be probed. Why the others cannot is added to `skipped`.
pub(super) fn plan(
    machine: &Machine,
    probed: &[&Endpoint],
    wanted: &PeerPairs,
    skipped: &mut Vec<Skip>,
) -> Result<Vec<GpuPair<Address>>> {
    let mut pairs = Vec::new();
    for pair in resolve(machine, probed, wanted)? {
        ensure!(
            pair.from.id != pair.to.id,
            "a pair needs two different GPUs"
        );
        let (Some(from), Some(to)) = (pair.from.address, pair.to.address) else {
            continue;
        };
        match check(machine, probed, pair) {
            Ok(()) => pairs.push(GpuPair { from, to }),
            Err(refusal) => skipped.push(refusal.into_skip(from, PEER_COPIES)),
        }
    }
    Ok(pairs)
}

fn resolve<'a>(
    machine: &'a Machine,
    probed: &[&'a Endpoint],
    wanted: &PeerPairs,
) -> Result<Vec<GpuPair<&'a Endpoint>>> {
    let mut pairs = Vec::new();
    match wanted {
        PeerPairs::None => {}
        PeerPairs::These(chosen) => {
            for pair in chosen {
                let from = machine.find(machine.gpus(), &pair.from)?;
                let to = machine.find(machine.gpus(), &pair.to)?;
                pairs.push(GpuPair { from, to });
            }
        }
        PeerPairs::All => {
            for &from in probed {
                let peers = probed
                    .iter()
                    .filter(|to| to.id != from.id && may_reach(from, to));
                pairs.extend(peers.map(|&to| GpuPair { from, to }));
            }
        }
    }
    Ok(pairs)
}

/// Where NVML cannot say, CUDA is left to refuse.
fn may_reach(from: &Endpoint, to: &Endpoint) -> bool {
    match &from.record.peers {
        Some(peers) => to.address.is_some_and(|address| peers.contains(&address)),
        None => true,
    }
}

fn check(machine: &Machine, probed: &[&Endpoint], pair: GpuPair<&Endpoint>) -> Result<(), Refusal> {
    let GpuPair { from, to } = pair;
    let is_over_pcie = machine.peer_links.between(from, to).is_none();
    if is_over_pcie && (machine.translates_dma(from) || machine.translates_dma(to)) {
        return Err(Refusal::expected(
            "the IOMMU translates DMA, with which PCIe peer copies can corrupt data or crash a GPU",
            "see `gputopo explain iommu-translation`",
        ));
    }
    for end in [from, to] {
        if !probed.iter().any(|gpu| gpu.id == end.id) {
            return Err(Refusal::unexpected(
                "one of the pair is not being probed",
                "choose both",
            ));
        }
    }
    Ok(())
}
