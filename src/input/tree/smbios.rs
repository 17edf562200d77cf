//! Slots and DIMMs from the raw SMBIOS table. Offsets have their names in DSP0134.

use smbioslib::{UndefinedStruct, UndefinedStructTable};

use crate::base::Text;
use crate::evidence::{Dimm, Firmware, Slot};
use crate::pci::Address;

const SYSTEM_SLOTS: u8 = 9;
const SLOT_DESIGNATION: usize = 0x04;
const SEGMENT_GROUP_NUMBER: usize = 0x0d;
const BUS_NUMBER: usize = 0x0f;
const DEVICE_FUNCTION_NUMBER: usize = 0x10;

const MEMORY_DEVICE: u8 = 17;
const SIZE: usize = 0x0c;
const DEVICE_LOCATOR: usize = 0x10;
const BANK_LOCATOR: usize = 0x11;
const EXTENDED_SIZE: usize = 0x1c;

pub(crate) fn read(table: &[u8]) -> Firmware {
    let mut firmware = Firmware::default();
    for entry in UndefinedStructTable::from(table.to_vec()).iter() {
        match entry.header.struct_type() {
            SYSTEM_SLOTS => firmware.slots.extend(slot(entry)),
            MEMORY_DEVICE => firmware.dimms.extend(dimm(entry)),
            _ => {}
        }
    }
    firmware
}

fn string(entry: &UndefinedStruct, offset: usize) -> Option<Text> {
    Text::known(&entry.get_field_string(offset).to_utf8_lossy()?)
}

fn slot(entry: &UndefinedStruct) -> Option<Slot> {
    let segment = entry.get_field_word(SEGMENT_GROUP_NUMBER)?;
    let bus = entry.get_field_byte(BUS_NUMBER)?;
    let device_function = entry.get_field_byte(DEVICE_FUNCTION_NUMBER)?;
    // All ones mean that the slot has no address.
    if segment == u16::MAX || (bus == u8::MAX && device_function == u8::MAX) {
        return None;
    }
    Some(Slot {
        name: string(entry, SLOT_DESIGNATION)?,
        address: Address {
            domain: segment.into(),
            bus,
            device: device_function >> 3,
            function: device_function & 7,
        },
    })
}

fn dimm(entry: &UndefinedStruct) -> Option<Dimm> {
    const UNKNOWN: u16 = 0xffff;
    const SEE_EXTENDED_SIZE: u16 = 0x7fff;
    const IN_KIBIBYTES: u16 = 0x8000;
    const RESERVED_BIT: u32 = 1 << 31;
    let bytes = match entry.get_field_word(SIZE)? {
        UNKNOWN => return None,
        SEE_EXTENDED_SIZE => u64::from(entry.get_field_dword(EXTENDED_SIZE)? & !RESERVED_BIT) << 20,
        size if size & IN_KIBIBYTES != 0 => u64::from(size & !IN_KIBIBYTES) << 10,
        mebibytes => u64::from(mebibytes) << 20,
    };
    Some(Dimm {
        locator: string(entry, DEVICE_LOCATOR)?,
        bank: string(entry, BANK_LOCATOR).unwrap_or_default(),
        bytes,
    })
}
