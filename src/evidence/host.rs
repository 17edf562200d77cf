use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::{IdSet, Text, fill, limits};
use crate::pci::Address;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub cpus: Option<IdSet>,
    pub memory_bytes: Option<u64>,
    /// To each node, in the order of their numbers.
    pub distances: Option<Vec<u32>>,
    pub socket: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: Text,
    /// Firmware gives the address of either the port or the card in it.
    pub address: Address,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dimm {
    pub locator: Text,
    pub bank: Text,
    /// Zero for an empty socket.
    pub bytes: u64,
}

/// What is kept of SMBIOS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Firmware {
    pub slots: Vec<Slot>,
    pub dimms: Vec<Dimm>,
}

/// Where a process may run and allocate. `None` is no restriction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    pub cpus: Option<IdSet>,
    pub cpu_nodes: Option<IdSet>,
    pub memory_nodes: Option<IdSet>,
}

/// The job that gputopo itself ran in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub binding: Binding,
    /// The GPUs that `CUDA_VISIBLE_DEVICES` leaves it, where that is set.
    pub visible: Option<Vec<Address>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub gpus: Vec<Address>,
    /// `None` where its files in /proc could not be read.
    pub binding: Option<Binding>,
    pub bytes_by_node: BTreeMap<u32, u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: Option<Text>,
    /// When gputopo looked at it, in UTC.
    pub time: Option<Text>,
    pub kernel: Option<Text>,
    pub architecture: Option<Text>,
    pub cpu: Option<Text>,
    pub maker: Option<Text>,
    pub product: Option<Text>,
    pub board: Option<Text>,
    pub serial: Option<Text>,
    pub bios: Option<Text>,
    pub portable: Option<bool>,
    pub hypervisor: Option<bool>,
    pub container: Option<bool>,
    pub driver: Option<Text>,
    pub open_driver: Option<bool>,
    pub modules: Option<BTreeSet<Text>>,
    pub parameters: Option<Text>,
    pub firmware_owns_aer: Option<bool>,
    pub nodes: BTreeMap<u32, Node>,
    pub firmware: Firmware,
}

impl Host {
    pub fn node(&mut self, id: u32) -> Option<&mut Node> {
        (id < limits::NODES).then(|| self.nodes.entry(id).or_default())
    }

    pub fn kernel_is_before(&self, major: u32, minor: u32) -> Option<bool> {
        let mut numbers = self
            .kernel
            .as_deref()?
            .split(['.', '-'])
            .map(|number| number.parse::<u32>().ok());
        Some((numbers.next()??, numbers.next()??) < (major, minor))
    }

    /// Whether SMBIOS's chassis type is a laptop, tablet or the like.
    pub fn is_portable_chassis(code: u8) -> bool {
        matches!(code, 8..=11 | 14 | 30..=32)
    }

    pub(super) fn fill_from(&mut self, other: Self) {
        fill!(self, other; name, time, kernel, architecture, cpu, maker, product, board, serial, bios, portable);
        fill!(self, other; hypervisor, container, driver, open_driver, modules, parameters, firmware_owns_aer);
        for (id, theirs) in other.nodes {
            let ours = self.nodes.entry(id).or_default();
            fill!(ours, theirs; cpus, memory_bytes, distances, socket);
        }
        if self.firmware == Firmware::default() {
            self.firmware = other.firmware;
        }
    }
}
