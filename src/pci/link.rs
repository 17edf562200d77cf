//! Link speeds and widths, and the line rates that follow from them.

use std::{fmt, str::FromStr};

use crate::base::serde_as_string;

/// A link's speed and width, as trained or as supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Link {
    pub generation: u8,
    pub width: u8,
}

serde_as_string!(Link);

#[derive(Debug, thiserror::Error)]
#[error("expected a link such as \"Gen4 x16\"")]
pub(crate) struct ParseLinkError;

/// GT/s on one lane, from Gen1 up.
const GIGATRANSFERS: [f64; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];
const NEWEST_GENERATION: u8 = GIGATRANSFERS.len() as u8;
const MOST_LANES: u8 = 32;

impl Link {
    /// `None` for what a link that is down, or a device that is gone, reports.
    pub(crate) fn new(generation: u32, width: u32) -> Option<Self> {
        let generation = u8::try_from(generation).ok()?;
        let width = u8::try_from(width).ok()?;
        if !Self::is_generation(generation) || !(1..=MOST_LANES).contains(&width) {
            return None;
        }
        Some(Self { generation, width })
    }

    pub(super) fn is_generation(number: u8) -> bool {
        (1..=NEWEST_GENERATION).contains(&number)
    }

    /// The generation of a speed written as `16GT/s` or `16.0 GT/s PCIe`.
    pub(crate) fn generation_of(speed: &str) -> Option<u8> {
        let mut numbers = speed
            .trim_start()
            .split(|c: char| !c.is_ascii_digit() && c != '.');
        let gigatransfers: f64 = numbers.next()?.parse().ok()?;
        let index = GIGATRANSFERS
            .iter()
            .position(|&known| known == gigatransfers)?;
        Some(index as u8 + 1)
    }

    /// From the text of sysfs's speed and width files.
    pub(crate) fn from_files(speed: &str, width: &str) -> Option<Self> {
        let generation = Self::generation_of(speed)?;
        Self::new(generation.into(), width.trim().parse().ok()?)
    }

    /// Reads `Gen4 x16`, in any case and with or without the space.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (generation, width) = text.strip_prefix("gen")?.split_once('x')?;
        Self::new(generation.trim().parse().ok()?, width.parse().ok()?)
    }

    /// GT/s on one lane.
    pub(crate) fn gigatransfers(self) -> f64 {
        let generation = self.generation.clamp(1, NEWEST_GENERATION);
        GIGATRANSFERS[usize::from(generation - 1)]
    }

    /// Decimal GB/s in one direction, after line encoding.
    pub(crate) fn gb_s(self) -> f64 {
        let efficiency = match self.generation {
            ..=2 => 8.0 / 10.0,
            3..=5 => 128.0 / 130.0,
            // A 256-byte flit spends 14 bytes on CRC and error correction.
            _ => 242.0 / 256.0,
        };
        let gigabits = self.gigatransfers() * f64::from(self.width);
        gigabits / 8.0 * efficiency
    }

    /// The best that both support.
    pub(crate) fn common(self, other: Self) -> Self {
        Self {
            generation: self.generation.min(other.generation),
            width: self.width.min(other.width),
        }
    }
}

impl FromStr for Link {
    type Err = ParseLinkError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or(ParseLinkError)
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
        let expected = [4.0, 8.0, 15.75, 31.51, 63.02, 121.0];
        for (generation, gb_s) in (1..).zip(expected) {
            let link = Link::new(generation, 16).unwrap();
            assert_eq!(crate::base::rounded(link.gb_s(), 2), gb_s, "{link}");
        }
    }

    #[test]
    fn a_written_link_needs_a_real_generation_and_width() {
        for text in ["Gen4 x16", " gen4x16 ", "GEN 4 X16"] {
            assert_eq!(Link::parse(text), Link::new(4, 16), "{text}");
        }
        for text in ["Gen4", "x16", "Gen0 x16", "Gen8 x16", "Gen4 x272"] {
            assert_eq!(Link::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_dead_link_has_no_state() {
        assert_eq!(Link::from_files("Unknown", "16"), None);
        assert_eq!(Link::from_files("2.5 GT/s PCIe", "0"), None);
        assert_eq!(Link::from_files("16.0 GT/s PCIe", "63"), None);
        assert_eq!(Link::from_files("8 GT/s", "4\n"), Link::new(3, 4));
    }
}
