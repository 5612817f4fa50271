//! Fuzzes the decoder for the records of `__consumer_offsets` and `__transaction_state`.

use kseek::Record;
use kseek::decode::{Decoder, Side};

use crate::decoding;

/// Checks one input, which is a byte for the key's length, the key, and then the value.
pub fn check(input: &[u8]) {
    let Some((&length, rest)) = input.split_first() else { return };
    let Some((key, value)) = rest.split_at_checked(length.into()) else { return };
    let record = Record::builder("t", 0, 0).key(key).value(value).build();
    let key = decoding::check(&Decoder::internal(Side::Key), &record);
    let value = decoding::check(&Decoder::internal(Side::Value), &record);
    match key {
        Some(key) => assert!(key.starts_with(r#"{"type":"#)),
        None => assert_eq!(value, None, "a value is read by its key"),
    }
}
