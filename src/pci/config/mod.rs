//! Decodes config space of any length. Every walk is bounded, and what lies past the end is unknown.

use std::ops::Range;

use super::{DeviceId, Identity, Link, PortKind, RawLink, Registers};

pub const HEADER_BYTES: usize = 64;
pub const WHOLE_BYTES: usize = 4096;

const EXPRESS: u16 = 0x10;
const BRIDGE_SUBSYSTEM: u16 = 0x0d;
const AER: u16 = 0x01;
const SERIAL_NUMBER: u16 = 0x03;
const ACS: u16 = 0x0d;
const RESIZABLE_BAR: u16 = 0x15;
const EXTENDED_START: usize = 0x100;

pub struct Config<'a>(pub &'a [u8]);

impl Config<'_> {
    fn byte(&self, at: usize) -> Option<u8> {
        self.0.get(at).copied()
    }

    fn word(&self, at: usize) -> Option<u16> {
        Some(u16::from_le_bytes(*self.0.get(at..)?.first_chunk()?))
    }

    fn dword(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.0.get(at..)?.first_chunk()?))
    }

    /// A device that is gone or powered off reads as all ones. An SR-IOV function does so only for its IDs.
    pub fn is_all_ones(&self) -> bool {
        self.0.len() >= 16 && self.0[..16].iter().all(|&byte| byte == 0xff)
    }

    fn is_bridge(&self) -> bool {
        self.byte(0x0e).is_some_and(|header| header & 0x7f == 1)
    }

    pub fn identity(&self) -> Identity {
        if self.is_all_ones() {
            return Identity::default();
        }
        let id = |at| self.word(at).filter(|_| self.word(0) != Some(0xffff));
        let subsystem = if self.is_bridge() {
            self.capability(BRIDGE_SUBSYSTEM).map(|at| at + 4)
        } else {
            Some(0x2c)
        };
        Identity {
            vendor: id(0),
            device: id(2),
            class: self.word(0x0a),
            subsystem: subsystem
                .and_then(|at| DeviceId::from_parts(self.word(at), self.word(at + 2))),
            description: None,
        }
    }

    fn capability(&self, id: u16) -> Option<usize> {
        let has_list = self.word(6)? & 0x10 != 0;
        let pointer = |at: usize| {
            self.byte(at)
                .map(|to| usize::from(to & 0xfc))
                .filter(|&to| to >= HEADER_BYTES)
        };
        let list = std::iter::successors(pointer(0x34).filter(|_| has_list), |&at| pointer(at + 1));
        list.take((EXTENDED_START - HEADER_BYTES) / 4)
            .find(|&at| self.byte(at) == Some(id as u8))
    }

    fn extended_capability(&self, id: u16) -> Option<usize> {
        let next = |&at: &usize| {
            Some(self.dword(at)? as usize >> 20 & 0xffc).filter(|&to| to >= EXTENDED_START)
        };
        let list = std::iter::successors(Some(EXTENDED_START), next);
        list.take((WHOLE_BYTES - EXTENDED_START) / 8)
            .find(|&at| self.word(at) == Some(id))
    }

    /// Where the Device Serial Number is. A NIC derives it from its MAC address.
    pub fn serial_number(&self) -> Option<Range<usize>> {
        self.extended_capability(SERIAL_NUMBER)
            .map(|at| at + 4..at + 12)
            .filter(|range| range.end <= self.0.len())
    }

    pub fn registers(&self) -> Registers {
        let mut registers = Registers::default();
        if self.is_all_ones() {
            return registers;
        }
        if self.is_bridge() {
            registers.secondary_bus = self.byte(0x19);
        } else {
            self.read_bars(&mut registers);
        }
        if let Some(express) = self.capability(EXPRESS) {
            self.read_express(express, &mut registers);
            self.read_extended(&mut registers);
        }
        registers
    }

    fn read_bars(&self, registers: &mut Registers) {
        let mut index = 0;
        while let Some(low) = self.dword(0x10 + 4 * index).filter(|_| index < 6) {
            let (is_memory, is_wide) = (low & 1 == 0, low & 7 == 4);
            let high = if is_wide {
                self.dword(0x14 + 4 * index)
            } else {
                Some(0)
            };
            if let Some(high) = high.filter(|_| is_memory && low != 0) {
                registers.bar(index as u8).assigned = Some(low & !0xf != 0 || high != 0);
            }
            index += 1 + usize::from(is_wide);
        }
    }

    fn read_express(&self, at: usize, registers: &mut Registers) -> Option<()> {
        let flags = self.word(at + 2)?;
        let port = match flags >> 4 & 0xf {
            0 | 1 => PortKind::Endpoint,
            4 => PortKind::Root,
            5 => PortKind::Upstream,
            6 | 8 => PortKind::Downstream,
            7 => PortKind::PciBridge,
            _ => PortKind::Integrated,
        };
        registers.port = Some(port);
        let (supported, control) = (self.dword(at + 4)?, self.word(at + 8)?);
        registers.payload_supported = Some(128 << (supported & 7));
        registers.extended_tags_supported = Some(supported & 0x20 != 0);
        registers.payload = Some(128 << (control >> 5 & 7));
        registers.read_request = Some(128 << (control >> 12 & 7));
        registers.extended_tags = Some(control & 0x100 != 0);
        if port == PortKind::Integrated {
            return None;
        }

        let link = |value: u32| Link::new(value & 0xf, value >> 4 & 0x3f);
        let (capability, status) = (self.dword(at + 0x0c)?, self.word(at + 0x12)?);
        registers.capability = link(capability);
        registers.status = link(status.into());
        registers.raw_link = Some(RawLink { capability, status });
        if flags & 0x100 != 0 {
            registers.slot_number = Some((self.dword(at + 0x14)? >> 19) as u16);
        }
        if flags & 0xf >= 2 {
            registers.top_generation = (self.dword(at + 0x2c)? & 0xfe)
                .checked_ilog2()
                .map(|top| top as u8);
            registers.target_generation =
                Some(self.word(at + 0x30)? as u8 & 0xf).filter(|to| (1..=7).contains(to));
        }
        Some(())
    }

    fn read_extended(&self, registers: &mut Registers) -> Option<()> {
        const REQUEST_AND_COMPLETION_REDIRECT: u16 = 0x0c;
        // Only a whole, readable list shows that a capability is absent.
        let absent = (self.0.len() >= WHOLE_BYTES && self.dword(EXTENDED_START)? != u32::MAX)
            .then_some(false);
        let acs_control = self
            .extended_capability(ACS)
            .and_then(|at| self.word(at + 6));
        registers.acs_redirect = acs_control
            .map(|control| control & REQUEST_AND_COMPLETION_REDIRECT != 0)
            .or(absent);
        registers.has_aer = self.extended_capability(AER).map(|_| true).or(absent);

        let at = self.extended_capability(RESIZABLE_BAR)?;
        for entry in 0..(self.dword(at + 8)? as usize >> 5 & 7) {
            let (sizes, control) = (
                self.dword(at + 4 + 8 * entry)?,
                self.dword(at + 8 + 8 * entry)?,
            );
            let mebibytes = |power: u32| 1u64.checked_shl(20 + power);
            let bar = registers.bar(control as u8 & 7);
            bar.bytes = mebibytes(control >> 8 & 0x3f);
            bar.largest_bytes = (sizes >> 4).checked_ilog2().and_then(mebibytes);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_list(first: u8) -> Vec<u8> {
        let mut bytes = vec![0; WHOLE_BYTES];
        (bytes[6], bytes[0x34]) = (0x10, first);
        bytes
    }

    #[test]
    fn looping_lists_end() {
        let mut bytes = with_list(0x40);
        (bytes[0x40], bytes[0x41]) = (0x01, 0x40);
        assert_eq!(Config(&bytes).registers().port, None);

        bytes[0x40] = 0x10;
        bytes[0x100..0x104].copy_from_slice(&0x1001_0002u32.to_le_bytes());
        assert_eq!(Config(&bytes).registers().acs_redirect, Some(false));
    }

    #[test]
    fn what_lies_past_the_end_is_unknown() {
        let mut bytes = with_list(0x40);
        bytes[0x40] = 0x10;
        bytes[0x52..0x54].copy_from_slice(&0x0084u16.to_le_bytes());
        assert_eq!(Config(&bytes[..HEADER_BYTES]).registers().status, None);
        let standard = Config(&bytes[..256]).registers();
        assert_eq!(
            (standard.status, standard.acs_redirect),
            (Link::new(4, 8), None)
        );
    }
}
