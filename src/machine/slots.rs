//! The name that a technician would find printed beside a link.

use std::collections::BTreeMap;

use crate::base::Text;
use crate::evidence::{Evidence, Function};
use crate::pci::{Address, PortKind};

pub struct Slots<'a> {
    smbios: BTreeMap<Address, &'a Text>,
    uses: BTreeMap<u16, usize>,
}

impl<'a> Slots<'a> {
    pub fn new(evidence: &'a Evidence) -> Self {
        let mut uses = BTreeMap::new();
        for number in evidence
            .functions
            .values()
            .filter_map(|function| function.registers.slot_number)
        {
            *uses.entry(number).or_default() += 1;
        }
        // Firmware that does not know a slot's address gives several slots the same one.
        let by_address =
            crate::base::grouped(&evidence.host.firmware.slots, |slot| slot.address).into_iter();
        let smbios = by_address
            .filter(|slots| slots.len() == 1)
            .map(|slots| (slots[0].address, &slots[0].name));
        Self {
            smbios: smbios.collect(),
            uses,
        }
    }

    pub fn name(&self, port: Option<&Function>, device: &Function) -> Option<Text> {
        let ends = [
            Some(device.address.first_function()),
            port.map(|port| port.address),
        ];
        if let Some(&name) = ends
            .iter()
            .flatten()
            .find_map(|address| self.smbios.get(address))
        {
            let is_worded = name.to_ascii_lowercase().contains("slot");
            return Some(if is_worded {
                name.clone()
            } else {
                format!("slot {name}").into()
            });
        }
        let number = match port.and_then(|port| port.registers.slot_number) {
            Some(number) => (number != 0 && self.uses[&number] == 1).then(|| number.to_string()),
            // The kernel tells slots with the same number apart as "2-1" and "2-2".
            None => device
                .slot
                .as_deref()
                .filter(|name| !name.contains('-') && *name != "0")
                .map(String::from),
        }?;
        // A switch's firmware numbers its ports as it likes, whatever the board says.
        let in_switch = port.is_some_and(|port| port.registers.port == Some(PortKind::Downstream));
        Some(format!("{}slot {number}", if in_switch { "switch " } else { "" }).into())
    }
}
