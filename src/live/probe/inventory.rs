//! Asks NVML about each GPU that sysfs shows.

use std::collections::BTreeMap;

use anyhow::Result;

use super::side_by_side;
use crate::evidence::{DriverState, GpuRecord, Probes};
use crate::input::tree::records::NvmlAnswers;
use crate::live::driver::{Traffic, Worker};
use crate::live::supervisor::{Incident, Incidents, Retry, Supervisor, Task};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

const DRIVERS_VIEW: &str = "The driver's view";

type Records = BTreeMap<Address, GpuRecord>;

/// GPUs on which NVML hangs or crashes are added to `probes`.
pub(super) fn take(
    supervisor: &mut Supervisor,
    machine: &Machine,
    traffic: Traffic,
    probes: &mut Probes,
) -> Result<NvmlAnswers> {
    let mut gpus: Vec<Address> = machine
        .gpus()
        .iter()
        .filter(|gpu| gpu.has_cuda() && !machine.is_held_by_vfio(gpu))
        .filter_map(|gpu| gpu.address)
        .collect();
    let driver = start_nvml(supervisor, &gpus, probes)?.unwrap_or_else(|| DriverState {
        unavailable: Some("NVML does not answer".into()),
        broken: true,
        ..DriverState::default()
    });
    if driver.unavailable.is_some() {
        return Ok(NvmlAnswers {
            driver,
            gpus: Vec::new(),
        });
    }
    if !machine.gpus().iter().any(Endpoint::has_cuda) {
        // Sandboxes and WSL have GPUs and no PCI bus.
        gpus = supervisor.worker()?.nvml_gpus().unwrap_or_default();
    }

    let mut records = describe(supervisor, &gpus, traffic, probes)?;
    for (&gpu, record) in &records {
        if let Some(uuid) = &record.uuid {
            supervisor.learn_uuid(gpu, uuid);
        }
    }
    add_peers(supervisor.worker()?, &mut records);
    Ok(NvmlAnswers {
        driver,
        gpus: records.into_values().collect(),
    })
}

/// `None` if NVML hangs or crashes.
fn start_nvml(
    supervisor: &mut Supervisor,
    gpus: &[Address],
    probes: &mut Probes,
) -> Result<Option<DriverState>> {
    if gpus.is_empty() {
        return Ok(supervisor.worker()?.start_nvml().ok());
    }
    let mut driver = None;
    let task = Task {
        name: DRIVERS_VIEW,
        retry: Retry::AllTogether,
    };
    supervisor.run(task, gpus, probes, |worker, gpus| {
        let mut incidents = Incidents::new();
        match worker.start_nvml() {
            Ok(state) => driver = Some(state),
            // NVML starts on all GPUs or on none.
            Err(fault) => {
                for &gpu in gpus {
                    incidents.insert(
                        gpu,
                        Incident {
                            during: "starting NVML",
                            fault: fault.clone(),
                        },
                    );
                }
            }
        }
        incidents
    })?;
    Ok(driver)
}

fn describe(
    supervisor: &mut Supervisor,
    gpus: &[Address],
    traffic: Traffic,
    probes: &mut Probes,
) -> Result<Records> {
    let mut records = Records::new();
    let task = Task {
        name: DRIVERS_VIEW,
        retry: Retry::EachAlone,
    };
    supervisor.run(task, gpus, probes, |worker, gpus| {
        let answers = side_by_side(gpus, |&gpu| worker.describe(gpu, traffic));
        let mut incidents = Incidents::new();
        for (&gpu, answer) in gpus.iter().zip(answers) {
            match answer {
                Ok(record) => {
                    records.insert(gpu, record);
                }
                Err(fault) => {
                    incidents.insert(
                        gpu,
                        Incident {
                            during: "answering NVML",
                            fault,
                        },
                    );
                }
            }
        }
        incidents
    })?;
    Ok(records)
}

fn add_peers(worker: &Worker, records: &mut Records) {
    let answering: Vec<Address> = records
        .keys()
        .copied()
        .filter(|gpu| records[gpu].answering)
        .collect();
    if answering.len() < 2 {
        return;
    }
    for (&gpu, record) in records {
        if record.answering {
            record.peers = worker.peers(gpu, &answering).ok();
        }
    }
}
