use std::path::PathBuf;
use std::time::Duration;

use crate::base::Text;
use crate::input::Inputs;
use crate::machine::Machine;
use crate::render;
use crate::render::report::{Report, Subject, html, markdown};
use anyhow::{Result, bail};
use clap::ValueEnum;

use super::doctor::Examination;
use super::output::{self, Output};

/// For each figure: a vendor should see hundreds of samples.
const MEASURING_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Html,
    Md,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The .html or .md file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The form of the report [default: by FILE's ending; md on standard output]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    /// Set a healthy sibling beside this machine
    #[arg(long, value_name = "GOOD")]
    baseline: Option<PathBuf>,
    /// Also leave out host names, file names, UUIDs and serial numbers
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    examination: Examination,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (path, is_stdout) = (&arguments.output, arguments.output.as_os_str() == "-");
    let format = match (
        arguments.format,
        path.extension()
            .map(|end| end.to_ascii_lowercase())
            .as_ref()
            .and_then(|end| end.to_str()),
    ) {
        (Some(format), _) => format,
        (_, Some("html" | "htm")) => Format::Html,
        (_, Some("md" | "markdown")) => Format::Md,
        _ if is_stdout => Format::Md,
        _ => bail!(
            "{}: end the name in .html or .md, or give --format",
            path.display()
        ),
    };
    let output = Output::new(Some(path), arguments.force)?;
    let read = |path: PathBuf| {
        anyhow::Ok(Machine::new(
            Inputs::read(&[path], arguments.anonymize)?.into_evidence(None)?,
        ))
    };
    let baseline = arguments.baseline.map(read).transpose()?.map(|good| {
        (
            crate::diagnosis::diagnose(&good, &crate::checks::Options::default()),
            good,
        )
    });
    let (machine, diagnosis) = arguments.examination.run(arguments.anonymize, |scope| {
        scope
            .probes
            .iter_mut()
            .for_each(|probes| probes.duration = Some(MEASURING_TIME));
    })?;

    let baseline = baseline
        .as_ref()
        .map(|(diagnosis, machine)| Subject { machine, diagnosis });
    let report = Report::new(
        Subject {
            machine: &machine,
            diagnosis: &diagnosis,
        },
        baseline,
    );
    output.write(match format {
        Format::Html => html::page(&report),
        Format::Md => markdown::page(&report),
    })?;
    if !is_stdout {
        output::tell(&format!(
            "Wrote {}. {}",
            Text::new(&path.to_string_lossy()),
            render::doctor::summary(&diagnosis)
        ));
    }
    Ok(0)
}
