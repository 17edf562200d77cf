use serde::{Deserialize, Serialize};

use super::Origin;
use crate::base::{IdSet, Text, fill};
use crate::pci::{Address, Link};

/// How a source refers to a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuKey {
    Address(Address),
    /// nvidia-smi's number, in PCI order.
    Index(u32),
    /// CUDA's number, fastest first.
    Cuda(u32),
}

impl Default for GpuKey {
    fn default() -> Self {
        Self::Index(0)
    }
}

impl GpuKey {
    pub fn address(self) -> Option<Address> {
        if let Self::Address(address) = self {
            Some(address)
        } else {
            None
        }
    }
}

/// Why the driver gave no answer for a GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// A cgroup or container hides it.
    Hidden,
    Lost(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// Other than gputopo's own worker.
    pub compute_pids: Option<Vec<u32>>,
    pub graphics_processes: Option<u32>,
    pub utilization_percent: Option<u32>,
    pub pcie_gb_s: Option<f64>,
    /// Without what the driver reserves for itself.
    pub used_bytes: Option<u64>,
    pub performance_state: Option<u32>,
}

impl Activity {
    const WORKING_PERCENT: u32 = 20;

    /// Whether the GPU works hard enough that its link has no excuse to idle.
    pub fn is_loaded(&self) -> bool {
        self.is_utilised() && self.performance_state.is_none_or(|state| state <= 2)
    }

    pub fn is_utilised(&self) -> bool {
        self.utilization_percent
            .is_some_and(|percent| percent >= Self::WORKING_PERCENT)
    }

    /// Signs of someone else's copies that hold even while gputopo has a context of its own.
    pub fn rivalry(&self) -> Option<String> {
        const QUIET_GB_S: f64 = 0.25;
        let processes = self.compute_pids.as_ref().map_or(0, Vec::len);
        if processes > 0 {
            return Some("another process is using it".into());
        }
        self.pcie_gb_s
            .filter(|&rate| rate > QUIET_GB_S)
            .map(|_| "other traffic is on its link".into())
    }

    /// Why the GPU does not count as quiet. Unknown is not quiet.
    pub fn disturbance(&self) -> Option<String> {
        // A container's process list can be empty, but any context takes more memory than this.
        const CONTEXT_BYTES: u64 = 200 << 20;
        let has_display = self.graphics_processes.is_some_and(|count| count > 0);
        let reason = if self.is_utilised() {
            Some("it is under load")
        } else if !has_display && self.used_bytes.is_some_and(|bytes| bytes > CONTEXT_BYTES) {
            Some("a process that cannot be seen from here holds its memory")
        } else {
            self.compute_pids
                .is_none()
                .then_some("the driver cannot say whether it is in use")
        };
        self.rivalry().or(reason.map(String::from))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NvLinks {
    /// The far end of each active link: a GPU, a switch, or unknown.
    pub active: Vec<Option<Address>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fabric {
    Registered,
    Pending,
    Failed(Text),
}

/// What NVIDIA's driver, or a tool that asked it, says of one GPU.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuRecord {
    pub key: GpuKey,
    #[serde(skip)]
    pub origin: Origin,
    /// Whether the driver was talking to the GPU when this was written.
    pub answering: bool,
    pub trouble: Option<Trouble>,
    pub name: Option<Text>,
    pub device_id: Option<u16>,
    pub uuid: Option<Text>,
    pub serial: Option<Text>,
    pub vbios: Option<Text>,
    /// From 1. NVML gives 0 where there is no baseboard.
    pub module_id: Option<u32>,
    pub link: Option<Link>,
    /// The speed is what card and slot have in common; the width is the card's alone.
    pub max_link: Option<Link>,
    pub own_generation: Option<u8>,
    pub replays: Option<u64>,
    pub cpu_affinity: Option<IdSet>,
    pub memory_affinity: Option<IdSet>,
    pub memory_bytes: Option<u64>,
    pub activity: Option<Activity>,
    pub passed_through: Option<bool>,
    pub hosts_guests: Option<bool>,
    pub c2c: Option<bool>,
    pub mig: Option<bool>,
    /// Whether its compute mode allows one process or none.
    pub exclusive: Option<bool>,
    pub nvlinks: Option<NvLinks>,
    pub fabric: Option<Fabric>,
    /// The GPUs whose memory it can write to directly.
    pub peers: Option<Vec<Address>>,
}

impl GpuRecord {
    pub fn new(key: GpuKey, origin: Origin) -> Self {
        Self {
            key,
            origin,
            ..Self::default()
        }
    }

    pub fn anonymize(&mut self) {
        (self.uuid, self.serial) = (None, None);
    }

    pub(super) fn fill_from(&mut self, other: Self) {
        self.answering |= other.answering;
        // A link and the load on it mean something only as a pair.
        if self.link.is_none() && other.link.is_some() {
            (self.link, self.activity, self.origin) = (other.link, other.activity, other.origin);
        }
        fill!(self, other; trouble, name, device_id, uuid, serial, vbios, module_id, max_link, own_generation, replays);
        fill!(self, other; cpu_affinity, memory_affinity, memory_bytes, passed_through, hosts_guests, c2c, mig);
        fill!(self, other; exclusive, nvlinks, fabric, peers);
    }
}

/// Whether NVIDIA's driver could be asked at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DriverState {
    pub version: Option<Text>,
    pub confidential: bool,
    pub unavailable: Option<Text>,
    /// It is installed and loaded, and still does not work.
    pub broken: bool,
}

/// The table of `nvidia-smi topo -m`. Its GPUs come first, in order.
#[derive(Clone, Debug, Default)]
pub struct StatedMatrix {
    pub gpus: usize,
    pub nics: Vec<Text>,
    pub classes: Vec<Vec<Text>>,
}
