//! The PCI vendor IDs that gputopo knows. build.rs includes this file too.

pub(crate) const AMAZON: u16 = 0x1d0f;
/// AMD's processors and chipsets.
pub(crate) const AMD: u16 = 0x1022;
pub(crate) const ASMEDIA: u16 = 0x1b21;
/// AMD's GPUs.
pub(crate) const ATI: u16 = 0x1002;
pub(crate) const BROADCOM: u16 = 0x14e4;
pub(crate) const IBM: u16 = 0x1014;
pub(crate) const INTEL: u16 = 0x8086;
/// Broadcom's newer switches.
pub(crate) const LSI: u16 = 0x1000;
pub(crate) const MELLANOX: u16 = 0x15b3;
pub(crate) const MICROSOFT: u16 = 0x1414;
pub(crate) const NVIDIA: u16 = 0x10de;
/// Broadcom's older switches.
pub(crate) const PLX: u16 = 0x10b5;
/// Microchip's switches.
pub(crate) const PMC_SIERRA: u16 = 0x11f8;
pub(crate) const QEMU: u16 = 0x1b36;
pub(crate) const VIRTIO: u16 = 0x1af4;
pub(crate) const VMWARE: u16 = 0x15ad;
pub(crate) const XEN: u16 = 0x5853;
