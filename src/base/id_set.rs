//! Sets of small numbers, and the lists and masks that the kernel writes them as.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::{Deref, RangeInclusive};
use std::str::FromStr;

use super::{limits, serde_as_string};

/// A set of CPU, node or GPU numbers, written the kernel's way: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct IdSet(BTreeSet<u32>);

serde_as_string!(IdSet);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected a list of numbers such as 0-3,8")]
pub(crate) struct ParseIdSetError;

impl IdSet {
    /// From the words of a bit mask, least significant first.
    pub(crate) fn from_mask(words: impl IntoIterator<Item = u64>, bits_per_word: u32) -> Self {
        let most_words = limits::CPUS / bits_per_word;
        let mut ids = Vec::new();
        for (index, word) in (0..most_words).zip(words) {
            for bit in 0..bits_per_word {
                if word & (1 << bit) != 0 {
                    ids.push(index * bits_per_word + bit);
                }
            }
        }
        Self::from_iter(ids)
    }

    /// From comma-separated 32-bit hex words, most significant first.
    pub(crate) fn from_hex_mask(mask: &str) -> Self {
        Self::from_mask(mask.rsplit(',').map(hex_word), u32::BITS)
    }

    /// Its one member, if it has exactly one.
    pub(crate) fn only(&self) -> Option<u32> {
        match self.len() {
            1 => self.first().copied(),
            _ => None,
        }
    }

    /// The numbers that are in both sets.
    pub(crate) fn and(&self, other: &Self) -> Self {
        self.intersection(other).copied().collect()
    }

    /// The runs of consecutive numbers.
    pub(crate) fn runs(&self) -> Vec<RangeInclusive<u32>> {
        let mut runs: Vec<RangeInclusive<u32>> = Vec::new();
        for &id in self.iter() {
            match runs.last_mut() {
                Some(run) if run.end() + 1 == id => *run = *run.start()..=id,
                _ => runs.push(id..=id),
            }
        }
        runs
    }
}

/// hwloc leaves a word of zeros empty.
fn hex_word(word: &str) -> u64 {
    let digits = word.trim().trim_start_matches("0x");
    u64::from_str_radix(digits, 16).unwrap_or(0)
}

/// Reads `3` or `0-3`.
fn parse_run(run: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = run.split_once('-').unwrap_or((run, run));
    let first = first.parse().ok()?;
    let last = last.parse().ok()?;
    if first > last || last >= limits::CPUS {
        return None;
    }
    Some(first..=last)
}

impl FromStr for IdSet {
    type Err = ParseIdSetError;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let runs = list.split([',', ' ', '\n', '\0']);
        let mut ids = Vec::new();
        for run in runs.filter(|run| !run.is_empty()) {
            // Otherwise a short list that repeats one long run could fill the memory.
            if ids.len() > limits::CPUS as usize {
                return Err(ParseIdSetError);
            }
            ids.extend(parse_run(run).ok_or(ParseIdSetError)?);
        }
        Ok(Self::from_iter(ids))
    }
}

impl fmt::Display for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut runs = Vec::new();
        for run in self.runs() {
            let (first, last) = run.into_inner();
            if first == last {
                runs.push(first.to_string());
            } else {
                runs.push(format!("{first}-{last}"));
            }
        }
        f.pad(&runs.join(","))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_sorted_and_its_runs_are_joined() {
        let ids: IdSet = "8,0-2,3\n".parse().unwrap();
        assert_eq!(ids.to_string(), "0-3,8");
    }

    #[test]
    fn a_node_without_cpus_has_an_empty_list() {
        assert_eq!("\n".parse(), Ok(IdSet::default()));
    }

    #[test]
    fn a_malformed_or_huge_list_is_refused() {
        for list in [
            "3-1",
            "0-",
            "-1",
            "N/A",
            "0-4000000000",
            "0-9999,0-9999,0-9999",
        ] {
            assert_eq!(list.parse::<IdSet>(), Err(ParseIdSetError), "{list}");
        }
    }

    #[test]
    fn an_empty_word_of_a_mask_keeps_its_place() {
        let ids = IdSet::from_hex_mask("0x00000001,,0x00000006");
        assert_eq!(ids.to_string(), "1-2,64");
    }

    #[test]
    fn an_endless_mask_is_cut_at_the_limit() {
        let ids = IdSet::from_mask(std::iter::repeat(u64::MAX), u64::BITS);
        assert_eq!(ids.runs(), [0..=limits::CPUS - 1]);
    }
}
