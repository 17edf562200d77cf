//! `lspci -t` and `-tv`. The tree is rebuilt from its branches, because pastes lose the indentation.

use anyhow::Result;

use super::{Page, Reader};
use crate::base::limits;
use crate::evidence::{Function, Parent};
use crate::input::text::lines::Line;
use crate::pci::{Address, Identity, class};

/// A bus that more functions may follow on. `None` is the list of root buses, or a bus that an excerpt does not show.
type Branch = Option<Bus>;

#[derive(Clone, Copy)]
struct Bus {
    domain: u32,
    number: u8,
    parent: Option<Parent>,
}

#[derive(Default)]
pub struct LspciTree {
    open: Vec<Branch>,
    domain: u32,
}

/// Reads `[0000:3a]`, `[3b-3e]` or `[0000:3b-3e]` into the domain, if any, and the first bus.
fn bus_range(text: &str) -> Option<(Option<u32>, u8, &str)> {
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    let (domain, buses) = match inside.split_once(':') {
        Some((domain, buses)) => (Some(u32::from_str_radix(domain, 16).ok()?), buses),
        None => (None, inside),
    };
    Some((
        domain,
        u8::from_str_radix(buses.split('-').next().filter(|bus| bus.len() == 2)?, 16).ok()?,
        rest,
    ))
}

/// Reads `1f.3`.
fn device_and_function(text: &str) -> Option<(Address, &str)> {
    let (place, rest) = text
        .split_at_checked(4)
        .filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '-']))?;
    Some((Address::parse(&format!("00:{place}"))?, rest))
}

fn split_joint(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c| !matches!(c, '-' | '+' | '\\'))
            .unwrap_or(text.len()),
    )
}

impl LspciTree {
    /// The bus that a line's first item is on. One `|` stands for each open branch above it.
    fn resume(&mut self, bars: usize, joint: &str) -> Branch {
        self.open.resize(bars + 1, None);
        // Markdown eats the backslash of `\-`.
        if joint.starts_with('+') {
            self.open[bars]
        } else {
            self.open.pop().flatten()
        }
    }

    fn read_items(
        &mut self,
        mut bus: Branch,
        mut rest: &str,
        line: &Line,
        page: &mut Page,
    ) -> Option<()> {
        loop {
            if let Some((Some(domain), number, after)) = bus_range(rest) {
                self.domain = domain;
                (bus, rest) = (
                    Some(Bus {
                        domain,
                        number,
                        parent: Some(Parent::RootBus),
                    }),
                    after,
                );
            } else {
                let (place, after) = device_and_function(rest)?;
                let below = after.strip_prefix('-').and_then(bus_range);
                let address = bus.map(|bus| Address {
                    domain: bus.domain,
                    bus: bus.number,
                    ..place
                });
                if let Some(address) = address {
                    let mut function = Function::new(address, page.at(line));
                    function.parent = bus.and_then(|bus| bus.parent);
                    match below {
                        Some((_, secondary, _)) => {
                            function.identity.class = Some(class::PCI_BRIDGE);
                            function.registers.secondary_bus = Some(secondary);
                        }
                        None => function.identity = Identity::from_description(line.cased(after)),
                    }
                    page.evidence.add_function(function);
                }
                let (domain, number, after) = below?;
                let domain = domain.unwrap_or(self.domain);
                (bus, rest) = (
                    Some(Bus {
                        domain,
                        number,
                        parent: address.map(Parent::Bridge),
                    }),
                    after,
                );
            }
            let joint;
            (joint, rest) = split_joint(rest);
            if joint.contains('+') && self.open.len() < limits::DEPTH {
                self.open.push(bus);
            }
        }
    }
}

impl Reader for LspciTree {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if !line.lower.starts_with(['|', '+', '\\', '-']) {
            return Ok(false);
        }
        let branch = line.lower.trim_start_matches(['|', ' ']);
        let bars = line.lower[..line.lower.len() - branch.len()]
            .matches('|')
            .count();
        let (joint, rest) = split_joint(branch);
        let is_root = matches!(bus_range(rest), Some((Some(_), ..)));
        if !joint.ends_with('-')
            || bars >= limits::DEPTH
            || !(is_root || device_and_function(rest).is_some())
        {
            return Ok(false);
        }
        let mut bus = None;
        if is_root && bars == 0 && joint.starts_with('-') {
            self.open = if joint.contains('+') {
                vec![None]
            } else {
                Vec::new()
            };
            page.evidence.complete = true;
        } else {
            bus = self.resume(bars, joint);
        }
        self.read_items(bus, rest, line, page);
        page.recognise("lspci -t", line.number);
        Ok(true)
    }

    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        self.open.clear();
        Ok(())
    }
}
