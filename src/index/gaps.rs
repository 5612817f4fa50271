//! Which part of an index holds only for some replicas.
//!
//! A *gap* is offsets that had no record when they were indexed. Each replica of a partition is
//! compacted separately, so another replica may still have records there. Where there was no gap,
//! the index has seen every record that any replica can have.

use std::ops::Range;

use crate::bounds::Bounds;

/// A file names at most this many replicas. It forgets the one that it has known longest.
const MAX_REPLICAS: usize = 16;

/// Which copy of a partition was read: a broker's id, or a negative number that is derived from the
/// path of a partition's directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReplicaId(pub(super) i32);

/// The gaps of one index file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Gaps {
    /// A range that holds all of them. It starts and ends between batches.
    pub(super) offsets: Range<i64>,
    /// The replicas whose records in that range are all indexed.
    pub(super) replicas: Vec<ReplicaId>,
}

impl ReplicaId {
    /// The replica that reported a partition's bounds (its start and end offsets).
    pub(super) fn of(bounds: Bounds) -> Self {
        // `directory` is a checksum of the path. The sign bit keeps it apart from brokers' ids.
        Self(bounds.leader.unwrap_or(bounds.directory.cast_signed() | i32::MIN))
    }
}

impl Gaps {
    /// The gaps of two ranges of offsets together.
    pub(super) fn join(lower: Option<Self>, higher: Option<Self>) -> Option<Self> {
        lower.into_iter().chain(higher).reduce(|mut lower, higher| {
            lower.offsets.end = lower.offsets.end.max(higher.offsets.end);
            lower.replicas.retain(|replica| higher.replicas.contains(replica));
            lower
        })
    }

    /// The gaps at or above `start`, if there may be any.
    pub(super) fn starting_at(self, start: i64) -> Option<Self> {
        let offsets = self.offsets.start.max(start)..self.offsets.end;
        (!offsets.is_empty()).then_some(Self { offsets, ..self })
    }

    /// Notes that this replica's records in the gaps have been indexed too.
    pub(super) fn add_replica(&mut self, replica: ReplicaId) {
        self.replicas.drain(..(self.replicas.len() + 1).saturating_sub(MAX_REPLICAS));
        self.replicas.push(replica);
    }
}
