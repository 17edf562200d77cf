//! `lspci -t` and `-tv`. The tree is rebuilt from its branches, since pastes lose the indentation.
//!
//! ```text
//! -+-[0000:80]---01.0-[81]----00.0  NVIDIA Corporation Device 20b0
//!  \-[0000:00]-+-00.0  Intel Corporation Device 09a2
//!              \-01.0-[01-06]----00.0-[02-06]--+-00.0-[03]----00.0
//! ```

use anyhow::Result;

use crate::base::limits;
use crate::evidence::{Function, Parent};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::{Address, Identity, class};

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    Row::of(line.lower)?;
    Some(Box::<LspciTree>::default())
}

/// The start of a line.
struct Row<'a> {
    /// One `|` stands for each open branch above it.
    bars: usize,
    /// The lines that lead to its first item, such as `+-`.
    joint: &'a str,
    items: &'a str,
    starts_at_root_bus: bool,
}

impl<'a> Row<'a> {
    fn of(text: &'a str) -> Option<Self> {
        if !text.starts_with(['|', '+', '\\', '-']) {
            return None;
        }
        let branch = text.trim_start_matches(['|', ' ']);
        let bars = text[..text.len() - branch.len()].matches('|').count();
        let (joint, items) = split_joint(branch);
        let starts_at_root_bus = BusRange::of(items).is_some_and(|range| range.domain.is_some());
        let has_item = starts_at_root_bus || device_and_function(items).is_some();
        if !joint.ends_with('-') || bars >= limits::DEPTH || !has_item {
            return None;
        }
        Some(Self {
            bars,
            joint,
            items,
            starts_at_root_bus,
        })
    }

    fn is_top(&self) -> bool {
        self.starts_at_root_bus && self.bars == 0 && self.joint.starts_with('-')
    }
}

/// `[0000:3a]`, `[3b-3e]` or `[0000:3b-3e]`.
struct BusRange<'a> {
    domain: Option<u32>,
    first_bus: u8,
    /// The text after it.
    rest: &'a str,
}

impl<'a> BusRange<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
        let (domain, buses) = match inside.split_once(':') {
            Some((domain, buses)) => (Some(u32::from_str_radix(domain, 16).ok()?), buses),
            None => (None, inside),
        };
        let first_bus = buses.split('-').next().filter(|bus| bus.len() == 2)?;
        Some(Self {
            domain,
            first_bus: u8::from_str_radix(first_bus, 16).ok()?,
            rest,
        })
    }
}

/// Reads `1f.3` as an address on bus 0, and gives the text after it.
fn device_and_function(text: &str) -> Option<(Address, &str)> {
    let (item, rest) = text.split_at_checked("1f.3".len())?;
    if !rest.is_empty() && !rest.starts_with([' ', '-']) {
        return None;
    }
    Some((Address::parse(&format!("00:{item}"))?, rest))
}

fn split_joint(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(['-', '+', '\\']);
    text.split_at(text.len() - rest.len())
}

#[derive(Clone, Copy)]
struct Bus {
    domain: u32,
    number: u8,
    parent: Option<Parent>,
}

#[derive(Default)]
struct LspciTree {
    /// The buses that more functions may follow on, from the top down. `None` is the list of root
    /// buses, or a bus that an excerpt does not show.
    open: Vec<Option<Bus>>,
    domain: u32,
}

impl LspciTree {
    /// The bus that a row's first item is on.
    fn bus_of(&mut self, row: &Row) -> Option<Bus> {
        if row.is_top() {
            self.open.clear();
            if row.joint.contains('+') {
                self.open.push(None);
            }
            return None;
        }
        self.open.resize(row.bars + 1, None);
        // `\-` closes a bus, and Markdown eats its backslash.
        if row.joint.starts_with('+') {
            self.open[row.bars]
        } else {
            self.open.pop()?
        }
    }

    /// Reads a root bus or a function. Gives the bus below it, if any, and the text after that.
    fn read_item<'a>(
        &mut self,
        bus: Option<Bus>,
        item: &Line<'a>,
        context: &Context,
        facts: &mut Facts,
    ) -> Option<(Bus, &'a str)> {
        if let Some(range) = BusRange::of(item.lower)
            && let Some(domain) = range.domain
        {
            self.domain = domain;
            let root = Bus {
                domain,
                number: range.first_bus,
                parent: Some(Parent::RootBus),
            };
            return Some((root, range.rest));
        }

        let (mut address, description) = device_and_function(item.lower)?;
        let range = description.strip_prefix('-').and_then(BusRange::of);
        let mut parent_of_range = None;
        if let Some(bus) = bus {
            address.domain = bus.domain;
            address.bus = bus.number;
            parent_of_range = Some(Parent::Bridge(address));
            let mut function = Function::new(address, context.cite(item));
            function.parent = bus.parent;
            match &range {
                Some(range) => {
                    function.identity.class = Some(class::PCI_BRIDGE);
                    function.registers.secondary_bus = Some(range.first_bus);
                }
                None => function.identity = Identity::from_description(item.cased(description)),
            }
            facts.functions.push(function);
        }
        let range = range?;
        let below = Bus {
            domain: range.domain.unwrap_or(self.domain),
            number: range.first_bus,
            parent: parent_of_range,
        };
        Some((below, range.rest))
    }
}

impl Reader for LspciTree {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        let Some(row) = Row::of(line.lower) else {
            return Ok(Step::Declined);
        };
        facts.lists_every_function |= row.is_top();
        let mut bus = self.bus_of(&row);
        let mut items = row.items;
        loop {
            let item = line.tail(line.lower.len() - items.len());
            let Some((below, rest)) = self.read_item(bus, &item, context, facts) else {
                return Ok(Step::Taken);
            };
            facts.check_limits()?;
            let (joint, next_items) = split_joint(rest);
            if joint.contains('+') && self.open.len() < limits::DEPTH {
                self.open.push(Some(below));
            }
            bus = Some(below);
            items = next_items;
        }
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
