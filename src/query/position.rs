//! Where a range of offsets starts or ends.

use std::collections::BTreeMap;

/// A place in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Position {
    /// The start of the log.
    Earliest,
    /// The end of the log when the scan starts, at the scan's isolation level.
    Latest,
    /// This offset. One outside the log is moved to its nearer end, and the
    /// [`Summary`](crate::Summary) says so.
    Offset(i64),
}

/// One end of the range of offsets.
#[derive(Clone, Debug, Default)]
pub(super) struct Edge {
    pub(super) everywhere: Option<Position>,
    pub(super) by_partition: BTreeMap<i32, Position>,
}

impl Edge {
    pub(super) fn position(&self, partition: Option<i32>) -> Option<Position> {
        let own = partition.and_then(|partition| self.by_partition.get(&partition));
        own.copied().or(self.everywhere)
    }

    pub(super) fn offset(&self, partition: Option<i32>) -> Option<i64> {
        match self.position(partition)? {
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
