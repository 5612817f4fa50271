//! Text: read from files, and written for people.

mod calendar;
pub(crate) mod escape;
pub(crate) mod file;
pub(crate) mod words;

pub(crate) use self::calendar::Calendar;
