//! Decimals, which are shown as text or as their parts, and compared as numbers.

use num_bigint::{BigInt, Sign};
use serde_json::{Map, Value};

use crate::decode::{DECIMAL_MARK, Decimals};

/// Printing a number takes time in the square of its length. Both are far beyond any database's.
const MAX_BYTES: usize = 1024;
const MAX_SCALE: u16 = 4096;

/// Every digit of a big-endian number, with `scale` of them after the point.
pub(super) fn text(unscaled: &[u8], scale: i64) -> Option<String> {
    let places = u16::try_from(scale.unsigned_abs()).ok().filter(|&places| places <= MAX_SCALE)?;
    if unscaled.len() > MAX_BYTES {
        return None;
    }
    let places = usize::from(places);
    let number = BigInt::from_signed_bytes_be(unscaled);
    Some(match (scale, number.sign()) {
        (..=0, Sign::NoSign) => "0".to_owned(),
        (..=0, _) => format!("{number}{}", "0".repeat(places)),
        (_, sign) => {
            let digits = format!("{:01$}", number.magnitude(), places + 1);
            let (whole, fraction) = digits.split_at(digits.len() - places);
            format!("{}{whole}.{fraction}", if sign == Sign::Minus { "-" } else { "" })
        }
    })
}

/// A string, since JSON numbers lose digits in most readers.
pub(super) fn to_json(text: String, decimals: Decimals) -> Value {
    match decimals {
        Decimals::Plain => text.into(),
        Decimals::Marked => mark(text).into(),
    }
}

/// An object that stands for this number, whatever members are added to it.
pub(super) fn mark(text: String) -> Map<String, Value> {
    Map::from_iter([(DECIMAL_MARK.to_owned(), text.into())])
}
