//! Time buckets: the intervals into which the field `time:DURATION` groups records' timestamps.

use std::num::NonZeroU64;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::decoders::Decoders;

const HOUR_MS: i64 = 3_600_000;

/// The system's time zone. Finding it takes a millisecond, so that is left until a bucket needs it.
static SYSTEM_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

impl Decoders {
    /// Aligns [time buckets](super::Field::TimeBucket) to the system's time zone, so that a day
    /// begins at local midnight. The default is UTC.
    #[must_use]
    pub fn local_time(mut self) -> Self {
        self.is_local_time = true;
        self
    }

    /// The start of the bucket that contains `time_ms`, for buckets of `length_ms`. Both times are
    /// in milliseconds since the epoch.
    #[inline]
    pub fn bucket_start(&self, length_ms: NonZeroU64, time_ms: i64) -> i64 {
        let length_ms = length_ms.get().try_into().unwrap_or(i64::MAX);
        if self.is_local_time
            && let Some(start_ms) = local_start(&SYSTEM_ZONE, length_ms, time_ms)
        {
            return start_ms;
        }
        time_ms.saturating_sub(time_ms.rem_euclid(length_ms))
    }
}

/// The start of the bucket that contains `time_ms`, with buckets aligned to local time in `zone`.
/// Returns `None` for a time outside the range of the calendar.
fn local_start(zone: &TimeZone, length_ms: i64, time_ms: i64) -> Option<i64> {
    let offset = zone.to_offset(Timestamp::from_millisecond(time_ms).ok()?);
    let local_ms = time_ms + i64::from(offset.seconds()) * 1000;
    let elapsed_ms = local_ms.rem_euclid(length_ms);
    // When daylight saving time ends, one local hour occurs twice, and each occurrence is a bucket
    // of its own. So a bucket of up to an hour keeps the offset of `time_ms`.
    if length_ms <= HOUR_MS {
        return Some(time_ms - elapsed_ms);
    }
    // The zone's offset may have changed since a longer bucket began, so look its start up anew.
    let start = Offset::UTC.to_datetime(Timestamp::from_millisecond(local_ms - elapsed_ms).ok()?);
    Some(zone.to_timestamp(start).ok()?.as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_follow_local_time() {
        let berlin = "CET-1CEST,M3.5.0,M10.5.0/3";
        let delhi = "IST-5:30";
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
