//! Dates and times that a schema marks as such, and their comparison with text that a user types.
//!
//! A time's *stored number* is how a record encodes it: a count of some unit, such as milliseconds
//! since the epoch. A *civil* time is jiff's term for a date and a time with no zone.

use std::cmp::Ordering;
use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;

use super::number::Number;

/// The units that times are stored in, each as a number of nanoseconds.
pub(super) const NANO: i64 = 1;
pub(super) const MICRO: i64 = 1_000;
pub(super) const MILLI: i64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

/// The Unix epoch as a civil time. Unlike jiff's `Timestamp`, a civil time can be the end of
/// 9999-12-31, which databases use for "never".
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// What a time stands for, which decides how it is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TimeKind {
    /// An instant.
    Utc,
    /// A date and a time in no zone. It compares as if that were UTC.
    Local,
    /// A date with no time of day.
    Date,
    /// A time of day with no date.
    OfDay,
}

/// A stored number that a schema says is a time.
#[derive(Clone, Copy)]
pub(super) struct Time {
    kind: TimeKind,
    /// Nanoseconds since the epoch, or for a time of day since midnight.
    nanos: i128,
    /// The nanoseconds in one unit of the stored number.
    unit: i64,
    /// The same time as a calendar date and a time of day, for formatting.
    civil: DateTime,
}

/// Parsed text that a [`Time`] can be compared with.
pub(super) enum TimeText {
    /// A date, or a date and a time. Text with no offset is taken to be in UTC.
    SinceEpoch(Nanos),
    /// A time of day.
    OfDay(Nanos),
    /// An integer, which is compared with the time's stored number.
    Count(i64),
    /// A number that is not an `i64`, which is also compared with the time's stored number.
    Number(Number),
}

/// A number of nanoseconds, parsed from text that may have more than nine decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Nanos {
    pub(super) whole: i128,
    /// Whether the text has a non-zero digit after the ninth decimal, and so is later than `whole`.
    has_fraction: bool,
}

impl Time {
    /// The time that is `count` units of `unit` nanoseconds. Returns `None` if that is outside the
    /// range of `kind`.
    #[inline]
    pub(super) fn new(kind: TimeKind, count: i64, unit: i64) -> Option<Self> {
        Self::from_nanos(kind, i128::from(count) * i128::from(unit), unit)
    }

    #[inline]
    fn from_nanos(kind: TimeKind, nanos: i128, unit: i64) -> Option<Self> {
        if kind == TimeKind::OfDay && !(0..DAY.into()).contains(&nanos) {
            return None;
        }
        let civil = EPOCH.checked_add(SignedDuration::try_from_nanos_i128(nanos)?).ok()?;
        Some(Self { kind, nanos, unit, civil })
    }

    /// An instant that is stored as seconds and nanoseconds.
    pub(super) fn from_seconds(seconds: i64, nanos: i64) -> Option<Self> {
        let nanos = i128::from(seconds) * i128::from(SECOND) + i128::from(nanos);
        Self::from_nanos(TimeKind::Utc, nanos, SECOND)
    }

    /// Parses a time that is stored as text. Compared with a number, it counts as seconds.
    pub(super) fn parse(text: &str) -> Option<Self> {
        match TimeText::parse_time(text)? {
            TimeText::SinceEpoch(nanos) => Self::from_nanos(TimeKind::Utc, nanos.whole, SECOND),
            TimeText::OfDay(nanos) => Self::from_nanos(TimeKind::OfDay, nanos.whole, SECOND),
            TimeText::Count(_) | TimeText::Number(_) => None,
        }
    }

    /// Nanoseconds since the epoch, or for a time of day since midnight.
    pub(super) fn nanos(&self) -> Nanos {
        Nanos { whole: self.nanos, has_fraction: false }
    }

    pub(super) fn kind(&self) -> TimeKind {
        self.kind
    }

    /// The stored number, as JSON. It can have a fraction only if its unit is seconds.
    pub(super) fn stored(&self) -> String {
        let unit = i128::from(self.unit);
        if self.nanos % unit == 0 {
            return (self.nanos / unit).to_string();
        }
        let sign = if self.nanos < 0 { "-" } else { "" };
        format!("{sign}{}.{:09}", self.nanos.abs() / unit, self.nanos.abs() % unit)
    }

    /// Compares this time with parsed text. Returns `None` if one is a time of day and the other is
    /// not.
    pub(super) fn compare(&self, text: &TimeText) -> Option<Ordering> {
        let own = self.nanos();
        let is_of_day = self.kind == TimeKind::OfDay;
        match text {
            TimeText::SinceEpoch(nanos) => (!is_of_day).then(|| own.cmp(nanos)),
            TimeText::OfDay(nanos) => is_of_day.then(|| own.cmp(nanos)),
            TimeText::Count(count) => {
                Some(self.nanos.cmp(&(i128::from(*count) * i128::from(self.unit))))
            }
            TimeText::Number(number) => Some(Number::parse(&self.stored())?.cmp(number)),
        }
    }

    /// Compares two times. Returns `None` if one is a time of day and the other is not.
    pub(super) fn compare_time(&self, other: &Self) -> Option<Ordering> {
        let is_alike = (self.kind == TimeKind::OfDay) == (other.kind == TimeKind::OfDay);
        is_alike.then(|| self.nanos.cmp(&other.nanos))
    }

    /// Like [`compare`](Self::compare), but the text may also be a prefix of a time, such as
    /// `2026-03`. A prefix sorts before all the times that start with it.
    pub(super) fn compare_text(&self, text: &str) -> Option<Ordering> {
        const YEAR_DIGITS: usize = 4;
        const HOUR_DIGITS: usize = 2;
        // A prefix of a valid time becomes a valid time when the rest of one of these templates is
        // appended. Dates need two: `2026-0` needs a 1 next, and `2026-04-3` needs a 0.
        let (first_digits, templates): (_, &[&str]) = match self.kind {
            TimeKind::OfDay => (HOUR_DIGITS, &["00:00:00.0"]),
            _ => (YEAR_DIGITS, &["0000-01-01T00:00:00.0", "0000-10-10T00:00:00.0"]),
        };
        // `2026` or `14` would parse as a number, but is taken as a prefix.
        let is_year_or_hour =
            text.len() == first_digits && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_year_or_hour && let Some(whole) = TimeText::parse(text) {
            return self.compare(&whole);
        }
        let mut suffixes = templates.iter().filter_map(|template| template.get(text.len()..));
        let is_prefix =
            suffixes.any(|suffix| TimeText::parse_time(&format!("{text}{suffix}")).is_some());
        is_prefix.then(|| format!("{self:.9}").cmp(&text.replace([' ', 't'], "T")))
    }
}

/// A precision, as in `{:.9}`, sets the number of decimals.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            TimeKind::Date => write!(f, "{}", self.civil.date()),
            TimeKind::OfDay => self.civil.time().fmt(f),
            TimeKind::Local => self.civil.fmt(f),
            TimeKind::Utc => {
                self.civil.fmt(f)?;
                f.write_str("Z")
            }
        }
    }
}

impl TimeText {
    /// Parses a number or a time.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if !text.starts_with('+')
            && let Ok(count) = text.parse()
        {
            return Some(Self::Count(count));
        }
        Number::parse(text).map(Self::Number).or_else(|| Self::parse_time(text))
    }

    /// Parses an RFC 3339 time, or just its date or its time of day. The offset may be left out, or
    /// be ` UTC`.
    pub(super) fn parse_time(text: &str) -> Option<Self> {
        const MAX_DECIMALS: usize = 9;
        // A quick test that rules out most other text. The shortest time is like `14:00`.
        if !matches!(text.as_bytes(), [b'0'..=b'9' | b'-', b'0'..=b'9', _, _, _, ..]) {
            return None;
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let decimals = fraction.bytes().take_while(u8::is_ascii_digit).count();
        if decimals <= MAX_DECIMALS {
            return Self::parse_with_jiff(text, false);
        }
        // jiff accepts at most nine decimals, so drop the others and note whether any is not zero.
        let shorter = format!("{whole}.{}{}", &fraction[..MAX_DECIMALS], &fraction[decimals..]);
        let has_fraction = fraction[MAX_DECIMALS..decimals].bytes().any(|digit| digit != b'0');
        Self::parse_with_jiff(&shorter, has_fraction)
    }

    fn parse_with_jiff(text: &str, has_fraction: bool) -> Option<Self> {
        let nanos = |elapsed: SignedDuration| Nanos { whole: elapsed.as_nanos(), has_fraction };
        // jiff does not accept a `Z` after just a date or a time of day, where Debezium writes one.
        let in_utc = text.strip_suffix(" UTC").or_else(|| text.strip_suffix('Z'));
        let text = in_utc.unwrap_or(text);
        if text.as_bytes().get(2) == Some(&b':') {
            // jiff would ignore the offset of a time of day.
            if text.contains(['+', '-']) {
                return None;
            }
            let time: civil::Time = text.parse().ok()?;
            return Some(Self::OfDay(nanos(time.duration_since(civil::Time::midnight()))));
        }
        let pieces = Pieces::parse(text).ok()?;
        let offset = match pieces.to_numeric_offset() {
            Some(_) if in_utc.is_some() => return None,
            Some(offset) => SignedDuration::from_secs(offset.seconds().into()),
            None if pieces.time_zone_annotation().is_some() => return None,
            None => SignedDuration::ZERO,
        };
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Some(Self::SinceEpoch(nanos(civil.duration_since(EPOCH) - offset)))
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering::{Equal, Greater, Less};

    use super::*;

    #[test]
    fn a_time_compares_with_every_notation() {
        let instant = Time::new(TimeKind::Utc, 1_772_373_600_250, MILLI).unwrap();
        let seconds = Time::from_nanos(TimeKind::Utc, -1_500_000_000, SECOND).unwrap();
        let never = Time::new(TimeKind::Date, 2_932_896, DAY).unwrap();
        let of_day = Time::new(TimeKind::OfDay, 50_400_250, MILLI).unwrap();
        for (time, text, expected) in [
            (instant, "2026-03-01T14:00:00.25Z", Some(Equal)),
            (instant, "2026-03-01t22:00:00.250+08:00", Some(Equal)),
            (instant, "2026-03-01 14:00:00.250000000000z", Some(Equal)),
            (instant, "2026-03-01T14:00:00.2500000000001Z", Some(Less)),
            (instant, "2026-03-01T14:00:00.2499999999999Z", Some(Greater)),
            (instant, "2026-03-01T14:00:00Z", Some(Greater)),
            (instant, "2026-03-01T09:00:01-05:00", Some(Less)),
            (instant, "2026-03-01 14:00:00.25 UTC", Some(Equal)),
            (instant, "2026-03-01 15:00:00.25+01:00 UTC", None),
            (instant, "20 UTC", None),
            (instant, "2026-03-02", Some(Less)),
            (instant, "2026-03-02Z", Some(Less)),
            (instant, "1772373600250", Some(Equal)),
            (instant, "1.77237360025e12", Some(Equal)),
            (instant, "1772373600250.5", Some(Less)),
            (instant, "14:00:00.25", None),
            (instant, "2026-03", None),
            (seconds, "-1.5", Some(Equal)),
            (seconds, "-1", Some(Less)),
            (never, "9999-12-31", Some(Equal)),
            (never, "9999-12-31T23:59:59Z", Some(Less)),
            (of_day, "14:00:00.250", Some(Equal)),
            (of_day, "14:00:00.25Z", Some(Equal)),
            (of_day, "14:00", Some(Greater)),
            (of_day, "14:00:00.25+01:00", None),
        ] {
            let order = TimeText::parse(text).and_then(|it| time.compare(&it));
            assert_eq!(order, expected, "{time} and {text}");
        }
    }
}
