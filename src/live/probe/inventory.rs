//! Asks NVML about each GPU, joined to sysfs by address.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;

use super::supervisor::{Mishaps, Supervisor, side_by_side};
use crate::evidence::{DriverState, GpuRecord, Probes};
use crate::input::tree::records::NvmlAnswers;
use crate::live::driver::{Fault, Reply, Request, Worker};
use crate::machine::Machine;
use crate::pci::Address;

const WHAT: &str = "The driver's view";

fn start(worker: &Worker) -> Result<DriverState, Fault> {
    if let Reply::Driver(state) = worker.ask(&Request::StartNvml)? {
        Ok(state)
    } else {
        Err(Fault::Died)
    }
}

pub fn take(
    supervisor: &mut Supervisor,
    machine: &Machine,
    watch_traffic: bool,
    probes: &mut Probes,
) -> Result<NvmlAnswers> {
    let is_ours = |address: &Address| {
        !machine
            .function(*address)
            .is_some_and(|function| function.is_held_by_vfio())
    };
    let nvidia = machine
        .gpus()
        .iter()
        .filter(|gpu| gpu.has_cuda())
        .filter_map(|gpu| gpu.address);
    let mut gpus: Vec<Address> = nvidia.filter(is_ours).collect();

    // NVML starts on all GPUs or none, so a failure here is everyone's.
    let driver = Mutex::new(None);
    let start_for = |worker: &Worker, gpus: &[Address]| match start(worker) {
        Ok(state) => {
            *driver.lock().unwrap() = Some(state);
            Mishaps::new()
        }
        Err(fault) => gpus
            .iter()
            .map(|&gpu| (gpu, ("starting NVML", fault.clone())))
            .collect(),
    };
    if gpus.is_empty() {
        start_for(supervisor.worker()?, &[]);
    }
    supervisor.persevere(&gpus, false, WHAT, probes, start_for)?;
    let unanswered = || DriverState {
        unavailable: Some("NVML does not answer".into()),
        broken: true,
        ..DriverState::default()
    };
    let driver = driver.into_inner().unwrap().unwrap_or_else(unanswered);
    if driver.unavailable.is_some() {
        return Ok(NvmlAnswers {
            driver,
            gpus: Vec::new(),
        });
    } else if machine.gpus().iter().all(|gpu| !gpu.has_cuda()) {
        // Sandboxes and WSL have GPUs and no PCI bus.
        gpus = supervisor
            .worker()?
            .addresses(&Request::ListGpus)
            .unwrap_or_default();
    }

    let records = Mutex::new(BTreeMap::<Address, GpuRecord>::new());
    supervisor.persevere(&gpus, true, WHAT, probes, |worker, gpus| {
        let describe = |&gpu: &Address| match worker.ask(&Request::Describe { gpu, watch_traffic })
        {
            Ok(Reply::Gpu(record)) => records.lock().unwrap().insert(gpu, *record).and(None),
            other => Some((gpu, ("answering NVML", other.err().unwrap_or(Fault::Died)))),
        };
        side_by_side(gpus, describe).into_iter().flatten().collect()
    })?;
    let mut records = records.into_inner().unwrap();
    supervisor.uuids = records
        .iter()
        .filter_map(|(&gpu, record)| Some((gpu, record.uuid.as_ref()?.to_string())))
        .collect();

    let among: Vec<Address> = records
        .iter()
        .filter(|(_, record)| record.answering)
        .map(|(&gpu, _)| gpu)
        .collect();
    let worker = supervisor.worker()?;
    for (&gpu, record) in records
        .iter_mut()
        .filter(|(_, record)| record.answering && among.len() > 1)
    {
        record.peers = worker
            .addresses(&Request::Peers {
                gpu,
                among: among.clone(),
            })
            .ok();
    }
    Ok(NvmlAnswers {
        driver,
        gpus: records.into_values().collect(),
    })
}
