//! The PCI vendor IDs that gputopo knows. build.rs includes this file too.

pub const AMAZON: u16 = 0x1d0f;
/// AMD's processors and chipsets.
pub const AMD: u16 = 0x1022;
pub const ASMEDIA: u16 = 0x1b21;
/// AMD's GPUs.
pub const ATI: u16 = 0x1002;
pub const BROADCOM: u16 = 0x14e4;
pub const IBM: u16 = 0x1014;
pub const INTEL: u16 = 0x8086;
/// Broadcom's newer switches.
pub const LSI: u16 = 0x1000;
pub const MELLANOX: u16 = 0x15b3;
pub const MICROSOFT: u16 = 0x1414;
pub const NVIDIA: u16 = 0x10de;
/// Broadcom's older switches.
pub const PLX: u16 = 0x10b5;
/// Microchip's switches.
pub const PMC_SIERRA: u16 = 0x11f8;
pub const QEMU: u16 = 0x1b36;
pub const VIRTIO: u16 = 0x1af4;
pub const VMWARE: u16 = 0x15ad;
pub const XEN: u16 = 0x5853;
