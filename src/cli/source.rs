//! Where a command's machine comes from: files, or the live system.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::checks::Options;
use crate::diagnosis::{Diagnosis, SCHEMA};
use crate::input::Inputs;
use crate::input::tree::Snapshot;
use crate::live::capture::{Depth, System, privacy};
use crate::live::probe::{self, PeerPairs, ProbeOptions, Scope};
use crate::machine::{Machine, Selector};
use anyhow::{Context, Result, ensure};

use super::{output, values};

#[derive(clap::Args)]
#[command(next_help_heading = "This machine")]
pub struct Live {
    /// Read DIR/sys and DIR/proc, as when the host's are mounted in a container
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// How long one call into the driver may take before it counts as a hang
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = values::duration)]
    timeout: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Probes")]
pub struct Probing {
    /// Run no copies, and make no CUDA context
    #[arg(long, conflicts_with_all = ["deep", "include_busy"])]
    pub no_probe: bool,
    /// Only these GPUs: numbers, addresses or UUIDs
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',')]
    pub gpus: Vec<Selector>,
    /// Accept new hardware: also soak all GPUs and copy between peers. Anything skipped is inconclusive
    #[arg(long)]
    pub deep: bool,
    /// How long --deep soaks
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = values::duration, requires = "deep")]
    soak: Duration,
    /// Probe GPUs that are in use too. It slows their jobs, and the figures are never held against the machine
    #[arg(long)]
    include_busy: bool,
}

#[derive(clap::Args)]
pub struct Source {
    /// Captures, sysfs trees or other tools' output, all of one machine [default: this machine]
    #[arg(value_name = "INPUT", conflicts_with = "sysroot")]
    pub inputs: Vec<PathBuf>,
    /// Where the input shows several hosts, the one to use [default: the first]
    #[arg(long, value_name = "NAME", requires = "inputs")]
    host: Option<String>,
    #[command(flatten)]
    pub live: Live,
}

impl Probing {
    pub fn scope(&self) -> Scope {
        let pairs = if self.deep {
            PeerPairs::All
        } else {
            PeerPairs::None
        };
        let probes = ProbeOptions {
            include_busy: self.include_busy,
            soak: self.deep.then_some(self.soak),
            pairs,
            ..ProbeOptions::default()
        };
        Scope {
            probes: (!self.no_probe).then_some(probes),
            gpus: self.gpus.clone(),
            own_job: true,
            ..Scope::default()
        }
    }

    /// Which GPUs the rules judge.
    pub fn choose(&self, machine: &Machine, options: &mut Options) -> Result<()> {
        let chosen = self
            .gpus
            .iter()
            .map(|selector| Ok(machine.find(machine.gpus(), selector)?.id));
        options.chosen = (!self.gpus.is_empty())
            .then(|| chosen.collect::<Result<_>>())
            .transpose()?;
        Ok(())
    }
}

impl Live {
    pub fn system(&self) -> Result<System> {
        System::open(self.sysroot.as_deref())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn snapshot(&self, scope: Scope, anonymous: bool) -> Result<Snapshot> {
        let (system, deadline) = (
            self.system()?,
            scope.single_try_deadline.unwrap_or(self.timeout),
        );
        let mut snapshot =
            output::with_progress(|progress| probe::inspect(&system, &scope, deadline, progress))?;
        if anonymous {
            privacy::anonymize(&mut snapshot);
        }
        Ok(snapshot)
    }

    pub fn machine(&self, scope: Scope) -> Result<Machine> {
        probe::machine_of(&self.snapshot(scope, false)?)
    }

    /// From sysfs alone, which is quick and wakes no GPU.
    pub fn layout(&self) -> Result<Machine> {
        probe::machine_of(&self.system()?.snapshot(Depth::Layout)?)
    }
}

impl Source {
    pub fn is_live(&self) -> bool {
        self.inputs.is_empty()
    }

    pub fn machine(&self, scope: Scope, anonymous: bool) -> Result<Machine> {
        if self.is_live() {
            return probe::machine_of(&self.live.snapshot(scope, anonymous)?);
        }
        ensure!(
            scope.probes.is_none_or(|probes| probes.soak.is_none()),
            "--deep probes this machine, and takes no input"
        );
        Ok(Machine::new(
            Inputs::read(&self.inputs, anonymous)?.into_evidence(self.host.as_deref())?,
        ))
    }
}

/// One machine's diagnosis from one path, which may hold a diagnosis already.
pub fn diagnosis_at(path: &Path) -> Result<Diagnosis> {
    let mut inputs = Inputs::read(&[path.to_owned()], false)?;
    let read = || match inputs.saved_diagnosis.take() {
        Some(json) => {
            let diagnosis: Diagnosis =
                serde_json::from_str(&json).context("doctor's JSON is damaged or cut short")?;
            ensure!(
                diagnosis.schema <= SCHEMA,
                "doctor's JSON is from a newer gputopo"
            );
            Ok(diagnosis)
        }
        None => Ok(crate::diagnosis::diagnose(
            &Machine::new(inputs.into_evidence(None)?),
            &Options::default(),
        )),
    };
    read().with_context(|| path.display().to_string())
}
