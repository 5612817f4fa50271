//! Text for people.

mod calendar;
mod number;
pub(crate) mod words;

pub(crate) use self::calendar::Calendar;
pub(crate) use self::number::write_number;

/// How long ago a time was. Both are in milliseconds.
pub(crate) fn age_ms(time_ms: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond().saturating_sub(time_ms)
}
