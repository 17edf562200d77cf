use super::rule::Rule;
use super::shared::commands;
use crate::assessment::Absence;
use crate::checks::{Blocker, Checks, Context, Gap, Subject, Topic};
use crate::evidence::Unchecked;
use crate::machine::{Hop, Machine};

pub(super) const RULE: Rule = Rule {
    name: "enough-evidence",
    severity: "none; it leaves the verdict inconclusive",
    summary: "Too little is verified for a pass.",
    meaning: "A pass needs a GPU, and each GPU's way to the host verified: by its own link at full \
        width, by a narrower link that is plainly by design, or by a rate that was held against a \
        link or a known model. No input may break off, no probe that should have run may be \
        missing, and a working driver must list each of its GPUs, unless a container may hide it. \
        Hops that cannot be seen, an idle link's speed and unknown NVLinks are named, and \
        do not block a pass.",
    fix: "Supply what \"Not checked\" asks for. A capture made as root has it all.",
    confirm: "sudo lspci -nnvvv; nvidia-smi -q; nvbandwidth",
    topic: None,
    check,
};

/// The part of it that `gputopo probe` asks for.
pub(super) const RULE_FOR_PROBES: Rule = Rule {
    check: check_probes,
    ..RULE
};

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    check_input(context, checks);
    check_probes(context, checks);
    if context.machine.gpus().is_empty() {
        checks.unknown(
            Subject::Machine,
            no_gpu(context.machine).blocking(Blocker::NoGpu),
        );
    }
    for gpu in context.gpus() {
        let judged = [Topic::Links, Topic::Copies]
            .into_iter()
            .find(|&topic| checks.so_far.standings.is_judged(topic, gpu));
        match judged {
            Some(topic) => checks.verified(gpu, format!("its {} were judged", topic.name())),
            None => {
                let gap = Gap::told_elsewhere("neither its links nor its copies could be judged");
                checks.unknown(gpu, gap.blocking(Blocker::UnverifiedWay));
            }
        }
    }
}

fn check_input<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let evidence = &context.machine.evidence;
    for unread in evidence.unread.iter().filter(|unread| unread.blocks_pass) {
        let gap = Gap::told_elsewhere(format!("{}: {}", unread.source, unread.why));
        checks.unknown(Subject::Machine, gap.blocking(Blocker::BrokenInput));
    }
    for Unchecked { what, why, how } in &evidence.unchecked {
        checks.unknown(
            Subject::Machine,
            Gap::new(what.to_string(), why.to_string(), how.to_string()),
        );
    }
    for hop in context.hops() {
        if let Some(gap) = unlike_readings(context.machine, hop) {
            checks.unknown(hop, gap);
        }
    }
}

fn unlike_readings(machine: &Machine, hop: &Hop) -> Option<Gap> {
    let used = hop.reading.as_ref()?;
    let other = hop.dissent.as_ref()?;
    Some(Gap::new(
        format!("Which reading of {} is current", machine.hop_name(hop)),
        format!(
            "{} says {}, which is used, and {} says {}",
            used.origin, used.link, other.origin, other.link
        ),
        "read it again",
    ))
}

fn check_probes<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let probes = &context.machine.evidence.probes;
    for gpu in context.gpus() {
        let Some(absence) = Absence::of(context.machine, gpu) else {
            continue;
        };
        let mut gap = unlisted(absence);
        if absence.is_unexplained() || probes.deep {
            gap = gap.blocking(Blocker::UnlistedGpu);
        }
        checks.unknown(gpu, gap);
    }
    for skip in &probes.skipped {
        let Some(gpu) = context.machine.gpu_at(skip.gpu) else {
            continue;
        };
        let what = format!("{} on", skip.what);
        let mut gap = Gap::of_devices(what, skip.why.to_string(), skip.how.to_string());
        if skip.owed || probes.deep {
            gap = gap.blocking(Blocker::MissingProbe);
        }
        checks.unknown(gpu, gap);
    }
}

fn unlisted(absence: Absence) -> Gap {
    const SEE_LOG: &str = "see `sudo dmesg | grep NVRM`, and `nvidia-smi -L`";
    let (why, how) = match absence {
        Absence::OtherDriver => ("another kernel driver holds it", "bind it to NVIDIA's"),
        Absence::MaybeWithheld => (
            "the driver does not list it here: this container was not given it, or it does not start",
            "run on the host",
        ),
        Absence::Unbound => ("it is on the bus, and the driver has not taken it", SEE_LOG),
        Absence::Unlisted => ("it is on the bus, and the driver cannot find it", SEE_LOG),
    };
    Gap::of_devices("The health of", why, how)
}

fn no_gpu(machine: &Machine) -> Gap {
    let driver = machine.evidence.driver.as_ref();
    if machine.is_first_hand() {
        Gap::new(
            "GPUs",
            "there is none on the PCI bus",
            "if there should be one, check its power cables and seating, and the BMC's log",
        )
    } else if machine.evidence.complete {
        Gap::new(
            "GPUs",
            "none is among the PCI devices listed",
            "if there should be one, check that the list is whole, then its power cables and seating",
        )
    } else if let Some(why) = driver.and_then(|driver| driver.unavailable.as_ref()) {
        Gap::new(
            "GPUs",
            format!("the driver could not be used ({why})"),
            commands::ask_for_links(machine),
        )
    } else {
        Gap::new(
            "GPUs",
            "none can be made out in the evidence",
            commands::ask_for_links(machine),
        )
    }
}
