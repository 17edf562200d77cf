//! Reads the NVLinks' error counters again, once peer copies have crossed the links.

use std::time::Instant;

use anyhow::Result;

use crate::evidence::{GpuKey, NvLinkRecount, Probes};
use crate::live::driver::Traffic;
use crate::live::probe::side_by_side;
use crate::live::supervisor::Supervisor;
use crate::machine::Machine;
use crate::pci::Address;

/// `start` is when the probes began.
pub(super) fn recount_errors(
    supervisor: &mut Supervisor,
    machine: &Machine,
    probes: &Probes,
    start: Instant,
) -> Result<Vec<NvLinkRecount>> {
    let gpus: Vec<Address> = machine
        .gpus()
        .iter()
        .filter(|gpu| gpu.record.nvlink_errors.is_some())
        .filter_map(|gpu| gpu.address)
        .filter(|&gpu| had_peer_copies(probes, gpu))
        .collect();
    if gpus.is_empty() {
        return Ok(Vec::new());
    }
    let worker = supervisor.worker()?;
    let recounts = side_by_side(&gpus, |&gpu| {
        Some(NvLinkRecount {
            gpu,
            errors: worker.describe(gpu, Traffic::Ignore).ok()?.nvlink_errors?,
            seconds: start.elapsed().as_secs_f64(),
        })
    });
    Ok(recounts.into_iter().flatten().collect())
}

fn had_peer_copies(probes: &Probes, gpu: Address) -> bool {
    let key = GpuKey::Address(gpu);
    probes.measurements.iter().any(|copy| match copy.peer {
        Some(peer) => copy.gpu == key || peer == key,
        None => false,
    })
}
