//! Parsers for the values of options.

use std::time::Duration;

/// Seconds, or a number with `ms`, `s`, `m` or `h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = text.split_at(
        text.find(|c: char| c.is_ascii_alphabetic())
            .unwrap_or(text.len()),
    );
    let scale = [
        ("ms", 1e-3),
        ("", 1.0),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
    ]
    .into_iter()
    .find(|known| known.0 == unit);
    let seconds = number
        .parse::<f64>()
        .ok()
        .zip(scale)
        .map(|(number, (_, scale))| number * scale);
    let seconds = seconds.filter(|seconds| (1e-3..=604_800.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a time from 1ms to 168h, such as 500ms, 30s or 5m".into())
}

/// Bytes, or a number with `K`, `M` or `G`, which are binary.
pub fn size(text: &str) -> Result<usize, String> {
    let text = text.to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let power = text
        .chars()
        .next_back()
        .and_then(|unit| "KMG".find(unit))
        .map_or(0, |at| at + 1);
    let bytes = text[..text.len() - power.min(1)]
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_mul(1 << (10 * power)));
    bytes
        .filter(|bytes| (1..=4 << 30).contains(bytes))
        .ok_or("expected a size from 1 to 4G, such as 4K or 64M".into())
}
