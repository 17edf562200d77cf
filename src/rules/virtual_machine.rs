use super::rule::Rule;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Subject, Wording};

pub(super) const RULE: Rule = Rule {
    name: "virtual-machine",
    severity: "note",
    summary: "This is a guest: hops above the GPU are hidden or emulated.",
    meaning: "A GPU that is passed through shows its own end of its own link. Whatever ports the \
        guest sees are made up, so only measurements speak for the rest of the path.",
    fix: "To see the whole path, run gputopo on the host.",
    confirm: "systemd-detect-virt",
    topic: None,
    check,
};

struct Guest;

impl<'a> Finding<'a> for Guest {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Config, context.gpus())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: "this is a guest, so hops above the GPU are hidden or emulated".into(),
            cost: "Only measurements speak for them.".into(),
            fix: RULE.fix.into(),
            confirm: RULE.confirm.into(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    if machine.gpus().is_empty() {
        return;
    }
    if machine.is_guest {
        checks.found_in_doubt(
            Guest,
            Gap::told_elsewhere("a guest cannot see the hops above it"),
        );
    } else if machine.evidence.complete {
        checks.verified(Subject::Machine, "no device is a hypervisor's");
    } else {
        checks.unknown(
            Subject::Machine,
            Gap::told_elsewhere("not every device is listed"),
        );
    }
}
