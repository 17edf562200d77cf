//! DMA that an IOMMU blocked, in the words of Intel's, AMD's and Arm's drivers.

use super::{Message, Piece, leading_address};
use crate::evidence::EventKind;
use crate::input::text::values::past;
use crate::pci::Address;

/// It ends AMD's `io_page_fault` and starts Intel's `fault addr`.
pub(super) const X86_MARK: &str = "fault ";
pub(super) const ARM_MARK: &str = " client: ";
/// How gputopo itself writes any of them, after the device's address.
pub(super) const RESTATED: &str = "IOMMU fault";

/// Reads what follows a device's address: `amd-vi: event logged [io_page_fault domain=...`.
pub(super) fn from_device(address: Address, text: &str) -> Option<Message<'static>> {
    let is_amd = text
        .trim_start_matches("amd-vi: ")
        .starts_with("event logged [io_page_fault domain=");
    if !is_amd && !text.eq_ignore_ascii_case(RESTATED) {
        return None;
    }
    Some(Message::incident(address, EventKind::IommuFault))
}

/// Reads `dmar: [dma read] request device [3b:00.0] fault addr ...` and
/// `amd-vi: event logged [io_page_fault device=3b:00.0 ...`. A blocked interrupt is no DMA.
pub(super) fn from_x86(line: &str, _: usize) -> Option<Piece<'_>> {
    let device = match past(line, "[io_page_fault device=") {
        Some(device) => device,
        None => past(past(line, "[dma ")?, "request device [")?,
    };
    // Linux 5.14 and 5.15 print `0x3b:0x00.0`.
    fault(&device.replace("0x", ""))
}

/// Reads `arm-smmu-v3 ...: event: f_translation client: 0009:01:00.0 sid: ...`.
pub(super) fn from_arm(line: &str, start: usize) -> Option<Piece<'_>> {
    let (before, after) = line.split_at(start);
    past(past(before, "arm-smmu")?, "event: ")?;
    fault(&after[ARM_MARK.len()..])
}

fn fault(device: &str) -> Option<Piece<'static>> {
    let address = leading_address(device)?;
    Some(Piece::Whole(Message::incident(
        address,
        EventKind::IommuFault,
    )))
}
