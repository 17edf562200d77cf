//! The signs that a GPU is off the bus or has no BAR. Several rules give way to these causes.

use std::fmt;

use crate::base::Text;
use crate::checks::Gap;
use crate::evidence::{AmdgpuEvent, Event, EventKind, Function, LogCoverage, Origin, Trouble};
use crate::machine::{Endpoint, Machine};
use crate::vendor::nvidia;

/// The log's lines about a device.
pub(crate) fn events_of<'a>(
    machine: &'a Machine,
    device: &'a Endpoint,
) -> impl Iterator<Item = &'a Event> {
    let all = machine.evidence.events.iter();
    all.filter(move |event| Some(event.address) == device.address)
}

/// Those of one kind.
pub(crate) fn events<'a>(
    machine: &'a Machine,
    device: &'a Endpoint,
    kind: EventKind,
) -> impl Iterator<Item = &'a Event> {
    events_of(machine, device).filter(move |event| event.kind == kind)
}

/// The lines about a GPU from this boot, unless it has since been seen to work.
fn standing_events<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> impl Iterator<Item = &'a Event> {
    events_of(machine, gpu).filter(move |event| !event.earlier && !works_now(machine, gpu))
}

/// A pasted benchmark does not show this, since it may have run before the GPU failed.
fn works_now(machine: &Machine, gpu: &Endpoint) -> bool {
    let mut measurements = machine.measurements.iter();
    gpu.record.answering
        || measurements.any(|measured| measured.gpu == gpu.id && !measured.is_pasted())
}

/// The one of a kind among them.
pub(crate) fn standing_event<'a>(
    machine: &'a Machine,
    gpu: &'a Endpoint,
    kind: EventKind,
) -> Option<&'a Event> {
    standing_events(machine, gpu).find(|event| event.kind == kind)
}

pub(crate) fn failed_start<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Option<&'a Event> {
    if gpu.has_cuda() {
        return standing_event(machine, gpu, EventKind::InitFailed);
    }
    // No driver keeps a GPU that it could not start.
    if machine.function(gpu.address)?.driver.is_some() {
        return None;
    }
    standing_event(machine, gpu, EventKind::Amdgpu(AmdgpuEvent::InitFailed))
}

fn is_loss(kind: EventKind) -> bool {
    nvidia::log::is_loss(kind) || kind == EventKind::Amdgpu(AmdgpuEvent::LostFromBus)
}

/// The driver's word that it does not support a GPU, unless another driver has taken that GPU.
pub(crate) fn refusal<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Option<&'a Event> {
    let driver = machine.function(gpu.address)?.driver.as_deref();
    if driver.is_some_and(|name| name != nvidia::driver::NAME) {
        return None;
    }
    standing_event(machine, gpu, EventKind::Unsupported)
}

/// A GPU can miss one wake and answer the next, as on laptops, so any sign of life ends this.
pub(crate) fn failed_wake<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Option<&'a Event> {
    let function = machine.function(gpu.address)?;
    if !function.all_ones && !function.readings.is_empty() {
        return None;
    }
    standing_event(machine, gpu, EventKind::FailedToWake)
}

/// The one line under "Not checked" for a log that is missing or narrow. `gpu-lost` gives it.
pub(crate) fn log_gap_line(machine: &Machine) -> Option<Gap> {
    const WHAT: &str = "Past GPU losses, Xids, bus errors and IOMMU faults";
    match machine.evidence.log {
        LogCoverage::Full => None,
        LogCoverage::Narrow => Some(Gap::new(
            WHAT,
            "the version that made this capture kept too little of the kernel log",
            "capture again, or add the output of `sudo dmesg`",
        )),
        LogCoverage::Missing if machine.is_first_hand() => Some(Gap::new(
            WHAT,
            "the kernel log could not be read",
            "run as root, with /dev/kmsg",
        )),
        LogCoverage::Missing => Some(Gap::new(
            WHAT,
            "the kernel log is not in the evidence",
            super::commands::ask_for_log(machine),
        )),
    }
}

/// The same gap for the other rules that read the log.
pub(crate) fn log_gap(machine: &Machine) -> Option<Gap> {
    let why = log_gap_line(machine)?.why;
    // `gpu-lost` gives its line only where there is an NVIDIA GPU.
    if machine.gpus().iter().any(Endpoint::has_cuda) {
        Some(Gap::told_elsewhere(why))
    } else {
        Some(Gap::minor(why))
    }
}

pub(crate) enum Sign<'a> {
    /// It is awake, and its config space reads as all ones.
    AllOnes(&'a Origin),
    DriverSays(&'a Text),
    Logged(&'a Event),
    NoAddress {
        function: &'a Function,
        bar: u8,
    },
}

impl fmt::Display for Sign<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllOnes(origin) => {
                write!(
                    f,
                    "it is awake, and its config space reads as all ones ({origin})"
                )
            }
            Self::DriverSays(why) => write!(f, "the driver says: {why}"),
            Self::Logged(event) => write!(f, "\"{}\" ({})", event.text, event.origin),
            Self::NoAddress { function, bar } => {
                write!(
                    f,
                    "region {bar} of {} has no address ({})",
                    function.address, function.origin
                )
            }
        }
    }
}

/// The proofs that a GPU is off the bus now.
pub(crate) fn signs_of_loss<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Vec<Sign<'a>> {
    let mut signs = Vec::new();
    if let Some(function) = machine.function(gpu.address)
        && function.all_ones
        && function.asleep == Some(false)
    {
        signs.push(Sign::AllOnes(&function.origin));
    }
    if let Some(Trouble::Lost(why)) = &gpu.record.trouble
        && !gpu.record.answering
    {
        signs.push(Sign::DriverSays(why));
    }
    let logged = standing_events(machine, gpu).find(|event| is_loss(event.kind));
    signs.extend(logged.map(Sign::Logged));
    signs
}

/// A sign that it was off the bus at some time.
pub(crate) fn sign_of_past_loss<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Option<Sign<'a>> {
    if let Some(Trouble::Lost(why)) = &gpu.record.trouble {
        return Some(Sign::DriverSays(why));
    }
    let logged = events_of(machine, gpu).find(|event| is_loss(event.kind));
    logged.map(Sign::Logged)
}

pub(crate) fn is_lost(machine: &Machine, gpu: &Endpoint) -> bool {
    !signs_of_loss(machine, gpu).is_empty()
}

/// The proofs that a GPU's memory has no address. One that is asleep or lost forgets its BARs.
pub(crate) fn signs_of_missing_bar<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Vec<Sign<'a>> {
    let mut signs = Vec::new();
    let Some(function) = machine.function(gpu.address) else {
        return signs;
    };
    if function.asleep == Some(true) || works_now(machine, gpu) || is_lost(machine, gpu) {
        return signs;
    }
    if !may_have_been_reset(function) {
        for bar in function
            .registers
            .bars
            .iter()
            .filter(|bar| bar.assigned == Some(false))
        {
            signs.push(Sign::NoAddress {
                function,
                bar: bar.index,
            });
        }
    }
    for event in standing_events(machine, gpu) {
        let is_sign = match event.kind {
            EventKind::BarInvalid(_) => true,
            // An excerpt may lack the later pass in which the kernel found room.
            EventKind::BarUnassigned(bar) => !has_address(function, bar),
            _ => false,
        };
        if is_sign {
            signs.push(Sign::Logged(event));
        }
    }
    signs
}

fn has_address(function: &Function, index: u8) -> bool {
    let mut bars = function.registers.bars.iter();
    bars.any(|bar| bar.index == index && bar.assigned == Some(true))
}

/// In a dump of raw config space, a GPU that was reset or powered down has no address at all.
fn may_have_been_reset(function: &Function) -> bool {
    let is_raw_dump = function.registers.raw_link.is_some() && function.asleep.is_none();
    is_raw_dump
        && function
            .registers
            .bars
            .iter()
            .all(|bar| bar.assigned != Some(true))
}
