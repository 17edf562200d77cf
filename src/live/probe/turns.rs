//! Decides which GPUs copy side by side. Pure: it is given the figures, and touches no GPU.
//!
//! GPUs with nothing in common always do. How many copies a node's memory can feed is in no file, so GPUs that share
//! only that are tried together once a like GPU has been measured alone. Company can only slow a copy, so a figure
//! that matches the lone one lost nothing. Any other is taken again, alone.

use super::plan::{Plan, Seat, are_neighbours, share_a_link};
use crate::evidence::{CopyKind, CopyRecord, GpuKey, Memory};
use crate::live::driver::Copy;
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

/// Like GPUs that their links limit agree this closely.
const PINNED_TOLERANCE: f64 = 0.01;
/// A CPU stages pageable copies, which differ by this much from one run to the next.
const PAGEABLE_TOLERANCE: f64 = 0.15;

struct Turn<'a> {
    seat: &'a Seat,
    gpu: &'a Endpoint,
    /// The figures that company spoiled. Empty while all are still to be taken.
    spoiled: Vec<(CopyKind, Memory)>,
}

/// The order in which GPUs copy with one of their host buffers.
pub struct Turns<'a> {
    machine: &'a Machine,
    away: bool,
    may_crowd: bool,
    waiting: Vec<Turn<'a>>,
    wave: Vec<Turn<'a>>,
    lone: Vec<(&'a Endpoint, CopyRecord)>,
}

fn could_slow(machine: &Machine, a: &Seat, b: &Seat) -> bool {
    a.near.node == b.near.node || are_neighbours(&machine.endpoints[a.id], &machine.endpoints[b.id])
}

/// Joins the groups of these GPUs that share an uplink into waves in which no group could slow another.
pub fn uplink_waves(machine: &Machine, plan: &Plan, gpus: &[Address]) -> Vec<Vec<Address>> {
    let mut waves: Vec<Vec<&Seat>> = Vec::new();
    let seated = plan
        .seats
        .iter()
        .filter(|seat| gpus.contains(&seat.address));
    let groups = plan
        .sharing
        .iter()
        .map(|group| seated.clone().filter(|seat| group.contains(&seat.address)));
    for seats in groups.filter(|seats| seats.clone().count() > 1) {
        let is_apart = |other: &&Seat| !seats.clone().any(|seat| could_slow(machine, seat, other));
        match waves.iter_mut().find(|wave| wave.iter().all(is_apart)) {
            Some(wave) => wave.extend(seats),
            None => waves.push(seats.collect()),
        }
    }
    waves
        .iter()
        .map(|wave| wave.iter().map(|seat| seat.address).collect())
        .collect()
}

impl<'a> Turns<'a> {
    pub fn new(machine: &'a Machine, plan: &Plan, seats: &[&'a Seat], away: bool) -> Self {
        let has_buffer = |seat: &&&Seat| !away || !seat.away.is_empty();
        let turn = |&seat: &&'a Seat| Turn {
            seat,
            gpu: &machine.endpoints[seat.id],
            spoiled: Vec::new(),
        };
        let waiting = seats.iter().filter(has_buffer).map(turn).collect();
        let wishes = &plan.wishes;
        // Whoever chooses what to measure wants it measured just so.
        let may_crowd =
            wishes.sizes.is_empty() && wishes.nodes.is_empty() && wishes.duration.is_none();
        Self {
            machine,
            away,
            may_crowd,
            waiting,
            wave: Vec::new(),
            lone: Vec::new(),
        }
    }

    /// All far copies cross the link between sockets.
    fn could_slow(&self, a: &Turn, b: &Turn) -> bool {
        a.seat.id != b.seat.id && (self.away || could_slow(self.machine, a.seat, b.seat))
    }

    /// Far copies to one node cross that link in the same direction, and it seldom carries two.
    fn would_slow(&self, a: &Turn, b: &Turn) -> bool {
        share_a_link(a.gpu, b.gpu) || (self.away && a.seat.away == b.seat.away)
    }

    fn lone_figures_like(&self, gpu: &Endpoint) -> impl Iterator<Item = &CopyRecord> {
        let likeness = |gpu: &Endpoint| {
            (
                gpu.name.clone(),
                gpu.node,
                gpu.path.len(),
                self.machine.ceiling_gb_s(gpu),
            )
        };
        let own = likeness(gpu);
        self.lone
            .iter()
            .filter(move |(other, _)| likeness(other) == own)
            .map(|(_, figure)| figure)
    }

    fn can_be_crowded(&self, turn: &Turn) -> bool {
        self.may_crowd
            && turn.spoiled.is_empty()
            && self.lone_figures_like(turn.gpu).next().is_some()
    }

    /// The GPUs to measure now, if any are left.
    pub fn next_wave(&mut self) -> Option<Vec<Address>> {
        // Those that must be alone go first, since they may set the mark for others.
        let (crowd, solitary): (Vec<_>, Vec<_>) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition(|turn| self.can_be_crowded(turn));
        self.wave.clear();
        for turn in solitary.into_iter().chain(crowd) {
            let fits = |other: &Turn| {
                !self.could_slow(&turn, other)
                    || (self.can_be_crowded(&turn)
                        && self.can_be_crowded(other)
                        && !self.would_slow(&turn, other))
            };
            if self.wave.iter().all(fits) {
                self.wave.push(turn)
            } else {
                self.waiting.push(turn)
            }
        }
        Some(self.wave.iter().map(|turn| turn.seat.address).collect())
            .filter(|_| !self.wave.is_empty())
    }

    /// Whether a GPU in this wave still lacks a figure.
    pub fn wants(&self, gpu: Address, copy: &Copy) -> bool {
        let lacks = |turn: &Turn| {
            turn.spoiled.is_empty() || turn.spoiled.contains(&(copy.kind, copy.memory))
        };
        self.wave
            .iter()
            .any(|turn| turn.seat.address == gpu && lacks(turn))
    }

    fn matches_a_lone_one(&self, gpu: &Endpoint, figure: &CopyRecord) -> bool {
        let tolerance = if figure.memory == Memory::Pinned {
            PINNED_TOLERANCE
        } else {
            PAGEABLE_TOLERANCE
        };
        let alike = self
            .lone_figures_like(gpu)
            .filter(|lone| (lone.kind, lone.memory) == (figure.kind, figure.memory));
        alike
            .map(|lone| lone.gb_s)
            .reduce(f64::max)
            .is_some_and(|best| (figure.gb_s / best - 1.0).abs() <= tolerance)
    }

    /// Takes the wave's figures, and returns those that stand.
    pub fn settle(&mut self, figures: &[CopyRecord]) -> Vec<CopyRecord> {
        let (wave, mut standing) = (std::mem::take(&mut self.wave), Vec::new());
        for turn in &wave {
            let own = figures
                .iter()
                .filter(|figure| figure.gpu == GpuKey::Address(turn.seat.address))
                .cloned();
            let was_crowded = wave.iter().any(|other| self.could_slow(turn, other));
            let (sound, spoiled): (Vec<_>, Vec<_>) =
                own.partition(|figure| !was_crowded || self.matches_a_lone_one(turn.gpu, figure));
            if !was_crowded {
                self.lone
                    .extend(sound.iter().map(|figure| (turn.gpu, figure.clone())));
            }
            if !spoiled.is_empty() {
                let spoiled = spoiled
                    .iter()
                    .map(|figure| (figure.kind, figure.memory))
                    .collect();
                self.waiting.push(Turn { spoiled, ..*turn });
                // On a host that cannot feed a crowd, another try would only lose time.
                self.may_crowd &= sound.iter().any(CopyRecord::tests_path);
            }
            standing.extend(sound);
        }
        standing
    }
}
