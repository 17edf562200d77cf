//! A diagnosis for people and for programs.

use crate::diagnosis::Diagnosis;
use crate::machine::Machine;
use crate::render;
use crate::render::report::{self, Report, Subject};

/// As `gputopo doctor` prints it.
pub fn text(machine: &Machine, diagnosis: &Diagnosis) -> String {
    render::doctor::text(machine, diagnosis)
}

/// As docs/schema.json describes it.
pub fn json(diagnosis: &Diagnosis) -> String {
    render::json(diagnosis)
}

/// The report for a vendor, as one page that needs no network or script.
pub fn html(machine: &Machine, diagnosis: &Diagnosis) -> String {
    report::html::page(&Report::new(Subject { machine, diagnosis }, None))
}

/// The same report, for a ticket.
pub fn markdown(machine: &Machine, diagnosis: &Diagnosis) -> String {
    report::markdown::page(&Report::new(Subject { machine, diagnosis }, None))
}
