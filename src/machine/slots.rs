//! The name that a technician would find printed beside a link.

use std::collections::BTreeMap;

use crate::base::{Text, grouped};
use crate::evidence::{Evidence, Function};
use crate::pci::{Address, PortKind};

pub(super) struct Slots<'a> {
    smbios_names: BTreeMap<Address, &'a Text>,
    /// How many ports claim each slot number.
    claims: BTreeMap<u16, usize>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(evidence: &'a Evidence) -> Self {
        let mut claims = BTreeMap::new();
        for function in evidence.functions.values() {
            if let Some(number) = function.registers.slot_number {
                *claims.entry(number).or_default() += 1;
            }
        }
        // Firmware that does not know a slot's address gives several slots the same one.
        let mut smbios_names = BTreeMap::new();
        for slots in grouped(&evidence.host.firmware.slots, |slot| slot.address) {
            if let [slot] = slots[..] {
                smbios_names.insert(slot.address, &slot.name);
            }
        }
        Self {
            smbios_names,
            claims,
        }
    }

    pub(super) fn name(&self, port: Option<&Function>, device: &Function) -> Option<Text> {
        if let Some(name) = self.smbios_name(port, device) {
            if name.to_ascii_lowercase().contains("slot") {
                return Some(name.clone());
            }
            return Some(format!("slot {name}").into());
        }
        let number = self.number(port, device)?;
        // A switch's firmware numbers its ports as it likes, whatever the board says.
        Some(match port.and_then(|port| port.registers.port) {
            Some(PortKind::Downstream) => format!("switch slot {number}").into(),
            _ => format!("slot {number}").into(),
        })
    }

    /// Firmware gives the address of either the card or the port.
    fn smbios_name(&self, port: Option<&Function>, device: &Function) -> Option<&'a Text> {
        let by_card = self.smbios_names.get(&device.address.first_function());
        by_card
            .or_else(|| self.smbios_names.get(&port?.address))
            .copied()
    }

    /// The slot's number, unless it is unset or another slot has it too.
    fn number(&self, port: Option<&Function>, device: &Function) -> Option<String> {
        if let Some(number) = port.and_then(|port| port.registers.slot_number) {
            return (number != 0 && self.claims[&number] == 1).then(|| number.to_string());
        }
        // The kernel tells slots with the same number apart as "2-1" and "2-2".
        let name = device.slot.as_deref()?;
        (name != "0" && !name.contains('-')).then(|| name.to_owned())
    }
}
