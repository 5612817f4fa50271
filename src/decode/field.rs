//! The one vocabulary for naming a part of a record.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};

use super::error::{Error, ErrorKind, Result};
use super::pointer::Pointer;
use crate::record::{RecordView, TimestampType};

const FORMS: &str = "expected topic, partition, offset, time, time:DURATION, key, value, \
                     header:NAME, /json/pointer, key:/json/pointer, window:start, window:end, \
                     transaction or producer_id";
const BUCKETS: &str =
    "expected a bucket of whole milliseconds, such as time:10s, time:1h or time:1d";

/// The part of a record that a [`Decoder`](super::Decoder) reads. It is shown as `key` or `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// The key.
    Key,
    /// The value.
    Value,
}

/// A part of a record. It is parsed from, and shown as, the form that each variant gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Field {
    /// `topic`
    Topic,
    /// `partition`
    Partition,
    /// `offset`
    Offset,
    /// `time`
    Time,
    /// `time:1h`: the [start](super::Decoders::bucket_start) of the bucket of so many milliseconds.
    TimeBucket(NonZeroU64),
    /// `key` or `value`
    Whole(Side),
    /// `/json/pointer` or `key:/json/pointer`
    Within(Side, Pointer),
    /// `header:NAME`: the value of the last header of that name.
    Header(String),
    /// `window:start`: when the key's [window](super::Window) starts.
    WindowStart,
    /// `window:end`: when its session ends.
    WindowEnd,
    /// `transaction`: [what became](RecordView::transaction) of the record's.
    Transaction,
    /// `producer_id`
    ProducerId,
}

impl Side {
    /// This side's stored bytes.
    #[inline]
    pub fn of<'a>(self, record: &RecordView<'a>) -> Option<&'a [u8]> {
        match self {
            Self::Key => record.key(),
            Self::Value => record.value(),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key => "key",
            Self::Value => "value",
        })
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let expected = |forms| Error::new(ErrorKind::Syntax, forms);
        let within = |side, text: &str| match text.parse() {
            Ok(pointer) if !text.is_empty() => Ok(Self::Within(side, pointer)),
            _ => Err(expected(FORMS)),
        };
        Ok(match (text, text.split_once(':')) {
            ("topic", _) => Self::Topic,
            ("partition", _) => Self::Partition,
            ("offset", _) => Self::Offset,
            ("time", _) => Self::Time,
            ("key", _) => Self::Whole(Side::Key),
            ("value", _) => Self::Whole(Side::Value),
            ("transaction", _) => Self::Transaction,
            ("producer_id", _) => Self::ProducerId,
            ("window:start", _) => Self::WindowStart,
            ("window:end", _) => Self::WindowEnd,
            (_, Some(("time", length))) => {
                Self::TimeBucket(milliseconds(length).ok_or_else(|| expected(BUCKETS))?)
            }
            (_, Some(("header", name))) => Self::Header(name.into()),
            (_, Some(("key", pointer))) => within(Side::Key, pointer)?,
            _ => within(Side::Value, text)?,
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic => f.write_str("topic"),
            Self::Partition => f.write_str("partition"),
            Self::Offset => f.write_str("offset"),
            Self::Time => f.write_str("time"),
            Self::TimeBucket(length) => {
                let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
                let whole = units.into_iter().find(|(unit, _)| length.get() % unit == 0);
                let (unit, name) = whole.unwrap_or((1, "ms"));
                write!(f, "time:{}{name}", length.get() / unit)
            }
            Self::Whole(side) => side.fmt(f),
            Self::Within(Side::Key, pointer) => write!(f, "key:{pointer}"),
            Self::Within(Side::Value, pointer) => pointer.fmt(f),
            Self::WindowStart => f.write_str("window:start"),
            Self::WindowEnd => f.write_str("window:end"),
            Self::Transaction => f.write_str("transaction"),
            Self::ProducerId => f.write_str("producer_id"),
            Self::Header(name) => write!(f, "header:{name}"),
        }
    }
}

fn milliseconds(text: &str) -> Option<NonZeroU64> {
    let span: Span = text.trim().parse().ok()?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    let whole = (length.subsec_nanos() % 1_000_000 == 0).then(|| length.as_millis())?;
    NonZeroU64::new(whole.try_into().ok()?)
}

/// What `timestamp_type` holds, in a record's JSON and in a jq expression's input.
#[inline]
pub(crate) fn timestamp_type_name(clock: TimestampType) -> &'static str {
    if clock == TimestampType::Append { "append" } else { "create" }
}

/// Of repeated headers the last counts, as in Kafka's own `lastHeader`.
#[inline]
pub(super) fn last_header<'a>(record: &RecordView<'a>, name: &str) -> Option<&'a [u8]> {
    record.headers().filter(|header| header.key() == name.as_bytes()).last()?.value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_shown_as_it_is_typed() {
        let fields = "topic partition offset time time:90s time:5ms time:1h key value header:a:b window:end /a:b key:/a~1b/0 transaction producer_id";
        for text in fields.split(' ') {
            assert_eq!(text.parse::<Field>().unwrap().to_string(), text);
        }
        assert_eq!("time:1d".parse::<Field>(), "time:86400000ms".parse());
        for text in ["", "a", "key:", "key:a", "value:/a", "time:0s", "time:-1h", "time:1us"] {
            assert_eq!(text.parse::<Field>().unwrap_err().kind(), ErrorKind::Syntax, "{text}");
        }
    }
}
