//! Arithmetic on measured figures.

/// The upper median, so that the result is always a value that was seen.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

pub(crate) fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_one_of_the_values() {
        assert_eq!(median([]), None);
        assert_eq!(median([26.0, 13.0, 25.0]), Some(25.0));
        assert_eq!(median([26.0, 13.0]), Some(26.0));
    }
}
