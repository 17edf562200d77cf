use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::SUCCESS;
use super::diagnosis_args::{Diagnosed, DiagnosisArgs};
use super::output::{self, Output};
use super::values;
use crate::base::Text;
use crate::checks::Options;
use crate::diagnosis::diagnose;
use crate::input::Inputs;
use crate::machine::Machine;
use crate::render;
use crate::render::report::{Report, Subject, html, markdown};

/// For each figure: a vendor should see hundreds of samples.
const MEASURING_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Html,
    Md,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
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
    diagnosis: DiagnosisArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    // All that can be wrong with the arguments shows before the probes take their time.
    let format = match arguments.format {
        Some(format) => format,
        None => format_by_name(&arguments.output)?,
    };
    let output = Output::new(Some(&arguments.output), arguments.force)?;
    let baseline = arguments.read_baseline()?;
    let examined = arguments.examine()?;

    let report = Report::new(subject(&examined), baseline.as_ref().map(subject));
    output.write(match format {
        Format::Html => html::page(&report),
        Format::Md => markdown::page(&report),
    })?;
    if !output.is_stdout() {
        let file = Text::new(&arguments.output.to_string_lossy());
        let summary = render::doctor::summary(&examined.diagnosis);
        output::tell(&format!("Wrote {file}. {summary}"));
    }
    Ok(SUCCESS)
}

impl Arguments {
    fn read_baseline(&self) -> Result<Option<Diagnosed>> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        let inputs = Inputs::read(std::slice::from_ref(path), values::privacy(self.anonymize))?;
        let machine = Machine::from_inputs(inputs, None)?;
        let diagnosis = diagnose(&machine, &Options::default());
        Ok(Some(Diagnosed { machine, diagnosis }))
    }

    fn examine(&self) -> Result<Diagnosed> {
        let mut scope = self.diagnosis.scope();
        if let Some(probes) = &mut scope.probes {
            probes.duration = Some(MEASURING_TIME);
        }
        self.diagnosis
            .diagnose(scope, values::privacy(self.anonymize))
    }
}

fn format_by_name(path: &Path) -> Result<Format> {
    if path == Path::new("-") {
        return Ok(Format::Md);
    }
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    match ending.to_str() {
        Some("html" | "htm") => Ok(Format::Html),
        Some("md" | "markdown") => Ok(Format::Md),
        _ => bail!(
            "{}: end the name in .html or .md, or give --format",
            path.display()
        ),
    }
}

fn subject(diagnosed: &Diagnosed) -> Subject<'_> {
    Subject {
        machine: &diagnosed.machine,
        diagnosis: &diagnosed.diagnosis,
    }
}
