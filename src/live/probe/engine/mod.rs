//! Carries out a plan through the worker, and keeps its results across the worker's restarts.

mod round;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::eligibility::COPIES;
use super::links::{Counters, Links};
use super::plan::{Plan, Seat};
use super::supervisor::Supervisor;
use super::{Progress, machine_of};
use crate::assessment;
use crate::evidence::{Company, CopyKind, CopyRecord, CounterKind, GpuKey, Growth, Memory, Probes};
use crate::input::tree::{Snapshot, records};
use crate::live::capture::System;
use crate::live::driver::{Copy, Rates, Worker};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;
use round::Round;

pub struct Engine<'a> {
    snapshot: &'a Snapshot,
    machine: &'a Machine,
    plan: &'a Plan,
    progress: Progress<'a>,
    links: Links<'a>,
    results: Mutex<Probes>,
    replays: Mutex<Counters>,
    /// The node that each GPU's first and second host buffer is known to be on.
    housed: Mutex<BTreeMap<(Address, bool), Option<u32>>>,
}

impl<'a> Engine<'a> {
    pub fn new(
        system: &System,
        snapshot: &'a Snapshot,
        machine: &'a Machine,
        plan: &'a Plan,
        progress: Progress<'a>,
    ) -> Self {
        let (results, replays, housed) = Default::default();
        Self {
            snapshot,
            machine,
            plan,
            progress,
            links: Links::new(system, machine),
            results,
            replays,
            housed,
        }
    }

    pub fn run(&self, supervisor: &mut Supervisor, probes: &mut Probes) -> Result<()> {
        probes.skipped.extend(self.plan.skipped.clone());
        let (start, mut before) = (Instant::now(), self.links.aer_counters());
        let replays =
            |gpu: &Endpoint| Some(((gpu.address?, CounterKind::Replays), gpu.record.replays?));
        before.extend(self.machine.gpus().iter().filter_map(replays));

        let attempt = |steps: fn(&Round)| {
            move |worker: &Worker, gpus: &[Address]| Round::take(self, worker, gpus, steps)
        };
        let gpus: Vec<Address> = self.plan.seats.iter().map(|seat| seat.address).collect();
        let sound = supervisor.persevere(
            &gpus,
            true,
            COPIES,
            probes,
            attempt(|round| round.each_alone()),
        )?;
        if sound.len() > 1 || self.plan.wishes.soak.is_some() {
            if !sound.iter().all(|&gpu| {
                supervisor
                    .worker()
                    .is_ok_and(|worker| worker.has_opened(gpu))
            }) {
                supervisor.restart(&sound)?;
            }
            supervisor.persevere(
                &sound,
                false,
                "Copies on all GPUs at once",
                probes,
                attempt(|round| round.all_together()),
            )?;
        }

        let (mut after, seconds) = (self.links.aer_counters(), start.elapsed().as_secs_f64());
        after.append(&mut self.replays.lock().unwrap());
        let growth = |((device, counter), after)| {
            Some(Growth {
                device,
                counter,
                before: *before.get(&(device, counter))?,
                after,
                seconds,
            })
        };
        probes.counters = after
            .into_iter()
            .filter(|_| !gpus.is_empty())
            .filter_map(growth)
            .collect();
        probes.absorb(self.so_far());
        Ok(())
    }

    fn so_far(&self) -> Probes {
        Probes {
            links: self.links.loaded(),
            ..self.results.lock().unwrap().clone()
        }
    }

    /// The GPUs whose figures or links would make a finding, judged just as the rules will judge them.
    fn doubtful(&self) -> BTreeSet<Address> {
        let mut snapshot = self.snapshot.clone();
        snapshot.add_record(records::PROBES, &self.so_far());
        let Ok(machine) = machine_of(&snapshot) else {
            return BTreeSet::new();
        };
        let is_under_floor = |at: &assessment::Assessment| {
            let mut floors = CopyKind::ONE_WAY
                .into_iter()
                .zip([self.plan.wishes.min_h2d_gb_s, self.plan.wishes.min_d2h_gb_s]);
            floors.any(|(kind, floor)| at.near.of(kind).is_some_and(|figure| figure.gb_s() < floor))
        };
        let is_stuck = |gpu| machine.own_hop(gpu).is_some_and(|hop| hop.is_slow());
        let assessments = assessment::assess(&machine);
        assessments
            .iter()
            .filter(|at| at.is_in_doubt(&machine) || is_stuck(at.gpu) || is_under_floor(at))
            .filter_map(|at| at.gpu.address)
            .collect()
    }

    fn record(&self, seat: &Seat, copy: &Copy, rates: Rates, company: Company, repeated: bool) {
        let host_node = self
            .housed
            .lock()
            .unwrap()
            .get(&(seat.address, copy.away))
            .copied()
            .flatten();
        self.results.lock().unwrap().measurements.push(CopyRecord {
            gpu: GpuKey::Address(seat.address),
            kind: copy.kind,
            memory: copy.memory,
            peer: copy.peer.map(GpuKey::Address),
            host_node: host_node.filter(|_| copy.memory != Memory::Device),
            company,
            bytes: Some(rates.bytes as u64),
            gb_s: rates.median_gb_s,
            samples: Some(rates.samples as u32),
            min_gb_s: Some(rates.min_gb_s),
            max_gb_s: Some(rates.max_gb_s),
            contended: seat.contended.clone(),
            repeated,
            ..CopyRecord::default()
        });
    }
}
