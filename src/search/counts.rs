//! Counting a search's matches, in total or by the values of some fields.
//!
//! Without a limit, counting needs no order. It is then a fold: all cores count parts of the range,
//! and add the parts up. With a limit, the order decides which records count, so it is an
//! ordinary scan.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::answer::Answer;
use super::error::{Error, Result, Uncertainty};
use super::repeat::{FirstRead, Repeat};
use super::runner::QueryRunner;
use super::wait;
use crate::aggregate::{Count, Counts};
use crate::decode::{self, Cell, Field, Grouping};
use crate::engine::sink::Reducer;
use crate::mutex::lock;
use crate::query::{Direction, KeptTable, Query};
use crate::record::RecordView;
use crate::summary::Summary;

/// An error names at most this many partitions.
const LISTED_PARTITIONS: usize = 5;

/// The groups of [`Search::count_by`](super::Search::count_by). Reading them can fail, since they
/// may come from a temporary file.
pub struct GroupCounts {
    grouping: Grouping,
    counts: Box<dyn Iterator<Item = crate::error::Result<Count>> + Send + Sync>,
}

/// The records that have the same value in each of the counted fields.
#[derive(Clone, Debug)]
pub struct GroupCount {
    cells: Vec<Cell>,
    records: u64,
    bytes: u64,
}

impl GroupCount {
    /// The value of each field, in the order in which the fields were given.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// How many records the group has.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The total size of those records' keys, values and headers.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Iterator for GroupCounts {
    type Item = Result<GroupCount>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.counts.next()? {
            Ok(count) => Ok(GroupCount {
                cells: self.grouping.cells(count.group()),
                records: count.records(),
                bytes: count.bytes(),
            }),
            Err(error) => Err(error.into()),
        })
    }
}

impl fmt::Debug for GroupCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupCounts").finish_non_exhaustive()
    }
}

pub(super) fn count(runner: &QueryRunner) -> Result<Answer<u64>> {
    let query = runner.scan_query(runner.query.direction)?;
    let mut answer = match runner.repeat.get() {
        Some(repeat) => count_repeated(runner, query, repeat)?,
        None => count_matches(runner, query)?,
    };
    // Finding nothing is not certain if a key filter may have missed a binary key.
    if answer.value == 0 {
        runner.check_empty_answer(&mut answer);
    }
    Ok(answer)
}

/// Counts the records that the other reads of `repeat` have.
fn count_repeated(runner: &QueryRunner, query: Query, repeat: &Repeat) -> Result<Answer<u64>> {
    let (read, query) = repeat.begin(query);
    let earlier = count_matches(runner, query)?;
    if earlier.uncertainty.is_none()
        && let Some(rest) = read.finish(&earlier.summary, earlier.value)?
    {
        let mut answer = count_matches(runner, rest)?.map(|later| earlier.value + later);
        answer.summary = wait::join(&earlier.summary, answer.summary);
        return Ok(answer);
    }
    Ok(earlier)
}

/// Whether the log still has as many matches below the first read's ends as that read found. If the
/// search is of a table, it is collected again, and `table` keeps it.
pub(super) fn is_unchanged(
    runner: &QueryRunner,
    first: &FirstRead,
    table: Option<KeptTable>,
) -> Result<bool> {
    let mut query = runner.scan_query(runner.query.direction)?;
    (query.fixed_ends, query.kept_table) = (Some(first.ends.without_catch_up()), table);
    Ok(count_matches(runner, query)?.certain()? == first.matches)
}

fn count_matches(runner: &QueryRunner, mut query: Query) -> Result<Answer<u64>> {
    let mut total = 0;
    let answer = if query.has_limit() {
        runner.scan_all(query, |_| {
            total += 1;
            Ok(())
        })?
    } else {
        query.direction = Direction::Forward;
        let reducer = Reducer::new(|| 0, |count: &mut u64, _| *count += 1);
        runner.fold_all(query, reducer, |count| {
            total += count;
            Ok(())
        })?
    };
    Ok(answer.map(|()| total))
}

pub(super) fn count_by(
    runner: &QueryRunner,
    fields: &[Field],
    top: Option<usize>,
) -> Result<Answer<GroupCounts>> {
    // The counts and the scan get half of the memory each.
    let memory = runner.query.memory.div_ceil(2);
    let mut counts = Counts::with_threads(memory, runner.query.threads);
    let grouping = Grouping::new(fields.iter().cloned(), runner.decoding.decoders());
    let undecoded = Arc::new(UndecodedRecords::default());
    let write_group = {
        let grouping = grouping.clone();
        let undecoded = undecoded.clone();
        move |record: &RecordView<'_>, group: &mut Vec<u8>| -> decode::Result<()> {
            // `write` appends the record's field values to `group`. It returns a reason if it wrote
            // null because the record does not decode.
            if let Some(reason) = grouping.write(record, group)? {
                undecoded.add(record, &reason);
            }
            Ok(())
        }
    };

    let mut answer = if runner.limit().is_some() {
        let query = runner.scan_query(runner.query.direction)?.memory(memory);
        let mut group = Vec::new();
        runner.scan_all(query, |record| {
            group.clear();
            write_group(&record.view(), &mut group)?;
            Ok(counts.add_record(&group, &record.view())?)
        })?
    } else {
        let query = runner.scan_query(Direction::Forward)?.memory(memory);
        let reducer = Counts::reducer(move |record, group| Ok(write_group(record, group)?));
        let shared = Arc::new(counts);
        let total = shared.clone();
        let reducer = reducer.consumed_by(move |part| total.add_concurrently(part));
        let answer = runner.fold_all(query, reducer, |()| Ok(()))?;
        counts = Arc::into_inner(shared).expect("a fold ends after its last task");
        answer
    };

    let has_time_buckets = fields.iter().any(|field| matches!(field, Field::TimeBucket(_)));
    let sorted: Box<dyn Iterator<Item = _> + Send + Sync> = if has_time_buckets && top.is_none() {
        Box::new(counts.by_group()?)
    } else {
        Box::new(counts.greatest_first(top)?)
    };
    let mut sorted = sorted.peekable();
    if let Err(error) = undecoded.check(&answer.summary) {
        answer.summary.is_incomplete = true;
        if runner.is_lenient() {
            answer.warning = Some(error);
        } else {
            answer.uncertainty.get_or_insert(error);
        }
    }
    if sorted.peek().is_none() {
        runner.check_empty_answer(&mut answer);
    }
    Ok(answer.map(|()| GroupCounts { grouping, counts: Box::new(sorted) }))
}

/// The lowest offset in each partition whose record was counted under null because it does not
/// decode, by topic and partition. Any thread can add to it.
///
/// A fold also decodes records past the end of its range, in any order. A partition's lowest such
/// offset is enough to tell whether any of them is inside the range.
#[derive(Default)]
struct UndecodedRecords(Mutex<BTreeMap<String, BTreeMap<i32, UndecodedRecord>>>);

struct UndecodedRecord {
    offset: i64,
    reason: String,
}

impl UndecodedRecords {
    #[cold]
    fn add(&self, record: &RecordView<'_>, reason: &decode::Error) {
        let mut topics = lock(&self.0);
        let lowest = topics.get(record.topic()).and_then(|topic| topic.get(&record.partition()));
        if lowest.is_none_or(|lowest| record.offset() < lowest.offset) {
            let lowest = UndecodedRecord { offset: record.offset(), reason: reason.to_string() };
            topics.entry(record.topic().into()).or_default().insert(record.partition(), lowest);
        }
    }

    /// Fails if one of the records lies in the ranges that the counts cover.
    fn check(&self, summary: &Summary) -> Result<()> {
        let topics = lock(&self.0);
        let mut places = Vec::new();
        let mut first_reason = None;
        for part in summary.partitions() {
            if let Some(record) = topics.get(part.topic()).and_then(|it| it.get(&part.partition()))
                && part.range().contains(&record.offset)
            {
                let offset = record.offset;
                places.push(format!("{}-{} at offset {offset}", part.topic(), part.partition()));
                first_reason.get_or_insert(&record.reason);
            }
        }
        let Some(reason) = first_reason else { return Ok(()) };
        let mut listed = places[..places.len().min(LISTED_PARTITIONS)].join(", ");
        if places.len() > LISTED_PARTITIONS {
            listed += &format!(" and {} more", places.len() - LISTED_PARTITIONS);
        }
        let message = format!(
            "records that do not decode are counted under null (the first: {listed}); {reason}"
        );
        Err(Error::new(message).with_uncertainty(Uncertainty::UndecodedFields))
    }
}
