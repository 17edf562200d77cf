//! What differs from a healthy sibling.

use super::document::{Block, Row, Table};
use crate::compare::diff::Diff;
use crate::diagnosis::Diagnosis;
use crate::machine::Machine;
use crate::render::phrases::headline;
use crate::render::table::row;

pub(super) fn blocks(
    good_machine: &Machine,
    good: &Diagnosis,
    diagnosis: &Diagnosis,
) -> Vec<Block> {
    let mut table = Table::new(&["What", "Baseline", "This machine"]);
    for change in Diff::new(good, diagnosis).changes {
        if !change.is_serial_number() {
            table.rows.push(Row {
                cells: row([&change.what, &change.before, &change.after]),
                is_marked: change.worse,
            });
        }
    }

    let lead = format!(
        "The baseline ({}) has the verdict {}.",
        headline(good_machine),
        good.verdict.name()
    );
    match table.into_block() {
        Some(table) => vec![Block::Paragraph(lead), table],
        None => vec![Block::Paragraph(
            lead + " Nothing that both recorded differs.",
        )],
    }
}
