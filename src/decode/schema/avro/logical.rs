//! Avro's logical types, which show an integer or bytes as a date, a decimal, a UUID and so on.
//!
//! As the specification asks, a logical type that is unknown, or that the value does not fit, is
//! shown as its underlying type.

use serde_json::{Map, Value};
use uuid::Uuid;

use crate::decode::connect::TimeType;
use crate::decode::decimal::Decimal;
use crate::decode::schema::wire::ByteReader;
use crate::decode::time::{DAY, MICRO, MILLI, NANO, Time, TimeKind};
use crate::decode::visit::{Composite, Leaf, Visitor};

/// How a value of a primitive or fixed type is interpreted.
#[derive(Clone, Copy)]
pub(super) enum LogicalType {
    /// The value has no logical type that kseek knows.
    Plain,
    /// A count of time units. The number is the length of one unit in nanoseconds.
    Time(TimeKind, i64),
    /// A time that only Kafka Connect's `connect.name` marks. It is compared as a time, but shown
    /// as the integer or string that it is in the record.
    ConnectTime(TimeType),
    Decimal {
        scale: i64,
    },
    BigDecimal,
    Uuid,
    Duration,
}

impl LogicalType {
    /// Reads the logical type from a schema object whose Avro type is named `underlying`.
    pub(super) fn of(underlying: &str, schema: &Map<String, Value>) -> Self {
        match (underlying, schema.get("logicalType").and_then(Value::as_str).unwrap_or("")) {
            ("int", "date") => Self::Time(TimeKind::Date, DAY),
            ("int", "time-millis") => Self::Time(TimeKind::OfDay, MILLI),
            ("long", "time-micros") => Self::Time(TimeKind::OfDay, MICRO),
            ("long", "timestamp-millis") => Self::Time(TimeKind::Utc, MILLI),
            ("long", "timestamp-micros") => Self::Time(TimeKind::Utc, MICRO),
            ("long", "timestamp-nanos") => Self::Time(TimeKind::Utc, NANO),
            ("long", "local-timestamp-millis") => Self::Time(TimeKind::Local, MILLI),
            ("long", "local-timestamp-micros") => Self::Time(TimeKind::Local, MICRO),
            ("long", "local-timestamp-nanos") => Self::Time(TimeKind::Local, NANO),
            ("bytes" | "fixed", "decimal") => {
                match schema.get("scale").map_or(Some(0), Value::as_i64) {
                    Some(scale) => Self::Decimal { scale },
                    None => Self::Plain,
                }
            }
            ("bytes", "big-decimal") => Self::BigDecimal,
            ("fixed" | "string", "uuid") => Self::Uuid,
            ("fixed", "duration") => Self::Duration,
            _ => {
                let name = schema.get("connect.name").and_then(Value::as_str);
                name.and_then(TimeType::named).map_or(Self::Plain, Self::ConnectTime)
            }
        }
    }

    /// Passes an `int` or a `long` to the visitor.
    #[inline]
    pub(super) fn integer(self, number: i64, visitor: &mut impl Visitor) {
        match self {
            Self::Time(kind, unit) if let Some(time) = Time::new(kind, number, unit) => {
                visitor.leaf(Leaf::Time(&time, &time));
            }
            Self::ConnectTime(TimeType::Count(kind, unit)) => {
                visitor.leaf(Leaf::TimeCount { count: number, kind, unit });
            }
            _ => visitor.leaf(Leaf::Integer(number)),
        }
    }

    /// Passes a string to the visitor, and returns its length in bytes, for the caller's size
    /// limit.
    #[inline]
    pub(super) fn string(self, text: &str, visitor: &mut impl Visitor) -> usize {
        if let Self::Uuid = self {
            visitor.expect_uuid();
        }
        match self {
            Self::ConnectTime(TimeType::Text) => visitor.leaf(Leaf::TimeText(text)),
            _ => visitor.leaf(Leaf::String(text)),
        }
        text.len()
    }

    /// Passes `bytes` or a `fixed` to the visitor, and returns roughly the length of the text
    /// shown.
    pub(super) fn bytes(self, bytes: &[u8], visitor: &mut impl Visitor) -> usize {
        let decimal = match self {
            Self::Decimal { scale } => Decimal::new(bytes, scale),
            Self::BigDecimal => big_decimal(bytes),
            _ => None,
        };
        match self {
            _ if let Some(decimal) = &decimal => visitor.leaf(Leaf::Decimal(decimal)),
            Self::Uuid if let Ok(uuid) = Uuid::from_slice(bytes) => {
                visitor.expect_uuid();
                visitor.leaf(Leaf::Text(&uuid));
            }
            // A duration is three little-endian 32-bit numbers.
            Self::Duration if let (parts @ [_, _, _], []) = bytes.as_chunks() => {
                visitor.begin(Composite::Object);
                for (name, &part) in ["months", "days", "milliseconds"].into_iter().zip(parts) {
                    visitor.leaf_member(name, Leaf::Integer(u32::from_le_bytes(part).into()));
                }
                visitor.end(Composite::Object);
            }
            _ => visitor.leaf(Leaf::Bytes(bytes)),
        }
        decimal.as_ref().map_or(bytes.len(), Decimal::max_length)
    }
}

/// Parses a `big-decimal`, which is the unscaled number as Avro bytes and then the scale.
fn big_decimal(bytes: &[u8]) -> Option<Decimal<'_>> {
    let mut input = ByteReader(bytes);
    let unscaled = input.read_sized_bytes().ok()?;
    let scale = input.read_long().ok()?;
    if input.0.is_empty() { Decimal::new(unscaled, scale) } else { None }
}
