//! The pair of numbers that says which product a function is.

use std::fmt;

use super::hex;

/// A vendor ID with a device ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeviceId {
    pub vendor: u16,
    pub device: u16,
}

impl DeviceId {
    pub(crate) const fn new(vendor: u16, device: u16) -> Self {
        Self { vendor, device }
    }

    /// `None` unless both are known.
    pub(crate) fn from_parts(vendor: Option<u16>, device: Option<u16>) -> Option<Self> {
        Some(Self::new(vendor?, device?))
    }

    /// Reads `vvvv:dddd`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (vendor, device) = text.split_once(':')?;
        Self::from_parts(hex::id(vendor), hex::id(device))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:04x}", self.vendor, self.device)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_half_is_exactly_four_hex_digits() {
        assert_eq!(
            DeviceId::parse("10DE:233b"),
            Some(DeviceId::new(0x10de, 0x233b))
        );
        for text in ["10de", "10de:233", "10de:23300", "+0de:2330", "0000:3b:0"] {
            assert_eq!(DeviceId::parse(text), None, "{text}");
        }
    }
}
