//! Who is whose parent.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::limits;
use crate::evidence::{Function, Parent};
use crate::pci::{Address, PortKind, class};

pub struct Family<'a> {
    functions: &'a BTreeMap<Address, Box<Function>>,
    bridge_to: BTreeMap<crate::pci::Bus, Address>,
}

impl<'a> Family<'a> {
    pub fn new(functions: &'a BTreeMap<Address, Box<Function>>) -> Self {
        let mut bridge_to = BTreeMap::new();
        for function in functions.values() {
            // Bus numbers grow downwards, so an unconfigured bridge, or one that claims its own bus, leads nowhere.
            if let Some(bus) = function
                .registers
                .secondary_bus
                .filter(|&bus| bus > function.address.bus)
            {
                bridge_to
                    .entry(crate::pci::Bus {
                        domain: function.address.domain,
                        number: bus,
                    })
                    .or_insert(function.address);
            }
        }
        Self {
            functions,
            bridge_to,
        }
    }

    pub fn parent(&self, function: &Function) -> Option<&'a Function> {
        match function.parent {
            _ if function.registers.port == Some(PortKind::Root) => None,
            Some(Parent::RootBus) => None,
            Some(Parent::Bridge(bridge)) => self.functions.get(&bridge).map(Box::as_ref),
            None => self
                .functions
                .get(self.bridge_to.get(&function.address.on_bus())?)
                .map(Box::as_ref),
        }
    }

    /// The function, then each bridge above it.
    pub fn ancestry(&self, function: &'a Function) -> Vec<&'a Function> {
        let mut chain = vec![function];
        while let Some(parent) = self
            .parent(chain[chain.len() - 1])
            .filter(|_| chain.len() < limits::DEPTH)
        {
            if chain.iter().any(|seen| seen.address == parent.address) {
                break;
            }
            chain.push(parent);
        }
        chain
    }

    pub fn root_buses(&self) -> BTreeSet<crate::pci::Bus> {
        let is_on_root_bus = |function: &&Function| {
            let is_unknown_port = function.registers.port.is_none()
                && function.identity.is_bridge()
                && function.address.device != 0;
            function.parent == Some(Parent::RootBus)
                || matches!(
                    function.registers.port,
                    Some(PortKind::Root | PortKind::Integrated)
                )
                || function.address.bus == 0
                || function.identity.class == Some(class::HOST_BRIDGE)
                || is_unknown_port
        };
        let tops = self
            .functions
            .values()
            .map(Box::as_ref)
            .filter(|function| self.parent(function).is_none());
        tops.filter(is_on_root_bus)
            .map(|function| function.address.on_bus())
            .collect()
    }

    /// By the function at the top of each hierarchy, the largest payload that all below it support.
    pub fn payload_limits(&self) -> BTreeMap<Address, u16> {
        let mut limits = BTreeMap::new();
        for (function, supported) in self
            .functions
            .values()
            .filter_map(|at| Some((at, at.registers.payload_supported?)))
        {
            let top = self
                .ancestry(function)
                .last()
                .map_or(function.address, |top| top.address);
            limits
                .entry(top)
                .and_modify(|least: &mut u16| *least = supported.min(*least))
                .or_insert(supported);
        }
        limits
    }
}
