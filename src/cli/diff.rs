use std::path::PathBuf;

use crate::compare::diff::Diff;
use crate::live::probe::Scope;
use crate::render;
use anyhow::Result;

use super::output::Formatted;
use super::source::{Live, diagnosis_at};

#[derive(clap::Args)]
pub struct Arguments {
    /// Any input, or the output of `doctor --format json`
    old: PathBuf,
    /// The same [default: this machine]
    #[arg(conflicts_with = "sysroot")]
    new: Option<PathBuf>,
    /// Run no copies on this machine. There are none anyway if OLD has no rates
    #[arg(long)]
    no_probe: bool,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    live: Live,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let old = diagnosis_at(&arguments.old)?;
    let new = match &arguments.new {
        Some(path) => diagnosis_at(path)?,
        None => {
            let probes = (!arguments.no_probe && old.measured_gpus() > 0).then(Default::default);
            crate::diagnosis::diagnose(
                &arguments.live.machine(Scope {
                    probes,
                    ..Scope::default()
                })?,
                &crate::checks::Options::default(),
            )
        }
    };
    let diff = Diff::new(&old, &new);
    arguments
        .output
        .print(&diff, || render::diff::text(&diff))?;
    Ok(diff.is_worse().into())
}
