use std::collections::{BTreeMap, BTreeSet};

use super::rule::Rule;
use super::shared::links;
use crate::base::{Text, grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Topic, Wording};
use crate::evidence::Fabric;
use crate::machine::{Endpoint, FarEnd, Machine, labels};
use crate::thresholds::MOST_NVLINKS_IN_A_MESH;
use crate::vendor::Form;

pub(super) const RULE: Rule = Rule {
    name: "nvlink-down",
    severity: "error",
    summary: "A GPU has fewer active NVLinks than its like siblings, or its fabric failed to \
        register.",
    meaning: "Every collective then runs at that GPU's pace. Counts are compared between siblings \
        and never with the data sheet, since some boards use 12 of 18 links by design. A PCIe card \
        with no link at all is merely unbridged.",
    fix: "For a failed registration, check nvidia-fabricmanager. For missing links, cut the power \
        fully, reseat the bridge of a PCIe card, and open a case for a module.",
    confirm: "nvidia-smi nvlink -s; nvidia-smi -q | grep -A3 Fabric",
    topic: Some(Topic::Nvlink),
    check,
};

#[derive(Clone, Copy)]
struct LinkCount<'a> {
    gpu: &'a Endpoint,
    active: u32,
}

struct FewerLinks<'a> {
    short: Vec<LinkCount<'a>>,
    siblings_have: u32,
}

impl<'a> Finding<'a> for FewerLinks<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(
            Severity::Error,
            Scope::Hardware,
            self.short.iter().map(|count| count.gpu),
        )
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let first = self.short[0].gpu;
        let counts: BTreeSet<u32> = self.short.iter().map(|count| count.active).collect();
        let is_bridged_card = first.model.form == Form::Card && first.name.is_some();
        Wording {
            message: format!(
                "{} {} {} active NVLinks, and like GPUs have {}",
                labels(self.short.iter().map(|count| count.gpu)),
                words::by_count(self.short.len(), "has", "have"),
                words::listed(counts),
                self.siblings_have
            ),
            cost: "Every collective runs at the pace of the fewest links.".into(),
            fix: if is_bridged_card {
                "Power off and reseat the NVLink bridges.".into()
            } else {
                links::reseat_gpu(context.machine, first).into()
            },
            confirm: "nvidia-smi nvlink -s".into(),
            ..Wording::default()
        }
    }
}

struct NotRegistered<'a> {
    gpus: Vec<&'a Endpoint>,
    status: &'a Text,
}

impl<'a> Finding<'a> for NotRegistered<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "{} failed to register with the NVLink fabric: {}",
                labels(self.gpus.clone()),
                self.status
            ),
            cost: "CUDA will not start there.".into(),
            fix: "Read the fabric manager's log (journalctl -u nvidia-fabricmanager), and check \
                that its version is the driver's."
                .into(),
            confirm: "nvidia-smi -q | grep -A3 Fabric".into(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut counts = Vec::new();
    let mut unregistered: BTreeMap<&Text, Vec<&Endpoint>> = BTreeMap::new();
    for gpu in machine.gpus().iter().filter(|gpu| gpu.has_cuda()) {
        match &gpu.record.fabric {
            Some(Fabric::Failed(status)) => unregistered.entry(status).or_default().push(gpu),
            Some(Fabric::Pending) => checks.unknown(gpu, still_registering()),
            Some(Fabric::Registered) | None => {}
        }
        if !should_have_links(machine, gpu) {
            continue;
        }
        match active_links(machine, gpu) {
            Some(active) => counts.push(LinkCount { gpu, active }),
            None => checks.unknown(gpu, not_counted()),
        }
    }
    for siblings in grouped(counts, |count| &count.gpu.name) {
        compare_siblings(checks, &siblings);
    }
    for (status, gpus) in unregistered {
        checks.found(NotRegistered { gpus, status });
    }
}

fn should_have_links(machine: &Machine, gpu: &Endpoint) -> bool {
    // A lone GPU has nothing to link to, and MIG mode turns a GPU's links off.
    if machine.gpus().len() < 2 || gpu.record.mig == Some(true) {
        return false;
    }
    match machine.peer_links.of(gpu) {
        None => gpu.model.has_peer_links,
        // A card with none is merely unbridged, but a baseboard wires its modules.
        Some(links) if links.is_empty() => gpu.model.has_peer_links && gpu.model.is_on_baseboard(),
        Some(_) => true,
    }
}

/// A GPU's active links, where the evidence can be trusted to show them all.
fn active_links(machine: &Machine, gpu: &Endpoint) -> Option<u32> {
    let links = machine.peer_links.of(gpu)?;
    if let Some(listed) = &gpu.record.nvlinks {
        // The list of a GPU that stopped answering may be cut short.
        if !gpu.record.answering {
            return None;
        }
        // A guest that was given part of a mesh has lost the links to the rest.
        let is_in_mesh = links.keys().any(|&far_end| far_end != FarEnd::Fabric);
        if machine.is_guest && is_in_mesh {
            return None;
        }
        return Some(listed.active.len() as u32);
    }
    // In nvidia-smi's matrix, only a GPU on a switch shows all of its links, to every other GPU.
    let most = *links.values().max()?;
    let reaches_all = links.len() + 1 == machine.gpus().len();
    if reaches_all && most > MOST_NVLINKS_IN_A_MESH {
        Some(most)
    } else {
        None
    }
}

fn compare_siblings<'a>(checks: &mut Checks<'a>, siblings: &[LinkCount<'a>]) {
    let most = siblings.iter().map(|count| count.active).max().unwrap_or(0);
    let (short, level): (Vec<LinkCount>, Vec<LinkCount>) =
        siblings.iter().partition(|count| count.active < most);
    for LinkCount { gpu, active } in level {
        if active == 0 {
            checks.unknown(gpu, none_active());
        } else if siblings.len() == 1 {
            checks.unknown(gpu, no_sibling());
        } else if !is_registered(gpu) {
            let why = "its links are of no use until it has registered with the fabric";
            checks.unknown(gpu, Gap::told_elsewhere(why));
        } else {
            checks.verified(gpu, format!("{active} links are active, as on like GPUs"));
        }
    }
    if !short.is_empty() {
        checks.found(FewerLinks {
            short,
            siblings_have: most,
        });
    }
}

/// A GPU with no fabric has no need to register.
fn is_registered(gpu: &Endpoint) -> bool {
    matches!(gpu.record.fabric, None | Some(Fabric::Registered))
}

fn not_counted() -> Gap {
    Gap::of_devices(
        "The NVLinks of",
        "the evidence has no whole count of active links",
        "run `gputopo doctor` on the host, or read `nvidia-smi nvlink -s`",
    )
}

fn no_sibling() -> Gap {
    Gap::of_devices(
        "The NVLinks of",
        "no like GPU has a count of active links to compare with",
        "compare `nvidia-smi nvlink -s` with that of a like machine",
    )
}

fn none_active() -> Gap {
    Gap::of_devices(
        "The NVLinks of",
        "no link is active on any like GPU, so there is no sibling to compare with",
        "read `nvidia-smi nvlink -s`, and check that nvidia-fabricmanager is running",
    )
}

fn still_registering() -> Gap {
    Gap::of_devices(
        "The NVLink fabric of",
        "registration is still in progress",
        "check that nvidia-fabricmanager is running",
    )
}
