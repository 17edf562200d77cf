//! Turns the rates of single copies into a figure.

use crate::base::median;
use crate::live::driver::Throughput;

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

    pub(super) fn summarise(&self, copy_bytes: usize) -> Throughput {
        Throughput {
            bytes: copy_bytes,
            samples: self.by_stream.iter().map(Vec::len).min().unwrap_or(0),
            min_gb_s: self.total(slowest),
            median_gb_s: self.total(middle),
            max_gb_s: self.total(fastest),
            ..Throughput::default()
        }
    }

    /// One statistic of each stream's rates, added up.
    fn total(&self, statistic: fn(&[f64]) -> Option<f64>) -> f64 {
        self.by_stream
            .iter()
            .filter_map(|rates| statistic(rates))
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
