//! The extended capabilities: ACS, AER, Resizable BAR and the Device Serial Number.

use std::ops::Range;

use super::regs::*;
use super::{Capability, Config, DWORD_BYTES, STANDARD_BYTES, WHOLE_BYTES};
use crate::pci::Registers;

/// As many as can fit, with a header and one register each. A longer list loops.
const MOST_CAPABILITIES: usize = (WHOLE_BYTES - STANDARD_BYTES) / (2 * DWORD_BYTES);
/// Each resizable BAR has a capability register and a control register.
const REBAR_ENTRY_BYTES: usize = 2 * DWORD_BYTES;

impl Config<'_> {
    /// Where the Device Serial Number is. A NIC derives it from its MAC address.
    pub(crate) fn serial_number(&self) -> Option<Range<usize>> {
        let start = self.extended_capability(PCI_EXT_CAP_ID_DSN)?.start;
        let end = start + PCI_EXT_CAP_DSN_SIZEOF;
        if end > self.0.len() {
            return None;
        }
        Some(start + PCI_DSN_SERIAL_NUMBER..end)
    }

    pub(super) fn read_extended(&self, registers: &mut Registers) {
        // Only a whole, readable list shows that a capability is absent.
        if self.has_whole_extended_list() {
            registers.acs_redirect = Some(false);
            registers.has_aer = Some(false);
        }
        if let Some(acs) = self.extended_capability(PCI_EXT_CAP_ID_ACS)
            && let Some(control) = acs.word(PCI_ACS_CTRL)
        {
            registers.acs_redirect = Some(control & (PCI_ACS_RR | PCI_ACS_CR) != 0);
        }
        if self.extended_capability(PCI_EXT_CAP_ID_ERR).is_some() {
            registers.has_aer = Some(true);
        }
        if let Some(rebar) = self.extended_capability(PCI_EXT_CAP_ID_REBAR) {
            read_resizable_bars(&rebar, registers);
        }
    }

    /// Where the platform cannot reach extended config space, it reads as all ones.
    fn has_whole_extended_list(&self) -> bool {
        self.0.len() >= WHOLE_BYTES && self.dword(STANDARD_BYTES) != Some(u32::MAX)
    }

    fn extended_capability(&self, id: u16) -> Option<Capability<'_>> {
        let mut start = STANDARD_BYTES;
        for _ in 0..MOST_CAPABILITIES {
            // The ID is the low word of the header.
            if self.word(start)? == id {
                return Some(Capability {
                    config: self,
                    start,
                });
            }
            let header = self.dword(start)?;
            start = DWORD_BYTES * field(header, PCI_EXT_CAP_NEXT_MASK) as usize;
            if start < STANDARD_BYTES {
                return None;
            }
        }
        None
    }
}

/// Returns `None` where the bytes run out, and keeps what it has read by then.
fn read_resizable_bars(rebar: &Capability, registers: &mut Registers) -> Option<()> {
    let count = field(rebar.dword(PCI_REBAR_CTRL)?, PCI_REBAR_CTRL_NBAR_MASK);
    for entry in 0..count as usize {
        let capability = rebar.dword(entry * REBAR_ENTRY_BYTES + PCI_REBAR_CAP)?;
        let control = rebar.dword(entry * REBAR_ENTRY_BYTES + PCI_REBAR_CTRL)?;
        let offered_sizes = field(capability, PCI_REBAR_CAP_SIZES);

        let bar = registers.bar(field(control, PCI_REBAR_CTRL_BAR_IDX) as u8);
        bar.bytes = bar_bytes(field(control, PCI_REBAR_CTRL_BAR_SIZE));
        bar.largest_bytes = offered_sizes.checked_ilog2().and_then(bar_bytes);
    }
    Some(())
}

/// A size is stored as the number of times to double 1 MiB.
fn bar_bytes(doublings: u32) -> Option<u64> {
    const MIB: u64 = 1 << 20;
    MIB.checked_mul(1u64.checked_shl(doublings)?)
}
