//! A running system's /sys and /proc, and the few files that are read again and again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::disk::folder::Folder;
use crate::input::tree::{LINK_FILES, aer_total};
use crate::pci::{Address, Link};

pub(super) const DEVICES: &str = "sys/bus/pci/devices";
pub(super) const AER_FILES: [&str; 3] =
    ["aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"];

pub struct System {
    pub(super) root: Folder,
    path: PathBuf,
}

/// A device's sysfs folder, kept open.
pub struct Gauge(Folder);

impl System {
    pub fn open(sysroot: Option<&Path>) -> Result<Self> {
        let path = sysroot.unwrap_or(Path::new("/"));
        let root = Folder::open(path).with_context(|| path.display().to_string())?;
        ensure!(
            sysroot.is_none() || root.has("sys"),
            "{}: there is no sys folder in it",
            path.display()
        );
        Ok(Self {
            root,
            path: path.to_owned(),
        })
    }

    /// A folder that every user can open and none can replace, for runs to lock each other out with.
    pub fn lock_path(&self) -> PathBuf {
        self.path.join("sys")
    }

    pub fn gauge(&self, address: Address) -> Option<Gauge> {
        self.root.child(&format!("{DEVICES}/{address}")).map(Gauge)
    }
}

impl Gauge {
    fn number(&self, file: &str) -> Option<u64> {
        self.0.text(file)?.parse().ok()
    }

    /// Reading a sleeping device's link or config space would wake it.
    pub fn is_asleep(&self) -> bool {
        is_asleep(&self.0)
    }

    pub fn is_present(&self) -> bool {
        self.0.has("vendor")
    }

    pub fn link(&self) -> Option<Link> {
        Link::from_files(&self.0.text(LINK_FILES[0])?, &self.0.text(LINK_FILES[1])?)
    }

    pub fn aer_errors(&self) -> Option<u64> {
        AER_FILES
            .iter()
            .filter_map(|file| aer_total(&self.0.text(file)?))
            .reduce(u64::saturating_add)
    }

    /// amdgpu's own figure.
    pub fn busy_percent(&self) -> Option<u64> {
        self.number("gpu_busy_percent")
    }

    /// The bytes that a NIC has moved. InfiniBand counts in words of four.
    pub fn traffic_bytes(&self) -> u64 {
        let sum = |folder: &str, files: [&str; 2]| -> u64 {
            let paths = self
                .0
                .names(folder)
                .into_iter()
                .flat_map(|name| files.map(|file| format!("{folder}/{name}/{file}")));
            paths
                .filter_map(|path| self.number(&path))
                .fold(0, u64::wrapping_add)
        };
        let words = sum(
            "infiniband",
            [
                "ports/1/counters/port_rcv_data",
                "ports/1/counters/port_xmit_data",
            ],
        );
        words
            .wrapping_mul(4)
            .wrapping_add(sum("net", ["statistics/rx_bytes", "statistics/tx_bytes"]))
    }
}

pub(super) fn is_asleep(device: &Folder) -> bool {
    device
        .text("power/runtime_status")
        .is_some_and(|status| status.starts_with("suspend"))
}
