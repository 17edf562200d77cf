//! Turns the rates of single copies into a figure, and says when there are enough of them.

use crate::base::median;
use crate::live::driver::{StopRule, Throughput};

/// A figure on a quiet path is the median of this many copies in a row.
pub(crate) const RUN_LENGTH: usize = 7;
/// A tenth of a second of copies. On busy hosts, other guests' traffic holds the rate down for up
/// to half of that at a time.
const LONGEST_SEARCH: usize = 87;
/// Large copies and slow links end a search sooner, well within the worker's deadline.
const LONGEST_SEARCH_SECONDS: f64 = 0.25;
/// On a quiet path the slowest copy of a run reaches this much of the fastest.
const STEADY_RATIO: f64 = 0.98;

/// The rates of single copies, in GB/s and in their order.
#[derive(Default)]
pub(super) struct Samples {
    /// Copies both ways at once keep two streams busy, whose figures are added.
    by_stream: Vec<Vec<f64>>,
}

impl Samples {
    pub(super) fn new(by_stream: Vec<Vec<f64>>) -> Self {
        Self { by_stream }
    }

    pub(super) fn append(&mut self, later: Self) {
        self.by_stream.resize(later.by_stream.len(), Vec::new());
        for (rates, later_rates) in self.by_stream.iter_mut().zip(later.by_stream) {
            rates.extend(later_rates);
        }
    }

    /// How many more copies are worth making, after `done`.
    pub(super) fn still_wanted(&self, stop: StopRule, done: usize, copy_bytes: usize) -> usize {
        match stop {
            StopRule::Count(count) => count - done,
            StopRule::OnRelease => 0,
            StopRule::BestRun { .. } if done == 0 => RUN_LENGTH,
            StopRule::BestRun {
                enough_gb_s,
                trusts_steadiness,
            } => {
                let is_fast = enough_gb_s.is_some_and(|enough| self.total(best_run) >= enough);
                let is_steady = self.total(slowest) >= STEADY_RATIO * self.total(fastest);
                let is_out_of_time = self.seconds_spent(copy_bytes) > LONGEST_SEARCH_SECONDS;
                if is_fast || (trusts_steadiness && is_steady) || is_out_of_time {
                    0
                } else {
                    LONGEST_SEARCH - done
                }
            }
        }
    }

    pub(super) fn summarise(&self, stop: StopRule, copy_bytes: usize) -> Throughput {
        let median_gb_s = match stop {
            StopRule::BestRun { .. } => self.total(best_run),
            StopRule::Count(_) | StopRule::OnRelease => self.total(middle),
        };
        Throughput {
            bytes: copy_bytes,
            samples: self.by_stream.iter().map(Vec::len).min().unwrap_or(0),
            min_gb_s: self.total(slowest),
            median_gb_s,
            max_gb_s: self.total(fastest),
        }
    }

    /// One statistic of each stream's rates, added up.
    fn total(&self, statistic: fn(&[f64]) -> Option<f64>) -> f64 {
        self.by_stream
            .iter()
            .filter_map(|rates| statistic(rates))
            .sum()
    }

    fn seconds_spent(&self, copy_bytes: usize) -> f64 {
        self.by_stream
            .iter()
            .flatten()
            .map(|gb_s| copy_bytes as f64 / gb_s / 1e9)
            .sum()
    }
}

fn slowest(rates: &[f64]) -> Option<f64> {
    rates.iter().copied().reduce(f64::min)
}

fn fastest(rates: &[f64]) -> Option<f64> {
    rates.iter().copied().reduce(f64::max)
}

fn middle(rates: &[f64]) -> Option<f64> {
    median(rates.iter().copied())
}

/// Other traffic can only slow a copy, so the fastest run is the least disturbed.
fn best_run(rates: &[f64]) -> Option<f64> {
    rates
        .windows(RUN_LENGTH)
        .filter_map(middle)
        .reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::driver::copier::LONGEST_BATCH;

    const BYTES: usize = 64 << 20;
    const ON_BARE_METAL: StopRule = StopRule::BestRun {
        enough_gb_s: Some(54.5),
        trusts_steadiness: true,
    };
    const IN_A_GUEST: StopRule = StopRule::BestRun {
        enough_gb_s: Some(54.5),
        trusts_steadiness: false,
    };

    /// What a search finds in stretches of so many copies at such a rate.
    fn search(stop: StopRule, stretches: &[(usize, f64)]) -> Throughput {
        let mut rates = stretches
            .iter()
            .flat_map(|&(count, gb_s)| std::iter::repeat_n(gb_s, count));
        let mut samples = Samples::default();
        let mut done = 0;
        loop {
            let count = samples.still_wanted(stop, done, BYTES).min(LONGEST_BATCH);
            if count == 0 {
                return samples.summarise(stop, BYTES);
            }
            samples.append(Samples::new(vec![rates.by_ref().take(count).collect()]));
            done += count;
        }
    }

    #[test]
    fn a_run_at_full_rate_ends_the_search() {
        assert_eq!(search(IN_A_GUEST, &[(99, 55.3)]).samples, 7);

        let late = search(ON_BARE_METAL, &[(2, 40.0), (10, 48.9), (99, 55.3)]);
        let expected = Throughput {
            bytes: BYTES,
            samples: 23,
            min_gb_s: 40.0,
            median_gb_s: 55.3,
            max_gb_s: 55.3,
        };
        assert_eq!(late, expected);
    }

    #[test]
    fn a_steady_run_ends_the_search_only_where_it_is_trusted() {
        assert_eq!(search(ON_BARE_METAL, &[(99, 48.9)]).samples, 7);
        assert_eq!(search(IN_A_GUEST, &[(99, 48.9)]).samples, 87);
    }

    #[test]
    fn slow_copies_end_the_search_by_the_time_that_they_take() {
        assert_eq!(search(IN_A_GUEST, &[(99, 0.2)]).samples, 7);
        assert_eq!(search(IN_A_GUEST, &[(99, 3.5)]).samples, 23);
    }

    /// As on an H200 guest, whose rate dwelt on each of these steps while its host was busy.
    #[test]
    fn a_steady_stretch_does_not_hide_a_faster_one_and_a_spike_is_no_figure() {
        let stretches = [(40, 48.9), (2, 54.9), (9, 48.9), (12, 53.0), (99, 48.9)];
        let expected = Throughput {
            bytes: BYTES,
            samples: 87,
            min_gb_s: 48.9,
            median_gb_s: 53.0,
            max_gb_s: 54.9,
        };
        assert_eq!(search(IN_A_GUEST, &stretches), expected);
    }
}
