//! Folds host names as Slurm and ClusterShell do: `node[03,17-19]`.

use std::collections::BTreeMap;

use crate::base::{IdSet, words};

/// Splits a name around its last number.
fn split(name: &str) -> Option<(&str, &str, &str)> {
    let end = name.rfind(|c: char| c.is_ascii_digit())? + 1;
    let start = name[..end]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    (end - start <= 9).then(|| (&name[..start], &name[start..end], &name[end..]))
}

pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut families: BTreeMap<(&str, &str), BTreeMap<usize, Vec<u32>>> = BTreeMap::new();
    for name in names {
        let (prefix, digits, suffix) = split(name).unwrap_or((name, "", ""));
        families
            .entry((prefix, suffix))
            .or_default()
            .entry(digits.len())
            .or_default()
            .extend(digits.parse::<u32>());
    }
    let family = |((prefix, suffix), by_width): ((&str, &str), BTreeMap<usize, Vec<u32>>)| {
        let bare = by_width.contains_key(&0).then(|| prefix.to_owned());
        let runs = by_width.into_iter().flat_map(|(width, numbers)| {
            let run = move |(first, last): (u32, u32)| {
                if first == last {
                    format!("{first:0width$}")
                } else {
                    format!("{first:0width$}-{last:0width$}")
                }
            };
            IdSet::from_iter(numbers).runs().into_iter().map(run)
        });
        let numbers = words::joined(runs, ",");
        let numbered = if numbers.contains([',', '-']) {
            format!("{prefix}[{numbers}]{suffix}")
        } else {
            format!("{prefix}{numbers}{suffix}")
        };
        bare.into_iter()
            .chain((!numbers.is_empty()).then_some(numbered))
    };
    words::joined(families.into_iter().flat_map(family), ",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_keep_their_padding() {
        assert_eq!(
            super::fold(["node17", "node03", "node19", "node18", "login", "gpu7-ib"]),
            "gpu7-ib,login,node[03,17-19]"
        );
    }
}
