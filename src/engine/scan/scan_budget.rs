//! The limits on a scan's memory and on the bytes that it reads. All sizes are in bytes. Half of
//! the memory is for *chunks*, the bytes that reads return, while they are fetched and decoded. The
//! other half is for matches that wait to be delivered.

use crate::limits::{IN_FLIGHT_BYTES, WAITING_BYTES_PER_PARTITION};
use crate::query::{Query, QueryRole};

/// A scan's limits, and how much of them it has used.
pub(super) struct ScanBudget {
    /// The limit for reads and waiting matches together.
    pub(super) memory: usize,
    /// The most that this scan may read in total.
    max_bytes: usize,
    /// The most that is worth having in flight, if the memory allows it. As much again may wait to
    /// be delivered.
    pub(super) max_in_flight: usize,
    /// Whether the scan collects a table. Its jobs copy every record and its keys need much of the
    /// memory, so it reads less far ahead.
    is_for_table: bool,
    /// The expected size of the outstanding reads, plus the size of the chunks being decoded and
    /// of the sink's unfinished tasks.
    pub(super) in_flight: usize,
    pub(super) bytes_read: usize,
    /// The number of partitions that have matches waiting, or may soon have.
    pub(super) active_partitions: usize,
}

impl ScanBudget {
    pub(super) fn new(query: &Query) -> Self {
        let max_bytes =
            query.max_bytes.and_then(|it| it.saturating_sub(query.spent_bytes).try_into().ok());
        Self {
            memory: query.memory,
            max_bytes: max_bytes.unwrap_or(usize::MAX),
            max_in_flight: IN_FLIGHT_BYTES,
            is_for_table: query.role == QueryRole::Table,
            in_flight: 0,
            bytes_read: 0,
            active_partitions: 0,
        }
    }

    /// Replaces a read's expected size with the size of its chunk.
    pub(super) fn receive(&mut self, expected_bytes: usize, size: usize) {
        self.in_flight = self.in_flight - expected_bytes + size;
        self.bytes_read += size;
    }

    /// A partition stops reading once its waiting matches take this much memory. Its last read may
    /// add as much again, so all shares together get at most a quarter of the memory.
    pub(super) fn partition_share(&self) -> usize {
        let active_partitions = self.active_partitions.max(1);
        let all_shares = if self.is_for_table { IN_FLIGHT_BYTES } else { self.max_in_flight };
        (all_shares / active_partitions)
            .max(WAITING_BYTES_PER_PARTITION)
            .min(self.memory / 4 / active_partitions)
    }

    /// The limit on `in_flight`.
    pub(super) fn in_flight_limit(&self) -> usize {
        self.max_in_flight.min(self.memory.div_ceil(if self.is_for_table { 8 } else { 2 }))
    }

    /// The most that one read may ask for if each of `partitions` asks for as much.
    pub(super) fn fair_read_size(&self, partitions: usize) -> usize {
        self.memory / 2 / partitions
    }

    /// New reads are planned only when this much of the in-flight limit is free, which makes for
    /// fewer and larger requests.
    pub(super) fn min_free_to_plan(&self) -> usize {
        self.in_flight_limit().min(IN_FLIGHT_BYTES) / 4
    }

    /// What is left of the query's `max_bytes`.
    pub(super) fn bytes_left(&self) -> usize {
        self.max_bytes.saturating_sub(self.bytes_read)
    }
}
