//! Turns results into text and pages. One file for each output; none of them prints or judges.

// Outputs
pub mod diff;
pub mod doctor;
pub mod dot;
pub mod explain;
pub mod fleet;
pub mod matrix;
pub mod path;
pub mod probe;
pub mod prometheus;
pub mod report;
pub mod svg;
pub mod tree;

// What they share
mod canvas;
mod diagram;
mod part;
mod phrases;
mod table;
mod tally;
mod terminal;

use phrases::{headline, or_dash};
use terminal::{by_severity, by_verdict, hanging};

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}
