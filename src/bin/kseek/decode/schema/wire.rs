//! The primitives that Avro and Protobuf have in common, as bytes and as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

const ENDS_EARLY: &str = "the record ends too soon";

/// The bytes of a record that are still to be read.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl<'a> Input<'a> {
    /// A zigzag varint.
    pub(super) fn long(&mut self) -> Result<i64, &'static str> {
        let mut bits = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            if shift == 63 && byte > 1 {
                break;
            }
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
            }
        }
        Err("a number has more than 64 bits")
    }

    /// A zigzag varint that counts or indexes something.
    pub(super) fn size(&mut self) -> Result<usize, &'static str> {
        usize::try_from(self.long()?).map_err(|_| "a length or index is negative")
    }

    /// Bytes that follow their length.
    pub(super) fn sized(&mut self) -> Result<&'a [u8], &'static str> {
        let length = self.size()?;
        self.take(length)
    }

    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.0.split_off(..length).ok_or(ENDS_EARLY)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        let (array, rest) = self.0.split_first_chunk().ok_or(ENDS_EARLY)?;
        self.0 = rest;
        Ok(*array)
    }
}

pub(super) fn bytes_to_json(bytes: &[u8]) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

/// Widens by way of the shortest decimal, so that 0.1 does not become 0.10000000149011612.
pub(super) fn float_to_json(float: f32) -> Value {
    double_to_json(float.to_string().parse().unwrap_or(float.into()))
}

/// JSON has no number for these three, and `null` would lose them.
pub(super) fn double_to_json(double: f64) -> Value {
    match double {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if double.is_nan() => "NaN".into(),
        _ => double.into(),
    }
}
