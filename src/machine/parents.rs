//! Which bridge each PCI function hangs on.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::limits;
use crate::evidence::{Function, Parent};
use crate::pci::{Address, Bus, PortKind, class};

pub(super) struct Parents<'a> {
    functions: &'a BTreeMap<Address, Box<Function>>,
    bridge_to: BTreeMap<Bus, Address>,
}

impl<'a> Parents<'a> {
    pub(super) fn new(functions: &'a BTreeMap<Address, Box<Function>>) -> Self {
        let mut bridge_to = BTreeMap::new();
        for bridge in functions.values() {
            // Bus numbers grow downwards. Any other secondary bus is unconfigured, or a loop.
            if let Some(number) = bridge.registers.secondary_bus
                && number > bridge.address.bus
            {
                let bus = Bus {
                    domain: bridge.address.domain,
                    number,
                };
                bridge_to.entry(bus).or_insert(bridge.address);
            }
        }
        for bridge in functions.values() {
            if let Some(bus) = bus_below_thunderbolt(bridge) {
                bridge_to.entry(bus).or_insert(bridge.address);
            }
        }
        Self {
            functions,
            bridge_to,
        }
    }

    pub(super) fn parent(&self, function: &Function) -> Option<&'a Function> {
        if function.registers.port == Some(PortKind::Root) {
            return None;
        }
        let bridge = match function.parent {
            Some(Parent::RootBus) => return None,
            Some(Parent::Bridge(bridge)) => bridge,
            None => *self.bridge_to.get(&function.address.on_bus())?,
        };
        self.functions.get(&bridge).map(Box::as_ref)
    }

    /// The function, then each bridge above it.
    pub(super) fn ancestry(&self, function: &'a Function) -> Vec<&'a Function> {
        let mut chain = vec![function];
        let mut current = function;
        while let Some(parent) = self.parent(current) {
            let is_loop = chain.iter().any(|seen| seen.address == parent.address);
            if is_loop || chain.len() == limits::DEPTH {
                break;
            }
            chain.push(parent);
            current = parent;
        }
        chain
    }

    pub(super) fn root_buses(&self) -> BTreeSet<Bus> {
        self.functions
            .values()
            .filter(|function| self.parent(function).is_none() && suggests_root_bus(function))
            .map(|function| function.address.on_bus())
            .collect()
    }

    /// By the function at the top of each hierarchy, the largest payload that all below it support.
    pub(super) fn payload_limits(&self) -> BTreeMap<Address, u16> {
        let mut limits: BTreeMap<Address, u16> = BTreeMap::new();
        for function in self.functions.values() {
            let Some(supported) = function.registers.payload_supported else {
                continue;
            };
            let top = self
                .ancestry(function)
                .last()
                .map_or(function.address, |top| top.address);
            let limit = limits.entry(top).or_insert(supported);
            *limit = supported.min(*limit);
        }
        limits
    }
}

/// For listings without bus numbers, in which an enclosure's four lanes would look like a fault.
/// A chip's upstream port and its first downstream port each lead to the very next bus.
fn bus_below_thunderbolt(bridge: &Function) -> Option<Bus> {
    let Address {
        domain,
        bus,
        device,
        ..
    } = bridge.address;
    let may_be_first = bus > 0 && device <= 1 && bridge.registers.secondary_bus.is_none();
    if !may_be_first || !bridge.identity.is_bridge() || !bridge.identity.is_thunderbolt() {
        return None;
    }
    Some(Bus {
        domain,
        number: bus.checked_add(1)?,
    })
}

/// Whether a function with no parent is on a root bus, and not just from a filtered listing.
fn suggests_root_bus(function: &Function) -> bool {
    let by_port = match function.registers.port {
        Some(port) => matches!(port, PortKind::Root | PortKind::Integrated),
        // A switch's upstream port is always device 0.
        None => function.identity.is_bridge() && function.address.device != 0,
    };
    by_port
        || function.parent == Some(Parent::RootBus)
        || function.address.bus == 0
        || function.identity.class == Some(class::HOST_BRIDGE)
}
