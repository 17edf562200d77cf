use std::{fmt, str::FromStr};

use crate::base::serde_as_string;

/// A link's speed and width, as trained or as supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    pub generation: u8,
    pub width: u8,
}

serde_as_string!(Link);

const GIGATRANSFERS: [f64; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];

impl Link {
    /// `None` for what a link that is down, or a device that is gone, reports.
    pub fn new(generation: u32, width: u32) -> Option<Self> {
        let valid =
            (1..=GIGATRANSFERS.len() as u32).contains(&generation) && (1..=32).contains(&width);
        valid.then_some(Self {
            generation: generation as u8,
            width: width as u8,
        })
    }

    /// The generation of a speed written as `16GT/s` or `16.0 GT/s PCIe`.
    pub fn generation_of(speed: &str) -> Option<u8> {
        let speed = speed.trim_start();
        let end = speed
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(speed.len());
        let rate: f64 = speed[..end].parse().ok()?;
        GIGATRANSFERS
            .iter()
            .position(|&known| known == rate)
            .map(|at| at as u8 + 1)
    }

    /// From the text of sysfs's speed and width files.
    pub fn from_files(speed: &str, width: &str) -> Option<Self> {
        Self::new(
            Self::generation_of(speed)?.into(),
            width.trim().parse().ok()?,
        )
    }

    pub fn gigatransfers(self) -> f64 {
        GIGATRANSFERS[usize::from(self.generation).clamp(1, GIGATRANSFERS.len()) - 1]
    }

    /// Decimal GB/s in one direction, after line encoding.
    pub fn gb_s(self) -> f64 {
        let efficiency = match self.generation {
            ..=2 => 8.0 / 10.0,
            3..=5 => 128.0 / 130.0,
            // A 256-byte flit spends 14 bytes on CRC and error correction.
            _ => 242.0 / 256.0,
        };
        self.gigatransfers() * f64::from(self.width) / 8.0 * efficiency
    }

    /// The best that both support.
    pub fn common(self, other: Self) -> Self {
        Self {
            generation: self.generation.min(other.generation),
            width: self.width.min(other.width),
        }
    }
}

impl FromStr for Link {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |text: &str| {
            let (generation, width) = text.strip_prefix("gen")?.split_once('x')?;
            Self::new(generation.trim().parse().ok()?, width.parse().ok()?)
        };
        parse(&text.trim().to_ascii_lowercase()).ok_or("expected a link such as \"Gen4 x16\"")
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gen{} x{}", self.generation, self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_rates_at_x16() {
        let rates = (1..=6)
            .map(|generation| crate::base::rounded(Link::new(generation, 16).unwrap().gb_s(), 2));
        assert_eq!(
            rates.collect::<Vec<_>>(),
            [4.0, 8.0, 15.75, 31.51, 63.02, 121.0]
        );
    }

    #[test]
    fn a_dead_link_has_no_state() {
        assert_eq!(Link::from_files("Unknown", "16"), None);
        assert_eq!(Link::from_files("2.5 GT/s PCIe", "0"), None);
        assert_eq!(Link::from_files("16.0 GT/s PCIe", "63"), None);
        assert_eq!(Link::from_files("8 GT/s", "4\n"), Link::new(3, 4));
    }
}
