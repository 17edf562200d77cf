//! Text that is safe to print.

use std::{fmt, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line of text from a machine or a user. It cannot hold anything that a terminal would act on.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "String")]
#[schemars(inline)]
pub struct Text(String);

const MOST_CHARS: usize = 2000;

/// What firmware and tools print in place of a value.
const PLACEHOLDERS: &[&str] = &[
    Text::ANONYMIZED,
    "",
    "0",
    "n/a",
    "none",
    "(none)",
    "unknown",
    "not specified",
    "default string",
    "to be filled by o.e.m.",
    "system product name",
    "system serial number",
    "system manufacturer",
];

impl Text {
    /// What stands in a capture in place of a name or serial number.
    pub(crate) const ANONYMIZED: &str = "anonymized";

    /// Trims the text, cuts it if it is very long, and replaces what a terminal would act on.
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        // Nearly all text is plain, and copying it is far quicker than decoding it.
        if text.len() <= MOST_CHARS && text.bytes().all(is_printable_ascii) {
            return Self(text.to_owned());
        }
        Self(text.chars().take(MOST_CHARS).map(made_inert).collect())
    }

    /// `None` for a placeholder, such as "N/A".
    pub(crate) fn known(text: &str) -> Option<Self> {
        if is_placeholder(text.trim()) {
            return None;
        }
        Some(Self::new(text))
    }
}

fn is_printable_ascii(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn is_placeholder(text: &str) -> bool {
    PLACEHOLDERS
        .iter()
        .any(|placeholder| text.eq_ignore_ascii_case(placeholder))
}

fn made_inert(character: char) -> char {
    let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
    // Unicode's directional marks, embeddings, overrides and isolates.
    let reorders_line = matches!(
        character,
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    if character.is_control() || breaks_line || reorders_line {
        char::REPLACEMENT_CHARACTER
    } else {
        character
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_replaced() {
        let text = Text::new("a\x1b[2J\nb\u{202e}");
        assert_eq!(&*text, "a\u{fffd}[2J\u{fffd}b\u{fffd}");
    }

    #[test]
    fn json_is_no_way_around_that() {
        let text: Text = serde_json::from_str(r#""a\u009bb""#).unwrap();
        assert_eq!(&*text, "a\u{fffd}b");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        for character in ["a", "é"] {
            let text = Text::new(&character.repeat(MOST_CHARS + 1));
            assert_eq!(&*text, character.repeat(MOST_CHARS));
        }
    }

    #[test]
    fn only_a_whole_placeholder_is_unknown() {
        assert_eq!(Text::known(" To Be Filled By O.E.M.\n"), None);
        assert_eq!(Text::known("  "), None);
        assert_eq!(Text::known("0123"), Some(Text::new("0123")));
    }
}
