//! The kernel's log, as dmesg, journalctl and syslog print it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;

use super::{Page, Reader, leading, past};
use crate::base::{Text, limits};
use crate::evidence::{Event, EventKind, Function};
use crate::input::text::lines::Line;
use crate::input::tree::nvidia_version;
use crate::pci::DeviceId;
use crate::pci::{Address, Identity};

enum Message<'a> {
    Boot {
        kernel: &'a str,
    },
    DriverLoaded {
        banner: &'a str,
    },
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

type Parser = for<'a> fn(&'a str, usize) -> Option<(usize, Message<'a>)>;

/// Every line of a log is searched for each of these, so they are few. Each parser says where its message starts.
const MARKS: [(&str, Parser); 5] = [
    ("nvrm: ", |text, at| {
        Some((at, driver_message(&text[at..])?))
    }),
    ("pci", |text, _| bus_message(text)),
    ("_osc: platform does not support", |text, at| {
        text[at..]
            .contains("aer")
            .then_some((at, Message::FirmwareOwnsAer))
    }),
    ("linux version ", |text, at| {
        Some((
            at,
            Message::Boot {
                kernel: text[at..].split(' ').nth(2).filter(|_| at > 0)?,
            },
        ))
    }),
    ("hypervisor detected: ", |_, at| {
        Some((at, Message::Hypervisor))
    }),
];

fn driver_message(text: &str) -> Option<Message<'_>> {
    if text.starts_with("nvrm: loading nvidia") {
        return Some(Message::DriverLoaded { banner: text });
    }
    let kind = if text.contains("fallen off the bus")
        || text.starts_with("nvrm: xid") && text.contains("): 79,")
    {
        EventKind::FellOffBus
    } else if text.contains("rminitadapter failed") {
        EventKind::InitFailed
    } else if text.starts_with("nvrm: bar") && text.contains(" is 0m @ 0x0") {
        EventKind::BarUnassigned
    } else {
        return None;
    };
    let mut words = text.split(' ').map(|word| {
        word.trim_matches(['(', ')', ':'])
            .trim_start_matches("pci:")
    });
    Some(Message::Event {
        address: words
            .find_map(|word| word.contains(':').then(|| Address::parse_device(word))?)?,
        kind,
    })
}

/// Reads a message of the form `driver 0000:01:00.0: text`.
fn bus_message(line: &str) -> Option<(usize, Message<'_>)> {
    const ADDRESS_AND_COLON: usize = "0000:00:00.0:".len();
    let (start, address, text) = memchr::memchr_iter(b'.', line.as_bytes()).find_map(|dot| {
        let text = line.get(dot + 2..)?.strip_prefix(": ")?;
        let start = line[..dot]
            .rfind(' ')
            .filter(|&space| dot + 2 - space >= ADDRESS_AND_COLON)?
            + 1;
        Some((start, Address::parse(&line[start..dot + 2])?, text))
    })?;
    let message = if text.contains("pcie bus error") {
        Message::Event {
            address,
            kind: EventKind::BusError,
        }
    } else if text.contains("available pcie bandwidth, limited by") {
        Message::Event {
            address,
            kind: EventKind::BandwidthLimit,
        }
    } else if let Some(buses) = text.strip_prefix("pci bridge to [bus ") {
        Message::Bridge {
            address,
            secondary_bus: u8::from_str_radix(buses.get(..2)?, 16).ok()?,
        }
    } else {
        let id = DeviceId::parse(text.strip_prefix('[')?.get(..9)?);
        let (vendor, device) = (id.map(|id| id.vendor), id.map(|id| id.device));
        let class = u16::from_str_radix(past(text, " class 0x")?.get(..4)?, 16).ok();
        Message::Device {
            address,
            identity: Identity {
                vendor,
                device,
                class,
                ..Identity::default()
            },
        }
    };
    Some((start, message))
}

fn parse(text: &str) -> Option<(usize, Message<'_>)> {
    static FINDERS: LazyLock<[Finder; 5]> =
        LazyLock::new(|| MARKS.map(|(mark, _)| Finder::new(mark)));
    FINDERS
        .iter()
        .zip(MARKS)
        .find_map(|(finder, (_, parser))| parser(text, finder.find(text.as_bytes())?))
}

/// A message without the name of a process, or of whoever built the driver.
fn impersonal<'a>(line: &Line<'a>, start: usize) -> &'a str {
    let message = &line.lower[start..];
    let end = [", pid", " release build"]
        .iter()
        .filter_map(|mark| message.find(mark))
        .min();
    let comma = usize::from(end.is_some_and(|end| message[end..].starts_with(',')));
    line.cased(&message[..end.map_or(message.len(), |end| end + comma)])
}

/// What a capture keeps of a line, if anything. It has devices from sysfs, and the kernel's banner names a user.
pub fn worth_keeping<'a>(line: &Line<'a>) -> Option<&'a str> {
    match parse(line.lower)? {
        (_, Message::Device { .. } | Message::Bridge { .. } | Message::Boot { .. }) => None,
        (start, _) => Some(impersonal(line, start)),
    }
}

/// The minute in which a line was logged, as a value that differs from one minute to the next.
fn minute(prefix: &str) -> String {
    let uptime = past(prefix, "[")
        .and_then(leading::<u64>)
        .map(|seconds| (seconds / 60).to_string());
    let is_clock = |time: &[u8]| matches!(time, [b':', b'0'..=b'5', b'0'..=b'9', b':']);
    let clock = || {
        prefix
            .as_bytes()
            .windows(4)
            .position(is_clock)
            .map(|at| prefix[..at + 3].to_owned())
    };
    clock().or(uptime).unwrap_or_default()
}

struct Tally {
    event: Event,
    minute: String,
    in_minute: u64,
}

type Tallies = BTreeMap<(Address, EventKind), Tally>;

#[derive(Default)]
pub struct KernelLog {
    current: Tallies,
    earlier: Tallies,
    /// The devices of the last boot: addresses can shift between boots.
    functions: BTreeMap<Address, Function>,
}

impl KernelLog {
    fn count(
        &mut self,
        (address, kind): (Address, EventKind),
        start: usize,
        line: &Line,
        page: &Page,
    ) {
        let tallies = if page.in_old_log {
            &mut self.earlier
        } else {
            &mut self.current
        };
        let tally = tallies.entry((address, kind)).or_insert_with(|| {
            let (text, origin) = (
                Text::new(impersonal(line, start).trim_end_matches(',')),
                page.at(line),
            );
            let event = Event {
                address,
                kind,
                earlier: false,
                count: 0,
                busiest_minute: 0,
                text,
                origin,
            };
            Tally {
                event,
                minute: String::new(),
                in_minute: 0,
            }
        });
        let minute = minute(&line.lower[..start]);
        tally.in_minute = if minute == tally.minute {
            tally.in_minute + 1
        } else {
            1
        };
        tally.minute = minute;
        tally.event.count += 1;
        tally.event.busiest_minute = tally.event.busiest_minute.max(tally.in_minute);
    }

    fn retire(&mut self, is_over: fn(EventKind) -> bool) {
        self.earlier
            .extend(self.current.extract_if(.., |(_, kind), _| is_over(*kind)));
    }

    fn function(&mut self, address: Address, line: &Line, page: &Page) -> &mut Function {
        self.functions
            .entry(address)
            .or_insert_with(|| Function::new(address, page.at(line)))
    }
}

impl Reader for KernelLog {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        let Some((start, message)) = parse(line.lower) else {
            return Ok(false);
        };
        page.recognise("kernel log", line.number);
        page.evidence.has_log = true;
        let host = &mut page.evidence.host;
        match message {
            Message::Event { address, kind } => self.count((address, kind), start, line, page),
            _ if page.in_old_log => {}
            Message::Boot { kernel } => {
                self.retire(|_| true);
                self.functions.clear();
                host.kernel = Text::known(line.cased(kernel));
            }
            Message::DriverLoaded { banner } => {
                self.retire(|kind| matches!(kind, EventKind::FellOffBus | EventKind::InitFailed));
                (host.driver, host.open_driver) = nvidia_version(banner)
                    .map(|(version, open)| (version.into(), open))
                    .unzip();
            }
            Message::FirmwareOwnsAer => host.firmware_owns_aer = Some(true),
            Message::Hypervisor => host.hypervisor = Some(true),
            Message::Device { address, identity } => {
                self.function(address, line, page).identity = identity
            }
            Message::Bridge {
                address,
                secondary_bus,
            } => self.function(address, line, page).registers.secondary_bus = Some(secondary_bus),
        }
        let most = self
            .functions
            .len()
            .max(self.current.len())
            .max(self.earlier.len());
        limits::within(most, limits::FUNCTIONS, "PCI functions")?;
        Ok(true)
    }

    fn command(&mut self, line: &Line, page: &mut Page) {
        let boot = past(line.lower, "journalctl").and_then(|options| past(options, "-b"));
        page.in_old_log |= boot
            .and_then(|boot| leading::<u32>(boot.strip_prefix('-')?))
            .is_some_and(|back| back > 0);
    }

    fn end(&mut self, page: &mut Page) -> Result<()> {
        let Self {
            current,
            earlier,
            functions,
        } = std::mem::take(self);
        page.evidence
            .events
            .extend(current.into_values().map(|tally| tally.event));
        page.evidence
            .events
            .extend(earlier.into_values().map(|tally| Event {
                earlier: true,
                ..tally.event
            }));
        functions
            .into_values()
            .for_each(|function| page.evidence.add_function(function));
        Ok(())
    }
}
