//! The reference implementation of a query. It filters, orders and limits a log's records in the
//! simplest way, with no regard for cost.
//!
//! A *late run* is a thousand records in a row whose timestamps are well past the query's `until`.
//! If the query has a *lateness*, such a run ends the partition. A *table* query sees only each
//! key's latest record.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::num::NonZeroU32;
use std::ops::Range;

use super::ModelLog;
use super::encode::Rec;
use crate::query::{Direction, Filter, Position, Query, Verdict};
use crate::record::{ProducerInfo, RecordView, TimestampType};
use crate::summary::Summary;

/// A record's topic, partition and offset.
pub(crate) type RecordId = (&'static str, i32, i64);

/// The records that answer a query, in order. If the query has a custom order, that must be the
/// order by offset.
pub(crate) fn oracle(logs: &[ModelLog], query: &Query) -> Vec<RecordId> {
    if query.is_table {
        return oracle(logs, &table_as_plain_query(logs, query));
    }
    let mut seen = BTreeSet::new();
    let keys: Vec<_> = match &query.keys {
        Some(keys) => keys.iter().filter(|key| seen.insert(*key)).map(Some).collect(),
        None => vec![None],
    };
    let scopes = logs.chunk_by(|a, b| query.limit_per_key.is_none() || a.topic == b.topic);
    let merged = keys.into_iter().flat_map(|key| {
        scopes
            .clone()
            .flat_map(move |logs| merge(logs, query, key).take(limit_or_max(query.limit_per_key)))
    });
    let mut given = HashMap::new();
    let within_limit = |&(topic, partition, _): &RecordId| {
        *given.entry((topic, partition)).and_modify(|count| *count += 1).or_insert(1)
            <= limit_or_max(query.limit_per_partition)
    };
    merged.filter(within_limit).take(limit_or_max(query.limit)).collect()
}

/// Rewrites a table query as a plain query, with a filter that passes only each key's latest
/// record.
fn table_as_plain_query(logs: &[ModelLog], table: &Query) -> Query {
    let mut plain = table.clone();
    plain.is_table = false;
    let mut look_up = plain.clone();
    look_up.direction = Direction::Backward;
    look_up.filters = Vec::new();
    look_up.limit = None;
    look_up.limit_per_partition = None;
    let records = logs.iter().flat_map(|log| log.visible(table.isolation));
    let look_up = look_up.keys(records.filter_map(|it| it.key.as_ref())).limit_per_key(1);
    let latest = oracle(logs, &look_up);
    // A table never postpones late records, which `until` would make a plain query do.
    plain.until = None;
    plain.filter(Filter::judge(move |it| {
        Ok(latest.contains(&(it.topic(), it.partition(), it.offset())).into())
    }))
}

/// Merges the logs' matches for one key, or for any key if that is `None`.
fn merge<'a>(
    logs: &'a [ModelLog],
    query: &'a Query,
    key: Option<&[u8]>,
) -> impl Iterator<Item = RecordId> + use<'a> {
    let count = |topic| {
        NonZeroU32::new(logs.iter().filter(|log| log.topic == topic).count() as u32).unwrap()
    };
    let is_chosen = |log: &&ModelLog| {
        query.partitions.as_ref().is_none_or(|chosen| chosen.contains(&log.partition))
            && query
                .partitioner
                .is_none_or(|rule| rule.partition(key.unwrap(), count(log.topic)) == log.partition)
    };
    let mut queues: Vec<_> =
        logs.iter().filter(is_chosen).map(|log| (log, matches(log, query, key))).collect();
    // The records from a long run of late ones on are merged after all other records.
    let late_from = |log: &ModelLog| {
        let run = query.late_time().and_then(|time| late_run(log, query, time));
        run.map_or(i64::MAX, |run| run.start)
    };
    let late_from: HashMap<_, _> =
        logs.iter().map(|log| ((log.topic, log.partition), late_from(log))).collect();
    std::iter::from_fn(move || {
        let heads = queues.iter_mut().filter(|(_, queue)| !queue.is_empty());
        let rank = |(log, queue): &&mut (&ModelLog, VecDeque<&Rec>)| {
            (
                queue[0].offset >= late_from[&(log.topic, log.partition)],
                query.ranking.as_ref().map(|_| queue[0].offset),
                queue[0].timestamp,
                log.topic,
                log.partition,
            )
        };
        let (log, queue) = match query.direction {
            Direction::Backward => heads.max_by_key(rank)?,
            Direction::Forward => heads.min_by_key(rank)?,
        };
        Some((log.topic, log.partition, queue.pop_front()?.offset))
    })
}

/// One log's matches, in scan order.
fn matches<'a>(log: &'a ModelLog, query: &Query, key: Option<&[u8]>) -> VecDeque<&'a Rec> {
    let mut records = log.visible(query.isolation);
    let ending_run = ending_run(log, query).map_or(i64::MAX, |run| run.start);
    records.retain(|record| record.offset < ending_run);
    let offset = |position| match position {
        Position::Earliest => 0,
        Position::Latest => i64::MAX,
        Position::Offset(offset) => offset,
    };
    let range = query.start_of(log.topic, log.partition).map_or(0, offset)
        ..query.end_of(log.topic, log.partition).map_or(i64::MAX, offset);
    records.retain(|record| {
        range.contains(&record.offset)
            && key.is_none_or(|key| record.key.as_deref() == Some(key))
            && query.since.is_none_or(|since| record.timestamp != -1 && record.timestamp >= since)
            && query.until.is_none_or(|until| record.timestamp != -1 && record.timestamp < until)
            && query
                .filters
                .iter()
                .all(|filter| filter.test(&view(log, record)).unwrap() == Verdict::Pass)
    });
    if query.direction == Direction::Backward {
        records.reverse();
    }
    records.truncate(
        limit_or_max(query.limit_per_key_in_partition)
            .min(limit_or_max(query.ranking.as_ref().map(|_| 1))),
    );
    records.into()
}

/// The offsets of the run of late records that ends the partition, if the query has a lateness.
fn ending_run(log: &ModelLog, query: &Query) -> Option<Range<i64>> {
    late_run(log, query, query.cut_time()?)
}

/// The offsets of the first thousand records in a row whose timestamps are at or after `time`.
fn late_run(log: &ModelLog, query: &Query, time: i64) -> Option<Range<i64>> {
    let records = log.visible(query.isolation);
    let is_late = |record: &&Rec| record.timestamp != -1 && record.timestamp >= time;
    let run = records.chunk_by(|a, b| is_late(a) && is_late(b)).find(|run| run.len() >= 1000)?;
    Some(run[0].offset..run[999].offset + 1)
}

/// Panics unless a finished scan's summary has the right range for each partition, and the right
/// account of hidden and clamped offsets.
pub(super) fn check_summary(logs: &[ModelLog], query: &Query, summary: &Summary) {
    for part in summary.partitions() {
        let is_own =
            |log: &&ModelLog| (log.topic, log.partition) == (part.topic(), part.partition());
        let log = logs.iter().find(is_own).unwrap();
        let bounds = log.bounds();
        let visible_end = log.visible_end(query.isolation);
        let edges =
            [query.start_of(log.topic, log.partition), query.end_of(log.topic, log.partition)];
        let offset = |position, latest| match position {
            Position::Earliest => bounds.start,
            Position::Latest => latest,
            Position::Offset(offset) => offset.clamp(bounds.start, bounds.end),
        };
        let start = edges[0].map_or(bounds.start, |it| offset(it, visible_end));
        let asked_end = edges[1].map_or(bounds.end, |it| offset(it, bounds.end));
        let mut end = asked_end.min(visible_end).max(start);
        let mut hidden = (asked_end - visible_end.max(start)).max(0) as u64;
        let ending_run = ending_run(log, query).filter(|run| run.end <= end && start < end);
        // A range that `since` has emptied is not searched for late records.
        if let Some(run) = ending_run
            && (query.since.is_none() || part.until_cut.is_some())
        {
            end = run.start.max(start);
            hidden = 0;
            assert_eq!(
                part.until_cut.as_ref().map(|ending_run| ending_run.start),
                Some(end),
                "{query:?}"
            );
        }
        let is_outside = |edge| matches!(edge, Some(Position::Offset(it)) if !(bounds.start..=bounds.end).contains(&it));
        assert_eq!(
            (part.range(), part.hidden_offsets, part.is_clamped()),
            (start..end, hidden, edges.into_iter().any(is_outside)),
            "{part:?}, {query:?}"
        );
    }
}

/// Whether the log cleaner may have removed a record from the log.
pub(super) fn has_gaps(log: &ModelLog) -> bool {
    let records = log.batches.iter().flat_map(|batch| &batch.records);
    (records.filter(|record| record.offset >= log.start).count() as i64) < log.end - log.start
        || log
            .batches
            .iter()
            .any(|it| (it.records.len() as i64) < it.offsets.end - it.offsets.start)
}

fn view<'a>(log: &ModelLog, record: &'a Rec) -> RecordView<'a> {
    RecordView {
        topic: log.topic,
        partition: log.partition,
        offset: record.offset,
        timestamp: record.timestamp,
        timestamp_type: TimestampType::Create,
        key: record.key.as_deref(),
        value: record.value.as_deref(),
        headers: &[],
        header_count: 0,
        producer: ProducerInfo::NONE,
    }
}

/// A limit as a count, which is `usize::MAX` if there is none.
fn limit_or_max(limit: Option<u64>) -> usize {
    limit.map_or(usize::MAX, |limit| limit as usize)
}
