//! What a capture holds besides system files, in its `gputopo/` folder. docs/captures.md describes each record.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::base::Text;
use crate::evidence::{DriverState, Evidence, GpuRecord, Origin};
use crate::input::text;

pub const FORMAT: u32 = 1;

pub const MANIFEST: &str = "MANIFEST.json";
pub const NVML: &str = "nvml.json";
pub const PROBES: &str = "probes.json";
pub const JOB: &str = "job.json";
pub const PROCESSES: &str = "processes.json";
pub const FIRMWARE: &str = "smbios.json";
pub const KERNEL_LOG: &str = "kernel.log";
pub const NAMES: [&str; 7] = [MANIFEST, NVML, PROBES, JOB, PROCESSES, FIRMWARE, KERNEL_LOG];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u32,
    pub gputopo: Text,
    pub time: Option<Text>,
    pub architecture: Option<Text>,
    pub container: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NvmlAnswers {
    pub driver: DriverState,
    pub gpus: Vec<GpuRecord>,
}

pub fn path(name: &str) -> String {
    format!("gputopo/{name}")
}

impl Snapshot {
    pub fn add_record(&mut self, name: &str, record: &impl Serialize) {
        self.add(
            path(name),
            serde_json::to_vec(record).expect("records have only string keys"),
        );
    }

    pub fn record<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.file(&path(name))?).ok()
    }
}

#[derive(Default)]
pub(super) struct Records {
    has_manifest: bool,
    has_others: bool,
}

impl Records {
    pub fn read(
        &mut self,
        name: &str,
        bytes: &[u8],
        origin: &Origin,
        evidence: &mut Evidence,
    ) -> Result<()> {
        fn parse<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
            serde_json::from_slice(bytes).context("the record is damaged")
        }
        self.has_others |= name != MANIFEST;
        match name {
            MANIFEST => {
                let manifest: Manifest = parse(bytes)?;
                ensure!(
                    manifest.format <= FORMAT,
                    "the capture has format {}, and this gputopo reads up to {FORMAT}: upgrade to {} or later",
                    manifest.format,
                    manifest.gputopo
                );
                ensure!(
                    !self.has_manifest,
                    "it holds several captures; `gputopo fleet` reads those"
                );
                self.has_manifest = true;
                let host = &mut evidence.host;
                (host.time, host.architecture) = (manifest.time, manifest.architecture);
                host.container = Some(manifest.container);
            }
            NVML => {
                let answers: NvmlAnswers = parse(bytes)?;
                crate::base::limits::within(answers.gpus.len(), crate::base::limits::GPUS, "GPUs")?;
                evidence.driver = Some(answers.driver);
                let origin = Origin::named("NVML");
                answers.gpus.into_iter().for_each(|gpu| {
                    evidence.add_gpu(GpuRecord {
                        origin: origin.clone(),
                        ..gpu
                    })
                });
            }
            PROBES => evidence.probes = parse(bytes)?,
            JOB => evidence.job = parse(bytes)?,
            PROCESSES => evidence.processes = parse(bytes)?,
            FIRMWARE => evidence.host.firmware = parse(bytes)?,
            _ => {
                evidence.has_log = true;
                for mut part in text::read(bytes, &Origin::named(KERNEL_LOG), false)
                    .context(origin.file())?
                    .parts
                {
                    part.sources.clear();
                    evidence.absorb(part);
                }
            }
        }
        Ok(())
    }

    pub fn is_capture(&self) -> Result<bool> {
        ensure!(
            self.has_manifest || !self.has_others,
            "the capture has lost its {}",
            path(MANIFEST)
        );
        Ok(self.has_manifest)
    }
}
