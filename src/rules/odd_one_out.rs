use super::rule::Rule;
use super::shared::{commands, links, rates};
use crate::assessment::{Assessment, Cause};
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::Measurement;
use crate::vendor::{Form, nvidia};

pub(super) const RULE: Rule = Rule {
    name: "odd-one-out",
    severity: "warning",
    summary: "A GPU measures clearly below like GPUs on like paths, and nothing else explains it.",
    meaning: "GPUs of one model behind the same kind of links agree within a few percent, so under \
        85% of their median points at this GPU or its slot.",
    fix: "Cut the power fully. If it stays, save a capture, swap the card with a sibling, and let \
        `gputopo diff` say whether the fault followed it.",
    confirm: nvidia::commands::HOST_COPIES,
    topic: None,
    check,
};

struct OddOneOut<'a> {
    assessment: &'a Assessment<'a>,
    own: &'a Measurement,
    siblings_gb_s: f64,
}

impl<'a> Finding<'a> for OddOneOut<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Hardware, [self.assessment.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let gpu = self.assessment.gpu;
        let can_be_swapped = gpu.model.form == Form::Card && !machine.is_guest;
        Wording {
            message: format!(
                "{} on {} runs at {} of what like GPUs reach",
                self.own.kind(),
                gpu.label(),
                words::percent(self.own.gb_s(), self.siblings_gb_s)
            ),
            cost: format!(
                "{:.1} GB/s against {:.1}, and a job on all GPUs waits for the slowest.",
                self.own.gb_s(),
                self.siblings_gb_s
            ),
            fix: if can_be_swapped {
                RULE.fix.into()
            } else {
                links::reseat_gpu(machine, gpu).into()
            },
            confirm: commands::host_copies(machine, gpu),
            seen: vec![rates::measured(gpu, self.assessment.near)],
            suspects: rates::suspects(machine, self.assessment),
            is_symptom: true,
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    if context.machine.gpus().len() < 2 {
        return;
    }
    for assessment in context.assessed() {
        let gpu = assessment.gpu;
        if let Some(finding) = below_siblings(assessment) {
            checks.found(finding);
        } else if assessment.sibling_gb_s.is_empty() {
            checks.unknown(
                gpu,
                Gap::told_elsewhere("no like GPU on a like path was measured"),
            );
        } else if matches!(assessment.cause, Cause::Healthy | Cause::Link) {
            checks.verified(gpu, "its rates are those of like GPUs");
        } else {
            checks.unknown(
                gpu,
                Gap::told_elsewhere("its rates have another cause, or are missing"),
            );
        }
    }
}

fn below_siblings<'a>(assessment: &'a Assessment<'a>) -> Option<OddOneOut<'a>> {
    let Cause::BelowSiblings(kind) = assessment.cause else {
        return None;
    };
    Some(OddOneOut {
        assessment,
        own: assessment.near.of(kind)?,
        siblings_gb_s: *assessment.sibling_gb_s.get(&kind)?,
    })
}
