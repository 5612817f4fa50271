//! Formats the decimals of Avro, Protobuf and Kafka Connect, which are stored as a big-endian two's
//! complement integer and a scale: the number of digits after the point.

use std::fmt;

use num_bigint::{BigInt, Sign};

/// The largest length and scale that are accepted. Formatting takes time that is quadratic in the
/// length. Both limits are far beyond those of any database.
const MAX_BYTES: usize = 1024;
const MAX_SCALE: u64 = 4096;

/// The number `unscaled × 10^-scale`. `Display` writes all its digits, with no exponent.
pub(super) struct Decimal<'a> {
    unscaled: &'a [u8],
    scale: i64,
}

impl<'a> Decimal<'a> {
    /// Returns `None` if the number is too long, or its scale too large.
    pub(super) fn new(unscaled: &'a [u8], scale: i64) -> Option<Self> {
        (unscaled.len() <= MAX_BYTES && scale.unsigned_abs() <= MAX_SCALE)
            .then_some(Self { unscaled, scale })
    }

    /// An upper bound on the length of the formatted number, in bytes.
    pub(super) fn max_length(&self) -> usize {
        // A byte adds fewer than three decimal digits.
        3 * self.unscaled.len() + self.scale.unsigned_abs() as usize + "-0.".len()
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.scale.unsigned_abs() as usize;
        let number = BigInt::from_signed_bytes_be(self.unscaled);
        match (self.scale, number.sign()) {
            (..=0, Sign::NoSign) => f.write_str("0"),
            // A negative scale appends zeros.
            (..=0, _) => write!(f, "{number}{:0<places$}", ""),
            (_, sign) => {
                let digits = format!("{:01$}", number.magnitude(), places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(f, "{}{whole}.{fraction}", if sign == Sign::Minus { "-" } else { "" })
            }
        }
    }
}
