//! The job that gputopo itself ran in.

use std::collections::BTreeMap;

use super::placement::{self, RemoteBinding};
use crate::checks::{Blame, Checks, Context, Finding, Fix, Severity, Subject, Wording};
use crate::evidence::Job;
use crate::machine::{Endpoint, Machine};

struct JobBoundFarAway<'a> {
    gpus: Vec<&'a Endpoint>,
    binding: RemoteBinding,
}

impl<'a> Finding<'a> for JobBoundFarAway<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        placement::blame(Severity::Warning, &self.gpus)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let first = self.gpus[0];
        let numactl = placement::numactl(context.machine, first.node.unwrap_or(0));
        Wording {
            message: format!(
                "{}, but this job is bound to {}",
                placement::whereabouts(&self.gpus),
                self.binding
            ),
            cost: placement::cost(context, first),
            fix: Fix::Command(format!(
                "{numactl} COMMAND, or ask the scheduler for CPUs there (Slurm: \
                --gres-flags=enforce-binding)."
            )),
            confirm: placement::confirm(context.machine),
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let Some(job) = &machine.evidence.job else {
        return;
    };
    let visible: Vec<&Endpoint> = context
        .gpus()
        .filter(|gpu| is_visible(machine, job, gpu))
        .collect();
    if visible.is_empty() {
        return;
    }
    let mut remote: BTreeMap<RemoteBinding, Vec<&Endpoint>> = BTreeMap::new();
    for &gpu in &visible {
        if let Some(binding) = RemoteBinding::of(machine, &job.binding, gpu) {
            remote.entry(binding).or_default().push(gpu);
        }
    }

    // A job that sees every GPU may well mean to use only the near ones.
    let has_near_gpu = remote.values().flatten().count() < visible.len();
    let can_choose_near = has_near_gpu && visible.len() == machine.gpus().len();
    if remote.is_empty() || can_choose_near {
        match placement::gap(machine, &visible) {
            Some(gap) => checks.unknown(Subject::Job(visible), gap),
            None => checks.verified(
                Subject::Job(visible),
                "this job is not bound away from its GPUs",
            ),
        }
        return;
    }
    for (binding, gpus) in remote {
        checks.found(JobBoundFarAway { gpus, binding });
    }
}

fn is_visible(machine: &Machine, job: &Job, gpu: &Endpoint) -> bool {
    if gpu.record.trouble.is_some() || machine.is_held_by_vfio(gpu) {
        return false;
    }
    match &job.visible {
        Some(visible) => gpu
            .address
            .is_some_and(|address| visible.contains(&address)),
        None => true,
    }
}
