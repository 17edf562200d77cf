//! Which of the counters that were read around the probes grew by too much.

use crate::evidence::{CounterKind, ErrorCounter, Growth};
use crate::machine::Hop;
use crate::pci::Link;
use crate::thresholds::{ERRORS_PER_MINUTE, UNTIMED_ERROR_GROWTH};

/// A counter that grew by more than a healthy link's may.
#[derive(Clone, Copy)]
pub(super) struct Excess<'a> {
    pub growth: &'a Growth,
    pub allowed: u64,
}

impl Excess<'_> {
    /// Whether only `nvidia-smi pci -gErrCnt` shows this counter.
    pub(super) fn is_gpus_own(&self) -> bool {
        matches!(self.growth.counter, CounterKind::Gpu(own) if own != ErrorCounter::Replays)
    }

    pub(super) fn lane(&self) -> Option<u8> {
        match self.growth.counter {
            CounterKind::Gpu(ErrorCounter::Lane(lane)) => Some(lane),
            _ => None,
        }
    }
}

/// `counters` are those of the hop's two ends.
pub(super) fn excesses<'a>(hop: &Hop, counters: &[&'a Growth]) -> Vec<Excess<'a>> {
    let mut excesses = Vec::new();
    for &growth in counters {
        if let Some(allowed) = allowed(hop, growth, counters)
            && growth.increase() > allowed
        {
            excesses.push(Excess { growth, allowed });
        }
    }
    excesses
}

/// `None` for a counter that grows on healthy links too.
fn allowed(hop: &Hop, growth: &Growth, counters: &[&Growth]) -> Option<u64> {
    let usual = allowance(hop, growth.seconds) as u64;
    let CounterKind::Gpu(counter) = growth.counter else {
        return Some(usual);
    };
    match counter {
        _ if counter.is_routine() => None,
        ErrorCounter::Replays => Some(usual),
        ErrorCounter::Fatal => Some(0),
        ErrorCounter::NonFatal => Some(increase_of(ErrorCounter::UnsupportedRequests, counters)),
        // A link that wakes for the probes trains again, and its receiver sees that as errors.
        _ if increase_of(ErrorCounter::Recoveries, counters) > 0 => {
            Some(usual + UNTIMED_ERROR_GROWTH)
        }
        _ => Some(usual),
    }
}

fn increase_of(counter: ErrorCounter, counters: &[&Growth]) -> u64 {
    let mut all = counters.iter();
    let found = all.find(|growth| growth.counter == CounterKind::Gpu(counter));
    found.map_or(0, |growth| growth.increase())
}

/// The errors that a healthy link may have in this time, or in a minute if that is longer.
pub(super) fn allowance(hop: &Hop, seconds: f64) -> f64 {
    const FASTEST_COMMON_LINK: Link = Link {
        generation: 5,
        width: 16,
    };
    let link = hop.best().or(hop.state()).unwrap_or(FASTEST_COMMON_LINK);
    let per_minute = (link.gigatransfers() * ERRORS_PER_MINUTE * f64::from(link.width)).ceil();
    per_minute * (seconds / 60.0).max(1.0)
}
