//! What a function is. lspci's text often has names and no IDs, and sysfs the reverse, so both must do.

use super::names;
use crate::base::{Text, fill};

pub mod vendor {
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
    pub const ACCELERATOR: u16 = 0x1200;
    /// Stands for any class that gputopo has no use for.
    pub const OTHER: u16 = 0xff00;
}

/// How lspci's descriptions begin, longest first for each vendor.
const VENDOR_NAMES: &[(&str, u16)] = &[
    ("NVIDIA Corporation", vendor::NVIDIA),
    ("Advanced Micro Devices, Inc. [AMD/ATI]", vendor::ATI),
    ("Advanced Micro Devices [AMD] nee ATI", vendor::ATI),
    ("ATI Technologies Inc", vendor::ATI),
    ("Advanced Micro Devices, Inc. [AMD]", vendor::AMD),
    ("Advanced Micro Devices [AMD]", vendor::AMD),
    ("Intel Corporation", vendor::INTEL),
    ("Mellanox Technologies", vendor::MELLANOX),
    ("Broadcom / LSI", vendor::LSI),
    ("LSI Logic / Symbios Logic", vendor::LSI),
    ("Broadcom Inc. and subsidiaries", 0x14e4),
    ("PLX Technology, Inc.", 0x10b5),
    ("PMC-Sierra Inc.", 0x11f8),
    ("ASMedia Technology Inc.", 0x1b21),
    ("IBM", vendor::IBM),
    ("Amazon.com, Inc.", vendor::AMAZON),
    ("Red Hat, Inc. Virtio", vendor::VIRTIO),
    ("Red Hat, Inc.", vendor::QEMU),
    ("VMware", vendor::VMWARE),
    ("XenSource, Inc.", vendor::XEN),
    ("Microsoft Corporation", vendor::MICROSOFT),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    pub class: Option<u16>,
    pub subsystem: Option<(u16, u16)>,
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
    /// Reads `vvvv:dddd`.
    pub fn id_pair(text: &str) -> Option<(u16, u16)> {
        let (vendor, device) = text.split_at_checked(4)?;
        hex_id(vendor).zip(hex_id(device.strip_prefix(':')?))
    }

    /// Reads a device as lspci describes it: by name, by ID or by both.
    pub fn from_description(text: &str) -> Self {
        let lower = text.to_ascii_lowercase();
        let end = [" (rev ", " (prog-if "]
            .iter()
            .filter_map(|mark| lower.find(mark))
            .min()
            .unwrap_or(text.len());
        let mut name = text[..end].trim();
        let mut ids = Self::id_pair(name);
        if ids.is_some() {
            name = "";
        } else if let Some((before, pair)) = name
            .strip_suffix(']')
            .and_then(|name| name.rsplit_once('['))
            && let Some(pair) = Self::id_pair(pair)
        {
            (name, ids) = (before.trim_end(), Some(pair));
        }
        let mut identity = Self {
            vendor: ids.map(|ids| ids.0),
            device: ids.map(|ids| ids.1),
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
            Some(pair) if Self::id_pair(pair).is_some() => {
                (identity.vendor, identity.device) = Self::id_pair(pair).unzip()
            }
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

    pub fn ids(&self) -> Option<(u16, u16)> {
        self.vendor.zip(self.device)
    }

    pub fn is_from(&self, vendor: u16) -> bool {
        self.vendor == Some(vendor)
    }

    /// The name that the IDs stand for.
    pub fn listed_name(&self) -> Option<&'static str> {
        self.ids()
            .and_then(|(vendor, device)| names::of(vendor, device))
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
        let ids = || {
            self.ids()
                .map(|(vendor, device)| format!("{vendor:04x}:{device:04x}").into())
        };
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
            vendor::NVIDIA | vendor::ATI if function == 0 && !is_helper() => Some(class::VGA),
            vendor::INTEL if function == 0 && is_arc() => Some(class::VGA),
            vendor::MELLANOX if !is_helper() => Some(class::ETHERNET),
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
        const INFINIBAND_BUS: u16 = 0x0c06;
        const WIRELESS_OR_OTHER: u16 = 0x0280;
        let is_wired = |code| code != WIRELESS_OR_OTHER || self.is_from(vendor::MELLANOX);
        self.class
            .is_some_and(|code| (code >> 8 == 0x02 && is_wired(code)) || code == INFINIBAND_BUS)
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
            assert_eq!(identity.ids(), Some((0x10de, 0x2330)), "{text}");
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
