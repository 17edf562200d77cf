//! What filtered output says of devices that it does not fully name.

use super::{Address, Link};
use crate::base::Text;

/// What is shown of one link. Any part may have been filtered out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LinkFragment {
    /// Its file and line.
    pub cited: Text,
    pub address: Option<Address>,
    /// The vendor that the command asked for.
    pub vendor: Option<u16>,
    /// The command chose the device as a graphics card.
    pub is_graphics: bool,
    pub lanes: u8,
    pub supported_lanes: Option<u8>,
    pub is_below_top_speed: bool,
}

impl LinkFragment {
    pub(crate) fn new(state: Link, capability: Option<Link>, cited: Text) -> Self {
        Self {
            cited,
            lanes: state.width,
            supported_lanes: capability.map(|link| link.width),
            is_below_top_speed: capability.is_some_and(|best| state.generation < best.generation),
            ..Self::default()
        }
    }

    pub(crate) fn is_narrow(&self) -> bool {
        self.supported_lanes > Some(self.lanes)
    }
}

/// Lines that cannot be put in a PCI function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fragments {
    pub links: Vec<LinkFragment>,
    /// Ports whose ACS setting is shown, and how many of them redirect.
    pub acs_ports: usize,
    pub redirecting_ports: usize,
}

impl Fragments {
    pub(crate) fn add_acs_port(&mut self, redirects: Option<bool>) {
        self.acs_ports += usize::from(redirects.is_some());
        self.redirecting_ports += usize::from(redirects == Some(true));
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.links.append(&mut other.links);
        self.acs_ports += other.acs_ports;
        self.redirecting_ports += other.redirecting_ports;
    }
}
