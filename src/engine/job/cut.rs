//! The run of late records that ends a partition, for a query with `until`.

use std::ops::Range;

use super::{Span, is_wholly_before};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::limits::UNTIL_RUN_RECORDS;

/// The records in a row, up to the last one seen, that are stamped at or after a time.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct Run {
    time: i64,
    pub(in crate::engine) first_offset: i64,
    length: u32,
}

impl Run {
    pub(in crate::engine) fn new(time: i64) -> Self {
        Self { time, first_offset: 0, length: 0 }
    }

    pub(in crate::engine) fn is_whole(&self) -> bool {
        self.length >= UNTIL_RUN_RECORDS
    }

    /// Counts the next visible batch, as far as the record that makes the run whole.
    pub(in crate::engine) fn extend(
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
            if self.is_whole() || Span::of(batch).place(record.offset(), range).is_none() {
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
