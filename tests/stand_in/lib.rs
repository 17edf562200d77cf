//! A stand-in for libcuda and libnvidia-ml, driven by a machine description. The real binary runs on it unchanged.
//!
//! Preloaded, it also answers the kernel's NUMA calls, so that a one-node machine can play a two-node one.
#![allow(
    unsafe_code,
    non_snake_case,
    clippy::undocumented_unsafe_blocks,
    clippy::missing_safety_doc
)]

mod cuda;
#[path = "../support/description.rs"]
mod description;
mod numa;
mod nvml;

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Instant;

use description::{Driver, Gpu, Link, Mishap, Stage};

static DRIVER: LazyLock<Driver> = LazyLock::new(|| {
    let path = std::env::var_os(description::VARIABLE).expect("the stand-in needs a description");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
});

static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let device = |gpu| {
        let (loaded_since, has_context, copying_with, copies, shown) = Default::default();
        Device {
            gpu,
            loaded_since,
            has_context,
            copying_with,
            copies,
            shown,
        }
    };
    DRIVER
        .gpus
        .iter()
        .filter(|gpu| !gpu.hidden)
        .map(device)
        .collect()
});

struct Device {
    gpu: &'static Gpu,
    loaded_since: OnceLock<Instant>,
    has_context: AtomicBool,
    /// The node that it is copying from or to.
    copying_with: Mutex<Option<u32>>,
    copies: AtomicU32,
    /// The link that its sysfs files were last made to show.
    shown: Mutex<Option<Link>>,
}

fn note(what: &str) {
    let mut journal = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(&DRIVER.journal)
        .unwrap();
    journal
        .write_all(format!("{} {what}\n", std::process::id()).as_bytes())
        .unwrap();
}

/// Returns an error code, or zero, if it returns.
fn suffer(mishap: Option<Mishap>) -> u32 {
    match mishap {
        None => 0,
        Some(Mishap::Error(code)) => code,
        Some(Mishap::CrashOnce)
            if std::fs::read_to_string(&DRIVER.journal)
                .is_ok_and(|journal| journal.contains("crash")) =>
        {
            0
        }
        Some(Mishap::Crash | Mishap::CrashOnce) => {
            note("crash");
            unsafe { libc::raise(libc::SIGKILL) as u32 }
        }
        Some(Mishap::Hang) => {
            note("hang");
            loop {
                std::thread::park();
            }
        }
    }
}

impl Device {
    fn reach(&self, stage: Stage) -> u32 {
        suffer(
            self.gpu
                .mishap
                .filter(|mishap| mishap.0 == stage)
                .map(|mishap| mishap.1),
        )
    }

    fn has_rival(&self) -> bool {
        self.gpu.late_rival && self.has_context.load(Ordering::Relaxed)
    }

    fn link(&self) -> Link {
        let has_run = |milliseconds| {
            self.loaded_since
                .get()
                .is_some_and(|since| since.elapsed().as_millis() >= u128::from(milliseconds))
        };
        match (self.gpu.idles, self.gpu.drops) {
            (Some((generation, until)), _) if !has_run(until) => (generation, self.gpu.link.1),
            (_, Some((link, after))) if has_run(after) => link,
            _ => self.gpu.link,
        }
    }

    /// Changes the link files under the sysroot, as the kernel would.
    fn show_link(&self) {
        let (link, mut shown) = (self.link(), self.shown.lock().unwrap());
        let folder = DRIVER
            .sysroot
            .join("sys/bus/pci/devices")
            .join(&self.gpu.address);
        if shown.replace(link) != Some(link) && folder.exists() {
            let speed = format!("{:.1} GT/s PCIe\n", description::gigatransfers(link.0));
            for (file, text) in [
                ("current_link_speed", speed),
                ("current_link_width", format!("{}\n", link.1)),
            ] {
                let draft = folder.join(format!("draft{}", std::process::id()));
                std::fs::write(&draft, text).unwrap();
                std::fs::rename(draft, folder.join(file)).unwrap();
            }
        }
    }
}

unsafe fn write_text(text: &str, to: *mut u8) -> u32 {
    unsafe { to.copy_from(format!("{text}\0").as_ptr(), text.len() + 1) };
    0
}

unsafe fn answer<T>(to: *mut T, value: T) -> u32 {
    unsafe { to.write(value) };
    0
}
