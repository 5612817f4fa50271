//! The memory that a scan's reads and waiting matches may take, and the bytes that it may read.

use crate::limits::{IN_FLIGHT_BYTES, WAITING_BYTES, WAITING_BYTES_PER_PARTITION};
use crate::query::Query;

pub(super) struct Budget {
    pub(super) memory: usize,
    max_bytes: usize,
    /// What the server can make use of, if the memory allows.
    pub(super) most_in_flight: usize,
    /// The chunks that are being sifted, and what is expected of the reads under way.
    pub(super) in_flight: usize,
    pub(super) bytes_read: usize,
    /// How many partitions have matches waiting, or may soon.
    pub(super) holders: usize,
}

impl Budget {
    pub(super) fn new(query: &Query) -> Self {
        let max_bytes =
            query.max_bytes.and_then(|it| it.saturating_sub(query.spent_bytes).try_into().ok());
        Self {
            memory: query.memory,
            max_bytes: max_bytes.unwrap_or(usize::MAX),
            most_in_flight: IN_FLIGHT_BYTES,
            in_flight: 0,
            bytes_read: 0,
            holders: 0,
        }
    }

    /// Enters a chunk in place of what was expected of its read.
    pub(super) fn receive(&mut self, expected_bytes: usize, size: usize) {
        self.in_flight = self.in_flight - expected_bytes + size;
        self.bytes_read += size;
    }

    /// The weight of waiting matches at which a partition stops reading. Its last read may add as
    /// much again.
    pub(super) fn share(&self) -> usize {
        let holders = self.holders.max(1);
        (WAITING_BYTES / holders).max(WAITING_BYTES_PER_PARTITION).min(self.memory / 4 / holders)
    }

    pub(super) fn in_flight_room(&self) -> usize {
        self.most_in_flight.min(self.memory.div_ceil(2))
    }

    /// The most that a read may ask for if every partition's does.
    pub(super) fn even_read(&self, partitions: usize) -> usize {
        self.memory / 2 / partitions
    }

    /// Waiting for this much room makes for fewer, larger requests.
    pub(super) fn helping(&self) -> usize {
        self.in_flight_room().min(IN_FLIGHT_BYTES) / 4
    }

    /// What is left of the query's `max_bytes`.
    pub(super) fn allowance(&self) -> usize {
        self.max_bytes.saturating_sub(self.bytes_read)
    }
}
