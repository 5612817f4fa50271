//! Where a range of offsets starts or ends.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A place in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Position {
    /// The start of the log.
    Earliest,
    /// The end of the log when the scan starts, at the scan's isolation level.
    Latest,
    /// This offset. If it is outside the log, the start or the end of the log is used, whichever is
    /// nearer, and the [`Summary`](crate::Summary) says so.
    Offset(i64),
}

/// The start or the end of a query's offsets, with its overrides for single partitions.
#[derive(Clone, Debug, Default)]
pub(super) struct RangeEnd {
    pub(super) everywhere: Option<Position>,
    pub(super) by_partition: PositionOverrides,
    pub(super) by_topic: BTreeMap<Arc<str>, PositionOverrides>,
}

type PositionOverrides = BTreeMap<i32, Position>;

impl RangeEnd {
    pub(super) fn is_set(&self) -> bool {
        self.everywhere.is_some() || !self.by_partition.is_empty() || !self.by_topic.is_empty()
    }

    pub(super) fn position(&self, topic: &str, partition: i32) -> Option<Position> {
        let own = self.overrides(topic).find_map(|positions| positions.get(&partition));
        own.copied().or(self.everywhere)
    }

    /// The overrides that apply to a topic: first those for that topic, and then those for all
    /// topics.
    pub(super) fn overrides(&self, topic: &str) -> impl Iterator<Item = &PositionOverrides> {
        self.by_topic.get(topic).into_iter().chain([&self.by_partition])
    }

    /// The position's offset, if it is given as one. This ignores the overrides for single topics,
    /// and with no partition, it ignores all overrides.
    pub(super) fn offset(&self, partition: Option<i32>) -> Option<i64> {
        let own = partition.and_then(|partition| self.by_partition.get(&partition));
        match own.copied().or(self.everywhere)? {
            Position::Offset(offset) => Some(offset),
            Position::Earliest | Position::Latest => None,
        }
    }
}

impl From<i64> for Position {
    fn from(offset: i64) -> Self {
        Self::Offset(offset)
    }
}
