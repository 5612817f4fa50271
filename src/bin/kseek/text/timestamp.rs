//! Writes timestamps in ISO 8601, always to the millisecond so that they line up and sort.

use std::io::Write;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::number::write_number;

const MINUTE_MS: i64 = 60_000;

/// Consecutive records are mostly in the same minute, so the text of that minute is cached, and
/// only the seconds are filled in for each record.
#[derive(Clone)]
pub(crate) struct TimestampWriter {
    zone: TimeZone,
    /// The cached minute, counted from the epoch.
    minute: Option<i64>,
    /// The start of the cached minute, as text.
    text: Vec<u8>,
}

impl TimestampWriter {
    /// Writes local time if `local` is set, and otherwise UTC. Scripts get UTC, so that their input
    /// is the same on every machine.
    pub(crate) fn new(local: bool) -> Self {
        Self::in_zone(if local { TimeZone::system() } else { TimeZone::UTC })
    }

    fn in_zone(zone: TimeZone) -> Self {
        Self { zone, minute: None, text: Vec::new() }
    }

    /// A time that has no four-digit year is written as its milliseconds.
    #[inline]
    pub(crate) fn write(&mut self, out: &mut Vec<u8>, time_ms: i64) {
        let minute = time_ms.div_euclid(MINUTE_MS);
        let rest = time_ms.rem_euclid(MINUTE_MS);
        // `cache_minute` replaces the cached text, and fails for a year that it cannot write.
        if self.minute != Some(minute) && self.cache_minute(minute).is_none() {
            return write_number(out, time_ms);
        }
        let seconds_at = out.len() + "2026-03-01T14:05:".len();
        let digit = |unit: i64| b'0' + (rest / unit % 10) as u8;
        out.extend_from_slice(&self.text);
        out[seconds_at..][..6].copy_from_slice(&[
            digit(10_000),
            digit(1000),
            b'.',
            digit(100),
            digit(10),
            digit(1),
        ]);
    }

    /// Caches a minute. Returns `None` if its year does not have four digits.
    fn cache_minute(&mut self, minute: i64) -> Option<()> {
        let start = Timestamp::from_second(minute * 60).ok()?;
        // ISO 8601 cannot write the UTC offsets with seconds that some zones once had. Such times
        // are written in UTC, with `Z`, as are those with an offset of zero.
        let offset = Some(self.zone.to_offset(start)).filter(|offset| offset.seconds() % 60 == 0);
        let offset = offset.filter(|offset| !offset.is_zero());
        if offset.unwrap_or(Offset::UTC).to_datetime(start).year() < 0 {
            return None;
        }
        self.text.clear();
        let written = match offset {
            Some(offset) => write!(self.text, "{:.3}", start.display_with_offset(offset)),
            None => write!(self.text, "{start:.3}"),
        };
        self.minute = written.ok().map(|()| minute);
        self.minute.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(zone: TimeZone, times: &[i64]) -> Vec<String> {
        let mut timestamps = TimestampWriter::in_zone(zone);
        let write = |&time_ms| {
            let mut out = Vec::new();
            timestamps.write(&mut out, time_ms);
            String::from_utf8(out).unwrap()
        };
        times.iter().map(write).collect()
    }

    #[test]
    fn any_timestamp_can_be_written() {
        assert_eq!(
            written(
                TimeZone::UTC,
                &[0, 59_999, i64::MAX, 1, -2, i64::MIN, -70_000_000_000_000, 1_767_225_667_089]
            ),
            [
                "1970-01-01T00:00:00.000Z",
                "1970-01-01T00:00:59.999Z",
                "9223372036854775807",
                "1970-01-01T00:00:00.001Z",
                "1969-12-31T23:59:59.998Z",
                "-9223372036854775808",
                "-70000000000000",
                "2026-01-01T00:01:07.089Z",
            ]
        );
    }

    #[test]
    fn the_offset_changes_with_the_clocks() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        assert_eq!(
            written(berlin, &[1_774_745_999_999, 1_774_746_000_000]),
            ["2026-03-29T01:59:59.999+01:00", "2026-03-29T03:00:00.000+02:00"]
        );
    }
}
