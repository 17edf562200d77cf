//! The files that describe the host: NUMA nodes, firmware, the kernel and NVIDIA's driver.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::place::SystemFile;
use super::{as_text, smbios};
use crate::base::{IdSet, Text, limits, words};
use crate::evidence::{Evidence, GpuKey, GpuRecord, Host, Origin};
use crate::pci::Address;

#[derive(Default)]
pub struct System {
    pub iommu_types: BTreeMap<u32, Text>,
    pub slots: BTreeMap<Address, Text>,
    packages: BTreeMap<u32, u32>,
}

/// The value of the first `key: value` line with this key.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(name, _)| name.trim().ends_with(key))
        .map(|(_, value)| value.trim())
}

/// The kernel parameters that bear on transfers. All others are dropped unread: they can hold secrets.
pub fn relevant_parameters(cmdline: &str) -> String {
    const NAMES: [&str; 9] = [
        "iommu",
        "iommu.passthrough",
        "iommu.strict",
        "intel_iommu",
        "amd_iommu",
        "pci",
        "pcie_aspm",
        "pcie_ports",
        "pcie_acs_override",
    ];
    let is_relevant = |word: &&str| {
        word.split_once('=')
            .is_some_and(|(name, _)| NAMES.contains(&name))
    };
    words::joined(cmdline.split_whitespace().filter(is_relevant), " ")
}

/// The loaded modules that bear on GPUs and RDMA.
pub fn relevant_modules(modules: &str) -> impl Iterator<Item = &str> {
    const PREFIXES: [&str; 9] = [
        "nvidia", "nv_peer", "nouveau", "amdgpu", "mlx", "ib_", "efa", "vfio", "gdrdrv",
    ];
    let names = modules.lines().filter_map(|line| line.split(' ').next());
    names.filter(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

/// The version in the driver's banner, and whether it is the open kernel module.
pub fn nvidia_version(banner: &str) -> Option<(&str, bool)> {
    let is_version = |word: &&str| {
        word.contains('.')
            && word
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    Some((
        banner.split_whitespace().find(is_version)?,
        banner.to_ascii_lowercase().contains("open kernel module"),
    ))
}

impl System {
    pub fn read(
        &mut self,
        file: SystemFile,
        bytes: &[u8],
        origin: &Origin,
        evidence: &mut Evidence,
    ) -> Result<()> {
        let (text, host) = (&*as_text(bytes), &mut evidence.host);
        match file {
            SystemFile::Node(id, name) => read_node(host, id, name, text),
            SystemFile::CpuPackage(cpu) => self
                .packages
                .extend(text.parse().ok().map(|package: u32| (cpu, package))),
            SystemFile::IommuType(group) => _ = self.iommu_types.insert(group, text.into()),
            SystemFile::SlotAddress(name) => self
                .slots
                .extend(Address::parse_device(text).map(|at| (at, name.into()))),
            SystemFile::Dmi("sys_vendor") => host.maker = Text::known(text),
            SystemFile::Dmi("product_name") => host.product = Text::known(text),
            SystemFile::Dmi("product_serial") => host.serial = Text::known(text),
            SystemFile::Dmi("board_name") => host.board = Text::known(text),
            SystemFile::Dmi("bios_version") => host.bios = Text::known(text),
            SystemFile::Dmi(_) => host.portable = text.parse().ok().map(Host::is_portable_chassis),
            SystemFile::Smbios => host.firmware = smbios::read(bytes),
            SystemFile::NvidiaVersion => {
                (host.driver, host.open_driver) = nvidia_version(text)
                    .map(|(version, open)| (version.into(), open))
                    .unzip();
            }
            SystemFile::NvidiaGpu(address) => {
                let value = |key| {
                    field(text, key)
                        .filter(|value| !value.contains('?'))
                        .and_then(Text::known)
                };
                let (name, uuid, vbios) = (value("Model"), value("GPU UUID"), value("Video BIOS"));
                evidence.add_gpu(GpuRecord {
                    name,
                    uuid,
                    vbios,
                    ..GpuRecord::new(GpuKey::Address(address), origin.clone())
                });
            }
            SystemFile::Proc(name) => read_proc(host, name, text)?,
        }
        limits::within(
            self.iommu_types.len().max(self.slots.len()),
            limits::FUNCTIONS,
            "slots or IOMMU groups",
        )?;
        Ok(())
    }

    pub fn place_nodes_on_sockets(&self, host: &mut Host) {
        for node in host.nodes.values_mut() {
            node.socket = node
                .cpus
                .as_ref()
                .and_then(|cpus| self.packages.get(cpus.first()?))
                .copied();
        }
    }
}

fn read_node(host: &mut Host, id: u32, name: &str, text: &str) {
    let Some(node) = host.node(id) else { return };
    match name {
        "cpulist" => node.cpus = text.parse().ok(),
        "cpumap" => _ = node.cpus.get_or_insert_with(|| IdSet::from_hex_mask(text)),
        "distance" => {
            node.distances = text
                .split(' ')
                .map(|distance| distance.parse().ok())
                .collect()
        }
        _ => {
            let kibibytes = field(text, "MemTotal")
                .and_then(|total| total.trim_end_matches(" kB").parse::<u64>().ok());
            node.memory_bytes = kibibytes.map(|kibibytes| kibibytes.saturating_mul(1024));
        }
    }
}

fn read_proc(host: &mut Host, name: &str, text: &str) -> Result<()> {
    match name {
        "hostname" => {
            let name = Text::known(text);
            ensure!(
                host.name.is_none() || host.name == name,
                "it holds several machines; `gputopo fleet` reads those"
            );
            host.name = name;
        }
        "osrelease" => host.kernel = Text::known(text),
        "version" => {
            host.kernel = host
                .kernel
                .take()
                .or_else(|| text.split(' ').nth(2).and_then(Text::known))
        }
        "cmdline" => host.parameters = Some(relevant_parameters(text).into()),
        "modules" => host.modules = Some(relevant_modules(text).map(Text::new).collect()),
        _ => {
            host.cpu = field(text, "model name").and_then(Text::known);
            host.hypervisor =
                field(text, "flags").map(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
        }
    }
    Ok(())
}
