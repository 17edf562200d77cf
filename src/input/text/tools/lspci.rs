//! lspci's listings: plain, `-v` to `-vvv`, `-x` to `-xxxx` and `-P`, whole or filtered by grep.

use anyhow::Result;

use super::lspci_function::{Listed, Register};
use super::lspci_path::{self, Bridges};
use crate::base::limits;
use crate::evidence::Function;
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::{Address, PortKind};

const BREAKS_OFF: Omission =
    Omission::broken("lspci's list ends before devices that its bridges lead to; get all of it");
const NO_BUS_NUMBERS: Omission =
    Omission::unused("`lspci -P` gives no address for a device behind a bridge; use `lspci -PP`");

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    if place_of(line).is_some() {
        context.command.lspci_device = None;
        return Some(Box::<Lspci>::default());
    }
    // Filtered output has no first line, and starts with a field.
    let is_register = Register::of(line).is_some();
    let mut listed = match (context.heading, context.command.lspci_device) {
        (Some(address), _) if is_register => Listed::bare(address, context.cite(line)),
        (_, Some(address)) => Listed::bare(address, context.file.at_line(context.command.line)),
        _ if is_register => return Some(Box::<Lspci>::default()),
        _ => return None,
    };
    if !listed.clone().read(line) {
        return None;
    }
    listed.assume_vendor(context.command.lspci_vendor);
    context.command.lspci_device = None;
    context.heading = None;
    Some(Box::new(Lspci {
        listed: Some(listed),
        naming: Naming::Above,
        ..Lspci::default()
    }))
}

/// The one address in a short line such as `=== 4b:00.0 ===`.
pub(crate) fn address_in_heading(line: &Line) -> Option<Address> {
    const LONGEST_BYTES: usize = 60;
    if line.lower.len() > LONGEST_BYTES || !line.lower.contains('.') {
        return None;
    }
    let words = line.lower.split([' ', '/', '=']);
    let mut addresses = words
        .filter_map(|word| Address::parse(word.trim_matches(|c: char| !c.is_ascii_alphanumeric())));
    let address = addresses.next()?;
    addresses.next().is_none().then_some(address)
}

/// As `grep -A` does with `--`, and people with `[...]` or `<snip>`.
fn marks_lines_left_out(line: &Line) -> bool {
    let mark = line.lower.trim_matches(['[', ']', '(', ')', '<', '>', ' ']);
    matches!(mark, "--" | "…" | "snip") || (mark.len() > 1 && mark.bytes().all(|byte| byte == b'.'))
}

/// What starts a function's first line.
enum Place<'a> {
    Address(Address),
    Path(&'a str),
}

fn place_of<'a>(line: &Line<'a>) -> Option<Place<'a>> {
    if !line.lower.starts_with(|c: char| c.is_ascii_hexdigit()) {
        return None;
    }
    let (word, _) = line.lower.split_once(' ')?;
    match Address::parse(word) {
        Some(address) => Some(Place::Address(address)),
        None => lspci_path::top_of(word).map(|_| Place::Path(word)),
    }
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

/// What says which function the lines are about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Naming {
    #[default]
    OwnLine,
    /// The command, or a heading.
    Above,
    Nothing,
}

#[derive(Default)]
struct Lspci {
    /// The function whose lines are being read.
    listed: Option<Listed>,
    naming: Naming,
    bridges: Bridges,
}

impl Lspci {
    fn end_function(&mut self, facts: &mut Facts) {
        let Some(listed) = self.listed.take() else {
            return;
        };
        if self.naming == Naming::Nothing {
            listed.finish_as_fragment(&mut facts.host.fragments);
        } else if let Some(function) = listed.finish() {
            // A filter by vendor or class leaves the host bridge at 00:00.0 out.
            facts.lists_every_function |= function.address == Address::default();
            self.bridges.note(&function);
            facts.functions.push(function);
        }
    }

    fn start_unnamed(&mut self, line: &Line, context: &Context) {
        let mut listed = Listed::bare(Address::default(), context.cite(line));
        listed.assume_vendor(context.command.lspci_vendor);
        listed.read(line);
        self.listed = Some(listed);
        self.naming = Naming::Nothing;
    }

    fn start_named(
        &mut self,
        place: Place,
        line: &Line,
        context: &Context,
        facts: &mut Facts,
    ) -> Step {
        let (address, parent) = match place {
            Place::Address(address) => (address, None),
            Place::Path(path) => match self.bridges.follow(path) {
                Some(end) => (end.address, Some(end.parent)),
                None => {
                    facts.omission = Some(NO_BUS_NUMBERS);
                    return Step::Taken;
                }
            },
        };
        let first = facts.functions.first();
        if first.is_some_and(|first| first.address == address) {
            // The next run.
            return Step::Declined;
        }
        let mut listed = Listed::from_first_line(address, line, context.cite(line));
        listed.place_below(parent);
        // `echo -n` leaves an address and a register on one line.
        let rest = line.tail(line.lower.find(' ').map_or(0, |space| space + 1));
        self.naming = Naming::OwnLine;
        if Register::of(&rest).is_some() {
            listed = Listed::bare(address, context.cite(line));
            listed.read(&rest);
        }
        self.listed = Some(listed);
        Step::Taken
    }
}

impl Reader for Lspci {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if self
            .listed
            .as_mut()
            .is_some_and(|listed| listed.read_hex_row(line.lower))
        {
            return Ok(Step::Taken);
        }
        let is_register = Register::of(line).is_some();
        let is_unnamed = self.listed.is_none() || self.naming != Naming::OwnLine;
        if is_register && is_unnamed && context.heading.is_some() {
            return Ok(Step::Declined);
        }
        if let Some(listed) = &mut self.listed
            && !listed.is_overrun_by(line)
            && listed.read(line)
        {
            return Ok(Step::Taken);
        }
        let held = facts.host.fragments.links.len() + self.bridges.count();
        limits::within(held, limits::FUNCTIONS, "PCI functions")?;
        if is_register {
            self.end_function(facts);
            self.start_unnamed(line, context);
            return Ok(Step::Taken);
        }
        if let Some(place) = place_of(line) {
            self.end_function(facts);
            return Ok(self.start_named(place, line, context, facts));
        }
        if marks_lines_left_out(line) {
            return Ok(Step::Taken);
        }
        // Prose ends a plain listing, so that a later excerpt is not its last function's.
        if self.listed.as_ref().is_some_and(Listed::is_one_line) {
            self.end_function(facts);
        }
        Ok(Step::Declined)
    }

    fn is_surely_own(&self, line: &Line) -> bool {
        line.is_nested
            && self
                .listed
                .as_ref()
                .is_some_and(|listed| !listed.is_one_line())
            && self.naming == Naming::OwnLine
    }

    fn could_print(&self, line: &Line) -> bool {
        ["lnk", "acs"]
            .iter()
            .any(|start| line.lower.starts_with(start))
    }

    fn finish(mut self: Box<Self>, context: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        self.end_function(facts);
        if facts.omission.is_some() {
            facts.lists_every_function = false;
            return Ok(Outcome::Recognised);
        }
        if facts.lists_every_function && breaks_off(&facts.functions) {
            facts.omission = Some(BREAKS_OFF);
        }
        self.bridges.mention(&context.file, &mut facts.functions);
        let fragments = &facts.host.fragments;
        if facts.functions.is_empty() && fragments.links.is_empty() && fragments.acs_ports == 0 {
            return Ok(Outcome::Nothing);
        }
        Ok(Outcome::Recognised)
    }
}
