//! How a rule puts a finding together.

use super::Case;
use crate::base::{Text, words};
use crate::diagnosis::{Finding, Scope, Severity};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Address;
use crate::pci::models::Form;

/// Where a technician finds it: "module 4" or "slot 3". An HGX GPU's number is not its module ID.
pub fn place(machine: &Machine, endpoint: &Endpoint) -> Option<String> {
    let module = endpoint
        .record
        .module_id
        .filter(|_| matches!(endpoint.model.form, Form::Module | Form::Coherent));
    let slot = || {
        let (hop, slot) = machine
            .path(endpoint)
            .find_map(|hop| Some((hop, hop.slot.as_ref()?)))?;
        Some(format!(
            "{}{slot}",
            if machine.owner(hop).is_some() {
                ""
            } else {
                "behind "
            }
        ))
    };
    module.map(|id| format!("module {id}")).or_else(slot)
}

fn whereabouts(machine: &Machine, endpoint: &Endpoint) -> Option<String> {
    let serial = endpoint
        .record
        .serial
        .as_ref()
        .map(|serial| format!("serial {serial}"));
    let parts = words::joined(place(machine, endpoint).into_iter().chain(serial), ", ");
    (!parts.is_empty()).then(|| format!("{}: {parts}", endpoint.label()))
}

fn addresses<'a>(
    endpoints: impl IntoIterator<Item = &'a Endpoint>,
) -> impl Iterator<Item = Address> {
    endpoints
        .into_iter()
        .filter_map(|endpoint| endpoint.address)
}

/// `lspci` on one function, filtered to the lines that matter.
pub fn lspci(address: impl Into<Option<Address>>, pattern: &str) -> String {
    let selection = address
        .into()
        .map(|address| format!(" -s {address}"))
        .unwrap_or_default();
    format!("sudo lspci -vv{selection} | grep -E '{pattern}'")
}

/// nvbandwidth's two one-way tests on one GPU.
pub fn nvbandwidth(gpu: &Endpoint) -> String {
    format!(
        "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={} nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce",
        gpu.index
    )
}

impl<'a> Case<'a> {
    /// A finding whose cause is in the affected devices themselves, until `at` or `on` says otherwise.
    pub(super) fn finding(
        &self,
        severity: Severity,
        scope: Scope,
        affected: impl IntoIterator<Item = &'a Endpoint>,
        message: impl Into<Text>,
    ) -> Finding {
        let mut affected: Vec<&Endpoint> = affected.into_iter().collect();
        affected.sort_by_key(|endpoint| endpoint.id);
        affected.dedup_by_key(|endpoint| endpoint.id);
        let places = affected
            .iter()
            .filter_map(|endpoint| whereabouts(self.machine, endpoint));
        let location = words::joined(places.take(16), "; ");
        Finding {
            severity,
            scope,
            devices: addresses(affected.iter().copied()).collect(),
            affects: addresses(affected.iter().copied()).collect(),
            gpus: affected
                .iter()
                .filter(|endpoint| endpoint.is_gpu())
                .map(|gpu| gpu.index)
                .collect(),
            message: message.into(),
            location: Text::known(&location),
            ..Finding::default()
        }
    }

    /// A finding about links, which affects all that cross them.
    pub(super) fn link_finding(
        &self,
        severity: Severity,
        scope: Scope,
        hops: &[&'a Hop],
        message: String,
    ) -> Finding {
        let finding = self.finding(
            severity,
            scope,
            hops.iter().flat_map(|hop| self.machine.served(hop)),
            message,
        );
        // A fault in an uplink is no reason to go looking for the cards behind it.
        let is_uplink = |hop: &&&Hop| {
            self.machine.owner(hop).is_none()
                && self
                    .machine
                    .served(hop)
                    .all(|at| at.model.form != Form::Module)
        };
        let location = hops
            .first()
            .filter(is_uplink)
            .map_or(finding.location.clone(), |uplink| uplink.slot.clone());
        Finding {
            location,
            hops: hops.iter().map(|hop| hop.id).collect(),
            ..finding.at(hops.iter().flat_map(|hop| hop.ends()))
        }
    }
}

impl Finding {
    pub(super) fn at(self, devices: impl IntoIterator<Item = Address>) -> Self {
        Self {
            devices: devices.into_iter().collect(),
            ..self
        }
    }

    pub(super) fn costing(self, cost: impl Into<Text>) -> Self {
        Self {
            cost: cost.into(),
            ..self
        }
    }

    pub(super) fn fixed_by(self, fix: impl Into<Text>) -> Self {
        Self {
            fix: fix.into(),
            ..self
        }
    }

    pub(super) fn confirmed_by(self, confirm: impl Into<Text>) -> Self {
        Self {
            confirm: confirm.into(),
            ..self
        }
    }

    pub(super) fn citing(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        const MOST: usize = 16;
        self.evidence
            .extend(facts.into_iter().take(MOST).map(Text::from));
        self
    }
}
