use super::*;
use crate::pci::Link;
use crate::pci::registers::Bar;

const EXPRESS: usize = HEADER_BYTES;
const EXTENDED: usize = STANDARD_BYTES;

/// Config space under construction.
struct Space(Vec<u8>);

impl Space {
    /// An endpoint whose only capability is PCI Express.
    fn endpoint() -> Self {
        let mut space = Self(vec![0; WHOLE_BYTES]);
        space.put(PCI_STATUS, PCI_STATUS_CAP_LIST.to_le_bytes());
        space.put(PCI_CAPABILITY_LIST, [EXPRESS as u8]);
        space.put(EXPRESS + PCI_CAP_LIST_ID, [PCI_CAP_ID_EXP]);
        space
    }

    fn put<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        self.0[offset..offset + N].copy_from_slice(&bytes);
    }

    fn put_dword(&mut self, offset: usize, value: u32) {
        self.put(offset, value.to_le_bytes());
    }

    fn first(&self, length: usize) -> Config<'_> {
        Config(&self.0[..length])
    }

    fn registers(&self) -> Registers {
        self.first(WHOLE_BYTES).registers()
    }
}

#[test]
fn a_looping_list_of_capabilities_ends() {
    let mut space = Space::endpoint();
    space.put(EXPRESS + PCI_CAP_LIST_ID, [PCI_CAP_ID_SSVID]);
    space.put(EXPRESS + PCI_CAP_LIST_NEXT, [EXPRESS as u8]);
    assert_eq!(space.registers().port, None);
}

#[test]
fn a_looping_list_of_extended_capabilities_ends() {
    let mut space = Space::endpoint();
    let next_is_itself = (EXTENDED as u32) << 20;
    space.put_dword(EXTENDED, next_is_itself | u32::from(PCI_EXT_CAP_ID_DSN));
    assert_eq!(space.registers().acs_redirect, Some(false));
}

#[test]
fn what_lies_past_the_end_is_unknown() {
    let mut space = Space::endpoint();
    let gen4_x8: u16 = 0x0084;
    space.put(EXPRESS + PCI_EXP_LNKSTA, gen4_x8.to_le_bytes());

    assert_eq!(space.first(HEADER_BYTES).registers().status, None);
    let standard = space.first(STANDARD_BYTES).registers();
    assert_eq!(standard.status, Link::new(4, 8));
    assert_eq!(standard.acs_redirect, None);
}

#[test]
fn unreachable_extended_space_does_not_show_that_aer_is_absent() {
    let mut space = Space::endpoint();
    assert_eq!(space.registers().has_aer, Some(false));
    space.0[EXTENDED..].fill(0xff);
    assert_eq!(space.registers().has_aer, None);
}

#[test]
fn a_virtual_function_is_not_taken_for_a_lost_device() {
    let mut space = Space::endpoint();
    space.put_dword(PCI_VENDOR_ID, u32::MAX);
    space.put(PCI_CLASS_DEVICE, 0x0200u16.to_le_bytes());

    let config = space.first(HEADER_BYTES);
    assert!(!config.is_all_ones());
    assert_eq!(config.identity().vendor, None);
    assert_eq!(config.identity().class, Some(0x0200));
}

#[test]
fn a_64_bit_bar_takes_two_places() {
    let mut space = Space::endpoint();
    let above_4_gib = [PCI_BASE_ADDRESS_MEM_TYPE_64, 0x20];
    let unassigned = [PCI_BASE_ADDRESS_MEM_TYPE_64, 0];
    let io_and_unused = [0xe000 | PCI_BASE_ADDRESS_SPACE_IO, 0];
    let dwords = [above_4_gib, unassigned, io_and_unused].concat();
    for (index, dword) in dwords.into_iter().enumerate() {
        space.put_dword(PCI_BASE_ADDRESS_0 + DWORD_BYTES * index, dword);
    }
    assert_eq!(
        space.registers().bars,
        [bar(0, Some(true)), bar(2, Some(false))]
    );
}

#[test]
fn a_resizable_bar_has_its_size_and_the_largest_on_offer() {
    let mut space = Space::endpoint();
    let from_64_mib_to_32_gib = 0x000f_fc00;
    let one_entry_with_bar_1_at_256_mib = 0x0821;
    space.put_dword(EXTENDED, PCI_EXT_CAP_ID_REBAR.into());
    space.put_dword(EXTENDED + PCI_REBAR_CAP, from_64_mib_to_32_gib);
    space.put_dword(EXTENDED + PCI_REBAR_CTRL, one_entry_with_bar_1_at_256_mib);

    let expected = Bar {
        bytes: Some(256 << 20),
        largest_bytes: Some(32 << 30),
        ..bar(1, None)
    };
    assert_eq!(space.registers().bars, [expected]);
}

#[test]
fn a_serial_number_that_is_cut_off_has_no_place() {
    let mut space = Space::endpoint();
    space.put_dword(EXTENDED, PCI_EXT_CAP_ID_DSN.into());
    assert_eq!(space.first(0x10c).serial_number(), Some(0x104..0x10c));
    assert_eq!(space.first(0x10b).serial_number(), None);
}

fn bar(index: u8, assigned: Option<bool>) -> Bar {
    Bar {
        index,
        assigned,
        ..Bar::default()
    }
}
