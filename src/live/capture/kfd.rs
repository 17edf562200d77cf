//! The GPUs that AMD's compute driver offers, in the order in which ROCm numbers them.

use super::System;
use super::system::SMALL_FILE_BYTES;
use crate::pci::Address;

const NODES: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";

/// A GPU, or one partition of it.
#[derive(Clone, Copy)]
pub(crate) struct KfdGpu {
    pub address: Address,
    pub unique_id: Option<u64>,
}

impl System {
    /// `None` without that driver. The kernel refuses to describe a GPU that a cgroup hides, and
    /// ROCm leaves such a one out too.
    pub(crate) fn kfd_gpus(&self) -> Option<Vec<KfdGpu>> {
        let names = self.root.names(NODES);
        let mut nodes: Vec<u32> = names.iter().filter_map(|name| name.parse().ok()).collect();
        if nodes.is_empty() {
            return None;
        }
        nodes.sort_unstable();
        let mut gpus = Vec::new();
        for node in nodes {
            if let Some(bytes) = self
                .root
                .read(&format!("{NODES}/{node}/properties"), SMALL_FILE_BYTES)
            {
                gpus.extend(gpu_in(&String::from_utf8_lossy(&bytes)));
            }
        }
        Some(gpus)
    }
}

/// `None` for a processor's node.
fn gpu_in(properties: &str) -> Option<KfdGpu> {
    if property(properties, "simd_count")? == 0 {
        return None;
    }
    let location = property(properties, "location_id")?;
    let address = Address {
        domain: property(properties, "domain")
            .unwrap_or(0)
            .try_into()
            .ok()?,
        bus: (location >> 8) as u8,
        device: location as u8 >> 3,
        // The function's bits number a GPU's partitions.
        function: 0,
    };
    let unique_id = property(properties, "unique_id").filter(|&id| id != 0);
    Some(KfdGpu { address, unique_id })
}

fn property(properties: &str, name: &str) -> Option<u64> {
    let mut lines = properties.lines();
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}
