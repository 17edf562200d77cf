use super::copy_slow::{measured, ruled_out};
use super::draft::nvbandwidth;
use super::{Case, Outcome, Rule};
use crate::assessment::Cause;
use crate::base::words;
use crate::diagnosis::{Scope, Severity};

pub const RULE: Rule = Rule {
    name: "odd-one-out",
    severity: "warning",
    summary: "A GPU measures clearly below like GPUs on like paths, and nothing else explains it.",
    meaning: "GPUs of one model behind the same kind of links agree within a few percent, so under 85% of their median \
        points at this GPU or its slot. On NVLink-C2C, which has no PCIe ceiling, this is the test of the copies.",
    fix: "Cut the power fully. If it stays, save a capture, swap the card with a sibling, and let `gputopo diff` say whether the fault followed it.",
    confirm: "nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    for at in case.assessed() {
        let Cause::BelowSiblings(kind, typical) = at.cause else {
            continue;
        };
        let Some(figure) = at.near.of(kind) else {
            continue;
        };
        let message = format!(
            "{kind} on {} runs at {} of what like GPUs reach",
            at.gpu.label(),
            words::percent(figure.gb_s, typical)
        );
        let is_card = at.gpu.model.form == crate::pci::models::Form::Card && !case.machine.is_guest;
        outcome.find(
            case.finding(Severity::Warning, Scope::Hardware, [at.gpu], message)
                .costing(format!(
                    "{:.1} GB/s against {typical:.1}, and a job on all GPUs waits for the slowest.",
                    figure.gb_s
                ))
                .fixed_by(if is_card {
                    RULE.fix.into()
                } else {
                    super::links::reseat_gpu(case.machine, at.gpu)
                })
                .confirmed_by(nvbandwidth(at.gpu))
                .citing([measured(at)])
                .citing(ruled_out(case.machine, at)),
        );
    }
}
