//! The messages in the kernel's log that bear on transfers. All text here is in lower case.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::evidence::EventKind;
use crate::input::text::values::past;
use crate::pci::{Address, DeviceId, Identity};
use crate::vendor::nvidia;
use crate::vendor::nvidia::driver::Banner;

pub(super) enum Message<'a> {
    Boot {
        kernel: &'a str,
    },
    DriverLoaded(Option<Banner<'a>>),
    FirmwareOwnsAer,
    Hypervisor,
    Device {
        address: Address,
        identity: Identity,
    },
    Bridge {
        address: Address,
        secondary_bus: u8,
    },
    Event {
        address: Address,
        kind: EventKind,
    },
}

/// A message, and where in its line it starts. The time and the host come before that.
pub(super) struct Logged<'a> {
    pub start: usize,
    pub message: Message<'a>,
}

/// Is given a line, and where its mark is.
type Parser = fn(&str, usize) -> Option<Logged<'_>>;

/// Every line of a log is searched for each of these marks, so they are few.
const PARSERS: [(&str, Parser); 5] = [
    (nvidia::log::MARK, from_nvidia),
    ("pci", about_a_device),
    ("_osc: platform does not support", firmware_control),
    ("linux version ", boot),
    ("hypervisor detected: ", hypervisor),
];

pub(super) fn parse(line: &str) -> Option<Logged<'_>> {
    static FINDERS: LazyLock<[(Finder, Parser); PARSERS.len()]> =
        LazyLock::new(|| PARSERS.map(|(mark, parser)| (Finder::new(mark), parser)));
    FINDERS
        .iter()
        .find_map(|(finder, parser)| parser(line, finder.find(line.as_bytes())?))
}

fn from_nvidia(line: &str, start: usize) -> Option<Logged<'_>> {
    let message = match nvidia::log::parse(&line[start..])? {
        nvidia::log::Message::Loaded(banner) => Message::DriverLoaded(banner),
        nvidia::log::Message::Event { address, kind } => Message::Event { address, kind },
    };
    Some(Logged { start, message })
}

fn firmware_control(line: &str, start: usize) -> Option<Logged<'_>> {
    if !line[start..].contains("aer") {
        return None;
    }
    Some(Logged {
        start,
        message: Message::FirmwareOwnsAer,
    })
}

fn boot(line: &str, start: usize) -> Option<Logged<'_>> {
    // With no time before it, it is /proc/version.
    if start == 0 {
        return None;
    }
    let kernel = line[start..].split(' ').nth(2)?;
    Some(Logged {
        start,
        message: Message::Boot { kernel },
    })
}

fn hypervisor(_: &str, start: usize) -> Option<Logged<'_>> {
    Some(Logged {
        start,
        message: Message::Hypervisor,
    })
}

/// Reads a message of the form `driver 0000:01:00.0: text`. It starts at the address.
fn about_a_device(line: &str, _: usize) -> Option<Logged<'_>> {
    for (colon, _) in line.match_indices(':') {
        let Some(text) = line[colon..].strip_prefix(": ") else {
            continue;
        };
        let (before, word) = line[..colon].rsplit_once(' ').unwrap_or_default();
        // The kernel always prints the domain.
        if word.len() >= "0000:00:00.0".len()
            && let Some(address) = Address::parse(word)
        {
            return Some(Logged {
                start: before.len() + 1,
                message: device_message(address, text)?,
            });
        }
    }
    None
}

fn device_message(address: Address, text: &str) -> Option<Message<'static>> {
    if text.contains("pcie bus error") {
        Some(Message::Event {
            address,
            kind: EventKind::BusError,
        })
    } else if text.contains("available pcie bandwidth, limited by") {
        Some(Message::Event {
            address,
            kind: EventKind::BandwidthLimit,
        })
    } else if let Some(buses) = text.strip_prefix("pci bridge to [bus ") {
        let secondary_bus = u8::from_str_radix(buses.get(..2)?, 16).ok()?;
        Some(Message::Bridge {
            address,
            secondary_bus,
        })
    } else {
        let identity = identity(text)?;
        Some(Message::Device { address, identity })
    }
}

/// Reads `[10de:26b9] type 00 class 0x030200`.
fn identity(text: &str) -> Option<Identity> {
    let (id, rest) = text.strip_prefix('[')?.split_once(']')?;
    let class = past(rest, " class 0x")?.get(..4)?;
    let mut identity = Identity {
        class: u16::from_str_radix(class, 16).ok(),
        ..Identity::default()
    };
    identity.set_id(DeviceId::parse(id));
    Some(identity)
}
