//! Joins lines that a mailer or a terminal has wrapped.
//!
//! No width is known, so the longest line nearby stands for it. Every text has a longest line, so a
//! break is undone only where the line is full, the next does not look like the start of one, and
//! there is more evidence than that.

mod breaks;
mod line_shape;

use std::ops::Range;

use anyhow::Result;

use super::raw_lines::RawLine;
use breaks::{Breaks, WIDTHS, Width};
use line_shape::{columns, is_blank, is_cut_branch, starts_line};

/// A text is judged in windows of about this many lines, so that a log is never held whole.
const WINDOW_LINES: usize = 200;

/// Holds lines until they can be judged.
#[derive(Default)]
pub(super) struct Unwrapper {
    text: String,
    lines: Vec<HeldLine>,
    /// The longest line since the last fence, which earlier windows may have had.
    width: Width,
    joined: String,
}

struct HeldLine {
    range: Range<usize>,
    number: u64,
    may_be_cut: bool,
}

impl Unwrapper {
    /// Passes on, in order, whatever lines are now known to be whole. Blank ones are dropped.
    pub(super) fn push(
        &mut self,
        line: RawLine,
        visit: &mut impl FnMut(RawLine) -> Result<()>,
    ) -> Result<()> {
        // What is in a fence was wrapped by something else than the prose around it, or not at all.
        if line.text.starts_with("```") || line.text.len() >= WIDTHS.end {
            self.flush(visit)?;
            self.width = Width::default();
            return visit(line);
        }
        let held = self.lines.len();
        if held >= 2 * WINDOW_LINES || (held >= WINDOW_LINES && starts_line(line.text)) {
            self.flush(visit)?;
        }
        let start = self.text.len();
        self.text.push_str(line.text);
        self.lines.push(HeldLine {
            range: start..self.text.len(),
            number: line.number,
            may_be_cut: line.may_be_cut,
        });
        Ok(())
    }

    /// Whether a flush now would part no line from the evidence that it was wrapped.
    pub(super) fn can_pause(&self) -> bool {
        self.lines.is_empty() || self.lines.len() >= WINDOW_LINES
    }

    pub(super) fn flush(&mut self, visit: &mut impl FnMut(RawLine) -> Result<()>) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let held = self.lines.iter();
        let lines: Vec<&str> = held.map(|line| &self.text[line.range.clone()]).collect();
        self.width.widen_to(&lines);
        let breaks = Breaks::find(&lines, self.width);

        let mut first_number = None;
        for (index, (held, &line)) in self.lines.iter().zip(&lines).enumerate() {
            if breaks.after.contains(&index) {
                first_number.get_or_insert(held.number);
                self.joined.push_str(line);
                let is_within_word = breaks.is_at_column || is_cut_branch(line, lines[index + 1]);
                // A copy from a terminal drops a space in the last column.
                if !is_within_word || columns(line) < self.width.columns {
                    self.joined.push(' ');
                }
                continue;
            }
            let mut text = line;
            if first_number.is_some() {
                self.joined.push_str(line);
                text = &self.joined;
            }
            if !is_blank(text) {
                visit(RawLine {
                    text,
                    number: first_number.take().unwrap_or(held.number),
                    may_be_cut: held.may_be_cut,
                })?;
            }
            self.joined.clear();
        }
        self.text.clear();
        self.lines.clear();
        Ok(())
    }
}
