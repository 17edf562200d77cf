//! Reads other tools' output from a text that may hold several between prose, prompts and fences.
//!
//! What was done to the text on its way is undone once, before any reader:
//!
//! ```text
//! bytes -> raw_lines -> wrapping -> lines -> streams -> a scanner for each -> readers
//! ```
//!
//! To add a format, write its reader in `tools`, and give it an entry in `formats`.

mod banner;
mod command;
mod document;
mod formats;
mod found;
mod grep_numbers;
mod journal;
mod json;
mod leftovers;
pub(crate) mod lines;
mod named_files;
mod prefix;
mod prompt;
mod raw_lines;
mod reader;
mod scanner;
mod stamp;
mod streams;
mod tools;
mod transcript;
mod values;
mod wrapping;
mod xml;

use std::io::Read;

use anyhow::{Context as _, Result, ensure};

use super::section::{Omission, RunCounter};
use crate::evidence::Origin;
use found::Found;
use grep_numbers::GrepNumbers;
pub(super) use leftovers::is_prose;
use lines::{Line, Tidier};
use raw_lines::{Ending, RawLine};
pub(super) use reader::Era;
use streams::Streams;
pub(crate) use tools::kernel_log;
use wrapping::Unwrapper;

const CUT_SHORT: Omission = Omission::broken("the file is cut short; get the whole file");

pub(super) fn read(
    stream: impl Read,
    file: &Origin,
    era: Era,
    runs: &mut RunCounter,
) -> Result<Found> {
    let mut unwrapper = Unwrapper::default();
    let mut tidier = Tidier::default();
    let mut grep_numbers = GrepNumbers::default();
    let mut streams = Streams::new(file, era, runs);
    let mut read_whole_line = |raw: RawLine| {
        let line = Line {
            may_be_cut: raw.may_be_cut,
            ..tidier.line(grep_numbers.strip(raw.text), raw.number)
        };
        streams
            .read(&raw, &line)
            .with_context(|| format!("line {}", raw.number))
    };
    let ending = raw_lines::each(stream, |raw| unwrapper.push(raw, &mut read_whole_line))?;
    unwrapper.flush(&mut read_whole_line)?;

    let mut found = streams.finish()?;
    if ending == Ending::CutShort {
        ensure!(found.has_sections(), "the file is cut short");
        found.unread.add(file.file(), CUT_SHORT);
    }
    Ok(found)
}
