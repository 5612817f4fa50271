//! Choosing the latest of some records by a field in which the application keeps its own clock.

use super::decoder::with_scratch;
use super::decoders::Decoders;
use super::error::Result;
use super::field::{Side, last_header};
use super::json::node::Node;
use super::number::Number;
use super::pointer::Pointer;
use super::time::{Nanos, TimeText};
use crate::record::RecordView;

/// A version or a time that an application wrote into a record.
///
/// How clocks compare depends on all of them at once: as times if all are a schema's times or
/// RFC 3339 text, as numbers if all are numbers or a schema's times, and as bytes if none is a number
/// or a time. Any other mix has no order.
#[derive(Clone, Debug)]
pub struct Clock {
    bytes: Vec<u8>,
    number: Option<Number>,
    time: Option<Nanos>,
}

impl Clock {
    /// The clock in a field of the record's value, unless that is missing, null or no scalar.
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
            let mut clock = found.node.text().map(|text| Self::new(text.as_bytes()));
            if let Some((clock, time)) = clock.as_mut().zip(found.time) {
                clock.number = Number::parse(&time.stored());
                clock.time = Some(time.nanos());
            }
            Ok(clock)
        })
    }

    /// The clock in the record's last header of this name, unless that is missing or null.
    pub fn in_header(record: &RecordView<'_>, name: &str, decoders: &Decoders) -> Option<Self> {
        let (stored, format) =
            (last_header(record, name)?, decoders.header_format(name.as_bytes()));
        Some(with_scratch(|scratch| Self::new(format.decode(stored, scratch).bytes)))
    }

    /// The position of the latest, or of the first of several that tie. Gives `None` if there are no
    /// clocks, or they have no order.
    pub fn latest(clocks: &[Self]) -> Option<usize> {
        first_greatest(clocks, |clock| clock.time)
            .or_else(|| first_greatest(clocks, |clock| clock.number.as_ref()))
            .or_else(|| first_greatest(clocks, Self::other_bytes))
    }

    /// Its bytes, if it is neither a number nor a time.
    fn other_bytes(&self) -> Option<&[u8]> {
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

/// Gives `None` unless each clock has a key.
fn first_greatest<'a, K: Ord>(
    clocks: &'a [Clock],
    key: impl Fn(&'a Clock) -> Option<K>,
) -> Option<usize> {
    let keys = clocks.iter().map(key).collect::<Option<Vec<_>>>()?;
    let greatest = keys.iter().max()?;
    keys.iter().position(|key| key == greatest)
}
