//! Formats numbers, times and lists for output and messages.

mod number;
mod timestamp;
pub(crate) mod words;

pub(crate) use self::number::write_number;
pub(crate) use self::timestamp::TimestampWriter;

/// How many milliseconds ago an epoch time in milliseconds was.
pub(crate) fn age_ms(time_ms: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond().saturating_sub(time_ms)
}
