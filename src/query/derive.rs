//! Queries that the library makes of a caller's, for a question that takes several scans.

#[cfg(any(feature = "aggregate", feature = "cluster", feature = "transactions"))]
use std::ops::Range;

use super::{Direction, Query, QueryRole};
use crate::checkpoint::Checkpoint;

impl Query {
    /// Every record forward, with the other's limits on bytes, memory and threads.
    #[cfg(any(feature = "aggregate", feature = "transactions"))]
    pub(crate) fn tuned_as(other: &Self) -> Self {
        let Self { max_bytes, max_batch_size, fetch_size, memory, threads, .. } = *other;
        Self { max_bytes, max_batch_size, fetch_size, memory, threads, ..Self::forward() }
    }

    /// The same records, where the doubts are for whoever asks to judge.
    pub(crate) fn keeping_doubts(self) -> Self {
        Self { lateness_ms: self.cut_time().and(self.lateness_ms), ..self }.lenient()
    }

    /// The same records, with no word of where they lie or how many are wanted.
    pub(crate) fn anywhere(self, direction: Direction) -> Self {
        let (partitions, start, end, limit, limit_per_partition) = Default::default();
        let checkpoint = Checkpoint::default();
        let role = QueryRole::ByOffset;
        Self {
            direction,
            partitions,
            start,
            end,
            checkpoint,
            limit,
            limit_per_partition,
            role,
            ..self
        }
    }

    /// The same records, forward in just these partitions and offsets.
    #[cfg(any(feature = "aggregate", feature = "cluster", feature = "transactions"))]
    pub(crate) fn within(self, ranges: impl Iterator<Item = (i32, Range<i64>)>) -> Self {
        let nowhere = self.anywhere(Direction::Forward).partitions([]);
        ranges.fold(nowhere, |query, (partition, Range { start, end })| {
            query.partitions([partition]).start_in(partition, start).end_in(partition, end)
        })
    }
}

#[cfg(feature = "aggregate")]
impl Query {
    /// The scan that collects a table's records. Going backward, it meets each key's latest first.
    pub(crate) fn collecting_table(&self) -> Self {
        let mut query = self.clone().keeping_doubts();
        // Only a test of the key is the same for all versions. Decoded keys may have several spellings.
        query.filters.retain(|filter| filter.is_on_key && self.naming.is_none());
        (query.limit, query.limit_per_partition) = (None, None);
        Self { direction: Direction::Backward, role: QueryRole::Table, is_table: false, ..query }
    }

    /// The scan of the records that were collected, which are all in range.
    pub(crate) fn reading_table(&self) -> Self {
        let mut query = self.clone().anywhere(Direction::Forward).end(super::Position::Latest);
        (query.limit, query.limit_per_partition) = (self.limit, self.limit_per_partition);
        #[cfg(feature = "index")]
        query.index.take();
        Self { since: None, until: None, max_bytes: None, is_table: false, ..query }
    }
}
