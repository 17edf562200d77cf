//! Class codes: the base class in the high byte, and the subclass in the low one.

pub const ETHERNET: u16 = 0x0200;
pub const INFINIBAND: u16 = 0x0207;
/// Mostly wireless adapters.
pub const OTHER_NETWORK: u16 = 0x0280;
pub const VGA: u16 = 0x0300;
pub const GPU_3D: u16 = 0x0302;
pub const HOST_BRIDGE: u16 = 0x0600;
pub const PCI_BRIDGE: u16 = 0x0604;
/// The older class of InfiniBand adapters, as a serial bus.
pub const INFINIBAND_BUS: u16 = 0x0c06;
pub const ACCELERATOR: u16 = 0x1200;
/// Stands for any class that gputopo has no use for.
pub const OTHER: u16 = 0xff00;

pub(super) const BASE_NETWORK: u8 = 0x02;
pub(super) const BASE_DISPLAY: u8 = 0x03;

pub(super) fn base(class: u16) -> u8 {
    let [base, _subclass] = class.to_be_bytes();
    base
}
