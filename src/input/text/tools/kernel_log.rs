//! The kernel's log, as dmesg, journalctl and syslog print it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::log_message::{self, Logged, Message};
use crate::base::{Text, limits};
use crate::evidence::{Event, EventKind, Function, Host, Origin};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Era, Outcome, Reader, Step};
use crate::input::text::values::{leading, past};
use crate::pci::Address;
use crate::vendor::nvidia;

pub(in crate::input::text) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    log_message::parse(line.lower)?;
    Some(Box::<KernelLog>::default())
}

/// What a capture keeps of a line, if anything.
pub(crate) fn worth_keeping<'a>(line: &Line<'a>) -> Option<&'a str> {
    let Logged { start, message } = log_message::parse(line.lower)?;
    match message {
        // A capture has its devices from sysfs, and the kernel's banner names a user.
        Message::Device { .. } | Message::Bridge { .. } | Message::Boot { .. } => None,
        _ => Some(impersonal(line, start)),
    }
}

fn impersonal<'a>(line: &Line<'a>, start: usize) -> &'a str {
    let message = line.tail(start);
    &message.text[..nvidia::log::impersonal(message.lower).len()]
}

/// The minute in a line's prefix, as a text that differs from one minute to the next.
fn minute(prefix: &str) -> String {
    let mut windows = prefix.as_bytes().windows(":00:".len());
    let clock = windows.position(|bytes| matches!(bytes, [b':', b'0'..=b'5', b'0'..=b'9', b':']));
    if let Some(colon) = clock {
        return prefix[..colon + ":00".len()].to_owned();
    }
    match past(prefix, "[").and_then(leading::<u64>) {
        Some(uptime_seconds) => (uptime_seconds / 60).to_string(),
        None => String::new(),
    }
}

/// An event, and the minute that is being counted.
struct Tally {
    event: Event,
    minute: String,
    in_minute: u64,
}

impl Tally {
    fn new(address: Address, kind: EventKind, text: &str, origin: Origin) -> Self {
        let event = Event {
            address,
            kind,
            earlier: false,
            count: 0,
            busiest_minute: 0,
            text: Text::new(text.trim_end_matches(',')),
            origin,
        };
        Self {
            event,
            minute: String::new(),
            in_minute: 0,
        }
    }

    fn count(&mut self, minute: String) {
        if minute != self.minute {
            self.minute = minute;
            self.in_minute = 0;
        }
        self.in_minute += 1;
        self.event.count += 1;
        self.event.busiest_minute = self.event.busiest_minute.max(self.in_minute);
    }
}

type Tallies = BTreeMap<(Address, EventKind), Tally>;

#[derive(Default)]
struct KernelLog {
    current: Tallies,
    earlier: Tallies,
    /// The devices of the last boot: addresses can shift between boots.
    functions: BTreeMap<Address, Function>,
}

impl KernelLog {
    fn apply(&mut self, logged: Logged, line: &Line, context: &Context, host: &mut Host) {
        let origin = context.cite(line);
        match logged.message {
            Message::Event { address, kind } => {
                let tallies = match context.era {
                    Era::Present => &mut self.current,
                    Era::Past => &mut self.earlier,
                };
                let tally = tallies.entry((address, kind)).or_insert_with(|| {
                    Tally::new(address, kind, impersonal(line, logged.start), origin)
                });
                tally.count(minute(&line.lower[..logged.start]));
            }
            _ if context.era == Era::Past => {}
            Message::Boot { kernel } => {
                self.retire(|_| true);
                self.functions.clear();
                host.kernel = Text::known(line.cased(kernel));
            }
            Message::DriverLoaded(banner) => {
                self.retire(nvidia::log::is_drivers_own);
                host.driver = banner.map(|banner| banner.version.into());
                host.open_driver = banner.map(|banner| banner.is_open_module);
            }
            Message::FirmwareOwnsAer => host.firmware_owns_aer = Some(true),
            Message::Hypervisor => host.hypervisor = Some(true),
            Message::Device { address, identity } => {
                self.function(address, origin).identity = identity;
            }
            Message::Bridge {
                address,
                secondary_bus,
            } => {
                self.function(address, origin).registers.secondary_bus = Some(secondary_bus);
            }
        }
    }

    /// Makes history of the events that are over.
    fn retire(&mut self, is_over: fn(EventKind) -> bool) {
        let over = self
            .current
            .extract_if(.., |_, tally| is_over(tally.event.kind));
        self.earlier.extend(over);
    }

    fn function(&mut self, address: Address, origin: Origin) -> &mut Function {
        let entry = self.functions.entry(address);
        entry.or_insert_with(|| Function::new(address, origin))
    }
}

impl Reader for KernelLog {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        let Some(logged) = log_message::parse(line.lower) else {
            return Ok(Step::Declined);
        };
        self.apply(logged, line, context, &mut facts.host);
        for count in [self.functions.len(), self.current.len(), self.earlier.len()] {
            limits::within(count, limits::FUNCTIONS, "PCI functions")?;
        }
        Ok(Step::Taken)
    }

    /// Anything can be logged.
    fn could_print(&self, _: &Line) -> bool {
        true
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        facts.has_log = true;
        facts.functions = self.functions.into_values().collect();
        facts.events = self
            .current
            .into_values()
            .map(|tally| tally.event)
            .collect();
        for mut tally in self.earlier.into_values() {
            tally.event.earlier = true;
            facts.events.push(tally.event);
        }
        Ok(Outcome::Recognised)
    }
}
