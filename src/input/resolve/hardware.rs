//! What tells two machines apart when their names do not.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Text, fill};
use crate::input::section::Facts;
use crate::pci::{Address, DeviceId, vendor_id};

/// The hardware that some sections show.
#[derive(Clone, Default)]
pub(super) struct Hardware {
    serial: Option<Text>,
    product: Option<Text>,
    board: Option<Text>,
    gpu_uuids: BTreeMap<Address, Text>,
    devices: BTreeMap<Address, DeviceId>,
    lists_every_function: bool,
    /// The driver's count of GPUs, and those of them that it shows.
    gpu_count: Option<usize>,
    counted_gpus: BTreeSet<Address>,
}

impl Hardware {
    pub(super) fn of(facts: &Facts) -> Self {
        let mut hardware = Self {
            serial: facts.host.serial.clone(),
            product: facts.host.product.clone(),
            board: facts.host.board.clone(),
            lists_every_function: facts.lists_every_function,
            gpu_count: facts.gpu_count,
            ..Self::default()
        };
        for gpu in &facts.gpus {
            let Some(address) = gpu.key.address() else {
                continue;
            };
            if let Some(uuid) = &gpu.uuid {
                hardware.gpu_uuids.insert(address, uuid.clone());
            }
            if let Some(device) = gpu.device_id {
                let id = DeviceId::new(vendor_id::NVIDIA, device);
                hardware.devices.insert(address, id);
            }
            if facts.gpu_count.is_some() {
                hardware.counted_gpus.insert(address);
            }
        }
        for function in &facts.functions {
            // A log may be from a boot with other addresses, and NCCL's files invent switches.
            let is_reliable = facts.lists_every_function
                || (function.detail > 0 && function.identity.is_display_or_accelerator());
            if is_reliable
                && !function.all_ones
                && let Some(id) = function.identity.id()
            {
                hardware.devices.entry(function.address).or_insert(id);
            }
        }
        hardware
    }

    pub(super) fn add(&mut self, other: Self) {
        fill!(self, other; serial, product, board);
        self.lists_every_function |= other.lists_every_function;
        self.gpu_count = self.gpu_count.max(other.gpu_count);
        self.counted_gpus.extend(other.counted_gpus);
        self.gpu_uuids.extend(other.gpu_uuids);
        self.devices.extend(other.devices);
    }

    /// A device that is merely missing from one is no difference: it may have fallen off the bus.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        contradict(&self.serial, &other.serial)
            || contradict(&self.product, &other.product)
            || contradict(&self.board, &other.board)
            || contradict_anywhere(&self.gpu_uuids, &other.gpu_uuids)
            || contradict_anywhere(&self.devices, &other.devices)
            || self.each_lacks_a_device_of(other)
            || self.has_too_many_gpus_with(other)
    }

    fn each_lacks_a_device_of(&self, other: &Self) -> bool {
        self.lists_every_function
            && other.lists_every_function
            && self.has_device_missing_from(other)
            && other.has_device_missing_from(self)
    }

    fn has_device_missing_from(&self, other: &Self) -> bool {
        let mut addresses = self.devices.keys();
        addresses.any(|address| !other.devices.contains_key(address))
    }

    /// Whether the two show more GPUs between them than either driver has.
    fn has_too_many_gpus_with(&self, other: &Self) -> bool {
        match (self.gpu_count, other.gpu_count) {
            (Some(ours), Some(theirs)) => {
                self.counted_gpus.union(&other.counted_gpus).count() > ours.max(theirs)
            }
            _ => false,
        }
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
