//! Compares records by a version or a time that the application wrote into them, as for
//! `--order-by`.

use super::decoder::with_scratch;
use super::decoders::Decoders;
use super::error::Result;
use super::field::{Side, last_header};
use super::json::node::Node;
use super::number::Number;
use super::pointer::Pointer;
use super::time::{Nanos, TimeText};
use crate::record::RecordView;

/// A version or a time that an application wrote into a record, by which the latest of several
/// records can be chosen.
///
/// The order depends on all the values that are compared. They compare as times if each is RFC 3339
/// text or a field that a schema declares to be a time. Failing that, they compare as numbers if
/// each is a number or such a field. They compare as bytes if none is a number or a time. Any other
/// mix has no order.
#[derive(Clone, Debug)]
pub struct OrderValue {
    bytes: Vec<u8>,
    /// The value as a number, if it is one. For a time that a schema declares, this is the number
    /// that encodes it, such as milliseconds since the epoch.
    number: Option<Number>,
    /// The value as a time, if it is one.
    time: Option<Nanos>,
}

impl OrderValue {
    /// Reads a field of the record's value. Returns `None` if the field is missing, null, an object
    /// or an array.
    ///
    /// # Errors
    ///
    /// As for [`Decoder::find`](super::Decoder::find).
    pub fn in_value(
        record: &RecordView<'_>,
        pointer: &Pointer,
        decoders: &Decoders,
    ) -> Result<Option<Self>> {
        with_scratch(|scratch| {
            let found = decoders.side(Side::Value).find_typed(record, pointer, scratch)?;
            let Some(found) = found.filter(|found| found.node != Node::Null) else {
                return Ok(None);
            };
            let Some(text) = found.node.text() else { return Ok(None) };
            let mut value = Self::new(text.as_bytes());
            if let Some(time) = found.time {
                value.number = Number::parse(&time.stored());
                value.time = Some(time.nanos());
            }
            Ok(Some(value))
        })
    }

    /// Reads the record's last header of this name. Returns `None` if the header is missing or
    /// null.
    pub fn in_header(record: &RecordView<'_>, name: &str, decoders: &Decoders) -> Option<Self> {
        let stored = last_header(record, name)?;
        let format = decoders.header_format(name.as_bytes());
        Some(with_scratch(|scratch| Self::new(format.decode(stored, scratch).bytes)))
    }

    /// The index of the greatest value, or of the first of several that tie. Returns `None` if
    /// there are no values, or they have no order.
    pub fn latest(values: &[Self]) -> Option<usize> {
        first_greatest(values, |value| value.time)
            .or_else(|| first_greatest(values, |value| value.number.as_ref()))
            .or_else(|| first_greatest(values, Self::plain_bytes))
    }

    /// The value's bytes, if it is neither a number nor a time.
    fn plain_bytes(&self) -> Option<&[u8]> {
        (self.number.is_none() && self.time.is_none()).then_some(&self.bytes)
    }

    fn new(bytes: &[u8]) -> Self {
        let text = str::from_utf8(bytes).unwrap_or_default();
        let time = match TimeText::parse(text) {
            Some(TimeText::SinceEpoch(nanos) | TimeText::OfDay(nanos)) => Some(nanos),
            _ => None,
        };
        Self { bytes: bytes.into(), number: Number::parse(text), time }
    }
}

/// The index of the first value with the greatest key. Returns `None` unless every value has a key.
fn first_greatest<'a, K: Ord>(
    values: &'a [OrderValue],
    key: impl Fn(&'a OrderValue) -> Option<K>,
) -> Option<usize> {
    let keys = values.iter().map(key).collect::<Option<Vec<_>>>()?;
    let greatest = keys.iter().max()?;
    keys.iter().position(|key| key == greatest)
}
