//! Finds a JSON document in a text, by its first key.

use anyhow::Result;

use super::document::Document;
use super::lines::Line;
use super::reader::{Context, Outcome, Reader, Step};
use crate::input::section::Facts;

pub(super) type ReadJson = fn(Document, &mut Context, &mut Facts) -> Result<Outcome>;

pub(super) struct JsonReader {
    document: Document,
    open_braces: i64,
    read: ReadJson,
}

impl JsonReader {
    pub(super) fn start(
        first_keys: &[&str],
        read: ReadJson,
        line: &Line,
        context: &Context,
    ) -> Option<Box<dyn Reader>> {
        let members = match context.lone_brace {
            Some(_) => line.text,
            None => line.text.strip_prefix('{')?.trim_start(),
        };
        let (key, _) = members.strip_prefix('"')?.split_once('"')?;
        if !first_keys.contains(&key) {
            return None;
        }
        let mut reader = Self {
            document: Document::new(&context.file),
            open_braces: 0,
            read,
        };
        if let Some(number) = context.lone_brace {
            reader.document.push("{", number).ok()?;
            reader.open_braces = 1;
        }
        Some(Box::new(reader))
    }
}

impl Reader for JsonReader {
    fn read(&mut self, line: &Line, _: &Context, _: &mut Facts) -> Result<Step> {
        self.document.push(line.text, line.number)?;
        self.open_braces += braces_opened(line.text);
        Ok(if self.open_braces > 0 {
            Step::Taken
        } else {
            Step::Last
        })
    }

    fn finish(self: Box<Self>, context: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        (self.read)(self.document, context, facts)
    }
}

/// How many more braces a line opens than it closes. JSON's strings never span lines.
fn braces_opened(text: &str) -> i64 {
    let mut opened = 0;
    let mut in_string = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'"' => in_string = !in_string,
            b'{' if !in_string => opened += 1,
            b'}' if !in_string => opened -= 1,
            _ => {}
        }
    }
    opened
}
