//! The batches of a held copy, in bounded memory however long it lasts.

use std::time::{Duration, Instant};

use super::samples::Samples;

const MOST_BATCHES: usize = 20_000;

/// The end of a held copy.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub time: Instant,
    /// How far back from `time` the copies count.
    pub window: Duration,
}

pub(super) struct Batch {
    pub start: Instant,
    pub end: Instant,
    pub samples: Samples,
}

impl Batch {
    fn is_in_window(&self, release: &Release) -> bool {
        self.start + release.window >= release.time && self.end <= release.time
    }
}

/// An even spread of the batches so far. It is never empty.
pub(super) struct History {
    kept: Vec<Batch>,
    seen: usize,
    /// One in so many batches is kept.
    stride: usize,
}

impl History {
    pub(super) fn new(first: Batch) -> Self {
        Self {
            kept: vec![first],
            seen: 1,
            stride: 1,
        }
    }

    pub(super) fn push(&mut self, batch: Batch) {
        if self.seen.is_multiple_of(self.stride) {
            self.kept.push(batch);
        }
        self.seen += 1;
        if self.kept.len() > MOST_BATCHES {
            self.kept = std::mem::take(&mut self.kept)
                .into_iter()
                .step_by(2)
                .collect();
            self.stride *= 2;
        }
    }

    /// The samples of the batches within the window. If it holds no whole batch, those of the last
    /// but one: the last outlasted the release, when other GPUs may have stopped.
    pub(super) fn samples_before(mut self, release: &Release) -> Samples {
        if !self.kept.iter().any(|batch| batch.is_in_window(release)) {
            let last_but_one = self.kept.len().saturating_sub(2);
            return self.kept.swap_remove(last_but_one).samples;
        }
        let mut samples = Samples::default();
        for batch in self.kept {
            if batch.is_in_window(release) {
                samples.append(batch.samples);
            }
        }
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::driver::{StopRule, Throughput};

    /// Batch N takes second N and has the rate N. The release comes in the middle of the last.
    fn figure_of(batches: u32, window_seconds: u32) -> Throughput {
        const SECOND: Duration = Duration::from_secs(1);
        let origin = Instant::now();
        let mut all = (0..batches).map(|number| Batch {
            start: origin + number * SECOND,
            end: origin + (number + 1) * SECOND,
            samples: Samples::new(vec![vec![f64::from(number)]]),
        });
        let mut history = History::new(all.next().unwrap());
        all.for_each(|batch| history.push(batch));

        let time = origin + batches * SECOND - SECOND / 2;
        let release = Release {
            time,
            window: window_seconds * SECOND,
        };
        history
            .samples_before(&release)
            .summarise(StopRule::OnRelease, 0)
    }

    #[test]
    fn only_whole_batches_within_the_window_count() {
        let figure = figure_of(10, 4);
        assert_eq!(figure.min_gb_s, 6.0);
        assert_eq!(figure.max_gb_s, 8.0);
    }

    #[test]
    fn an_empty_window_gives_the_last_batch_before_the_release() {
        assert_eq!(figure_of(10, 0).median_gb_s, 8.0);
        assert_eq!(figure_of(1, 0).samples, 1);
    }

    #[test]
    fn a_long_soak_keeps_an_even_spread() {
        let figure = figure_of(60_000, 60_000);
        assert_eq!(figure.samples, 15_000);
        assert_eq!(figure.median_gb_s, 30_000.0);
    }
}
