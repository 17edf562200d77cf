use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::diagnosis_args::{Diagnosed, DiagnosisArgs};
use super::health;
use super::output::Output;
use crate::diagnosis::Health;
use crate::input::Privacy;
use crate::render;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE if it exists. A .prom file is replaced without this
    #[arg(long, requires = "output")]
    force: bool,
    /// For a scheduler: one line within 50 s, no probes or job rules, and exit 2 only for a proven
    /// hardware error
    #[arg(long, conflicts_with_all = ["deep", "jobs", "include_busy", "output"])]
    health: bool,
    #[command(flatten)]
    diagnosis: DiagnosisArgs,
}

impl Arguments {
    /// node_exporter reads one file, which each run on a timer must replace.
    fn writes_textfile(&self) -> bool {
        let ending = self.output.as_deref().and_then(Path::extension);
        self.format == Format::Prometheus && ending.is_some_and(|ending| ending == "prom")
    }
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let may_replace = arguments.force || arguments.writes_textfile();
    let output = Output::new(arguments.output.as_deref(), may_replace)?;

    let Diagnosed { machine, diagnosis } = if arguments.health {
        health::diagnose_in_time(&arguments.diagnosis)?
    } else {
        let scope = arguments.diagnosis.scope();
        arguments.diagnosis.diagnose(scope, Privacy::Named)?
    };
    let health = arguments.health.then(|| Health::of(&machine, &diagnosis));
    output.write(match arguments.format {
        Format::Text => match &health {
            Some(health) => render::doctor::health(health, &diagnosis),
            None => render::doctor::text(&machine, &diagnosis),
        },
        Format::Json => render::json(&diagnosis),
        Format::Prometheus => render::prometheus::text(&diagnosis, jiff::Timestamp::now()),
    })?;

    Ok(match &health {
        Some(health) => health::exit_code(health),
        None => diagnosis.verdict.exit_code(),
    })
}
