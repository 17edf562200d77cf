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
        off the bus forgets its BARs, and does not count.",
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
}

impl<'a> Finding<'a> for BarUnassigned<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "no address was found for the memory of {}",
                labels(self.gpus.clone())
            ),
            cost: "The driver cannot start a GPU without it.".into(),
            fix: RULE.fix.into(),
            confirm: commands::lspci(self.gpus[0].address, "Region"),
            seen: self.signs.iter().map(Sign::to_string).collect(),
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
