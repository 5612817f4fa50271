//! The right answer to a question, worked out naively from what Apache's consumer read.

use std::collections::HashMap;

use kseek::{Isolation, Position};

use super::question::Question;
use crate::lab::{Log, Partition, Row};

/// So many late records in a row end a partition for `until`.
const LATE_RUN: usize = 1000;
/// With no lateness, a run that is so late only changes the order.
const LATE_MS: i64 = 10_000;

pub(super) struct Truth {
    pub(super) committed: Vec<Partition>,
    pub(super) uncommitted: Vec<Partition>,
}

impl Truth {
    pub(super) fn of(log: &Log) -> Self {
        Self {
            committed: log.read(Isolation::ReadCommitted),
            uncommitted: log.read(Isolation::ReadUncommitted),
        }
    }
}

type Stream<'a> = Vec<&'a Row>;

/// The topics come in the order of their names.
pub(super) fn answer<'a>(question: &Question, topics: &'a [Truth]) -> Stream<'a> {
    let truth = topics;
    let topics: Vec<_> = topics.iter().map(|topic| partitions(question, topic)).collect();
    let rows = match &question.keys {
        None if !question.backward && question.lateness_ms.is_none() => {
            late_records_last(question, truth, topics.concat())
        }
        None => merge(question, topics.concat()),
        Some(keys) => {
            let groups = if question.per_key.is_some() { topics } else { vec![topics.concat()] };
            let is_first = |&(at, key): &(usize, _)| !keys[..at].contains(key);
            let keys = keys.iter().enumerate().filter(is_first);
            keys.flat_map(|(_, key)| groups.iter().flat_map(|group| look_up(question, key, group)))
                .collect()
        }
    };
    limited(question, rows)
}

/// Merges each partition up to its first long run of late records, and then the rest.
fn late_records_last<'a>(
    question: &Question,
    topics: &'a [Truth],
    all: Vec<Stream<'a>>,
) -> Stream<'a> {
    let cut = Question { lateness_ms: Some(LATE_MS), ..question.clone() };
    let early: Vec<_> = topics.iter().flat_map(|topic| partitions(&cut, topic)).collect();
    let late = all.iter().zip(&early).map(|(all, early)| all[early.len()..].to_vec()).collect();
    [merge(question, early), merge(question, late)].concat()
}

/// What a look-up of each key gives, then filtered, then merged.
pub(super) fn table<'a>(question: &Question, topics: &'a [Truth], deleted: bool) -> Stream<'a> {
    let any_version = Question { backward: true, tests: Vec::new(), ..question.clone() };
    let mut streams = Vec::new();
    for topic in topics {
        let mut latest = HashMap::new();
        let partitions = partitions(&any_version, topic);
        // A partition's candidate is its last version, and the greatest candidate wins.
        for rows in &partitions {
            let last: HashMap<_, _> = rows.iter().rev().map(|&row| (&row.key, row)).collect();
            for (key, row) in last {
                let best: &mut &Row = latest.entry(key).or_insert(row);
                *best = if row.timestamp >= best.timestamp { row } else { best };
            }
        }
        let is_shown = |row: &&Row| {
            std::ptr::eq(latest[&row.key], *row)
                && row.key.is_some()
                && (deleted || row.value.is_some())
                && question.tests.iter().all(|test| test.passes(row))
        };
        streams.extend(
            partitions.iter().map(|rows| rows.iter().rev().copied().filter(is_shown).collect()),
        );
    }
    limited(question, merge(question, streams))
}

fn limited<'a>(question: &Question, mut rows: Stream<'a>) -> Stream<'a> {
    let mut counts = HashMap::new();
    rows.retain(|row| {
        let count = counts.entry((&row.topic, row.partition)).or_insert(0);
        *count += 1;
        *count <= question.per_partition.unwrap_or(usize::MAX)
    });
    rows.truncate(question.limit.unwrap_or(usize::MAX));
    rows
}

fn partitions<'a>(question: &Question, topic: &'a Truth) -> Vec<Stream<'a>> {
    let partitions = if question.uncommitted { &topic.uncommitted } else { &topic.committed };
    let is_chosen = |number| question.partitions.as_ref().is_none_or(|all| all.contains(number));
    let numbers: Vec<i32> = (0..partitions.len() as i32).collect();
    let chosen = numbers.iter().zip(partitions).filter(|(number, _)| is_chosen(number));
    chosen.map(|(&number, partition)| matches(question, number, partition)).collect()
}

fn matches<'a>(question: &Question, number: i32, partition: &'a Partition) -> Stream<'a> {
    let (start, end) = question.range_of(number);
    let offset = |position| match position {
        Position::Offset(offset) => offset,
        Position::Earliest => partition.start,
        _ => partition.end,
    };
    let range = start.map_or(0, offset)..end.map_or(i64::MAX, offset);

    let mut rows: Stream = partition.rows.iter().collect();
    if let Some((until, lateness)) = question.until.zip(question.lateness_ms) {
        let is_late = |row: &&Row| row.timestamp >= Some(until + lateness);
        let runs = rows.chunk_by(|a, b| is_late(a) == is_late(b));
        let kept = runs.take_while(|run| !(is_late(&run[0]) && run.len() >= LATE_RUN));
        rows.truncate(kept.map(<[_]>::len).sum());
    }
    rows.retain(|row| {
        range.contains(&row.offset)
            && question.since.is_none_or(|since| row.timestamp.is_some_and(|time| time >= since))
            && question.until.is_none_or(|until| row.timestamp.is_some_and(|time| time < until))
            && question.tests.iter().all(|test| test.passes(row))
    });
    if question.backward {
        rows.reverse();
    }
    rows
}

fn look_up<'a>(question: &Question, key: &[u8], partitions: &[Stream<'a>]) -> Stream<'a> {
    let depth = question.per_key_in_partition.unwrap_or(usize::MAX);
    let depth = if question.by_value { depth.min(1) } else { depth };
    let versions = |rows: &Stream<'a>| {
        rows.iter().copied().filter(|row| row.key.as_deref() == Some(key)).take(depth).collect()
    };
    let mut rows = merge(question, partitions.iter().map(versions).collect());
    if question.by_value {
        let order = |a: &&Row, b: &&Row| a.value.cmp(&b.value);
        rows.sort_by(|a, b| if question.backward { order(b, a) } else { order(a, b) });
    }
    rows.truncate(question.per_key.unwrap_or(usize::MAX));
    rows
}

/// Takes the greatest or least (timestamp, topic, partition) among the next records, over and over.
fn merge<'a>(question: &Question, streams: Vec<Stream<'a>>) -> Stream<'a> {
    let mut streams: Vec<_> = streams.into_iter().map(|rows| rows.into_iter().peekable()).collect();
    let next = || {
        let heads = (streams.iter_mut().enumerate())
            .filter_map(|(place, stream)| Some((stream.peek()?.timestamp, place)));
        let (_, place) = if question.backward { heads.max() } else { heads.min() }?;
        streams[place].next()
    };
    std::iter::from_fn(next).collect()
}
