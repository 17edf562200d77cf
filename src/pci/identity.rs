//! What a function is. lspci's text often has names and no IDs, and sysfs the reverse, so both must do.

use super::names;
use crate::base::{Text, fill};

pub mod vendor_id {
    pub const NVIDIA: u16 = 0x10de;
    pub const ATI: u16 = 0x1002;
    pub const AMD: u16 = 0x1022;
    pub const INTEL: u16 = 0x8086;
    pub const MELLANOX: u16 = 0x15b3;
    pub const LSI: u16 = 0x1000;
    pub const IBM: u16 = 0x1014;
    pub const AMAZON: u16 = 0x1d0f;
    pub const QEMU: u16 = 0x1b36;
    pub const VIRTIO: u16 = 0x1af4;
    pub const VMWARE: u16 = 0x15ad;
    pub const XEN: u16 = 0x5853;
    pub const MICROSOFT: u16 = 0x1414;
}

/// Base class and subclass.
pub mod class {
    pub const ETHERNET: u16 = 0x0200;
    pub const INFINIBAND: u16 = 0x0207;
    pub const VGA: u16 = 0x0300;
    pub const GPU_3D: u16 = 0x0302;
    pub const HOST_BRIDGE: u16 = 0x0600;
    pub const PCI_BRIDGE: u16 = 0x0604;
    /// The older class of InfiniBand adapters, as a serial bus.
    pub const INFINIBAND_BUS: u16 = 0x0c06;
    pub const ACCELERATOR: u16 = 0x1200;
    /// Stands for any class that gputopo has no use for.
    pub const OTHER: u16 = 0xff00;
}

/// How lspci's descriptions begin, longest first for each vendor.
const VENDOR_NAMES: &[(&str, u16)] = &[
    ("NVIDIA Corporation", vendor_id::NVIDIA),
    ("Advanced Micro Devices, Inc. [AMD/ATI]", vendor_id::ATI),
    ("Advanced Micro Devices [AMD] nee ATI", vendor_id::ATI),
    ("ATI Technologies Inc", vendor_id::ATI),
    ("Advanced Micro Devices, Inc. [AMD]", vendor_id::AMD),
    ("Advanced Micro Devices [AMD]", vendor_id::AMD),
    ("Intel Corporation", vendor_id::INTEL),
    ("Mellanox Technologies", vendor_id::MELLANOX),
    ("Broadcom / LSI", vendor_id::LSI),
    ("LSI Logic / Symbios Logic", vendor_id::LSI),
    ("Broadcom Inc. and subsidiaries", 0x14e4),
    ("PLX Technology, Inc.", 0x10b5),
    ("PMC-Sierra Inc.", 0x11f8),
    ("ASMedia Technology Inc.", 0x1b21),
    ("IBM", vendor_id::IBM),
    ("Amazon.com, Inc.", vendor_id::AMAZON),
    ("Red Hat, Inc. Virtio", vendor_id::VIRTIO),
    ("Red Hat, Inc.", vendor_id::QEMU),
    ("VMware", vendor_id::VMWARE),
    ("XenSource, Inc.", vendor_id::XEN),
    ("Microsoft Corporation", vendor_id::MICROSOFT),
];

/// A vendor ID with a device ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId {
    pub vendor: u16,
    pub device: u16,
}

impl DeviceId {
    pub const fn new(vendor: u16, device: u16) -> Self {
        Self { vendor, device }
    }

    /// `None` unless both are known.
    pub fn from_parts(vendor: Option<u16>, device: Option<u16>) -> Option<Self> {
        Some(Self::new(vendor?, device?))
    }

    /// Reads `vvvv:dddd`.
    pub fn parse(text: &str) -> Option<Self> {
        let (vendor, device) = text.split_at_checked(4)?;
        Self::from_parts(hex_id(vendor), hex_id(device.strip_prefix(':')?))
    }
}

impl std::fmt::Display for DeviceId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:04x}:{:04x}", self.vendor, self.device)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    pub class: Option<u16>,
    pub subsystem: Option<DeviceId>,
    /// The device's name in the evidence, without its vendor where that is known.
    pub description: Option<Text>,
}

fn hex_id(digits: &str) -> Option<u16> {
    let digits: [u8; 4] = digits.as_bytes().try_into().ok()?;
    digits.into_iter().try_fold(0, |id, digit| {
        Some(id << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}

impl Identity {
    /// Reads a device as lspci describes it: by name, by ID or by both.
    pub fn from_description(text: &str) -> Self {
        let lower = text.to_ascii_lowercase();
        let end = [" (rev ", " (prog-if "]
            .iter()
            .filter_map(|mark| lower.find(mark))
            .min()
            .unwrap_or(text.len());
        let mut name = text[..end].trim();
        let mut ids = DeviceId::parse(name);
        if ids.is_some() {
            name = "";
        } else if let Some((before, pair)) = name
            .strip_suffix(']')
            .and_then(|name| name.rsplit_once('['))
            && let Some(pair) = DeviceId::parse(pair)
        {
            (name, ids) = (before.trim_end(), Some(pair));
        }
        let mut identity = Self {
            vendor: ids.map(|ids| ids.vendor),
            device: ids.map(|ids| ids.device),
            ..Self::default()
        };
        if let Some((rest, id)) = VENDOR_NAMES
            .iter()
            .find_map(|(prefix, id)| Some((strip_prefix_any_case(name, prefix)?, id)))
        {
            name = rest.trim_start_matches([':', ' ']);
            identity.vendor.get_or_insert(*id);
        }
        match strip_prefix_any_case(name, "device")
            .or(strip_prefix_any_case(name, "unknown device"))
            .map(str::trim)
        {
            Some("") => {}
            Some(id) if hex_id(id).is_some() => identity.device = hex_id(id),
            Some(pair) if DeviceId::parse(pair).is_some() => identity.set_id(DeviceId::parse(pair)),
            _ => identity.description = Text::known(name),
        }
        identity
    }

    pub fn fill_from(&mut self, other: Self) {
        fill!(self, other; vendor, device, class, subsystem, description);
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        let differ =
            |ours: Option<u16>, theirs: Option<u16>| ours.zip(theirs).is_some_and(|(a, b)| a != b);
        differ(self.vendor, other.vendor) || differ(self.device, other.device)
    }

    pub fn id(&self) -> Option<DeviceId> {
        DeviceId::from_parts(self.vendor, self.device)
    }

    pub fn set_id(&mut self, id: Option<DeviceId>) {
        self.vendor = id.map(|id| id.vendor);
        self.device = id.map(|id| id.device);
    }

    pub fn is_thunderbolt(&self) -> bool {
        self.mentions(&["thunderbolt", "usb4"])
    }

    pub fn is_from(&self, vendor: u16) -> bool {
        self.vendor == Some(vendor)
    }

    /// The name that the IDs stand for.
    pub fn listed_name(&self) -> Option<&'static str> {
        self.id().and_then(|id| names::of(id.vendor, id.device))
    }

    /// Both names in lower case, for matching.
    pub fn words(&self) -> String {
        let mut words = [self.description.as_deref(), self.listed_name()]
            .map(Option::unwrap_or_default)
            .join(" ");
        words.make_ascii_lowercase();
        words
    }

    /// Whether a word of its name starts with any of these: "100g" is in "100GbE", and not in "E3100G".
    pub fn mentions(&self, any_of: &[&str]) -> bool {
        let words = self.words();
        let starts = (0..words.len())
            .filter(|&at| at == 0 || !words.as_bytes()[at - 1].is_ascii_alphanumeric());
        starts.map(|at| &words.as_bytes()[at..]).any(|rest| {
            any_of
                .iter()
                .any(|start| rest.starts_with(start.as_bytes()))
        })
    }

    /// The name that people know: "GeForce RTX 3060" of "GA106 [GeForce RTX 3060]".
    pub fn short_name(&self) -> Option<Text> {
        let product = |name: &str| Some(Text::new(name.split_once('[')?.1.rsplit_once(']')?.0));
        let (stated, listed) = (self.description.as_deref(), self.listed_name());
        // An old pci.ids names only the chip.
        let is_chip_code = stated.is_some_and(|name| !name.contains(' '));
        let name = if is_chip_code {
            listed.or(stated)
        } else {
            stated.or(listed)
        };
        let ids = || self.id().map(|id| id.to_string().into());
        name.map(|name| product(name).unwrap_or_else(|| Text::new(name)))
            .or_else(ids)
    }

    /// For listings that print no class.
    pub fn likely_class(&self, function: u8) -> Option<u16> {
        let is_helper = || {
            self.mentions(&[
                "audio", "usb", "switch", "nvswitch", "bridge", "smbus", "sata", "port of", "hdmi",
            ])
        };
        let is_arc = || self.mentions(&["[arc ", "data center gpu"]);
        match self.vendor? {
            vendor_id::NVIDIA | vendor_id::ATI if function == 0 && !is_helper() => Some(class::VGA),
            vendor_id::INTEL if function == 0 && is_arc() => Some(class::VGA),
            vendor_id::MELLANOX if !is_helper() => Some(class::ETHERNET),
            _ => self
                .mentions(&["ethernet", "elastic fabric"])
                .then_some(class::ETHERNET),
        }
    }

    pub fn is_bridge(&self) -> bool {
        self.class == Some(class::PCI_BRIDGE)
    }

    pub fn is_display_or_accelerator(&self) -> bool {
        self.class
            .is_some_and(|code| code >> 8 == 0x03 || code == class::ACCELERATOR)
    }

    pub fn is_network(&self) -> bool {
        const WIRELESS_OR_OTHER: u16 = 0x0280;
        let is_wired = |code| code != WIRELESS_OR_OTHER || self.is_from(vendor_id::MELLANOX);
        self.class.is_some_and(|code| {
            (code >> 8 == 0x02 && is_wired(code)) || code == class::INFINIBAND_BUS
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_that_lspci_names_a_device() {
        for text in [
            "NVIDIA Corporation Device 2330 (rev a1)",
            "nVidia Corporation Unknown device 2330",
            "NVIDIA Corporation Device [10de:2330] (rev a1) (prog-if 00 [VGA controller])",
            "NVIDIA Corporation GH100 [H100 SXM5 80GB] [10de:2330]",
            "10de:2330 (rev a1)",
            "Device 10de:2330",
        ] {
            let identity = Identity::from_description(text);
            assert_eq!(identity.id(), Some(DeviceId::new(0x10de, 0x2330)), "{text}");
            assert_eq!(
                identity.short_name().as_deref(),
                Some("H100 SXM5 80GB"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mention_starts_a_word() {
        assert!(Identity::from_description("NetXtreme-E 10Gb/100GbE").mentions(&["100g"]));
        assert!(!Identity::from_description("Killer E3100G").mentions(&["100g"]));
    }
}
