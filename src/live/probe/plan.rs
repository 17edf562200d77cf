//! Plans the probes from the graph, so that each confirms or rules out a cause. Pure: nothing here touches a GPU.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::eligibility::disturbance;
use super::skip;
use crate::base::{IdSet, Text};
use crate::evidence::{CopyKind, CopyRecord, Memory, Skip};
use crate::live::driver::{Copy, Fault, Home, Length, RUN};
use crate::machine::{Endpoint, Machine, Selector};
use crate::pci::Address;

pub const PEER_COPIES: &str = "Peer copies";
pub const FAR_MEMORY: &str = "The effect of NUMA placement";
const MIB: usize = 1 << 20;
const SMALLEST_BYTES: usize = (CopyRecord::TELLING_BYTES as usize).next_multiple_of(MIB);

#[derive(Clone, Debug, Default)]
pub enum PeerPairs {
    #[default]
    None,
    /// All that support peer access.
    All,
    These(Vec<(Selector, Selector)>),
}

/// What the user asked for. The default is `doctor`'s.
#[derive(Clone, Debug, Default)]
pub struct ProbeOptions {
    pub include_busy: bool,
    pub sizes: Vec<usize>,
    pub nodes: Vec<u32>,
    pub pairs: PeerPairs,
    /// For each figure, in place of a few samples.
    pub duration: Option<Duration>,
    pub soak: Option<Duration>,
    /// A site's floors for H2D and D2H. A figure under them is repeated like any other bad one.
    pub min_h2d_gb_s: f64,
    pub min_d2h_gb_s: f64,
}

/// One GPU's part in the plan.
#[derive(Clone, Debug)]
pub struct Seat {
    /// Its place in the topology.
    pub id: usize,
    pub address: Address,
    /// The size of its pinned copies.
    pub bytes: usize,
    /// What they move through, so that small ones do not stay in a cache.
    pub buffer_bytes: usize,
    pub near: Home,
    /// Measured every time.
    pub away: Vec<Home>,
    /// Measured when the result is odd.
    pub elsewhere: Vec<Home>,
    /// Why others' traffic could share its path.
    pub contended: Option<Text>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub wishes: ProbeOptions,
    pub seats: Vec<Seat>,

    /// GPUs that share an uplink.
    pub sharing: Vec<Vec<Address>>,
    pub pairs: Vec<(Address, Address)>,
    pub skipped: Vec<Skip>,
}

impl Seat {
    pub fn copy(&self, kind: CopyKind, memory: Memory) -> Copy {
        let bytes = if kind == CopyKind::D2d {
            usize::MAX
        } else {
            self.bytes
        };
        Copy {
            kind,
            memory,
            bytes,
            away: false,
            peer: None,
        }
    }

    /// How many copies make a figure.
    pub fn length(&self, machine: &Machine, copy: &Copy) -> Length {
        /// With the usual 256-byte payloads a link carries 88% of its line rate, so such a run has under 2% to gain.
        const FULL_SHARE: f64 = 0.865;
        match copy {
            Copy { bytes: ..MIB, .. } => Length::Samples(47),
            Copy {
                memory: Memory::Pageable,
                ..
            } => Length::Samples(3),
            Copy {
                kind: CopyKind::H2d | CopyKind::D2h,
                ..
            } => Length::BestRun {
                enough_gb_s: machine
                    .ceiling_gb_s(&machine.endpoints[self.id])
                    .map(|ceiling| FULL_SHARE * ceiling),
                // An unseen neighbour can hold a rate down evenly. Far copies take turns, and cannot afford to wait.
                trusts_steadiness: copy.away || !machine.has_invisible_neighbours(),
            },
            _ => Length::Samples(RUN),
        }
    }
}

/// A copy that takes about a millisecond, which is within 1% of any longer one, and the buffer for it.
fn sizes(machine: &Machine, gpu: &Endpoint) -> (usize, usize) {
    let copy = match machine.ceiling_gb_s(gpu) {
        Some(..10.0) => SMALLEST_BYTES,
        Some(..20.0) => 16 * MIB,
        Some(..40.0) => 32 * MIB,
        _ => 64 * MIB,
    };
    let is_small_card = gpu
        .record
        .memory_bytes
        .is_some_and(|bytes| bytes <= 2 << 30);
    let buffer = (2 * copy).min(if is_small_card { 16 * MIB } else { 64 * MIB });
    (copy.min(buffer), buffer)
}

pub fn share_a_link(a: &Endpoint, b: &Endpoint) -> bool {
    a.path.last().is_some() && a.path.last() == b.path.last()
}

/// Whether another GPU's copies could slow this one's. Where nodes are unknown, they could.
pub fn are_neighbours(a: &Endpoint, b: &Endpoint) -> bool {
    share_a_link(a, b)
        || (a.root_bus.is_some() && a.root_bus == b.root_bus)
        || a.node.zip(b.node).is_none_or(|(a, b)| a == b)
}

fn contention(machine: &Machine, gpu: &Endpoint) -> Option<Text> {
    let reason = |other: &Endpoint| match disturbance(other).filter(|_| other.record.answering) {
        Some(why) if other.id == gpu.id => Some(why),
        Some(_) if are_neighbours(gpu, other) => {
            Some(format!("{} is busy and shares its path", other.label()))
        }
        _ if !other.record.answering && share_a_link(gpu, other) => Some(format!(
            "{} shares its uplink and cannot be seen from here",
            other.label()
        )),
        _ => None,
    };
    machine.gpus().iter().find_map(reason).map(Text::from)
}

impl Plan {
    /// `allowed` is the nodes that the job's cpuset lets it allocate on.
    pub fn new(
        machine: &Machine,
        gpus: &[&Endpoint],
        wishes: &ProbeOptions,
        allowed: Option<&IdSet>,
    ) -> Result<Self> {
        let mut plan = Self {
            wishes: wishes.clone(),
            ..Self::default()
        };
        let all = machine.numa.memory_nodes();
        let usable = allowed.map_or(all.clone(), |allowed| all.and(allowed));
        if let Some(node) = wishes.nodes.iter().find(|node| !usable.contains(node)) {
            anyhow::bail!(
                "node {node} has no memory that this job may use; it may use {}",
                if usable.is_empty() {
                    "no node".into()
                } else {
                    usable.to_string()
                }
            );
        }
        for (gpu, address) in gpus.iter().filter_map(|gpu| Some((gpu, gpu.address?))) {
            let seat = plan.seat(machine, gpu, address, &usable);
            plan.seats.push(seat);
        }
        let seated = |endpoint: &Endpoint| {
            plan.seats
                .iter()
                .find(|seat| seat.id == endpoint.id)
                .map(|seat| seat.address)
        };
        let sharing = machine.shared_uplinks().into_iter().map(
            |crate::machine::Bottleneck { hop, .. }| {
                machine.served(hop).filter_map(seated).collect::<Vec<_>>()
            },
        );
        plan.sharing = sharing.filter(|group| group.len() > 1).collect();
        plan.add_pairs(machine, gpus)?;
        Ok(plan)
    }

    fn seat(
        &mut self,
        machine: &Machine,
        gpu: &Endpoint,
        address: Address,
        usable: &IdSet,
    ) -> Seat {
        let numa = &machine.numa;
        let home = |node: u32| Home {
            node: Some(node),
            cpus: numa.cpus(node).cloned(),
        };
        let (bytes, buffer_bytes) = sizes(machine, gpu);
        let mut seat = Seat {
            id: gpu.id,
            address,
            bytes,
            buffer_bytes: self
                .wishes
                .sizes
                .iter()
                .copied()
                .fold(buffer_bytes, usize::max),
            near: Home::default(),
            away: Vec::new(),
            elsewhere: Vec::new(),
            contended: contention(machine, gpu),
        };
        let from = gpu
            .node
            .or(usable.first().copied())
            .filter(|_| numa.host_nodes.len() > 1);
        let by_distance = from
            .map(|from| numa.by_distance(from, usable))
            .unwrap_or_default();
        if let [first, others @ ..] = &self.wishes.nodes[..] {
            (seat.near, seat.away) = (home(*first), others.iter().copied().map(home).collect());
        } else if let [near, others @ ..] = &by_distance[..] {
            let far = others
                .iter()
                .find(|&&node| !numa.same_socket(*near, node))
                .or(others.last());
            seat.near = home(*near);
            seat.away = far.copied().map(home).into_iter().collect();
            seat.elsewhere = others
                .iter()
                .filter(|&node| Some(node) != far)
                .copied()
                .map(home)
                .collect();
            if far.is_none() && numa.memory_nodes().len() > 1 {
                let confined = Fault::refused(
                    format!("this job may use only node {near}'s memory"),
                    "run outside its cpuset",
                    false,
                );
                self.skipped.push(skip(address, FAR_MEMORY, &confined));
            }
        }
        seat
    }

    fn add_pairs(&mut self, machine: &Machine, gpus: &[&Endpoint]) -> Result<()> {
        let find = |selector| machine.find(machine.gpus(), selector);
        let wanted: Vec<(&Endpoint, &Endpoint)> = match &self.wishes.pairs {
            PeerPairs::None => Vec::new(),
            PeerPairs::These(pairs) => pairs
                .iter()
                .map(|(from, to)| Ok((find(from)?, find(to)?)))
                .collect::<Result<_>>()?,
            PeerPairs::All => {
                let can_reach = |from: &Endpoint, to: &Endpoint| {
                    from.record
                        .peers
                        .as_ref()
                        .is_none_or(|peers| to.address.is_some_and(|to| peers.contains(&to)))
                };
                gpus.iter()
                    .flat_map(|&from| gpus.iter().map(move |&to| (from, to)))
                    .filter(|(from, to)| from.id != to.id && can_reach(from, to))
                    .collect()
            }
        };
        for (from, to) in wanted {
            ensure!(from.id != to.id, "a pair needs two different GPUs");
            let Some(pair) = from.address.zip(to.address) else {
                continue;
            };
            let is_dangerous = machine.peer_links.between(from, to).is_none()
                && (machine.translates_dma(from) || machine.translates_dma(to));
            if is_dangerous {
                let why = "the IOMMU translates DMA, with which PCIe peer copies can corrupt data or crash a GPU";
                self.skipped.push(skip(
                    pair.0,
                    PEER_COPIES,
                    &Fault::refused(why, "see `gputopo explain iommu-translation`", false),
                ));
            } else if [from, to]
                .iter()
                .all(|end| gpus.iter().any(|gpu| gpu.id == end.id))
            {
                self.pairs.push(pair);
            } else {
                self.skipped.push(skip(
                    pair.0,
                    PEER_COPIES,
                    &Fault::refused("one of the pair is not being probed", "choose both", true),
                ));
            }
        }
        Ok(())
    }

    /// The copies between a GPU and one host buffer.
    pub fn host_copies(&self, seat: &Seat, away: bool) -> Vec<Copy> {
        let sizes = Some(self.wishes.sizes.clone()).filter(|sizes| !sizes.is_empty());
        let is_whole_set = sizes.is_none() && !away;
        let one_way = CopyKind::ONE_WAY.map(|kind| seat.copy(kind, Memory::Pinned));
        // Far copies are the ones that take turns, and half the size costs under 0.5% of the rate.
        let usual = if away {
            (seat.bytes / 2).max(SMALLEST_BYTES)
        } else {
            seat.bytes
        };
        let sized = one_way.into_iter().flat_map(|copy| {
            sizes
                .clone()
                .unwrap_or(vec![usual])
                .into_iter()
                .map(move |bytes| Copy {
                    bytes,
                    away,
                    ..copy
                })
        });
        let others = [
            (CopyKind::Bidirectional, Memory::Pinned),
            (CopyKind::H2d, Memory::Pageable),
            (CopyKind::D2h, Memory::Pageable),
        ];
        sized
            .chain(
                others
                    .into_iter()
                    .filter(|_| is_whole_set)
                    .map(|(kind, memory)| seat.copy(kind, memory)),
            )
            .collect()
    }
}
