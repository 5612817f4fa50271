//! FIELD: the one vocabulary for naming a part of a record.

use std::str::FromStr;

use super::time;
use crate::search::json::Pointer;

const FORMS: &str = "expected topic, partition, offset, time, time:DURATION, key, value, \
                     header:NAME, /json/pointer or key:/json/pointer";

#[derive(Clone)]
pub(crate) enum Field {
    Topic,
    Partition,
    Offset,
    Time,
    /// Buckets are counted from the epoch.
    TimeBucket {
        millis: i64,
    },
    /// The whole key, or a field of it.
    Key(Option<Pointer>),
    Value(Option<Pointer>),
    Header(String),
}

impl FromStr for Field {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pointer = |text: &str| Pointer::new(text).filter(|_| !text.is_empty()).ok_or(FORMS);
        Ok(match (text, text.split_once(':')) {
            ("topic", _) => Self::Topic,
            ("partition", _) => Self::Partition,
            ("offset", _) => Self::Offset,
            ("time", _) => Self::Time,
            ("key", _) => Self::Key(None),
            ("value", _) => Self::Value(None),
            (_, Some(("time", length))) => Self::TimeBucket { millis: bucket(length)? },
            (_, Some(("header", name))) => Self::Header(name.into()),
            (_, Some(("key", path))) => Self::Key(Some(pointer(path)?)),
            _ => Self::Value(Some(pointer(text)?)),
        })
    }
}

fn bucket(text: &str) -> Result<i64, &'static str> {
    time::duration(text)
        .filter(|length| !length.is_zero() && length.subsec_nanos() % 1_000_000 == 0)
        .and_then(|length| length.as_millis().try_into().ok())
        .ok_or("expected a bucket of whole milliseconds, such as time:10s, time:1h or time:1d")
}
