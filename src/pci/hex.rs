//! Hex digits and nothing else. `from_str_radix` would also take a sign.

/// Reads up to eight digits.
pub(super) fn number(digits: &[u8]) -> Option<u32> {
    let mut number = 0;
    for &digit in digits {
        number = (number << 4) | char::from(digit).to_digit(16)?;
    }
    Some(number)
}

/// Reads the four digits of a vendor or device ID.
pub(super) fn id(digits: &str) -> Option<u16> {
    if digits.len() != 4 {
        return None;
    }
    number(digits.as_bytes())?.try_into().ok()
}
