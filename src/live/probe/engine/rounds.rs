//! Takes a GPU's two directions by turns, a few copies at a time, so that each figure covers all of
//! the time and both cover the same.

use std::time::Instant;

use super::attempt::Attempt;
use crate::evidence::CopyRecord;
use crate::live::driver::{Burst, CopySpec, Fault, StopRule, Throughput};
use crate::live::probe::plan::Target;

/// The fewest whose median one stray copy cannot move.
const COPIES_PER_BURST: usize = 3;

struct Series {
    copy: CopySpec,
    bursts: Vec<Burst>,
}

pub(super) struct Rounds<'a> {
    attempt: &'a Attempt<'a>,
    target: &'a Target,
    series: Vec<Series>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(attempt: &'a Attempt, target: &'a Target, copies: &[CopySpec]) -> Self {
        let series = copies.iter().map(|&copy| Series {
            copy,
            bursts: Vec::new(),
        });
        Self {
            attempt,
            target,
            series: series.collect(),
        }
    }

    /// Makes one burst of each copy. Each stands for the time of the whole round.
    pub(super) fn run_one(&mut self) -> Result<(), Fault> {
        let worker = self.attempt.worker;
        let stop = StopRule::Count(COPIES_PER_BURST);
        let start = Instant::now();
        let mut round = Vec::new();
        for series in &self.series {
            round.push(worker.copy(self.target.address, series.copy, stop)?);
        }
        let duration = start.elapsed();
        for (series, rates) in self.series.iter_mut().zip(round) {
            series.bursts.push(Burst { rates, duration });
        }
        Ok(())
    }

    /// One for each copy. At least one round must have run.
    pub(super) fn figures(&self) -> Vec<CopyRecord> {
        let results = &self.attempt.engine.results;
        let mut figures = Vec::new();
        for Series { copy, bursts } in &self.series {
            figures.push(results.new_figure(self.target, *copy, Throughput::over_time(bursts)));
        }
        figures
    }
}
