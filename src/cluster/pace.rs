//! How many requests a scan keeps under way, and of what size.

use std::time::Duration;

use crate::engine::Read;
use crate::limits::{DEEP_FETCH_BYTES, FAR_IN_FLIGHT_BYTES, IN_FLIGHT_BYTES, MIB, SEEK_BYTES};

/// A cluster is near if a round trip takes less than this.
const NEAR: Duration = Duration::from_millis(5);

/// With its framing, the reply still fits in two huge pages.
const REQUEST_BYTES: usize = 2 * DEEP_FETCH_BYTES;

/// Up to this much, a scan keeps to one connection a broker: opening another takes round trips.
const SHORT_SCAN_BYTES: usize = 12 * MIB;

pub(super) struct Pace {
    is_near: bool,
    planned_bytes: usize,
}

/// A broker serves one request at a time on a connection, so each of these takes its own.
pub(super) struct Requests {
    pub(super) per_broker: usize,
    pub(super) bytes_each: usize,
}

impl Pace {
    pub(super) fn new(round_trip: Duration) -> Self {
        Self { is_near: round_trip < NEAR, planned_bytes: 0 }
    }

    pub(super) fn in_flight_bytes(&self) -> usize {
        if self.is_near { IN_FLIGHT_BYTES } else { FAR_IN_FLIGHT_BYTES }
    }

    pub(super) fn count(&mut self, read: &Read) {
        // From afar, the broker's work is nothing beside a round trip.
        let seek = if self.is_near { SEEK_BYTES } else { 0 };
        self.planned_bytes = self.planned_bytes.saturating_add(read.expected_bytes + seek);
    }

    pub(super) fn is_short(&self) -> bool {
        self.planned_bytes <= SHORT_SCAN_BYTES
    }

    /// For these reads, which have one leader.
    pub(super) fn requests<'a>(&self, reads: impl Iterator<Item = &'a Read> + Clone) -> Requests {
        if self.is_short() && !reads.clone().any(Read::is_live) {
            return Requests { per_broker: 1, bytes_each: usize::MAX };
        }
        // Until the pipeline has filled, a little over half each, so that one reply is sifted while
        // the next is being read. From then on they are whole, and leave no buffer half empty.
        let bytes_each = match self.planned_bytes <= 2 * self.in_flight_bytes() {
            true => reads.map(|read| read.expected_bytes).sum::<usize>() / 16 * 9,
            false => REQUEST_BYTES,
        };
        Requests {
            per_broker: self.in_flight_bytes() / REQUEST_BYTES,
            bytes_each: bytes_each.clamp(MIB, REQUEST_BYTES),
        }
    }
}
