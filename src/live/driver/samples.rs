//! Turns the rates of single copies into a figure, and says when there are enough of them.

use super::{Length, Rates};
use crate::base::median;

/// A figure on a quiet path is the median of this many copies.
pub const RUN: usize = 7;
/// A tenth of a second. On busy hosts, other guests' traffic holds the rate down for up to half of that at a time.
const LONGEST_SEARCH: usize = 87;
/// Large copies and slow links end a search sooner, well within the worker's deadline.
const LONGEST_SEARCH_SECONDS: f64 = 0.25;
/// On a quiet path the slowest copy of a run is within this share of the fastest.
const STEADY: f64 = 0.98;

/// The rates of single copies in their order, for each stream that was busy.
#[derive(Default)]
pub struct Samples(pub Vec<Vec<f64>>);

fn least(rates: &[f64]) -> Option<f64> {
    rates.iter().copied().reduce(f64::min)
}

fn most(rates: &[f64]) -> Option<f64> {
    rates.iter().copied().reduce(f64::max)
}

/// Other traffic can only slow a copy, so the fastest run is the least disturbed.
fn best_run(rates: &[f64]) -> Option<f64> {
    rates
        .windows(RUN)
        .filter_map(|run| median(run.iter().copied()))
        .reduce(f64::max)
}

impl Samples {
    pub fn and(mut self, more: Self) -> Self {
        self.0.resize(more.0.len(), Vec::new());
        self.0
            .iter_mut()
            .zip(more.0)
            .for_each(|(all, more)| all.extend(more));
        self
    }

    fn sum(&self, pick: impl Fn(&[f64]) -> Option<f64>) -> f64 {
        self.0.iter().filter_map(|stream| pick(stream)).sum()
    }

    /// How many more copies of `bytes` are worth making, after `done`.
    pub fn wanted(&self, bytes: usize, done: usize, length: Length) -> usize {
        match length {
            Length::Samples(count) => count - done,
            Length::BestRun { .. } if done == 0 => RUN,
            Length::BestRun {
                enough_gb_s,
                trusts_steadiness,
            } => {
                let is_settled = enough_gb_s.is_some_and(|enough| self.sum(best_run) >= enough)
                    || (trusts_steadiness && self.sum(least) >= STEADY * self.sum(most));
                let seconds = self
                    .sum(|rates| Some(rates.iter().map(|gb_s| bytes as f64 / gb_s / 1e9).sum()));
                if is_settled || seconds > LONGEST_SEARCH_SECONDS {
                    0
                } else {
                    LONGEST_SEARCH - done
                }
            }
            Length::UntilReleased => 0,
        }
    }

    pub fn summarise(&self, bytes: usize, length: Length) -> Rates {
        let median_gb_s = match length {
            Length::BestRun { .. } => self.sum(best_run),
            _ => self.sum(|stream| median(stream.iter().copied())),
        };
        let samples = self.0.iter().map(Vec::len).min().unwrap_or(0);
        Rates {
            bytes,
            samples,
            min_gb_s: self.sum(least),
            median_gb_s,
            max_gb_s: self.sum(most),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The count, minimum, figure and maximum that a search finds in copies at these rates.
    fn search(stretches: &[(usize, f64)], trusts_steadiness: bool) -> (usize, f64, f64, f64) {
        let length = Length::BestRun {
            enough_gb_s: Some(54.5),
            trusts_steadiness,
        };
        let mut rates = stretches
            .iter()
            .flat_map(|&(count, rate)| std::iter::repeat_n(rate, count));
        let (mut samples, mut done) = (Samples::default(), 0);
        while let count @ 1.. = samples.wanted(64 << 20, done, length).min(16) {
            samples = samples.and(Samples(vec![rates.by_ref().take(count).collect()]));
            done += count;
        }
        let found = samples.summarise(0, length);
        (
            found.samples,
            found.min_gb_s,
            found.median_gb_s,
            found.max_gb_s,
        )
    }

    #[test]
    fn a_full_rate_or_a_trusted_steady_one_ends_the_search() {
        assert_eq!(search(&[(99, 55.3)], false), (7, 55.3, 55.3, 55.3));
        assert_eq!(search(&[(99, 48.9)], true), (7, 48.9, 48.9, 48.9));
        assert_eq!(
            search(&[(2, 40.0), (10, 48.9), (99, 55.3)], true),
            (23, 40.0, 55.3, 55.3)
        );
    }

    #[test]
    fn slow_copies_end_the_search_by_the_time_that_they_take() {
        assert_eq!(search(&[(99, 0.2)], false).0, 7);
        assert_eq!(search(&[(99, 3.5)], false).0, 23);
    }

    /// As on an H200 guest, whose rate dwelt on each of these steps while its host was busy.
    #[test]
    fn a_steady_stretch_does_not_hide_a_faster_one_and_a_spike_is_no_figure() {
        assert_eq!(
            search(
                &[(40, 48.9), (2, 54.9), (9, 48.9), (12, 53.0), (99, 48.9)],
                false
            ),
            (87, 48.9, 53.0, 54.9)
        );
    }
}
