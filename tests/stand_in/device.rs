//! A GPU's state while it is played.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{fs, process};

use crate::description::{Gpu, Link, Stage, sysfs_speed};
use crate::ffi::{SUCCESS, Status};
use crate::{DRIVER, fault};

/// The GPUs that the driver can see, in NVML's order.
pub static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let visible = DRIVER
        .gpus
        .iter()
        .filter(|gpu| !gpu.hidden && !gpu.unlisted);
    visible.map(Device::new).collect()
});

pub struct Device {
    pub gpu: &'static Gpu,
    /// The addresses of the GPUs that it has been given access to.
    pub peers: Mutex<BTreeSet<&'static String>>,
    has_context: AtomicBool,
    copies: AtomicU32,
    /// When its first copy with the host began.
    loaded_since: OnceLock<Instant>,
    /// The node that it is copying from or to now.
    copying_with: Mutex<Option<u32>>,
    /// What its sysfs files were last made to show.
    link_in_sysfs: Mutex<Option<Link>>,
}

impl Device {
    fn new(gpu: &'static Gpu) -> Self {
        Self {
            gpu,
            peers: Mutex::default(),
            has_context: AtomicBool::new(false),
            copies: AtomicU32::new(0),
            loaded_since: OnceLock::new(),
            copying_with: Mutex::new(None),
            link_in_sysfs: Mutex::new(None),
        }
    }

    /// The status of a call at this stage, if the call returns at all.
    pub fn reach(&self, stage: Stage) -> Status {
        match self.gpu.fault {
            Some((planned_stage, fault)) if planned_stage == stage => fault::suffer(Some(fault)),
            _ => SUCCESS,
        }
    }

    pub fn create_context(&self) {
        self.has_context.store(true, Relaxed);
    }

    pub fn has_context(&self) -> bool {
        self.has_context.load(Relaxed)
    }

    /// Whether another process has started to copy beside gputopo.
    pub fn has_rival(&self) -> bool {
        self.gpu.late_rival && self.has_context()
    }

    /// How many copies of any kind it has been given.
    pub fn copies(&self) -> u32 {
        self.copies.load(Relaxed)
    }

    /// Returns the copy's number, from 0.
    pub fn count_copy(&self) -> u32 {
        self.copies.fetch_add(1, Relaxed)
    }

    pub fn start_copying_with(&self, node: u32) {
        self.loaded_since.get_or_init(Instant::now);
        self.update_sysfs();
        *self.copying_with.lock().unwrap() = Some(node);
    }

    pub fn stop_copying(&self) {
        *self.copying_with.lock().unwrap() = None;
    }

    pub fn copying_with(&self) -> Option<u32> {
        *self.copying_with.lock().unwrap()
    }

    pub fn time_under_load(&self) -> Duration {
        self.loaded_since
            .get()
            .map_or(Duration::ZERO, Instant::elapsed)
    }

    pub fn has_been_loaded_for(&self, milliseconds: u64) -> bool {
        let duration = Duration::from_millis(milliseconds);
        self.loaded_since
            .get()
            .is_some_and(|start| start.elapsed() >= duration)
    }

    /// The state of its link at this moment.
    pub fn link(&self) -> Link {
        if let Some((idle_generation, waking_ms)) = self.gpu.idles
            && !self.has_been_loaded_for(waking_ms)
        {
            let (_, width) = self.gpu.link;
            return (idle_generation, width);
        }
        if let Some((dropped_link, holding_ms)) = self.gpu.drops
            && self.has_been_loaded_for(holding_ms)
        {
            return dropped_link;
        }
        self.gpu.link
    }

    /// Changes the link files under the sysroot, as the kernel would.
    fn update_sysfs(&self) {
        let link = self.link();
        let mut link_in_sysfs = self.link_in_sysfs.lock().unwrap();
        if *link_in_sysfs == Some(link) {
            return;
        }
        *link_in_sysfs = Some(link);

        let devices = DRIVER.sysroot.join("sys/bus/pci/devices");
        let folder = devices.join(&self.gpu.address);
        if folder.exists() {
            let (generation, width) = link;
            replace(&folder.join("current_link_speed"), &sysfs_speed(generation));
            replace(&folder.join("current_link_width"), &width.to_string());
        }
    }
}

/// By renaming, so that gputopo never reads a file that is half written.
fn replace(file: &Path, line: &str) {
    let draft = file.with_file_name(format!("draft{}", process::id()));
    fs::write(&draft, format!("{line}\n")).unwrap();
    fs::rename(draft, file).unwrap();
}
