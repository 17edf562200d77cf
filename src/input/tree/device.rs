//! The files in a PCI device's sysfs folder.

use super::as_text;
use crate::base::Text;
use crate::evidence::StatedNode;
use crate::evidence::{Function, Load, Origin, Parent, Reading};
use crate::pci::DeviceId;
use crate::pci::{Address, Link};

pub const LINK_FILES: [&str; 4] = [
    "current_link_speed",
    "current_link_width",
    "max_link_speed",
    "max_link_width",
];

/// The total in one of the `aer_dev_*` files.
pub fn aer_total(text: &str) -> Option<u64> {
    text.lines()
        .find(|line| line.starts_with("TOTAL_ERR_"))?
        .split(' ')
        .next_back()?
        .parse()
        .ok()
}

pub struct Device {
    function: Function,
    pub iommu_group: Option<u32>,
    link_files: [String; 4],
    subsystem: (Option<u16>, Option<u16>),
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

impl Device {
    pub fn new(address: Address, origin: Origin) -> Self {
        let function = Function::new(address, origin);
        Self {
            function,
            iommu_group: None,
            link_files: Default::default(),
            subsystem: (None, None),
        }
    }

    pub fn address(&self) -> Address {
        self.function.address
    }

    /// A named file overrides config space, whichever comes first: the kernel remembers what a lost device was.
    pub fn read(&mut self, parent: Option<Parent>, file: &str, bytes: &[u8]) {
        let function = &mut self.function;
        function.parent = function.parent.or(parent);
        if file == "config" {
            // About the number of lines that lspci would make of it.
            function.detail += bytes.len() as u32 / 16;
            return function.fill_from_config(bytes);
        }
        function.detail += 1;
        let text = &*as_text(bytes);
        let id = || hex(text).map(|id| id as u16);
        let link_target = || text.rsplit('/').next().unwrap_or_default();
        match file {
            "" => {
                function.parent = function
                    .parent
                    .or_else(|| super::place::parent_in(text.rsplit_once('/')?.0))
            }
            "vendor" => function.identity.vendor = id(),
            "device" => function.identity.device = id(),
            "class" => function.identity.class = hex(text).map(|code| (code >> 8) as u16),
            "subsystem_vendor" => self.subsystem.0 = id(),
            "subsystem_device" => self.subsystem.1 = id(),
            "numa_node" => {
                function.numa_node = text.parse::<i32>().ok().map(|node| {
                    node.try_into()
                        .map_or(StatedNode::Unassigned, StatedNode::Node)
                })
            }
            "local_cpulist" => function.local_cpus = text.parse().ok(),
            "power/runtime_status" => function.asleep = Some(text.starts_with("suspend")),
            "driver" => function.driver = Text::known(link_target()),
            "iommu_group" => self.iommu_group = link_target().parse().ok(),
            "physfn" => function.virtual_function |= !text.is_empty(),
            "resource" => self.read_resources(text),
            "irq" | "revision" => {}
            _ if file.starts_with("aer_dev_") => {
                function.aer_total = aer_total(text)
                    .map(|total| total.saturating_add(function.aer_total.unwrap_or(0)));
            }
            _ => match LINK_FILES.iter().position(|&name| name == file) {
                Some(at) => self.link_files[at] = text.chars().take(32).collect(),
                None => self.read_port(file, text),
            },
        }
    }

    fn read_resources(&mut self, text: &str) {
        const MEMORY: u64 = 0x200;
        const UNSET: u64 = 0x2000_0000;
        for (index, line) in (0..6).zip(text.lines()) {
            let mut fields = line.split(' ').map(hex);
            if let (Some(Some(start)), Some(Some(end)), Some(Some(flags))) =
                (fields.next(), fields.next(), fields.next())
                && flags & MEMORY != 0
                && end > start
            {
                let bar = self.function.registers.bar(index);
                (bar.assigned, bar.bytes) = (
                    Some(start != 0 && flags & UNSET == 0),
                    (end - start).checked_add(1),
                );
            }
        }
    }

    fn read_port(&mut self, file: &str, text: &str) {
        let rate = || {
            text.split(' ')
                .next()?
                .parse::<f64>()
                .ok()
                .filter(|rate| rate.is_finite() && *rate > 0.0)
        };
        match file.split('/').collect::<Vec<_>>()[..] {
            ["net", name, "speed"] => {
                self.function.port(name, false, 1).gbit_s = rate().map(|mbit_s| mbit_s / 1000.0)
            }
            ["net", name, "operstate"] => {
                self.function.port(name, false, 1).up = (text != "unknown").then_some(text == "up")
            }
            ["infiniband", name, "node_type"] => _ = self.function.port(name, true, 1),
            ["infiniband", name, "ports", number, leaf] => {
                let port = self.function.port(name, true, number.parse().unwrap_or(1));
                if leaf == "rate" {
                    port.gbit_s = rate();
                } else {
                    port.up = Some(text.ends_with("ACTIVE"));
                }
            }
            _ => {}
        }
    }

    pub fn finish(self, iommu: Option<Text>, slot: Option<Text>) -> Function {
        let Self {
            mut function,
            link_files: [speed, width, max_speed, max_width],
            subsystem,
            ..
        } = self;
        function.identity.subsystem =
            DeviceId::from_parts(subsystem.0, subsystem.1).or(function.identity.subsystem);
        function.capability_file = Link::from_files(&max_speed, &max_width);
        if let Some(link) = function
            .registers
            .status
            .or_else(|| Link::from_files(&speed, &width))
        {
            function.add_reading(Reading {
                link,
                load: Load::Unknown,
                origin: function.origin.clone(),
            });
        }
        (function.iommu, function.slot) = (iommu, slot);
        function
    }
}
