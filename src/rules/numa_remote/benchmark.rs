//! A pasted benchmark, with the numactl or taskset line above it.

use super::placement::{self, RemoteBinding};
use crate::assessment::{Assessment, Cause, HostRates, UnlikeRuns};
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Fix, Gap, Severity, Subject, Wording};
use crate::machine::{Endpoint, Machine, Measurement};
use crate::rules::shared::rates;

struct BoundFarAway<'a> {
    assessment: &'a Assessment<'a>,
    figure: &'a Measurement,
    binding: RemoteBinding,
    own_node: u32,
}

impl<'a> Finding<'a> for BoundFarAway<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        // Beside a run from near memory, a far one is somebody's experiment.
        let severity = match self.assessment.cause {
            Cause::RemoteMemory => Severity::Warning,
            _ => Severity::Note,
        };
        placement::blame(severity, &[self.assessment.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let gpu = self.assessment.gpu;
        Wording {
            message: format!(
                "{}, but the benchmark was bound to {}",
                placement::whereabouts(&[gpu]),
                self.binding
            ),
            cost: placement::cost(context, gpu),
            fix: rerun_on(context.machine, self.own_node, self.figure),
            confirm: placement::confirm(context.machine),
            seen: vec![rates::figure(self.figure)],
            ..Wording::default()
        }
    }
}

/// Nothing gives the GPU's node, but runs from two nodes show which one is far.
struct SlowerFromOneNode<'a> {
    gpu: &'a Endpoint,
    runs: UnlikeRuns<'a>,
}

impl<'a> Finding<'a> for SlowerFromOneNode<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        placement::blame(Severity::Warning, &[self.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let UnlikeRuns { slow, best } = self.runs;
        let slow_nodes = slow.host_nodes().cloned().unwrap_or_default();
        let best_nodes = best.host_nodes().cloned().unwrap_or_default();
        Wording {
            message: format!(
                "from {}, {} on {} reaches {} of what it does from {}",
                placement::node_names(&slow_nodes),
                slow.kind(),
                self.gpu.label(),
                words::percent(slow.gb_s(), best.gb_s()),
                placement::node_names(&best_nodes)
            ),
            cost: format!("{:.1} GB/s instead of {:.1}.", slow.gb_s(), best.gb_s()),
            fix: rerun_on(
                context.machine,
                best_nodes.first().copied().unwrap_or(0),
                slow,
            ),
            confirm: placement::confirm(context.machine),
            seen: vec![rates::figure(slow), rates::figure(best)],
            ..Wording::default()
        }
    }
}

fn rerun_on(machine: &Machine, node: u32, figure: &Measurement) -> Fix {
    let command = figure
        .record
        .launch
        .as_ref()
        .map_or("COMMAND", |launch| &launch.command);
    Fix::Command(format!("{} {command}", placement::numactl(machine, node)))
}

pub(super) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    for assessment in context.assessed() {
        let gpu = assessment.gpu;
        if let Some(finding) = bound_far_away(machine, assessment) {
            checks.found(finding);
        } else if let Some(runs) = assessment.unlike_runs.filter(UnlikeRuns::differ_in_node) {
            checks.found(SlowerFromOneNode { gpu, runs });
        } else if assessment.near.are_pasted() {
            let job = Subject::Job(vec![gpu]);
            let is_bound = assessment
                .near
                .iter()
                .all(|figure| figure.host_nodes().is_some());
            if machine.numa.host_nodes.len() == 1 || (is_bound && gpu.node.is_some()) {
                checks.verified(job, "the benchmark's memory was near the GPU");
            } else {
                checks.unknown(
                    job,
                    Gap::minor("it is not known where the benchmark's memory was"),
                );
            }
        }
    }
}

fn bound_far_away<'a>(
    machine: &Machine,
    assessment: &'a Assessment<'a>,
) -> Option<BoundFarAway<'a>> {
    let figure = assessment
        .far
        .values()
        .filter_map(HostRates::slowest)
        .find(|far| far.is_pasted())?;
    let launch = figure.record.launch.as_ref()?;
    Some(BoundFarAway {
        assessment,
        figure,
        binding: RemoteBinding::of(machine, &launch.binding, assessment.gpu)?,
        own_node: assessment.gpu.node?,
    })
}
