//! A GPU's rates with the host, from one place.

use std::fmt;

use crate::base::words;
use crate::evidence::CopyKind;
use crate::machine::Measurement;
use crate::thresholds::{CLEARLY_FASTER_RATIO, EVEN_DIRECTIONS_RATIO, NO_SLOWER_RATIO};

/// The best measurement in each direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostRates<'a> {
    h2d: Option<&'a Measurement>,
    d2h: Option<&'a Measurement>,
}

impl<'a> HostRates<'a> {
    /// An undisturbed measurement beats a disturbed one. Otherwise the faster wins.
    pub(super) fn keep_best(&mut self, measurement: &'a Measurement) {
        let best = match measurement.kind() {
            CopyKind::H2d => &mut self.h2d,
            _ => &mut self.d2h,
        };
        let is_better = match best {
            None => true,
            Some(best) if best.is_contended() != measurement.is_contended() => best.is_contended(),
            Some(best) => measurement.gb_s() > best.gb_s(),
        };
        if is_better {
            *best = Some(measurement);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a Measurement> + use<'a> {
        self.h2d.into_iter().chain(self.d2h)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.h2d.is_none() && self.d2h.is_none()
    }

    pub(crate) fn of(&self, kind: CopyKind) -> Option<&'a Measurement> {
        self.iter().find(|measurement| measurement.kind() == kind)
    }

    pub(crate) fn slowest(&self) -> Option<&'a Measurement> {
        self.iter().min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
    }

    pub(crate) fn fastest(&self) -> Option<&'a Measurement> {
        self.iter().max_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
    }

    pub(crate) fn are_pasted(&self) -> bool {
        self.iter().any(Measurement::is_pasted)
    }

    /// Whether one direction is clearly slower than the other.
    pub(crate) fn are_uneven(&self) -> bool {
        match (self.slowest(), self.fastest()) {
            (Some(slow), Some(fast)) => slow.gb_s() < EVEN_DIRECTIONS_RATIO * fast.gb_s(),
            _ => false,
        }
    }

    /// Faster in one direction by more than noise, and no slower in the other.
    pub(crate) fn clearly_beat(&self, other: &Self) -> bool {
        let ratios: Vec<f64> = self
            .iter()
            .filter_map(|ours| Some(ours.gb_s() / other.of(ours.kind())?.gb_s()))
            .collect();
        ratios.iter().any(|&ratio| ratio > CLEARLY_FASTER_RATIO)
            && ratios.iter().all(|&ratio| ratio > NO_SLOWER_RATIO)
    }
}

/// "H2D 13.1 and D2H 13.2 GB/s".
impl fmt::Display for HostRates<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rates = self
            .iter()
            .map(|rate| format!("{} {:.1}", rate.kind(), rate.gb_s()));
        write!(f, "{} GB/s", words::listed(rates))
    }
}
