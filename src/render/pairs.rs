//! Peer copies as a matrix of measured against expected.

use std::collections::{BTreeMap, BTreeSet};

use super::phrases::DASH;
use super::table::columns;
use super::terminal::{by_severity, hanging};
use crate::assessment::PairCause;
use crate::base::words;
use crate::checks::Severity;
use crate::diagnosis::PairSummary;

/// Beyond this a matrix fits no screen or page.
const MOST_GPUS: usize = 16;
const SLOW_MARK: &str = "!";

pub(super) struct PairMatrix<'a> {
    /// The numbers of the GPUs that head its rows and its columns.
    pub gpus: BTreeSet<u32>,
    by_direction: BTreeMap<[u32; 2], &'a PairSummary>,
}

impl<'a> PairMatrix<'a> {
    /// `None` with no pairs, or too many.
    pub(super) fn new(pairs: &'a [PairSummary]) -> Option<Self> {
        let gpus: BTreeSet<u32> = pairs.iter().flat_map(|pair| [pair.from, pair.to]).collect();
        if gpus.is_empty() || gpus.len() > MOST_GPUS {
            return None;
        }
        let by_direction = pairs.iter().map(|pair| ([pair.from, pair.to], pair));
        Some(Self {
            gpus,
            by_direction: by_direction.collect(),
        })
    }

    pub(super) fn pair(&self, from: u32, to: u32) -> Option<&'a PairSummary> {
        self.by_direction.get(&[from, to]).copied()
    }

    /// "24.1/382!"
    pub(super) fn cell(&self, from: u32, to: u32) -> String {
        let Some(pair) = self.pair(from, to) else {
            return if from == to { "" } else { DASH }.into();
        };
        let Some(gb_s) = pair.gb_s else {
            return "none".into();
        };
        let decimals = usize::from(gb_s < 100.0);
        let mark = if pair.slow { SLOW_MARK } else { "" };
        match pair.expected_gb_s {
            Some(expected) => format!("{gb_s:.decimals$}/{expected:.0}{mark}"),
            None => format!("{gb_s:.decimals$}{mark}"),
        }
    }

    /// It explains only the marks that are there.
    pub(super) fn caption(&self) -> String {
        let mut text = "Peer copies from row to column, in GB/s".to_owned();
        let pairs = self.by_direction.values();
        if pairs.clone().any(|pair| pair.expected_gb_s.is_some()) {
            text += ": measured/expected";
        }
        text += ".";
        let slow = pairs.clone().filter(|pair| pair.slow);
        let causes = BTreeSet::from_iter(slow.map(|pair| pair.cause));
        if !causes.is_empty() {
            let causes = words::joined(causes.into_iter().map(cause_name), "; ");
            text += &format!(" \"{SLOW_MARK}\" is slow ({causes}).");
        }
        if pairs.clone().any(|pair| pair.gb_s.is_none()) {
            text += " \"none\" has no peer access.";
        }
        if pairs.len() < self.gpus.len() * (self.gpus.len() - 1) {
            text += &format!(" \"{DASH}\" was not measured.");
        }
        text
    }

    pub(super) fn text(&self) -> String {
        let mut head = vec!["GPU".to_owned()];
        head.extend(self.gpus.iter().map(u32::to_string));
        let mut rows = vec![head];
        for &from in &self.gpus {
            let mut cells = vec![from.to_string()];
            for &to in &self.gpus {
                let cell = self.cell(from, to);
                if self.pair(from, to).is_some_and(|pair| pair.slow) {
                    cells.push(by_severity(Severity::Warning, &cell).to_string());
                } else {
                    cells.push(cell);
                }
            }
            rows.push(cells);
        }
        let rate_columns: Vec<usize> = (1..=self.gpus.len()).collect();
        hanging("", &self.caption()) + &columns(&rows, &rate_columns)
    }
}

fn cause_name(cause: PairCause) -> &'static str {
    match cause {
        PairCause::Contention => "other traffic",
        PairCause::MissingNvlinks => "missing NVLinks",
        PairCause::Link => "a degraded link",
        PairCause::HostWay => "as slow as with the host",
        PairCause::Iommu => "the IOMMU",
        PairCause::Acs => "ACS",
        PairCause::Sockets => "across sockets",
        PairCause::Unexplained
        | PairCause::Healthy
        | PairCause::Unjudged
        | PairCause::NoPeerAccess => "no known cause",
    }
}

/// For `doctor`: the matrix where it shows which pairs are slow, and else one line.
pub(super) fn in_brief(pairs: &[PairSummary]) -> String {
    let rates = pairs.iter().filter_map(|pair| pair.gb_s);
    let Some(low) = rates.clone().reduce(f64::min) else {
        return String::new();
    };
    let has_slow_pair = pairs.iter().any(|pair| pair.slow);
    match PairMatrix::new(pairs) {
        Some(matrix) if has_slow_pair && matrix.gpus.len() > 2 => format!("\n{}", matrix.text()),
        _ => format!(
            "Peer copies: {} GB/s in {}.\n",
            words::span(low, rates.clone().fold(low, f64::max)),
            words::counted(rates.count(), "direction")
        ),
    }
}
