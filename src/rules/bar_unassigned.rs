use super::draft::lspci;
use super::{Case, Outcome, Rule, gpu_lost};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::EventKind;
use crate::machine::{Endpoint, Machine, labels};

pub const RULE: Rule = Rule {
    name: "bar-unassigned",
    severity: "error",
    summary: "A GPU's memory BAR has no address.",
    meaning: "Firmware and the kernel found no room for the GPU's memory window, so the driver cannot start it. It is \
        common after adding a large GPU. A GPU that is asleep or has fallen off the bus forgets its BARs, and does not count.",
    fix: "Enable Above 4G Decoding and disable CSM in the BIOS, or boot with pci=realloc. For a guest, enlarge its 64-bit MMIO window.",
    confirm: "sudo lspci -vv -s ADDRESS | grep Region",
    check,
};

fn facts(machine: &Machine, gpu: &Endpoint) -> Vec<String> {
    let Some(function) = machine
        .function(gpu.address)
        .filter(|function| function.asleep != Some(true))
    else {
        return Vec::new();
    };
    if gpu.record.answering || !gpu_lost::signs_of_loss(machine, gpu).is_empty() {
        return Vec::new();
    }
    // With no sizes this is raw config space, in which a GPU that was reset or powered down has no address at all.
    let bars = &function.registers.bars;
    let is_blank = bars.iter().all(|bar| bar.assigned != Some(true))
        && function.registers.raw_link.is_some()
        && function.asleep.is_none();
    let unassigned = bars
        .iter()
        .filter(|bar| bar.assigned == Some(false) && !is_blank);
    let read = unassigned.map(|bar| {
        format!(
            "region {} of {} has no address ({})",
            bar.index, function.address, function.origin
        )
    });
    read.chain(
        gpu_lost::events(machine, gpu, EventKind::BarUnassigned)
            .filter(|event| !event.earlier)
            .map(gpu_lost::quote),
    )
    .collect()
}

pub fn applies(machine: &Machine, gpu: &Endpoint) -> bool {
    !facts(machine, gpu).is_empty()
}

fn check(case: &Case, outcome: &mut Outcome) {
    let gpus: Vec<_> = case
        .gpus()
        .filter(|gpu| applies(case.machine, gpu))
        .collect();
    let Some(first) = gpus.first() else { return };
    outcome.find(
        case.finding(
            Severity::Error,
            Scope::Hardware,
            gpus.clone(),
            format!(
                "no address was found for the memory of {}",
                labels(gpus.clone())
            ),
        )
        .costing("The driver cannot start a GPU without it.")
        .fixed_by(RULE.fix)
        .confirmed_by(lspci(first.address, "Region"))
        .citing(gpus.iter().flat_map(|gpu| facts(case.machine, gpu))),
    );
}
