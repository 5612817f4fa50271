//! Scanning a group's unread records, which lie between its commits and the partitions' ends.
//!
//! A position is a group's commit and the log's bounds in one partition. Each scan covers one
//! topic, and returns its doubts: the reasons why it may have missed records.

use std::collections::BTreeSet;

use crate::doubt::{Doubt, DoubtKind};
use crate::engine::sink::Reducer;
use crate::error::{ErrorKind, Result};
use crate::group::{CommitState, Group, GroupPosition, GroupQuery};
use crate::query::Query;
use crate::source::Source;
use crate::summary::Summary;

/// Finds each position's oldest unread record and counts its unread records, if `query` asks to.
pub(super) async fn scan(group: &mut Group, source: &Source, query: &GroupQuery) -> Result<()> {
    for positions in group.positions.chunk_by_mut(|a, b| a.topic == b.topic) {
        let mut doubts = Vec::new();
        if let Some(find_query) = &query.find_query {
            match find_oldest(positions, source, find_query).await {
                Err(error) if error.kind() == ErrorKind::Authorization => group.faults.push(error),
                outcome => doubts = outcome?,
            }
        }
        if let Some(count_query) = &query.count_query {
            // The count reads all the offsets that `find_oldest` did, so its doubts replace those.
            doubts = count_records(positions, source, count_query).await?;
        }
        group.doubts.extend(doubts);
    }
    Ok(())
}

/// Sets the oldest unread record of each of one topic's positions.
async fn find_oldest(
    positions: &mut [GroupPosition],
    source: &Source,
    query: &Query,
) -> Result<Vec<Doubt>> {
    let Some(query) = unread_query(positions, query) else { return Ok(Vec::new()) };
    let mut scan =
        source.scan(Ok(BTreeSet::from([positions[0].topic.clone()])), query.limit_per_partition(1));
    while let Some(record) = scan.try_next().await? {
        let position = position_mut(positions, record.partition());
        position.oldest_unread_offset = Some(record.offset());
        position.oldest_unread_timestamp = record.timestamp();
    }
    let summary = scan.summary();
    update_log_starts(positions, &summary);
    // In a partition where a record was found, no record that the scan missed could be older.
    let is_unresolved =
        |doubt: &Doubt| position_mut(positions, doubt.partition).oldest_unread_offset.is_none();
    Ok(doubts_to_report(&summary).filter(is_unresolved).collect())
}

/// A count of some of one partition's records. The fold may return several for a partition.
#[derive(Default)]
struct PartitionCount {
    partition: i32,
    records: u64,
}

/// Sets the number of unread records of each of one topic's positions.
async fn count_records(
    positions: &mut [GroupPosition],
    source: &Source,
    query: &Query,
) -> Result<Vec<Doubt>> {
    for position in positions.iter_mut() {
        let has_count = !matches!(position.state(), CommitState::PastEnd | CommitState::NoLog);
        position.unread_records = has_count.then_some(0);
    }
    let Some(query) = unread_query(positions, query) else { return Ok(Vec::new()) };
    let reducer = Reducer::new(PartitionCount::default, |count, record| {
        count.partition = record.partition;
        count.records += 1;
    });
    let mut fold = source.fold(Ok(BTreeSet::from([positions[0].topic.clone()])), query, reducer);
    while let Some(PartitionCount { partition, records }) = fold.try_next().await? {
        *position_mut(positions, partition).unread_records.get_or_insert(0) += records;
    }
    let summary = fold.summary();
    update_log_starts(positions, &summary);
    Ok(doubts_to_report(&summary).collect())
}

/// Raises each position's log start to the one that the scan saw, since retention may have passed
/// a commit after the bounds were fetched.
fn update_log_starts(positions: &mut [GroupPosition], summary: &Summary) {
    for partition_summary in summary.partitions() {
        if let Some(bounds) = &mut position_mut(positions, partition_summary.partition).bounds {
            bounds.start = partition_summary.log_start.clamp(bounds.start, bounds.end);
            bounds.stable_end = bounds.stable_end.max(bounds.start);
        }
    }
}

/// The scan's doubts, except those about retention, which a position's [`CommitState`] shows.
fn doubts_to_report(summary: &Summary) -> impl Iterator<Item = Doubt> {
    summary.doubts().filter(|doubt| doubt.kind() != DoubtKind::Overtaken)
}

/// Restricts `query` to the offsets from each position's commit to its partition's end. With no
/// commit, or one below the log's start, the range begins at the log's start. Returns `None` if all
/// those ranges are empty.
fn unread_query(positions: &[GroupPosition], query: &Query) -> Option<Query> {
    let ranges = positions.iter().filter_map(|position| {
        let bounds = position.bounds?;
        Some((position.partition, position.committed.unwrap_or(0).max(bounds.start)..bounds.end))
    });
    let mut ranges = ranges.filter(|(_, range)| !range.is_empty()).peekable();
    // A doubt is stored in the group and does not fail the scan, so every group is still returned.
    ranges.peek().is_some().then(|| query.clone().within(ranges).reporting_doubts())
}

fn position_mut(positions: &mut [GroupPosition], partition: i32) -> &mut GroupPosition {
    let index = positions.binary_search_by_key(&partition, |position| position.partition);
    &mut positions[index.expect("the scan reads only the partitions of these positions")]
}
