//! What a function is.
//!
//! lspci's text often has names and no IDs, and sysfs the reverse, so either must do.
//! `description` reads an identity from lspci's words, and `naming` tells what its names say.

use super::{DeviceId, class, vendor_id};
use crate::base::{Text, fill};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Identity {
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    pub class: Option<u16>,
    pub subsystem: Option<DeviceId>,
    /// The device's name in the evidence, without its vendor where that is known.
    pub description: Option<Text>,
}

impl Identity {
    pub(crate) fn id(&self) -> Option<DeviceId> {
        DeviceId::from_parts(self.vendor, self.device)
    }

    pub(crate) fn set_id(&mut self, id: Option<DeviceId>) {
        self.vendor = id.map(|id| id.vendor);
        self.device = id.map(|id| id.device);
    }

    /// Takes from `other` whatever is unknown here.
    pub(crate) fn fill_from(&mut self, other: Self) {
        fill!(self, other; vendor, device, class, subsystem, description);
    }

    /// Whether the two cannot be the same device.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        known_to_differ(self.vendor, other.vendor) || known_to_differ(self.device, other.device)
    }

    pub(crate) fn is_from(&self, vendor: u16) -> bool {
        self.vendor == Some(vendor)
    }

    pub(crate) fn is_bridge(&self) -> bool {
        self.class == Some(class::PCI_BRIDGE)
    }

    pub(crate) fn is_display_or_accelerator(&self) -> bool {
        match self.class {
            Some(class::ACCELERATOR) => true,
            Some(code) => class::base(code) == class::BASE_DISPLAY,
            None => false,
        }
    }

    /// Whether it is a wired network adapter.
    pub(crate) fn is_network(&self) -> bool {
        match self.class {
            Some(class::INFINIBAND_BUS) => true,
            Some(class::OTHER_NETWORK) => self.is_from(vendor_id::MELLANOX),
            Some(code) => class::base(code) == class::BASE_NETWORK,
            None => false,
        }
    }
}

fn known_to_differ(ours: Option<u16>, theirs: Option<u16>) -> bool {
    ours.is_some() && theirs.is_some() && ours != theirs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_id_contradicts_nothing() {
        let h100 = Identity::from_description("10de:2330");
        assert!(!h100.contradicts(&Identity::default()));
        assert!(!h100.contradicts(&Identity::from_description("NVIDIA Corporation GH100")));
        assert!(h100.contradicts(&Identity::from_description("10de:2335")));
        assert!(h100.contradicts(&Identity::from_description("Intel Corporation DG2")));
    }

    #[test]
    fn a_network_adapter_of_no_named_kind_counts_only_from_mellanox() {
        let mut adapter = Identity {
            vendor: Some(vendor_id::INTEL),
            class: Some(class::OTHER_NETWORK),
            ..Identity::default()
        };
        assert!(!adapter.is_network());
        adapter.vendor = Some(vendor_id::MELLANOX);
        assert!(adapter.is_network());
    }
}
