use super::draft::lspci;
use super::links::reseat_gpu;
use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::{Event, EventKind, Trouble};
use crate::machine::{Endpoint, Machine};

pub const RULE: Rule = Rule {
    name: "gpu-lost",
    severity: "error; warning for a GPU that is back, or that may only be asleep",
    summary: "A GPU has fallen off the bus, or the driver cannot start it.",
    meaning: "It fires when an awake GPU reads as all ones, when the driver calls it lost, or when the log of this \
        boot shows Xid 79 or a failed start. A GPU can have a perfect link and still fail to start. A sleeping GPU \
        reads as all ones too, and a log can hold earlier boots in which addresses were different, so neither is \
        proof alone. A GPU that a cgroup hides or vfio holds is not expected to answer.",
    fix: "Save a capture and nvidia-bug-report first, then cut the power fully: a warm reboot often leaves the GPU \
        as it is. If it recurs, check power cables and cooling, then the seating.",
    confirm: "sudo dmesg | grep -E 'Xid|fallen off|RmInitAdapter'; nvidia-smi -L",
    check,
};

pub fn events<'a>(
    machine: &'a Machine,
    gpu: &'a Endpoint,
    kind: EventKind,
) -> impl Iterator<Item = &'a Event> + Clone {
    machine
        .evidence
        .events
        .iter()
        .filter(move |event| event.kind == kind && Some(event.address) == gpu.address)
}

pub fn quote(event: &Event) -> String {
    format!("\"{}\" ({})", event.text, event.origin)
}

/// The proofs that a GPU is off the bus now.
pub fn signs_of_loss(machine: &Machine, gpu: &Endpoint) -> Vec<String> {
    let mut signs = Vec::new();
    if let Some(function) = machine
        .function(gpu.address)
        .filter(|function| function.all_ones && function.asleep == Some(false))
    {
        signs.push(format!(
            "it is awake, and its config space reads as all ones ({})",
            function.origin
        ));
    }
    if let Some(Trouble::Lost(why)) = &gpu.record.trouble {
        signs.push(format!("the driver says: {why}"));
    }
    let logged = events(machine, gpu, EventKind::FellOffBus)
        .find(|event| !event.earlier && !gpu.record.answering);
    signs.into_iter().chain(logged.map(quote)).collect()
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    for gpu in case.gpus() {
        let Some(function) = machine
            .function(gpu.address)
            .filter(|function| !function.is_held_by_vfio())
        else {
            continue;
        };
        let finding = |severity, message: &str| {
            let finding = case.finding(
                severity,
                Scope::Hardware,
                [gpu],
                format!("{} {message}", gpu.label()),
            );
            finding
                .costing("The GPU cannot be used.")
                .confirmed_by(RULE.confirm)
        };
        let recurring = format!(
            "If it recurs, check its power cables and cooling. {}",
            reseat_gpu(machine, gpu)
        );
        let signs = signs_of_loss(machine, gpu);
        let failed_start = events(machine, gpu, EventKind::InitFailed)
            .find(|event| !event.earlier && !gpu.record.answering);
        let may_sleep =
            machine.is_laptop || machine.has_integrated_gpu || function.asleep == Some(true);

        if !signs.is_empty() {
            let fix = format!("Save nvidia-bug-report, then cut the power fully. {recurring}");
            outcome.find(
                finding(Severity::Error, "has fallen off the bus")
                    .fixed_by(fix)
                    .citing(signs),
            );
        } else if let Some(event) =
            failed_start.filter(|_| !super::bar_unassigned::applies(machine, gpu))
        {
            let fix = "Cut the power fully. Check that the driver supports this GPU (Blackwell needs the open kernel module), then try the card in another machine.";
            outcome.find(
                finding(
                    Severity::Error,
                    "is on the bus, but the driver cannot start it",
                )
                .fixed_by(fix)
                .citing([quote(event)]),
            );
        } else if function.all_ones && may_sleep {
            let how = "wake it with `nvidia-smi`, and read it again at once";
            outcome.cannot_check(
                format!("Whether {} is lost", gpu.label()),
                "it reads as all ones, as a sleeping GPU does too",
                how,
            );
        } else if function.all_ones {
            let lost = finding(
                Severity::Warning,
                "reads as all ones: it is lost, unless it was powered down",
            );
            outcome.find(
                lost.fixed_by(format!("Cut the power fully. {recurring}"))
                    .confirmed_by(lspci(gpu.address, "rev ff")),
            );
        } else if let Some(event) = events(machine, gpu, EventKind::FellOffBus).next() {
            let past = finding(
                Severity::Warning,
                "fell off the bus earlier; nothing shows it lost now",
            );
            outcome.find(
                past.costing("Whatever ran on it died, and may again.")
                    .fixed_by(recurring)
                    .citing([quote(event)]),
            );
        }
    }
    let evidence = &machine.evidence;
    if evidence.host.time.is_some() && !evidence.has_log && case.gpus().any(|gpu| gpu.is_nvidia) {
        outcome.cannot_check(
            "Past GPU losses and error storms",
            "the kernel log could not be read",
            "run as root, with /dev/kmsg",
        );
    }
}
