//! Reads other tools' output from a text that may hold several between prose, prompts and fences.
//!
//! `scanner` cuts the text into sections. To add a format, write its reader in `tools`, and give it
//! an entry in `formats`.

mod command;
mod document;
mod formats;
mod json;
mod leftovers;
pub(crate) mod lines;
mod prompt;
mod reader;
mod run;
mod scanner;
mod tools;
mod values;
mod xml;

pub(super) use formats::formats_in_words;
pub(super) use reader::Era;
pub(super) use scanner::read;
pub(crate) use tools::kernel_log;
