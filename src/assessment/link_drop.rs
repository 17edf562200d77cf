//! A link that fell while the probes had it under load.

use crate::machine::{Hop, Machine};
use crate::pci::Link;

#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkDrop {
    pub from: Link,
    pub to: Link,
    /// From the start of the copies.
    pub after_seconds: Option<f64>,
}

impl LinkDrop {
    /// From the hop's best state under load to its worst.
    pub(crate) fn of(machine: &Machine, hop: &Hop) -> Option<Self> {
        let links = machine.evidence.probes.links.iter();
        let mut states = links.filter(|state| Some(state.device) == hop.device);
        let best = states.next()?;
        let worst = states.min_by(|a, b| a.link.gb_s().total_cmp(&b.link.gb_s()))?;
        (worst.link.gb_s() < best.link.gb_s()).then_some(Self {
            from: best.link,
            to: worst.link,
            after_seconds: worst.seconds,
        })
    }
}
