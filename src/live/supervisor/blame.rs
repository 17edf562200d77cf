//! Finds out which GPU is to blame when work fails. Pure: it is told what happened.
//!
//! One GPU's hang or crash ends the worker, and with it the work on all others, so a death in
//! company proves nothing. A GPU that fails twice by its own fault becomes a finding. One that
//! fails once and then works leaves the verdict open.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::evidence::{Failure, Probes};
use crate::live::driver::{Fault, Refusal};
use crate::pci::Address;

/// Why work on a GPU did not finish.
#[derive(Debug)]
pub(crate) struct Incident {
    /// What was being done, in words that can follow "while".
    pub during: &'static str,
    pub fault: Fault,
}

pub(crate) type Incidents = BTreeMap<Address, Incident>;

/// How work that failed is tried again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    Never,
    /// On each GPU that did not finish, by itself.
    EachAlone,
    /// On all GPUs that are still in the running, for work that needs them together.
    AllTogether,
}

#[derive(Clone, Copy)]
pub(crate) struct Task {
    /// What is reported as unchecked where it cannot be done.
    pub name: &'static str,
    pub retry: Retry,
}

pub(super) struct Blame<'a> {
    task: Task,
    probes: &'a mut Probes,
    /// The GPUs that have not been given up.
    remaining: Vec<Address>,
    /// The groups that are still to be tried again, the next one last.
    retries: Vec<Vec<Address>>,
    first_failures: Incidents,
    /// Deaths in company for which no other GPU's failure accounts.
    unexplained_deaths: Incidents,
}

impl<'a> Blame<'a> {
    pub(super) fn new(task: Task, gpus: &[Address], probes: &'a mut Probes) -> Self {
        Self {
            task,
            probes,
            remaining: gpus.to_vec(),
            retries: Vec::new(),
            first_failures: Incidents::new(),
            unexplained_deaths: Incidents::new(),
        }
    }

    /// Takes in how one attempt on a group of GPUs went.
    pub(super) fn judge(&mut self, group: &[Address], incidents: Incidents) {
        let has_culprit = incidents
            .values()
            .any(|incident| matches!(incident.fault, Fault::Hung(_) | Fault::Failed(_)));
        // If GPUs cannot be tried alone and none stands out, a crash counts against them all.
        let are_deaths_excused =
            group.len() > 1 && (has_culprit || self.task.retry == Retry::EachAlone);

        let mut to_retry = Vec::new();
        for (gpu, incident) in incidents {
            if matches!(incident.fault, Fault::Refused(_)) || self.task.retry == Retry::Never {
                self.skip(gpu, incident.fault);
            } else if incident.fault == Fault::Died && are_deaths_excused {
                if !has_culprit {
                    self.unexplained_deaths.insert(gpu, incident);
                }
                to_retry.push(gpu);
            } else if let Entry::Vacant(first_failure) = self.first_failures.entry(gpu) {
                first_failure.insert(incident);
                to_retry.push(gpu);
            } else {
                self.convict(gpu, &incident);
            }
        }

        if self.task.retry == Retry::EachAlone {
            self.retries
                .extend(to_retry.into_iter().rev().map(|gpu| vec![gpu]));
        } else if !to_retry.is_empty() {
            self.retries.push(self.remaining.clone());
        }
    }

    pub(super) fn next_retry(&mut self) -> Option<Vec<Address>> {
        self.retries.pop()
    }

    /// Records the failures that did not repeat, and returns the GPUs on which the work finished.
    pub(super) fn finish(self) -> Vec<Address> {
        // A crash that no GPU turns out to be to blame for counts against all that were at work.
        let passing_failures = if self.first_failures.is_empty() {
            self.unexplained_deaths
        } else {
            self.first_failures
        };
        for &gpu in &self.remaining {
            if let Some(Incident { during, fault }) = passing_failures.get(&gpu) {
                let why = format!("it failed once while {during} ({fault}), and then worked");
                self.probes
                    .skipped
                    .push(Refusal::unfinished(why).into_skip(gpu, "Reliability"));
            }
        }
        self.remaining
    }

    fn skip(&mut self, gpu: Address, fault: Fault) {
        self.probes
            .skipped
            .push(fault.into_skip(gpu, self.task.name));
        self.remaining.retain(|&other| other != gpu);
    }

    fn convict(&mut self, gpu: Address, incident: &Incident) {
        self.probes.failures.push(Failure {
            gpu,
            during: incident.during.into(),
            error: incident.fault.to_string().into(),
            hung: matches!(incident.fault, Fault::Hung(_)),
        });
        self.remaining.retain(|&other| other != gpu);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const HUNG: Fault = Fault::Hung(Duration::from_secs(30));

    fn gpu(number: u8) -> Address {
        Address::parse(&format!("0000:{number:02x}:00.0")).unwrap()
    }

    struct Outcome {
        attempts: usize,
        finished: Vec<Address>,
        convicted: Vec<Address>,
        unchecked: Vec<Address>,
    }

    /// Runs a task on GPUs 1 and 2. `fault` is given the attempt's number, its group and a GPU.
    fn play(retry: Retry, fault: fn(usize, &[Address], Address) -> Option<Fault>) -> Outcome {
        let mut probes = Probes::default();
        let all = vec![gpu(1), gpu(2)];
        let mut blame = Blame::new(
            Task {
                name: "Copies",
                retry,
            },
            &all,
            &mut probes,
        );
        let mut attempts = 0;
        let mut next = Some(all);
        while let Some(group) = next {
            let mut incidents = Incidents::new();
            for &member in &group {
                if let Some(fault) = fault(attempts, &group, member) {
                    incidents.insert(
                        member,
                        Incident {
                            during: "copying",
                            fault,
                        },
                    );
                }
            }
            blame.judge(&group, incidents);
            attempts += 1;
            next = blame.next_retry();
        }
        let finished = blame.finish();
        Outcome {
            attempts,
            finished,
            convicted: probes.failures.iter().map(|failure| failure.gpu).collect(),
            unchecked: probes.skipped.iter().map(|skip| skip.gpu).collect(),
        }
    }

    fn second_gpu_hangs(_: usize, group: &[Address], member: Address) -> Option<Fault> {
        if member == gpu(2) {
            Some(HUNG)
        } else if group.contains(&gpu(2)) {
            Some(Fault::Died)
        } else {
            None
        }
    }

    #[test]
    fn a_gpu_that_hangs_twice_is_blamed_and_its_bystander_is_not() {
        for retry in [Retry::EachAlone, Retry::AllTogether] {
            let outcome = play(retry, second_gpu_hangs);
            assert_eq!(outcome.convicted, [gpu(2)]);
            assert_eq!(outcome.finished, [gpu(1)]);
            assert_eq!(outcome.unchecked, []);
        }
    }

    #[test]
    fn a_crash_that_does_not_repeat_counts_against_all_that_were_at_work() {
        for retry in [Retry::EachAlone, Retry::AllTogether] {
            let outcome = play(retry, |attempt, _, _| (attempt == 0).then_some(Fault::Died));
            assert_eq!(outcome.convicted, []);
            assert_eq!(outcome.finished, [gpu(1), gpu(2)]);
            assert_eq!(outcome.unchecked, [gpu(1), gpu(2)]);
        }
    }

    #[test]
    fn without_retries_nobody_is_blamed() {
        let outcome = play(Retry::Never, second_gpu_hangs);
        assert_eq!(outcome.attempts, 1);
        assert_eq!(outcome.convicted, []);
        assert_eq!(outcome.unchecked, [gpu(1), gpu(2)]);
    }
}
