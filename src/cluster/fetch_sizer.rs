//! Choosing how many Fetch requests a scan keeps in flight, and how large they are.
//!
//! A short scan sends each broker one request at a time. A longer scan sends several, each on its
//! own connection. Their number grows with the worker threads, with the brokers, and with the bytes
//! that the network holds during one round trip.
//!
//! A read asks for a range of offsets in one partition, and a request carries one or more reads.

use std::time::{Duration, Instant};

use super::pool::WORKER_CONNECTIONS_PER_BROKER;
use crate::engine::Read;
use crate::limits::{DEEP_FETCH_BYTES, IN_FLIGHT_BYTES, MIB, SEEK_BYTES};

/// A cluster counts as near if a round trip takes less than this.
const NEAR_ROUND_TRIP: Duration = Duration::from_millis(5);

/// The bytes that the network to a distant cluster is assumed to hold, until a scan measures more.
const FAR_NETWORK_BYTES: usize = 16 * MIB;

/// The rate of reading is measured over at least this many round trips.
const ROUND_TRIPS_PER_SAMPLE: u32 = 4;

/// The size of a long scan's requests. With its framing, such a reply still fits in two huge pages.
const REQUEST_BYTES: usize = 2 * DEEP_FETCH_BYTES;

/// A scan whose reads so far cost no more than this uses one connection to each broker, since
/// opening another takes round trips.
const SHORT_SCAN_BYTES: usize = 12 * MIB;

/// Sizes one scan's Fetch requests by the cluster's latency and by how much the scan has read.
pub(super) struct FetchSizer {
    round_trip: Duration,
    /// The most bytes that are worth having in flight.
    in_flight_bytes: usize,
    /// The bytes to allow for the network: twice the most that was read during one round trip, so
    /// that the rate can go on doubling until something else limits it.
    network_bytes: usize,
    /// When the current measurement of the rate began, and the bytes read by then.
    sample_start: Option<(Instant, u64)>,
    /// The estimated cost of all the scan's reads so far, in bytes.
    planned_bytes: usize,
}

/// The limits on one scan's Fetch requests to one broker.
pub(super) struct FetchLimits {
    /// How many requests may be in flight. Each takes its own connection, since a broker serves one
    /// request at a time on a connection.
    pub(super) max_requests: usize,
    /// How many bytes the reads in one request may be expected to return.
    pub(super) bytes_per_request: usize,
}

impl FetchSizer {
    pub(super) fn new(round_trip: Duration) -> Self {
        Self {
            round_trip,
            in_flight_bytes: IN_FLIGHT_BYTES,
            network_bytes: if round_trip < NEAR_ROUND_TRIP { 0 } else { FAR_NETWORK_BYTES },
            sample_start: None,
            planned_bytes: 0,
        }
    }

    /// Takes the bytes that the scan has read so far.
    pub(super) fn measure_rate(&mut self, bytes_read: u64, now: Instant) {
        let (began, bytes_before) = *self.sample_start.get_or_insert((now, bytes_read));
        let round_trips = (now - began).div_duration_f64(self.round_trip);
        if !self.is_near() && round_trips >= ROUND_TRIPS_PER_SAMPLE.into() {
            let per_round_trip = (bytes_read - bytes_before) as f64 / round_trips;
            self.network_bytes = self.network_bytes.max((2.0 * per_round_trip) as usize);
            self.sample_start = Some((now, bytes_read));
        }
    }

    /// Sets and returns the bytes that are worth having in flight, if the worker threads need
    /// `for_workers` and the scan reads from this many leaders.
    pub(super) fn resize(&mut self, for_workers: usize, leaders: usize) -> usize {
        self.in_flight_bytes = for_workers.max(leaders * REQUEST_BYTES) + self.network_bytes;
        self.in_flight_bytes
    }

    fn is_near(&self) -> bool {
        self.round_trip < NEAR_ROUND_TRIP
    }

    /// Adds the cost of a new read: its expected bytes, and the broker's work to find its first
    /// offset, expressed in bytes.
    pub(super) fn add_read(&mut self, read: &Read) {
        // For a distant cluster, the broker's work to find an offset is nothing beside a round
        // trip.
        let seek_cost = if self.is_near() { SEEK_BYTES } else { 0 };
        self.planned_bytes = self.planned_bytes.saturating_add(read.expected_bytes + seek_cost);
    }

    pub(super) fn is_short_scan(&self) -> bool {
        self.planned_bytes <= SHORT_SCAN_BYTES
    }

    /// The limits for sending `reads`, which all have the same leader.
    pub(super) fn limits<'a>(&self, reads: impl Iterator<Item = &'a Read> + Clone) -> FetchLimits {
        if self.is_short_scan() && !reads.clone().any(Read::is_live) {
            return FetchLimits { max_requests: 1, bytes_per_request: usize::MAX };
        }
        // Early in a scan, a request takes a little over half (9/16) of the reads' bytes, so that
        // one reply is decoded while the next is being received. Later, requests have the full
        // size, so that no reply buffer is left half empty.
        let bytes_per_request = if self.planned_bytes <= 2 * self.in_flight_bytes {
            reads.map(|read| read.expected_bytes).sum::<usize>() / 16 * 9
        } else {
            REQUEST_BYTES
        };
        FetchLimits {
            max_requests: (self.in_flight_bytes / REQUEST_BYTES).min(WORKER_CONNECTIONS_PER_BROKER),
            bytes_per_request: bytes_per_request.clamp(MIB, REQUEST_BYTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_in_flight_grow_with_workers_leaders_and_the_link() {
        let mut near = FetchSizer::new(Duration::from_micros(200));
        assert_eq!(near.resize(16 * MIB, 1), 16 * MIB);
        assert_eq!(near.resize(72 * MIB, 3), 72 * MIB);
        assert_eq!(near.resize(16 * MIB, 12), 12 * REQUEST_BYTES);

        let round_trip = Duration::from_millis(125);
        let mut far = FetchSizer::new(round_trip);
        let began = Instant::now();
        let mut after = |round_trips, mib_read: u64| {
            far.measure_rate(mib_read << 20, began + round_trip * round_trips);
            far.resize(16 * MIB, 1) / MIB
        };
        assert_eq!(after(0, 0), 32);
        assert_eq!(after(1, 30), 32, "one round trip is too short to measure");
        assert_eq!(after(4, 120), 16 + 2 * 30);
        assert_eq!(after(100, 121), 16 + 2 * 30, "a pause in the caller lowers nothing");
    }
}
