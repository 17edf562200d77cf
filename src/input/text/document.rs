//! The lines of an XML or JSON document, which has to be parsed whole.

use crate::base::limits::{self, Exceeded};
use crate::evidence::Origin;

pub(super) struct Document {
    pub text: String,
    file: Origin,
    lines: Vec<LineStart>,
}

struct LineStart {
    offset: usize,
    number: u64,
}

impl Document {
    pub(super) fn new(file: &Origin) -> Self {
        Self {
            text: String::new(),
            file: file.clone(),
            lines: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, text: &str, number: u64) -> Result<(), Exceeded> {
        let offset = self.text.len();
        limits::within(
            offset + text.len(),
            limits::DOCUMENT_BYTES,
            "bytes in a document",
        )?;
        limits::within(
            self.lines.len() as u64,
            limits::ENTRIES,
            "lines in a document",
        )?;
        self.lines.push(LineStart { offset, number });
        self.text.push_str(text);
        self.text.push('\n');
        Ok(())
    }

    /// The line that this byte of the text is from.
    pub(super) fn cite(&self, offset: usize) -> Origin {
        let started = self.lines.partition_point(|line| line.offset <= offset);
        let line = self.lines[..started].last();
        self.file.at_line(line.map_or(1, |line| line.number))
    }
}
