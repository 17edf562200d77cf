//! Measurements alone, one to a row.

use super::table::{columns, row};
use super::{hanging, or_dash};
use crate::base::words;
use crate::diagnosis::{Diagnosis, MeasurementSummary};
use crate::evidence::Company;

pub const HEAD: [&str; 11] = [
    "GPU", "Copy", "Memory", "Node", "Size", "Samples", "Min", "Median", "Max", "µs", "Remark",
];
pub const NUMBERS: [usize; 6] = [4, 5, 6, 7, 8, 9];

fn cells(gpu: u32, figure: &MeasurementSummary) -> Vec<String> {
    let rate = |gb_s: Option<f64>| {
        or_dash(gb_s.map(|gb_s| format!("{gb_s:.*}", if gb_s < 1.0 { 3 } else { 1 })))
    };
    let company = match figure.company {
        Company::Alone => None,
        Company::Uplink => Some("with its uplink's GPUs"),
        Company::All => Some("with all GPUs"),
        Company::Soak => Some("soak"),
    };
    let remarks = [
        company,
        figure.repeated.then_some("repeated"),
        figure.contended.as_deref(),
        figure.source.as_deref(),
    ];
    vec![
        gpu.to_string(),
        figure
            .peer
            .map_or(figure.kind.to_string(), |peer| format!("to GPU {peer}")),
        figure.memory.to_string(),
        or_dash(figure.host_node),
        or_dash(figure.bytes.map(words::size)),
        or_dash(figure.samples),
        rate(figure.min_gb_s),
        rate(Some(figure.gb_s)),
        rate(figure.max_gb_s),
        or_dash(figure.microseconds.map(|time| format!("{time:.1}"))),
        words::joined(remarks.into_iter().flatten(), "; "),
    ]
}

pub fn rows(diagnosis: &Diagnosis) -> Vec<Vec<String>> {
    diagnosis
        .gpus
        .iter()
        .flat_map(|gpu| {
            gpu.measurements
                .iter()
                .map(|figure| cells(gpu.index, figure))
        })
        .collect()
}

/// `diagnosis` holds only the findings and gaps that are about the probes themselves.
pub fn text(diagnosis: &Diagnosis) -> String {
    let figures = rows(diagnosis);
    let mut text = match figures.len() {
        0 => "Nothing was measured.\n".into(),
        _ => {
            columns(&[vec![row(HEAD)], figures].concat(), &NUMBERS)
                + "Rates are GB/s; \"both ways\" is the sum of the two directions.\n"
        }
    };
    text.extend(
        diagnosis
            .findings
            .iter()
            .map(|finding| hanging(&format!("error[{}]: ", finding.rule), &finding.message)),
    );
    text.extend(
        diagnosis
            .unchecked
            .iter()
            .map(|entry| hanging("Not checked: ", &format!("{}: {}.", entry.what, entry.why))),
    );
    text
}
