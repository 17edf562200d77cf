//! Keeps what identifies a machine out of a capture.

use crate::base::Text;
use crate::input::tree::records::{self, NvmlAnswers};
use crate::input::tree::{Snapshot, Stored};

use crate::pci::config::Config;

pub(super) const NVIDIA_GPUS: &str = "proc/driver/nvidia/gpus";

pub(super) fn blank_serial_number(config: &mut [u8]) {
    if let Some(serial) = Config(config).serial_number() {
        config[serial].fill(0);
    }
}

/// Replaces the host's name, and every UUID and serial number. A hash of a serial number could be reversed by trial.
pub fn anonymize(snapshot: &mut Snapshot) {
    if let Some(mut answers) = snapshot.record::<NvmlAnswers>(records::NVML) {
        answers.gpus.iter_mut().for_each(|gpu| gpu.anonymize());
        snapshot.add_record(records::NVML, &answers);
    }
    for (path, stored) in &mut snapshot.entries {
        let Stored::File(bytes) = stored else {
            continue;
        };
        if path.ends_with("/config") {
            blank_serial_number(bytes);
        } else if path.ends_with("/hostname") || path.ends_with("_serial") {
            *bytes = format!("{}\n", Text::ANONYMIZED).into();
        } else if path.starts_with(NVIDIA_GPUS) {
            let text = String::from_utf8_lossy(bytes);
            let kept = text.lines().filter(|line| {
                ["Model:", "Video BIOS:"]
                    .iter()
                    .any(|key| line.starts_with(key))
            });
            *bytes = kept
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
                .into();
        }
    }
}
