//! The times that logs put before their lines.

const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

/// What follows the time that a line starts with, if it starts with one.
pub(super) fn after(line: &str) -> Option<&str> {
    match line.as_bytes().first()? {
        b'[' => after_brackets(line),
        b'0'..=b'9' => after_iso_time(line),
        _ => after_syslog_time(line),
    }
}

/// As in `[ 5021.000000] `.
pub(super) fn after_uptime(line: &str) -> Option<&str> {
    let inside = line.strip_prefix('[')?;
    let mut bytes = inside.bytes();
    let end = bytes.position(|byte| !matches!(byte, b' ' | b'.' | b'0'..=b'9'))?;
    let rest = inside[end..].strip_prefix(']')?;
    let has_fraction = inside.as_bytes()[..end].contains(&b'.');
    has_fraction.then_some(rest.trim_ascii_start())
}

/// The same, or as in `[Mon Mar  4 09:12:40 2026] `.
pub(super) fn after_brackets(line: &str) -> Option<&str> {
    if let Some(rest) = after_uptime(line) {
        return Some(rest);
    }
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let has_clock = inside.split(' ').any(is_clock);
    has_clock.then_some(rest.trim_ascii_start())
}

/// As in `2026-03-04T09:12:40+0100 `.
pub(super) fn after_iso_time(line: &str) -> Option<&str> {
    let time = line.get("2026-03-04".len()..)?.strip_prefix('T')?;
    if !is_clock(time) {
        return None;
    }
    Some(time.split_once(' ').map_or("", |(_, rest)| rest))
}

/// As in `Mar  4 09:12:40 `.
fn after_syslog_time(line: &str) -> Option<&str> {
    let (month, rest) = line.split_at_checked("Mar".len())?;
    if !rest.starts_with(' ') || !MONTHS.contains(&month) {
        return None;
    }
    let (_day, rest) = rest.trim_ascii_start().split_once(' ')?;
    let (time, rest) = rest.split_once(' ')?;
    is_clock(time).then_some(rest)
}

/// Whether it starts as `09:12:40` does.
fn is_clock(word: &str) -> bool {
    matches!(
        word.as_bytes(),
        [
            b'0'..=b'2',
            b'0'..=b'9',
            b':',
            b'0'..=b'5',
            b'0'..=b'9',
            b':',
            b'0'..=b'6',
            b'0'..=b'9',
            ..
        ]
    )
}
