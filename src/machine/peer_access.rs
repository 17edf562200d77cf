//! Which GPUs can reach each other's memory, by the driver's word or another tool's.

use std::collections::BTreeMap;

use super::{Endpoint, EndpointId, Machine};
use crate::evidence::{Denial, Origin, PairFact, PeerAccess};

/// One direction between two GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Direction {
    pub from: EndpointId,
    pub to: EndpointId,
}

impl Direction {
    pub(crate) fn new(from: &Endpoint, to: &Endpoint) -> Self {
        Self {
            from: from.id,
            to: to.id,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StatedAccess {
    pub access: PeerAccess,
    /// `None` where gputopo asked the driver itself.
    pub pasted: Option<Origin>,
}

/// Of several statements on one direction a denial stands, and best one that gives its reason.
pub(super) fn collect(machine: &Machine) -> BTreeMap<Direction, StatedAccess> {
    let mut all = from_driver(machine);
    for report in &machine.evidence.probes.pair_reports {
        let (PairFact::Access(access), Some(from), Some(to)) = (
            report.fact,
            machine.gpu(report.from),
            machine.gpu(report.to),
        ) else {
            continue;
        };
        let direction = Direction::new(from, to);
        let is_news = all
            .get(&direction)
            .is_none_or(|known| known.access < access);
        if is_news && from.id != to.id {
            let pasted = Some(report.origin.clone());
            all.insert(direction, StatedAccess { access, pasted });
        }
    }
    all
}

/// The driver is asked only about GPUs that answer it.
fn from_driver(machine: &Machine) -> BTreeMap<Direction, StatedAccess> {
    /// More than any one system has. It keeps a damaged capture from taking quadratic time.
    const MOST_GPUS: usize = 128;
    let gpus = machine.gpus().iter();
    let asked: Vec<&Endpoint> = gpus
        .filter(|gpu| gpu.record.peers.is_some())
        .take(MOST_GPUS)
        .collect();
    let mut all = BTreeMap::new();
    for &from in &asked {
        let peers = from.record.peers.as_deref().unwrap_or_default();
        for &to in asked.iter().filter(|to| to.id != from.id) {
            let access = if to.address.is_some_and(|address| peers.contains(&address)) {
                PeerAccess::Granted
            } else {
                PeerAccess::Denied(Denial::Unstated)
            };
            let pasted = None;
            all.insert(Direction::new(from, to), StatedAccess { access, pasted });
        }
    }
    all
}

impl Machine {
    /// `None` if the evidence does not say.
    pub(crate) fn has_peer_access(&self, from: &Endpoint, to: &Endpoint) -> Option<bool> {
        let stated = self.peer_access.get(&Direction::new(from, to))?;
        Some(stated.access == PeerAccess::Granted)
    }
}
