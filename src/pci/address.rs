use std::{cmp::Ordering, fmt, str::FromStr};

use crate::base::serde_as_string;

/// A PCI function's address. The domain is wider than 16 bits behind Intel VMD and on Hyper-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

serde_as_string!(Address);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bus {
    pub domain: u32,
    pub number: u8,
}

impl fmt::Display for Bus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}", self.domain, self.number)
    }
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, &digit| {
        Some(value << 4 | char::from(digit).to_digit(16)?)
    })
}

impl Address {
    /// Reads `bb:dd.f`, with or without a domain.
    pub fn parse(text: &str) -> Option<Self> {
        let (domain, rest) = text.as_bytes().split_last_chunk::<7>()?;
        let [b0, b1, b':', d0, d1, b'.', function @ b'0'..=b'7'] = *rest else {
            return None;
        };
        let domain = match domain {
            [] => 0,
            [digits @ .., b':'] if (4..=8).contains(&digits.len()) => hex(digits)?,
            _ => return None,
        };
        let device = hex(&[d0, d1]).filter(|&device| device < 32)? as u8;
        Some(Self {
            domain,
            bus: hex(&[b0, b1])? as u8,
            device,
            function: function - b'0',
        })
    }

    /// Also reads `domain:bb:dd`, as NVIDIA's driver and nvbandwidth print it.
    pub fn parse_device(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| Self::parse(&format!("{text}.0")))
    }

    pub fn on_bus(self) -> Bus {
        Bus {
            domain: self.domain,
            number: self.bus,
        }
    }

    pub fn first_function(self) -> Self {
        Self {
            function: 0,
            ..self
        }
    }
}

/// Field by field, in one comparison: maps of thousands of functions spend their time here.
impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |at: &Self| {
            u64::from(at.domain) << 32
                | u64::from(u32::from_be_bytes([0, at.bus, at.device, at.function]))
        };
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("expected a PCI address such as 0000:04:00.0")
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
        assert!(
            texts
                .map(|text| Address::parse(text).unwrap())
                .is_sorted_by(|a, b| a < b)
        );
    }

    #[test]
    fn every_tools_spelling_is_one_address() {
        for text in ["3b:00.1", "0000:3b:00.1", "00000000:3B:00.1"] {
            assert_eq!(Address::parse(text).unwrap().to_string(), "0000:3b:00.1");
        }
        assert_eq!(Address::parse("10000:01:00.0").unwrap().domain, 0x10000);
        for text in ["12:34:56.7", "00:20.0", "00:00.8", "", "é0:00.0"] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }
}
