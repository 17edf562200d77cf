//! Two pasted readings of a GPU's own error counters. Nothing says how much time lay between them.

use super::RULE;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::{ErrorCounter, ErrorCounts};
use crate::machine::Endpoint;
use crate::rules::shared::links;
use crate::thresholds::UNTIMED_ERROR_GROWTH;
use crate::vendor::{Vendor, amd};

pub(super) const CONFIRM: &str = "nvidia-smi pci -gErrCnt; sleep 60; nvidia-smi pci -gErrCnt";

pub(super) struct CountersGrew<'a> {
    gpu: &'a Endpoint,
    earlier: &'a ErrorCounts,
    later: &'a ErrorCounts,
}

impl<'a> CountersGrew<'a> {
    /// `None` unless there are two readings.
    fn of(gpu: &'a Endpoint) -> Option<Self> {
        Some(Self {
            gpu,
            earlier: gpu.record.earlier_error_counts.as_ref()?,
            later: gpu.record.error_counts.as_ref()?,
        })
    }

    fn growth(&self, counter: ErrorCounter) -> u64 {
        self.later.growth_since(self.earlier, counter)
    }

    /// Those that have grown, but for the ones that grow on healthy links too.
    fn counters(&self) -> impl Iterator<Item = ErrorCounter> {
        use ErrorCounter::{NonFatal, UnsupportedRequests};
        let all = self.later.totals.keys().copied();
        all.filter(|&counter| match counter {
            _ if counter.is_routine() => false,
            NonFatal => self.growth(NonFatal) > self.growth(UnsupportedRequests),
            _ => self.growth(counter) > 0,
        })
    }

    fn is_alarming(&self, counter: ErrorCounter) -> bool {
        matches!(counter, ErrorCounter::Fatal | ErrorCounter::NonFatal)
            || self.growth(counter) > UNTIMED_ERROR_GROWTH
    }
}

impl<'a> Finding<'a> for CountersGrew<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Hardware, [self.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let mut seen = Vec::new();
        for counter in self.counters().filter(|&counter| self.is_alarming(counter)) {
            seen.push(format!(
                "{counter} grew by {} between {} and {}",
                self.growth(counter),
                self.earlier.origin,
                self.later.origin
            ));
        }
        let fix = match context.machine.own_hop(self.gpu) {
            Some(hop) => links::reseat(context.machine, hop),
            None => RULE.fix.into(),
        };
        let confirm = match self.gpu.vendor {
            Some(Vendor::Amd) => format!("{0}; sleep 60; {0}", amd::SHOW_REPLAYS),
            _ => CONFIRM.into(),
        };
        Wording {
            message: format!("the link of {} is throwing errors", self.gpu.label()),
            cost: "Packets are sent again, and the link may drop in speed or fail.".into(),
            fix: fix.into(),
            confirm,
            seen,
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    for grown in context.gpus().filter_map(CountersGrew::of) {
        let gpu = grown.gpu;
        let has_grown = grown.counters().next().is_some();
        if grown.counters().any(|counter| grown.is_alarming(counter)) {
            checks.found(grown);
        } else if has_grown {
            let gap = Gap::of_devices(
                "The rate of link errors on",
                "its counters grew a little between two readings, which have no times",
                if gpu.has_cuda() {
                    "run `gputopo doctor` on the machine"
                } else {
                    "run `gputopo watch` on the machine"
                },
            );
            checks.unknown(gpu, gap);
        }
    }
}
