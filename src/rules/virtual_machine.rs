use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};

pub const RULE: Rule = Rule {
    name: "virtual-machine",
    severity: "note",
    summary: "This is a guest: hops above the GPU are hidden or emulated.",
    meaning: "A GPU that is passed through shows its own end of its own link. Whatever ports the guest sees are made up, \
        so only measurements speak for the rest of the path.",
    fix: "To see the whole path, run gputopo on the host.",
    confirm: "systemd-detect-virt",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    if case.machine.is_guest && case.gpus().next().is_some() {
        outcome.find(
            case.finding(
                Severity::Note,
                Scope::Config,
                case.gpus(),
                "this is a guest, so hops above the GPU are hidden or emulated",
            )
            .costing("Only measurements speak for them.")
            .fixed_by(RULE.fix)
            .confirmed_by(RULE.confirm),
        );
    }
}
