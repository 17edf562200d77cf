//! Keeps what identifies a machine out of a capture.

use crate::base::Text;
use crate::input::tree::records::{self, NvmlAnswers};
use crate::input::tree::{Snapshot, Stored};
use crate::pci::config::Config;

pub(super) const NVIDIA_GPUS: &str = "proc/driver/nvidia/gpus";
/// The lines of a GPU's `information` file that do not tell it from another of its model.
const IMPERSONAL_GPU_KEYS: [&str; 2] = ["Model:", "Video BIOS:"];

/// Removes the host's name, and every UUID and serial number. They are not hashed, because a hashed
/// serial number can be found by trial.
pub(crate) fn anonymize(snapshot: &mut Snapshot) {
    if let Some(mut answers) = snapshot.record::<NvmlAnswers>(records::NVML) {
        for gpu in &mut answers.gpus {
            gpu.anonymize();
        }
        snapshot.add_record(records::NVML, &answers);
    }
    for (path, stored) in &mut snapshot.entries {
        if let Stored::File(contents) = stored {
            anonymize_file(path, contents);
        }
    }
}

fn anonymize_file(path: &str, contents: &mut Vec<u8>) {
    if path.ends_with("/config") {
        blank_serial_number(contents);
    } else if path.ends_with("/hostname") || path.ends_with("_serial") {
        *contents = format!("{}\n", Text::ANONYMIZED).into();
    } else if path.starts_with(NVIDIA_GPUS) {
        *contents = impersonal_lines(&String::from_utf8_lossy(contents)).into();
    }
}

/// Zeroes the Device Serial Number capability's value in a function's config space.
pub(super) fn blank_serial_number(config: &mut [u8]) {
    if let Some(serial_number) = Config(config).serial_number() {
        config[serial_number].fill(0);
    }
}

fn impersonal_lines(information: &str) -> String {
    information
        .lines()
        .filter(|line| IMPERSONAL_GPU_KEYS.iter().any(|key| line.starts_with(key)))
        .flat_map(|line| [line, "\n"])
        .collect()
}
