//! Cuts a search into tasks. It finds the ranges, and counts their records if the log has gaps.

use std::collections::BTreeMap;
use std::mem;

use super::counts;
use super::error::{Error, Result};
use super::questions::Search;
use super::runner::QueryRunner;
use super::tasks::cut::{self, Piece};
use super::tasks::{PartitionRange, Task, unfiltered};
use super::topic_ids::TopicIds;
use crate::engine::sink::Reducer;
use crate::query::{Direction, FixedEnds, Query};
use crate::record::RecordView;
use crate::summary::Summary;

/// So many of each partition's oldest records are read to see whether it has been compacted.
const PROBED_RECORDS: u64 = 100;

/// Offsets overstate the records of a compacted log, so a counted piece has a limit of its own.
const MAX_COUNTED_PIECE: u64 = 4096;

/// The pieces that one read of a partition has counted, after its topic and its partition.
type CountedRead = Option<((String, i32), Vec<Piece>)>;

/// How [`Search::split`] cuts a search into tasks.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SplitOptions {
    max_tasks: usize,
    min_records: u64,
    is_compacted: bool,
}

impl SplitOptions {
    /// At most this many tasks, and at least one.
    pub fn new(max_tasks: usize) -> Self {
        Self { max_tasks, min_records: 1, is_compacted: false }
    }

    /// Makes fewer tasks if each would otherwise read fewer records than this.
    pub fn min_records(self, records: u64) -> Self {
        Self { min_records: records.max(1), ..self }
    }

    /// Counts the records in a pass of its own, which a task needs if its offsets have gaps. Without
    /// this, they are counted only if the oldest ones have gaps, or the search's first read met one.
    pub fn compacted(self) -> Self {
        Self { is_compacted: true, ..self }
    }

    fn tasks_for(self, records: u64) -> usize {
        self.max_tasks.min((records / self.min_records).try_into().unwrap_or(usize::MAX)).max(1)
    }
}

impl Search {
    /// Cuts the offsets of the search into tasks with like numbers of records, also inside a
    /// partition. Together they have the records of [`read`](Self::read). A table, or a search with a
    /// limit, is one task.
    ///
    /// If the ends are [fixed](Self::fix_ends) and a read has finished, the tasks end where it did,
    /// unless the cleaner has removed one of its records since.
    ///
    /// ```
    /// use kseek::search::{Search, Settings, SplitOptions};
    ///
    /// # fn main() -> kseek::search::Result<()> {
    /// let settings = Settings::builder().log_dir("testdata/demo").load()?;
    /// for task in Search::builder(&settings, "orders").open()?.split(SplitOptions::new(8))? {
    ///     let text = task.to_string();
    ///     // Any other process can go on from here.
    ///     let part = Search::builder(&settings, "orders").task(text.parse()?).open()?;
    ///     assert_eq!(part.count()?.certain()?, 368 / 8);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the source cannot be read, the range is not certain, or the search is itself of a task.
    pub fn split(&self, mut options: SplitOptions) -> Result<Vec<Task>> {
        let runner = &*self.runner;
        if runner.task.is_some() {
            return Err(Error::new("a task cannot be split again"));
        }
        let mut query = runner.scan_query(Direction::Forward)?;
        // Whether these leave a record out depends on all the other records.
        if mem::take(&mut query.is_table) || query.has_limit() {
            options.max_tasks = 1;
        }
        let repeat = runner.repeat.get();
        let first_read = repeat.and_then(|repeat| repeat.first_read.get());
        let topic_ids = TopicIds::of(&runner.topics)?;

        let answer = runner.scan_all(query.clone().limit(0), |_| Ok(()))?;
        let mut summary = answer.summary.clone();
        answer.certain()?;
        for (part, start) in summary.partitions.iter_mut().zip(&summary.since_offsets) {
            part.range.start = part.range.end.min(*start);
        }
        let offsets = ranges(&summary).map(|it| it.offsets.end.abs_diff(it.offsets.start));
        let offsets = offsets.fold(0, u64::saturating_add);
        let size = cut::piece_size(offsets, options.tasks_for(offsets));

        let is_counted = options.is_compacted
            || first_read.is_some_and(|first| first.has_gaps)
            || starts_with_gaps(runner, &query, &summary)?;
        let pieces = if is_counted {
            let count = |ends| count_pieces(runner, &query, ends, &summary, size);
            let mut pieces = None;
            if let Some(first) = first_read {
                // The check comes second, since the tasks notice only what is removed after the count.
                let counted = count(Some(first.ends.without_catch_up()))?;
                pieces = counts::is_unchanged(runner, first, None)?.then_some(counted);
            }
            pieces.map_or_else(|| count(query.fixed_ends.clone()), Ok)?
        } else {
            ranges(&summary).map(|it| (it.clone(), cut::uniform_pieces(it.offsets, size))).collect()
        };
        let mut tasks = cut::cut(&pieces, |records| options.tasks_for(records));
        for task in &mut tasks {
            task.records = task.records.filter(|_| is_counted);
            task.topic_ids = topic_ids.only(task.ranges.iter().map(|it| &*it.topic));
        }
        Ok(tasks)
    }
}

fn ranges(summary: &Summary) -> impl Iterator<Item = PartitionRange> {
    summary.partitions().iter().map(|part| PartitionRange {
        topic: part.topic().into(),
        partition: part.partition(),
        offsets: part.range(),
    })
}

/// The oldest records are the likeliest to have been replaced. If gaps begin only later, the tasks
/// that meet them fail, so this guess never makes an answer wrong.
fn starts_with_gaps(runner: &QueryRunner, query: &Query, summary: &Summary) -> Result<bool> {
    let ranges = summary.partitions().iter().map(|it| (it.topic(), it.partition(), it.range()));
    let probe = unfiltered(query).within_topics(ranges).limit_per_partition(PROBED_RECORDS);
    Ok(runner.scan_all(probe, |_| Ok(()))?.summary.has_gaps)
}

/// Counts every record of the ranges. Unless `ends` forbid it, this reads on past them if the cleaner
/// may have moved a key there, so the ranges that it returns may be longer.
fn count_pieces(
    runner: &QueryRunner,
    search: &Query,
    ends: Option<FixedEnds>,
    summary: &Summary,
    size: u64,
) -> Result<Vec<(PartitionRange, Vec<Piece>)>> {
    let mut query = unfiltered(search).partitions([]);
    query.fixed_ends = ends;
    for part in summary.partitions() {
        let (topic, partition, range) = (part.topic(), part.partition(), part.range());
        query = query.partitions_in_topic(topic, [partition]).start_in_topic(
            topic,
            partition,
            range.start,
        );
        if search.end_of(topic, partition).is_some() || part.until_cut.is_some() {
            query = query.end_in_topic(topic, partition, range.end);
        }
    }
    let step = move |read: &mut CountedRead, record: &RecordView<'_>| {
        let (_, pieces) =
            read.get_or_insert_with(|| ((record.topic().into(), record.partition()), Vec::new()));
        match pieces.last_mut().filter(|last| last.records < size.min(MAX_COUNTED_PIECE)) {
            Some(last) => last.records += 1,
            None => pieces.push(Piece { start: record.offset(), records: 1 }),
        }
    };
    let mut counted = BTreeMap::<_, Vec<Piece>>::new();
    let answer = runner.fold_all(query, Reducer::new(|| None, step), |read| {
        if let Some((place, pieces)) = read {
            counted.entry(place).or_default().extend(pieces);
        }
        Ok(())
    })?;
    let with_pieces = |range: PartitionRange| {
        let pieces = counted.remove(&(range.topic.clone(), range.partition));
        (range, pieces.unwrap_or_default())
    };
    let pieces = ranges(answer.summary()).map(with_pieces).collect();
    answer.certain().map(|()| pieces)
}
