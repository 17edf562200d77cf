//! The few files of a PCI device that are read again and again, during probes and by `watch`.

use crate::disk::folder::Folder;
use crate::input::tree::aer_total;
use crate::pci::Link;

pub(super) const AER_FILES: [&str; 3] =
    ["aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"];
pub(super) const POWER_STATE_FILE: &str = "power/runtime_status";

const INFINIBAND_COUNTERS: [&str; 2] = [
    "ports/1/counters/port_rcv_data",
    "ports/1/counters/port_xmit_data",
];
/// InfiniBand counts data in words of this size.
const INFINIBAND_WORD_BYTES: u64 = 4;
const ETHERNET_COUNTERS: [&str; 2] = ["statistics/rx_bytes", "statistics/tx_bytes"];

/// A device's sysfs folder, kept open.
pub(crate) struct SysfsDevice {
    folder: Folder,
}

impl SysfsDevice {
    pub(super) fn new(folder: Folder) -> Self {
        Self { folder }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.folder.has("vendor")
    }

    pub(crate) fn is_asleep(&self) -> bool {
        is_asleep(&self.folder)
    }

    pub(crate) fn link(&self) -> Option<Link> {
        let speed = self.folder.text("current_link_speed")?;
        let width = self.folder.text("current_link_width")?;
        Link::from_files(&speed, &width)
    }

    /// Of all severities. The kernel keeps these counts, so reading them touches no device.
    pub(crate) fn aer_errors(&self) -> Option<u64> {
        AER_FILES
            .iter()
            .filter_map(|file| aer_total(&self.folder.text(file)?))
            .reduce(u64::saturating_add)
    }

    /// amdgpu's own figure.
    pub(crate) fn busy_percent(&self) -> Option<u64> {
        self.number("gpu_busy_percent")
    }

    /// amdgpu's own count.
    pub(crate) fn replays(&self) -> Option<u64> {
        self.number("pcie_replay_count")
    }

    /// The bytes that a NIC has moved both ways. It wraps around, so only differences count.
    pub(crate) fn traffic_bytes(&self) -> u64 {
        let infiniband_words = self.sum_over_interfaces("infiniband", &INFINIBAND_COUNTERS);
        let ethernet_bytes = self.sum_over_interfaces("net", &ETHERNET_COUNTERS);
        infiniband_words
            .wrapping_mul(INFINIBAND_WORD_BYTES)
            .wrapping_add(ethernet_bytes)
    }

    fn sum_over_interfaces(&self, class: &str, counters: &[&str]) -> u64 {
        let mut sum = 0u64;
        for interface in self.folder.names(class) {
            for counter in counters {
                let count = self.number(&format!("{class}/{interface}/{counter}"));
                sum = sum.wrapping_add(count.unwrap_or(0));
            }
        }
        sum
    }

    fn number(&self, file: &str) -> Option<u64> {
        self.folder.text(file)?.parse().ok()
    }
}

/// Reading a sleeping device's link or config space would wake it.
pub(super) fn is_asleep(device: &Folder) -> bool {
    matches!(
        device.text(POWER_STATE_FILE).as_deref(),
        Some("suspended" | "suspending")
    )
}
