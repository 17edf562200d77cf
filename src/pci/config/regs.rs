//! Offsets and bits of config space, under their names in Linux's `pci_regs.h`.
//!
//! The few that Linux has no name for are marked with the specification's.

// The header

pub(super) const PCI_VENDOR_ID: usize = 0x00;
pub(super) const PCI_DEVICE_ID: usize = 0x02;
pub(super) const PCI_STATUS: usize = 0x06;
pub(super) const PCI_STATUS_CAP_LIST: u16 = 0x10;
pub(super) const PCI_CLASS_DEVICE: usize = 0x0a;
pub(super) const PCI_HEADER_TYPE: usize = 0x0e;
pub(super) const PCI_HEADER_TYPE_MASK: u8 = 0x7f;
pub(super) const PCI_HEADER_TYPE_BRIDGE: u8 = 1;
pub(super) const PCI_CAPABILITY_LIST: usize = 0x34;

// The rest of an endpoint's header

pub(super) const PCI_BASE_ADDRESS_0: usize = 0x10;
pub(super) const PCI_STD_NUM_BARS: u8 = 6;
pub(super) const PCI_BASE_ADDRESS_SPACE_IO: u32 = 0x01;
pub(super) const PCI_BASE_ADDRESS_MEM_TYPE_MASK: u32 = 0x06;
pub(super) const PCI_BASE_ADDRESS_MEM_TYPE_64: u32 = 0x04;
pub(super) const PCI_BASE_ADDRESS_MEM_MASK: u32 = !0x0f;
pub(super) const PCI_SUBSYSTEM_VENDOR_ID: usize = 0x2c;
pub(super) const PCI_SUBSYSTEM_ID: usize = 0x2e;

// The rest of a bridge's header

pub(super) const PCI_SECONDARY_BUS: usize = 0x19;

// Capabilities. From here on, an offset counts from the start of its capability.

pub(super) const PCI_CAP_LIST_ID: usize = 0;
pub(super) const PCI_CAP_LIST_NEXT: usize = 1;
/// Next Capability Pointer, without its two reserved bits.
pub(super) const PCI_CAP_POINTER_MASK: u8 = 0xfc;

// A bridge's subsystem IDs

pub(super) const PCI_CAP_ID_SSVID: u8 = 0x0d;
pub(super) const PCI_SSVID_VENDOR_ID: usize = 4;
pub(super) const PCI_SSVID_DEVICE_ID: usize = 6;

// PCI Express

pub(super) const PCI_CAP_ID_EXP: u8 = 0x10;

pub(super) const PCI_EXP_FLAGS: usize = 0x02;
pub(super) const PCI_EXP_FLAGS_VERS: u32 = 0x000f;
pub(super) const PCI_EXP_FLAGS_TYPE: u32 = 0x00f0;
pub(super) const PCI_EXP_FLAGS_SLOT: u16 = 0x0100;

pub(super) const PCI_EXP_TYPE_ENDPOINT: u32 = 0x0;
pub(super) const PCI_EXP_TYPE_LEG_END: u32 = 0x1;
pub(super) const PCI_EXP_TYPE_ROOT_PORT: u32 = 0x4;
pub(super) const PCI_EXP_TYPE_UPSTREAM: u32 = 0x5;
pub(super) const PCI_EXP_TYPE_DOWNSTREAM: u32 = 0x6;
/// Express above, conventional PCI below.
pub(super) const PCI_EXP_TYPE_PCI_BRIDGE: u32 = 0x7;
/// Conventional PCI above, Express below.
pub(super) const PCI_EXP_TYPE_PCIE_BRIDGE: u32 = 0x8;

pub(super) const PCI_EXP_DEVCAP: usize = 0x04;
pub(super) const PCI_EXP_DEVCAP_PAYLOAD: u32 = 0x0007;
pub(super) const PCI_EXP_DEVCAP_EXT_TAG: u32 = 0x0020;

pub(super) const PCI_EXP_DEVCTL: usize = 0x08;
pub(super) const PCI_EXP_DEVCTL_PAYLOAD: u32 = 0x00e0;
pub(super) const PCI_EXP_DEVCTL_EXT_TAG: u16 = 0x0100;
pub(super) const PCI_EXP_DEVCTL_READRQ: u32 = 0x7000;

pub(super) const PCI_EXP_LNKCAP: usize = 0x0c;
pub(super) const PCI_EXP_LNKCAP_SLS: u32 = 0x000f;
pub(super) const PCI_EXP_LNKCAP_MLW: u32 = 0x03f0;

pub(super) const PCI_EXP_LNKSTA: usize = 0x12;
pub(super) const PCI_EXP_LNKSTA_CLS: u32 = 0x000f;
pub(super) const PCI_EXP_LNKSTA_NLW: u32 = 0x03f0;

pub(super) const PCI_EXP_SLTCAP: usize = 0x14;
pub(super) const PCI_EXP_SLTCAP_PSN: u32 = 0xfff8_0000;

pub(super) const PCI_EXP_LNKCAP2: usize = 0x2c;
/// Supported Link Speeds Vector. Bit N of the register stands for generation N.
pub(super) const PCI_EXP_LNKCAP2_SLS: u32 = 0x00fe;

pub(super) const PCI_EXP_LNKCTL2: usize = 0x30;
pub(super) const PCI_EXP_LNKCTL2_TLS: u32 = 0x000f;

// Extended capabilities

/// Next Capability Offset, without its two reserved bits. It counts dwords.
pub(super) const PCI_EXT_CAP_NEXT_MASK: u32 = 0xffc0_0000;

pub(super) const PCI_EXT_CAP_ID_ERR: u16 = 0x01;

pub(super) const PCI_EXT_CAP_ID_DSN: u16 = 0x03;
/// Serial Number Register.
pub(super) const PCI_DSN_SERIAL_NUMBER: usize = 0x04;
pub(super) const PCI_EXT_CAP_DSN_SIZEOF: usize = 12;

pub(super) const PCI_EXT_CAP_ID_ACS: u16 = 0x0d;
pub(super) const PCI_ACS_CTRL: usize = 0x06;
pub(super) const PCI_ACS_RR: u16 = 0x0004;
pub(super) const PCI_ACS_CR: u16 = 0x0008;

pub(super) const PCI_EXT_CAP_ID_REBAR: u16 = 0x15;
pub(super) const PCI_REBAR_CAP: usize = 4;
pub(super) const PCI_REBAR_CAP_SIZES: u32 = 0xffff_fff0;
pub(super) const PCI_REBAR_CTRL: usize = 8;
pub(super) const PCI_REBAR_CTRL_BAR_IDX: u32 = 0x0007;
pub(super) const PCI_REBAR_CTRL_NBAR_MASK: u32 = 0x00e0;
/// Six bits, as in the specification. Linux's mask has five.
pub(super) const PCI_REBAR_CTRL_BAR_SIZE: u32 = 0x3f00;

/// The bits of a register that a mask selects, moved down to bit 0.
pub(super) fn field(register: impl Into<u32>, mask: u32) -> u32 {
    (register.into() & mask) >> mask.trailing_zeros()
}
