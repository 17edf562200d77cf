//! What a capture holds besides system files. docs/captures.md describes each record.

use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::base::Text;
use crate::evidence::{DriverState, GpuRecord, LogCoverage, Origin, Probes};
use crate::input::section::Facts;

pub(crate) const FORMAT: u32 = 1;
/// Goes up when rules come to rely on messages that earlier captures left out of their log.
pub(crate) const LOG_REVISION: u32 = 1;

pub(crate) const FOLDER: &str = "gputopo";
pub(crate) const MANIFEST: &str = "MANIFEST.json";
pub(crate) const NVML: &str = "nvml.json";
pub(crate) const PROBES: &str = "probes.json";
pub(crate) const JOB: &str = "job.json";
pub(crate) const PROCESSES: &str = "processes.json";
pub(crate) const FIRMWARE: &str = "smbios.json";
pub(crate) const KERNEL_LOG: &str = "kernel.log";
pub(crate) const NAMES: [&str; 7] = [MANIFEST, NVML, PROBES, JOB, PROCESSES, FIRMWARE, KERNEL_LOG];

/// Where a record lies in a capture.
pub(crate) fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    pub format: u32,
    /// The version that wrote the capture.
    pub gputopo: Text,
    pub time: Option<Text>,
    pub architecture: Option<Text>,
    pub container: bool,
    /// Which messages `KERNEL_LOG` keeps. Captures by gputopo 0.1.0 have none, which reads as 0.
    pub log_revision: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NvmlAnswers {
    pub driver: DriverState,
    pub gpus: Vec<GpuRecord>,
}

#[derive(Debug, Error)]
pub(crate) enum CaptureError {
    #[error("the record is damaged")]
    Damaged(#[from] serde_json::Error),
    #[error(
        "the capture has format {format}, and this gputopo reads up to {}: \
         upgrade to {version} or later",
        FORMAT
    )]
    Newer { format: u32, version: Text },
    #[error("it holds several captures; `gputopo fleet` reads those")]
    Several,
    #[error("the capture has lost its {}", path(MANIFEST))]
    NoManifest,
}

#[derive(Default)]
pub(super) struct Records {
    has_manifest: bool,
    has_others: bool,
    log_revision: u32,
    pub kernel_log: Option<Vec<u8>>,
}

impl Records {
    pub(super) fn read(
        &mut self,
        name: &str,
        bytes: &[u8],
        facts: &mut Facts,
    ) -> Result<(), CaptureError> {
        self.has_others |= name != MANIFEST;
        match name {
            MANIFEST => self.read_manifest(serde_json::from_slice(bytes)?, facts)?,
            NVML => read_nvml(serde_json::from_slice(bytes)?, facts),
            PROBES => facts.probes = read_probes(bytes)?,
            JOB => facts.job = serde_json::from_slice(bytes)?,
            PROCESSES => facts.processes = serde_json::from_slice(bytes)?,
            FIRMWARE => facts.host.firmware = serde_json::from_slice(bytes)?,
            KERNEL_LOG => self.kernel_log = Some(bytes.to_vec()),
            _ => {}
        }
        // The log and the manifest come in either order.
        facts.log = self.log_coverage();
        Ok(())
    }

    fn log_coverage(&self) -> LogCoverage {
        if self.kernel_log.is_none() {
            LogCoverage::Missing
        } else if self.log_revision < LOG_REVISION {
            LogCoverage::Narrow
        } else {
            LogCoverage::Full
        }
    }

    fn read_manifest(&mut self, manifest: Manifest, facts: &mut Facts) -> Result<(), CaptureError> {
        if manifest.format > FORMAT {
            return Err(CaptureError::Newer {
                format: manifest.format,
                version: manifest.gputopo,
            });
        }
        if self.has_manifest {
            return Err(CaptureError::Several);
        }
        self.has_manifest = true;
        self.log_revision = manifest.log_revision;
        facts.host.time = manifest.time;
        facts.host.architecture = manifest.architecture;
        facts.host.container = Some(manifest.container);
        Ok(())
    }

    pub(super) fn is_capture(&self) -> Result<bool, CaptureError> {
        if self.has_others && !self.has_manifest {
            return Err(CaptureError::NoManifest);
        }
        Ok(self.has_manifest)
    }
}

fn read_nvml(answers: NvmlAnswers, facts: &mut Facts) {
    facts.driver = Some(answers.driver);
    let origin = Origin::named("NVML");
    for mut gpu in answers.gpus {
        gpu.origin = origin.clone();
        facts.gpus.push(gpu);
    }
}

fn read_probes(json: &[u8]) -> serde_json::Result<Probes> {
    /// Captures by gputopo 0.1.0 have no `hung`. Their error for a hang starts with these words.
    const HANG_IN_0_1_0: &str = "no answer from the driver";
    let mut probes: Probes = serde_json::from_slice(json)?;
    for failure in &mut probes.failures {
        failure.hung |= failure.error.starts_with(HANG_IN_0_1_0);
    }
    Ok(probes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_in_a_capture_without_the_flag_is_still_a_hang() {
        let json = br#"{"failures": [
            {"gpu": "01:00.0", "during": "a copy", "error": "no answer from the driver in 20 s"},
            {"gpu": "02:00.0", "during": "a copy", "error": "CUDA_ERROR_UNKNOWN"},
            {"gpu": "03:00.0", "during": "a copy", "error": "in other words", "hung": true}
        ]}"#;
        let failures = read_probes(json).unwrap().failures;
        let hung: Vec<bool> = failures.iter().map(|failure| failure.hung).collect();
        assert_eq!(hung, [true, false, true]);
    }
}
