use super::{Case, Outcome, Rule};
use crate::assessment::Cause;
use crate::diagnosis::{Scope, Severity};
use crate::evidence::Memory;
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "pageable-memory",
    severity: "note",
    summary: "A pasted figure used pageable memory, so it says nothing about the link.",
    meaning: "The driver copies pageable memory through a staging buffer on the CPU, and that sets the rate: a Gen5 \
        link that carries 55 GB/s from pinned memory gives 7-15. It is silent when the same GPU has a pinned figure too.",
    fix: "Measure with pinned memory. In programs, use cudaHostAlloc, or pin_memory=True in PyTorch.",
    confirm: "./bandwidthTest --memory=pinned",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let pageable = machine
        .evidence
        .probes
        .measurements
        .iter()
        .filter(|figure| figure.memory == Memory::Pageable);
    let figures = pageable
        .filter_map(|figure| Some((machine.gpu(figure.gpu)?, figure, figure.pasted.as_ref()?)));
    let figures: Vec<_> = figures
        .filter(|(gpu, ..)| case.assessments[gpu.id].cause == Cause::Unmeasured)
        .collect();
    let gpus = || figures.iter().map(|entry| entry.0);
    if !figures.is_empty() {
        let message = format!(
            "the figures for {} are from pageable memory, and say nothing about the link",
            labels(gpus())
        );
        outcome.find(
            case.finding(Severity::Note, Scope::Job, gpus(), message)
                .costing("The CPU's staging copy sets their rate.")
                .fixed_by("Measure pinned memory instead: ./bandwidthTest --memory=pinned")
                .confirmed_by(RULE.confirm)
                .citing(figures.iter().map(|(_, figure, origin)| {
                    format!("{} of {:.1} GB/s ({origin})", figure.kind, figure.gb_s)
                })),
        );
    }
}
