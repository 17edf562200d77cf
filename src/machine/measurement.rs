//! A measured copy, placed in the machine.

use super::{EndpointId, Machine, Place, Transport};
use crate::base::IdSet;
use crate::evidence::{CopyKind, CopyRecord};

#[derive(Clone, Debug)]
pub(crate) struct Measurement {
    /// A copy in both directions at once counts as from the host.
    pub from: Place,
    pub to: Place,
    pub transport: Option<Transport>,
    pub crosses_sockets: bool,
    /// The GPU that did the copying.
    pub gpu: EndpointId,
    /// What the probe or the benchmark said.
    pub record: CopyRecord,
}

impl Measurement {
    /// `None` if the machine has no such GPU.
    pub(super) fn new(machine: &Machine, record: CopyRecord) -> Option<Self> {
        let gpu = machine.gpu(record.gpu)?.id;
        let device = Place::Device(gpu);
        let host = Place::Host(host_nodes(machine, &record));
        let (from, to) = match record.kind {
            CopyKind::H2d | CopyKind::Bidirectional => (host, device),
            CopyKind::D2h => (device, host),
            CopyKind::D2d => (device.clone(), device),
            CopyKind::P2p => (device, Place::Device(machine.gpu(record.peer?)?.id)),
        };
        let way = machine.way(&from, &to);
        Some(Self {
            transport: way.transport,
            crosses_sockets: way.crosses_sockets,
            from,
            to,
            gpu,
            record,
        })
    }

    pub(crate) fn kind(&self) -> CopyKind {
        self.record.kind
    }

    pub(crate) fn gb_s(&self) -> f64 {
        self.record.gb_s
    }

    /// The nodes that its host memory was on, where that is known.
    pub(crate) fn host_nodes(&self) -> Option<&IdSet> {
        match (&self.from, &self.to) {
            (Place::Host(nodes), _) | (_, Place::Host(nodes)) => nodes.as_ref(),
            _ => None,
        }
    }

    /// The other GPU of a peer copy.
    pub(crate) fn peer(&self) -> Option<EndpointId> {
        match self.to {
            Place::Device(id) if id != self.gpu => Some(id),
            _ => None,
        }
    }

    pub(crate) fn is_pasted(&self) -> bool {
        self.record.pasted.is_some()
    }

    pub(crate) fn is_contended(&self) -> bool {
        self.record.contended.is_some()
    }
}

fn host_nodes(machine: &Machine, record: &CopyRecord) -> Option<IdSet> {
    match record.host_node {
        Some(node) => Some(IdSet::from_iter([node])),
        None => machine.numa.memory_of(&record.launch.as_ref()?.binding),
    }
}
