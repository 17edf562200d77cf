//! The lines that make up nearly all of a large dump. They have no prefix and are no prompt, so they
//! can skip the search for those.

use super::lines::Line;
use super::raw_lines::RawLine;

/// A row of lspci's hex dump just as it was printed, which needs no tidying either.
pub(super) fn hex_row<'a>(raw: &RawLine<'a>) -> Option<Line<'a>> {
    const CELLS_BYTES: usize = 16 * " 00".len();
    let (offset, cells) = raw.text.as_bytes().split_last_chunk::<CELLS_BYTES>()?;
    if !matches!(offset, [_, b'0', b':'] | [_, _, b'0', b':']) {
        return None;
    }
    // Unlike `all`, this has no early exit, and so compiles to vector code.
    let is_hex = cells.iter().fold(true, |so_far, byte| {
        so_far & matches!(byte, b' ' | b'0'..=b'9' | b'a'..=b'f')
    });
    is_hex.then_some(Line {
        text: raw.text,
        lower: raw.text,
        number: raw.number,
        may_be_cut: raw.may_be_cut,
        is_nested: false,
    })
}

pub(super) fn is_whole_tag(raw: &RawLine) -> bool {
    raw.text.ends_with('>') && raw.text.trim_ascii_start().starts_with('<')
}
