//! The ways in which a machine can differ from a site's policy.

use std::collections::BTreeSet;

use super::nic_cards;
use crate::base::words;
use crate::checks::{Blame, Context, Finding, Scope, Severity, Wording};
use crate::machine::{Endpoint, Measurement, labels};
use crate::pci::Link;

pub(super) const FIX: &str = "For a missing device, cut the power fully, then read the BMC's log and check \
    cables and seating. If the machine was changed on purpose, write the policy again with \
    `gputopo policy`.";
pub(super) const CONFIRM: &str = "lspci -d 10de: ; nvidia-smi -L; ibstat";

pub(super) enum Departure<'a> {
    /// `noun` is such as "H100 GPU". With no number expected, any but none would do.
    Count {
        noun: String,
        expected: Option<usize>,
        found: usize,
        /// Those found, if they are NICs.
        nics: Vec<&'a Endpoint>,
        other_models: BTreeSet<&'a str>,
    },
    /// `noun` is such as "ConnectX-7 card".
    Cards {
        noun: String,
        expected: usize,
        found: usize,
    },
    Unlisted {
        gpus: Vec<&'a Endpoint>,
        on_bus: usize,
    },
    Link {
        devices: Vec<&'a Endpoint>,
        expected: Link,
        found: Link,
    },
    Rate {
        gpu: &'a Endpoint,
        floor_gb_s: f64,
        measured: &'a Measurement,
    },
    PortsDown {
        nics: Vec<&'a Endpoint>,
        expected_up: usize,
    },
    PortsSlow {
        nics: Vec<&'a Endpoint>,
        expected_gbit_s: f64,
    },
}

impl<'a> Departure<'a> {
    fn devices(&self) -> Vec<&'a Endpoint> {
        match self {
            Self::Count { .. } | Self::Cards { .. } => Vec::new(),
            Self::Unlisted { gpus, .. } => gpus.clone(),
            Self::Link { devices, .. } => devices.clone(),
            Self::Rate { gpu, .. } => vec![gpu],
            Self::PortsDown { nics, .. } | Self::PortsSlow { nics, .. } => nics.clone(),
        }
    }

    fn message(&self) -> String {
        let devices = labels(self.devices());
        match self {
            Self::Count {
                noun,
                expected: None,
                ..
            } => format!("expected a {noun}, found none"),
            Self::Count {
                noun,
                expected: Some(expected),
                found,
                nics,
                other_models,
            } => {
                let mut message = format!(
                    "expected {}, found {found}",
                    words::counted(*expected, noun)
                );
                if let Some(cards) = nic_cards::described(nics) {
                    message += &format!(
                        " {} on {cards}",
                        words::by_count(*found, "function", "functions")
                    );
                }
                if !other_models.is_empty() {
                    message += &format!(" (other models: {})", words::listed(other_models));
                }
                message
            }
            Self::Cards {
                noun,
                expected,
                found,
            } => format!(
                "expected {}, found {found}",
                words::counted(*expected, noun)
            ),
            Self::Unlisted { gpus, on_bus } => format!(
                "the driver lists {} of the {} on the bus, and not {devices}",
                on_bus - gpus.len(),
                words::counted(*on_bus, "GPU")
            ),
            Self::Link {
                expected, found, ..
            } => {
                format!("expected {expected} to the host for {devices}, found {found}")
            }
            Self::Rate {
                floor_gb_s,
                measured,
                ..
            } => format!(
                "expected {} of at least {floor_gb_s} GB/s on {devices}, measured {:.1}",
                measured.kind(),
                measured.gb_s()
            ),
            Self::PortsDown { expected_up, .. } => {
                format!(
                    "expected {} up; down: {devices}",
                    words::counted(*expected_up, "NIC port")
                )
            }
            Self::PortsSlow {
                expected_gbit_s, ..
            } => {
                format!("expected ports of {expected_gbit_s} Gb/s; slower: {devices}")
            }
        }
    }

    fn fix(&self) -> &'static str {
        match self {
            Self::Count {
                expected: Some(expected),
                nics,
                ..
            } if nics.len() > *expected => {
                "This count is of PCI functions, of which a dual-port card has two. To expect cards \
                of one model, give `model` and `cards` in a policy, as `gputopo policy` does."
            }
            Self::Count { .. } | Self::Cards { .. } => FIX,
            Self::Unlisted { .. } => {
                "See `sudo dmesg | grep NVRM` for why, save a capture, then cut the power fully."
            }
            Self::Link { .. } => {
                "Check the slot and the BIOS's lane settings; `gputopo tree` shows the slowest hop."
            }
            Self::Rate { .. } => "Compare with a capture of a good machine: `gputopo diff GOOD`.",
            Self::PortsDown { .. } | Self::PortsSlow { .. } => {
                "Check the cable, the transceiver and the switch port."
            }
        }
    }
}

impl<'a> Finding<'a> for Departure<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.devices())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: self.message(),
            cost: "The machine is not what jobs are promised.".into(),
            fix: self.fix().into(),
            confirm: CONFIRM.into(),
            ..Wording::default()
        }
    }
}
