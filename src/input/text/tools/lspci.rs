//! lspci's listings: plain, `-v` to `-vvv`, and `-x` to `-xxxx`, with or without IDs.

use anyhow::Result;

use super::lspci_function::Listed;
use crate::evidence::Function;
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::{Address, PortKind};

const BREAKS_OFF: Omission =
    Omission::broken("lspci's list ends before devices that its bridges lead to; get all of it");

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    let selected = context.command.lspci_device.take();
    if address_of(line).is_some() {
        return Some(Box::<Lspci>::default());
    }
    // Filtered output has no first line, and starts with a field.
    let origin = context.file.at_line(context.command.line);
    let listed = Listed::bare(selected?, origin);
    if !listed.clone().read(line) {
        return None;
    }
    Some(Box::new(Lspci {
        listed: Some(listed),
    }))
}

/// The address that starts a function's first line.
fn address_of(line: &Line) -> Option<Address> {
    if !line.lower.starts_with(|c: char| c.is_ascii_hexdigit()) {
        return None;
    }
    let (address, _) = line.lower.split_once(' ')?;
    Address::parse(address)
}

/// lspci lists by address, so a whole list reaches every bus that has a device on it.
fn breaks_off(functions: &[Function]) -> bool {
    let Some(last) = functions.iter().map(|function| function.address).max() else {
        return false;
    };
    functions.iter().any(|bridge| {
        bridge.address.domain == last.domain
            && bridge.registers.secondary_bus > Some(last.bus)
            && has_device_below(bridge)
    })
}

/// A switch has ports. An empty port may show any width, but never leaves the lowest speed.
fn has_device_below(bridge: &Function) -> bool {
    // macOS leaves out what is behind a Thunderbolt port.
    const THUNDERBOLT_WIDTH: u8 = 4;
    match (bridge.registers.port, bridge.registers.status) {
        (Some(PortKind::Upstream), _) => true,
        (_, Some(link)) => link.width > THUNDERBOLT_WIDTH && link.generation > 1,
        (_, None) => false,
    }
}

#[derive(Default)]
struct Lspci {
    /// The function whose lines are being read.
    listed: Option<Listed>,
}

impl Lspci {
    fn end_function(&mut self, facts: &mut Facts) {
        if let Some(function) = self.listed.take().and_then(Listed::finish) {
            // A filter by vendor or class leaves the host bridge at 00:00.0 out.
            facts.lists_every_function |= function.address == Address::default();
            facts.functions.push(function);
        }
    }
}

impl Reader for Lspci {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if let Some(listed) = &mut self.listed {
            if listed.is_overrun_by(line) {
                self.end_function(facts);
                return Ok(Step::Taken);
            }
            if listed.read(line) {
                return Ok(Step::Taken);
            }
        }
        let Some(address) = address_of(line) else {
            // Prose ends a plain listing, so that a later excerpt is not its last function's.
            if self.listed.as_ref().is_some_and(Listed::is_one_line) {
                self.end_function(facts);
            }
            return Ok(Step::Declined);
        };
        self.end_function(facts);
        let is_next_run = facts
            .functions
            .first()
            .is_some_and(|first| first.address == address);
        if is_next_run {
            return Ok(Step::Declined);
        }
        self.listed = Some(Listed::from_first_line(address, line, context.cite(line)));
        Ok(Step::Taken)
    }

    fn finish(mut self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        self.end_function(facts);
        if facts.lists_every_function && breaks_off(&facts.functions) {
            facts.omission = Some(BREAKS_OFF);
        }
        Ok(if facts.functions.is_empty() {
            Outcome::Nothing
        } else {
            Outcome::Recognised
        })
    }
}
