//! What the stand-in driver is told about a machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The environment variable that names a JSON file with a [`Driver`].
pub const VARIABLE: &str = "STAND_IN_MACHINE";

/// Generation and width.
pub type Link = (u8, u8);

/// GB/s from the host to the device, and back.
pub type Rates = (f64, f64);

/// A link's line rate in one direction.
pub fn gb_s((generation, width): Link) -> f64 {
    const LANE_GB_S: [f64; 5] = [0.25, 0.5, 0.9846, 1.9692, 3.9385];
    LANE_GB_S[usize::from(generation) - 1] * f64::from(width)
}

pub fn gigatransfers(generation: u8) -> f64 {
    const GIGATRANSFERS: [f64; 5] = [2.5, 5.0, 8.0, 16.0, 32.0];
    GIGATRANSFERS[usize::from(generation) - 1]
}

/// A speed as sysfs's link files have it.
pub fn sysfs_speed(generation: u8) -> String {
    format!("{:.1} GT/s PCIe", gigatransfers(generation))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Driver {
    /// The folder with the machine's `sys`, whose link files the stand-in keeps up to date.
    pub sysroot: PathBuf,
    /// The stand-in notes each context and each batch of copies here, with its process ID.
    pub journal: PathBuf,
    pub version: String,
    pub gpus: Vec<Gpu>,
    pub cuda_order_is_reversed: bool,
    /// Confidential computing is on.
    pub confidential: bool,
    /// The kernel refuses to bind memory or to say where it is, as in many containers.
    pub forbids_binding: bool,
    /// What one node's memory can feed, to all GPUs together.
    pub memory_gb_s: Option<f64>,
    /// The same for all copies that cross between sockets.
    pub socket_link_gb_s: Option<f64>,
    /// What goes wrong in `nvmlInit`.
    pub nvml_start: Option<Fault>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    // What and where it is
    pub address: String,
    pub name: String,
    pub device_id: u16,
    pub uuid: String,
    pub serial: String,
    pub module_id: Option<u32>,
    pub node: u32,
    /// The node that NVML names, where that is not the true one.
    pub claimed_node: Option<u32>,
    pub memory_bytes: u64,

    // Its links
    pub supports: Link,
    pub link: Link,
    /// The generation that its link has until it has been under load for this many milliseconds.
    pub idles: Option<(u8, u64)>,
    /// The state that its link falls to after this many milliseconds of load.
    pub drops: Option<(Link, u64)>,
    pub uplink: Option<Uplink>,
    /// Its copies with the host use NVLink-C2C, so PCIe does not limit them.
    pub c2c: bool,
    /// How many of its five C2C links are down.
    pub c2c_links_down: u32,
    pub has_peers: bool,
    /// How many of its NVLinks are up. They all lead to a switch.
    pub nvlinks: Option<u32>,
    /// The NVML code with which it ended its registration with the fabric.
    pub fabric_status: Option<u32>,
    pub fabric_clique: u32,
    /// As nvml.h has them. A driver with no summary refuses the newest struct.
    pub fabric_health_mask: u32,
    pub fabric_health_summary: Option<u8>,
    /// This NVLink runs at half speed.
    pub slow_nvlink: Option<u32>,
    /// This NVLink sleeps, to save power.
    pub sleeping_nvlink: Option<u32>,
    /// This NVLink has to recover with each copy.
    pub failing_nvlink: Option<u32>,

    // Its copies
    /// With memory on its own node.
    pub near_gb_s: Rates,
    /// With memory on any other node.
    pub far_gb_s: Rates,
    /// The most that copies to and from its peers reach, whatever joins them.
    pub peer_gb_s: Option<f64>,
    /// Its first copies are slow, for no lasting reason.
    pub hiccups: bool,
    /// Its rates step down and back, again and again.
    pub steps: Option<Steps>,
    /// The share of its rates that is left after this many milliseconds of load.
    pub fades: Option<(f64, u64)>,
    /// The share by which single H2D copies differ from their median, either way.
    pub h2d_swing: f64,

    // Who else uses it
    pub compute_pids: Vec<u32>,
    pub graphics_pids: Vec<u32>,
    /// In percent.
    pub utilization: u32,
    pub used_bytes: u64,
    /// Another process starts copying once gputopo has a context.
    pub late_rival: bool,

    // Its modes
    /// A cgroup denies it, though sysfs shows it.
    pub hidden: bool,
    /// The driver does not list it, though sysfs does.
    pub unlisted: bool,
    pub mig: bool,
    /// Its compute mode allows one process.
    pub exclusive: bool,
    pub passed_through: bool,

    // Its faults
    /// An `nvmlDeviceGpuRecoveryAction_t`. An older driver has none.
    pub recovery_action: Option<u32>,
    /// Each copy from the host arrives with one wrong bit.
    pub corrupts: bool,
    /// The same for its peer copies.
    pub corrupts_peers: bool,
    pub replays_per_copy: u32,
    /// Each copy causes receiver errors on this lane.
    pub bad_lane: Option<u32>,
    /// Its link trains again for the first copy, with so many errors on each lane.
    pub errors_while_waking: u64,
    /// They come with the first copy.
    pub fatal_errors: u64,
    pub fault: Option<(Stage, Fault)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    /// The share of the usual rate on each step.
    pub shares: Vec<f64>,
    /// How long each lasts.
    pub milliseconds: u64,
    pub spares_d2h: bool,
}

/// The link above a switch, which the GPUs in that switch share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uplink {
    /// The address of the switch's upstream port.
    pub switch: String,
    /// What all copies through it reach together.
    pub gb_s: f64,
}

/// The call in which something goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// Getting the GPU's NVML handle.
    Nvml,
    Context,
    Pinning,
    Copy,
}

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Hang,
    /// The call succeeds after this many milliseconds.
    Delay(u64),
    Crash,
    /// Crashes the first worker only.
    CrashOnce,
    /// The call returns this CUDA or NVML code.
    Error(u32),
}
