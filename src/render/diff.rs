//! `diff`'s changes, one to a line.

use colored::Colorize;

use super::hanging;
use crate::base::words;
use crate::compare::diff::Diff;

pub fn text(diff: &Diff) -> String {
    let line = |change: &crate::compare::Change| {
        let mark = if change.worse {
            "worse   ".red().bold()
        } else {
            "changed ".normal()
        };
        hanging(
            &format!("{mark} "),
            &format!("{}: {} -> {}", change.what, change.before, change.after),
        )
    };
    let summary = match (
        diff.changes.len(),
        diff.changes.iter().filter(|change| change.worse).count(),
    ) {
        (0, _) => "No change in what both sides recorded.".into(),
        (all, worse) => format!("{}, {worse} for the worse.", words::counted(all, "change")),
    };
    diff.changes
        .iter()
        .map(line)
        .chain([summary, "\n".into()])
        .collect()
}
