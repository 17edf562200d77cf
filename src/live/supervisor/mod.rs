//! Keeps a worker running, and tries again on the GPUs where work fails.

mod blame;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use blame::Blame;
pub(super) use blame::{Incident, Incidents, Retry, Task};

use super::driver::{CudaStart, Worker};
use crate::evidence::Probes;
use crate::pci::Address;

pub(super) struct Supervisor {
    /// `None` only after one could not be started.
    worker: Option<Worker>,
    deadline: Duration,
    may_retry: bool,
    /// Known once NVML has answered. They let a new worker leave other GPUs out.
    uuids: BTreeMap<Address, String>,
}

impl Supervisor {
    /// `deadline` is for any one call into the driver.
    pub(super) fn start(cuda: CudaStart, deadline: Duration) -> Result<Self> {
        let worker = Some(start_worker(cuda, None, deadline)?);
        Ok(Self {
            worker,
            deadline,
            may_retry: true,
            uuids: BTreeMap::new(),
        })
    }

    /// From now on, a GPU's first fault leaves it unchecked.
    pub(super) fn forbid_retries(&mut self) {
        self.may_retry = false;
    }

    pub(super) fn learn_uuid(&mut self, gpu: Address, uuid: &str) {
        self.uuids.insert(gpu, uuid.to_owned());
    }

    /// The worker, which is replaced first if it has died.
    pub(super) fn worker(&mut self) -> Result<&Worker> {
        if !self.worker.as_ref().is_some_and(Worker::is_alive) {
            self.restart(&[])?;
        }
        self.worker.as_ref().context("there is no worker")
    }

    /// A new worker, whose CUDA sees only `gpus` where that can be arranged.
    pub(super) fn restart(&mut self, gpus: &[Address]) -> Result<&Worker> {
        // The old one must let go of the GPUs first.
        self.worker = None;
        let visible_devices = self.visible_devices(gpus);
        let worker = start_worker(
            CudaStart::WhenNeeded,
            visible_devices.as_deref(),
            self.deadline,
        )?;
        Ok(self.worker.insert(worker))
    }

    /// The user's own `CUDA_VISIBLE_DEVICES` is never overridden.
    fn visible_devices(&self, gpus: &[Address]) -> Option<String> {
        if gpus.is_empty() || std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
            return None;
        }
        let uuids = gpus
            .iter()
            .map(|gpu| self.uuids.get(gpu).map(String::as_str));
        Some(uuids.collect::<Option<Vec<_>>>()?.join(","))
    }

    /// Runs `work` on all GPUs, and again in a new worker where it did not finish.
    ///
    /// Returns the GPUs on which it finished. What happened to the others is added to `probes`.
    pub(super) fn run(
        &mut self,
        mut task: Task,
        gpus: &[Address],
        probes: &mut Probes,
        mut work: impl FnMut(&Worker, &[Address]) -> Incidents,
    ) -> Result<Vec<Address>> {
        if gpus.is_empty() {
            return Ok(Vec::new());
        }
        if !self.may_retry {
            task.retry = Retry::Never;
        }
        let mut blame = Blame::new(task, gpus, probes);
        blame.judge(gpus, work(self.worker()?, gpus));
        while let Some(group) = blame.next_retry() {
            blame.judge(&group, work(self.restart(&group)?, &group));
        }
        Ok(blame.finish())
    }
}

fn start_worker(
    cuda: CudaStart,
    visible_devices: Option<&str>,
    deadline: Duration,
) -> Result<Worker> {
    Worker::start(cuda, visible_devices, deadline).context("cannot start the worker process")
}
