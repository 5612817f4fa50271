//! The oracle: a naive implementation of kseek's queries over the records that Apache's consumer
//! read. It shares no code with kseek.
//!
//! A record is late if its timestamp is at or after the query's `until` plus its lateness. With a
//! lateness, a scan stops reading a partition at the first long run of late records.

use std::collections::HashMap;

use kseek::{Isolation, Position};

use super::question::QuerySpec;
use crate::harness::{ConsumedRecord, PartitionContents, TestTopic};

/// The number of consecutive late records at which a scan with `until` stops reading a partition.
const LATE_RUN: usize = 1000;
/// The lateness, in milliseconds, that defines a late run when the query has none. Such a run then
/// changes only the order of the answer, and drops no record.
const LATE_MS: i64 = 10_000;

/// Every partition of one topic, as Apache's consumer reads it at each isolation level.
pub(super) struct TopicContents {
    pub(super) committed: Vec<PartitionContents>,
    pub(super) uncommitted: Vec<PartitionContents>,
}

impl TopicContents {
    pub(super) fn of(topic: &TestTopic) -> Self {
        Self {
            committed: topic.read(Isolation::ReadCommitted),
            uncommitted: topic.read(Isolation::ReadUncommitted),
        }
    }
}

/// Records in the order in which a scan returns them.
type Records<'a> = Vec<&'a ConsumedRecord>;

/// Returns the records that answer the query. `topics` must be sorted by name.
pub(super) fn answer<'a>(spec: &QuerySpec, topics: &'a [TopicContents]) -> Records<'a> {
    let by_topic: Vec<_> = topics.iter().map(|topic| partitions(spec, topic)).collect();
    let records = match &spec.keys {
        None if !spec.backward && spec.lateness_ms.is_none() => {
            late_records_last(spec, topics, by_topic.concat())
        }
        None => merge(spec, by_topic.concat()),
        Some(keys) => {
            let groups = if spec.per_key.is_some() { by_topic } else { vec![by_topic.concat()] };
            let is_first = |&(at, key): &(usize, _)| !keys[..at].contains(key);
            let keys = keys.iter().enumerate().filter(is_first);
            keys.flat_map(|(_, key)| groups.iter().flat_map(|group| look_up(spec, key, group)))
                .collect()
        }
    };
    apply_limits(spec, records)
}

/// Merges the partitions up to each one's first long run of late records, and then merges the rest.
/// `all` holds each partition's matching records.
fn late_records_last<'a>(
    spec: &QuerySpec,
    topics: &'a [TopicContents],
    all: Vec<Records<'a>>,
) -> Records<'a> {
    let cut = QuerySpec { lateness_ms: Some(LATE_MS), ..spec.clone() };
    let early: Vec<_> = topics.iter().flat_map(|topic| partitions(&cut, topic)).collect();
    let late = all.iter().zip(&early).map(|(all, early)| all[early.len()..].to_vec()).collect();
    [merge(spec, early), merge(spec, late)].concat()
}

/// Returns each key's latest record if it passes the filters, merged across partitions. Tombstones
/// are included only if `deleted` is set.
pub(super) fn table<'a>(
    spec: &QuerySpec,
    topics: &'a [TopicContents],
    deleted: bool,
) -> Records<'a> {
    let any_version = QuerySpec { backward: true, filters: Vec::new(), ..spec.clone() };
    let mut lists = Vec::new();
    for topic in topics {
        let mut latest = HashMap::new();
        let partitions = partitions(&any_version, topic);
        // Each partition offers its last record for a key, and the greatest timestamp wins. A tie
        // goes to the higher partition.
        for records in &partitions {
            let last: HashMap<_, _> =
                records.iter().rev().map(|&record| (&record.key, record)).collect();
            for (key, record) in last {
                let best: &mut &ConsumedRecord = latest.entry(key).or_insert(record);
                if record.timestamp >= best.timestamp {
                    *best = record;
                }
            }
        }
        let is_shown = |record: &&ConsumedRecord| {
            std::ptr::eq(latest[&record.key], *record)
                && record.key.is_some()
                && (deleted || record.value.is_some())
                && spec.filters.iter().all(|filter| filter.passes(record))
        };
        lists.extend(
            partitions
                .iter()
                .map(|records| records.iter().rev().copied().filter(is_shown).collect()),
        );
    }
    apply_limits(spec, merge(spec, lists))
}

/// Applies the query's limit per partition, and then its overall limit.
fn apply_limits<'a>(spec: &QuerySpec, mut records: Records<'a>) -> Records<'a> {
    let mut counts = HashMap::new();
    records.retain(|record| {
        let count = counts.entry((&record.topic, record.partition)).or_insert(0);
        *count += 1;
        *count <= spec.per_partition.unwrap_or(usize::MAX)
    });
    records.truncate(spec.limit.unwrap_or(usize::MAX));
    records
}

/// Returns the matching records of each partition that the query selects.
fn partitions<'a>(spec: &QuerySpec, topic: &'a TopicContents) -> Vec<Records<'a>> {
    let partitions = if spec.uncommitted { &topic.uncommitted } else { &topic.committed };
    let is_chosen = |number| spec.partitions.as_ref().is_none_or(|all| all.contains(number));
    let numbers: Vec<i32> = (0..partitions.len() as i32).collect();
    let chosen = numbers.iter().zip(partitions).filter(|(number, _)| is_chosen(number));
    chosen.map(|(&number, partition)| matching_records(spec, number, partition)).collect()
}

/// Returns the records of partition `number` that are within the query's ranges and pass its
/// filters, in the query's direction.
fn matching_records<'a>(
    spec: &QuerySpec,
    number: i32,
    partition: &'a PartitionContents,
) -> Records<'a> {
    let (start, end) = spec.range_of(number);
    let offset = |position| match position {
        Position::Offset(offset) => offset,
        Position::Earliest => partition.start,
        _ => partition.end,
    };
    let range = start.map_or(0, offset)..end.map_or(i64::MAX, offset);

    let mut records: Records = partition.records.iter().collect();
    if let Some((until, lateness)) = spec.until.zip(spec.lateness_ms) {
        let is_late = |record: &&ConsumedRecord| record.timestamp >= Some(until + lateness);
        let runs = records.chunk_by(|a, b| is_late(a) == is_late(b));
        let kept = runs.take_while(|run| !(is_late(&run[0]) && run.len() >= LATE_RUN));
        records.truncate(kept.map(<[_]>::len).sum());
    }
    records.retain(|record| {
        range.contains(&record.offset)
            && spec.since.is_none_or(|since| record.timestamp.is_some_and(|time| time >= since))
            && spec.until.is_none_or(|until| record.timestamp.is_some_and(|time| time < until))
            && spec.filters.iter().all(|filter| filter.passes(record))
    });
    if spec.backward {
        records.reverse();
    }
    records
}

/// Returns one key's records from all of `partitions`, with the limits per key applied.
fn look_up<'a>(spec: &QuerySpec, key: &[u8], partitions: &[Records<'a>]) -> Records<'a> {
    let depth = spec.per_key_in_partition.unwrap_or(usize::MAX);
    let depth = if spec.by_value { depth.min(1) } else { depth };
    let versions = |records: &Records<'a>| {
        records
            .iter()
            .copied()
            .filter(|record| record.key.as_deref() == Some(key))
            .take(depth)
            .collect()
    };
    let mut records = merge(spec, partitions.iter().map(versions).collect());
    if spec.by_value {
        let order = |a: &&ConsumedRecord, b: &&ConsumedRecord| a.value.cmp(&b.value);
        records.sort_by(|a, b| if spec.backward { order(b, a) } else { order(a, b) });
    }
    records.truncate(spec.per_key.unwrap_or(usize::MAX));
    records
}

/// Merges lists by repeatedly taking the first remaining record that has the least (timestamp,
/// topic, partition), or the greatest for a backward query.
fn merge<'a>(spec: &QuerySpec, lists: Vec<Records<'a>>) -> Records<'a> {
    let mut lists: Vec<_> =
        lists.into_iter().map(|records| records.into_iter().peekable()).collect();
    let next = || {
        let heads = (lists.iter_mut().enumerate())
            .filter_map(|(position, list)| Some((list.peek()?.timestamp, position)));
        let (_, position) = if spec.backward { heads.max() } else { heads.min() }?;
        lists[position].next()
    };
    std::iter::from_fn(next).collect()
}
