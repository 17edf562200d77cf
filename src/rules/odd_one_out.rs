use super::rule::Rule;
use super::shared::{commands, links, rates};
use crate::assessment::{Assessment, Cause};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Measurement, labels};
use crate::vendor::{Form, nvidia};

pub(super) const RULE: Rule = Rule {
    name: "odd-one-out",
    severity: "warning",
    summary: "A GPU measures clearly below like GPUs on like paths, and nothing else explains it.",
    meaning: "GPUs of one model behind the same kind of links agree within a few percent, so under \
        85% of their median points at this GPU or its slot. Where their links are not in the \
        evidence, or a benchmark names no model, it takes under 70%.",
    fix: "Cut the power fully. If it stays, save a capture, swap the card with a sibling, and let \
        `gputopo diff` say whether the fault followed it.",
    confirm: nvidia::commands::HOST_COPIES,
    topic: None,
    check,
};

struct Shortfall<'a> {
    assessment: &'a Assessment<'a>,
    own: &'a Measurement,
    siblings_gb_s: f64,
}

impl<'a> Shortfall<'a> {
    fn of(assessment: &'a Assessment<'a>) -> Option<Self> {
        let Cause::BelowSiblings(kind) = assessment.cause else {
            return None;
        };
        Some(Self {
            assessment,
            own: assessment.near.of(kind)?,
            siblings_gb_s: *assessment.sibling_gb_s.get(&kind)?,
        })
    }
}

/// GPUs of one model that fall short in one direction, the slowest first.
struct OddOnesOut<'a>(Vec<Shortfall<'a>>);

impl<'a> OddOnesOut<'a> {
    fn gpus(&self) -> Vec<&'a Endpoint> {
        self.0
            .iter()
            .map(|shortfall| shortfall.assessment.gpu)
            .collect()
    }
}

impl<'a> Finding<'a> for OddOnesOut<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Hardware, self.gpus())
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let Shortfall {
            assessment,
            own,
            siblings_gb_s,
        } = self.0[0];
        let gpu = assessment.gpu;
        let siblings = if gpu.name.is_some() {
            "like GPUs"
        } else {
            "the other GPUs"
        };
        let fix = if !assessment.has_known_links() && !gpu.is_coherent() {
            format!(
                "A narrower link would explain it: {}.",
                commands::ask_for_links(machine)
            )
        } else if gpu.model.form == Form::Card && !machine.is_guest {
            RULE.fix.into()
        } else {
            links::reseat_gpu(machine, gpu)
        };
        let assessments = self.0.iter().map(|shortfall| shortfall.assessment);
        Wording {
            message: format!(
                "{} on {} runs at {} of what {siblings} reach",
                own.kind(),
                labels(self.gpus()),
                words::percent(own.gb_s(), siblings_gb_s)
            ),
            cost: format!(
                "{:.1} GB/s against {siblings_gb_s:.1}, and a job on all GPUs waits for the slowest.",
                own.gb_s()
            ),
            fix: fix.into(),
            confirm: commands::host_copies(machine, gpu),
            seen: assessments
                .map(|one| rates::measured(one.gpu, one.near))
                .collect(),
            suspects: rates::suspects(machine, assessment),
            is_symptom: true,
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    if context.machine.gpus().len() < 2 {
        return;
    }
    let mut shortfalls = Vec::new();
    for assessment in context.assessed() {
        let gpu = assessment.gpu;
        if let Some(shortfall) = Shortfall::of(assessment) {
            shortfalls.push(shortfall);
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
    shortfalls.sort_by(|a, b| a.own.gb_s().total_cmp(&b.own.gb_s()));
    for alike in grouped(shortfalls, |odd| (&odd.assessment.gpu.name, odd.own.kind())) {
        checks.found(OddOnesOut(alike));
    }
}
