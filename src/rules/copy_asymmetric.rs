use super::rule::Rule;
use super::shared::{commands, rates};
use crate::assessment::{Assessment, Cause};
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Measurement, labels};
use crate::vendor::nvidia;

pub(super) const RULE: Rule = Rule {
    name: "copy-asymmetric",
    severity: "warning",
    summary: "One direction is under 75% of the other, and placement does not explain it.",
    meaning: "A link is equally wide in both directions, so the cause is in the platform: the root \
        complex, the memory system or a BIOS setting. Far memory can look the same, so the finding \
        says whether that was ruled out. Figures for both directions at once are often uneven on \
        healthy machines and never count, nor does NVLink-C2C. In a guest or container, a \
        direction whose best copies keep up gets only the note `copy-unsteady`: an unseen \
        neighbour does that, and a platform's limit does not.",
    fix: "If placement is not ruled out, measure again next to the GPU. Otherwise update the BIOS, \
        and send `gputopo report` to the server's vendor.",
    confirm: nvidia::commands::HOST_COPIES,
    topic: None,
    check,
};

/// GPUs on which the same direction is slow, with the figures of the first.
struct CopyAsymmetric<'a> {
    assessments: Vec<&'a Assessment<'a>>,
    slow: &'a Measurement,
    fast: &'a Measurement,
}

impl<'a> Finding<'a> for CopyAsymmetric<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(
            Severity::Warning,
            Scope::Hardware,
            rates::gpus_of(&self.assessments),
        )
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let first = self.assessments[0];
        let fix = if machine.is_guest && !first.near.are_pasted() {
            rates::FIX_IN_A_GUEST
        } else if rates::placement(machine, first).is_ruled_out {
            "This is a matter of the platform. Update the BIOS, and send `gputopo report` to the \
            server's vendor."
        } else {
            "Measure again from memory next to the GPU, as `gputopo doctor` does on the machine. \
            If it stays, it is the platform's."
        };
        Wording {
            message: format!(
                "{} on {} runs at {} of {}{}",
                self.slow.kind(),
                labels(rates::gpus_of(&self.assessments)),
                words::percent(self.slow.gb_s(), self.fast.gb_s()),
                self.fast.kind(),
                rates::neighbour_caveat(machine)
            ),
            cost: format!(
                "{:.1} GB/s, where the other direction shows that {:.1} is possible.",
                self.slow.gb_s(),
                self.fast.gb_s()
            ),
            fix: fix.into(),
            confirm: commands::host_copies(machine, first.gpu),
            seen: rates::each_measured(&self.assessments),
            suspects: rates::suspects(machine, first),
            is_symptom: true,
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let mut findings: Vec<CopyAsymmetric> = Vec::new();
    for assessment in context
        .assessed()
        .filter(|assessment| !assessment.gpu.is_coherent())
    {
        let gpu = assessment.gpu;
        let near = assessment.near;
        let (Some(slow), Some(fast)) = (near.slowest(), near.fastest()) else {
            checks.unknown(
                gpu,
                Gap::told_elsewhere("no pinned copy from near memory was measured"),
            );
            continue;
        };
        if slow.kind() == fast.kind() {
            checks.unknown(gpu, Gap::minor("only one direction was measured"));
        } else if assessment.cause == Cause::OneDirection {
            match findings.iter_mut().find(|it| it.slow.kind() == slow.kind()) {
                Some(finding) => finding.assessments.push(assessment),
                None => findings.push(CopyAsymmetric {
                    assessments: vec![assessment],
                    slow,
                    fast,
                }),
            }
        } else if near.are_uneven() {
            checks.unknown(gpu, Gap::told_elsewhere("its rates have another cause"));
        } else {
            checks.verified(gpu, near.to_string());
        }
    }
    for finding in findings {
        checks.found(finding);
    }
}
