//! Peer copies as a heat map.

use super::document::{Block, Heat, HeatCell, HeatMap};
use crate::diagnosis::{Diagnosis, PairSummary};
use crate::render::pairs::PairMatrix;

pub(super) fn blocks(diagnosis: &Diagnosis) -> Vec<Block> {
    let Some(matrix) = PairMatrix::new(&diagnosis.pairs) else {
        return Vec::new();
    };
    let rates = diagnosis.pairs.iter().filter_map(|pair| pair.gb_s);
    let fastest_gb_s = rates.fold(f64::MIN_POSITIVE, f64::max);
    let mut rows = Vec::new();
    for &from in &matrix.gpus {
        let cells = matrix.gpus.iter().map(|&to| HeatCell {
            text: matrix.cell(from, to),
            heat: matrix
                .pair(from, to)
                .map_or(Heat::Blank, |pair| heat(pair, fastest_gb_s)),
        });
        rows.push(cells.collect());
    }
    let labels = matrix.gpus.iter().map(|gpu| format!("GPU {gpu}"));
    vec![
        Block::Paragraph(matrix.caption()),
        Block::HeatMap(HeatMap {
            labels: labels.collect(),
            rows,
        }),
    ]
}

fn heat(pair: &PairSummary, fastest_gb_s: f64) -> Heat {
    match pair.gb_s {
        None => Heat::Blank,
        Some(_) if pair.slow => Heat::Slow,
        Some(gb_s) => Heat::OfFastest(gb_s / fastest_gb_s),
    }
}
