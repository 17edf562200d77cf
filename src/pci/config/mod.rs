//! Decodes config space of any length.
//!
//! Without root, a reader gets only the header, and a paste can end anywhere. So what lies past
//! the end is unknown, and never taken for absent. Every walk is bounded, since a list can loop.

mod express;
mod extended;
mod regs;
#[cfg(test)]
mod tests;

use super::{DeviceId, Identity, Registers};
use regs::*;

/// The header, which any user may read.
pub(crate) const HEADER_BYTES: usize = 64;
/// The config space of conventional PCI. The extended capabilities come after it.
pub(crate) const STANDARD_BYTES: usize = 256;
pub(crate) const WHOLE_BYTES: usize = 4096;

/// The part of the header that is the same for endpoints and bridges.
const COMMON_HEADER_BYTES: usize = 16;
const DWORD_BYTES: usize = 4;
/// As many as can fit. A longer list loops.
const MOST_CAPABILITIES: usize = (STANDARD_BYTES - HEADER_BYTES) / DWORD_BYTES;

/// A function's config space from offset 0, as far as it was read.
pub(crate) struct Config<'a>(pub &'a [u8]);

impl Config<'_> {
    /// A device that is gone or powered off reads as all ones.
    pub(crate) fn is_all_ones(&self) -> bool {
        self.bytes(0) == Some([0xff; COMMON_HEADER_BYTES])
    }

    pub(crate) fn identity(&self) -> Identity {
        let mut identity = Identity::default();
        if self.is_all_ones() {
            return identity;
        }
        // An SR-IOV function has all ones for its IDs alone.
        if self.word(PCI_VENDOR_ID) != Some(u16::MAX) {
            identity.vendor = self.word(PCI_VENDOR_ID);
            identity.device = self.word(PCI_DEVICE_ID);
        }
        identity.class = self.word(PCI_CLASS_DEVICE);
        identity.subsystem = self.subsystem();
        identity
    }

    pub(crate) fn registers(&self) -> Registers {
        let mut registers = Registers::default();
        if self.is_all_ones() {
            return registers;
        }
        if self.is_bridge() {
            registers.secondary_bus = self.byte(PCI_SECONDARY_BUS);
        } else {
            self.read_bars(&mut registers);
        }
        if let Some(express) = self.capability(PCI_CAP_ID_EXP) {
            express::read(&express, &mut registers);
            self.read_extended(&mut registers);
        }
        registers
    }

    fn is_bridge(&self) -> bool {
        self.byte(PCI_HEADER_TYPE)
            .is_some_and(|header_type| header_type & PCI_HEADER_TYPE_MASK == PCI_HEADER_TYPE_BRIDGE)
    }

    fn subsystem(&self) -> Option<DeviceId> {
        if self.is_bridge() {
            let ids = self.capability(PCI_CAP_ID_SSVID)?;
            DeviceId::from_parts(ids.word(PCI_SSVID_VENDOR_ID), ids.word(PCI_SSVID_DEVICE_ID))
        } else {
            DeviceId::from_parts(
                self.word(PCI_SUBSYSTEM_VENDOR_ID),
                self.word(PCI_SUBSYSTEM_ID),
            )
        }
    }

    /// Notes which memory BARs have an address. Returns `None` where the bytes run out.
    fn read_bars(&self, registers: &mut Registers) -> Option<()> {
        let mut indices = 0..PCI_STD_NUM_BARS;
        while let Some(index) = indices.next() {
            let offset = PCI_BASE_ADDRESS_0 + DWORD_BYTES * usize::from(index);
            let bar = self.dword(offset)?;
            let is_unused = bar == 0;
            if is_unused || bar & PCI_BASE_ADDRESS_SPACE_IO != 0 {
                continue;
            }
            let mut address = u64::from(bar & PCI_BASE_ADDRESS_MEM_MASK);
            if bar & PCI_BASE_ADDRESS_MEM_TYPE_MASK == PCI_BASE_ADDRESS_MEM_TYPE_64 {
                // The upper half takes the place of the next BAR.
                address |= u64::from(self.dword(offset + DWORD_BYTES)?) << 32;
                indices.next();
            }
            registers.bar(index).assigned = Some(address != 0);
        }
        Some(())
    }

    fn capability(&self, id: u8) -> Option<Capability<'_>> {
        if self.word(PCI_STATUS)? & PCI_STATUS_CAP_LIST == 0 {
            return None;
        }
        let mut pointer = self.byte(PCI_CAPABILITY_LIST)?;
        for _ in 0..MOST_CAPABILITIES {
            let start = usize::from(pointer & PCI_CAP_POINTER_MASK);
            if start < HEADER_BYTES {
                return None;
            }
            if self.byte(start + PCI_CAP_LIST_ID)? == id {
                return Some(Capability {
                    config: self,
                    start,
                });
            }
            pointer = self.byte(start + PCI_CAP_LIST_NEXT)?;
        }
        None
    }

    fn bytes<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.0.get(offset..)?.first_chunk().copied()
    }

    fn byte(&self, offset: usize) -> Option<u8> {
        self.0.get(offset).copied()
    }

    fn word(&self, offset: usize) -> Option<u16> {
        self.bytes(offset).map(u16::from_le_bytes)
    }

    fn dword(&self, offset: usize) -> Option<u32> {
        self.bytes(offset).map(u32::from_le_bytes)
    }
}

/// One capability, whose registers are read by their offsets within it.
struct Capability<'a> {
    config: &'a Config<'a>,
    start: usize,
}

impl Capability<'_> {
    fn word(&self, offset: usize) -> Option<u16> {
        self.config.word(self.start + offset)
    }

    fn dword(&self, offset: usize) -> Option<u32> {
        self.config.dword(self.start + offset)
    }
}
