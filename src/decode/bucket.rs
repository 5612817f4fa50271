//! The buckets of `time:DURATION`.

use std::num::NonZeroU64;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::decoders::Decoders;

const HOUR_MS: i64 = 3_600_000;

/// Finding it takes a millisecond, which a look-up that has no buckets should not pay.
static SYSTEM_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

impl Decoders {
    /// Has [buckets](super::Field::TimeBucket) follow the system's time zone, so that a day begins
    /// at local midnight. The default is UTC.
    #[must_use]
    pub fn local_time(mut self) -> Self {
        self.is_local_time = true;
        self
    }

    /// The start of the bucket of so many milliseconds that holds this time.
    #[inline]
    pub fn bucket_start(&self, length_ms: NonZeroU64, time_ms: i64) -> i64 {
        let length_ms = length_ms.get().try_into().unwrap_or(i64::MAX);
        let local =
            self.is_local_time.then(|| local_start(&SYSTEM_ZONE, length_ms, time_ms)).flatten();
        local.unwrap_or_else(|| time_ms.saturating_sub(time_ms.rem_euclid(length_ms)))
    }
}

/// Gives `None` for a time outside the calendar.
fn local_start(zone: &TimeZone, length_ms: i64, time_ms: i64) -> Option<i64> {
    let offset = zone.to_offset(Timestamp::from_millisecond(time_ms).ok()?);
    let clock_ms = time_ms + i64::from(offset.seconds()) * 1000;
    let elapsed_ms = clock_ms.rem_euclid(length_ms);
    // When the clocks go back, an hour comes twice, and that makes two buckets.
    if length_ms <= HOUR_MS {
        return Some(time_ms - elapsed_ms);
    }
    // The clocks may have changed since a longer one began.
    let clock = Offset::UTC.to_datetime(Timestamp::from_millisecond(clock_ms - elapsed_ms).ok()?);
    Some(zone.to_timestamp(clock).ok()?.as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_follow_the_clock_on_the_wall() {
        let (berlin, delhi) = ("CET-1CEST,M3.5.0,M10.5.0/3", "IST-5:30");
        let cases = [
            (berlin, 24, "2026-03-29T23:59:00+02:00", "2026-03-29T00:00:00+01:00"),
            (berlin, 24, "2026-10-25T23:59:00+01:00", "2026-10-25T00:00:00+02:00"),
            (berlin, 6, "2026-03-29T05:00:00+02:00", "2026-03-29T00:00:00+01:00"),
            (berlin, 1, "2026-10-25T02:30:00+02:00", "2026-10-25T02:00:00+02:00"),
            (berlin, 1, "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+01:00"),
            (delhi, 1, "2026-03-01T10:10:00+05:30", "2026-03-01T10:00:00+05:30"),
        ];
        let millis = |text: &str| text.parse::<Timestamp>().unwrap().as_millisecond();
        for (zone, hours, time, start) in cases {
            let found = local_start(&TimeZone::posix(zone).unwrap(), hours * HOUR_MS, millis(time));
            assert_eq!(found, Some(millis(start)), "{time}");
        }
    }
}
