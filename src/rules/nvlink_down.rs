use super::links::reseat_gpu;
use super::{Case, Outcome, Rule};
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::Fabric;
use crate::machine::{Endpoint, Machine, Vertex, labels};
use crate::pci::models::Form;

pub const RULE: Rule = Rule {
    name: "nvlink-down",
    severity: "error",
    summary: "A GPU has fewer active NVLinks than its like siblings, or its fabric failed to register.",
    meaning: "Every collective then runs at that GPU's pace. Counts are compared between siblings and never with the \
        data sheet, since some boards use 12 of 18 links by design. A PCIe card with no link at all is merely unbridged.",
    fix: "For a failed registration, check nvidia-fabricmanager. For missing links, cut the power fully, reseat the bridge of a PCIe card, and open a case for a module.",
    confirm: "nvidia-smi nvlink -s; nvidia-smi -q | grep -A3 Fabric",
    check,
};

/// A GPU's active links, where the evidence can be trusted to show them all.
fn active_links(machine: &Machine, gpu: &Endpoint) -> Option<u32> {
    let links = || machine.graph.nvlinks(gpu.id);
    if let Some(own) = &gpu.record.nvlinks {
        // A guest that was given part of a mesh has lost the links to the rest.
        let is_partial = machine.is_guest && links().any(|link| link.0 != Vertex::Fabric);
        return (gpu.record.answering && !is_partial).then_some(own.active.len() as u32);
    }
    // In nvidia-smi's matrix, a GPU on a switch shows all of its links to every other. Meshes have few to each.
    let most = links().map(|link| link.1).max().filter(|&most| most > 4)?;
    (links().count() + 1 == machine.gpus().len()).then_some(most)
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let counted = machine
        .gpus()
        .iter()
        .filter_map(|gpu| Some((gpu, active_links(machine, gpu)?)));
    for siblings in grouped(
        counted.filter(|(gpu, count)| *count > 0 || gpu.model.form != Form::Card),
        |(gpu, _)| &gpu.name,
    ) {
        let most = siblings.iter().map(|entry| entry.1).max().unwrap_or(0);
        // MIG mode turns a GPU's links off.
        let short: Vec<_> = siblings
            .iter()
            .filter(|(gpu, count)| *count < most && gpu.record.mig != Some(true))
            .collect();
        let Some(&&(first, _)) = short.first() else {
            continue;
        };
        let gpus = || short.iter().map(|entry| entry.0);
        let counts = words::listed(
            short
                .iter()
                .map(|entry| entry.1)
                .collect::<std::collections::BTreeSet<_>>(),
        );
        let message = format!(
            "{} {} {counts} active NVLinks, and like GPUs have {most}",
            labels(gpus()),
            words::by_count(short.len(), "has", "have")
        );
        let fix = if first.model.form == Form::Card && first.name.is_some() {
            "Power off and reseat the NVLink bridges.".into()
        } else {
            reseat_gpu(machine, first)
        };
        let finding = case.finding(Severity::Error, Scope::Hardware, gpus(), message);
        outcome.find(
            finding
                .costing("Every collective runs at the pace of the fewest links.")
                .fixed_by(fix)
                .confirmed_by("nvidia-smi nvlink -s"),
        );
    }

    let failed = case.gpus().filter_map(|gpu| {
        if let Some(Fabric::Failed(why)) = &gpu.record.fabric {
            Some((gpu, why))
        } else {
            None
        }
    });
    for group in grouped(failed, |entry| entry.1) {
        let gpus = || group.iter().map(|entry| entry.0);
        outcome.find(
            case.finding(Severity::Error, Scope::Hardware, gpus(), format!("{} failed to register with the NVLink fabric: {}", labels(gpus()), group[0].1))
                .costing("CUDA will not start there.")
                .fixed_by("Read the fabric manager's log (journalctl -u nvidia-fabricmanager), and check that its version is the driver's.")
                .confirmed_by("nvidia-smi -q | grep -A3 Fabric"),
        );
    }
    let pending = labels(
        case.gpus()
            .filter(|gpu| gpu.record.fabric == Some(Fabric::Pending)),
    );
    if !pending.is_empty() {
        outcome.cannot_check(
            format!("The NVLink fabric of {pending}"),
            "registration is still in progress",
            "check that nvidia-fabricmanager is running",
        );
    }
}
