use std::collections::BTreeMap;

use super::rule::Rule;
use super::shared::commands;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Machine, labels};

pub(super) const RULE: Rule = Rule {
    name: "payload-size",
    severity: "note",
    summary: "MaxPayload, MaxReadReq or tags are below what the whole path supports.",
    meaning: "Each packet has about 24 bytes of overhead, so 128-byte payloads carry some 8% less \
        than 256-byte ones, and few tags limit reads in flight. All devices under one root port \
        share one payload size, so the least capable of them sets what is possible.",
    fix: "Set Max Payload Size and Extended Tag to Auto in the BIOS, or boot with pci=pcie_bus_safe.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'MaxPayload|ExtTag'",
    topic: None,
    check,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shortfall {
    Size {
        setting: &'static str,
        bytes: u16,
        possible_bytes: u16,
    },
    NoExtendedTags,
}

struct PayloadSize<'a> {
    devices: Vec<&'a Endpoint>,
    shortfall: Shortfall,
}

impl<'a> Finding<'a> for PayloadSize<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Config, self.devices.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let devices = labels(self.devices.clone());
        Wording {
            message: match self.shortfall {
                Shortfall::Size {
                    setting,
                    bytes,
                    possible_bytes,
                } => format!(
                    "for {devices}, {setting} is {bytes} bytes where the path supports \
                    {possible_bytes}"
                ),
                Shortfall::NoExtendedTags => format!("for {devices}, extended tags are off"),
            },
            cost: "Some percent of the rate go to packet overhead.".into(),
            fix: RULE.fix.into(),
            confirm: commands::lspci(self.devices[0].address, "MaxPayload|ExtTag"),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut short: BTreeMap<Shortfall, Vec<&Endpoint>> = BTreeMap::new();
    for device in context.endpoints().filter(|device| !device.is_coherent()) {
        if let Some(shortfall) = shortfall(machine, device) {
            short.entry(shortfall).or_default().push(device);
        } else if machine.is_guest {
            checks.unknown(
                device,
                Gap::told_elsewhere("a guest cannot see the whole path"),
            );
        } else if let Some(bytes) = machine.possible_payload(device) {
            checks.verified(
                device,
                format!("it uses the {bytes} bytes that its path supports"),
            );
        } else {
            checks.unknown(
                device,
                Gap::minor("the config space of its path was not read"),
            );
        }
    }
    for (shortfall, devices) in short {
        checks.found(PayloadSize { devices, shortfall });
    }
}

fn shortfall(machine: &Machine, device: &Endpoint) -> Option<Shortfall> {
    let registers = &machine.function(device.address)?.registers;
    if let Some(possible_bytes) = machine.possible_payload(device) {
        let sizes = [
            ("MaxPayload", registers.payload),
            ("MaxReadReq", registers.read_request),
        ];
        for (setting, bytes) in sizes {
            if let Some(bytes) = bytes
                && bytes < possible_bytes
            {
                return Some(Shortfall::Size {
                    setting,
                    bytes,
                    possible_bytes,
                });
            }
        }
    }
    let has_unused_tags =
        registers.extended_tags_supported == Some(true) && registers.extended_tags == Some(false);
    if has_unused_tags {
        Some(Shortfall::NoExtendedTags)
    } else {
        None
    }
}
