//! Text: read from files, and written for people.

mod calendar;
pub(crate) mod escape;
pub(crate) mod file;
pub(crate) mod words;

pub(crate) use self::calendar::Calendar;

/// How long ago a time was. Both are in milliseconds.
pub(crate) fn age_ms(time_ms: i64) -> i64 {
    jiff::Timestamp::now().as_millisecond().saturating_sub(time_ms)
}
