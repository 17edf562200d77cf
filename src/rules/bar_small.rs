use std::collections::BTreeMap;

use super::rule::Rule;
use super::shared::commands;
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, labels};
use crate::pci::Registers;

pub(super) const RULE: Rule = Rule {
    name: "bar-small",
    severity: "note",
    summary: "A GPU's memory window (BAR1) is smaller than it could be.",
    meaning: "Pinned copies do not use the window. GPUDirect RDMA and peer access over PCIe do, \
        and can map only as much memory as it shows. It fires when the Resizable BAR capability \
        offers a larger size than the one in use.",
    fix: "Enable Resizable BAR and Above 4G Decoding in the BIOS, if you need GPUDirect or peer \
        access.",
    confirm: "sudo lspci -vv -s ADDRESS | grep 'BAR [0-9]:'",
    topic: None,
    check,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Window {
    largest_bytes: u64,
    bytes: u64,
}

impl Window {
    /// The largest of a GPU's resizable BARs.
    fn of(registers: &Registers) -> Option<Self> {
        let bars = registers.bars.iter();
        bars.filter_map(|bar| {
            Some(Self {
                largest_bytes: bar.largest_bytes?,
                bytes: bar.bytes?,
            })
        })
        .max()
    }

    fn is_small_for(self, gpu: &Endpoint) -> bool {
        let shows_all_memory = gpu
            .record
            .memory_bytes
            .is_some_and(|memory| self.bytes >= memory);
        self.bytes < self.largest_bytes && !shows_all_memory
    }
}

struct BarSmall<'a> {
    gpus: Vec<&'a Endpoint>,
    window: Window,
}

impl<'a> Finding<'a> for BarSmall<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Config, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "the memory window of {} is {}, and could be {}",
                labels(self.gpus.clone()),
                words::size(self.window.bytes),
                words::size(self.window.largest_bytes)
            ),
            cost: "Only GPUDirect and peer access are limited by it.".into(),
            fix: RULE.fix.into(),
            confirm: commands::lspci(self.gpus[0].address, "BAR [0-9]:"),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let mut small: BTreeMap<Window, Vec<&Endpoint>> = BTreeMap::new();
    for gpu in context.gpus() {
        let registers = context
            .machine
            .function(gpu.address)
            .map(|function| &function.registers);
        match registers.and_then(Window::of) {
            Some(window) if window.is_small_for(gpu) => small.entry(window).or_default().push(gpu),
            Some(window) => {
                checks.verified(gpu, format!("its window is {}", words::size(window.bytes)))
            }
            // `has_aer` is known just when the extended capabilities were read.
            None if registers.is_some_and(|registers| registers.has_aer.is_some()) => {
                checks.verified(gpu, "its window has one fixed size");
            }
            None => checks.unknown(gpu, Gap::minor("its extended config space was not read")),
        }
    }
    for (window, gpus) in small {
        checks.found(BarSmall { gpus, window });
    }
}
