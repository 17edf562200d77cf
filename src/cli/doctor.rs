use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::Text;
use crate::checks::Options;
use crate::checks::Verdict;
use crate::diagnosis::Diagnosis;
use crate::live::probe::Scope;
use crate::machine::Machine;
use crate::policy::{ExpectedGpus, ExpectedNics, Policy};
use crate::render;
use anyhow::{Context, Result};
use clap::ValueEnum;

use super::output::{self, Output};
use super::source::{Probing, Source};

const SITE_POLICY: &str = "/etc/gputopo/policy.toml";
/// A little under the five seconds that schedulers are promised.
const HEALTH_DEADLINE: Duration = Duration::from_millis(4800);
const HEALTH_DRIVER_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE if it exists. A .prom file is replaced without this
    #[arg(long, requires = "output")]
    force: bool,
    /// For a scheduler: one line within 5 s, no probes or job rules, and exit 2 only for a proven hardware error
    #[arg(long, conflicts_with_all = ["deep", "jobs", "include_busy", "output"])]
    health: bool,
    #[command(flatten)]
    examination: Examination,
}

// All that decides a diagnosis; `report` takes the same. As a doc comment, clap would print this.
#[derive(clap::Args)]
pub struct Examination {
    /// Also judge where running GPU processes have their CPUs and pages
    #[arg(long)]
    jobs: bool,
    /// Fail unless the machine has N GPUs
    #[arg(long, value_name = "N")]
    expect_gpus: Option<usize>,
    /// Fail unless the machine has N fast NICs, counted by PCI function
    #[arg(long, value_name = "N")]
    expect_nics: Option<usize>,
    /// The expected machine and the accepted findings [default, for this machine: /etc/gputopo/policy.toml if it exists]
    #[arg(long, value_name = "FILE", env = "GPUTOPO_POLICY")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    probing: Probing,
}

impl Examination {
    fn policy(&self) -> Result<Policy> {
        let site =
            Some(Path::new(SITE_POLICY)).filter(|path| self.source.is_live() && path.exists());
        let mut policy = self
            .policy
            .as_deref()
            .or(site)
            .map(read_policy)
            .transpose()?
            .unwrap_or_default();
        policy
            .gpus
            .extend(self.expect_gpus.map(|count| ExpectedGpus {
                count: Some(count),
                ..ExpectedGpus::default()
            }));
        policy
            .nics
            .extend(self.expect_nics.map(|count| ExpectedNics {
                count: Some(count),
                ..ExpectedNics::default()
            }));
        Ok(policy)
    }

    pub fn run(
        &self,
        anonymous: bool,
        adjust: impl FnOnce(&mut Scope),
    ) -> Result<(Machine, Diagnosis)> {
        let mut options = Options {
            policy: self.policy()?,
            jobs: self.jobs,
            chosen: None,
        };
        let mut scope = Scope {
            processes: self.jobs,
            ..self.probing.scope()
        };
        if let Some(probes) = &mut scope.probes {
            let highest = |floor: fn(&ExpectedGpus) -> Option<f64>| {
                options
                    .policy
                    .gpus
                    .iter()
                    .filter_map(floor)
                    .fold(0.0, f64::max)
            };
            probes.min_h2d_gb_s = highest(|gpus| gpus.min_h2d_gb_s);
            probes.min_d2h_gb_s = highest(|gpus| gpus.min_d2h_gb_s);
        }
        adjust(&mut scope);
        let machine = self.source.machine(scope, anonymous)?;
        self.probing.choose(&machine, &mut options)?;
        let diagnosis = crate::diagnosis::diagnose(&machine, &options);
        Ok((machine, diagnosis))
    }
}

fn read_policy(path: &Path) -> Result<Policy> {
    let policy = std::fs::File::open(path)
        .map_err(Into::into)
        .and_then(crate::rules::read_policy);
    policy.with_context(|| path.display().to_string())
}

pub fn health_unknown(why: &str) -> u8 {
    _ = output::print(format!("UNKNOWN: {}\n", Text::new(why)));
    0
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let Arguments {
        format,
        output,
        force,
        health,
        examination,
    } = arguments;
    let is_textfile = format == Format::Prometheus
        && output
            .as_ref()
            .is_some_and(|path| path.extension().is_some_and(|end| end == "prom"));
    let output = Output::new(output.as_deref(), force || is_textfile)?;
    let (done, waiting) = std::sync::mpsc::channel::<()>();
    if health {
        std::thread::spawn(move || {
            if waiting.recv_timeout(HEALTH_DEADLINE)
                == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                std::process::exit(health_unknown("the check did not finish in 5 s").into());
            }
        });
    }
    let (machine, diagnosis) = examination.run(false, |scope| {
        if health {
            *scope = Scope {
                single_try_deadline: Some(HEALTH_DRIVER_DEADLINE),
                ..Scope::default()
            };
        }
    })?;
    drop(done);
    output.write(match format {
        Format::Text if health => render::doctor::health(&diagnosis),
        Format::Text => render::doctor::text(&machine, &diagnosis),
        Format::Json => render::json(&diagnosis),
        Format::Prometheus => render::prometheus::text(&diagnosis, jiff::Timestamp::now()),
    })?;
    let is_drained = diagnosis
        .findings
        .iter()
        .any(|finding| finding.is_proven_hardware_error());
    Ok(if health && !is_drained {
        Verdict::Pass
    } else {
        diagnosis.verdict
    }
    .exit_code())
}
