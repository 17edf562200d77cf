use super::rule::Rule;
use super::shared::commands;
use super::shared::loss::{self, Sign};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Machine, labels};

pub(super) const RULE: Rule = Rule {
    name: "bar-unassigned",
    severity: "error",
    summary: "A GPU's memory BAR has no address.",
    meaning: "Firmware and the kernel found no room for the GPU's memory window, so the driver \
        cannot start it. It is common after adding a large GPU. A GPU that is asleep or has fallen \
        off the bus forgets its BARs, and does not count. Nor does a ROM, I/O or SR-IOV BAR, or \
        one that the kernel assigned on a later pass.",
    fix: "Enable Above 4G Decoding and disable CSM in the BIOS, or boot with pci=realloc. For a \
        guest, enlarge its 64-bit MMIO window.",
    confirm: "sudo lspci -vv -s ADDRESS | grep Region",
    topic: None,
    check,
};

#[derive(Default)]
struct BarUnassigned<'a> {
    gpus: Vec<&'a Endpoint>,
    signs: Vec<Sign<'a>>,
    failed_starts: Vec<Sign<'a>>,
}

impl<'a> Finding<'a> for BarUnassigned<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let gpus = labels(self.gpus.clone());
        let mut message = format!("no address was found for the memory of {gpus}");
        if !self.failed_starts.is_empty() {
            message += ", which is why the driver's start failed";
        }
        let signs = self.signs.iter().chain(&self.failed_starts);
        Wording {
            message,
            cost: "The driver cannot start a GPU without it.".into(),
            fix: RULE.fix.into(),
            confirm: commands::lspci(self.gpus[0].address, "Region"),
            seen: signs.map(Sign::to_string).collect(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut finding = BarUnassigned::default();
    for gpu in context.gpus() {
        let signs = loss::signs_of_missing_bar(machine, gpu);
        if !signs.is_empty() {
            finding.gpus.push(gpu);
            finding.signs.extend(signs);
            let failed_start = loss::failed_start(machine, gpu);
            finding.failed_starts.extend(failed_start.map(Sign::Logged));
        } else if gpu.record.answering || !context.assessment(gpu).shown().is_empty() {
            checks.verified(gpu, "the driver has started it");
        } else if has_only_assigned_bars(machine, gpu) {
            checks.verified(gpu, "each of its BARs has an address");
        } else {
            checks.unknown(gpu, Gap::minor("its BARs are not in the evidence"));
        }
    }
    if !finding.gpus.is_empty() {
        checks.found(finding);
    }
}

fn has_only_assigned_bars(machine: &Machine, gpu: &Endpoint) -> bool {
    let Some(function) = machine.function(gpu.address) else {
        return false;
    };
    let bars = &function.registers.bars;
    !bars.is_empty() && bars.iter().all(|bar| bar.assigned == Some(true))
}
