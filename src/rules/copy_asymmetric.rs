use super::copy_slow::{FIX_IN_A_GUEST, measured, neighbour_caveat, ruled_out};
use super::draft::nvbandwidth;
use super::{Case, Outcome, Rule};
use crate::assessment::Cause;
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "copy-asymmetric",
    severity: "warning",
    summary: "One direction is under 75% of the other, and placement does not explain it.",
    meaning: "A link is equally wide in both directions, so the cause is in the platform: the root complex, the memory \
        system or a BIOS setting. Far memory can look the same, so the finding says whether that was ruled out. \
        Figures for both directions at once are often uneven on healthy machines and never count, nor does NVLink-C2C. \
        In a guest or container, a direction that stays over 55% of the ceiling and at times keeps up is left \
        unchecked: an unseen neighbour does that, and a platform's limit does not.",
    fix: "If placement is not ruled out, measure again next to the GPU. Otherwise update the BIOS, and send `gputopo report` to the server's vendor.",
    confirm: "nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let uneven = case.assessed().filter(|at| at.cause == Cause::OneDirection);
    for group in grouped(
        uneven.filter_map(|at| Some((at, at.near.slowest()?, at.near.fastest()?))),
        |entry| entry.1.kind,
    ) {
        let ((first, slow, fast), gpus) = (group[0], || group.iter().map(|entry| entry.0.gpu));
        let exclusions = ruled_out(case.machine, first);
        let fix = if case.machine.is_guest && !first.near.is_pasted() {
            FIX_IN_A_GUEST
        } else if exclusions
            .iter()
            .any(|line| line.starts_with("not ruled out: NUMA"))
        {
            "Measure again from memory next to the GPU, as `gputopo doctor` does on the machine. If it stays, it is the platform's."
        } else {
            "This is a matter of the platform. Update the BIOS, and send `gputopo report` to the server's vendor."
        };
        let message = format!(
            "{} on {} runs at {} of {}{}",
            slow.kind,
            labels(gpus()),
            words::percent(slow.gb_s, fast.gb_s),
            fast.kind,
            neighbour_caveat(case.machine)
        );
        outcome.find(
            case.finding(Severity::Warning, Scope::Hardware, gpus(), message)
                .costing(format!(
                    "{:.1} GB/s, where the other direction shows that {:.1} is possible.",
                    slow.gb_s, fast.gb_s
                ))
                .fixed_by(fix)
                .confirmed_by(nvbandwidth(first.gpu))
                .citing(group.iter().map(|entry| measured(entry.0)))
                .citing(exclusions),
        );
    }
}
