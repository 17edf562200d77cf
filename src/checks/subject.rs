//! What a check is about.

use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Address;

#[derive(Clone, Debug)]
pub(crate) enum Subject<'a> {
    /// The machine or the evidence as a whole.
    Machine,
    Device(&'a Endpoint),
    Hop(&'a Hop),
    /// The hops above a GPU that are not in the evidence, and so have no address.
    UnseenHops(&'a Endpoint),
    /// A job, known by the GPUs that it uses.
    Job(Vec<&'a Endpoint>),
}

impl<'a> From<&'a Endpoint> for Subject<'a> {
    fn from(endpoint: &'a Endpoint) -> Self {
        Self::Device(endpoint)
    }
}

impl<'a> From<&'a Hop> for Subject<'a> {
    fn from(hop: &'a Hop) -> Self {
        Self::Hop(hop)
    }
}

impl<'a> Subject<'a> {
    /// The GPUs and NICs that it bears on.
    pub(crate) fn endpoints(&self, machine: &'a Machine) -> Vec<&'a Endpoint> {
        match self {
            Self::Machine => Vec::new(),
            Self::Device(endpoint) | Self::UnseenHops(endpoint) => vec![endpoint],
            Self::Hop(hop) => machine.served(hop).collect(),
            Self::Job(gpus) => gpus.clone(),
        }
    }

    pub(crate) fn gpus(
        &self,
        machine: &'a Machine,
    ) -> impl Iterator<Item = &'a Endpoint> + use<'a> {
        self.endpoints(machine)
            .into_iter()
            .filter(|endpoint| endpoint.is_gpu())
    }

    /// Where it is. For a hop, the ends that are visible.
    pub(crate) fn addresses(&self) -> Vec<Address> {
        match self {
            Self::Machine | Self::UnseenHops(_) => Vec::new(),
            Self::Device(endpoint) => endpoint.address.into_iter().collect(),
            Self::Hop(hop) => hop.ends().collect(),
            Self::Job(gpus) => gpus.iter().filter_map(|gpu| gpu.address).collect(),
        }
    }

    /// The device that it is, or whose own link it is.
    pub(crate) fn own_device(&self, machine: &'a Machine) -> Option<&'a Endpoint> {
        match self {
            Self::Device(endpoint) => Some(endpoint),
            Self::Hop(hop) => machine.owner(hop),
            Self::Machine | Self::UnseenHops(_) | Self::Job(_) => None,
        }
    }
}
