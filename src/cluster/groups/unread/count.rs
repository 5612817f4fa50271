//! Counting the unread records of all consumer groups with one fold.
//!
//! Each partition is read from its lowest commit. Its distinct commits cut it into *intervals*, and
//! each record is counted in its own interval alone, so its cost does not depend on the number of
//! groups. A group's count is the sum of the intervals from its commit on. For example, commits at
//! 10, 25 and 30 in a log that ends at 32 give intervals of 15, 5 and 2 records, and counts of 22,
//! 7 and 2.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::range::{UnreadRange, query_within};
use crate::engine::sink::Reducer;
use crate::error::{ErrorKind, Result};
use crate::group::CommitState;
use crate::query::Query;
use crate::record::RecordView;
use crate::source::Source;
use crate::summary::PartitionSummary;

/// The intervals of one partition.
struct Intervals {
    topic: Arc<str>,
    partition: i32,
    /// The first offset of each interval, ascending.
    starts: Vec<i64>,
    /// The offset at which the last interval ends.
    end: i64,
}

/// The fold's accumulator, which counts the records of one read of one partition.
#[derive(Default)]
struct ReadCounts {
    /// The partition's index in the list of [`Intervals`].
    partition: usize,
    /// A count for each interval in which the read has found records, in order.
    counts: Vec<IntervalCount>,
    /// The offset at which the last of those intervals ends.
    interval_end: i64,
}

struct IntervalCount {
    /// The interval's index in [`Intervals::starts`].
    interval: usize,
    records: u64,
}

/// Sets the number of unread records of every range.
pub(super) async fn count(
    ranges: &mut [UnreadRange<'_>],
    source: &Source,
    query: &Query,
) -> Result<()> {
    for range in ranges.iter_mut() {
        let has_count =
            !matches!(range.position.state(), CommitState::PastEnd | CommitState::NoLog);
        range.position.unread_records = has_count.then_some(0);
        range.is_done = false;
        // The count reads all the offsets that a search for the oldest record did, so its doubts
        // replace that search's.
        range.doubts.clear();
    }
    // A table has each key's latest record, and which that is depends on all the offsets that are
    // read. So groups cannot share a table.
    if !query.is_table {
        match count_together(ranges, source, query).await {
            Err(error) if error.kind() == ErrorKind::Limit => {}
            outcome => return outcome,
        }
    }
    for of_topic in ranges.chunk_by_mut(|a, b| a.has_same_group_and_topic(b)) {
        count_together(of_topic, source, query).await?;
    }
    Ok(())
}

/// Counts the ranges that are not done.
///
/// This takes one fold, unless that fold [cannot tell](summary_from) some range's doubts. Such
/// ranges share the next fold. Each fold finishes at least the lowest range of every partition.
async fn count_together(
    ranges: &mut [UnreadRange<'_>],
    source: &Source,
    query: &Query,
) -> Result<()> {
    loop {
        let partitions = Intervals::of(ranges);
        if partitions.is_empty() {
            return Ok(());
        }
        let topics = partitions.iter().map(|it| it.topic.clone()).collect();
        let offsets = partitions.iter().map(|it| (&*it.topic, it.partition, it.starts[0]..it.end));
        let query = query_within(query, offsets);
        let shared = partitions.clone();
        let reducer =
            Reducer::new(ReadCounts::default, move |read, record| read.add(record, &shared));

        // By partition, and then by interval.
        let mut records = Vec::from_iter(partitions.iter().map(|it| vec![0; it.starts.len()]));
        let mut fold = source.fold(Ok(topics), query, reducer);
        while let Some(read) = fold.try_next().await? {
            for count in read.counts {
                records[read.partition][count.interval] += count.records;
            }
        }
        // Each interval's count becomes the count from its start to the end of the partition.
        for of_partition in &mut records {
            for interval in (1..of_partition.len()).rev() {
                of_partition[interval - 1] += of_partition[interval];
            }
        }

        let summary = fold.summary();
        for range in ranges.iter_mut() {
            let Some(offsets) = range.offsets_to_scan() else { continue };
            if let Some(part) = range.part_of(&summary) {
                let Some(own) = summary_from(part, offsets.start) else { continue };
                range.apply_summary(&own);
            }
            let index = Intervals::find(&partitions, range.name());
            let interval = partitions[index].interval_at(offsets.start);
            range.position.unread_records = Some(records[index][interval]);
            range.is_done = true;
        }
    }
}

/// The summary that a fold would have had if it had started at `start`, which is at or above the
/// offset at which it did start. Returns `None` if only such a fold can tell.
fn summary_from(summary: &PartitionSummary, start: i64) -> Option<PartitionSummary> {
    // A summary names only the first record that a filter could not judge, and more may follow.
    let is_unjudged_below = summary.unjudged.as_ref().is_some_and(|(offset, _)| *offset < start);
    // The broker was not asked for `start` itself, and may serve it.
    let is_in_unserved =
        summary.unserved.as_ref().is_some_and(|it| it.start < start && start < it.end);
    // Where a lateness cuts a range depends on where the range starts.
    let may_cut_elsewhere = summary.until_cut.is_some() && summary.range.start < start;
    if is_unjudged_below || is_in_unserved || may_cut_elsewhere {
        return None;
    }
    let mut own = summary.clone();
    own.unserved.take_if(|unserved| unserved.end <= start);
    // The offsets that an open transaction hides follow the range.
    if start > own.range.end {
        own.hidden_offsets = own.hidden_offsets.saturating_sub(start.abs_diff(own.range.end));
        own.range.end = start;
    }
    own.range.start = own.range.start.max(start);
    Some(own)
}

impl Intervals {
    /// The intervals of each partition in which a range has offsets to scan, sorted by topic and
    /// partition.
    fn of(ranges: &[UnreadRange<'_>]) -> Arc<[Self]> {
        // All the ranges of a partition have the same end.
        let mut starts = BTreeMap::<_, BTreeSet<i64>>::new();
        for range in ranges {
            if let Some(offsets) = range.offsets_to_scan() {
                let key = (&range.position.topic, range.position.partition, offsets.end);
                starts.entry(key).or_default().insert(offsets.start);
            }
        }
        let partitions = starts.into_iter().map(|((topic, partition, end), starts)| Self {
            topic: topic.clone(),
            partition,
            starts: Vec::from_iter(starts),
            end,
        });
        partitions.collect()
    }

    /// The index in `partitions` of the one with this topic and number.
    fn find(partitions: &[Self], name: (&str, i32)) -> usize {
        let index = partitions.binary_search_by(|it| (&*it.topic, it.partition).cmp(&name));
        index.expect("the fold reads only these partitions")
    }

    /// The index of the interval that holds this offset.
    fn interval_at(&self, offset: i64) -> usize {
        self.starts.partition_point(|&start| start <= offset).saturating_sub(1)
    }
}

impl ReadCounts {
    /// Records come in offset order, so only the first of each interval needs a search.
    #[inline]
    fn add(&mut self, record: &RecordView<'_>, partitions: &[Intervals]) {
        match self.counts.last_mut() {
            Some(count) if record.offset() < self.interval_end => count.records += 1,
            _ => self.begin_interval(record, partitions),
        }
    }

    /// Counts the first record of an interval.
    #[cold]
    fn begin_interval(&mut self, record: &RecordView<'_>, partitions: &[Intervals]) {
        self.partition = Intervals::find(partitions, (record.topic(), record.partition()));
        let intervals = &partitions[self.partition];
        let interval = intervals.interval_at(record.offset());
        self.interval_end = intervals.starts.get(interval + 1).copied().unwrap_or(intervals.end);
        self.counts.push(IntervalCount { interval, records: 1 });
    }
}
