//! The signs that a GPU is off the bus or has no BAR. Several rules give way to these causes.

use std::fmt;

use crate::base::Text;
use crate::evidence::{Event, EventKind, Function, Origin, Trouble};
use crate::machine::{Endpoint, Machine};

/// The log's lines of one kind about a GPU.
pub(crate) fn events<'a>(
    machine: &'a Machine,
    gpu: &'a Endpoint,
    kind: EventKind,
) -> impl Iterator<Item = &'a Event> {
    let all = machine.evidence.events.iter();
    all.filter(move |event| event.kind == kind && Some(event.address) == gpu.address)
}

/// Such a line from this boot, unless the driver has since heard from the GPU.
pub(crate) fn standing_event<'a>(
    machine: &'a Machine,
    gpu: &'a Endpoint,
    kind: EventKind,
) -> Option<&'a Event> {
    if gpu.record.answering {
        return None;
    }
    events(machine, gpu, kind).find(|event| !event.earlier)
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
    if let Some(Trouble::Lost(why)) = &gpu.record.trouble {
        signs.push(Sign::DriverSays(why));
    }
    signs.extend(standing_event(machine, gpu, EventKind::FellOffBus).map(Sign::Logged));
    signs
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
    if function.asleep == Some(true) || gpu.record.answering || is_lost(machine, gpu) {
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
    signs.extend(standing_event(machine, gpu, EventKind::BarUnassigned).map(Sign::Logged));
    signs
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
