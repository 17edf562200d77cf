//! Gives each GPU's measurements one cause, before any rule words it.
//!
//! The order is contention, then a link, then placement, then one slow direction, then unexplained.

use std::collections::BTreeMap;

use crate::base::{IdSet, Text, median};
use crate::evidence::{Company, CopyKind, CopyRecord, GpuKey};
use crate::machine::{Endpoint, HopKind, Machine};
use crate::pci::Link;

/// Shares of the ceiling. A link at half width cannot pass 46%, and healthy ones start at 72%, or 61% in guests.
pub const FAULTY_SHARE: f64 = 0.55;
pub const HEALTHY_SHARE: f64 = 0.70;
/// For a figure with no link in the evidence, which may be from any kind of machine.
const PLAUSIBLE_SHARE: f64 = 0.60;
pub const EVEN_DIRECTIONS: f64 = 0.75;
/// Like GPUs on like paths agree within a few percent.
pub const LIKE_SIBLINGS: f64 = 0.85;
const CLEARLY_FASTER: f64 = 1.15;
/// With nothing else on its path, a GPU's fastest copy is within 1% of its median.
const UNSTEADY: f64 = 1.05;

/// The best figure in each direction from one place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates<'a> {
    pub h2d: Option<&'a CopyRecord>,
    pub d2h: Option<&'a CopyRecord>,
}

impl<'a> Rates<'a> {
    fn offer(&mut self, figure: &'a CopyRecord) {
        let best = if figure.kind == CopyKind::H2d {
            &mut self.h2d
        } else {
            &mut self.d2h
        };
        let rank = |figure: &CopyRecord| (figure.contended.is_none(), figure.gb_s);
        if best.is_none_or(|best| rank(figure) > rank(best)) {
            *best = Some(figure);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a CopyRecord> + Clone + use<'a> {
        self.h2d.into_iter().chain(self.d2h)
    }

    pub fn of(&self, kind: CopyKind) -> Option<&'a CopyRecord> {
        self.iter().find(|figure| figure.kind == kind)
    }

    pub fn slowest(&self) -> Option<&'a CopyRecord> {
        self.iter().min_by(|a, b| a.gb_s.total_cmp(&b.gb_s))
    }

    pub fn fastest(&self) -> Option<&'a CopyRecord> {
        self.iter().max_by(|a, b| a.gb_s.total_cmp(&b.gb_s))
    }

    pub fn is_pasted(&self) -> bool {
        self.iter().any(|figure| figure.pasted.is_some())
    }

    /// Faster in one direction by more than noise, and no slower in the other.
    fn clearly_beats(&self, other: &Self) -> bool {
        let ratios = self
            .iter()
            .filter_map(|ours| Some(ours.gb_s / other.of(ours.kind)?.gb_s));
        ratios.clone().any(|ratio| ratio > CLEARLY_FASTER)
            && ratios.clone().all(|ratio| ratio > 0.97)
    }
}

impl std::fmt::Display for Rates<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let figures = self
            .iter()
            .map(|figure| format!("{} {:.1}", figure.kind, figure.gb_s));
        write!(f, "{} GB/s", crate::base::words::listed(figures))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Unmeasured,
    Healthy,
    Contention(Text),
    /// A degraded hop or a tunnel accounts for it.
    Link,
    /// It was measured only from another socket's memory.
    RemoteMemory,
    /// A node that should be far is faster than the one that should be near.
    WrongNode(u32),
    OneDirection,
    /// In order by its own links, but clearly below its siblings, which reach this rate.
    BelowSiblings(CopyKind, f64),
    Unexplained,
}

#[derive(Clone, Debug)]
pub struct Assessment<'a> {
    pub gpu: &'a Endpoint,
    /// From the GPU's own socket, or from wherever is not known to be another.
    pub near: Rates<'a>,
    pub far: BTreeMap<u32, Rates<'a>>,
    /// What the figures are held against: the path's slowest link or, with no link in the evidence, the model's best.
    pub yardstick: Option<Link>,
    pub cause: Cause,
}

impl<'a> Assessment<'a> {
    /// What to show as the GPU's rates.
    pub fn shown(&self) -> Rates<'a> {
        if self.near.slowest().is_some() {
            self.near
        } else {
            self.far.values().next().copied().unwrap_or_default()
        }
    }

    pub fn share(&self, figure: &CopyRecord) -> Option<f64> {
        self.yardstick.map(|link| figure.gb_s / link.gb_s())
    }

    /// Whether a figure is bad enough to be repeated, alone and for longer.
    pub fn is_in_doubt(&self, machine: &Machine) -> bool {
        // Healthy guests reach down into the band that earns a note, and should not pay for a repeat every time.
        let is_usual =
            |(figure, link): (&CopyRecord, Link)| figure.gb_s >= machine.healthy_for(link.gb_s()).0;
        match self.cause {
            Cause::Unmeasured | Cause::Healthy | Cause::Link | Cause::RemoteMemory => false,
            Cause::Unexplained => !self
                .near
                .slowest()
                .zip(self.yardstick)
                .is_some_and(is_usual),
            _ => true,
        }
    }
}

/// The nodes that a measurement's host memory was on, where known.
pub fn host_nodes(machine: &Machine, figure: &CopyRecord) -> Option<IdSet> {
    let stated = figure.host_node.map(|node| IdSet::from_iter([node]));
    stated.or_else(|| machine.numa.memory_of(&figure.launch.as_ref()?.binding))
}

/// Each GPU's rate while it copied in company.
pub fn in_company(machine: &Machine, company: Company, kind: CopyKind) -> BTreeMap<GpuKey, f64> {
    let figures = machine
        .evidence
        .probes
        .measurements
        .iter()
        .filter(|at| (at.company, at.kind) == (company, kind));
    figures.map(|figure| (figure.gpu, figure.gb_s)).collect()
}

/// One assessment for each GPU, in order.
pub fn assess<'a>(machine: &'a Machine, measurements: &'a [CopyRecord]) -> Vec<Assessment<'a>> {
    let start = |gpu: &'a Endpoint| {
        let yardstick = machine.limit(gpu).map(|(_, link)| link).or(gpu.model.link);
        Assessment {
            gpu,
            near: Rates::default(),
            far: BTreeMap::new(),
            yardstick,
            cause: Cause::Unmeasured,
        }
    };
    let mut all: Vec<Assessment> = machine.gpus().iter().map(start).collect();
    for figure in measurements.iter().filter(|figure| figure.tests_path()) {
        let Some(gpu) = machine.gpu(figure.gpu) else {
            continue;
        };
        let remote = host_nodes(machine, figure).filter(|nodes| {
            gpu.node
                .is_some_and(|own| machine.numa.all_remote(own, nodes))
        });
        match remote.and_then(|nodes| nodes.first().copied()) {
            Some(node) => all[gpu.id].far.entry(node).or_default().offer(figure),
            None => all[gpu.id].near.offer(figure),
        }
    }
    let typical = typical_rates(machine, &all);
    for assessment in &mut all {
        assessment.cause = cause(machine, assessment, typical.get(&assessment.gpu.id));
    }
    all
}

/// For each GPU with like siblings on like paths, their median H2D and D2H.
fn typical_rates(machine: &Machine, all: &[Assessment]) -> BTreeMap<usize, [Option<f64>; 2]> {
    let is_comparable = |at: &&Assessment| {
        at.gpu.name.is_some() && (machine.limit(at.gpu).is_some() || at.gpu.is_coherent())
    };
    let mut typical = BTreeMap::new();
    for group in crate::base::grouped(all.iter().filter(is_comparable), |at| {
        (at.gpu.name.clone(), at.yardstick, at.gpu.path.len())
    }) {
        let figures = |kind| {
            group
                .iter()
                .filter_map(move |at| at.near.of(kind))
                .filter(|figure| figure.contended.is_none())
        };
        let medians = CopyKind::ONE_WAY.map(|kind| median(figures(kind).map(|figure| figure.gb_s)));
        typical.extend(group.iter().map(|at| (at.gpu.id, medians)));
    }
    typical
}

/// A platform's limit holds down every copy. A direction that keeps up at times is sharing its path with something.
fn unseen_rival(machine: &Machine, slow: &CopyRecord, fast: &CopyRecord) -> Option<Text> {
    let (least, most) = slow.min_gb_s.zip(slow.max_gb_s)?;
    let keeps_up_at_times = most >= UNSTEADY * slow.gb_s && most >= EVEN_DIRECTIONS * fast.gb_s;
    let why = || {
        format!(
            "{} swings from {least:.1} to {most:.1} GB/s, as when an unseen neighbour is copying",
            slow.kind
        )
    };
    (keeps_up_at_times && machine.has_invisible_neighbours())
        .then(why)
        .map(Text::from)
}

fn cause(machine: &Machine, at: &Assessment, typical: Option<&[Option<f64>; 2]>) -> Cause {
    let (Some(slowest), Some(fastest)) = (at.near.slowest(), at.near.fastest()) else {
        return if at.far.is_empty() {
            Cause::Unmeasured
        } else {
            Cause::RemoteMemory
        };
    };
    let is_under = |figure, share| at.share(figure).is_some_and(|own| own < share);
    // NVLink-C2C is uneven by design.
    let is_uneven = slowest.gb_s < EVEN_DIRECTIONS * fastest.gb_s && !at.gpu.is_coherent();
    let faster_node = at
        .far
        .iter()
        .find(|(_, far)| far.clearly_beats(&at.near))
        .map(|(&node, _)| node);
    let mut siblings = CopyKind::ONE_WAY
        .into_iter()
        .zip(typical.into_iter().flatten());
    let odd = siblings.find_map(|(kind, &typical)| {
        (at.near.of(kind)?.gb_s < LIKE_SIBLINGS * typical?).then_some((kind, typical?))
    });

    let rival = || {
        unseen_rival(machine, slowest, fastest)
            .filter(|_| is_uneven && !is_under(slowest, FAULTY_SHARE))
    };

    let mut path = machine.path(at.gpu);
    let has_bad_link = path.clone().any(|hop| hop.is_degraded());
    let healthy_share = if machine.limit(at.gpu).is_some() {
        HEALTHY_SHARE
    } else {
        PLAUSIBLE_SHARE
    };
    if !is_under(slowest, healthy_share) && !is_uneven && faster_node.is_none() && odd.is_none() {
        if has_bad_link {
            Cause::Link
        } else {
            Cause::Healthy
        }
    } else if let Some(why) = at
        .near
        .iter()
        .find_map(|figure| figure.contended.clone())
        .or_else(rival)
    {
        Cause::Contention(why)
    } else if path.any(|hop| hop.kind == HopKind::Tunnel)
        || (has_bad_link && !is_under(slowest, FAULTY_SHARE))
    {
        Cause::Link
    } else if let Some(node) = faster_node {
        Cause::WrongNode(node)
    } else if is_uneven && !(is_under(fastest, FAULTY_SHARE) && machine.limit(at.gpu).is_some()) {
        Cause::OneDirection
    } else {
        match odd {
            Some((kind, typical)) if !is_under(slowest, FAULTY_SHARE) => {
                Cause::BelowSiblings(kind, typical)
            }
            _ => Cause::Unexplained,
        }
    }
}
