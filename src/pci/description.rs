//! Reads a device as lspci describes it: by name, by ID or by both.

use super::{DeviceId, Identity, hex, vendor_id};
use crate::base::Text;

struct VendorName {
    id: u16,
    name: &'static str,
}

const fn vendor(id: u16, name: &'static str) -> VendorName {
    VendorName { id, name }
}

/// How descriptions begin. The first match wins, so a name comes before any that it starts with.
const VENDOR_NAMES: &[VendorName] = &[
    vendor(vendor_id::NVIDIA, "NVIDIA Corporation"),
    vendor(vendor_id::ATI, "Advanced Micro Devices, Inc. [AMD/ATI]"),
    vendor(vendor_id::ATI, "Advanced Micro Devices [AMD] nee ATI"),
    vendor(vendor_id::ATI, "ATI Technologies Inc"),
    vendor(vendor_id::AMD, "Advanced Micro Devices, Inc. [AMD]"),
    vendor(vendor_id::AMD, "Advanced Micro Devices [AMD]"),
    vendor(vendor_id::INTEL, "Intel Corporation"),
    vendor(vendor_id::MELLANOX, "Mellanox Technologies"),
    vendor(vendor_id::LSI, "Broadcom / LSI"),
    vendor(vendor_id::LSI, "LSI Logic / Symbios Logic"),
    vendor(vendor_id::BROADCOM, "Broadcom Inc. and subsidiaries"),
    vendor(vendor_id::PLX, "PLX Technology, Inc."),
    vendor(vendor_id::PMC_SIERRA, "PMC-Sierra Inc."),
    vendor(vendor_id::ASMEDIA, "ASMedia Technology Inc."),
    vendor(vendor_id::IBM, "IBM"),
    vendor(vendor_id::AMAZON, "Amazon.com, Inc."),
    vendor(vendor_id::VIRTIO, "Red Hat, Inc. Virtio"),
    vendor(vendor_id::QEMU, "Red Hat, Inc."),
    vendor(vendor_id::VMWARE, "VMware"),
    vendor(vendor_id::XEN, "XenSource, Inc."),
    vendor(vendor_id::MICROSOFT, "Microsoft Corporation"),
];

impl Identity {
    /// Reads "NVIDIA Corporation GH100 [H100 SXM5 80GB] [10de:2330] (rev a1)", or any part of it.
    pub(crate) fn from_description(text: &str) -> Self {
        let mut identity = Self::default();
        let name = without_revision(text);
        let name = identity.take_id(name);
        let name = identity.take_vendor(name);
        identity.take_device(name);
        identity
    }

    /// Reads the ID that `-n` prints alone and `-nn` after the name. Returns the name.
    fn take_id<'a>(&mut self, text: &'a str) -> &'a str {
        if let Some(id) = DeviceId::parse(text) {
            self.set_id(Some(id));
            return "";
        }
        if let Some(unclosed) = text.strip_suffix(']')
            && let Some((name, bracketed)) = unclosed.rsplit_once('[')
            && let Some(id) = DeviceId::parse(bracketed)
        {
            self.set_id(Some(id));
            return name.trim_end();
        }
        text
    }

    /// Reads a known vendor's name, and returns what follows it.
    fn take_vendor<'a>(&mut self, text: &'a str) -> &'a str {
        for vendor in VENDOR_NAMES {
            if let Some(rest) = strip_prefix_any_case(text, vendor.name) {
                self.vendor.get_or_insert(vendor.id);
                return rest.trim_start_matches([':', ' ']);
            }
        }
        text
    }

    fn take_device(&mut self, name: &str) {
        match id_of_unnamed(name) {
            // The ID was in brackets, and has been taken.
            Some("") => {}
            Some(text) if hex::id(text).is_some() => self.device = hex::id(text),
            Some(text) if DeviceId::parse(text).is_some() => self.set_id(DeviceId::parse(text)),
            _ => self.description = Text::known(name),
        }
    }
}

/// Cuts off "(rev a1)" and "(prog-if 00 [VGA controller])".
fn without_revision(text: &str) -> &str {
    let lower = text.to_ascii_lowercase();
    let suffixes = [lower.find(" (rev "), lower.find(" (prog-if ")];
    let end = suffixes.into_iter().flatten().min().unwrap_or(text.len());
    text[..end].trim()
}

/// For a device that its database lacks, lspci prints "Device" and an ID. Returns the ID's text.
fn id_of_unnamed(name: &str) -> Option<&str> {
    ["Device", "Unknown device"]
        .into_iter()
        .find_map(|prefix| strip_prefix_any_case(name, prefix))
        .map(str::trim)
}

fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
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
            let name = identity.short_name();
            assert_eq!(identity.id(), Some(DeviceId::new(0x10de, 0x2330)), "{text}");
            assert_eq!(name.as_deref(), Some("H100 SXM5 80GB"), "{text}");
        }
    }

    #[test]
    fn an_unknown_vendor_stays_in_the_description() {
        let identity = Identity::from_description("Acme Ltd Widget [Pro] (rev 02)");
        assert_eq!(identity.vendor, None);
        assert_eq!(
            identity.description.as_deref(),
            Some("Acme Ltd Widget [Pro]")
        );
    }

    #[test]
    fn no_vendors_name_hides_a_later_one() {
        for vendor in VENDOR_NAMES {
            let identity = Identity::from_description(&format!("{} Widget", vendor.name));
            assert_eq!(identity.vendor, Some(vendor.id), "{}", vendor.name);
            assert_eq!(identity.description.as_deref(), Some("Widget"));
        }
    }
}
