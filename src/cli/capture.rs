use std::path::PathBuf;

use crate::base::{Text, words};
use crate::live::capture::archive;
use crate::live::probe::{Scope, machine_of};
use crate::render;
use anyhow::{Result, ensure};

use super::output::{self, Output};
use super::source::{Live, Probing};

#[derive(clap::Args)]
pub struct Arguments {
    /// The .tar.gz to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    /// Also leave out the host's name, UUIDs and serial numbers
    #[arg(long)]
    anonymize: bool,
    /// Also record where running GPU processes have their CPUs and pages
    #[arg(long)]
    jobs: bool,
    #[command(flatten)]
    live: Live,
    #[command(flatten)]
    probing: Probing,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let output = Output::new(Some(&arguments.output), arguments.force)?;
    ensure!(
        !output.is_terminal(),
        "a capture is binary: redirect standard output, or name a file"
    );
    let snapshot = arguments.live.snapshot(
        Scope {
            processes: arguments.jobs,
            ..arguments.probing.scope()
        },
        arguments.anonymize,
    )?;
    let bytes = archive::encode(&snapshot)?;
    output.write(&bytes)?;
    if arguments.output.as_os_str() != "-" {
        let summary = render::doctor::summary(&crate::diagnosis::diagnose(
            &machine_of(&snapshot)?,
            &crate::checks::Options::default(),
        ));
        output::tell(&format!(
            "Wrote {} ({}). {summary}",
            Text::new(&arguments.output.to_string_lossy()),
            words::size(bytes.len() as u64)
        ));
    }
    Ok(0)
}
