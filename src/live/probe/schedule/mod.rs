//! Decides which GPUs copy side by side, in a *wave*. Pure: it is given the figures.
//!
//! GPUs with nothing in common always do. No file says how many copies a node's memory can feed, so
//! GPUs that share only that are tried as a *crowd*, once a like GPU has been measured alone. A
//! crowd can only slow a copy, so a figure that matches the solo one has lost nothing. Any other is
//! taken again, alone.

#[cfg(test)]
mod tests;

use super::neighbours::{are_neighbours, share_a_link};
use super::plan::{Plan, Target};
use crate::evidence::{CopyKind, CopyRecord, GpuKey, Memory};
use crate::live::driver::{CopySpec, Distance};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

/// Like GPUs that their links limit agree this closely.
const PINNED_TOLERANCE: f64 = 0.01;
/// A CPU stages pageable copies, which differ by this much from one run to the next.
const PAGEABLE_TOLERANCE: f64 = 0.15;

/// Which of a GPU's figures is meant.
#[derive(Clone, Copy, PartialEq)]
struct FigureKind {
    kind: CopyKind,
    memory: Memory,
}

impl FigureKind {
    fn of(figure: &CopyRecord) -> Self {
        Self {
            kind: figure.kind,
            memory: figure.memory,
        }
    }
}

/// The figures that a GPU still lacks.
#[derive(PartialEq)]
enum Missing {
    All,
    /// Those that a crowd spoiled.
    Only(Vec<FigureKind>),
}

/// A GPU that waits to be measured, or is being measured.
struct Entry<'a> {
    target: &'a Target,
    gpu: &'a Endpoint,
    missing: Missing,
}

/// A figure that no other GPU could have slowed.
struct SoloFigure<'a> {
    gpu: &'a Endpoint,
    kind: FigureKind,
    gb_s: f64,
}

/// The order in which GPUs copy with their near buffers, or with their far ones.
pub(super) struct Schedule<'a> {
    machine: &'a Machine,
    distance: Distance,
    allows_crowds: bool,
    waiting: Vec<Entry<'a>>,
    wave: Vec<Entry<'a>>,
    solo_figures: Vec<SoloFigure<'a>>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        plan: &Plan,
        targets: &[&'a Target],
        distance: Distance,
    ) -> Self {
        let waiting = targets
            .iter()
            .filter(|target| distance == Distance::Near || !target.far.is_empty())
            .map(|&target| Entry {
                target,
                gpu: target.endpoint(machine),
                missing: Missing::All,
            })
            .collect();
        // Whoever chooses what to measure wants it measured just so.
        let options = &plan.options;
        let allows_crowds =
            options.sizes.is_empty() && options.nodes.is_empty() && options.duration.is_none();
        Self {
            machine,
            distance,
            allows_crowds,
            waiting,
            wave: Vec::new(),
            solo_figures: Vec::new(),
        }
    }

    /// The GPUs to measure now, if any are left. Give their figures to `finish_wave`.
    pub(super) fn next_wave(&mut self) -> Option<Vec<Address>> {
        // Those that must be alone go first, since their figures may let others join a crowd.
        let waiting = std::mem::take(&mut self.waiting);
        let (crowd, alone): (Vec<_>, Vec<_>) = waiting
            .into_iter()
            .partition(|entry| self.may_join_crowd(entry));

        self.wave.clear();
        for entry in alone.into_iter().chain(crowd) {
            if self
                .wave
                .iter()
                .all(|other| self.may_copy_together(&entry, other))
            {
                self.wave.push(entry);
            } else {
                self.waiting.push(entry);
            }
        }
        if self.wave.is_empty() {
            return None;
        }
        Some(self.wave.iter().map(|entry| entry.target.address).collect())
    }

    /// Whether a GPU in this wave still lacks the figure of such a copy.
    pub(super) fn wants(&self, gpu: Address, copy: &CopySpec) -> bool {
        let Some(entry) = self.wave.iter().find(|entry| entry.target.address == gpu) else {
            return false;
        };
        match &entry.missing {
            Missing::All => true,
            Missing::Only(kinds) => kinds.contains(&FigureKind {
                kind: copy.kind,
                memory: copy.memory,
            }),
        }
    }

    /// Takes the wave's figures, and returns those that stand.
    pub(super) fn finish_wave(&mut self, figures: &[CopyRecord]) -> Vec<CopyRecord> {
        let wave = std::mem::take(&mut self.wave);
        let mut standing = Vec::new();
        for entry in &wave {
            let key = GpuKey::Address(entry.target.address);
            let own = figures
                .iter()
                .filter(|figure| figure.gpu == key)
                .cloned()
                .collect();
            if wave.iter().any(|other| self.could_slow(entry, other)) {
                standing.extend(self.sift_crowded(entry, own));
            } else {
                self.remember_solo(entry.gpu, &own);
                standing.extend(own);
            }
        }
        standing
    }

    fn remember_solo(&mut self, gpu: &'a Endpoint, figures: &[CopyRecord]) {
        for figure in figures {
            let kind = FigureKind::of(figure);
            self.solo_figures.push(SoloFigure {
                gpu,
                kind,
                gb_s: figure.gb_s,
            });
        }
    }

    /// Returns the figures that the crowd did not spoil, and queues the GPU again for the others.
    fn sift_crowded(&mut self, entry: &Entry<'a>, figures: Vec<CopyRecord>) -> Vec<CopyRecord> {
        let (sound, spoiled): (Vec<_>, Vec<_>) = figures
            .into_iter()
            .partition(|figure| !figure.swings() && self.matches_best_solo(entry.gpu, figure));
        if !spoiled.is_empty() {
            let missing = Missing::Only(spoiled.iter().map(FigureKind::of).collect());
            self.waiting.push(Entry { missing, ..*entry });
            if !sound.iter().any(CopyRecord::tests_way_to_host) {
                // This host cannot feed a crowd, and another try would only lose time.
                self.allows_crowds = false;
            }
        }
        sound
    }

    fn matches_best_solo(&self, gpu: &Endpoint, figure: &CopyRecord) -> bool {
        let tolerance = match figure.memory {
            Memory::Pinned => PINNED_TOLERANCE,
            _ => PAGEABLE_TOLERANCE,
        };
        let best_gb_s = self
            .solo_figures
            .iter()
            .filter(|solo| solo.kind == FigureKind::of(figure) && self.are_alike(solo.gpu, gpu))
            .map(|solo| solo.gb_s)
            .reduce(f64::max);
        best_gb_s.is_some_and(|best| (figure.gb_s / best - 1.0).abs() <= tolerance)
    }

    /// Whether two GPUs should reach the same rates.
    fn are_alike(&self, a: &Endpoint, b: &Endpoint) -> bool {
        a.name == b.name
            && a.node == b.node
            && a.path.len() == b.path.len()
            && self.machine.ceiling_gb_s(a) == self.machine.ceiling_gb_s(b)
    }

    fn may_join_crowd(&self, entry: &Entry) -> bool {
        self.allows_crowds
            && entry.missing == Missing::All
            && self
                .solo_figures
                .iter()
                .any(|solo| self.are_alike(solo.gpu, entry.gpu))
    }

    fn may_copy_together(&self, a: &Entry, b: &Entry) -> bool {
        if !self.could_slow(a, b) {
            return true;
        }
        self.may_join_crowd(a) && self.may_join_crowd(b) && !self.is_sure_to_slow(a, b)
    }

    fn could_slow(&self, a: &Entry, b: &Entry) -> bool {
        if a.target.id == b.target.id {
            return false;
        }
        match self.distance {
            Distance::Near => have_something_in_common(self.machine, a.target, b.target),
            // All far copies cross the link between sockets.
            Distance::Far => true,
        }
    }

    fn is_sure_to_slow(&self, a: &Entry, b: &Entry) -> bool {
        // Far copies with one node cross between sockets in the same direction, and that link
        // seldom carries two.
        let share_far_node = self.distance == Distance::Far && a.target.far == b.target.far;
        share_a_link(a.gpu, b.gpu) || share_far_node
    }
}

/// Whether the near copies of two GPUs could slow each other.
fn have_something_in_common(machine: &Machine, a: &Target, b: &Target) -> bool {
    a.near.node == b.near.node || are_neighbours(a.endpoint(machine), b.endpoint(machine))
}

/// Waves in which the GPUs below each shared uplink copy together, on purpose. No group in a wave
/// could slow another, and GPUs other than `gpus` are left out.
pub(super) fn uplink_waves(machine: &Machine, plan: &Plan, gpus: &[Address]) -> Vec<Vec<Address>> {
    let mut waves: Vec<Vec<&Target>> = Vec::new();
    for addresses in &plan.uplink_groups {
        let group: Vec<&Target> = plan
            .targets
            .iter()
            .filter(|target| gpus.contains(&target.address) && addresses.contains(&target.address))
            .collect();
        if group.len() < 2 {
            continue;
        }
        match waves
            .iter_mut()
            .find(|wave| are_independent(machine, wave, &group))
        {
            Some(wave) => wave.extend(group),
            None => waves.push(group),
        }
    }
    waves
        .iter()
        .map(|wave| wave.iter().map(|target| target.address).collect())
        .collect()
}

fn are_independent(machine: &Machine, wave: &[&Target], group: &[&Target]) -> bool {
    !wave.iter().any(|a| {
        group
            .iter()
            .any(|b| have_something_in_common(machine, a, b))
    })
}
