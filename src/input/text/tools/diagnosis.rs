//! The JSON that `doctor` saved. It is kept as it is, for `diff` and `fleet`.

use anyhow::Result;

use crate::input::section::Facts;
use crate::input::text::document::Document;
use crate::input::text::reader::{Context, Outcome};

/// As it is written, and with its keys sorted.
pub(crate) const FIRST_KEYS: &[&str] = &["schema", "assumptions"];

pub(crate) fn read(document: Document, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
    // The JSON of other commands starts the same way.
    if !document.text.contains("\"verdict\"") {
        return Ok(Outcome::Nothing);
    }
    Ok(Outcome::Diagnosis(document.text))
}
