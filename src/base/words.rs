//! English for lists, counts and sizes.

use std::fmt::Display;

/// "a", "a and b", "a, b and c". Past a dozen items the rest are counted.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let rest = items.split_off(MOST - 1).len();
        items.push(format!("{rest} more"));
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// "1 GPU", "2 GPUs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "GPU 3", "GPUs 0 and 1", "GPUs 0-7".
pub fn numbered(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers: super::IdSet = numbers.into_iter().collect();
    match numbers.len() {
        1 => format!("{noun} {numbers}"),
        2 => format!("{noun}s {}", listed(numbers.iter())),
        _ => format!("{noun}s {numbers}"),
    }
}

pub fn by_count<'a>(count: usize, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole)
}

/// "23-29", "5.8-7.4".
pub fn range((low, high): (f64, f64)) -> String {
    let decimals = usize::from(high < 10.0) + usize::from(high < 1.0);
    format!("{low:.decimals$}-{high:.decimals$}")
}

pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let value = bytes as f64 / (1u64 << (10 * power)) as f64;
    format!(
        "{} {}",
        super::rounded(value, 1),
        ["B", "KiB", "MiB", "GiB", "TiB"][power as usize]
    )
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars
        .next()
        .map(|first| first.to_uppercase().chain(chars).collect())
        .unwrap_or_default()
}
