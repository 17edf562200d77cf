//! Standard output, files and progress.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use crate::disk::atomic::Destination;
use anyhow::{Context, Result};
use clap::{ColorChoice, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Formatted {
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Formatted {
    pub fn print(
        &self,
        result: &impl serde::Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        print(if self.format == Format::Json {
            crate::render::json(result)
        } else {
            text()
        })
        .map(drop)
    }
}

/// Left to itself, `colored` honours `NO_COLOR` and colours only a terminal.
pub fn choose_colour(choice: ColorChoice) {
    if choice != ColorChoice::Auto {
        colored::control::set_override(choice == ColorChoice::Always);
    }
}

/// Returns whether anyone is still reading. A closed pipe is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true).context("standard output"),
    }
}

pub fn tell(line: &str) {
    _ = writeln!(std::io::stderr(), "{line}");
}

/// A file that was checked before the work began, or standard output.
pub struct Output(Option<Destination>);

impl Output {
    pub fn new(path: Option<&Path>, overwrite: bool) -> Result<Self> {
        let destination = path
            .filter(|&path| path != Path::new("-"))
            .map(|path| Destination::new(path, overwrite))
            .transpose()?;
        if destination.is_some() {
            colored::control::set_override(false);
        }
        Ok(Self(destination))
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_none() && std::io::stdout().is_terminal()
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.as_ref().map_or_else(
            || print(&bytes).map(drop),
            |file| file.write(bytes.as_ref()),
        )
    }
}

/// Runs `work` with a spinner on standard error, if that is a terminal.
pub fn with_progress<T>(work: impl FnOnce(crate::live::probe::Progress) -> T) -> T {
    let spinner = OnceLock::new();
    let start = || {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(100));
        spinner
    };
    let is_shown = std::io::stderr().is_terminal();
    let result = work(&|message| {
        if is_shown {
            spinner.get_or_init(start).set_message(message.to_owned());
        }
    });
    spinner
        .get()
        .into_iter()
        .for_each(ProgressBar::finish_and_clear);
    result
}
