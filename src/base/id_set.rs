use std::{collections::BTreeSet, fmt, ops::Deref, str::FromStr};

use super::{limits, serde_as_string};

/// A set of CPU, node or GPU numbers, written the kernel's way: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdSet(BTreeSet<u32>);

serde_as_string!(IdSet);

impl IdSet {
    /// From mask words of `bits` bits each, least significant first.
    pub fn from_mask(words: impl IntoIterator<Item = u64>, bits: u32) -> Self {
        let words = (0..limits::CPUS / bits).zip(words);
        words
            .flat_map(|(at, word)| {
                (0..bits)
                    .filter(move |bit| word >> bit & 1 == 1)
                    .map(move |bit| at * bits + bit)
            })
            .collect()
    }

    /// From comma-separated 32-bit hex words, most significant first. hwloc leaves zero words empty.
    pub fn from_hex_mask(mask: &str) -> Self {
        let word =
            |word: &str| u64::from_str_radix(word.trim().trim_start_matches("0x"), 16).unwrap_or(0);
        Self::from_mask(mask.rsplit(',').map(word), 32)
    }

    pub fn only(&self) -> Option<u32> {
        self.0.first().copied().filter(|_| self.0.len() == 1)
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    /// The runs of consecutive numbers, as first and last.
    pub fn runs(&self) -> Vec<(u32, u32)> {
        let mut runs: Vec<(u32, u32)> = Vec::new();
        for &id in &self.0 {
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == id => *last = id,
                _ => runs.push((id, id)),
            }
        }
        runs
    }
}

impl Deref for IdSet {
    type Target = BTreeSet<u32>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FromIterator<u32> for IdSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

impl FromStr for IdSet {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let wrong = || "expected a list of numbers such as 0-3,8".to_owned();
        let mut ids = Vec::new();
        for part in list
            .split([',', ' ', '\n', '\0'])
            .filter(|part| !part.is_empty())
        {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (u32, u32) = first
                .parse()
                .ok()
                .zip(last.parse().ok())
                .ok_or_else(wrong)?;
            if first > last || last >= limits::CPUS || ids.len() > limits::CPUS as usize {
                return Err(wrong());
            }
            ids.extend(first..=last);
        }
        Ok(ids.into_iter().collect())
    }
}

impl fmt::Display for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |(first, last): (u32, u32)| {
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            }
        };
        f.pad(
            &self
                .runs()
                .into_iter()
                .map(run)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_masks() {
        assert_eq!("8,0-2,3\n".parse::<IdSet>().unwrap().to_string(), "0-3,8");
        assert_eq!(
            IdSet::from_hex_mask("0x00000001,,0x00000006").to_string(),
            "1-2,64"
        );
        assert!("0-4000000000".parse::<IdSet>().is_err());
    }
}
