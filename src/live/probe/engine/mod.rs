//! Carries out a plan through the worker, and keeps the results across the worker's restarts.
//!
//! There are two phases: `alone` measures each GPU undisturbed, and `together` has them copy at
//! once. Each is run as an `attempt`, which the supervisor repeats where it fails.

mod alone;
mod attempt;
mod links;
mod nvlinks;
mod results;
mod rivals;
mod rounds;
mod together;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use attempt::Attempt;
use links::LoadedLinks;
use results::Results;

use super::plan::{COPIES, Plan};
use super::{Progress, machine_of};
use crate::assessment::{self, Assessment};
use crate::evidence::{CopyKind, Probes};
use crate::input::tree::{Snapshot, records};
use crate::live::capture::System;
use crate::live::devices::Devices;
use crate::live::supervisor::{Retry, Supervisor, Task};
use crate::machine::Machine;
use crate::pci::Address;

const ALONE: Task = Task {
    name: COPIES,
    retry: Retry::EachAlone,
};
const TOGETHER: Task = Task {
    name: "Copies on all GPUs at once",
    retry: Retry::AllTogether,
};

pub(super) struct Engine<'a> {
    snapshot: &'a Snapshot,
    machine: &'a Machine,
    plan: &'a Plan,
    progress: Progress<'a>,
    links: LoadedLinks<'a>,
    results: Results,
}

impl<'a> Engine<'a> {
    /// `machine` is the one that `snapshot` describes.
    pub(super) fn new(
        system: &System,
        snapshot: &'a Snapshot,
        machine: &'a Machine,
        plan: &'a Plan,
        progress: Progress<'a>,
    ) -> Self {
        let links = LoadedLinks::new(machine, Devices::open(system, machine));
        Self {
            snapshot,
            machine,
            plan,
            progress,
            links,
            results: Results::default(),
        }
    }

    pub(super) fn run(&self, supervisor: &mut Supervisor, probes: &mut Probes) -> Result<()> {
        probes.skipped.extend(self.plan.skipped.clone());
        let gpus: Vec<Address> = self
            .plan
            .targets
            .iter()
            .map(|target| target.address)
            .collect();
        let start = Instant::now();
        self.results.add_counts(self.links.devices().aer_counts());

        let working = supervisor.run(ALONE, &gpus, probes, |worker, gpus| {
            let attempt = Attempt::open(self, worker, gpus);
            attempt.measure_each_alone();
            attempt.into_incidents()
        })?;
        if working.len() > 1 || self.plan.options.soak.is_some() {
            // After retries, the worker may be one whose CUDA sees a single GPU.
            if !has_opened_all(supervisor, &working) {
                supervisor.restart(&working)?;
            }
            supervisor.run(TOGETHER, &working, probes, |worker, gpus| {
                let attempt = Attempt::open(self, worker, gpus);
                attempt.measure_together();
                attempt.into_incidents()
            })?;
        }

        if !gpus.is_empty() {
            self.results.add_counts(self.links.devices().aer_counts());
            probes.counters = self.results.growth(start.elapsed().as_secs_f64());
        }
        probes.absorb(self.results_so_far());
        probes.nvlink_recounts = nvlinks::recount_errors(supervisor, self.machine, probes, start)?;
        Ok(())
    }

    fn results_so_far(&self) -> Probes {
        Probes {
            links: self.links.seen(),
            ..self.results.probes()
        }
    }

    /// The GPUs whose figures or links would make a finding, judged just as the rules will.
    fn doubtful_gpus(&self) -> BTreeSet<Address> {
        let mut snapshot = self.snapshot.clone();
        snapshot.add_record(records::PROBES, &self.results_so_far());
        let Ok(machine) = machine_of(&snapshot) else {
            return BTreeSet::new();
        };
        assessment::assess(&machine)
            .iter()
            .filter(|assessment| self.is_doubtful(&machine, assessment))
            .filter_map(|assessment| assessment.gpu.address)
            .collect()
    }

    fn is_doubtful(&self, machine: &Machine, assessment: &Assessment) -> bool {
        let options = &self.plan.options;
        assessment.is_in_doubt(machine)
            || machine
                .own_hop(assessment.gpu)
                .is_some_and(|hop| hop.is_slow())
            || is_under_floor(assessment, CopyKind::H2d, options.min_h2d_gb_s)
            || is_under_floor(assessment, CopyKind::D2h, options.min_d2h_gb_s)
    }
}

fn is_under_floor(assessment: &Assessment, kind: CopyKind, floor_gb_s: f64) -> bool {
    assessment
        .near
        .of(kind)
        .is_some_and(|figure| figure.gb_s() < floor_gb_s)
}

fn has_opened_all(supervisor: &mut Supervisor, gpus: &[Address]) -> bool {
    gpus.iter().all(|&gpu| {
        supervisor
            .worker()
            .is_ok_and(|worker| worker.has_opened(gpu))
    })
}
