//! Finds lines that look like a tool's output, among those that no reader took.

use std::ops::RangeInclusive;

use super::lines::Line;
use super::stamp;
use crate::evidence::Origin;
use crate::input::section::{Extent, Omission};

pub(super) const UNKNOWN_OUTPUT: Omission =
    Omission::unused("it looks like a tool's output, in a form that gputopo does not read");

/// Where nothing announces output, it takes this many such lines in a row.
const TABLE_LINES: usize = 3;

/// The lines since the last that a reader took, or since the last prompt or fence.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Whether a command or a fence came just before.
    is_expected: bool,
    /// From the first line that looks like output to the last.
    any: Option<RangeInclusive<u64>>,
    /// The same for those in tables and logs, which need no announcing.
    evident: Option<RangeInclusive<u64>>,
    streak_start: u64,
    streak: usize,
}

impl Leftovers {
    pub(super) fn expect_output(&mut self) {
        self.is_expected = true;
    }

    /// The expected output has come, and a line or two before it are its banner.
    pub(super) fn output_starts(&mut self) {
        self.is_expected = false;
    }

    pub(super) fn add(&mut self, line: &Line) {
        let is_evident = stamp::after_brackets(line.text).is_some() || states_a_rate(line.lower);
        if !is_evident && (is_prose(line.text) || is_preamble(line.text)) {
            self.streak = 0;
            return;
        }
        if self.streak == 0 {
            self.streak_start = line.number;
        }
        self.streak += 1;
        extend(&mut self.any, line.number..=line.number);
        if self.streak >= TABLE_LINES || is_evident {
            extend(&mut self.evident, self.streak_start..=line.number);
        }
    }

    pub(super) fn forget(&mut self) {
        *self = Self::default();
    }

    /// The lines to report, if any. It then starts afresh.
    pub(super) fn take(&mut self, file: &Origin) -> Option<Extent> {
        let seen = std::mem::take(self);
        let lines = if seen.is_expected {
            seen.any
        } else {
            seen.evident
        }?;
        Some(Extent::lines(file, *lines.start(), *lines.end()))
    }
}

fn extend(range: &mut Option<RangeInclusive<u64>>, more: RangeInclusive<u64>) {
    let first = range.as_ref().unwrap_or(&more).start();
    *range = Some(*first..=*more.end());
}

/// As in `Copy between GPU0 and GPU1: 24.36GB/s`.
fn states_a_rate(text: &str) -> bool {
    text.ends_with("gb/s") && text.contains(": ")
}

/// An XML declaration or comment, or a program that a script names before it runs it.
fn is_preamble(text: &str) -> bool {
    const STARTS: [&str; 6] = ["<?", "<!", "/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/"];
    STARTS.iter().any(|start| text.starts_with(start))
}

/// Prose is mostly words, and starts with one or ends like a sentence.
pub(crate) fn is_prose(text: &str) -> bool {
    const LONGEST_FIELD_WORDS: usize = 5;
    // A heading, or an item of a list.
    let text = text.trim_start_matches(['#', '*', '-', ' ']);
    let count = text.split(' ').count();
    let plain = text.split(' ').filter(|word| is_word(word)).count();
    if 2 * plain < count {
        return false;
    }
    if text.ends_with(['.', '?', '!', ':']) {
        return true;
    }
    let is_field = count <= LONGEST_FIELD_WORDS && text.contains(": ");
    !is_field && text.split(' ').next().is_some_and(is_word)
}

fn is_word(word: &str) -> bool {
    let word = word.trim_matches(['.', ',', ';', ':', '?', '!', '(', ')', '"', '*', '`']);
    word.starts_with(char::is_alphabetic)
        && word.chars().all(|c| c.is_alphabetic() || "'’-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_told_from_output() {
        for prose in [
            "Thanks",
            "An hour later:",
            "It gets 12 GB/s",
            "H100s are slow here.",
            "## What I tried",
            "- reseated the card",
        ] {
            assert!(is_prose(prose), "{prose}");
        }
        for output in [
            "State: Active",
            "Link 0: 25 GB/s",
            "+-------+",
            "0, NVIDIA L40S, 1, 4, 16",
            "node3:4410:4471 [0] NCCL INFO Using network IB",
        ] {
            assert!(!is_prose(output), "{output}");
        }
    }
}
