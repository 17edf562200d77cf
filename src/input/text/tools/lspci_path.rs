//! The paths that `lspci -P` and `-PP` print in place of addresses.
//!
//! ```text
//! 00:01.0/01:00.0/02:08.0/03:00.0    -PP
//! 00:01.0/00.0/08.0/00.0             -P, whose buses only the bridges' own lines give, with -v
//! ```

use std::collections::BTreeMap;

use crate::base::limits;
use crate::evidence::{Function, Origin, Parent};
use crate::pci::{Address, class};

/// The first step of a path.
pub(super) fn top_of(word: &str) -> Option<Address> {
    let (top, _) = word.split_once('/')?;
    Address::parse(top)
}

pub(super) struct PathEnd {
    pub address: Address,
    pub parent: Parent,
}

#[derive(Default)]
pub(super) struct Bridges {
    secondary_buses: BTreeMap<Address, u8>,
    /// Each that a path leads through, with its own parent.
    passed: BTreeMap<Address, Parent>,
}

impl Bridges {
    pub(super) fn note(&mut self, function: &Function) {
        if let Some(bus) = function.registers.secondary_bus {
            self.secondary_buses.insert(function.address, bus);
        }
    }

    /// `None` if a bus on the way is not known.
    pub(super) fn follow(&mut self, path: &str) -> Option<PathEnd> {
        let mut end = PathEnd {
            address: top_of(path)?,
            parent: Parent::RootBus,
        };
        for step in path.split('/').skip(1).take(limits::DEPTH) {
            let bridge = end.address;
            let address = match Address::parse(step) {
                Some(address) => address,
                None => {
                    let bus = self.secondary_buses.get(&bridge)?;
                    Address::parse(&format!("{bus:02x}:{step}"))?
                }
            };
            self.passed.insert(bridge, end.parent);
            end = PathEnd {
                address: Address {
                    domain: bridge.domain,
                    ..address
                },
                parent: Parent::Bridge(bridge),
            };
        }
        Some(end)
    }

    pub(super) fn count(&self) -> usize {
        self.passed.len()
    }

    /// A mention of each bridge, since a filter may have dropped its own line.
    pub(super) fn mention(self, origin: &Origin, functions: &mut Vec<Function>) {
        for (address, parent) in self.passed {
            let mut bridge = Function::new(address, origin.clone());
            bridge.identity.class = Some(class::PCI_BRIDGE);
            bridge.parent = Some(parent);
            functions.push(bridge);
        }
    }
}
