//! The PCI Express capability: the kind of port, its packet sizes, its link and its slot.
//!
//! The readers here return `None` where the bytes run out, and keep what they have read by then.

use super::Capability;
use super::regs::*;
use crate::pci::{Link, PortKind, RawLink, Registers};

pub(super) fn read(express: &Capability, registers: &mut Registers) -> Option<()> {
    let flags = express.word(PCI_EXP_FLAGS)?;
    let port = port_kind(flags);
    registers.port = Some(port);
    read_device(express, registers)?;
    if port == PortKind::Integrated {
        return Some(());
    }
    read_link(express, registers)?;
    if flags & PCI_EXP_FLAGS_SLOT != 0 {
        let slot = express.dword(PCI_EXP_SLTCAP)?;
        registers.slot_number = Some(field(slot, PCI_EXP_SLTCAP_PSN) as u16);
    }
    if field(flags, PCI_EXP_FLAGS_VERS) >= 2 {
        read_link_2(express, registers)?;
    }
    Some(())
}

fn port_kind(flags: u16) -> PortKind {
    match field(flags, PCI_EXP_FLAGS_TYPE) {
        PCI_EXP_TYPE_ENDPOINT | PCI_EXP_TYPE_LEG_END => PortKind::Endpoint,
        PCI_EXP_TYPE_ROOT_PORT => PortKind::Root,
        PCI_EXP_TYPE_UPSTREAM => PortKind::Upstream,
        PCI_EXP_TYPE_DOWNSTREAM | PCI_EXP_TYPE_PCIE_BRIDGE => PortKind::Downstream,
        PCI_EXP_TYPE_PCI_BRIDGE => PortKind::PciBridge,
        _ => PortKind::Integrated,
    }
}

/// DevCap and DevCtl.
fn read_device(express: &Capability, registers: &mut Registers) -> Option<()> {
    let capability = express.dword(PCI_EXP_DEVCAP)?;
    let control = express.word(PCI_EXP_DEVCTL)?;
    registers.payload_supported = Some(packet_bytes(field(capability, PCI_EXP_DEVCAP_PAYLOAD)));
    registers.payload = Some(packet_bytes(field(control, PCI_EXP_DEVCTL_PAYLOAD)));
    registers.read_request = Some(packet_bytes(field(control, PCI_EXP_DEVCTL_READRQ)));
    registers.extended_tags_supported = Some(capability & PCI_EXP_DEVCAP_EXT_TAG != 0);
    registers.extended_tags = Some(control & PCI_EXP_DEVCTL_EXT_TAG != 0);
    Some(())
}

/// A size is stored as the number of times to double 128 bytes.
fn packet_bytes(doublings: u32) -> u16 {
    128 << doublings
}

/// LnkCap and LnkSta.
fn read_link(express: &Capability, registers: &mut Registers) -> Option<()> {
    let capability = express.dword(PCI_EXP_LNKCAP)?;
    let status = express.word(PCI_EXP_LNKSTA)?;
    registers.capability = Link::new(
        field(capability, PCI_EXP_LNKCAP_SLS),
        field(capability, PCI_EXP_LNKCAP_MLW),
    );
    registers.status = Link::new(
        field(status, PCI_EXP_LNKSTA_CLS),
        field(status, PCI_EXP_LNKSTA_NLW),
    );
    registers.raw_link = Some(RawLink { capability, status });
    Some(())
}

/// LnkCap2 and LnkCtl2, which version 1 of the capability lacks.
fn read_link_2(express: &Capability, registers: &mut Registers) -> Option<()> {
    let speeds = express.dword(PCI_EXP_LNKCAP2)? & PCI_EXP_LNKCAP2_SLS;
    if let Some(highest_bit) = speeds.checked_ilog2() {
        registers.top_generation = Some(highest_bit as u8);
    }
    let target = field(express.word(PCI_EXP_LNKCTL2)?, PCI_EXP_LNKCTL2_TLS) as u8;
    if Link::is_generation(target) {
        registers.target_generation = Some(target);
    }
    Some(())
}
