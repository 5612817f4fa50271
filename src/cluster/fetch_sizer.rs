//! Choosing how many Fetch requests a scan keeps in flight, and how large they are.
//!
//! A short scan sends each broker one request at a time. A longer scan sends several, each on its
//! own connection, and more still if the cluster is far away, to hide the latency.
//!
//! A read asks for a range of offsets in one partition, and a request carries one or more reads.

use std::time::Duration;

use crate::engine::Read;
use crate::limits::{DEEP_FETCH_BYTES, FAR_IN_FLIGHT_BYTES, IN_FLIGHT_BYTES, MIB, SEEK_BYTES};

/// A cluster counts as near if a round trip takes less than this.
const NEAR_ROUND_TRIP: Duration = Duration::from_millis(5);

/// The size of a long scan's requests. With its framing, such a reply still fits in two huge pages.
const REQUEST_BYTES: usize = 2 * DEEP_FETCH_BYTES;

/// A scan whose reads so far cost no more than this uses one connection to each broker, since
/// opening another takes round trips.
const SHORT_SCAN_BYTES: usize = 12 * MIB;

/// Sizes one scan's Fetch requests by the cluster's latency and by how much the scan has read.
pub(super) struct FetchSizer {
    is_near: bool,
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
        Self { is_near: round_trip < NEAR_ROUND_TRIP, planned_bytes: 0 }
    }

    /// How many bytes of reads it is worth having in flight.
    pub(super) fn in_flight_bytes(&self) -> usize {
        if self.is_near { IN_FLIGHT_BYTES } else { FAR_IN_FLIGHT_BYTES }
    }

    /// Adds the cost of a new read: its expected bytes, and the broker's work to find its first
    /// offset, expressed in bytes.
    pub(super) fn add_read(&mut self, read: &Read) {
        // For a distant cluster, the broker's work to find an offset is nothing beside a round
        // trip.
        let seek_cost = if self.is_near { SEEK_BYTES } else { 0 };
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
        let bytes_per_request = if self.planned_bytes <= 2 * self.in_flight_bytes() {
            reads.map(|read| read.expected_bytes).sum::<usize>() / 16 * 9
        } else {
            REQUEST_BYTES
        };
        FetchLimits {
            max_requests: self.in_flight_bytes() / REQUEST_BYTES,
            bytes_per_request: bytes_per_request.clamp(MIB, REQUEST_BYTES),
        }
    }
}
