use super::rule::Rule;
use super::shared::rates;
use crate::assessment::Cause;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::Memory;
use crate::machine::{Endpoint, Machine, Measurement, labels};

pub(super) const RULE: Rule = Rule {
    name: "pageable-memory",
    severity: "note",
    summary: "A pasted figure used pageable memory, so it says nothing about the link.",
    meaning: "The driver copies pageable memory through a staging buffer on the CPU, and that sets \
        the rate: a Gen5 link that carries 55 GB/s from pinned memory gives 7-15. It is silent \
        when the same GPU has a pinned figure too.",
    fix: "Measure with pinned memory. In programs, use cudaHostAlloc, or pin_memory=True in PyTorch.",
    confirm: "./bandwidthTest --memory=pinned",
    topic: None,
    check,
};

struct OnlyPageable<'a> {
    figures: Vec<&'a Measurement>,
}

impl<'a> OnlyPageable<'a> {
    fn gpus(&self, machine: &'a Machine) -> Vec<&'a Endpoint> {
        self.figures
            .iter()
            .map(|figure| &machine.endpoints[figure.gpu])
            .collect()
    }
}

impl<'a> Finding<'a> for OnlyPageable<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Job, self.gpus(context.machine))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "the figures for {} are from pageable memory, and say nothing about the link",
                labels(self.gpus(context.machine))
            ),
            cost: "The CPU's staging copy sets their rate.".into(),
            fix: format!("Measure pinned memory instead: {}", RULE.confirm).into(),
            confirm: RULE.confirm.into(),
            seen: self
                .figures
                .iter()
                .map(|figure| rates::figure(figure))
                .collect(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    for assessment in context
        .assessed()
        .filter(|assessment| assessment.shown().are_pasted())
    {
        checks.verified(assessment.gpu, "the benchmark used pinned memory");
    }
    let figures: Vec<&Measurement> = context
        .machine
        .measurements
        .iter()
        .filter(|figure| figure.is_pasted() && figure.record.memory == Memory::Pageable)
        .filter(|figure| context.assessments[figure.gpu].cause == Cause::Unmeasured)
        .collect();
    if !figures.is_empty() {
        let gap = Gap::told_elsewhere("there is no pinned figure to hold them against");
        checks.found_in_doubt(OnlyPageable { figures }, gap);
    }
}
