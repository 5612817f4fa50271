//! Parses times as people type them.

use std::env;
use std::str::FromStr;

use jiff::fmt::rfc2822;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, civil};

use super::quantity::span;
use crate::search::error::{Error, ErrorKind, Result};

/// An epoch time below this is taken as seconds, which reach the year 5138. Any other is taken as
/// milliseconds, which start in 1973.
const LEAST_MILLISECONDS: i64 = 100_000_000_000;

/// Digits that could be a date or an epoch time are taken as an epoch time if that is this close to
/// now. Otherwise they are refused as ambiguous.
const NEAR: SignedDuration = SignedDuration::from_hours(366 * 24);

const TIME_FORMS: &str = "\
    expected a time such as 2026-03-01T14:05:07Z, '2026-03-01 14:05', 2026-03-01, 14:05, now, \
    today, yesterday, 15m, '2h ago', or epoch seconds or milliseconds";

/// A time as a person typed it, such as `2026-03-01 14:05`, `yesterday` or `15m`. A
/// [`TimeResolver`] turns it into a timestamp, with the current time and the time zone.
#[derive(Clone, Copy, Debug)]
pub struct TypedTime(Form);

#[derive(Clone, Copy, Debug)]
enum Form {
    Exact(Timestamp),
    Ago(SignedDuration),
    Local(civil::DateTime),
    Day(civil::Date),
    /// So many days before today, at a time or else at the day's start.
    DaysAgo(i8, Option<civil::Time>),
    /// An epoch time whose digits also spell a date, as 20260301 does.
    EpochOrDate(Timestamp, civil::DateTime),
}

impl FromStr for TypedTime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let when = if text == "now" {
            Some(Form::Ago(SignedDuration::ZERO))
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            epoch(text).map(|epoch| match parse_compact_date(text) {
                Some(date) => Form::EpochOrDate(epoch, date),
                None => Form::Exact(epoch),
            })
        } else {
            let forms = [
                parse_iso_date,
                parse_with_separate_zone,
                parse_with_month_name,
                parse_recent_day,
                parse_time_ago,
            ];
            forms.iter().find_map(|form| form(text))
        };
        when.map(Self).ok_or_else(|| Error::new(TIME_FORMS))
    }
}

fn epoch(digits: &str) -> Option<Timestamp> {
    let timestamp = match digits.parse().ok()? {
        seconds @ ..LEAST_MILLISECONDS => Timestamp::from_second(seconds),
        milliseconds => Timestamp::from_millisecond(milliseconds),
    };
    timestamp.ok()
}

/// Parses `YYYYMMDD` in this century, optionally followed by the hour, the minute and the second.
fn parse_compact_date(digits: &str) -> Option<civil::DateTime> {
    if !digits.starts_with("20") {
        return None;
    }
    let (date, time) = digits.split_at_checked(8)?;
    format!("{date}T{}", if time.is_empty() { "00" } else { time }).parse().ok()
}

/// Parses an ISO 8601 date, with or without a time and an offset.
fn parse_iso_date(text: &str) -> Option<Form> {
    let pieces = Pieces::parse(text).ok()?;
    match (pieces.time(), pieces.offset(), pieces.time_zone_annotation()) {
        (_, Some(_), _) => text.parse().ok().map(Form::Exact),
        (_, None, Some(_)) => None,
        (Some(time), None, None) => Some(Form::Local(pieces.date().to_datetime(time))),
        (None, None, None) => Some(Form::Day(pieces.date())),
    }
}

/// Parses a time as databases, git and Go print it: `2026-03-01 14:02:00 UTC`, `… +0100` or `…
/// +0100 CET`.
fn parse_with_separate_zone(text: &str) -> Option<Form> {
    let joined = |text: &str| {
        let (before, zone) = text.rsplit_once(' ')?;
        format!("{before}{}", as_offset(zone)?).parse().ok()
    };
    let unnamed = text.trim_end_matches(|c: char| c.is_ascii_uppercase()).trim_end();
    joined(text).or_else(|| joined(unnamed)).map(Form::Exact)
}

/// Parses a time as mail, HTTP, `date`, `git log` and web servers print it.
fn parse_with_month_name(text: &str) -> Option<Form> {
    const FORMS: [&str; 3] = ["%a %b %d %T %z %Y", "%a %b %d %T %Y %z", "%d/%b/%Y:%T %z"];
    let words: Vec<_> =
        text.split_whitespace().map(|word| as_offset(word).unwrap_or(word)).collect();
    let text = words.join(" ");
    // The RFC 2822 parser would treat an unknown zone name as UTC, so the zone is checked first.
    let mail = as_offset(words.last()?).and_then(|_| rfc2822::parse(&text).ok());
    let other = || FORMS.iter().find_map(|form| Timestamp::strptime(form, &text).ok());
    mail.map(|time| time.timestamp()).or_else(other).map(Form::Exact)
}

/// Converts a name for UTC to `+0000`, and passes a numeric offset on. Other zone names give
/// `None`, since most, such as CST and IST, have several meanings.
fn as_offset(word: &str) -> Option<&str> {
    match word {
        "UTC" | "utc" | "GMT" | "Z" => Some("+0000"),
        _ => word.starts_with(['+', '-']).then_some(word),
    }
}

/// Parses `today` or `yesterday`, a time of day, or the one and then the other.
fn parse_recent_day(text: &str) -> Option<Form> {
    let time_of_day = |text| {
        ["%H:%M", "%H:%M:%S%.f"].iter().find_map(|form| civil::Time::strptime(form, text).ok())
    };
    let (day, time) = text.split_once(' ').unwrap_or((text, ""));
    let (days, time) = match &*day.to_ascii_lowercase() {
        "today" => (0, time),
        "yesterday" => (1, time),
        _ => (0, text),
    };
    let time = if time.is_empty() { None } else { Some(time_of_day(time.trim_start())?) };
    Some(Form::DaysAgo(days, time))
}

fn parse_time_ago(text: &str) -> Option<Form> {
    // `+15m` would be the future, and `25:00:00` is a mistyped time of day.
    if text.contains(['+', ':']) {
        return None;
    }
    span(text).map(|length| Form::Ago(length.abs()))
}

/// Converts typed times to timestamps. It reads the clock once, so that they all agree on "now".
#[derive(Clone, Debug)]
pub struct TimeResolver {
    now: Timestamp,
    /// `None` is the system's zone, which is only loaded for a time that needs it.
    zone: Option<TimeZone>,
}

impl TimeResolver {
    /// Takes a time that has no offset to be in the system's time zone.
    pub fn local() -> Self {
        Self { now: Timestamp::now(), zone: None }
    }

    /// Takes a time that has no offset to be in UTC.
    pub fn utc() -> Self {
        Self { now: Timestamp::now(), zone: Some(TimeZone::UTC) }
    }

    /// Returns epoch milliseconds. A fraction rounds up, which is right for both ends of a
    /// half-open range.
    ///
    /// # Errors
    ///
    /// If the time is ambiguous or out of range, or the system's time zone is unknown.
    pub fn resolve(&self, TypedTime(when): TypedTime) -> Result<i64> {
        let out_of_range = |_| Error::new("the time is out of range");
        let timestamp = match when {
            Form::Exact(timestamp) => timestamp,
            Form::EpochOrDate(epoch, _) if epoch.duration_since(self.now).abs() < NEAR => epoch,
            Form::EpochOrDate(epoch, date) => {
                return Err(Error::new(format!(
                    "those digits could be a date or an epoch time; write {date} or {epoch}"
                )));
            }
            Form::Ago(length) => self.now.checked_sub(length).map_err(out_of_range)?,
            Form::Local(datetime) => self.in_zone(datetime)?,
            Form::Day(date) => {
                date.to_zoned_datetime(self.zone()?).map_err(out_of_range)?.timestamp()
            }
            Form::DaysAgo(days, time) => {
                let today = self.zone()?.to_datetime(self.now).date();
                let date = today.checked_sub(Span::new().days(days)).map_err(out_of_range)?;
                let at = |time| Form::Local(date.to_datetime(time));
                return self.resolve(TypedTime(time.map_or(Form::Day(date), at)));
            }
        };
        Ok(timestamp.as_millisecond() + i64::from(timestamp.subsec_nanosecond() % 1_000_000 > 0))
    }

    fn in_zone(&self, datetime: civil::DateTime) -> Result<Timestamp> {
        self.zone()?.to_ambiguous_timestamp(datetime).unambiguous().map_err(|_| {
            let message = format!(
                "{datetime} is skipped or repeated in this time zone, because the clocks change then; \
                 add an offset, as in {datetime}+01:00"
            );
            Error::new(message).with_kind(ErrorKind::AmbiguousTime)
        })
    }

    fn zone(&self) -> Result<TimeZone> {
        match (self.zone.clone().map_or_else(TimeZone::try_system, Ok), env::var_os("TZ")) {
            (Ok(zone), _) => Ok(zone),
            (Err(_), Some(name)) => {
                Err(Error::new(format!("TZ names an unknown time zone, {name:?}"))
                    .with_kind(ErrorKind::UnknownTimeZone))
            }
            // A bare container has no zone at all, which by convention is UTC.
            (Err(_), None) => Ok(TimeZone::UTC),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 2026-03-01T23:30Z, when it is already the next day in Berlin.
    fn in_berlin(text: &str) -> Result<String, String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let clock = TimeResolver { now: "2026-03-01T23:30:00Z".parse().unwrap(), zone: Some(zone) };
        let time_ms = text.parse().and_then(|it| clock.resolve(it)).map_err(|it| it.to_string())?;
        Ok(Timestamp::from_millisecond(time_ms).unwrap().to_string())
    }

    #[test]
    fn every_spelling_gives_its_moment() {
        for (text, moment) in [
            ("2026-03-01T14:05:07Z", "2026-03-01T14:05:07Z"),
            ("2026-03-01t14:05:07.250z", "2026-03-01T14:05:07.25Z"),
            ("2026-03-01 14:05:07-05:00", "2026-03-01T19:05:07Z"),
            ("2026-03-01T14:05:07.000001Z", "2026-03-01T14:05:07.001Z"),
            ("2026-03-01 14:05", "2026-03-01T13:05:00Z"),
            ("2026-07-01 14:05:07", "2026-07-01T12:05:07Z"),
            ("2026-03-01", "2026-02-28T23:00:00Z"),
            ("2026-03-01 14:02:00 UTC", "2026-03-01T14:02:00Z"),
            ("2026-03-01 14:02 GMT", "2026-03-01T14:02:00Z"),
            ("2026-03-01 14:02:00.250 -05:00", "2026-03-01T19:02:00.25Z"),
            ("2026-03-01 14:02:00 +0200", "2026-03-01T12:02:00Z"),
            ("2026-03-01 14:02:00 +0000 UTC", "2026-03-01T14:02:00Z"),
            ("2026-03-01 14:02:00 +0530 IST", "2026-03-01T08:32:00Z"),
            ("2026-03-01 14:02:00,250", "2026-03-01T13:02:00.25Z"),
            ("20260301T140200Z", "2026-03-01T14:02:00Z"),
            ("Sun, 01 Mar 2026 14:02:00 +0000", "2026-03-01T14:02:00Z"),
            ("Sun, 01 Mar 2026 14:02:00 GMT", "2026-03-01T14:02:00Z"),
            ("1 Mar 2026 14:02 -0100", "2026-03-01T15:02:00Z"),
            ("Sun Mar  1 14:02:00 UTC 2026", "2026-03-01T14:02:00Z"),
            ("Sun Mar 1 14:02:00 2026 +0200", "2026-03-01T12:02:00Z"),
            ("01/Mar/2026:14:02:00 +0200", "2026-03-01T12:02:00Z"),
            ("14:05", "2026-03-02T13:05:00Z"),
            ("9:05:07", "2026-03-02T08:05:07Z"),
            ("today", "2026-03-01T23:00:00Z"),
            ("Yesterday", "2026-02-28T23:00:00Z"),
            ("yesterday 14:05", "2026-03-01T13:05:00Z"),
            ("today 9:05:07", "2026-03-02T08:05:07Z"),
            ("now", "2026-03-01T23:30:00Z"),
            ("15m", "2026-03-01T23:15:00Z"),
            ("-15m", "2026-03-01T23:15:00Z"),
            ("15m ago", "2026-03-01T23:15:00Z"),
            ("1d 2h", "2026-02-28T21:30:00Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("1506038400", "2017-09-22T00:00:00Z"),
            ("1506038400001", "2017-09-22T00:00:00.001Z"),
            ("99999999999", "5138-11-16T09:46:39Z"),
            ("100000000000", "1973-03-03T09:46:40Z"),
        ] {
            assert_eq!(in_berlin(text).as_deref(), Ok(moment), "{text}");
        }
    }

    #[test]
    fn anything_else_shows_good_forms() {
        let dates =
            ["01/02/2026", "1.2.2026", "2026-02-30", "2026-03", "2026-03-01T14:05[Asia/Tokyo]"];
        let others = [
            "",
            "tomorrow",
            "yesterday noon",
            "25:00",
            "25:00:00",
            "14:05Z",
            "2026-03-01 14:02:00 CST",
            "Sun, 01 Mar 2026 14:02:00 CET",
            "Mon, 01 Mar 2026 14:02:00 +0000",
            "+15m",
            "1 month",
            "-5",
            "1506038400000000",
        ];
        for text in dates.into_iter().chain(others) {
            assert_eq!(in_berlin(text), Err(TIME_FORMS.into()), "{text}");
        }
    }

    #[test]
    fn digits_that_spell_a_date_are_not_guessed_at() {
        for text in ["20260301", "2026030114", "202603011402", "20260301140200"] {
            assert!(in_berlin(text).unwrap_err().contains("write 2026-03-01T"), "{text}");
        }
        let in_2034 = TimeResolver { now: "2034-03-01T00:00:00Z".parse().unwrap(), zone: None };
        assert_eq!(in_2034.resolve("2026030114".parse().unwrap()).unwrap(), 2_026_030_114_000);
    }

    #[test]
    fn yesterday_is_a_calendar_day_when_the_clocks_change() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok();
        let clock = TimeResolver { now: "2026-03-29T22:30:00Z".parse().unwrap(), zone };
        let [from, to] =
            ["yesterday", "today"].map(|it| clock.resolve(it.parse().unwrap()).unwrap());
        assert_eq!(to - from, 23 * 3_600_000);
    }

    #[test]
    fn a_time_that_the_clocks_skip_or_repeat_is_refused() {
        for text in ["2026-03-29 02:30", "2026-10-25 02:30"] {
            assert!(in_berlin(text).unwrap_err().contains("clocks change"), "{text}");
        }
    }
}
