//! What the stand-in driver is told about a machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const VARIABLE: &str = "STAND_IN_MACHINE";

/// Generation and width.
pub type Link = (u8, u8);

pub fn gb_s((generation, width): Link) -> f64 {
    [0.25, 0.5, 0.9846, 1.9692, 3.9385][usize::from(generation) - 1] * f64::from(width)
}

pub fn gigatransfers(generation: u8) -> f64 {
    [2.5, 5.0, 8.0, 16.0, 32.0][usize::from(generation) - 1]
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Nvml,
    Context,
    Pinning,
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mishap {
    Hang,
    Crash,
    /// Crashes the first worker only.
    CrashOnce,
    Error(u32),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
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
    pub supports: Link,
    pub link: Link,
    /// The generation that its link has until it has been under load for this many milliseconds.
    pub idles: Option<(u8, u64)>,
    /// The state that its link falls to after this many milliseconds of load.
    pub drops: Option<(Link, u64)>,
    /// H2D and D2H.
    pub near_gb_s: (f64, f64),
    pub far_gb_s: (f64, f64),
    /// The switch above it, and what that can carry.
    pub uplink: Option<(String, f64)>,
    pub compute_pids: Vec<u32>,
    pub graphics_pids: Vec<u32>,
    pub utilization: u32,
    pub used_bytes: u64,
    /// Another process starts copying once gputopo has a context.
    pub late_rival: bool,
    /// Its first copies are slow, for no lasting reason.
    pub hiccups: bool,
    /// So many of its first copies run a tenth slower, evenly.
    pub held_down_copies: u32,
    /// The share by which single H2D copies differ from their median, either way.
    pub h2d_swing: f64,
    pub hidden: bool,
    pub mig: bool,
    pub exclusive: bool,
    pub c2c: bool,
    pub passed_through: bool,
    pub has_peers: bool,
    /// Links to a switch.
    pub nvlinks: Option<u32>,
    pub fabric_status: Option<u32>,
    pub corrupts: bool,
    pub corrupts_peers: bool,
    pub replays_per_copy: u32,
    pub mishap: Option<(Stage, Mishap)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Driver {
    pub sysroot: PathBuf,
    /// The stand-in notes each context and each batch of copies here, with its process ID.
    pub journal: PathBuf,
    pub version: String,
    pub gpus: Vec<Gpu>,
    pub cuda_order_is_reversed: bool,
    pub confidential: bool,
    pub forbids_binding: bool,
    /// What one node's memory can feed, to all GPUs together.
    pub memory_gb_s: Option<f64>,
    /// The same for all copies that cross between sockets.
    pub socket_link_gb_s: Option<f64>,
    pub nvml_start: Option<Mishap>,
}
