use super::draft::lspci;
use super::links::Shortfall;
use super::{Case, Outcome, Rule};
use crate::diagnosis::{Finding, Scope};
use crate::machine::{Hop, labels};

pub const RULE: Rule = Rule {
    name: "link-speed",
    severity: "error; warning if one end is not in the evidence; note in a guest, unless like GPUs differ",
    summary: "A link runs at a lower generation than both of its ends support.",
    meaning: "A link with poor signal quality falls back to a lower speed, and each generation lost halves the rate. \
        A GPU lowers its own link's speed when it idles, so that link counts only under load. Switch uplinks and NICs \
        stay at speed and always count. Where the port's target speed (LnkCtl2) is the limit, firmware set it.",
    fix: "Set the slot's link speed to Auto in the BIOS if firmware caps it. Otherwise reseat the card, and suspect \
        risers and cables that are rated for an older generation.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta|LnkCtl2'   # while a copy runs",
    check,
};

/// Before Linux 6.13, `max_link_speed` shows what a port's silicon can do even where the board allows one step less.
fn may_be_by_design(hop: &Hop) -> bool {
    hop.port_speed_is_doubtful
        && hop
            .working()
            .zip(hop.best())
            .is_some_and(|(at, best)| at.generation + 1 == best.generation)
}

fn name_firmware_cap(hop: &Hop, finding: Finding) -> Finding {
    let is_capped = |target: &u8| {
        hop.working()
            .is_some_and(|working| working.generation == *target)
    };
    let Some(target) = hop.target_generation.filter(is_capped) else {
        return finding;
    };
    let message = format!(
        "{}, but the port's target speed is set to Gen{target}",
        finding.message
    )
    .into();
    Finding { message, scope: Scope::Config, ..finding }
        .fixed_by("Set the slot's link speed to Auto in the BIOS. If it already is, the kernel may have lowered it after failed training: see dmesg.")
        .confirmed_by(lspci(hop.port, "LnkCap:|LnkSta:|LnkCtl2"))
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let slow = case.hops().filter(|hop| hop.is_slow());
    let proven = slow.clone().filter(|hop| !may_be_by_design(hop));
    Shortfall {
        trait_of: |link| link.generation,
        prefix: "Gen",
    }
    .report(case, outcome, proven, name_firmware_cap);

    for hop in slow.filter(|hop| may_be_by_design(hop)) {
        let why = "it is one generation below what this kernel's sysfs claims for the port, which can be too high";
        outcome.cannot_check(
            format!("The speed of {}", machine.hop_name(hop)),
            why,
            "run as root",
        );
    }
    // A healthy copy proves the speed as well as a reading would.
    let is_unproven = |gpu: &&crate::machine::Endpoint| {
        case.assessments[gpu.id].cause != crate::assessment::Cause::Healthy
    };
    let idle = labels(
        case.gpus()
            .filter(|gpu| machine.own_hop(gpu).is_some_and(Hop::may_be_idling))
            .filter(is_unproven),
    );
    if !idle.is_empty() {
        let how = "let `gputopo doctor` probe on the machine, or read the link while a job runs";
        outcome.cannot_check(
            format!("The link speed of {idle} under load"),
            "an idle GPU slows its link to save power",
            how,
        );
    }
}
