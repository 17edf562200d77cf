//! Slots and DIMMs from the raw SMBIOS table.

use smbioslib::{UndefinedStruct, UndefinedStructTable};

use crate::base::Text;
use crate::evidence::{Dimm, Firmware, Slot};
use crate::pci::Address;

const SYSTEM_SLOT: u8 = 9;
const MEMORY_DEVICE: u8 = 17;

pub fn read(table: &[u8]) -> Firmware {
    let table = UndefinedStructTable::from(table.to_vec());
    let of_type = |wanted: u8| {
        table
            .iter()
            .filter(move |entry| entry.header.struct_type() == wanted)
    };
    Firmware {
        slots: of_type(SYSTEM_SLOT).filter_map(slot).collect(),
        dimms: of_type(MEMORY_DEVICE).filter_map(dimm).collect(),
    }
}

fn string(entry: &UndefinedStruct, offset: usize) -> Option<Text> {
    Text::known(&entry.get_field_string(offset).to_utf8_lossy()?)
}

fn slot(entry: &UndefinedStruct) -> Option<Slot> {
    let (segment, bus, place) = (
        entry.get_field_word(0x0d)?,
        entry.get_field_byte(0x0f)?,
        entry.get_field_byte(0x10)?,
    );
    let address = Address {
        domain: segment.into(),
        bus,
        device: place >> 3,
        function: place & 7,
    };
    Some(Slot {
        name: string(entry, 0x04)?,
        address,
    })
    .filter(|_| segment != 0xffff && (bus, place) != (0xff, 0xff))
}

fn dimm(entry: &UndefinedStruct) -> Option<Dimm> {
    const IN_KIBIBYTES: u16 = 0x8000;
    let bytes = match entry.get_field_word(0x0c)? {
        0xffff => return None,
        0x7fff => u64::from(entry.get_field_dword(0x1c)? & 0x7fff_ffff) << 20,
        size if size & IN_KIBIBYTES != 0 => u64::from(size & !IN_KIBIBYTES) << 10,
        size => u64::from(size) << 20,
    };
    Some(Dimm {
        locator: string(entry, 0x10)?,
        bank: string(entry, 0x11).unwrap_or_default(),
        bytes,
    })
}
