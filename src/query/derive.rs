//! Queries that the library derives from a caller's.
//!
//! A *table* is the latest record of each key, as `latest_per_key` asks. A *doubt* is a reason why
//! an answer may lack records.

use std::collections::BTreeMap;
use std::ops::Range;

use super::builder::{Query, QueryRole};
use super::direction::Direction;
use super::position::{Position, RangeEnd};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FETCH_BYTES;

impl Query {
    /// A query for every record, forward, with `other`'s limits on bytes, memory and threads.
    pub(crate) fn tuned_as(other: &Self) -> Self {
        let Self { max_bytes, max_batch_size, fetch_size, memory, threads, .. } = *other;
        let cancel_flag = other.cancel_flag.clone();
        Self {
            max_bytes,
            cancel_flag,
            max_batch_size,
            fetch_size,
            memory,
            threads,
            ..Self::forward()
        }
    }

    /// Starts at the checkpoint, and at the log's start in the partitions that it does not name.
    pub(crate) fn start_only_at(self, checkpoint: &Checkpoint) -> Self {
        Self { start: RangeEnd::default(), since: None, ..self.resume(checkpoint) }
    }

    /// Only the latest record of the query's key.
    pub(crate) fn into_lookup(self) -> Result<Self> {
        if !self.has_keys() {
            let message =
                "a look-up needs Query::key, or a filter such as Filter::key or Filter::key_prefix";
            return Err(Error::new(ErrorKind::InvalidQuery, message));
        }
        Ok(Self {
            direction: Direction::Backward,
            limit: Some(1),
            limit_per_partition: None,
            limit_per_key: None,
            limit_per_key_in_partition: None,
            ..self
        })
    }

    /// Marks the query as one for a fold or an index build. See [`may_block`](Self::may_block).
    pub(crate) fn with_blocking_sink(self) -> Self {
        Self { has_blocking_sink: true, ..self }
    }

    /// The same records, but doubts go to the summary and do not fail the scan. A strict query
    /// ignores its lateness, so that is removed here too.
    pub(crate) fn reporting_doubts(self) -> Self {
        Self { lateness_ms: self.cut_time().and(self.lateness_ms), ..self }.lenient()
    }

    /// The same keys, filters and times, with no partitions, offsets or limits.
    pub(crate) fn without_range(self, direction: Direction) -> Self {
        Self {
            direction,
            partitions: None,
            partitions_by_topic: BTreeMap::new(),
            start: RangeEnd::default(),
            end: RangeEnd::default(),
            fixed_ends: None,
            kept_table: None,
            checkpoint: Checkpoint::default(),
            limit: None,
            limit_per_partition: None,
            role: QueryRole::ByOffset,
            ..self
        }
    }

    /// The same keys, filters and times, forward in just these partitions and offsets.
    pub(crate) fn within(self, ranges: impl Iterator<Item = (i32, Range<i64>)>) -> Self {
        let nowhere = self.without_range(Direction::Forward).partitions([]);
        ranges.fold(nowhere, |query, (partition, Range { start, end })| {
            query.partitions([partition]).start_in(partition, start).end_in(partition, end)
        })
    }

    /// Like [`within`](Self::within), for a scan of several topics. Each range comes after its
    /// topic and its partition.
    pub(crate) fn within_topics<'a>(
        self,
        ranges: impl Iterator<Item = (&'a str, i32, Range<i64>)>,
    ) -> Self {
        let nowhere = self.without_range(Direction::Forward).partitions([]);
        ranges.fold(nowhere, |query, (topic, partition, Range { start, end })| {
            query
                .partitions_in_topic(topic, [partition])
                .start_in_topic(topic, partition, start)
                .end_in_topic(topic, partition, end)
        })
    }

    /// The scan that collects a table's records. Going backward, it meets each key's latest first.
    pub(crate) fn collecting_table(&self) -> Self {
        let mut query = self.clone().reporting_doubts();
        // A filter can apply before a key's latest record is chosen only if all records of the key
        // get the same verdict. When keys are decoded, even a filter on the key may not ensure
        // that, since different bytes can decode to one key.
        query.filters.retain(|filter| filter.is_on_key && self.naming.is_none());
        Self {
            direction: Direction::Backward,
            role: QueryRole::Table,
            is_table: false,
            limit: None,
            limit_per_partition: None,
            ..query
        }
    }

    /// The scan of the records that were collected, which are all in range.
    pub(crate) fn reading_table(&self) -> Self {
        Self {
            limit: self.limit,
            limit_per_partition: self.limit_per_partition,
            index: None,
            since: None,
            until: None,
            max_bytes: None,
            // Starting a read of a table costs nothing, and a small one stays in the CPU's cache.
            fetch_size: self.fetch_size.or(Some(FETCH_BYTES / 2)),
            is_table: false,
            ..self.clone().without_range(Direction::Forward).end(Position::Latest)
        }
    }
}
