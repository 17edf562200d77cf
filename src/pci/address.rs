//! Where a function is: its domain, bus, device and function numbers.

use std::{cmp::Ordering, fmt, str::FromStr};

use super::hex;
use crate::base::serde_as_string;

/// A PCI function's address. The domain is wider than 16 bits behind Intel VMD and on Hyper-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// Also called the segment.
    pub domain: u32,
    /// The bus in that domain.
    pub bus: u8,
    /// From 0 to 31.
    pub device: u8,
    /// From 0 to 7.
    pub function: u8,
}

serde_as_string!(Address);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bus {
    pub domain: u32,
    pub number: u8,
}

impl fmt::Display for Bus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}", self.domain, self.number)
    }
}

const DEVICES_ON_A_BUS: u32 = 32;

#[derive(Debug, thiserror::Error)]
#[error("expected a PCI address such as 0000:04:00.0")]
pub struct ParseAddressError;

impl Address {
    /// Reads `bb:dd.f`, with or without a domain.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (domain, rest) = text.as_bytes().split_last_chunk()?;
        let [b0, b1, b':', d0, d1, b'.', function @ b'0'..=b'7'] = *rest else {
            return None;
        };
        let domain = match domain {
            [] => 0,
            // The kernel prints four digits or more, and NVIDIA's tools print eight.
            [digits @ .., b':'] if (4..=8).contains(&digits.len()) => hex::number(digits)?,
            _ => return None,
        };
        let bus = hex::number(&[b0, b1])?;
        let device = hex::number(&[d0, d1])?;
        if device >= DEVICES_ON_A_BUS {
            return None;
        }
        Some(Self {
            domain,
            bus: bus as u8,
            device: device as u8,
            function: function - b'0',
        })
    }

    /// Also reads `domain:bb:dd`, as NVIDIA's driver and nvbandwidth print it.
    pub(crate) fn parse_device(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| Self::parse(&format!("{text}.0")))
    }

    pub(crate) fn on_bus(self) -> Bus {
        Bus {
            domain: self.domain,
            number: self.bus,
        }
    }

    /// Function 0 of the same device.
    pub(crate) fn first_function(self) -> Self {
        Self {
            function: 0,
            ..self
        }
    }

    /// The fields side by side, most significant first.
    fn sort_key(self) -> u64 {
        let within_domain = u32::from_be_bytes([0, self.bus, self.device, self.function]);
        (u64::from(self.domain) << 32) | u64::from(within_domain)
    }
}

/// The derived order in one comparison: maps of thousands of functions spend their time here.
impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or(ParseAddressError)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:04x}:{:02x}:{:02x}.{}",
            self.domain, self.bus, self.device, self.function
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_by_domain_bus_device_and_function() {
        let texts = [
            "00:1e.7",
            "00:1f.0",
            "00:1f.1",
            "01:00.0",
            "ff:1f.7",
            "0001:00:00.0",
            "10000:00:00.0",
        ];
        let addresses = texts.map(|text| Address::parse(text).unwrap());
        assert!(addresses.is_sorted_by(|earlier, later| earlier < later));
    }

    #[test]
    fn every_tools_spelling_is_one_address() {
        for text in ["3b:00.1", "0000:3b:00.1", "00000000:3B:00.1"] {
            assert_eq!(Address::parse(text).unwrap().to_string(), "0000:3b:00.1");
        }
        assert_eq!(Address::parse("10000:01:00.0").unwrap().domain, 0x10000);
    }

    #[test]
    fn a_device_without_a_function_means_function_0() {
        assert_eq!(
            Address::parse_device("0000:3b:00"),
            Address::parse("3b:00.0")
        );
    }

    #[test]
    fn what_only_resembles_an_address_is_none() {
        for text in ["12:34:56.7", "00:20.0", "00:00.8", "", "é0:00.0"] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }
}
