//! The batches of a held copy, in bounded memory however long it lasts.

use std::time::{Duration, Instant};

use crate::live::driver::{Burst, Throughput};

const MOST_BATCHES: usize = 20_000;
const MOST_TIMELINE_PARTS: u32 = 60;
/// Long enough for GPUs that share a link to get their even shares of it.
const SHORTEST_TIMELINE_PART: Duration = Duration::from_millis(100);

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
    pub rates: Throughput,
}

impl Batch {
    fn is_in_window(&self, release: &Release) -> bool {
        self.start + release.window >= release.time && self.end <= release.time
    }

    fn to_burst(&self) -> Burst {
        Burst {
            rates: self.rates.clone(),
            duration: self.end - self.start,
        }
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

    /// The figure of the batches within the window. If it holds no whole batch, that of the last
    /// but one: the last outlasted the release, when other GPUs may have stopped.
    pub(super) fn figure_before(mut self, release: &Release) -> Throughput {
        if !self.kept.iter().any(|batch| batch.is_in_window(release)) {
            let last_but_one = self.kept.len().saturating_sub(2);
            return self.kept.swap_remove(last_but_one).rates;
        }
        self.kept.retain(|batch| batch.is_in_window(release));
        Throughput {
            timeline_gb_s: timeline(&self.kept, release),
            ..figure_of(&self.kept)
        }
    }
}

fn figure_of(batches: &[Batch]) -> Throughput {
    let bursts: Vec<Burst> = batches.iter().map(Batch::to_burst).collect();
    Throughput::over_time(&bursts)
}

/// The medians of equal parts of the window. A batch counts in each part that it overlaps, so one
/// that stalls leaves no hole.
fn timeline(batches: &[Batch], release: &Release) -> Vec<f64> {
    let fitting = release.window.div_duration_f64(SHORTEST_TIMELINE_PART) as u32;
    let parts = fitting.min(MOST_TIMELINE_PARTS);
    let mut medians = Vec::new();
    for part in 0..parts {
        let start = release.time - release.window * (parts - part) / parts;
        let end = start + release.window / parts;
        let first = batches.partition_point(|batch| batch.end <= start);
        let after_last = batches.partition_point(|batch| batch.start < end);
        // A part with no batch of its own takes the nearest.
        let first = first.min(batches.len() - 1);
        medians.push(figure_of(&batches[first..after_last.max(first + 1)]).median_gb_s);
    }
    medians
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::driver::copier::samples::Samples;

    /// Batch N takes second N and has the rate N. The release comes in the middle of the last.
    fn held(batches: u32, window_seconds: u32) -> Throughput {
        const SECOND: Duration = Duration::from_secs(1);
        let origin = Instant::now();
        let mut all = (0..batches).map(|number| Batch {
            start: origin + number * SECOND,
            end: origin + (number + 1) * SECOND,
            rates: Samples::new(vec![vec![f64::from(number)]]).summarise(0),
        });
        let mut history = History::new(all.next().unwrap());
        all.for_each(|batch| history.push(batch));

        let time = origin + batches * SECOND - SECOND / 2;
        let release = Release {
            time,
            window: window_seconds * SECOND,
        };
        history.figure_before(&release)
    }

    #[test]
    fn only_whole_batches_within_the_window_count() {
        let figure = held(10, 4);
        assert_eq!(figure.min_gb_s, 6.0);
        assert_eq!(figure.max_gb_s, 8.0);
    }

    #[test]
    fn an_empty_window_gives_the_last_batch_before_the_release() {
        assert_eq!(held(10, 0).median_gb_s, 8.0);
        assert_eq!(held(1, 0).samples, 1);
    }

    #[test]
    fn a_long_soak_keeps_an_even_spread() {
        let figure = held(60_000, 60_000);
        assert_eq!(figure.samples, 15_000);
        assert_eq!(figure.median_gb_s, 29_996.0);
        assert_eq!(figure.timeline_gb_s.len(), 60);
        assert!(figure.timeline_gb_s.is_sorted());
    }
}
