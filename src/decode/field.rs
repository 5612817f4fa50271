//! Names for the parts of a record, such as `key`, `header:trace` or `/status`, as users type them.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};

use super::error::{Error, ErrorKind, Result};
use super::path;
use super::pointer::Pointer;
use crate::record::RecordView;

const EXPECTED_FIELD: &str = "expected topic, partition, offset, time, time:DURATION, key, value, \
                     header:NAME, .value.PATH, .key.PATH, /json/pointer, key:/json/pointer, \
                     window:start, window:end, transaction or producer_id";
const EXPECTED_BUCKET: &str =
    "expected a bucket of whole milliseconds, such as time:10s, time:1h or time:1d";

/// The key or the value: the part of a record that a [`Decoder`](super::Decoder) reads. It is
/// displayed as `key` or `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// The key.
    Key,
    /// The value.
    Value,
}

/// A part of a record. Each variant's description begins with the text that `FromStr` parses and
/// `Display` writes. `FromStr` also takes a path as jq writes it, such as `.value.items[0].sku`.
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
    /// `time:1h`: the [start](super::Decoders::bucket_start) of the timestamp's bucket. The number
    /// is the length of a bucket, in milliseconds.
    TimeBucket(NonZeroU64),
    /// `key` or `value`
    Whole(Side),
    /// `/json/pointer` or `key:/json/pointer`
    Within(Side, Pointer),
    /// `header:NAME`: the value of the last header of that name.
    Header(String),
    /// `window:start`: when the key's [window](super::Window) starts.
    WindowStart,
    /// `window:end`: when the key's session window ends.
    WindowEnd,
    /// `transaction`: the [state](RecordView::transaction) of the record's transaction.
    Transaction,
    /// `producer_id`
    ProducerId,
}

impl Side {
    /// The record's stored key or value, or `None` if that is null.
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
        let expected = |message| Error::new(ErrorKind::Syntax, message);
        let within = |side, text: &str| match text.parse() {
            Ok(pointer) if !text.is_empty() => Ok(Self::Within(side, pointer)),
            _ => Err(expected(EXPECTED_FIELD)),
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
            _ if text.starts_with('.') => {
                from_path(text).ok_or_else(|| expected(EXPECTED_FIELD))?
            }
            (_, Some(("time", length))) => {
                Self::TimeBucket(milliseconds(length).ok_or_else(|| expected(EXPECTED_BUCKET))?)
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

/// The names of a record's own parts. A path that starts with one may not mean a field of the value.
const RECORD_PARTS: [&str; 10] = [
    "key",
    "value",
    "headers",
    "topic",
    "partition",
    "offset",
    "time",
    "timestamp",
    "transaction",
    "producer_id",
];

impl Pointer {
    /// Parses a field of the key or of the value as a person writes it, which is one of these:
    ///
    /// - a JSON pointer: `/items/0/sku`;
    /// - a path from the record, as in jq: `.value.items[0].sku`;
    /// - a path from `side` itself: `items[0].sku` or `.items[0].sku`.
    ///
    /// # Errors
    ///
    /// If it is none of those, or could mean another part of the record, as `key` could.
    pub fn parse_within(side: Side, text: &str) -> Result<Self> {
        if let Ok(pointer) = text.parse() {
            return Ok(pointer);
        }
        let invalid = |message: String| Error::new(ErrorKind::Syntax, message);
        let steps = path::steps(text).ok_or_else(|| {
            invalid("expected a field, such as status, items[0].sku or /items/0/sku".into())
        })?;
        match Vec::from_iter(steps.iter().map(String::as_str))[..] {
            [first, ref rest @ ..] if text.starts_with('.') && first == side.to_string() => {
                Ok(Self::from_steps(rest))
            }
            ref all @ [first, ref rest @ ..] if first == side.to_string() && !rest.is_empty() => {
                let (inner, outer) = (Self::from_steps(rest), Self::from_steps(all));
                Err(invalid(format!(
                    "'{first}' could mean the record's {side} or a field in it; write {inner} for \
                     the former, or {outer} for the latter"
                )))
            }
            ref all @ [first, ..] if RECORD_PARTS.contains(&first) => Err(invalid(format!(
                "'{first}' could mean that part of the record; for a field of the {side}, write {}",
                Self::from_steps(all)
            ))),
            ref all => Ok(Self::from_steps(all)),
        }
    }
}

/// The field that a path leads to in a record's JSON.
fn from_path(text: &str) -> Option<Field> {
    let steps = path::steps(text)?;
    Some(match Vec::from_iter(steps.iter().map(String::as_str))[..] {
        ["timestamp"] => Field::Time,
        [
            name @ ("topic" | "partition" | "offset" | "key" | "value" | "transaction"
            | "producer_id"),
        ] => name.parse().ok()?,
        ["key", ref rest @ ..] => Field::Within(Side::Key, Pointer::from_steps(rest)),
        ["value", ref rest @ ..] => Field::Within(Side::Value, Pointer::from_steps(rest)),
        _ => return None,
    })
}

/// Parses a duration such as `1h`. Returns `None` unless it is a positive whole number of
/// milliseconds.
fn milliseconds(text: &str) -> Option<NonZeroU64> {
    let span: Span = text.trim().parse().ok()?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    if length.subsec_nanos() % 1_000_000 != 0 {
        return None;
    }
    NonZeroU64::new(length.as_millis().try_into().ok()?)
}

/// The value of the last header of this name, as Kafka's `Headers.lastHeader` gives it. Returns
/// `None` if there is no such header, or its value is null.
#[inline]
pub(crate) fn last_header<'a>(record: &RecordView<'a>, name: &str) -> Option<&'a [u8]> {
    record.headers().filter(|header| header.key() == name.as_bytes()).last()?.value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_round_trips_through_its_text() {
        let fields = "topic partition offset time time:90s time:5ms time:1h key value header:a:b window:end /a:b key:/a~1b/0 transaction producer_id";
        for text in fields.split(' ') {
            assert_eq!(text.parse::<Field>().unwrap().to_string(), text);
        }
        assert_eq!("time:1d".parse::<Field>(), "time:86400000ms".parse());
        for text in ["", "a", "key:", "key:a", "value:/a", "time:0s", "time:-1h", "time:1us"] {
            assert_eq!(text.parse::<Field>().unwrap_err().kind(), ErrorKind::Syntax, "{text}");
        }
    }

    #[test]
    fn a_path_means_its_pointer() {
        for (text, pointer) in [
            ("", ""),
            ("/a.b", "/a.b"),
            ("status", "/status"),
            (".status", "/status"),
            (".value", ""),
            (".value.value", "/value"),
            (".value.items[0].sku", "/items/0/sku"),
            ("items.0.trace-id", "/items/0/trace-id"),
            (r#".value["a/b"]."c.d".[1]"#, "/a~1b/c.d/1"),
            ("订单.状态", "/订单/状态"),
        ] {
            assert_eq!(Pointer::parse_within(Side::Value, text).unwrap().to_string(), pointer);
        }
        assert_eq!(Pointer::parse_within(Side::Key, ".key.id").unwrap().to_string(), "/id");
    }

    #[test]
    fn what_could_mean_something_else_is_refused() {
        for text in ". a. a..b a[] a[-1] a[0 a/b a|b header:a key .key.id value.a offset".split(' ')
        {
            assert!(Pointer::parse_within(Side::Value, text).is_err(), "{text}");
        }
        let advice = Pointer::parse_within(Side::Value, "value.i").unwrap_err().to_string();
        assert!(advice.ends_with("/i for the former, or /value/i for the latter"), "{advice}");
    }

    #[test]
    fn a_path_from_the_record_is_a_field() {
        for (text, field) in [
            (".value.total", "/total"),
            (".key.id", "key:/id"),
            (".value", "value"),
            (".offset", "offset"),
            (".timestamp", "time"),
        ] {
            assert_eq!(text.parse::<Field>().unwrap().to_string(), field);
        }
        for text in [".total", ".offset.a", ".headers[0]", r#"."/a""#, ".value[]"] {
            assert!(text.parse::<Field>().is_err(), "{text}");
        }
    }
}
