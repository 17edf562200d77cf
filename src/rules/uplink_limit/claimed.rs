//! Uplinks that claim a rate and cannot be judged. A guest's may be made up, and hwloc's has no
//! word on what it supports, so only a measurement shows whether the claim is true.

use crate::assessment::{Assessment, Yardstick};
use crate::base::grouped;
use crate::checks::{Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Hop, Machine, labels};
use crate::rules::shared::{commands, rates};
use crate::thresholds::NARROW_UPLINK_RATIO;

struct Claim<'a> {
    assessment: &'a Assessment<'a>,
    hop: &'a Hop,
    gb_s: f64,
}

/// GPUs of one model, whose rates bear out like claims.
struct ClaimedLimit<'a>(Vec<Claim<'a>>);

impl<'a> ClaimedLimit<'a> {
    fn gpus(&self) -> Vec<&'a Endpoint> {
        self.0.iter().map(|claim| claim.assessment.gpu).collect()
    }

    /// Clouds limit the way to the host on purpose, and equally for all GPUs.
    fn is_by_design(&self, machine: &Machine) -> bool {
        let first = &self.0[0];
        let siblings: Vec<&Endpoint> = machine
            .gpus()
            .iter()
            .filter(|gpu| gpu.name == first.assessment.gpu.name)
            .collect();
        let all_agree = siblings.iter().all(|gpu| {
            machine
                .slowest_claim(gpu)
                .is_some_and(|hop| hop.claimed_gb_s == Some(first.gb_s))
        });
        all_agree && (machine.is_guest || siblings.len() > 1)
    }
}

impl<'a> Finding<'a> for ClaimedLimit<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let severity = if self.is_by_design(context.machine) {
            Severity::Note
        } else {
            Severity::Warning
        };
        let mut hops: Vec<&Hop> = self.0.iter().map(|claim| claim.hop).collect();
        hops.dedup_by_key(|hop| hop.id);
        Blame::devices(severity, Scope::Config, self.gpus()).caused_by(Culprit::Links(hops))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let first = &self.0[0];
        let (cost, fix) = if self.is_by_design(context.machine) {
            (
                "Copies run at that rate. Like GPUs agree, so it is probably by design.",
                "Nothing to repair.",
            )
        } else {
            (
                "Copies run at that rate, below what the GPU's own link allows.",
                "See with `sudo lspci -vv`, on the host, whether it is built so or trained badly.",
            )
        };
        let assessments = self.0.iter().map(|claim| claim.assessment);
        Wording {
            message: format!(
                "an uplink limits {} to {:.1} GB/s",
                labels(self.gpus()),
                first.gb_s
            ),
            cost: cost.into(),
            fix: fix.into(),
            confirm: commands::lspci(first.hop.device, commands::LINK_LINES),
            seen: assessments
                .map(|one| rates::measured(one.gpu, one.near))
                .collect(),
            ..Wording::default()
        }
    }
}

/// Whether this part of the rule answers for a device.
pub(crate) fn has_claim(machine: &Machine, device: &Endpoint) -> bool {
    device.is_gpu() && machine.slowest_claim(device).is_some()
}

pub(crate) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut borne_out = Vec::new();
    for assessment in context
        .assessed()
        .filter(|assessment| has_claim(machine, assessment.gpu))
    {
        match assessment.yardstick {
            Some(Yardstick::ClaimedUplink { hop, gb_s }) => {
                borne_out.push(Claim {
                    assessment,
                    hop: &machine.hops[hop],
                    gb_s,
                });
            }
            _ => checks.unknown(assessment.gpu, gap(machine, assessment)),
        }
    }
    for alike in grouped(borne_out, |claim| {
        (&claim.assessment.gpu.name, claim.gb_s.to_bits())
    }) {
        checks.found(ClaimedLimit(alike));
    }
}

fn gap(machine: &Machine, assessment: &Assessment) -> Gap {
    let claim = machine
        .slowest_claim(assessment.gpu)
        .and_then(|hop| hop.claimed_gb_s);
    match (claim, assessment.yardstick) {
        (Some(gb_s), Some(Yardstick::Path(own)))
            if assessment.near.is_empty() && gb_s < NARROW_UPLINK_RATIO * own.gb_s() =>
        {
            Gap::of_devices(
                "Whether an uplink limits",
                format!(
                    "an uplink claims {gb_s:.1} GB/s, and only a measurement can show if that is so"
                ),
                commands::ask_for_copies(machine),
            )
        }
        _ => Gap::told_elsewhere("what its uplinks claim cannot be judged"),
    }
}
