//! Folds host names as Slurm and ClusterShell do: `node[03,17-19]`.

use std::collections::BTreeMap;

use crate::base::IdSet;

/// More might not fit a `u32`.
const MOST_DIGITS: usize = 9;

/// The names that differ only in their last number.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern<'a> {
    prefix: &'a str,
    suffix: &'a str,
}

#[derive(Default)]
struct Family {
    /// One name is the prefix alone.
    has_bare_name: bool,
    /// "3" and "03" are different hosts.
    numbers_by_width: BTreeMap<usize, Vec<u32>>,
}

pub(super) fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut families: BTreeMap<Pattern, Family> = BTreeMap::new();
    for name in names {
        let (pattern, digits) = split(name);
        let family = families.entry(pattern).or_default();
        match digits.parse() {
            Ok(number) => family
                .numbers_by_width
                .entry(digits.len())
                .or_default()
                .push(number),
            Err(_) => family.has_bare_name = true,
        }
    }

    let mut folded = Vec::new();
    for (Pattern { prefix, suffix }, family) in families {
        if family.has_bare_name {
            folded.push(prefix.to_owned());
        }
        let ranges = family.ranges().join(",");
        if ranges.contains([',', '-']) {
            folded.push(format!("{prefix}[{ranges}]{suffix}"));
        } else if !ranges.is_empty() {
            folded.push(format!("{prefix}{ranges}{suffix}"));
        }
    }
    folded.join(",")
}

/// Takes the digits of the last number out of a name. With no such number, all of it is prefix.
fn split(name: &str) -> (Pattern<'_>, &str) {
    let up_to_suffix = name.trim_end_matches(|c: char| !c.is_ascii_digit());
    let prefix = up_to_suffix.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &up_to_suffix[prefix.len()..];
    if digits.is_empty() || digits.len() > MOST_DIGITS {
        let whole = Pattern {
            prefix: name,
            suffix: "",
        };
        return (whole, "");
    }
    let suffix = &name[up_to_suffix.len()..];
    (Pattern { prefix, suffix }, digits)
}

impl Family {
    /// "03", "17-19".
    fn ranges(self) -> Vec<String> {
        let mut ranges = Vec::new();
        for (width, numbers) in self.numbers_by_width {
            for run in IdSet::from_iter(numbers).runs() {
                let (first, last) = run.into_inner();
                if first == last {
                    ranges.push(format!("{first:0width$}"));
                } else {
                    ranges.push(format!("{first:0width$}-{last:0width$}"));
                }
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn ranges_keep_their_padding() {
        assert_eq!(
            fold(["node17", "node03", "node19", "node18"]),
            "node[03,17-19]"
        );
        assert_eq!(fold(["n3", "n03", "n4"]), "n[3-4,03]");
    }

    #[test]
    fn only_the_last_number_is_folded() {
        assert_eq!(
            fold(["r1n1-ib", "r1n2-ib", "r2n1-ib"]),
            "r1n[1-2]-ib,r2n1-ib"
        );
    }

    #[test]
    fn a_name_with_no_number_or_a_huge_one_stays_whole() {
        assert_eq!(fold(["login1", "login"]), "login,login1");
        assert_eq!(
            fold(["i-12345678901", "i-12345678902"]),
            "i-12345678901,i-12345678902"
        );
    }
}
