//! Finds a JSON document in a text: nvbandwidth's, or a diagnosis that `doctor` saved.

use anyhow::{Context, Result};

use super::document::Held;
use super::{Page, Reader, nvbandwidth};
use crate::input::text::lines::Line;

const NVBANDWIDTH: &str = "\"nvbandwidth\"";
/// The first key of a diagnosis, as written and with its keys sorted.
const DIAGNOSIS: [&str; 2] = ["\"schema\"", "\"assumptions\""];

#[derive(Default)]
pub struct JsonDocument {
    held: Option<Held>,
    depth: i64,
}

fn first_key_is(text: &str, key: &str) -> bool {
    text.trim_start_matches(['{', ' ', '\n']).starts_with(key)
}

fn is_known(text: &str) -> bool {
    DIAGNOSIS
        .iter()
        .chain([&NVBANDWIDTH])
        .any(|key| first_key_is(text, key))
}

/// How many more braces the line opens than it closes. JSON strings never span lines.
fn depth_change(text: &str) -> i64 {
    let (mut change, mut in_string, mut bytes) = (0, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' if !in_string => change += 1,
            b'}' if !in_string => change -= 1,
            _ => {}
        }
    }
    change
}

impl Reader for JsonDocument {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if self
            .held
            .as_ref()
            .is_some_and(|held| held.lines() == 1 && !is_known(&held.text))
            && !is_known(line.text)
        {
            self.held = None;
        }
        if self.held.is_none()
            && (line.text == "{" || line.text.starts_with('{') && is_known(line.text))
        {
            (self.held, self.depth) = (Some(Held::new(page)), 0);
        }
        let Some(held) = &mut self.held else {
            return Ok(false);
        };
        held.push(line.text, line.number)?;
        self.depth += depth_change(line.text);
        if self.depth <= 0 {
            self.end_block(page)?;
        }
        Ok(true)
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        match self.held.take().filter(|held| is_known(&held.text)) {
            Some(held) if first_key_is(&held.text, NVBANDWIDTH) => {
                nvbandwidth::read_json(&held, page)
                    .context("nvbandwidth's JSON is damaged or cut short")?;
            }
            Some(held) if held.text.contains("\"verdict\"") => {
                page.saved_diagnosis = Some(held.text)
            }
            _ => {}
        }
        Ok(())
    }
}
