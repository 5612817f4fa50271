//! Where a group stands in one partition.

use std::sync::Arc;

use super::Member;
use crate::bounds::Bounds;
use crate::query::Position;

/// Where a [`Group`](super::Group) stands in one partition.
#[derive(Clone, Debug)]
pub struct GroupPosition {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) committed: Option<i64>,
    /// Whether the topic has this partition, with a leader or not.
    pub(crate) exists: bool,
    pub(crate) bounds: Option<Bounds>,
    pub(crate) member: Option<Arc<Member>>,
    /// Its offset and its timestamp.
    pub(crate) oldest_unread: Option<(i64, Option<i64>)>,
    pub(crate) unread_records: Option<u64>,
}

/// How a commit lies to its partition's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CommitState {
    /// From the start to the end, so that there is a lag.
    InLog,
    /// The group has no commit there.
    NoCommit,
    /// Records were deleted before the group read them.
    BelowStart,
    /// The log has been truncated or made again, or the commit is wrong.
    PastEnd,
    /// The partition has no leader, or is gone.
    NoLog,
}

impl GroupPosition {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The offset that the group would read next, if it has committed one.
    pub fn committed(&self) -> Option<i64> {
        self.committed
    }

    /// Where the partition started and ended, just after the commit was read.
    pub fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    /// How the commit lies to those bounds.
    pub fn state(&self) -> CommitState {
        match (self.committed, self.bounds) {
            (_, None) => CommitState::NoLog,
            (None, _) => CommitState::NoCommit,
            (Some(offset), Some(bounds)) if offset < bounds.start => CommitState::BelowStart,
            (Some(offset), Some(bounds)) if offset > bounds.end => CommitState::PastEnd,
            _ => CommitState::InLog,
        }
    }

    /// The offsets from the commit to the end, if it is [in the log](CommitState::InLog). Markers,
    /// aborted records and compaction's gaps count too.
    pub fn lag(&self) -> Option<u64> {
        let lag = self.bounds?.end.abs_diff(self.committed?);
        (self.state() == CommitState::InLog).then_some(lag)
    }

    /// The member that the partition is assigned to.
    pub fn member(&self) -> Option<&Member> {
        self.member.as_deref()
    }

    /// The offset of the first unread record, if that was
    /// [sought](super::GroupQuery::find_unread) and there is one.
    pub fn oldest_unread_offset(&self) -> Option<i64> {
        Some(self.oldest_unread?.0)
    }

    /// That record's timestamp, in milliseconds since the epoch.
    pub fn oldest_unread_timestamp(&self) -> Option<i64> {
        self.oldest_unread?.1
    }

    /// The lag in real records, if they were [counted](super::GroupQuery::count_unread). With no
    /// commit or one below the start, that is all that the log holds; past the end, it is `None`.
    pub fn unread_records(&self) -> Option<u64> {
        self.unread_records
    }

    /// Where the group would go on. With no commit, that is taken to be the start.
    pub fn position(&self) -> Position {
        self.committed.map_or(Position::Earliest, Position::Offset)
    }
}
