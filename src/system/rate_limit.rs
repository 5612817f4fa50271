//! A limit on the bytes that scans read in a second.
//!
//! The limit keeps a schedule, in which each read takes as long as its bytes do at the rate. A read
//! books its time by its expected size, and the schedule is corrected once its real size is known.
//! Time that no read has used is not saved up, so there is no burst at the start or after a pause.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::limits::KIB;
use crate::mutex::lock;

/// A read may start this many seconds early, so that small reads can share a request.
const EARLY_SECONDS: f64 = 0.05;

/// A scan has this many seconds' worth of bytes in flight, which is more than most round trips take.
const IN_FLIGHT_SECONDS: f64 = 0.25;

/// A scan may have this much in flight at any rate. Smaller reads would be mostly overhead.
const MIN_IN_FLIGHT_BYTES: usize = 16 * KIB;

/// The most bytes of record batches to read in a second. Clones share the limit, so one can hold
/// back several clients and log directories together.
///
/// Give it to `ClientBuilder::max_rate` or [`LogDir::max_rate`](crate::logdir::LogDir::max_rate).
/// Scans then take turns, in reads of at most a quarter of a second's worth. A batch is always read
/// whole, and a larger one is made up for by a longer wait. Waiting never counts as a time-out.
#[derive(Clone, Debug)]
pub struct RateLimit(Arc<Schedule>);

/// Times are in seconds since `origin`.
#[derive(Debug)]
struct Schedule {
    bytes_per_second: u64,
    origin: Instant,
    /// When the time that has been booked ends.
    booked_until: Mutex<f64>,
}

/// One read's place in the schedule.
#[derive(Clone, Copy)]
pub(crate) struct Booking {
    start: f64,
    seconds: f64,
}

impl RateLimit {
    /// A limit of this many bytes a second, and at least 1.
    pub fn new(bytes_per_second: u64) -> Self {
        Self(Arc::new(Schedule {
            bytes_per_second: bytes_per_second.max(1),
            origin: Instant::now(),
            booked_until: Mutex::new(0.0),
        }))
    }

    /// The rate that it was made with.
    pub fn bytes_per_second(&self) -> u64 {
        self.0.bytes_per_second
    }

    /// The size in a rate as a person types it, which may end in `/s`. Returns `None` if the unit
    /// may mean bits: the parser of sizes ignores case, but in a rate `Mb` usually means megabits.
    pub(crate) fn size_in(rate: &str) -> Option<&str> {
        let size = rate.trim_end_matches("/s");
        let is_bits = size.ends_with('b') && size.contains(char::is_uppercase);
        (!is_bits).then_some(size)
    }

    /// The most bytes that one scan should have in flight.
    pub(crate) fn in_flight_bytes(&self) -> usize {
        ((self.0.bytes_per_second as f64 * IN_FLIGHT_SECONDS) as usize).max(MIN_IN_FLIGHT_BYTES)
    }

    /// Books the time for a read, after all reads that have been booked.
    pub(crate) fn book(&self, expected_bytes: usize) -> Booking {
        self.0.book(expected_bytes, self.now())
    }

    /// How long a booked read still has to wait, or `None` if it may start.
    pub(crate) fn wait(&self, booking: Booking) -> Option<Duration> {
        self.0.wait(booking, self.now())
    }

    /// Corrects the schedule for a read that has been answered.
    pub(crate) fn correct(&self, expected_bytes: usize, bytes: usize) {
        self.0.correct(expected_bytes, bytes, self.now());
    }

    fn now(&self) -> f64 {
        self.0.origin.elapsed().as_secs_f64()
    }
}

impl Schedule {
    fn book(&self, bytes: usize, now: f64) -> Booking {
        let mut booked_until = lock(&self.booked_until);
        let booking = Booking { start: booked_until.max(now), seconds: self.seconds(bytes) };
        *booked_until = booking.start + booking.seconds;
        booking
    }

    fn wait(&self, booking: Booking, now: f64) -> Option<Duration> {
        // Earlier reads may have turned out smaller than they were booked as.
        let start = booking.start.min(*lock(&self.booked_until) - booking.seconds);
        (start - now > EARLY_SECONDS).then(|| Duration::from_secs_f64(start - now))
    }

    fn correct(&self, expected_bytes: usize, bytes: usize, now: f64) {
        match bytes.checked_sub(expected_bytes) {
            Some(excess) => _ = self.book(excess, now),
            None => *lock(&self.booked_until) -= self.seconds(expected_bytes - bytes),
        }
    }

    fn seconds(&self, bytes: usize) -> f64 {
        bytes as f64 / self.bytes_per_second as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_to_wait(schedule: &Schedule, booking: Booking, now: f64) -> f64 {
        schedule.wait(booking, now).unwrap_or_default().as_secs_f64()
    }

    #[test]
    fn reads_follow_one_another_and_unused_time_is_not_saved_up() {
        let RateLimit(schedule) = RateLimit::new(1000);
        for now in [0.0, 3600.0] {
            let bookings = [250; 3].map(|bytes| schedule.book(bytes, now));
            assert_eq!(bookings.map(|it| seconds_to_wait(&schedule, it, now)), [0.0, 0.25, 0.5]);
        }
    }

    #[test]
    fn real_sizes_replace_the_estimates() {
        let RateLimit(schedule) = RateLimit::new(1000);
        schedule.book(1000, 0.0);
        let second = schedule.book(1000, 0.0);
        schedule.correct(1000, 250, 0.0);
        assert_eq!(seconds_to_wait(&schedule, second, 0.0), 0.25);

        schedule.correct(1000, 9000, 0.25);
        assert_eq!(seconds_to_wait(&schedule, schedule.book(1000, 0.25), 0.25), 9.0);
    }
}
