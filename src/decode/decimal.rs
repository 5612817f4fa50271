//! Decimals as they are stored: a big-endian number, and how many of its digits follow the point.

use std::fmt;

use num_bigint::{BigInt, Sign};

/// Printing a number takes time in the square of its length. Both are far beyond any database's.
const MAX_BYTES: usize = 1024;
const MAX_SCALE: u64 = 4096;

/// It is shown with every digit.
pub(super) struct Decimal<'a> {
    unscaled: &'a [u8],
    scale: i64,
}

impl<'a> Decimal<'a> {
    pub(super) fn new(unscaled: &'a [u8], scale: i64) -> Option<Self> {
        (unscaled.len() <= MAX_BYTES && scale.unsigned_abs() <= MAX_SCALE)
            .then_some(Self { unscaled, scale })
    }

    /// At least the length of its text.
    pub(super) fn max_length(&self) -> usize {
        3 * self.unscaled.len() + self.scale.unsigned_abs() as usize + "-0.".len()
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.scale.unsigned_abs() as usize;
        let number = BigInt::from_signed_bytes_be(self.unscaled);
        match (self.scale, number.sign()) {
            (..=0, Sign::NoSign) => f.write_str("0"),
            (..=0, _) => write!(f, "{number}{:0<places$}", ""),
            (_, sign) => {
                let digits = format!("{:01$}", number.magnitude(), places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(f, "{}{whole}.{fraction}", if sign == Sign::Minus { "-" } else { "" })
            }
        }
    }
}
