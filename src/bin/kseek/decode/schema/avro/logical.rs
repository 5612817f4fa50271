//! Avro's logical types, as the text that people would write.
//!
//! As the specification asks, one that is unknown or does not fit is shown as its underlying type.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::decode::Decimals;
use crate::decode::schema::decimal;
use crate::decode::schema::wire::{self, Input};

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

    pub(super) fn integer(self, number: i64) -> Value {
        let text = match self {
            Self::Date => since_epoch(number, DAY).map(|time| time.date().to_string()),
            Self::Time(unit) if (0..DAY / unit).contains(&number) => {
                since_epoch(number, unit).map(|time| time.time().to_string())
            }
            Self::Timestamp(unit) => since_epoch(number, unit).map(|time| format!("{time}Z")),
            Self::LocalTimestamp(unit) => since_epoch(number, unit).map(|time| time.to_string()),
            _ => None,
        };
        text.map_or(number.into(), Value::String)
    }

    pub(super) fn bytes(self, bytes: &[u8], decimals: Decimals) -> Value {
        let to_json = |text| decimal::to_json(text, decimals);
        let value = match self {
            Self::Decimal { scale } => decimal::text(bytes, scale).map(to_json),
            Self::BigDecimal => big_decimal(bytes).map(to_json),
            Self::Uuid => Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string().into()),
            Self::Duration => duration(bytes),
            _ => None,
        };
        value.unwrap_or_else(|| wire::bytes_to_json(bytes))
    }
}

/// Counts in civil time, whose range takes in 9999-12-31, the usual stand-in for "never".
fn since_epoch(count: i64, unit: i64) -> Option<DateTime> {
    let elapsed = jiff::SignedDuration::try_from_nanos_i128(i128::from(count) * i128::from(unit))?;
    Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH).checked_add(elapsed).ok()
}

fn big_decimal(bytes: &[u8]) -> Option<String> {
    let mut input = Input(bytes);
    decimal::text(input.sized().ok()?, input.long().ok()?).filter(|_| input.0.is_empty())
}

fn duration(bytes: &[u8]) -> Option<Value> {
    let (&[months, days, milliseconds], []) = bytes.as_chunks() else { return None };
    let [months, days, milliseconds] = [months, days, milliseconds].map(u32::from_le_bytes);
    Some(json!({ "months": months, "days": days, "milliseconds": milliseconds }))
}
