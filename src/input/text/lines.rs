//! Turns bytes into lines as they were before somebody pasted, quoted or saved them.

use std::io::Read;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::base::limits;

/// Each page of a larger buffer would cost a small file more than it saves a large one.
const BUFFER_BYTES: usize = 16 << 10;

/// A line with no quote marks, indentation or escape codes, and with single spaces.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// The same in lower case, byte for byte. Readers match on this.
    pub lower: &'a str,
    pub number: u64,
    /// The text ends in this line, with no line end.
    pub may_be_cut: bool,
}

impl<'a> Line<'a> {
    /// A slice of `lower` in its original case.
    pub fn cased(&self, part: &str) -> &'a str {
        let start = (part.as_ptr() as usize).wrapping_sub(self.lower.as_ptr() as usize);
        self.text
            .get(start..start.saturating_add(part.len()))
            .unwrap_or_default()
    }

    /// What follows a prefix, in lower case.
    pub fn after(&self, prefix: &str) -> Option<&'a str> {
        self.lower.strip_prefix(prefix).map(str::trim_start)
    }

    /// Splits `key : value`, in lower case.
    pub fn key_and_value(&self) -> Option<(&'a str, &'a str)> {
        let colon = memchr::memchr(b':', self.lower.as_bytes())?;
        Some((
            self.lower[..colon].trim_ascii_end(),
            self.lower[colon + 1..].trim_ascii_start(),
        ))
    }

    pub fn part(&self, part: &'a str) -> Self {
        Self {
            text: self.cased(part),
            lower: part,
            ..*self
        }
    }
}

/// Scratch space for tidying one line at a time.
#[derive(Default)]
pub struct Tidier {
    text: String,
    lower: String,
}

const UNTIDY: u8 = 1;
const HAS_CAPITALS: u8 = 2;

/// Which of the two flags a line earns. Whole blocks, the last one overlapping, compile to vector code.
fn survey(bytes: &[u8]) -> u8 {
    const BLOCK: usize = 16;
    let flags = |byte: u8, next: u8| {
        let is_untidy = !(b' '..=b'~').contains(&byte) | ((byte == b' ') & (next == b' '));
        (u8::from(is_untidy) * UNTIDY) | (u8::from(byte.is_ascii_uppercase()) * HAS_CAPITALS)
    };
    let last = bytes.last().map_or(0, |&byte| flags(byte, 0));
    let Some(last_start) = bytes.len().checked_sub(BLOCK + 1) else {
        return bytes
            .windows(2)
            .fold(last, |found, pair| found | flags(pair[0], pair[1]));
    };
    let mut found = [last; BLOCK];
    for start in (0..last_start.div_ceil(BLOCK) + 1).map(|block| (block * BLOCK).min(last_start)) {
        let window = &bytes[start..start + BLOCK + 1];
        (0..BLOCK).for_each(|at| found[at] |= flags(window[at], window[at + 1]));
    }
    found.into_iter().fold(0, |all, flags| all | flags)
}

/// How far a text goes on in printable words with single spaces, up to the end of a word.
fn tidy_length(bytes: &[u8]) -> usize {
    let is_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_graphic);
    (0..bytes.len())
        .find(|&at| !(is_word(at) || bytes[at] == b' ' && is_word(at + 1)))
        .unwrap_or(bytes.len())
}

fn is_blank(c: char) -> bool {
    // U+FFFD is what a Latin-1 no-break space decodes to.
    c.is_whitespace() || c.is_control() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{fffd}')
}

fn tidy(raw: &str, into: &mut String) {
    into.clear();
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        match c {
            '!'..='~' => {
                let rest = chars.as_str();
                let (tidy, rest) = rest.split_at(tidy_length(rest.as_bytes()));
                into.push(c);
                into.push_str(tidy);
                chars = rest.chars();
            }
            '\x1b' if chars.as_str().starts_with('[') => _ = chars.find(char::is_ascii_alphabetic),
            '\x1b' if chars.as_str().starts_with(']') => {
                _ = chars.find(|&c| c == '\x07' || c == '\\')
            }
            '\u{2010}'..='\u{2013}' => into.push('-'),
            '\u{201c}' | '\u{201d}' => into.push('"'),
            c if !is_blank(c) => into.push(c),
            _ if !into.is_empty() && !into.ends_with(' ') => into.push(' '),
            _ => {}
        }
    }
}

impl Tidier {
    pub fn line<'a>(&'a mut self, raw: &'a str, number: u64) -> Line<'a> {
        let mut text = raw.trim_ascii();
        let flags = survey(text.as_bytes());
        if flags & UNTIDY != 0 {
            tidy(text, &mut self.text);
            text = self.text.trim_ascii_end();
        }
        // An indented ">" that stands alone closes an XML tag, and is no quote mark.
        if text.starts_with('>') && !raw.starts_with([' ', '\t']) || text.starts_with("> ") {
            text = text.trim_start_matches(['>', ' ']);
        }
        if flags & HAS_CAPITALS == 0 {
            return Line {
                text,
                lower: text,
                number,
                may_be_cut: false,
            };
        }
        self.lower.clear();
        self.lower.push_str(text);
        self.lower.make_ascii_lowercase();
        Line {
            text,
            lower: &self.lower,
            number,
            may_be_cut: false,
        }
    }
}

/// Visits each line that is not blank, holding only a buffer's worth at a time.
/// Returns whether the text is whole: a compressed one can be seen to break off.
pub fn each(reader: impl Read, mut visit: impl FnMut(Line) -> Result<()>) -> Result<bool> {
    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader);
    let (mut pending, mut tidier, mut number) =
        (Vec::with_capacity(2 * BUFFER_BYTES), Tidier::default(), 1);
    let mut after_return = false;
    loop {
        let held = pending.len();
        limits::within(held, limits::LINE_BYTES, "bytes in a line")?;
        let (at_end, is_whole) = match decoded
            .by_ref()
            .take(BUFFER_BYTES as u64)
            .read_to_end(&mut pending)
        {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => (true, false),
            other => (other? == 0, true),
        };
        if at_end && is_whole {
            pending.push(b'\n');
        }
        let Some(last) = memchr::memrchr2(b'\n', b'\r', &pending[held..]) else {
            if at_end {
                return Ok(is_whole);
            } else {
                continue;
            }
        };
        let whole = &pending[..=held + last];
        let whole = encoding_rs::UTF_8.decode_without_bom_handling(whole).0;
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', whole.as_bytes()) {
            let is_return = whole.as_bytes()[end] == b'\r';
            if end > start {
                let line = tidier.line(&whole[start..end], number);
                if !line.text.is_empty() {
                    visit(Line {
                        may_be_cut: at_end && is_whole,
                        ..line
                    })?;
                }
            }
            number += u64::from(!(after_return && !is_return && end == start));
            (start, after_return) = (end + 1, is_return);
        }
        if at_end {
            return Ok(is_whole);
        }
        pending.drain(..=held + last);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_keep_their_numbers_and_lose_their_dressing() {
        let mut seen = Vec::new();
        let text = "\u{feff}> > LnkSta:\tSpeed\u{a0} 8GT/s \r\n\r\n\x1b[4mGPU0\x1b[0m\rlast";
        super::each(text.as_bytes(), |line| {
            seen.push(format!("{} {}", line.number, line.text));
            Ok(())
        })
        .unwrap();
        assert_eq!(seen, ["1 LnkSta: Speed 8GT/s", "3 GPU0", "4 last"]);
    }
}
