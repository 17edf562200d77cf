//! Reads the allowed files, and no others: `rom`, `vpd` and `resourceN` can hang or disturb a device.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::Result;
use rayon::prelude::*;

use super::privacy;
use super::system::{AER_FILES, DEVICES, System, is_asleep};
use crate::base::{IdSet, limits, words};
use crate::disk::folder::Folder;
use crate::evidence::NicPort;
use crate::input::text::kernel_log;
use crate::input::text::lines::Tidier;
use crate::input::tree::records::{self, Manifest};
use crate::input::tree::{
    self, DEVICE_FILES, DEVICE_LINKS, DMI_FILES, LINK_FILES, Snapshot, smbios,
};
use crate::pci::{Address, Identity, config};

const SMALL_FILE: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Enough to draw the machine.
    Layout,
    /// All that rules look at.
    Everything,
}

struct Device {
    address: Address,
    /// Its real path, which names every bridge above it.
    path: String,
    identity: Identity,
    is_virtual: bool,
}

/// Resolves a link in `DEVICES` by its text alone.
fn real_path(target: &str) -> Option<String> {
    let mut names: Vec<&str> = DEVICES.split('/').collect();
    for name in target.split('/').filter(|name| !["", "."].contains(name)) {
        if name == ".." {
            _ = names.pop()?
        } else {
            names.push(name)
        }
    }
    (!target.starts_with('/')).then(|| names.join("/"))
}

/// Threads pay off only on a large machine.
fn for_each<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Option<R> + Sync) -> Vec<R> {
    if items.len() > 64 {
        items.par_iter().filter_map(&work).collect()
    } else {
        items.iter().filter_map(work).collect()
    }
}

fn copy(folder: &Folder, prefix: &str, file: &str, into: &mut Snapshot) {
    if let Some(bytes) = folder.read(file, SMALL_FILE) {
        into.add(format!("{prefix}{file}"), bytes);
    }
}

impl System {
    pub fn snapshot(&self, depth: Depth) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        let is_container = [".dockerenv", "run/.containerenv"]
            .iter()
            .any(|file| self.root.has(file))
            || [
                "container",
                "KUBERNETES_SERVICE_HOST",
                "APPTAINER_CONTAINER",
            ]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let manifest = Manifest {
            format: records::FORMAT,
            gputopo: env!("CARGO_PKG_VERSION").into(),
            time: Some(
                jiff::Timestamp::now()
                    .strftime("%Y-%m-%dT%H:%M:%SZ")
                    .to_string()
                    .into(),
            ),
            architecture: Some(std::env::consts::ARCH.into()),
            container: is_container,
        };
        snapshot.add_record(records::MANIFEST, &manifest);
        self.add_devices(depth, &mut snapshot)?;
        self.add_nodes(&mut snapshot);
        self.add_host(&mut snapshot);
        if depth == Depth::Everything {
            self.add_settings(&mut snapshot);
            self.add_kernel_log(&mut snapshot);
        }
        Ok(snapshot)
    }

    fn add_devices(&self, depth: Depth, snapshot: &mut Snapshot) -> Result<()> {
        let names = self.root.names(DEVICES);
        limits::within(names.len(), limits::FUNCTIONS, "PCI functions")?;
        let (devices, parts): (Vec<_>, Vec<_>) =
            for_each(&names, |name| self.identify(name, depth))
                .into_iter()
                .unzip();
        let is_endpoint = |device: &&Device| {
            !device.is_virtual
                && (device.identity.is_display_or_accelerator() || device.identity.is_network())
        };
        let on_paths: BTreeSet<Address> = devices
            .iter()
            .filter(is_endpoint)
            .flat_map(|at| at.path.split('/').filter_map(Address::parse))
            .collect();
        // A flat copy of sysfs does not say which bridges are above what.
        let is_on_path = |device: &Device| {
            on_paths.contains(&device.address)
                || (device.identity.is_bridge() && device.path.starts_with(DEVICES))
        };
        let details = for_each(&devices, |device| {
            self.examine(device, is_on_path(device), depth)
        });
        snapshot.entries.extend(
            parts
                .into_iter()
                .chain(details)
                .flat_map(|part| part.entries),
        );
        Ok(())
    }

    /// Reads what the kernel remembers of a device, which does not touch it.
    fn identify(&self, name: &str, depth: Depth) -> Option<(Device, Snapshot)> {
        let (address, listed, mut part) = (
            Address::parse(name)?,
            format!("{DEVICES}/{name}"),
            Snapshot::default(),
        );
        let path = match self.root.link(&listed) {
            Some(target) => real_path(&target).inspect(|_| part.add_link(listed, target))?,
            None => listed,
        };
        let (folder, prefix) = (self.root.child(&path)?, format!("{path}/"));
        let wanted = DEVICE_FILES.iter().filter(|file| {
            depth == Depth::Everything || !["irq", "resource", "revision"].contains(file)
        });
        wanted.for_each(|file| copy(&folder, &prefix, file, &mut part));
        for (link, target) in DEVICE_LINKS
            .iter()
            .filter_map(|link| Some((link, folder.link(link)?)))
        {
            part.add_link(format!("{prefix}{link}"), target);
        }
        let code = |file: &str| {
            u32::from_str_radix(
                str::from_utf8(part.file(&format!("{prefix}{file}"))?)
                    .ok()?
                    .trim()
                    .strip_prefix("0x")?,
                16,
            )
            .ok()
        };
        let identity = Identity {
            vendor: code("vendor").map(|id| id as u16),
            class: code("class").map(|code| (code >> 8) as u16),
            ..Identity::default()
        };
        let is_virtual = part.entries.contains_key(&format!("{prefix}physfn"));
        Some((
            Device {
                address,
                path,
                identity,
                is_virtual,
            },
            part,
        ))
    }

    /// A whole config space can take 10 ms, so only what lies on a GPU's or a NIC's path is read whole.
    fn examine(&self, device: &Device, is_on_path: bool, depth: Depth) -> Option<Snapshot> {
        let config_bytes = match (is_on_path, device.identity.is_bridge(), depth) {
            (true, _, Depth::Everything) => config::WHOLE_BYTES,
            (true, ..) | (_, true, _) => 256,
            (.., Depth::Everything) => config::HEADER_BYTES,
            _ => return None,
        };
        let (folder, prefix, mut part) = (
            self.root.child(&device.path)?,
            format!("{}/", device.path),
            Snapshot::default(),
        );
        if is_on_path {
            ["power/runtime_status", "local_cpulist"]
                .iter()
                .for_each(|file| copy(&folder, &prefix, file, &mut part));
            AER_FILES
                .iter()
                .filter(|_| depth == Depth::Everything)
                .for_each(|file| copy(&folder, &prefix, file, &mut part));
        }
        if is_asleep(&folder) {
            return Some(part);
        }
        if let Some(mut bytes) = folder.read("config", config_bytes) {
            if device.identity.is_network()
                || device.identity.is_from(crate::pci::vendor_id::MELLANOX)
            {
                privacy::blank_serial_number(&mut bytes);
            }
            part.add(format!("{prefix}config"), bytes);
        }
        if is_on_path {
            LINK_FILES
                .iter()
                .for_each(|file| copy(&folder, &prefix, file, &mut part));
            add_ports(&folder, &prefix, device.address, &mut part);
        }
        Some(part)
    }

    fn add_nodes(&self, snapshot: &mut Snapshot) {
        const NODES: &str = "sys/devices/system/node";
        for name in self
            .root
            .names(NODES)
            .iter()
            .filter(|name| name.starts_with("node"))
        {
            let path = |file: &str| format!("{NODES}/{name}/{file}");
            ["cpulist", "distance"]
                .iter()
                .for_each(|file| copy(&self.root, "", &path(file), snapshot));
            if let Some(total) = self
                .root
                .text(&path("meminfo"))
                .as_deref()
                .and_then(|text| text.lines().next())
            {
                snapshot.add(path("meminfo"), format!("{total}\n"));
            }
            let cpus = snapshot
                .file(&path("cpulist"))
                .and_then(|list| str::from_utf8(list).ok()?.parse::<IdSet>().ok());
            if let Some(cpu) = cpus.and_then(|cpus| cpus.first().copied()) {
                copy(
                    &self.root,
                    "",
                    &format!("sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"),
                    snapshot,
                );
            }
        }
    }

    fn add_host(&self, snapshot: &mut Snapshot) {
        let root = &self.root;
        let slots = root
            .names("sys/bus/pci/slots")
            .into_iter()
            .map(|name| format!("sys/bus/pci/slots/{name}/address"));
        let gpus = root
            .names(privacy::NVIDIA_GPUS)
            .into_iter()
            .map(|name| format!("{}/{name}/information", privacy::NVIDIA_GPUS));
        let dmi = DMI_FILES
            .iter()
            .map(|file| format!("sys/class/dmi/id/{file}"));
        let kernel = ["hostname", "osrelease"].map(|file| format!("proc/sys/kernel/{file}"));
        slots
            .chain(gpus)
            .chain(dmi)
            .chain(kernel)
            .for_each(|path| copy(root, "", &path, snapshot));
        if let Some(table) = root.read("sys/firmware/dmi/tables/DMI", 256 << 10) {
            snapshot.add_record(records::FIRMWARE, &smbios::read(&table));
        }
        if let Some((version, is_open)) = root
            .text("proc/driver/nvidia/version")
            .as_deref()
            .and_then(tree::nvidia_version)
        {
            snapshot.add(
                "proc/driver/nvidia/version",
                format!(
                    "NVRM version: {}Kernel Module {version}\n",
                    if is_open { "Open " } else { "" }
                ),
            );
        }
        // The first processor's entry is enough, and the kernel takes time over each.
        if let Some(first) = root
            .read("proc/cpuinfo", 3 << 10)
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        {
            let is_guest =
                tree::field(&first, "flags").is_some_and(|flags| flags.contains("hypervisor"));
            let model = tree::field(&first, "model name").unwrap_or_default();
            snapshot.add(
                "proc/cpuinfo",
                format!(
                    "model name\t: {model}\nflags\t\t: {}\n",
                    if is_guest { "hypervisor" } else { "" }
                ),
            );
        }
    }

    fn add_settings(&self, snapshot: &mut Snapshot) {
        for group in self.root.names("sys/kernel/iommu_groups") {
            copy(
                &self.root,
                "",
                &format!("sys/kernel/iommu_groups/{group}/type"),
                snapshot,
            );
        }
        if let Some(cmdline) = self.root.text("proc/cmdline") {
            snapshot.add("proc/cmdline", tree::relevant_parameters(&cmdline) + "\n");
        }
        if let Some(modules) = self.root.text("proc/modules") {
            snapshot.add(
                "proc/modules",
                words::joined(tree::relevant_modules(&modules), "\n") + "\n",
            );
        }
    }

    /// Each read of /dev/kmsg gives one record: `priority,sequence,microseconds,flags;message`.
    fn add_kernel_log(&self, snapshot: &mut Snapshot) {
        const LONGEST: usize = 16 << 20;
        let Ok(mut device) = self.root.open_without_waiting("dev/kmsg") else {
            return;
        };
        let (mut records, mut buffer) = (Vec::new(), [0; 8192]);
        while records.len() < LONGEST {
            match device.read(&mut buffer) {
                Ok(count @ 1..) => records.extend(&buffer[..count]),
                // The ring buffer overtook the reader.
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {}
                _ => break,
            }
        }
        let (mut log, mut tidier) = (String::new(), Tidier::default());
        for (header, message) in String::from_utf8_lossy(&records)
            .lines()
            .filter_map(|record| record.split_once(';'))
        {
            let mut fields = header.split(',').map(|field| field.parse::<u64>().ok());
            // Priorities from 8 up are programs', not the kernel's.
            let time = fields
                .next()
                .flatten()
                .filter(|&priority| priority < 8)
                .and_then(|_| fields.nth(1)?);
            if let Some((time, kept)) = time
                .and_then(|time| Some((time, kernel_log::worth_keeping(&tidier.line(message, 0))?)))
            {
                log += &format!("[{}.{:06}] {kept}\n", time / 1_000_000, time % 1_000_000);
            }
        }
        if !records.is_empty() {
            snapshot.add(records::path(records::KERNEL_LOG), log);
        }
    }
}

fn add_ports(device: &Folder, prefix: &str, address: Address, into: &mut Snapshot) {
    for class in ["net", "infiniband"] {
        for name in device.names(class) {
            let Some(folder) = device.child(&format!("{class}/{name}")) else {
                continue;
            };
            let prefix = format!("{prefix}{class}/{}/", NicPort::public_name(&name, address));
            let ports = folder
                .names("ports")
                .into_iter()
                .flat_map(|port| ["rate", "state"].map(|file| format!("ports/{port}/{file}")));
            ["speed", "operstate"]
                .map(String::from)
                .into_iter()
                .chain(ports)
                .for_each(|file| copy(&folder, &prefix, &file, into));
        }
    }
}
