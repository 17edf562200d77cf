//! Looks for anyone else who is copying on a GPU's path at this moment.

use std::time::Instant;

use super::attempt::Attempt;
use crate::base::Text;
use crate::live::capture::SysfsDevice;
use crate::live::driver::{Traffic, Worker};
use crate::live::probe::neighbours::are_neighbours;
use crate::live::probe::plan::Target;
use crate::live::probe::side_by_side;
use crate::machine::Endpoint;
use crate::thresholds::QUIET_NICS_GB_S;

/// Says who the rival is, if there is one.
pub(super) fn find(attempt: &Attempt, target: &Target) -> Option<Text> {
    let machine = attempt.engine.machine;
    let gpu = target.endpoint(machine);
    let nics: Vec<&SysfsDevice> = machine
        .nics()
        .iter()
        .filter(|nic| are_neighbours(gpu, nic))
        .filter_map(|nic| attempt.engine.links.devices().get(nic.address?))
        .collect();
    let gpus: Vec<&Endpoint> = machine
        .gpus()
        .iter()
        .filter(|other| other.record.answering)
        .filter(|other| other.id == gpu.id || are_neighbours(gpu, other))
        .collect();

    // The NICs are timed over the wait for NVML to measure the GPUs' traffic.
    let start = Instant::now();
    let nic_bytes_before = traffic_bytes(&nics);
    let on_gpus = side_by_side(&gpus, |other| rival_on(attempt.worker, other));
    let nic_bytes = traffic_bytes(&nics).wrapping_sub(nic_bytes_before);
    let nic_gb_s = nic_bytes as f64 / start.elapsed().as_secs_f64() / 1e9;

    if let Some(rival) = on_gpus.into_iter().flatten().next() {
        Some(rival)
    } else if nic_gb_s > QUIET_NICS_GB_S {
        Some("a NIC on its path is busy".into())
    } else {
        None
    }
}

fn rival_on(worker: &Worker, gpu: &Endpoint) -> Option<Text> {
    let sample = worker.sample(gpu.address?, Traffic::Measure).ok()?;
    let rival = sample.activity.rivalry()?;
    Some(format!("on {}, {rival}", gpu.label()).into())
}

fn traffic_bytes(nics: &[&SysfsDevice]) -> u64 {
    nics.iter()
        .map(|nic| nic.traffic_bytes())
        .fold(0, u64::wrapping_add)
}
