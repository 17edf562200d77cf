//! What the evidence as a whole leaves open, and whether it is enough for a pass.

use super::{Case, Outcome};
use crate::assessment::Cause;
use crate::base::{Text, grouped};
use crate::evidence::{EventKind, Skip, Unchecked};
use crate::machine::{Endpoint, Machine, labels};

const ASK_FOR_LINKS: &str = "ask the machine's owner for the output of `sudo lspci -nnvvv`, `nvidia-smi -q` and \
    `nvidia-smi topo -m`, or for `sudo gputopo capture -o host.tar.gz`";

pub fn check(case: &Case, outcome: &mut Outcome) {
    let (machine, evidence) = (case.machine, &case.machine.evidence);
    if machine.gpus().is_empty() {
        outcome.inconclusive = true;
        let (why, how) = match (evidence.complete, evidence.host.time.is_some()) {
            (_, true) => (
                "there is none on the PCI bus",
                "if there should be one, check its power cables and seating, and the BMC's log",
            ),
            (true, _) => (
                "none is among the PCI devices listed",
                "if there should be one, check that the list is whole, then its power cables and seating",
            ),
            _ => ("none can be made out in the evidence", ASK_FOR_LINKS),
        };
        outcome.cannot_check("GPUs", why, how);
    }
    check_links(case, outcome);
    check_copies(case, outcome);
    for hop in case.hops() {
        if let Some((used, other)) = hop.reading.as_ref().zip(hop.dissent.as_ref()) {
            let why = format!(
                "{} says {}, which is used, and {} says {}",
                used.origin, used.link, other.origin, other.link
            );
            outcome.cannot_check(
                format!("Which reading of {} is current", machine.hop_name(hop)),
                why,
                "read it again",
            );
        }
    }
}

fn check_links(case: &Case, outcome: &mut Outcome) {
    let (machine, evidence) = (case.machine, &case.machine.evidence);
    let has_figures = |gpu: &Endpoint| machine.ceiling_gb_s(gpu).is_some();
    let is_measured = |gpu: &Endpoint| case.assessments[gpu.id].cause != Cause::Unmeasured;
    outcome.inconclusive |= case
        .gpus()
        .any(|gpu| !has_figures(gpu) && !is_measured(gpu));

    let gap = |gpu: &Endpoint| match machine.function(gpu.address) {
        _ if gpu.is_coherent() => None,
        Some(function) if !has_figures(gpu) && function.asleep == Some(true) => Some((
            "The links of",
            "reading a sleeping GPU would wake it",
            "let `gputopo doctor` probe, or run it while the GPU works",
        )),
        Some(function) if function.all_ones => None,
        _ if !has_figures(gpu) && evidence.host.time.is_some() => Some((
            "The links of",
            "the kernel shows no link figures",
            "run gputopo as root on the host",
        )),
        _ if !has_figures(gpu) => Some((
            "The links of",
            "the evidence has no link's capability and state",
            ASK_FOR_LINKS,
        )),
        _ if machine.is_guest => None,
        _ if gpu.root.is_none()
            || machine
                .path(gpu)
                .any(|hop| hop.is_judged() && !hop.has_both_ends()) =>
        {
            Some((
                "Hops above",
                "not all of them are in the evidence",
                "add the whole, unfiltered output of `sudo lspci -nnvvv`",
            ))
        }
        _ => None,
    };
    for group in grouped(
        case.gpus().filter_map(|gpu| Some((gpu, gap(gpu)?))),
        |entry| entry.1,
    ) {
        let (what, why, how) = group[0].1;
        outcome.cannot_check(
            format!("{what} {}", labels(group.iter().map(|entry| entry.0))),
            why,
            how,
        );
    }
    // The kernel's line says where the limit is, not whether the link should be faster.
    let limits = evidence
        .events
        .iter()
        .filter(|event| event.kind == EventKind::BandwidthLimit && !event.earlier);
    let unread = limits.filter_map(|event| {
        Some((
            machine
                .gpu_at(event.address)
                .filter(|gpu| !has_figures(gpu))?,
            event,
        ))
    });
    for (gpu, event) in unread.take(16) {
        let limit = event
            .text
            .split_once(", ")
            .map_or(&*event.text, |(_, limit)| limit);
        let why = format!(
            "at boot it was {limit} ({}), as an idle link or a smaller slot would be too",
            event.origin
        );
        outcome.cannot_check(
            format!("Whether the link of {} is downtrained", gpu.label()),
            why,
            "add `sudo lspci -nnvvv`",
        );
    }
}

fn check_copies(case: &Case, outcome: &mut Outcome) {
    let (machine, probes) = (case.machine, &case.machine.evidence.probes);
    let is_chosen = |address| {
        machine
            .gpu_at(address)
            .is_some_and(|gpu| case.is_chosen(gpu))
    };
    outcome.inconclusive |= probes
        .skipped
        .iter()
        .any(|skip| is_chosen(skip.gpu) && (skip.owed || probes.deep));
    outcome
        .unchecked
        .extend(skipped_probes(machine, |gpu| case.is_chosen(gpu)));
    let contended = case.assessed().filter_map(|at| {
        if let Cause::Contention(why) = &at.cause {
            Some((at.gpu, why))
        } else {
            None
        }
    });
    for group in grouped(contended, |entry| entry.1) {
        outcome.inconclusive |= probes.deep;
        let what = format!(
            "Why copies on {} were slow",
            labels(group.iter().map(|entry| entry.0))
        );
        outcome.cannot_check(
            what,
            Text::clone(group[0].1),
            "probe again when the machine is idle",
        );
    }
    let unmeasured = labels(
        case.assessed()
            .filter(|at| at.cause == Cause::Unmeasured && at.gpu.is_nvidia)
            .map(|at| at.gpu),
    );
    if !probes.attempted && !unmeasured.is_empty() {
        let driver = machine
            .evidence
            .driver
            .as_ref()
            .and_then(|driver| driver.unavailable.as_ref());
        let why = driver.map_or("no pinned copy was measured".into(), |why| {
            format!("the driver could not be used ({why})")
        });
        let how = match machine.evidence.host.time {
            Some(_) => "run `gputopo doctor` with its probes",
            None => "run `gputopo doctor` on the machine, or add the output of `nvbandwidth`",
        };
        outcome.cannot_check(
            format!("Copy rates and link errors on {unmeasured}"),
            why,
            how,
        );
    }
}

/// One entry for each reason why probes did not run.
pub fn skipped_probes(machine: &Machine, is_chosen: impl Fn(&Endpoint) -> bool) -> Vec<Unchecked> {
    let skips =
        machine.evidence.probes.skipped.iter().filter_map(|skip| {
            Some((machine.gpu_at(skip.gpu).filter(|gpu| is_chosen(gpu))?, skip))
        });
    let entry = |group: Vec<(&Endpoint, &Skip)>| {
        let skip = group[0].1;
        Unchecked::new(
            format!(
                "{} on {}",
                skip.what,
                labels(group.iter().map(|entry| entry.0))
            ),
            skip.why.clone(),
            skip.how.clone(),
        )
    };
    grouped(skips, |(_, skip)| (&skip.what, &skip.why))
        .into_iter()
        .map(entry)
        .collect()
}
