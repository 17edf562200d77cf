//! The way between two places, with the rate that it can carry.
//!
//! Every expected rate comes from here, for copies with the host and between GPUs alike.
//!
//! | Word | Of | Means |
//! |---|---|---|
//! | working | a hop | Its link as it runs under load, faults included |
//! | best | a hop | The link that its visible ends support |
//! | bottleneck | a way | The PCIe hop with the slowest working link |
//! | link if healthy | a way | The slowest link, were every degraded hop at its best |
//! | line rate | a way | The GB/s of its slowest stretch, be that PCIe or a direct link |
//! | ceiling | a device | The GB/s of its bottleneck to the host, so only ever PCIe's |
//! | claim | an uplink | A rate that cannot be judged, such as a guest's. None of the above counts it |

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::xgmi::XgmiPair;
use super::{Endpoint, EndpointId, Hop, HopKind, Machine};
use crate::base::{IdSet, grouped, words};
use crate::pci::Link;
use crate::thresholds::{BARE_METAL_LOW_SHARE, GUEST_LOW_SHARE, HIGH_SHARE, OVERSUBSCRIBED_RATIO};
use crate::vendor::{Vendor, nvidia};

/// Where data starts or ends.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    /// Host memory, on these NUMA nodes if they are known.
    Host(Option<IdSet>),
    Device(EndpointId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transport {
    Pcie,
    Nvlink,
    /// NVLink between a GPU and the processor.
    C2c,
    /// AMD's Infinity Fabric.
    Xgmi,
    /// Within one GPU's memory.
    OnDevice,
}

/// One stretch of a way.
#[derive(Clone, Copy, Debug)]
enum Edge<'a> {
    Pcie(&'a Hop),
    /// A bundle of links straight to the other place, with its line rate.
    Direct {
        gb_s: f64,
    },
}

impl Edge<'_> {
    fn gb_s(self) -> Option<f64> {
        match self {
            Self::Pcie(hop) => hop.working().map(Link::gb_s),
            Self::Direct { gb_s } => Some(gb_s),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Way<'a> {
    /// `None` between GPUs that may have links of their own, of which the evidence says nothing.
    pub transport: Option<Transport>,
    /// Whether it crosses the link between sockets, whose rate cannot be read.
    pub crosses_sockets: bool,
    /// Empty if the first stretch is unknown, since the others then prove no rate.
    edges: Vec<Edge<'a>>,
}

/// The slowest PCIe hop of a way, as it runs under load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bottleneck<'a> {
    pub hop: &'a Hop,
    pub link: Link,
}

impl<'a> Bottleneck<'a> {
    /// The slowest of the hops whose rate is known. Of equals, the first.
    pub(crate) fn among(hops: impl IntoIterator<Item = &'a Hop>) -> Option<Self> {
        hops.into_iter()
            .filter_map(|hop| {
                Some(Self {
                    hop,
                    link: hop.working()?,
                })
            })
            .min_by(|a, b| a.link.gb_s().total_cmp(&b.link.gb_s()))
    }
}

/// From a low to a high rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RateRange {
    pub low_gb_s: f64,
    pub high_gb_s: f64,
}

impl RateRange {
    fn from_low_share(low_share: f64, line_rate_gb_s: f64) -> Self {
        Self {
            low_gb_s: line_rate_gb_s * low_share,
            high_gb_s: line_rate_gb_s * HIGH_SHARE,
        }
    }

    /// What pinned copies reach over a line rate, on healthy machines of any kind.
    pub(crate) fn on_any_machine(line_rate_gb_s: f64) -> Self {
        Self::from_low_share(GUEST_LOW_SHARE, line_rate_gb_s)
    }
}

impl std::fmt::Display for RateRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&words::range(self.low_gb_s, self.high_gb_s))
    }
}

impl<'a> Way<'a> {
    fn unknown() -> Self {
        Self {
            transport: None,
            crosses_sockets: false,
            edges: Vec::new(),
        }
    }

    fn direct(transport: Transport, gb_s: Option<f64>) -> Self {
        Self {
            transport: Some(transport),
            edges: gb_s.map(|gb_s| Edge::Direct { gb_s }).into_iter().collect(),
            crosses_sockets: false,
        }
    }

    /// The line rate of the slowest stretch, as it runs under load.
    pub(crate) fn line_rate_gb_s(&self) -> Option<f64> {
        self.edges
            .iter()
            .filter_map(|edge| edge.gb_s())
            .reduce(f64::min)
    }

    /// The slowest PCIe link, if none had trained below what its ends support.
    pub(crate) fn link_if_healthy(&self) -> Option<Link> {
        let links = self.edges.iter().filter_map(|&edge| match edge {
            Edge::Pcie(hop) if hop.is_degraded() => hop.best(),
            Edge::Pcie(hop) => hop.working(),
            Edge::Direct { .. } => None,
        });
        links.min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
    }

    pub(crate) fn bottleneck(&self) -> Option<Bottleneck<'a>> {
        Bottleneck::among(self.edges.iter().filter_map(|&edge| match edge {
            Edge::Pcie(hop) => Some(hop),
            Edge::Direct { .. } => None,
        }))
    }
}

fn may_have_peer_links(device: &Endpoint) -> bool {
    device.model.has_peer_links || (device.is_gpu() && device.name.is_none())
}

impl Machine {
    pub(crate) fn way(&self, from: &Place, to: &Place) -> Way<'_> {
        match (from, to) {
            (Place::Device(from), Place::Device(to)) => {
                self.way_between(&self.endpoints[*from], &self.endpoints[*to])
            }
            (Place::Device(id), Place::Host(nodes)) | (Place::Host(nodes), Place::Device(id)) => {
                let device = &self.endpoints[*id];
                let crosses_sockets = match (device.node, nodes) {
                    (Some(own), Some(nodes)) => self.numa.all_remote(own, nodes),
                    _ => false,
                };
                Way {
                    crosses_sockets,
                    ..self.way_to_host(device)
                }
            }
            (Place::Host(_), Place::Host(_)) => Way::unknown(),
        }
    }

    /// The way from a device to the memory next to it.
    pub(crate) fn way_to_host(&self, device: &Endpoint) -> Way<'_> {
        if !device.is_coherent() {
            let hops = device.path.iter().map(|&id| &self.hops[id]);
            return self.pcie_way(&[device], hops);
        }
        if device.vendor == Some(Vendor::Amd) {
            return Way::direct(Transport::Xgmi, None);
        }
        let gb_s = nvidia::c2c_gb_s(device.model_name(), self.gpus().len());
        Way::direct(Transport::C2c, gb_s)
    }

    pub(crate) fn way_between<'a>(&'a self, from: &'a Endpoint, to: &'a Endpoint) -> Way<'a> {
        if from.id == to.id {
            return Way::direct(Transport::OnDevice, None);
        }
        let xgmi = self.xgmi_pair(from, to);
        if let Some(XgmiPair::Joined { gb_s }) = xgmi {
            return Way::direct(Transport::Xgmi, gb_s);
        }
        if let Some(links) = self.peer_links.between(from, to) {
            if from.vendor == Some(Vendor::Amd) {
                return Way::direct(Transport::Xgmi, None);
            }
            let each_gb_s = from.name.as_deref().map(nvidia::nvlink_gb_s);
            return Way::direct(
                Transport::Nvlink,
                each_gb_s.map(|each| each * f64::from(links)),
            );
        }
        let over_pcie = self.pcie_way_between(from, to);
        if xgmi == Some(XgmiPair::Apart) {
            return over_pcie;
        }
        if may_have_peer_links(from)
            && may_have_peer_links(to)
            && !self.peer_links.are_known_for(from)
        {
            return Way {
                crosses_sockets: over_pcie.crosses_sockets,
                ..Way::unknown()
            };
        }
        over_pcie
    }

    /// The way that two devices would take with no links of their own.
    pub(crate) fn pcie_way_between<'a>(&'a self, from: &'a Endpoint, to: &'a Endpoint) -> Way<'a> {
        let crosses_sockets = match (from.node, to.node) {
            (Some(from), Some(to)) => !self.numa.same_socket(from, to),
            _ => false,
        };
        let hops = self.climb(from, to).chain(self.climb(to, from));
        Way {
            crosses_sockets,
            ..self.pcie_way(&[from, to], hops)
        }
    }

    fn pcie_way<'a>(&self, ends: &[&Endpoint], hops: impl Iterator<Item = &'a Hop>) -> Way<'a> {
        let are_own_links_known = ends
            .iter()
            .all(|end| self.own_hop(end).and_then(Hop::working).is_some());
        Way {
            transport: Some(Transport::Pcie),
            crosses_sockets: false,
            edges: if are_own_links_known {
                hops.map(Edge::Pcie).collect()
            } else {
                Vec::new()
            },
        }
    }

    /// The slowest PCIe hop to the host. Of equals, the one nearest the device.
    pub(crate) fn bottleneck(&self, device: &Endpoint) -> Option<Bottleneck<'_>> {
        self.way_to_host(device).bottleneck()
    }

    /// Of the uplinks that claim a rate and cannot be judged, the one that claims the least.
    pub(crate) fn slowest_claim(&self, device: &Endpoint) -> Option<&Hop> {
        let mut slowest = None;
        let mut least_gb_s = f64::INFINITY;
        for &id in &device.path {
            let hop = &self.hops[id];
            if let Some(gb_s) = hop.claimed_gb_s
                && gb_s < least_gb_s
            {
                slowest = Some(hop);
                least_gb_s = gb_s;
            }
        }
        slowest
    }

    /// The line rate of the slowest PCIe hop to the host.
    pub(crate) fn ceiling_gb_s(&self, device: &Endpoint) -> Option<f64> {
        Some(self.bottleneck(device)?.link.gb_s())
    }

    /// What pinned copies reach over a line rate, on healthy machines of this kind.
    pub(crate) fn healthy_range(&self, line_rate_gb_s: f64) -> RateRange {
        let low_share = if self.is_guest {
            GUEST_LOW_SHARE
        } else {
            BARE_METAL_LOW_SHARE
        };
        RateRange::from_low_share(low_share, line_rate_gb_s)
    }

    /// For each set of GPUs behind a hop that cannot feed them all at once, the slowest such hop.
    pub(crate) fn shared_uplinks(&self) -> Vec<Bottleneck<'_>> {
        let oversubscribed = self.hops.iter().filter(|hop| self.is_oversubscribed(hop));
        let by_gpus = grouped(oversubscribed, |hop| {
            self.served_gpus(hop).map(|gpu| gpu.id).collect::<Vec<_>>()
        });
        by_gpus.into_iter().filter_map(Bottleneck::among).collect()
    }

    pub(crate) fn is_oversubscribed(&self, hop: &Hop) -> bool {
        let (HopKind::Real, Some(link)) = (hop.kind, hop.working()) else {
            return false;
        };
        let demand: f64 = self
            .served_gpus(hop)
            .filter_map(|gpu| self.ceiling_gb_s(gpu))
            .sum();
        demand > OVERSUBSCRIBED_RATIO * link.gb_s()
    }
}
