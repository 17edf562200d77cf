//! The second phase: GPUs that copy at once on purpose, and copies between peers.

use std::time::Duration;

use super::attempt::{Attempt, Load};
use super::{Engine, rivals};
use crate::evidence::{Company, CopyKind, CopyRecord, Memory, Timeline};
use crate::live::driver::{CopySpec, Fault, Refusal};
use crate::live::probe::GpuPair;
use crate::live::probe::plan::{PEER_COPIES, Target};
use crate::live::probe::schedule::uplink_waves;
use crate::pci::Address;

/// How long GPUs copy together for one figure, unless a duration is chosen.
const USUAL_WINDOW: Duration = Duration::from_millis(15);
const COPYING_TOGETHER: &str = "copying on several GPUs at once";

impl Attempt<'_> {
    pub(super) fn measure_together(&self) {
        let Engine { machine, plan, .. } = self.engine;
        if !plan.has_chosen_sizes() {
            for wave in uplink_waves(machine, plan, self.gpus) {
                self.measure_each_direction(&wave, Company::Uplink);
            }
            self.measure_each_direction(self.gpus, Company::All);
        }
        if let Some(duration) = plan.options.soak {
            (self.engine.progress)("soaking all GPUs");
            let targets = self.working_targets(self.gpus);
            self.measure_at_once(&targets, CopyKind::Bidirectional, Company::Soak, duration);
            self.look_for_rivals_after_soak();
        }
        for &pair in &plan.pairs {
            self.measure_pair(pair);
        }
        if plan.options.soak.is_some() {
            self.check_bytes_and_errors();
        }
    }

    /// A job that began during the soak would lower it, through no fault of the GPU's.
    fn look_for_rivals_after_soak(&self) {
        self.on_each(self.gpus, "looking for other traffic", |target| {
            if let Some(rival) = rivals::find(self, target) {
                self.engine
                    .results
                    .mark_soak_contended(target.address, &rival);
            }
            Ok(())
        });
    }

    fn measure_each_direction(&self, gpus: &[Address], company: Company) {
        (self.engine.progress)(COPYING_TOGETHER);
        let window = self.engine.plan.options.duration.unwrap_or(USUAL_WINDOW);
        for kind in CopyKind::ONE_WAY {
            let targets = self.working_targets(gpus);
            if targets.len() > 1 {
                self.measure_at_once(&targets, kind, company, window);
            }
        }
    }

    fn measure_at_once(
        &self,
        targets: &[&Target],
        kind: CopyKind,
        company: Company,
        window: Duration,
    ) {
        let mut loads = Vec::new();
        for &target in targets {
            // Short copies, so that several fit in the window even at a small share of the link.
            let usual = target.copy(kind, Memory::Pinned);
            loads.push(Load {
                target,
                copy: CopySpec {
                    bytes: usual.bytes / 4,
                    ..usual
                },
            });
        }

        let results = &self.engine.results;
        for (load, outcome) in loads.iter().zip(self.hold(&loads, window)) {
            match outcome {
                Ok(throughput) => {
                    let timeline = (company == Company::Soak).then(|| Timeline {
                        seconds: window.as_secs_f64(),
                        gb_s: throughput.timeline_gb_s.clone(),
                    });
                    let figure = results.new_figure(load.target, load.copy, throughput);
                    results.add_figure(CopyRecord {
                        company,
                        timeline,
                        ..figure
                    });
                }
                Err(fault) => self.fail(load.target.address, COPYING_TOGETHER, fault),
            }
        }
    }

    fn measure_pair(&self, GpuPair { from, to }: GpuPair<Address>) {
        if !self.is_working(to) {
            let why = format!("its peer at {to} has dropped out of the probes");
            let refusal = Refusal::expected(why, "see what is said of that GPU");
            self.engine
                .results
                .add_skip(refusal.into_skip(from, PEER_COPIES));
            return;
        }
        self.on_each(&[from], "copying to a peer", |target| {
            match self.copy_to_peer(target, to) {
                // This concerns the pair alone, so the GPU stays in for its other pairs.
                Err(Fault::Refused(refusal)) => {
                    self.engine
                        .results
                        .add_skip(refusal.into_skip(from, PEER_COPIES));
                    Ok(())
                }
                outcome => outcome,
            }
        });
    }

    fn copy_to_peer(&self, target: &Target, peer: Address) -> Result<(), Fault> {
        let usual = target.copy(CopyKind::P2p, Memory::Device);
        for bytes in self.engine.plan.sizes_or(usual.bytes) {
            self.measure(
                target,
                CopySpec {
                    bytes,
                    peer: Some(peer),
                    ..usual
                },
            )?;
        }
        self.check_bytes(target.address, Some(peer))
    }
}
