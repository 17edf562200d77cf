//! What a scheduler is told. Only a proven hardware error may drain a node.

use super::{Diagnosis, FindingSummary};
use crate::assessment::Absence;
use crate::evidence::Trouble;
use crate::machine::{Endpoint, Machine};

pub(crate) enum Health<'a> {
    Ok,
    /// With the proven errors, of which there is at least one.
    Fail(Vec<&'a FindingSummary>),
    Unknown(Doubt<'a>),
}

/// Why a node is not known to be well.
pub(crate) enum Doubt<'a> {
    /// The driver hung, crashed, is broken, is not loaded or may not be asked, for this reason.
    NoAnswer(&'a str),
    Unlisted(Vec<&'a Endpoint>),
    /// An error that the driver's answer might have shown to be over.
    Unconfirmed(&'a FindingSummary),
}

impl<'a> Health<'a> {
    pub(crate) fn of(machine: &'a Machine, diagnosis: &'a Diagnosis) -> Self {
        let (unconfirmed, proven): (Vec<_>, Vec<_>) = diagnosis
            .alarms()
            .filter(|finding| finding.is_proven_hardware_error())
            .partition(|finding| awaits_driver(machine, finding));
        let unlisted: Vec<&Endpoint> = machine
            .gpus()
            .iter()
            .filter(|gpu| Absence::of(machine, gpu).is_some_and(Absence::is_unexplained))
            .collect();

        if !proven.is_empty() {
            Self::Fail(proven)
        } else if let Some(why) = why_no_answer(machine) {
            Self::Unknown(Doubt::NoAnswer(why))
        } else if let Some(finding) = unconfirmed.first() {
            Self::Unknown(Doubt::Unconfirmed(finding))
        } else if !unlisted.is_empty() {
            Self::Unknown(Doubt::Unlisted(unlisted))
        } else if let Some(why) = why_no_driver(machine) {
            Self::Unknown(Doubt::NoAnswer(why))
        } else {
            Self::Ok
        }
    }
}

/// A driver that is simply not installed is no such case, nor is one with no GPU to serve.
fn why_no_answer(machine: &Machine) -> Option<&str> {
    let evidence = &machine.evidence;
    // With no probes, all that can be skipped is a question to the driver.
    if !evidence.probes.attempted
        && let Some(skip) = evidence.probes.skipped.first()
    {
        return Some(&skip.why);
    }
    let driver = evidence.driver.as_ref()?;
    let has_gpus = machine.gpus().iter().any(Endpoint::has_cuda);
    if has_gpus && (driver.broken || driver.denied) {
        driver.unavailable.as_deref()
    } else {
        None
    }
}

/// A GPU that no kernel driver holds can run nothing, as after an update that built no module.
fn why_no_driver(machine: &Machine) -> Option<&str> {
    let why = machine.evidence.driver.as_ref()?.unavailable.as_deref()?;
    let gpus = machine.gpus().iter().filter(|gpu| gpu.has_cuda());
    gpus.filter_map(|gpu| machine.function(gpu.address))
        .any(|function| function.driver.is_none())
        .then_some(why)
}

/// A line in the log stands only until the GPU answers again, so it proves nothing while the driver
/// cannot be heard. A link's registers need no driver.
fn awaits_driver(machine: &Machine, finding: &FindingSummary) -> bool {
    let mut gpus = finding
        .affects
        .iter()
        .filter_map(|&address| machine.gpu_at(address));
    finding.hops.is_empty() && gpus.any(|gpu| is_unheard(machine, gpu))
}

fn is_unheard(machine: &Machine, gpu: &Endpoint) -> bool {
    let is_off_the_bus = machine
        .function(gpu.address)
        .is_some_and(|function| function.all_ones && function.asleep == Some(false));
    if !gpu.has_cuda() || gpu.record.answering || is_off_the_bus {
        return false;
    }
    match gpu.record.trouble {
        None => why_no_answer(machine).is_some(),
        Some(Trouble::Hidden) => true,
        Some(Trouble::NotFound) => Absence::of(machine, gpu) == Some(Absence::MaybeWithheld),
        Some(Trouble::Lost(_)) => false,
    }
}
