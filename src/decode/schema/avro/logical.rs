//! Avro's logical types, as the text that people would write.
//!
//! As the specification asks, one that is unknown or does not fit is shown as its underlying type.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::decode::schema::decimal::Decimal;
use crate::decode::schema::wire::Input;
use crate::decode::visit::{Composite, Leaf, Visitor};

const MICRO: i64 = 1_000;
const MILLI: i64 = 1_000_000;
const DAY: i64 = 86_400_000_000_000;

#[derive(Clone, Copy)]
pub(super) enum Logical {
    Plain,
    Date,
    /// This and the two timestamps hold their unit in nanoseconds.
    Time(i64),
    Timestamp(i64),
    LocalTimestamp(i64),
    Decimal {
        scale: i64,
    },
    BigDecimal,
    Uuid,
    Duration,
}

impl Logical {
    pub(super) fn of(underlying: &str, schema: &Map<String, Value>) -> Self {
        match (underlying, schema.get("logicalType").and_then(Value::as_str).unwrap_or("")) {
            ("int", "date") => Self::Date,
            ("int", "time-millis") => Self::Time(MILLI),
            ("long", "time-micros") => Self::Time(MICRO),
            ("long", "timestamp-millis") => Self::Timestamp(MILLI),
            ("long", "timestamp-micros") => Self::Timestamp(MICRO),
            ("long", "timestamp-nanos") => Self::Timestamp(1),
            ("long", "local-timestamp-millis") => Self::LocalTimestamp(MILLI),
            ("long", "local-timestamp-micros") => Self::LocalTimestamp(MICRO),
            ("long", "local-timestamp-nanos") => Self::LocalTimestamp(1),
            ("bytes" | "fixed", "decimal") => {
                match schema.get("scale").map_or(Some(0), Value::as_i64) {
                    Some(scale) => Self::Decimal { scale },
                    None => Self::Plain,
                }
            }
            ("bytes", "big-decimal") => Self::BigDecimal,
            ("fixed", "uuid") => Self::Uuid,
            ("fixed", "duration") => Self::Duration,
            _ => Self::Plain,
        }
    }

    #[inline]
    pub(super) fn integer(self, number: i64, visitor: &mut impl Visitor) {
        match self {
            Self::Date if let Some(time) = since_epoch(number, DAY) => {
                visitor.leaf(Leaf::Text(&time.date()));
            }
            Self::Time(unit)
                if (0..DAY / unit).contains(&number)
                    && let Some(time) = since_epoch(number, unit) =>
            {
                visitor.leaf(Leaf::Text(&time.time()));
            }
            Self::Timestamp(unit) if let Some(time) = since_epoch(number, unit) => {
                visitor.leaf(Leaf::Text(&format_args!("{time}Z")));
            }
            Self::LocalTimestamp(unit) if let Some(time) = since_epoch(number, unit) => {
                visitor.leaf(Leaf::Text(&time));
            }
            _ => visitor.leaf(Leaf::Integer(number)),
        }
    }

    /// Gives about the length of its text.
    pub(super) fn bytes(self, bytes: &[u8], visitor: &mut impl Visitor) -> usize {
        let decimal = match self {
            Self::Decimal { scale } => Decimal::new(bytes, scale),
            Self::BigDecimal => big_decimal(bytes),
            _ => None,
        };
        match self {
            _ if let Some(decimal) = &decimal => visitor.leaf(Leaf::Decimal(decimal)),
            Self::Uuid if let Ok(uuid) = Uuid::from_slice(bytes) => visitor.leaf(Leaf::Text(&uuid)),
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

/// Counts in civil time, whose range takes in 9999-12-31, the usual stand-in for "never".
fn since_epoch(count: i64, unit: i64) -> Option<DateTime> {
    let elapsed = jiff::SignedDuration::try_from_nanos_i128(i128::from(count) * i128::from(unit))?;
    Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH).checked_add(elapsed).ok()
}

fn big_decimal(bytes: &[u8]) -> Option<Decimal<'_>> {
    let mut input = Input(bytes);
    Decimal::new(input.sized().ok()?, input.long().ok()?).filter(|_| input.0.is_empty())
}
