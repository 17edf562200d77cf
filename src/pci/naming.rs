//! What to call a function, and what its names give away.
//!
//! It can have two: the description in the evidence, and the one that its IDs are listed under.

use super::{Identity, class, names, vendor_id};
use crate::base::Text;

/// Words for what makers of GPUs and NICs build besides those.
const OTHER_PRODUCTS: &[&str] = &[
    "audio", "usb", "switch", "nvswitch", "bridge", "smbus", "sata", "port of", "hdmi",
];
const INTEL_GPUS: &[&str] = &["[arc ", "data center gpu"];
const NETWORK_ADAPTERS: &[&str] = &["ethernet", "elastic fabric"];

impl Identity {
    /// The name that the IDs stand for.
    pub(crate) fn listed_name(&self) -> Option<&'static str> {
        names::of(self.id()?)
    }

    /// The name that people know: "GeForce RTX 3060" of "GA106 [GeForce RTX 3060]". With no name,
    /// the IDs.
    pub(crate) fn short_name(&self) -> Option<Text> {
        let Some(name) = self.best_name() else {
            return Some(Text::from(self.id()?.to_string()));
        };
        Some(Text::new(bracketed(name).unwrap_or(name)))
    }

    fn best_name(&self) -> Option<&str> {
        let Some(description) = self.description.as_deref() else {
            return self.listed_name();
        };
        // With an old pci.ids, lspci names only the chip.
        let is_chip_code = !description.contains(' ');
        if is_chip_code && let Some(listed) = self.listed_name() {
            return Some(listed);
        }
        Some(description)
    }

    /// Both names in lower case, for matching.
    pub(crate) fn words(&self) -> String {
        let description = self.description.as_deref().unwrap_or_default();
        let listed = self.listed_name().unwrap_or_default();
        let mut words = [description, listed].join(" ");
        words.make_ascii_lowercase();
        words
    }

    /// Whether a word of its names starts with any of these: "100g" is in "100GbE", and not in
    /// "E3100G".
    pub(crate) fn mentions(&self, prefixes: &[&str]) -> bool {
        let words = self.words().into_bytes();
        for start in 0..words.len() {
            if start > 0 && words[start - 1].is_ascii_alphanumeric() {
                continue;
            }
            let rest = &words[start..];
            if prefixes
                .iter()
                .any(|prefix| rest.starts_with(prefix.as_bytes()))
            {
                return true;
            }
        }
        false
    }

    pub(crate) fn is_thunderbolt(&self) -> bool {
        self.mentions(&["thunderbolt", "usb4"])
    }

    /// A guess for listings that print no class. A card's GPU is always its function 0.
    pub(crate) fn likely_class(&self, function: u8) -> Option<u16> {
        let vendor = self.vendor?;
        let is_named_as_gpu = match vendor {
            vendor_id::NVIDIA | vendor_id::ATI => !self.mentions(OTHER_PRODUCTS),
            vendor_id::INTEL => self.mentions(INTEL_GPUS),
            _ => false,
        };
        if is_named_as_gpu && function == 0 {
            return Some(class::VGA);
        }
        let is_mellanox_nic = vendor == vendor_id::MELLANOX && !self.mentions(OTHER_PRODUCTS);
        if is_mellanox_nic || self.mentions(NETWORK_ADAPTERS) {
            return Some(class::ETHERNET);
        }
        None
    }
}

/// What lies between the first `[` and the last `]`.
fn bracketed(name: &str) -> Option<&str> {
    let (_chip, rest) = name.split_once('[')?;
    let (product, _) = rest.rsplit_once(']')?;
    Some(product)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn short_name(description: &str) -> String {
        let identity = Identity::from_description(description);
        identity.short_name().unwrap().to_string()
    }

    fn likely_class(description: &str, function: u8) -> Option<u16> {
        Identity::from_description(description).likely_class(function)
    }

    #[test]
    fn a_mention_starts_a_word() {
        assert!(Identity::from_description("NetXtreme-E 10Gb/100GbE").mentions(&["100g"]));
        assert!(!Identity::from_description("Killer E3100G").mentions(&["100g"]));
    }

    #[test]
    fn a_bare_chip_code_yields_to_a_listed_name() {
        assert_eq!(
            short_name("NVIDIA Corporation TU104GL [10de:1eb8]"),
            "Tesla T4"
        );
        assert_eq!(short_name("NVIDIA Corporation TU104GL"), "TU104GL");
    }

    #[test]
    fn a_device_with_no_name_goes_by_its_ids() {
        assert_eq!(short_name("NVIDIA Corporation Device fffe"), "10de:fffe");
    }

    #[test]
    fn not_all_that_a_gpu_vendor_makes_is_taken_for_a_gpu() {
        assert_eq!(likely_class("10de:2330", 0), Some(class::VGA));
        assert_eq!(likely_class("10de:2330", 1), None);
        assert_eq!(
            likely_class("NVIDIA Corporation GH100 [H100 NVSwitch]", 0),
            None
        );
        assert_eq!(
            likely_class("NVIDIA Corporation MCP55 Ethernet", 1),
            Some(class::ETHERNET)
        );
    }
}
