//! Queries that the library makes of a caller's, for a question that takes several scans.

#[cfg(any(feature = "aggregate", feature = "cluster", feature = "transactions"))]
use std::ops::Range;

use super::{Direction, Query};
use crate::checkpoint::Checkpoint;

impl Query {
    /// Every record forward, with the other's limits on bytes, memory and threads.
    #[cfg(any(feature = "aggregate", feature = "transactions"))]
    pub(crate) fn tuned_as(other: &Self) -> Self {
        let Self { max_bytes, max_batch_size, fetch_size, memory, threads, .. } = *other;
        Self { max_bytes, max_batch_size, fetch_size, memory, threads, ..Self::forward() }
    }

    /// The same records, with no word of where they lie or how many are wanted.
    pub(crate) fn anywhere(self, direction: Direction) -> Self {
        let (partitions, start, end, limit, limit_per_partition) = Default::default();
        let checkpoint = Ok(Checkpoint::default());
        Self { direction, partitions, start, end, checkpoint, limit, limit_per_partition, ..self }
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
