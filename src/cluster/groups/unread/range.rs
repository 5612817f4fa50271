//! The offsets that one consumer group has not read in one partition.

use std::ops::Range;

use crate::doubt::{Doubt, DoubtKind};
use crate::error::Error;
use crate::group::GroupPosition;
use crate::query::Query;
use crate::summary::{PartitionSummary, Summary};

/// A group's position in one partition, with what scans of its unread offsets have found.
///
/// Lists of these are sorted by group, topic and partition.
pub(super) struct UnreadRange<'a> {
    /// The group's index in the list of groups.
    pub(super) group: usize,
    pub(super) position: &'a mut GroupPosition,
    /// Whether the current search or count has its result for this range.
    pub(super) is_done: bool,
    /// The reasons why a scan may have missed records.
    pub(super) doubts: Vec<Doubt>,
    /// Why the topic could not be read. At most one of a group's ranges in a topic has this.
    pub(super) fault: Option<Error>,
}

impl<'a> UnreadRange<'a> {
    pub(super) fn new(group: usize, position: &'a mut GroupPosition) -> Self {
        Self { group, position, is_done: false, doubts: Vec::new(), fault: None }
    }

    /// The topic's name and the partition's number.
    pub(super) fn name(&self) -> (&str, i32) {
        (&self.position.topic, self.position.partition)
    }

    pub(super) fn has_same_group_and_topic(&self, other: &Self) -> bool {
        self.group == other.group && self.position.topic == other.position.topic
    }

    /// The offsets from the commit to the partition's end. With no commit, or one below the log's
    /// start, they begin at the log's start. Returns `None` if there are none, or if the range [is
    /// done](Self::is_done).
    pub(super) fn offsets_to_scan(&self) -> Option<Range<i64>> {
        let bounds = self.position.bounds?;
        let offsets = self.position.committed.unwrap_or(0).max(bounds.start)..bounds.end;
        (!self.is_done && !offsets.is_empty()).then_some(offsets)
    }

    /// This partition's part of a scan's summary. It is `None` if the query's partitioner kept the
    /// scan from the partition.
    pub(super) fn part_of<'s>(&self, summary: &'s Summary) -> Option<&'s PartitionSummary> {
        let parts = summary.partitions();
        let index = parts.binary_search_by(|it| (it.topic(), it.partition()).cmp(&self.name()));
        Some(&parts[index.ok()?])
    }

    /// Takes the doubts and the log's start from the summary of a scan of this range.
    pub(super) fn apply_summary(&mut self, summary: &PartitionSummary) {
        // Retention may have passed the commit after the bounds were fetched. The position's state
        // then shows that, so it needs no doubt.
        if let Some(bounds) = &mut self.position.bounds {
            bounds.start = summary.log_start.clamp(bounds.start, bounds.end);
            bounds.stable_end = bounds.stable_end.max(bounds.start);
        }
        self.doubts = summary.doubts().filter(|it| it.kind() != DoubtKind::Overtaken).collect();
    }
}

/// Restricts `query` to these offsets, each of which comes after its topic and its partition.
pub(super) fn query_within<'a>(
    query: &Query,
    offsets: impl Iterator<Item = (&'a str, i32, Range<i64>)>,
) -> Query {
    // A doubt is stored in the group and does not fail the scan, so every group is still returned.
    query.clone().within_topics(offsets).reporting_doubts()
}
