//! A GPU or a fast NIC, and the words for several of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hop::HopId;
use super::nic::Nic;
use crate::base::{Text, grouped, words};
use crate::evidence::{GpuKey, GpuRecord};
use crate::pci::{Address, Bus};
use crate::vendor::{Form, Model, Vendor};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    #[default]
    Gpu,
    Nic,
}

impl Role {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Gpu => "GPU",
            Self::Nic => "NIC",
        }
    }
}

/// An index into `Machine::endpoints`.
pub(crate) type EndpointId = usize;

/// A discrete GPU, or a function of a fast NIC.
#[derive(Clone, Debug, Default)]
pub(crate) struct Endpoint {
    pub id: EndpointId,
    pub role: Role,
    /// Its number among those of its role, in PCI order.
    pub index: u32,
    /// Nothing shows which GPUs come before it, so `index` is not the machine's own number.
    pub is_unnumbered: bool,
    pub address: Option<Address>,
    /// The name of its model.
    pub name: Option<Text>,
    pub node: Option<u32>,
    /// Its real links, its own first. Links inside the card are left out.
    pub path: Vec<HopId>,
    /// `None` if the top of the path is not in the evidence.
    pub root_bus: Option<Bus>,

    /// `None` for a NIC.
    pub vendor: Option<Vendor>,
    pub model: Model,
    /// What a GPU's driver says of it.
    pub record: GpuRecord,

    /// A NIC's RDMA or interface name.
    pub port_name: Option<Text>,
    pub has_rdma: bool,
    pub nic: Nic,
    /// What all ports of a NIC's card can carry together, in one direction.
    pub ports_gb_s: Option<f64>,
}

impl Endpoint {
    pub(crate) fn is_gpu(&self) -> bool {
        self.role == Role::Gpu
    }

    pub(crate) fn has_cuda(&self) -> bool {
        self.vendor.is_some_and(Vendor::has_cuda)
    }

    pub(crate) fn is_coherent(&self) -> bool {
        self.model.form == Form::Coherent
    }

    /// Whether the two are known to be of one model.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.role == other.role && self.name.is_some() && self.name == other.name
    }

    pub(crate) fn key(&self) -> GpuKey {
        self.address
            .map_or(GpuKey::Numbered(self.index), GpuKey::Address)
    }

    /// "GPU 0", "GPU 0000:17:00.0", "mlx5_0", "NIC 1".
    pub(crate) fn label(&self) -> String {
        match (&self.port_name, self.address) {
            (Some(name), _) => name.to_string(),
            (None, Some(address)) if self.is_unnumbered => format!("GPU {address}"),
            (None, _) => format!("{} {}", self.role.noun(), self.index),
        }
    }

    pub(crate) fn model_name(&self) -> &str {
        self.name.as_deref().unwrap_or("unknown model")
    }
}

/// "GPUs 0 and 1", "GPUs 0-3 and mlx5_0", "GPU 0, GPU 1 and mlx5_0".
pub(crate) fn labels<'a>(endpoints: impl IntoIterator<Item = &'a Endpoint>) -> String {
    let mut endpoints: Vec<&Endpoint> = endpoints.into_iter().collect();
    endpoints.sort_by_key(|endpoint| endpoint.id);
    endpoints.dedup_by_key(|endpoint| endpoint.id);
    let groups = grouped(endpoints, |endpoint| {
        (endpoint.role, endpoint.port_name.is_some())
    });

    let mut names = Vec::new();
    for group in &groups {
        let first = group[0];
        // "GPUs 0 and 1 and mlx5_0" would read badly.
        let is_pair_among_others = group.len() == 2 && groups.len() > 1;
        if first.port_name.is_some() || first.is_unnumbered || is_pair_among_others {
            names.extend(group.iter().map(|endpoint| endpoint.label()));
        } else {
            let numbers = group.iter().map(|endpoint| endpoint.index);
            names.push(words::numbered(first.role.noun(), numbers));
        }
    }
    words::listed(names)
}
