//! Detecting where a partition's timestamps have moved well past a query's `until`.
//!
//! Kafka cannot bound timestamps from above, so any later offset could still match `until`. But
//! after a *late run*, which is [`UNTIL_RUN_RECORDS`] records in a row that are all well past
//! `until`, another match is unlikely. Depending on the query, the rest of the partition is then
//! left out or read last.

use std::ops::Range;

use super::batch_header::{BatchOffsets, is_wholly_before};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::limits::UNTIL_RUN_RECORDS;

/// The consecutive late records that end with the last record seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct LateRun {
    /// A record is late if its timestamp is at or after this.
    time: i64,
    /// The offset of the run's first record. It has no meaning while `length` is 0.
    pub(super) first_offset: i64,
    length: u32,
}

impl LateRun {
    pub(super) fn new(time: i64) -> Self {
        Self { time, first_offset: 0, length: 0 }
    }

    /// Whether the run is long enough to count.
    pub(super) fn is_complete(&self) -> bool {
        self.length >= UNTIL_RUN_RECORDS
    }

    /// Counts those records of `batch` that lie in `range`. The caller must pass batches in offset
    /// order, without control batches or hidden aborted ones. Counting stops once the run is
    /// complete.
    pub(super) fn extend(
        &mut self,
        batch: Batch<'_>,
        range: &Range<i64>,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        if batch.record_count() != Some(0) && is_wholly_before(batch, self.time) {
            self.length = 0;
            return Ok(());
        }
        for record in decoder.records(batch)? {
            let record = record?;
            if self.is_complete()
                || BatchOffsets::of(batch).offset_within(record.offset(), range).is_none()
            {
                continue;
            }
            if self.length == 0 {
                self.first_offset = record.offset();
            }
            let is_late = record.timestamp().is_some_and(|time| time >= self.time);
            self.length = if is_late { self.length + 1 } else { 0 };
        }
        Ok(())
    }
}
