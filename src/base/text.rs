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

const LONGEST: usize = 2000;

fn is_active(c: char) -> bool {
    let reorders_or_breaks =
        matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders_or_breaks
}

impl Text {
    /// What stands in a capture in place of a name or serial number.
    pub const ANONYMIZED: &str = "anonymized";

    pub fn new(text: &str) -> Self {
        let text = text.trim();
        if text.len() <= LONGEST && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return Self(text.to_owned());
        }
        Self(
            text.chars()
                .take(LONGEST)
                .map(|c| if is_active(c) { '\u{fffd}' } else { c })
                .collect(),
        )
    }

    /// `None` for the placeholders that firmware and tools print in place of a value.
    pub fn known(text: &str) -> Option<Self> {
        const PLACEHOLDERS: [&str; 13] = [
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
        let text = text.trim();
        (!PLACEHOLDERS
            .iter()
            .any(|placeholder| text.eq_ignore_ascii_case(placeholder)))
        .then(|| Self::new(text))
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
    fn control_and_direction_characters_do_not_survive_any_way_in() {
        assert_eq!(
            &*Text::new("a\x1b[2J\nb\u{202e}"),
            "a\u{fffd}[2J\u{fffd}b\u{fffd}"
        );
        assert_eq!(
            &*serde_json::from_str::<Text>(r#""a\u009bb""#).unwrap(),
            "a\u{fffd}b"
        );
    }
}
