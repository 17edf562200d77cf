//! A function's config space. Offsets and bits have their names in Linux's `pci_regs.h`.
//!
//! The library has its own copy of them, so that a wrong number in either fails a test.

use crate::support::description::Link;
use crate::support::machine::{Function, Kind};

pub const PCI_STD_HEADER_SIZEOF: usize = 64;
const PCI_CFG_SPACE_EXP_SIZE: usize = 4096;

const PCI_VENDOR_ID: usize = 0x00;
const PCI_DEVICE_ID: usize = 0x02;
const PCI_COMMAND: usize = 0x04;
const PCI_COMMAND_MEMORY: u32 = 0x2;
const PCI_COMMAND_MASTER: u32 = 0x4;
const PCI_STATUS: usize = 0x06;
const PCI_STATUS_CAP_LIST: u32 = 0x10;
const PCI_CLASS_DEVICE: usize = 0x0a;
const PCI_HEADER_TYPE: usize = 0x0e;
const PCI_HEADER_TYPE_BRIDGE: u32 = 1;
const PCI_BASE_ADDRESS_0: usize = 0x10;
const PCI_BASE_ADDRESS_1: usize = 0x14;
const PCI_BASE_ADDRESS_MEM_TYPE_64: u32 = 0x04;
const PCI_BASE_ADDRESS_MEM_PREFETCH: u32 = 0x08;
const PCI_SECONDARY_BUS: usize = 0x19;
const PCI_SUBORDINATE_BUS: usize = 0x1a;
const PCI_CAPABILITY_LIST: usize = 0x34;

const PCI_CAP_ID_EXP: u32 = 0x10;
const PCI_EXP_FLAGS: usize = 0x02;
const PCI_EXP_FLAGS_VERS: u32 = 0x000f;
const PCI_EXP_FLAGS_TYPE: u32 = 0x00f0;
const PCI_EXP_FLAGS_SLOT: u32 = 0x0100;
const PCI_EXP_DEVCAP: usize = 0x04;
const PCI_EXP_DEVCAP_PAYLOAD: u32 = 0x0007;
const PCI_EXP_DEVCAP_EXT_TAG: u32 = 0x0020;
const PCI_EXP_DEVCTL: usize = 0x08;
const PCI_EXP_DEVCTL_PAYLOAD: u32 = 0x00e0;
const PCI_EXP_DEVCTL_EXT_TAG: u32 = 0x0100;
const PCI_EXP_DEVCTL_READRQ_512B: u32 = 0x2000;
const PCI_EXP_LNKCAP: usize = 0x0c;
const PCI_EXP_LNKCAP_SLS: u32 = 0x000f;
const PCI_EXP_LNKCAP_MLW: u32 = 0x03f0;
const PCI_EXP_LNKSTA: usize = 0x12;
const PCI_EXP_SLTCAP: usize = 0x14;
const PCI_EXP_SLTCAP_PSN: u32 = 0xfff8_0000;
const PCI_EXP_LNKCAP2: usize = 0x2c;
const PCI_EXP_LNKCTL2: usize = 0x30;

// Linux has macros to read these two fields, and no masks.
const PCI_EXT_CAP_VER: u32 = 0x000f_0000;
const PCI_EXT_CAP_NEXT: u32 = 0xfff0_0000;

const PCI_EXT_CAP_ID_ACS: u32 = 0x0d;
const PCI_ACS_CAP: usize = 0x04;
const PCI_ACS_CTRL: usize = 0x06;
const PCI_ACS_SV: u32 = 0x01;
const PCI_ACS_TB: u32 = 0x02;
const PCI_ACS_RR: u32 = 0x04;
const PCI_ACS_CR: u32 = 0x08;
const PCI_ACS_UF: u32 = 0x10;

const PCI_EXT_CAP_ID_DSN: u32 = 0x03;
// The specification's Serial Number Register.
const SERIAL_NUMBER_LOWER_DW: usize = 0x04;
const SERIAL_NUMBER_UPPER_DW: usize = 0x08;

const PCI_EXT_CAP_ID_REBAR: u32 = 0x15;
const PCI_REBAR_CAP: usize = 4;
const PCI_REBAR_CAP_SIZES: u32 = 0x00ff_fff0;
const PCI_REBAR_CTRL: usize = 8;
const PCI_REBAR_CTRL_BAR_IDX: u32 = 0x0007;
const PCI_REBAR_CTRL_NBAR_MASK: u32 = 0x00e0;
const PCI_REBAR_CTRL_BAR_SIZE: u32 = 0x1f00;

// Where a built function has its capabilities.
const EXPRESS: usize = 0x40;
const ACS: usize = 0x100;
const DSN: usize = 0x110;
const REBAR: usize = 0x120;

impl Function {
    pub fn config(&self) -> Vec<u8> {
        if self.all_ones {
            return vec![0xff; PCI_CFG_SPACE_EXP_SIZE];
        }
        let mut space = Space(vec![0; PCI_CFG_SPACE_EXP_SIZE]);
        space.write_header(self);
        space.write_express(self);
        space.write_link(self);
        space.write_acs(self);
        space.write_serial_number(self.serial);
        if let Some((current_size, largest_size)) = self.resizable_bar {
            space.write_resizable_bar(current_size, largest_size);
        }
        space.0
    }
}

struct Space(Vec<u8>);

impl Space {
    fn write_header(&mut self, function: &Function) {
        let (vendor, device) = function.ids;
        self.set(PCI_VENDOR_ID, vendor);
        self.set(PCI_DEVICE_ID, device);
        self.set(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
        self.set(PCI_STATUS, PCI_STATUS_CAP_LIST);
        self.set(PCI_CLASS_DEVICE, function.class);
        self.set(PCI_CAPABILITY_LIST, EXPRESS as u32);
        if function.is_bridge() {
            self.set(PCI_HEADER_TYPE, PCI_HEADER_TYPE_BRIDGE);
            self.set(PCI_SECONDARY_BUS, function.secondary_bus);
            self.set(PCI_SUBORDINATE_BUS, function.secondary_bus);
        } else if function.kind == Kind::Endpoint {
            self.write_bars(function);
        }
    }

    /// As on a GPU: BAR0 has the registers, and BAR1 is the window on its memory.
    fn write_bars(&mut self, function: &Function) {
        const BAR0_ADDRESS: u32 = 0xf000_0000;
        const BAR1_ADDRESS: u32 = 0xe000_0000;
        self.set(PCI_BASE_ADDRESS_0, BAR0_ADDRESS);
        self.set(PCI_BASE_ADDRESS_1, PCI_BASE_ADDRESS_MEM_TYPE_64);
        self.set(PCI_BASE_ADDRESS_1, PCI_BASE_ADDRESS_MEM_PREFETCH);
        if !function.bar_is_unassigned {
            self.set(PCI_BASE_ADDRESS_1, BAR1_ADDRESS);
        }
    }

    fn write_express(&mut self, function: &Function) {
        self.set(EXPRESS, PCI_CAP_ID_EXP);

        let flags = EXPRESS + PCI_EXP_FLAGS;
        self.set_field(flags, PCI_EXP_FLAGS_VERS, 2);
        self.set_field(flags, PCI_EXP_FLAGS_TYPE, function.kind as u32);
        if let Some(slot) = function.slot {
            self.set(flags, PCI_EXP_FLAGS_SLOT);
            self.set_field(EXPRESS + PCI_EXP_SLTCAP, PCI_EXP_SLTCAP_PSN, slot.into());
        }

        let capability = EXPRESS + PCI_EXP_DEVCAP;
        self.set_field(capability, PCI_EXP_DEVCAP_PAYLOAD, payload_code(256));
        self.set(capability, PCI_EXP_DEVCAP_EXT_TAG);

        let control = EXPRESS + PCI_EXP_DEVCTL;
        self.set_field(
            control,
            PCI_EXP_DEVCTL_PAYLOAD,
            payload_code(function.payload),
        );
        self.set(control, PCI_EXP_DEVCTL_EXT_TAG | PCI_EXP_DEVCTL_READRQ_512B);
    }

    fn write_link(&mut self, function: &Function) {
        self.set_speed_and_width(EXPRESS + PCI_EXP_LNKCAP, function.supports);
        self.set_speed_and_width(EXPRESS + PCI_EXP_LNKSTA, function.state);
        let (best_generation, _) = function.supports;
        for generation in 1..=best_generation {
            self.set(EXPRESS + PCI_EXP_LNKCAP2, 1u32 << generation);
        }
        self.set(
            EXPRESS + PCI_EXP_LNKCTL2,
            function.target_speed_generation(),
        );
    }

    /// LnkSta has them in the same bits as LnkCap.
    fn set_speed_and_width(&mut self, register: usize, (generation, width): Link) {
        self.set_field(register, PCI_EXP_LNKCAP_SLS, generation.into());
        self.set_field(register, PCI_EXP_LNKCAP_MLW, width.into());
    }

    fn write_acs(&mut self, function: &Function) {
        self.start_extended(ACS, PCI_EXT_CAP_ID_ACS);
        let supported = PCI_ACS_SV | PCI_ACS_TB | PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_UF;
        self.set(ACS + PCI_ACS_CAP, supported);
        self.set(ACS + PCI_ACS_CTRL, PCI_ACS_SV);
        if function.acs_redirect {
            self.set(ACS + PCI_ACS_CTRL, PCI_ACS_RR | PCI_ACS_CR);
        }
    }

    fn write_serial_number(&mut self, serial: u64) {
        self.set_field(ACS, PCI_EXT_CAP_NEXT, DSN as u32);
        self.start_extended(DSN, PCI_EXT_CAP_ID_DSN);
        self.set(DSN + SERIAL_NUMBER_LOWER_DW, serial as u32);
        self.set(DSN + SERIAL_NUMBER_UPPER_DW, (serial >> 32) as u32);
    }

    /// One entry, for BAR1, which offers every size up to the largest.
    fn write_resizable_bar(&mut self, current_size: u8, largest_size: u8) {
        self.set_field(DSN, PCI_EXT_CAP_NEXT, REBAR as u32);
        self.start_extended(REBAR, PCI_EXT_CAP_ID_REBAR);
        for size in 0..=largest_size {
            self.set_field(REBAR + PCI_REBAR_CAP, PCI_REBAR_CAP_SIZES, 1 << size);
        }
        let control = REBAR + PCI_REBAR_CTRL;
        self.set_field(control, PCI_REBAR_CTRL_NBAR_MASK, 1);
        self.set_field(control, PCI_REBAR_CTRL_BAR_IDX, 1);
        self.set_field(control, PCI_REBAR_CTRL_BAR_SIZE, current_size.into());
    }

    fn start_extended(&mut self, offset: usize, id: u32) {
        self.set(offset, id);
        self.set_field(offset, PCI_EXT_CAP_VER, 1);
    }

    /// Puts a value into the bits of a register that a mask selects.
    fn set_field(&mut self, register: usize, mask: u32, value: u32) {
        self.set(register, value << mask.trailing_zeros());
    }

    /// Turns bits of a register on, and leaves the others.
    fn set(&mut self, register: usize, bits: impl Into<u32>) {
        for (index, byte) in bits.into().to_le_bytes().into_iter().enumerate() {
            self.0[register + index] |= byte;
        }
    }
}

/// The number of times to double 128 bytes.
fn payload_code(bytes: u16) -> u32 {
    (bytes / 128).ilog2()
}
