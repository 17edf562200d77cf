//! The first phase: each GPU's figures while no other disturbs it.

use std::time::Duration;

use super::attempt::Attempt;
use super::{Engine, rivals};
use crate::evidence::{CopyKind, CopyRecord, Memory};
use crate::live::driver::{CopySpec, Distance, Fault, Placed, Placement};
use crate::live::probe::plan::Target;
use crate::live::probe::schedule::Schedule;

/// How long a doubtful figure is measured again for.
const REPEAT_DURATION: Duration = Duration::from_millis(200);

/// Why a GPU's copies with the host are being measured.
#[derive(Clone, Copy)]
enum Occasion<'a> {
    /// The schedule says which figures are wanted.
    Scheduled(&'a Schedule<'a>),
    /// Its first figures are in doubt.
    Repeat,
}

impl Attempt<'_> {
    pub(super) fn measure_each_alone(&self) {
        self.in_waves(Distance::Near, "copying", |target, occasion| {
            self.measure_host(target, Distance::Near, occasion)
        });
        self.in_waves(
            Distance::Far,
            "copying from a far node",
            |target, occasion| self.measure_from_nodes(target, &target.far, occasion),
        );
        if !self.engine.plan.has_chosen_sizes() {
            self.on_each(self.gpus, "copying on the device", |target| {
                self.measure(target, target.copy(CopyKind::D2d, Memory::Device))
            });
            for gpu in self.engine.doubtful_gpus() {
                self.on_each(&[gpu], "repeating a doubtful figure", |target| {
                    self.repeat(target)
                });
            }
        }
        self.check_bytes_and_replays();
    }

    /// Takes a step on all GPUs, as many at once as the schedule allows.
    fn in_waves(
        &self,
        distance: Distance,
        during: &'static str,
        step: impl Fn(&Target, Occasion) -> Result<(), Fault> + Sync,
    ) {
        let Engine {
            machine,
            plan,
            results,
            ..
        } = self.engine;
        let mut schedule = Schedule::new(machine, plan, &self.working_targets(self.gpus), distance);
        while let Some(wave) = schedule.next_wave() {
            let earlier_figures = results.figure_count();
            self.on_each(&wave, during, |target| {
                step(target, Occasion::Scheduled(&schedule))
            });
            for figure in schedule.finish_wave(&results.take_figures_after(earlier_figures)) {
                results.add_figure(figure);
            }
        }
    }

    /// Measures a GPU for longer and from every node, and looks for rivals before and after.
    fn repeat(&self, target: &Target) -> Result<(), Fault> {
        let mut rival = rivals::find(self, target);
        if rival.is_none() {
            self.measure_host(target, Distance::Near, Occasion::Repeat)?;
            self.measure_from_nodes(target, &target.far, Occasion::Repeat)?;
            self.measure_from_nodes(target, &target.other_nodes, Occasion::Repeat)?;
            rival = rivals::find(self, target);
        }
        if let Some(rival) = rival {
            self.engine.results.mark_contended(target.address, &rival);
        }
        Ok(())
    }

    /// Moves the far buffer to each place in turn. A far figure means something only beside a near
    /// one, so both buffers must be known to be on their nodes.
    fn measure_from_nodes(
        &self,
        target: &Target,
        placements: &[Placement],
        occasion: Occasion,
    ) -> Result<(), Fault> {
        let results = &self.engine.results;
        if results
            .buffer_node(target.address, Distance::Near)
            .is_none()
        {
            return Ok(());
        }
        for placement in placements {
            if results.buffer_node(target.address, Distance::Far) != placement.node {
                let placed = self.worker.move_far_buffer(target.address, placement)?;
                self.note_new_buffer(target, Distance::Far, placement, &placed);
                if placed != Placed::AsAsked {
                    continue;
                }
            }
            self.measure_host(target, Distance::Far, occasion)?;
        }
        Ok(())
    }

    fn measure_host(
        &self,
        target: &Target,
        distance: Distance,
        occasion: Occasion,
    ) -> Result<(), Fault> {
        self.wake_link(target)?;
        for copy in self.engine.plan.host_copies(target, distance) {
            match occasion {
                Occasion::Scheduled(schedule) if schedule.wants(target.address, &copy) => {
                    self.measure(target, copy)?;
                }
                Occasion::Repeat if decides_verdict(&copy) => self.measure_again(target, copy)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes short copies until the GPU's link is up to speed, and reads its hops under that load.
    fn wake_link(&self, target: &Target) -> Result<(), Fault> {
        let usual = target.copy(CopyKind::H2d, Memory::Pinned);
        let short = CopySpec {
            bytes: usual.bytes / 8,
            ..usual
        };
        self.hold_one(target, short, Duration::ZERO)?;
        Ok(())
    }

    fn measure_again(&self, target: &Target, copy: CopySpec) -> Result<(), Fault> {
        let Engine { plan, results, .. } = self.engine;
        let duration = plan
            .options
            .duration
            .unwrap_or_default()
            .max(REPEAT_DURATION);
        let throughput = self.hold_one(target, copy, duration)?;
        let figure = results.new_figure(target, copy, throughput);
        results.add_figure(CopyRecord {
            repeated: true,
            ..figure
        });
        Ok(())
    }
}

fn decides_verdict(copy: &CopySpec) -> bool {
    copy.memory == Memory::Pinned && CopyKind::ONE_WAY.contains(&copy.kind)
}
