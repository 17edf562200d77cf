//! One GPU's part in the plan: how large its copies are, and where its host buffers go.

use crate::base::{IdSet, Text};
use crate::evidence::{CopyKind, Memory};
use crate::live::driver::{CopySpec, Distance, Placement};
use crate::live::probe::{ProbeOptions, neighbours};
use crate::machine::{Endpoint, EndpointId, Machine, Numa};
use crate::pci::Address;
use crate::thresholds::LARGE_COPY_BYTES;

const MIB: usize = 1 << 20;
/// The least that still shows the rate of a link.
const SMALLEST_COPY_BYTES: usize = (LARGE_COPY_BYTES as usize).next_multiple_of(MIB);
const SMALL_CARD_BYTES: u64 = 2 << 30;

/// For copies under a mebibyte, which take microseconds.
const LATENCY_SAMPLES: usize = 47;
/// Pageable copies are slow, and decide no verdict.
const PAGEABLE_SAMPLES: usize = 3;
const USUAL_SAMPLES: usize = 7;

/// A GPU that is to be probed.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub id: EndpointId,
    pub address: Address,
    /// The size of its pinned copies.
    pub copy_bytes: usize,
    /// What they move through, so that small ones do not stay in a cache.
    pub buffer_bytes: usize,
    pub near: Placement,
    /// Measured every time.
    pub far: Vec<Placement>,
    /// Measured only when a figure is in doubt.
    pub other_nodes: Vec<Placement>,
    /// Why other traffic could share its path.
    pub contention: Option<Text>,
}

impl Target {
    /// `None` for a GPU with no address.
    pub(super) fn new(
        machine: &Machine,
        gpu: &Endpoint,
        options: &ProbeOptions,
        usable_nodes: &IdSet,
    ) -> Option<Self> {
        let copy_bytes = millisecond_copy_bytes(machine.ceiling_gb_s(gpu));
        let buffer_bytes = (2 * copy_bytes).min(largest_buffer_bytes(gpu));
        let mut target = Self {
            id: gpu.id,
            address: gpu.address?,
            copy_bytes: copy_bytes.min(buffer_bytes),
            buffer_bytes: options.sizes.iter().copied().fold(buffer_bytes, usize::max),
            near: Placement::default(),
            far: Vec::new(),
            other_nodes: Vec::new(),
            contention: neighbours::contention(machine, gpu),
        };

        let numa = &machine.numa;
        if let Some((&first, others)) = options.nodes.split_first() {
            target.near = placement_on(numa, first);
            target.far = others
                .iter()
                .map(|&node| placement_on(numa, node))
                .collect();
        } else if numa.host_nodes.len() > 1
            && let Some(own_node) = gpu.node.or(usable_nodes.first().copied())
        {
            target.choose_nodes(numa, &numa.by_distance(own_node, usable_nodes));
        }
        Some(target)
    }

    /// The far node is the closest on another socket, or else the farthest on the same one.
    fn choose_nodes(&mut self, numa: &Numa, by_distance: &[u32]) {
        let Some((&near, others)) = by_distance.split_first() else {
            return;
        };
        self.near = placement_on(numa, near);
        let on_other_socket = others.iter().find(|&&node| !numa.same_socket(near, node));
        let far = on_other_socket.or(others.last());
        for node in others {
            if Some(node) == far {
                self.far.push(placement_on(numa, *node));
            } else {
                self.other_nodes.push(placement_on(numa, *node));
            }
        }
    }

    pub(crate) fn endpoint<'a>(&self, machine: &'a Machine) -> &'a Endpoint {
        &machine.endpoints[self.id]
    }

    pub(crate) fn usual_bytes(&self, distance: Distance) -> usize {
        match distance {
            Distance::Near => self.copy_bytes,
            // Far copies must take turns, and half the size costs under 0.5% of the rate.
            Distance::Far => (self.copy_bytes / 2).max(SMALLEST_COPY_BYTES),
        }
    }

    /// A copy of the usual size, with the near buffer and no peer.
    pub(crate) fn copy(&self, kind: CopyKind, memory: Memory) -> CopySpec {
        // An on-device copy is as large as the worker can make it.
        let bytes = if kind == CopyKind::D2d {
            usize::MAX
        } else {
            self.copy_bytes
        };
        CopySpec {
            kind,
            memory,
            bytes,
            distance: Distance::Near,
            peer: None,
        }
    }
}

/// How many such copies in a row make a figure.
pub(crate) fn sample_count(copy: &CopySpec) -> usize {
    if copy.bytes < MIB {
        LATENCY_SAMPLES
    } else if copy.memory == Memory::Pageable {
        PAGEABLE_SAMPLES
    } else {
        USUAL_SAMPLES
    }
}

fn placement_on(numa: &Numa, node: u32) -> Placement {
    Placement {
        node: Some(node),
        cpus: numa.cpus(node).cloned(),
    }
}

/// A copy that takes about a millisecond is within 1% of any longer one.
fn millisecond_copy_bytes(ceiling_gb_s: Option<f64>) -> usize {
    match ceiling_gb_s {
        Some(..10.0) => SMALLEST_COPY_BYTES,
        Some(..20.0) => 16 * MIB,
        Some(..40.0) => 32 * MIB,
        _ => 64 * MIB,
    }
}

fn largest_buffer_bytes(gpu: &Endpoint) -> usize {
    match gpu.record.memory_bytes {
        Some(..=SMALL_CARD_BYTES) => 16 * MIB,
        _ => 64 * MIB,
    }
}
