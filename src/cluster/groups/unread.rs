//! Reading the records that a group has not.

use std::collections::BTreeSet;

use crate::doubt::{Doubt, DoubtKind};
use crate::engine::sink::Reducer;
use crate::error::{ErrorKind, Result};
use crate::group::{CommitState, Group, GroupPosition, GroupQuery};
use crate::query::Query;
use crate::source::Source;
use crate::summary::Summary;

/// Finds and counts them, as far as the query asks.
pub(super) async fn read(group: &mut Group, source: &Source, query: &GroupQuery) -> Result<()> {
    for positions in group.positions.chunk_by_mut(|a, b| a.topic == b.topic) {
        let mut doubts = Vec::new();
        if let Some(finding) = &query.finding {
            match find(positions, source, finding).await {
                Err(error) if error.kind() == ErrorKind::Authorization => group.faults.push(error),
                outcome => doubts = outcome?,
            }
        }
        if let Some(counting) = &query.counting {
            doubts = count(positions, source, counting).await?;
        }
        group.doubts.extend(doubts);
    }
    Ok(())
}

async fn find(
    positions: &mut [GroupPosition],
    source: &Source,
    query: &Query,
) -> Result<Vec<Doubt>> {
    let Some(query) = past(positions, query) else { return Ok(Vec::new()) };
    let mut scan =
        source.scan(Ok(BTreeSet::from([positions[0].topic.clone()])), query.limit_per_partition(1));
    while let Some(record) = scan.try_next().await? {
        in_partition(positions, record.partition()).oldest_unread =
            Some((record.offset(), record.timestamp()));
    }
    let summary = scan.summary();
    move_starts(positions, &summary);
    // Where the oldest was found, nothing that is hidden could be older.
    let is_open = |doubt: &Doubt| in_partition(positions, doubt.partition).oldest_unread.is_none();
    Ok(doubts(&summary).filter(is_open).collect())
}

async fn count(
    positions: &mut [GroupPosition],
    source: &Source,
    query: &Query,
) -> Result<Vec<Doubt>> {
    for position in positions.iter_mut() {
        let has_count = !matches!(position.state(), CommitState::PastEnd | CommitState::NoLog);
        position.unread_records = has_count.then_some(0);
    }
    let Some(query) = past(positions, query) else { return Ok(Vec::new()) };
    let reducer = Reducer::new(|| (0, 0), |tally, record| *tally = (record.partition, tally.1 + 1));
    let mut fold = source.fold(Ok(BTreeSet::from([positions[0].topic.clone()])), query, reducer);
    while let Some((partition, records)) = fold.try_next().await? {
        *in_partition(positions, partition).unread_records.get_or_insert(0) += records;
    }
    let summary = fold.summary();
    move_starts(positions, &summary);
    Ok(doubts(&summary).collect())
}

/// Retention may have passed a commit since the bounds were asked for.
fn move_starts(positions: &mut [GroupPosition], summary: &Summary) {
    for part in summary.partitions() {
        if let Some(bounds) = &mut in_partition(positions, part.partition).bounds {
            bounds.start = part.log_start.clamp(bounds.start, bounds.end);
            bounds.stable_end = bounds.stable_end.max(bounds.start);
        }
    }
}

/// Of what retention took, the position's state tells.
fn doubts(summary: &Summary) -> impl Iterator<Item = Doubt> {
    summary.doubts().filter(|doubt| doubt.kind() != DoubtKind::Overtaken)
}

/// The query for the offsets from one topic's commits to the ends that were seen, if there are any.
fn past(positions: &[GroupPosition], query: &Query) -> Option<Query> {
    let ranges = positions.iter().filter_map(|it| {
        let bounds = it.bounds?;
        Some((it.partition, it.committed.unwrap_or(0).max(bounds.start)..bounds.end))
    });
    let mut ranges = ranges.filter(|(_, range)| !range.is_empty()).peekable();
    // The doubts go to the group, so that one of them does not keep every row from being given.
    ranges.peek().is_some().then(|| query.clone().within(ranges).reporting_doubts())
}

fn in_partition(positions: &mut [GroupPosition], partition: i32) -> &mut GroupPosition {
    let at = positions.binary_search_by_key(&partition, |position| position.partition);
    &mut positions[at.expect("only their partitions are read")]
}
