//! PCIe errors. One error can be logged three times: by firmware, by the root port that was told
//! of it, and for the device that saw it.

use std::collections::BTreeMap;

use super::{Message, leading_address};
use crate::evidence::EventKind;
use crate::input::text::values::past;
use crate::pci::Address;

pub(super) const FIRMWARE_MARK: &str = "[hardware error]: ";

pub(super) enum Piece {
    /// Firmware's record gives the severity some lines before the device.
    FirmwareSeverity(EventKind),
    FirmwareDevice(Address),
    /// A root port was told of an error.
    Received {
        source: Address,
        kind: EventKind,
    },
    /// "PCIe Bus Error", where the kernel owns AER.
    Error {
        address: Address,
        kind: EventKind,
    },
    /// "aer_status", where firmware does. It has no severity.
    Status {
        address: Address,
        bits: u32,
    },
    /// This follows the status of an uncorrected error, and has the bits that are fatal.
    FatalBits {
        address: Address,
        bits: u32,
    },
    UnsupportedRequest(Address),
}

/// Reads what follows a device's address.
pub(super) fn parse(address: Address, text: &str) -> Option<Piece> {
    let text = text.strip_prefix("aer: ").unwrap_or(text);
    if let Some(rest) = text.strip_prefix("pcie bus error") {
        let kind = severity(rest.split(',').next()?);
        Some(Piece::Error { address, kind })
    } else if let Some(status) = text.strip_prefix("aer_status: 0x") {
        let mask = past(status, "aer_mask: 0x").and_then(register);
        let bits = register(status)? & !mask.unwrap_or(0);
        Some(Piece::Status { address, bits })
    } else if let Some(fatal) = text.strip_prefix("aer_uncor_severity: 0x") {
        let bits = register(fatal)?;
        Some(Piece::FatalBits { address, bits })
    } else if text.starts_with("dpc: containment event") {
        // The port has taken its link down. The kernel may log nothing else of the error.
        Some(Piece::Received {
            source: address,
            kind: EventKind::FatalError,
        })
    } else if text.starts_with("[20] unsup") {
        Some(Piece::UnsupportedRequest(address))
    } else {
        received(address, text.strip_prefix("multiple ").unwrap_or(text))
    }
}

/// Reads `corrected error received: ADDRESS` and `correctable error message received from ADDRESS`.
fn received(port: Address, text: &str) -> Option<Piece> {
    if !text.starts_with("correct") && !text.starts_with("uncorrect") {
        return None;
    }
    let (grade, rest) = text.split_once(" error ")?;
    let source = past(rest, "received")?.trim_start_matches([':', ' ']);
    let source = match source.strip_prefix("id=") {
        Some(id) => of_requester_id(port, id)?,
        None => leading_address(source.trim_start_matches("from "))?,
    };
    // Some ports leave the source's ID at zero.
    let is_unknown = (source.bus, source.device, source.function) == (0, 0, 0);
    Some(Piece::Received {
        source: if is_unknown { port } else { source },
        kind: severity(grade),
    })
}

/// Old kernels print the bus, device and function as four digits.
fn of_requester_id(port: Address, id: &str) -> Option<Address> {
    let [bus, device_and_function] = u16::from_str_radix(id.get(..4)?, 16).ok()?.to_be_bytes();
    Some(Address {
        domain: port.domain,
        bus,
        device: device_and_function >> 3,
        function: device_and_function & 7,
    })
}

/// Reads a line of an APEI record, such as `{1}[hardware error]: device_id: 0000:19:00.0`.
pub(super) fn from_firmware(line: &str, start: usize) -> Option<super::Piece<'_>> {
    let text = &line[start + FIRMWARE_MARK.len()..];
    let piece = if let Some(device) = text.strip_prefix("device_id: ") {
        Piece::FirmwareDevice(leading_address(device)?)
    } else {
        let grade = match text.strip_prefix("event severity: ") {
            Some(grade) => grade,
            None => past(text.strip_prefix("error ")?, ", type:")?,
        };
        Piece::FirmwareSeverity(severity(grade.split([' ', '"']).next()?))
    };
    Some(super::Piece::Aer(piece))
}

fn severity(words: &str) -> EventKind {
    if words.contains("non-fatal") || words == "recoverable" {
        EventKind::NonFatalError
    } else if words.contains("fatal") {
        EventKind::FatalError
    } else {
        EventKind::BusError
    }
}

fn register(text: &str) -> Option<u32> {
    u32::from_str_radix(text.get(..8)?, 16).ok()
}

struct Status {
    address: Address,
    bits: u32,
}

/// Counts each error once.
#[derive(Default)]
pub(super) struct Joiner {
    firmware_severity: Option<EventKind>,
    /// Errors that are counted, and that the device's own line may repeat.
    announced: BTreeMap<Address, EventKind>,
    last_status: Option<Status>,
}

impl Joiner {
    pub(super) fn add(&mut self, piece: Piece) -> Option<Message<'static>> {
        match piece {
            Piece::FirmwareSeverity(kind) => {
                self.firmware_severity = Some(kind);
                None
            }
            Piece::FirmwareDevice(address) => {
                let kind = self.firmware_severity.take();
                Some(self.announce(address, kind.unwrap_or(EventKind::BusError)))
            }
            Piece::Received { source, kind } => Some(self.announce(source, kind)),
            Piece::Error { address, kind } => {
                if self.announced.remove(&address) == Some(kind) {
                    return None;
                }
                Some(Message::incident(address, kind))
            }
            Piece::Status { address, bits } => {
                self.last_status = None;
                let announced = self.announced.remove(&address);
                if matches!(announced, None | Some(EventKind::BusError)) {
                    self.last_status = Some(Status { address, bits });
                }
                if announced.is_some() {
                    return None;
                }
                Some(Message::incident(address, EventKind::BusError))
            }
            Piece::FatalBits { address, bits } => {
                let status = self.last_status.take_if(|last| last.address == address)?;
                let kind = if status.bits & bits == 0 {
                    EventKind::NonFatalError
                } else {
                    EventKind::FatalError
                };
                Some(Message::incident(address, kind))
            }
            Piece::UnsupportedRequest(address) => {
                Some(Message::incident(address, EventKind::UnsupportedRequest))
            }
        }
    }

    fn announce(&mut self, address: Address, kind: EventKind) -> Message<'static> {
        self.announced.insert(address, kind);
        Message::incident(address, kind)
    }
}
