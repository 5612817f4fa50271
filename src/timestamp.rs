//! Converting between `SystemTime` and Kafka's milliseconds since the epoch.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Converts to milliseconds since the epoch, rounding up. Timestamps are whole milliseconds, so the
/// same records lie before the rounded instant as before the exact one.
pub(crate) fn milliseconds(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_millis()).map_or(i64::MIN, |ms| -ms),
    }
}

/// Returns `None` if the platform's `SystemTime` cannot hold the instant.
pub(crate) fn system_time(milliseconds: i64) -> Option<SystemTime> {
    let distance = Duration::from_millis(milliseconds.unsigned_abs());
    if milliseconds < 0 {
        UNIX_EPOCH.checked_sub(distance)
    } else {
        UNIX_EPOCH.checked_add(distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_of_a_millisecond_rounds_up() {
        let fraction = Duration::from_micros(300);
        for milliseconds in [-5, -1, 0, 1_767_225_600_000] {
            let time = system_time(milliseconds).unwrap();
            assert_eq!(super::milliseconds(time), milliseconds);
            assert_eq!(super::milliseconds(time - fraction), milliseconds);
            assert_eq!(super::milliseconds(time + fraction), milliseconds + 1);
        }
    }
}
