//! A consumer group's committed offset and lag in one partition.

use std::sync::Arc;

use super::member::Member;
use crate::bounds::Bounds;
use crate::query::Position;

/// The progress of a [`Group`](super::Group) in one partition.
#[derive(Clone, Debug)]
pub struct GroupPosition {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) committed: Option<i64>,
    /// Whether the topic has this partition, with a leader or not.
    pub(crate) exists: bool,
    pub(crate) bounds: Option<Bounds>,
    pub(crate) member: Option<Arc<Member>>,
    pub(crate) oldest_unread_offset: Option<i64>,
    pub(crate) oldest_unread_timestamp: Option<i64>,
    pub(crate) unread_records: Option<u64>,
}

/// Where a committed offset lies, relative to its partition's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CommitState {
    /// The commit is between the log's start and its end, inclusive, so the position has a lag.
    InLog,
    /// The group has no commit in the partition.
    NoCommit,
    /// The commit is below the log's start: records were deleted before the group read them.
    BelowStart,
    /// The commit is past the log's end: the log has been truncated or created again, or the commit
    /// is wrong.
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

    /// Where the commit lies, relative to the partition's [bounds](Self::bounds).
    pub fn state(&self) -> CommitState {
        match (self.committed, self.bounds) {
            (_, None) => CommitState::NoLog,
            (None, _) => CommitState::NoCommit,
            (Some(offset), Some(bounds)) if offset < bounds.start => CommitState::BelowStart,
            (Some(offset), Some(bounds)) if offset > bounds.end => CommitState::PastEnd,
            _ => CommitState::InLog,
        }
    }

    /// The number of offsets from the commit to the end, if the commit is
    /// [in the log](CommitState::InLog). Transaction markers, aborted records and offsets that
    /// compaction has emptied count too.
    pub fn lag(&self) -> Option<u64> {
        let lag = self.bounds?.end.abs_diff(self.committed?);
        (self.state() == CommitState::InLog).then_some(lag)
    }

    /// The member that the partition is assigned to.
    pub fn member(&self) -> Option<&Member> {
        self.member.as_deref()
    }

    /// The offset of the first unread record, if the query
    /// [asked for it](super::GroupQuery::find_unread) and there is one.
    pub fn oldest_unread_offset(&self) -> Option<i64> {
        self.oldest_unread_offset
    }

    /// The timestamp of the first unread record, in milliseconds since the epoch.
    pub fn oldest_unread_timestamp(&self) -> Option<i64> {
        self.oldest_unread_timestamp
    }

    /// The number of unread records that match the query, if they were
    /// [counted](super::GroupQuery::count_unread). With no commit, or a commit below the log's
    /// start, the whole log is counted. With a commit past the end, or with [no
    /// log](CommitState::NoLog), this is `None`.
    pub fn unread_records(&self) -> Option<u64> {
        self.unread_records
    }

    /// Where the group would resume reading: at its commit, or with none, at the log's start.
    pub fn position(&self) -> Position {
        self.committed.map_or(Position::Earliest, Position::Offset)
    }
}
