//! Class codes: the base class in the high byte, and the subclass in the low one.

pub(crate) const ETHERNET: u16 = 0x0200;
pub(crate) const INFINIBAND: u16 = 0x0207;
/// Mostly wireless adapters.
pub(crate) const OTHER_NETWORK: u16 = 0x0280;
pub(crate) const VGA: u16 = 0x0300;
pub(crate) const GPU_3D: u16 = 0x0302;
pub(crate) const HOST_BRIDGE: u16 = 0x0600;
pub(crate) const PCI_BRIDGE: u16 = 0x0604;
/// The older class of InfiniBand adapters, as a serial bus.
pub(crate) const INFINIBAND_BUS: u16 = 0x0c06;
pub(crate) const ACCELERATOR: u16 = 0x1200;
/// Stands for any class that gputopo has no use for.
pub(crate) const OTHER: u16 = 0xff00;

pub(super) const BASE_NETWORK: u8 = 0x02;
pub(super) const BASE_DISPLAY: u8 = 0x03;

pub(super) fn base(class: u16) -> u8 {
    let [base, _subclass] = class.to_be_bytes();
    base
}
