//! One attempt at a phase, in one worker, and the steps that both phases use.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Engine;
use crate::evidence::{ByteCheck, CopyRecord, Memory};
use crate::live::devices::gpu_counts;
use crate::live::driver::{
    CopySpec, Distance, Fault, HeldCopy, Placed, Placement, Refusal, StopRule, Throughput, Worker,
};
use crate::live::probe::plan::{FAR_MEMORY, Target, sample_count};
use crate::live::probe::side_by_side;
use crate::live::supervisor::{Incident, Incidents};
use crate::machine::Endpoint;
use crate::pci::Address;
use crate::vendor::nvidia::cuda_errors;

/// How often links are read while copies are held.
const LINK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A copy that a GPU is to keep making.
pub(super) struct Load<'a> {
    pub target: &'a Target,
    pub copy: CopySpec,
}

/// A GPU that fails sits out the rest of the attempt.
pub(super) struct Attempt<'a> {
    pub engine: &'a Engine<'a>,
    pub worker: &'a Worker,
    pub gpus: &'a [Address],
    incidents: Mutex<Incidents>,
}

impl<'a> Attempt<'a> {
    /// Opens, all at once, the GPUs that the worker does not have yet.
    pub(super) fn open(engine: &'a Engine, worker: &'a Worker, gpus: &'a [Address]) -> Self {
        let attempt = Self {
            engine,
            worker,
            gpus,
            incidents: Mutex::default(),
        };
        let unopened: Vec<Address> = gpus
            .iter()
            .copied()
            .filter(|&gpu| !worker.has_opened(gpu))
            .collect();
        attempt.on_each(&unopened, "creating a context", |target| {
            attempt.while_counting_errors(target, || attempt.open_gpu(target))
        });
        attempt
    }

    pub(super) fn into_incidents(self) -> Incidents {
        self.incidents.into_inner().unwrap()
    }

    /// Only a GPU's first failure is kept.
    pub(super) fn fail(&self, gpu: Address, during: &'static str, fault: Fault) {
        self.incidents
            .lock()
            .unwrap()
            .entry(gpu)
            .or_insert(Incident { during, fault });
    }

    /// Whether a GPU is in this attempt, and has not failed.
    pub(super) fn is_working(&self, gpu: Address) -> bool {
        self.gpus.contains(&gpu) && !self.incidents.lock().unwrap().contains_key(&gpu)
    }

    /// In the plan's order.
    pub(super) fn working_targets(&self, among: &[Address]) -> Vec<&'a Target> {
        let targets = self.engine.plan.targets.iter();
        targets
            .filter(|target| among.contains(&target.address) && self.is_working(target.address))
            .collect()
    }

    /// Takes the same step on several GPUs side by side.
    pub(super) fn on_each(
        &self,
        gpus: &[Address],
        during: &'static str,
        step: impl Fn(&Target) -> Result<(), Fault> + Sync,
    ) {
        (self.engine.progress)(during);
        side_by_side(&self.working_targets(gpus), |target| {
            if let Err(fault) = step(target) {
                self.fail(target.address, during, fault);
            }
        });
    }

    fn open_gpu(&self, target: &Target) -> Result<(), Fault> {
        let far = target.far.first();
        let opened = self
            .worker
            .open(target.address, target.buffer_bytes, &target.near, far)
            .map_err(|fault| excuse_lockout(target.endpoint(self.engine.machine), fault))?;
        self.note_new_buffer(target, Distance::Near, &target.near, &opened.near);
        if let (Some(asked), Some(placed)) = (far, &opened.far) {
            self.note_new_buffer(target, Distance::Far, asked, placed);
        }
        Ok(())
    }

    /// Records which node a buffer is known to be on, or why that is not known.
    pub(super) fn note_new_buffer(
        &self,
        target: &Target,
        distance: Distance,
        asked: &Placement,
        placed: &Placed,
    ) {
        let results = &self.engine.results;
        let confirmed_node = match placed {
            Placed::AsAsked => asked.node,
            Placed::Unconfirmed(why) => {
                let how = "run on the host, or give the container CAP_SYS_NICE";
                let refusal = Refusal::expected(why.clone(), how);
                results.add_skip(refusal.into_skip(target.address, FAR_MEMORY));
                None
            }
        };
        let only_node = self.engine.machine.numa.host_nodes.only();
        results.set_buffer_node(target.address, distance, confirmed_node.or(only_node));
    }

    /// Takes one figure, and adds it to the results.
    pub(super) fn measure(&self, target: &Target, copy: CopySpec) -> Result<(), Fault> {
        self.engine.results.add_figure(self.figure(target, copy)?);
        Ok(())
    }

    /// Takes one figure, over the chosen duration or else from a few copies in a row.
    pub(super) fn figure(&self, target: &Target, copy: CopySpec) -> Result<CopyRecord, Fault> {
        let Engine { plan, results, .. } = self.engine;
        let throughput = match plan.options.duration {
            Some(duration) => self.hold_one(target, copy, duration)?,
            None => {
                let stop = StopRule::Count(sample_count(&copy));
                self.worker.copy(target.address, copy, stop)?
            }
        };
        Ok(results.new_figure(target, copy, throughput))
    }

    pub(super) fn hold_one(
        &self,
        target: &Target,
        copy: CopySpec,
        window: Duration,
    ) -> Result<Throughput, Fault> {
        self.hold(&[Load { target, copy }], window).remove(0)
    }

    /// Keeps copies going while their links wake, and then for `window`, which the figures cover.
    /// The outcomes are in the order of the loads.
    pub(super) fn hold(&self, loads: &[Load], window: Duration) -> Vec<Result<Throughput, Fault>> {
        let copies: Vec<HeldCopy> = loads
            .iter()
            .map(|load| self.worker.hold_copy(load.target.address, load.copy))
            .collect();
        let starts: Vec<Result<(), Fault>> =
            copies.iter().map(HeldCopy::wait_until_running).collect();

        let mut loaded_gpus = Vec::new();
        for (load, start) in loads.iter().zip(&starts) {
            // Only copies with the host load the links to it.
            if start.is_ok() && load.copy.memory != Memory::Device {
                loaded_gpus.push(load.target.endpoint(self.engine.machine));
            }
        }
        self.engine
            .links
            .wait_until_awake(self.worker, &loaded_gpus);
        self.observe_links(&loaded_gpus, window);

        // All are released before any is waited for, so that their windows are the same.
        for copy in &copies {
            copy.release(window);
        }
        let outcomes = copies.into_iter().zip(starts);
        outcomes
            .map(|(copy, start)| start.and_then(|()| copy.wait_for_throughput()))
            .collect()
    }

    /// Reads them at least once.
    fn observe_links(&self, gpus: &[&Endpoint], duration: Duration) {
        let end = Instant::now() + duration;
        loop {
            self.engine.links.observe(self.worker, gpus);
            let time_left = end.saturating_duration_since(Instant::now());
            std::thread::sleep(time_left.min(LINK_POLL_INTERVAL));
            if Instant::now() >= end || !self.worker.is_alive() {
                return;
            }
        }
    }

    pub(super) fn check_bytes(&self, gpu: Address, peer: Option<Address>) -> Result<(), Fault> {
        let comparison = self.worker.check_bytes(gpu, peer)?;
        self.engine.results.add_byte_check(ByteCheck {
            gpu,
            peer,
            bytes: comparison.bytes,
            wrong_bytes: comparison.wrong_bytes,
        });
        Ok(())
    }

    /// Comes after the figures, because comparing pulls the buffers into the CPU's cache.
    pub(super) fn check_bytes_and_errors(&self) {
        self.on_each(self.gpus, "checking copied bytes", |target| {
            self.while_counting_errors(target, || self.check_bytes(target.address, None))
        });
    }

    /// NVML takes milliseconds to read a GPU's error counters, which need not be spent waiting.
    fn while_counting_errors<T>(&self, target: &Target, step: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let counts = gpu_counts(self.worker, target.address);
                self.engine.results.add_counts(counts);
            });
            step()
        })
    }
}

/// In the default compute mode the same error is the GPU's own.
fn excuse_lockout(gpu: &Endpoint, fault: Fault) -> Fault {
    match &fault {
        Fault::Failed(error)
            if gpu.record.exclusive == Some(true) && cuda_errors::is_lockout(error) =>
        {
            let why = "its compute mode admits no further process";
            Refusal::unexpected(why, "probe when its job has ended").into()
        }
        _ => fault,
    }
}
