//! Parses durations, sizes and rates.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::search::error::{Error, Result};
use crate::system::RateLimit;

/// Parses a duration, such as `500ms` or `1d 2h`.
///
/// # Errors
///
/// If it is malformed or negative, or has months or years.
pub fn duration(text: &str) -> Result<Duration> {
    let length = span(text).and_then(|length| length.try_into().ok());
    length.ok_or_else(|| Error::new("expected a duration, such as 500ms, 30s or 5m"))
}

/// Parses a duration. A day is 24 hours. Months and years vary in length, so they are refused.
pub(super) fn span(text: &str) -> Option<SignedDuration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

/// Parses a number of bytes, such as `65536`, `500MB` or `2GiB`.
///
/// # Errors
///
/// If it is malformed, zero or too large for `T`.
pub fn size<T: TryFrom<u64>>(text: &str) -> Result<T> {
    let bytes = parse_size::parse_size(text).ok().filter(|&bytes| bytes > 0);
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or_else(|| Error::new("expected a size above zero, such as 65536, 500MB or 2GiB"))
}

/// Parses a [`size`] for each second, which may end in `/s`.
///
/// # Errors
///
/// As for `size`, and if the unit may mean bits.
pub fn rate(text: &str) -> Result<u64> {
    let bits = || Error::new("expected a size above zero, in bytes and not bits, such as 20MB");
    size(RateLimit::size_in(text).ok_or_else(bits)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_decimal_or_binary() {
        let sizes = ["1", "2k", "2KiB", "1.5 MB"].map(|text| size::<u64>(text).unwrap());
        assert_eq!(sizes, [1, 2000, 2048, 1_500_000]);
        assert!(size::<u64>("0").is_err());
    }
}
