//! The machine as a graph: each GPU's and fast NIC's path to the host, with its links and its ceiling.

mod build;
mod family;
mod graph;
mod hop;
mod numa;
mod pairs;
mod quirks;
mod selector;
mod slots;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use graph::{Edge, Graph, Vertex};
pub use hop::{Hop, HopKind};
pub use numa::Numa;
pub use pairs::Class;
pub use selector::Selector;

use crate::base::{Text, words};
use crate::evidence::{Evidence, Function, GpuKey, GpuRecord};
use crate::pci::models::{Form, Model};
use crate::pci::{Address, Link};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Gpu,
    Nic,
}

impl Role {
    pub fn noun(self) -> &'static str {
        if self == Self::Gpu { "GPU" } else { "NIC" }
    }
}

/// A discrete GPU, or a function of a fast NIC.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Its place in `Machine::endpoints`.
    pub id: usize,
    pub role: Role,
    /// Its number among those of its role, in PCI order.
    pub index: u32,
    pub address: Option<Address>,
    pub name: Option<Text>,
    /// A NIC's RDMA or interface name.
    pub port_name: Option<Text>,
    pub model: Model,
    pub is_nvidia: bool,
    pub record: GpuRecord,
    pub node: Option<u32>,
    /// Its real links, its own first. Links inside the card are left out.
    pub path: Vec<usize>,
    /// The root bus, unless the top of the path is not in the evidence.
    pub root: Option<crate::pci::Bus>,
    pub rdma: bool,
    /// What all ports of its card can carry together, in one direction.
    pub ports_gb_s: Option<f64>,
}

impl Endpoint {
    pub fn is_gpu(&self) -> bool {
        self.role == Role::Gpu
    }

    pub fn key(&self) -> GpuKey {
        self.address
            .map_or(GpuKey::Index(self.index), GpuKey::Address)
    }

    pub fn label(&self) -> String {
        self.port_name.as_ref().map_or_else(
            || format!("{} {}", self.role.noun(), self.index),
            Text::to_string,
        )
    }

    pub fn model_name(&self) -> &str {
        self.name.as_deref().unwrap_or("unknown model")
    }

    pub fn is_coherent(&self) -> bool {
        self.model.form == Form::Coherent
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.role == other.role && self.name.is_some() && self.name == other.name
    }
}

pub struct Machine {
    pub evidence: Evidence,
    /// GPUs first.
    pub endpoints: Vec<Endpoint>,
    pub hops: Vec<Hop>,
    pub graph: Graph,
    pub numa: Numa,
    pub is_guest: bool,
    pub is_laptop: bool,
    pub has_integrated_gpu: bool,
    /// The buses that hang directly on a root complex, in order.
    pub root_buses: Vec<crate::pci::Bus>,
    by_key: BTreeMap<GpuKey, usize>,
    payload_limits: BTreeMap<Address, u16>,
}

impl Machine {
    pub fn gpus(&self) -> &[Endpoint] {
        &self.endpoints[..self.endpoints.partition_point(Endpoint::is_gpu)]
    }

    pub fn nics(&self) -> &[Endpoint] {
        &self.endpoints[self.gpus().len()..]
    }

    pub fn gpu(&self, key: GpuKey) -> Option<&Endpoint> {
        self.by_key.get(&key).map(|&id| &self.endpoints[id])
    }

    pub fn gpu_at(&self, address: Address) -> Option<&Endpoint> {
        self.gpu(GpuKey::Address(address))
    }

    pub fn function(&self, address: impl Into<Option<Address>>) -> Option<&Function> {
        self.evidence
            .functions
            .get(&address.into()?)
            .map(Box::as_ref)
    }

    pub fn path<'a>(
        &'a self,
        endpoint: &'a Endpoint,
    ) -> impl DoubleEndedIterator<Item = &'a Hop> + Clone {
        endpoint.path.iter().map(|&hop| &self.hops[hop])
    }

    pub fn own_hop(&self, endpoint: &Endpoint) -> Option<&Hop> {
        endpoint.path.first().map(|&hop| &self.hops[hop])
    }

    /// The GPUs and NICs whose path crosses a hop.
    pub fn served<'a>(&'a self, hop: &'a Hop) -> impl Iterator<Item = &'a Endpoint> + Clone {
        hop.serves.iter().map(|&id| &self.endpoints[id])
    }

    /// The endpoint whose own link this is.
    pub fn owner(&self, hop: &Hop) -> Option<&Endpoint> {
        hop.serves
            .first()
            .map(|&id| &self.endpoints[id])
            .filter(|endpoint| endpoint.path[0] == hop.id)
    }

    /// The slowest hop to the host as it runs under load. Of equals, the one nearest the device.
    pub fn limit<'a>(&'a self, endpoint: &'a Endpoint) -> Option<(&'a Hop, Link)> {
        self.own_hop(endpoint)?.working()?;
        let known = self
            .path(endpoint)
            .filter_map(|hop| Some((hop, hop.working()?)));
        known.min_by(|a, b| a.1.gb_s().total_cmp(&b.1.gb_s()))
    }

    pub fn ceiling_gb_s(&self, endpoint: &Endpoint) -> Option<f64> {
        self.limit(endpoint).map(|(_, link)| link.gb_s())
    }

    /// The rates that pinned copies reach on healthy machines.
    pub fn healthy_for(&self, ceiling_gb_s: f64) -> (f64, f64) {
        (
            ceiling_gb_s * if self.is_guest { 0.61 } else { 0.72 },
            ceiling_gb_s * 0.92,
        )
    }

    /// For each set of GPUs behind a hop that cannot feed them all at once, the slowest such hop.
    pub fn shared_uplinks(&self) -> Vec<(&Hop, Link)> {
        let gpus = |hop| self.served(hop).filter(|endpoint| endpoint.is_gpu());
        let demand = |hop| {
            gpus(hop)
                .filter_map(|gpu| self.ceiling_gb_s(gpu))
                .sum::<f64>()
        };
        let working = self
            .hops
            .iter()
            .filter(|hop| hop.kind == HopKind::Real)
            .filter_map(|hop| Some((hop, hop.working()?)));
        let shared = working.filter(|&(hop, link)| demand(hop) > 1.05 * link.gb_s());
        let sets = crate::base::grouped(shared, |&(hop, _)| {
            gpus(hop).map(|gpu| gpu.id).collect::<Vec<_>>()
        })
        .into_iter();
        sets.filter_map(|set| {
            set.into_iter()
                .min_by(|a, b| a.1.gb_s().total_cmp(&b.1.gb_s()))
        })
        .collect()
    }

    /// All functions under one root port share a payload size. This is the largest that the known ones all support.
    pub fn possible_payload(&self, endpoint: &Endpoint) -> Option<u16> {
        let root_port = self
            .path(endpoint)
            .next_back()
            .filter(|top| top.is_root_port && !self.is_guest)?
            .port?;
        self.function(root_port)?.registers.payload_supported?;
        self.payload_limits.get(&root_port).copied()
    }

    /// Whether another tenant could be copying where gputopo cannot see it.
    pub fn has_invisible_neighbours(&self) -> bool {
        self.is_guest || self.evidence.host.container == Some(true)
    }

    /// Whether an x86 bare-metal IOMMU translates its DMA, which makes PCIe peer copies dangerous.
    pub fn translates_dma(&self, gpu: &Endpoint) -> bool {
        use crate::pci::vendor_id::{AMD, INTEL};
        let root_port = || self.function(self.path(gpu).next_back()?.port);
        let by_vendor =
            || root_port().is_some_and(|port| matches!(port.identity.vendor, Some(INTEL | AMD)));
        let is_x86 = self
            .evidence
            .host
            .architecture
            .as_deref()
            .map_or_else(by_vendor, |name| name == "x86_64");
        let group_type = self
            .function(gpu.address)
            .and_then(|function| function.iommu.as_deref());
        is_x86 && !self.is_guest && group_type.is_some_and(|name| name.starts_with("DMA"))
    }

    pub fn hosts_guests(&self) -> bool {
        let is_lent = |gpu: &Endpoint| {
            self.function(gpu.address)
                .is_some_and(Function::is_held_by_vfio)
        };
        self.gpus()
            .iter()
            .any(|gpu| gpu.record.hosts_guests == Some(true) || is_lent(gpu))
    }

    /// "the link of GPU 0", "the uplink of switch 0000:02:00.0".
    pub fn hop_name(&self, hop: &Hop) -> String {
        match self.owner(hop) {
            Some(_) => format!("the link of {}", labels(self.served(hop))),
            None => format!("the uplink of switch {}", hop.device),
        }
    }
}

/// "GPUs 0 and 1", "GPUs 0-3 and mlx5_0", "GPU 0, GPU 1 and mlx5_0".
pub fn labels<'a>(endpoints: impl IntoIterator<Item = &'a Endpoint>) -> String {
    let mut endpoints: Vec<&Endpoint> = endpoints.into_iter().collect();
    endpoints.sort_by_key(|endpoint| endpoint.id);
    endpoints.dedup_by_key(|endpoint| endpoint.id);
    let groups = crate::base::grouped(endpoints, |endpoint| {
        (endpoint.role, endpoint.port_name.is_some())
    });
    let name = |group: &Vec<&Endpoint>| match group[0].port_name.is_some()
        || (group.len() == 2 && groups.len() > 1)
    {
        true => group.iter().map(|endpoint| endpoint.label()).collect(),
        false => vec![words::numbered(
            group[0].role.noun(),
            group.iter().map(|endpoint| endpoint.index),
        )],
    };
    words::listed(groups.iter().flat_map(name))
}
