//! Keeps a worker running, and finds out which GPU is to blame when one dies.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use super::skip;
use crate::evidence::{Failure, Probes};
use crate::live::driver::{Fault, Worker};
use crate::pci::Address;

/// For each GPU that did not finish: what was being done, and what happened.
pub type Mishaps = BTreeMap<Address, (&'static str, Fault)>;

pub struct Supervisor {
    worker: Option<Worker>,
    with_cuda: bool,
    deadline: Duration,
    patient: bool,
    /// Known once NVML has answered. They let a new worker leave other GPUs out.
    pub uuids: BTreeMap<Address, String>,
}

impl Supervisor {
    pub fn start(with_cuda: bool, deadline: Duration, patient: bool) -> Result<Self> {
        let mut supervisor = Self {
            worker: None,
            with_cuda,
            deadline,
            patient,
            uuids: BTreeMap::new(),
        };
        supervisor.restart(&[])?;
        Ok(supervisor)
    }

    /// A new worker, whose CUDA sees only `gpus` unless the user's own list is in force.
    pub fn restart(&mut self, gpus: &[Address]) -> Result<&Worker> {
        self.worker = None;
        let uuids: Option<Vec<&str>> = gpus
            .iter()
            .map(|gpu| self.uuids.get(gpu).map(String::as_str))
            .collect();
        let only = uuids
            .filter(|uuids| !uuids.is_empty() && std::env::var_os("CUDA_VISIBLE_DEVICES").is_none())
            .map(|uuids| uuids.join(","));
        // After a restart, CUDA starts when it is first needed.
        let with_cuda = std::mem::take(&mut self.with_cuda);
        Ok(self.worker.insert(
            Worker::start(with_cuda, only.as_deref(), self.deadline)
                .context("cannot start the worker process")?,
        ))
    }

    pub fn worker(&mut self) -> Result<&Worker> {
        if !self.worker.as_ref().is_some_and(Worker::is_alive) {
            self.restart(&[])?;
        }
        self.worker.as_ref().context("there is no worker")
    }

    /// Runs `work` on all GPUs, and then again for each that did not finish: by itself if `singly`.
    /// Two failures make a finding; one leaves the verdict open. Returns the GPUs that finished.
    pub fn persevere(
        &mut self,
        gpus: &[Address],
        singly: bool,
        what: &str,
        probes: &mut Probes,
        work: impl Fn(&Worker, &[Address]) -> Mishaps,
    ) -> Result<Vec<Address>> {
        let mut finished = gpus.to_vec();
        let mut strikes: BTreeMap<Address, Vec<(&str, Fault)>> = BTreeMap::new();
        let mut rounds = vec![gpus.to_vec()];
        let (mut is_first, mut deaths) = (true, Vec::new());
        while let Some(round) = rounds.pop().filter(|round| !round.is_empty()) {
            let worker = if std::mem::take(&mut is_first) {
                self.worker()?
            } else {
                self.restart(&round)?
            };
            let mishaps = work(worker, &round);
            let is_blamed = mishaps
                .values()
                .any(|(_, fault)| matches!(fault, Fault::Hung(_) | Fault::Failed(_)));
            let mut again = Vec::new();
            for (gpu, (during, fault)) in mishaps {
                let is_bystander = fault == Fault::Died && round.len() > 1 && (singly || is_blamed);
                let earlier = strikes.get(&gpu).map_or(0, Vec::len);
                if matches!(fault, Fault::Refused { .. }) || !self.patient {
                    probes.skipped.push(skip(gpu, what, &fault));
                } else if is_bystander || earlier == 0 {
                    if is_bystander {
                        deaths.extend((!is_blamed).then_some((gpu, (during, fault))));
                    } else {
                        strikes.entry(gpu).or_default().push((during, fault));
                    }
                    again.push(gpu);
                    continue;
                } else {
                    probes.failures.push(Failure {
                        gpu,
                        during: during.into(),
                        error: fault.to_string().into(),
                        hung: matches!(fault, Fault::Hung(_)),
                    });
                }
                finished.retain(|&other| other != gpu);
            }
            if singly {
                rounds.extend(again.into_iter().rev().map(|gpu| vec![gpu]));
            } else if !again.is_empty() {
                rounds.push(finished.clone());
            }
        }
        // A crash that no GPU turns out to be to blame for counts against all that were at work.
        if strikes.is_empty() {
            strikes.extend(deaths.into_iter().map(|(gpu, death)| (gpu, vec![death])));
        }
        for (gpu, (during, fault)) in finished
            .iter()
            .filter_map(|gpu| Some((*gpu, strikes.get(gpu)?.first()?)))
        {
            let once = Fault::Failed(
                format!("it failed once while {during} ({fault}), and then worked").into(),
            );
            probes.skipped.push(skip(gpu, "Reliability", &once));
        }
        Ok(finished)
    }
}

/// Runs `work` for each item on a thread of its own.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}
