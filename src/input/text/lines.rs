//! Turns bytes into lines as they were before somebody pasted, quoted or saved them.

use std::io::{ErrorKind, Read};

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::base::limits;

const BUFFER_BYTES: usize = 16 << 10;

/// A line with no quote marks, indentation or escape codes, and with single spaces.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub text: &'a str,
    /// The same in lower case, byte for byte. Readers match on this.
    pub lower: &'a str,
    pub number: u64,
    /// The text ends in this line, with no line end.
    pub may_be_cut: bool,
}

impl<'a> Line<'a> {
    /// A part of `lower` in its original case. Of two like parts, it is the last.
    pub(crate) fn cased(&self, part: &str) -> &'a str {
        let start = match self.lower.strip_suffix(part) {
            Some(before) => Some(before.len()),
            None => self.lower.rfind(part),
        };
        start.map_or("", |start| &self.text[start..start + part.len()])
    }

    /// What follows a prefix, in lower case.
    pub(crate) fn after(&self, prefix: &str) -> Option<&'a str> {
        self.lower.strip_prefix(prefix).map(str::trim_start)
    }

    /// Splits `key : value`, in lower case.
    pub(crate) fn key_and_value(&self) -> Option<(&'a str, &'a str)> {
        let (key, value) = self.lower.split_once(':')?;
        Some((key.trim_ascii_end(), value.trim_ascii_start()))
    }

    /// The line from this byte on.
    pub(crate) fn tail(&self, start: usize) -> Self {
        Self {
            text: &self.text[start..],
            lower: &self.lower[start..],
            ..*self
        }
    }
}

/// Room for tidying one line at a time.
#[derive(Default)]
pub(crate) struct Tidier {
    text: String,
    lower: String,
}

impl Tidier {
    pub(crate) fn line<'a>(&'a mut self, raw: &'a str, number: u64) -> Line<'a> {
        let mut text = raw.trim_ascii();
        let is_printable = is_printable(text);
        if !is_printable || text.contains("  ") {
            if is_printable {
                squeeze_spaces(text, &mut self.text);
            } else {
                squeeze_spaces(&undressed(text), &mut self.text);
            }
            text = &self.text;
        }
        // An indented ">" that stands alone closes an XML tag, and is no quote mark.
        let is_indented = raw.starts_with([' ', '\t']);
        if text.starts_with("> ") || (text.starts_with('>') && !is_indented) {
            text = text.trim_start_matches(['>', ' ']);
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

fn is_printable(text: &str) -> bool {
    // Unlike `all`, this has no early exit, and so compiles to vector code.
    text.bytes()
        .fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~'))
}

fn squeeze_spaces(text: &str, into: &mut String) {
    into.clear();
    for word in text.split_ascii_whitespace() {
        into.push_str(word);
        into.push(' ');
    }
    into.pop();
}

/// Without a terminal's escape codes, and with a word processor's characters made plain.
fn undressed(text: &str) -> String {
    const ESCAPE: char = '\x1b';
    const BELL: char = '\x07';
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            ' '..='~' => plain.push(c),
            // A colour, which ends at a letter.
            ESCAPE if chars.as_str().starts_with('[') => {
                chars.find(char::is_ascii_alphabetic);
            }
            // A window's title.
            ESCAPE if chars.as_str().starts_with(']') => {
                chars.find(|&c| c == BELL || c == '\\');
            }
            '\u{2010}'..='\u{2013}' => plain.push('-'),
            '\u{201c}' | '\u{201d}' => plain.push('"'),
            // U+FFFD is what a Latin-1 no-break space decodes to.
            '\u{feff}' | '\u{200b}' | '\u{fffd}' => plain.push(' '),
            _ if c.is_whitespace() || c.is_control() => plain.push(' '),
            _ => plain.push(c),
        }
    }
    plain
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Whole,
    /// Only a compressed text can be seen to break off.
    CutShort,
}

/// Visits each line that is not blank, holding only a buffer's worth at a time.
pub(crate) fn each(stream: impl Read, visit: impl FnMut(Line) -> Result<()>) -> Result<Ending> {
    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream);
    let mut splitter = Splitter {
        visit,
        tidier: Tidier::default(),
        number: 1,
        after_return: false,
    };
    let mut pending = Vec::with_capacity(2 * BUFFER_BYTES);
    loop {
        let held = pending.len();
        limits::within(held, limits::LINE_BYTES, "bytes in a line")?;
        let outcome = decoded
            .by_ref()
            .take(BUFFER_BYTES as u64)
            .read_to_end(&mut pending);
        if let Some(last_end) = memchr::memrchr2(b'\n', b'\r', &pending[held..]) {
            let whole_lines = ..=held + last_end;
            splitter.split(&pending[whole_lines])?;
            pending.drain(whole_lines);
        }
        match outcome {
            Ok(0) => {
                splitter.visit_unended(&pending)?;
                return Ok(Ending::Whole);
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(Ending::CutShort),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Counts lines that end in CR, LF or both.
struct Splitter<F> {
    visit: F,
    tidier: Tidier,
    number: u64,
    after_return: bool,
}

impl<F: FnMut(Line) -> Result<()>> Splitter<F> {
    fn split(&mut self, bytes: &[u8]) -> Result<()> {
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()) {
            let line = self.tidier.line(&text[start..end], self.number);
            if !line.text.is_empty() {
                (self.visit)(line)?;
            }
            let is_return = text.as_bytes()[end] == b'\r';
            let completes_crlf = self.after_return && !is_return && start == end;
            if !completes_crlf {
                self.number += 1;
            }
            self.after_return = is_return;
            start = end + 1;
        }
        Ok(())
    }

    fn visit_unended(&mut self, bytes: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(bytes);
        let line = self.tidier.line(&text, self.number);
        if line.text.is_empty() {
            return Ok(());
        }
        (self.visit)(Line {
            may_be_cut: true,
            ..line
        })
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
