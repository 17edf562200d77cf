//! What tells two machines apart when their names do not.

use std::collections::BTreeMap;

use crate::base::Text;
use crate::input::section::Section;
use crate::pci::{Address, DeviceId};

/// The hardware that one run shows.
#[derive(Default)]
pub(super) struct Hardware {
    serial: Option<Text>,
    product: Option<Text>,
    board: Option<Text>,
    gpu_uuids: BTreeMap<Address, Text>,
    devices: BTreeMap<Address, DeviceId>,
    lists_every_function: bool,
}

impl Hardware {
    pub(super) fn of(sections: &[&Section]) -> Self {
        let mut hardware = Self::default();
        for section in sections {
            let facts = &section.facts;
            hardware.serial = hardware.serial.or_else(|| facts.host.serial.clone());
            hardware.product = hardware.product.or_else(|| facts.host.product.clone());
            hardware.board = hardware.board.or_else(|| facts.host.board.clone());
            hardware.lists_every_function |= facts.lists_every_function;
            for gpu in &facts.gpus {
                if let (Some(address), Some(uuid)) = (gpu.key.address(), &gpu.uuid) {
                    hardware.gpu_uuids.insert(address, uuid.clone());
                }
            }
            for function in facts.functions.iter().filter(|function| !function.all_ones) {
                if let Some(id) = function.identity.id() {
                    hardware.devices.entry(function.address).or_insert(id);
                }
            }
        }
        hardware
    }

    /// A device that is merely missing from one is no difference: it may have fallen off the bus.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        contradict(&self.serial, &other.serial)
            || contradict(&self.product, &other.product)
            || contradict(&self.board, &other.board)
            || contradict_anywhere(&self.gpu_uuids, &other.gpu_uuids)
            || contradict_anywhere(&self.devices, &other.devices)
            || (self.has_device_missing_from(other) && other.has_device_missing_from(self))
    }

    fn has_device_missing_from(&self, other: &Self) -> bool {
        let mut addresses = self.devices.keys();
        other.lists_every_function && addresses.any(|address| !other.devices.contains_key(address))
    }
}

/// Whether both are known, and differ.
pub(super) fn contradict<T: PartialEq>(first: &Option<T>, second: &Option<T>) -> bool {
    first.is_some() && second.is_some() && first != second
}

fn contradict_anywhere<T: PartialEq>(
    first: &BTreeMap<Address, T>,
    second: &BTreeMap<Address, T>,
) -> bool {
    first
        .iter()
        .any(|(address, ours)| contradict(&Some(ours), &second.get(address)))
}
