//! Parsers for the values of options.
//!
//! The usual crates want a unit on every duration, and take "64M" for a decimal size.

use std::ops::RangeInclusive;
use std::time::Duration;

const ALLOWED_SECONDS: RangeInclusive<f64> = 0.001..=168.0 * 3600.0;
const ALLOWED_BYTES: RangeInclusive<usize> = 1..=4 << 30;

use crate::input::Privacy;

/// What `--anonymize` asks for.
pub(super) fn privacy(anonymize: bool) -> Privacy {
    if anonymize {
        Privacy::Anonymous
    } else {
        Privacy::Named
    }
}

/// Seconds, or a number with `ms`, `s`, `m` or `h`.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    match seconds(text) {
        Some(seconds) if ALLOWED_SECONDS.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a time from 1ms to 168h, such as 500ms, 30s or 5m"),
    }
}

/// Bytes, or a number with `K`, `M` or `G`, which are binary, and may go on with `B` or `iB`.
pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    match bytes(text) {
        Some(bytes) if ALLOWED_BYTES.contains(&bytes) => Ok(bytes),
        _ => Err("expected a size from 1 to 4G, such as 4K or 64M"),
    }
}

fn seconds(text: &str) -> Option<f64> {
    let (number, unit) = split_at_unit(text);
    let seconds_per_unit = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    Some(number.parse::<f64>().ok()? * seconds_per_unit)
}

fn bytes(text: &str) -> Option<usize> {
    let (number, unit) = split_at_unit(text);
    let unit = unit.to_ascii_uppercase();
    let bytes_per_unit = match unit.trim_end_matches('B').trim_end_matches('I') {
        "" => 1,
        "K" => 1 << 10,
        "M" => 1 << 20,
        "G" => 1 << 30,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(bytes_per_unit)
}

fn split_at_unit(text: &str) -> (&str, &str) {
    let first_letter = text.find(|c: char| c.is_ascii_alphabetic());
    text.split_at(first_letter.unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_in_seconds_unless_it_has_a_unit() {
        for (text, milliseconds) in [
            ("2", 2000),
            (".5", 500),
            ("1ms", 1),
            ("30s", 30_000),
            ("1.5m", 90_000),
            ("168h", 604_800_000),
        ] {
            assert_eq!(
                duration(text),
                Ok(Duration::from_millis(milliseconds)),
                "{text}"
            );
        }
    }

    #[test]
    fn a_duration_that_is_out_of_range_or_no_time_is_refused() {
        for text in [
            "", "s", "0", "-1s", "0.5ms", "169h", "1d", "1m30s", "inf", "NaN",
        ] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn every_unit_of_size_is_binary() {
        for (text, bytes) in [
            ("100", 100),
            ("100B", 100),
            ("4k", 4096),
            ("64MB", 64 << 20),
            ("64MiB", 64 << 20),
            ("4G", 4 << 30),
        ] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn a_size_that_is_out_of_range_or_no_size_is_refused() {
        for text in ["", "K", "0", "1.5M", "5G", "1T", "18446744073709551615G"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
