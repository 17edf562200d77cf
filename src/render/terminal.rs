//! Wrapping and colour for a terminal.

use colored::{ColoredString, Colorize};
use textwrap::WordSplitter;
use textwrap::core::display_width;

use crate::checks::{Severity, Verdict};

const WIDTH_COLUMNS: usize = 110;

/// Wraps prose under a label, so that later lines start below the first word.
pub(super) fn hanging(label: &str, text: &str) -> String {
    let indent = " ".repeat(display_width(label));
    // An address, a file name or a flag must stay whole to be copied.
    let options = textwrap::Options::new(WIDTH_COLUMNS)
        .initial_indent(label)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

pub(super) fn by_severity(severity: Severity, text: &str) -> ColoredString {
    match severity {
        Severity::Error => text.red().bold(),
        Severity::Warning => text.yellow().bold(),
        Severity::Note => text.cyan(),
    }
}

pub(super) fn by_verdict(verdict: Verdict, text: &str) -> ColoredString {
    match verdict {
        Verdict::Pass => text.green().bold(),
        Verdict::Fail => text.red().bold(),
        Verdict::Warn | Verdict::Inconclusive => text.yellow().bold(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_does_not_fit_goes_whole_below_the_first() {
        let first = "a".repeat(WIDTH_COLUMNS - 12);
        assert_eq!(
            hanging("fix: ", &format!("{first} --no-probe")),
            format!("fix: {first}\n     --no-probe\n")
        );
    }
}
