//! Which GPUs a job sees, and where it should sit to be next to one.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Supervisor;
use crate::base::IdSet;
use crate::live::driver::Request;
use crate::machine::{Endpoint, Machine};

/// The job's GPUs, in the order in which CUDA numbers them. Only CUDA knows that order for certain.
pub fn visible_gpus(machine: &Machine, deadline: Duration) -> Result<Vec<&Endpoint>> {
    if let Ok(addresses) = Supervisor::start(true, deadline, false)?
        .worker()?
        .addresses(&Request::ListCudaGpus)
    {
        return Ok(addresses
            .into_iter()
            .filter_map(|address| machine.gpu_at(address))
            .collect());
    }
    let gpus = machine.gpus();
    let is_pci_order = std::env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID")
        || gpus.iter().all(|gpu| gpu.name == gpus[0].name);
    ensure!(
        is_pci_order,
        "CUDA cannot be asked for its order of these unlike GPUs: set CUDA_DEVICE_ORDER=PCI_BUS_ID"
    );
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else {
        return Ok(gpus.iter().collect());
    };
    // CUDA stops at the first entry that names no GPU.
    Ok(list
        .split(',')
        .filter(|entry| !entry.is_empty())
        .map_while(|entry| machine.find(gpus, &entry.trim().parse().ok()?).ok())
        .collect())
}

/// CPUs and a memory node, inside what the job is allowed. `None` leaves things as they are.
#[derive(Debug, Default, PartialEq)]
pub struct Seating {
    pub cpus: Option<IdSet>,
    pub memory: Option<u32>,
    pub caveats: Vec<String>,
}

impl Seating {
    pub fn beside(
        machine: &Machine,
        gpu: &Endpoint,
        allowed_cpus: Option<&IdSet>,
        allowed_nodes: Option<&IdSet>,
    ) -> Self {
        let (numa, label) = (&machine.numa, gpu.label());
        let Some(node) = gpu.node else {
            let caveat = (numa.host_nodes.len() > 1)
                .then(|| format!("firmware gives {label} no NUMA node, so nothing is bound"));
            return Self {
                caveats: caveat.into_iter().collect(),
                ..Self::default()
            };
        };
        let within = |wanted: &IdSet, allowed: Option<&IdSet>| {
            allowed.map_or(wanted.clone(), |allowed| wanted.and(allowed))
        };
        let near = |among: &IdSet| {
            numa.by_distance(node, among)
                .into_iter()
                .filter(|&other| numa.same_socket(node, other))
        };
        let cpus = near(&numa.host_nodes)
            .filter_map(|other| Some(within(numa.cpus(other)?, allowed_cpus)))
            .find(|cpus| !cpus.is_empty());
        let memory = near(&within(&numa.memory_nodes(), allowed_nodes)).next();
        let lacking = [
            cpus.is_none().then_some("CPUs"),
            memory.is_none().then_some("memory"),
        ]
        .into_iter()
        .flatten();
        let caveats = lacking.map(|what| {
            format!("this job has no {what} on the socket of {label} (node {node}), and keeps what it has")
        });
        Self {
            caveats: caveats.collect(),
            cpus,
            memory,
        }
    }
}
