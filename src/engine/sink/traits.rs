//! The interface between the scanner and a sink, which makes the answer from the jobs' outputs.
//!
//! The scanner gives a sink each partition's outputs in scan order, and covers every offset exactly
//! once in a pass. What a sink says in return about [what it still wants](SinkDemand) can only save
//! work.
//!
//! The *scanner* plans and tracks a scan's reads. A *job* decodes and matches the bytes of one
//! read, and its *collector* keeps what the answer needs of them. What it keeps is the job's
//! *output*. A *slot* is a partition's index within the scan. A *gap* is offsets whose records the
//! log cleaner has removed.

use std::ops::Range;
use std::sync::Arc;

use super::formatter::Formatter;
use super::task::SinkTask;
use crate::engine::exchange::Slot;
use crate::engine::job::{Collector, JobOutput, Matcher};
use crate::engine::selection::Selection;
use crate::engine::skip_index::SkipIndex;
use crate::error::Result;
use crate::query::Query;
use crate::record::{Page, Record};

/// Makes a scan's sink once its partitions are known. Passing this as a value means that a program
/// links only the sinks that it uses.
pub(crate) type MakeSink<T> =
    Box<dyn FnOnce(&Query, &Selection) -> Result<Box<dyn ItemSink<T>>> + Send + Sync>;

/// What a sink can deliver next, or what it is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SinkState {
    /// An item is ready.
    Item,
    /// Nothing can be delivered until more is known about this partition, which may hold the next
    /// item.
    Blocked(Slot),
    /// No item is ready, and one from any partition would do.
    Waiting,
    /// The current pass has delivered all that it can, and the sink wants this pass next.
    Pass(Pass),
    /// The answer is complete.
    End,
}

/// The kinds of pass. A pass is one traversal of all partitions' ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Reads the ranges that were fixed when the scan started.
    Fixed,
    /// Reads the offsets that partitions have [announced](Sink::expect_catch_up) since the previous
    /// pass began. There may be none, so a sink can also ask for this pass just to learn that the
    /// previous one is complete.
    CatchUp,
    /// Follows the logs, and reads new records as they are written.
    Live,
}

/// What is known about a partition's matches that have not reached the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RemainingMatches {
    Unknown,
    /// All of them have timestamps before this one.
    Before(i64),
    /// There are none.
    Finished,
}

/// Which of a partition's matches the caller has received. This decides where a checkpoint resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// All that have reached the sink.
    All,
    /// All in the range that was fixed at the start, and none that were added later.
    Fixed,
    /// All below this offset, and no others.
    Below(i64),
    /// Some, with others between them left out, so that no checkpoint is possible.
    Scattered,
}

/// What a sink adds to one partition's summary.
pub(crate) struct SinkReport {
    pub(crate) delivered: Delivery,
    /// Whether the partition has delivered all that the limits allow, so that its unread offsets
    /// cannot matter.
    pub(crate) is_satisfied: bool,
    /// How many records a table left out because they have no key.
    pub(crate) null_keys: u64,
    /// The first record that the answer may lack because a filter could not judge it: its offset,
    /// and the filter's reason.
    pub(crate) unjudged: Option<(i64, Arc<str>)>,
    /// The offsets from a gap up to a later version of a key, if the version that was asked for may
    /// have been in that gap.
    pub(crate) superseded: Option<Range<i64>>,
    /// In a query for keys' latest records, the lowest offset of such a record in the answer.
    pub(crate) oldest_latest: Option<i64>,
}

impl SinkReport {
    /// A report with no reason to think that the answer lacks records.
    pub(crate) fn of(delivered: Delivery) -> Self {
        Self {
            delivered,
            is_satisfied: false,
            null_keys: 0,
            unjudged: None,
            superseded: None,
            oldest_latest: None,
        }
    }
}

/// Timestamps that describe the *best match*: of the matches that a backward merge holds, the one
/// that it would deliver first.
#[derive(Clone, Copy)]
pub(crate) struct BestMatchTimes {
    /// The best match's own timestamp.
    pub(crate) time: i64,
    /// The least timestamp of all matches so far from that match's partition. It is `None` in a
    /// query for several keys.
    pub(crate) least_time: Option<i64>,
}

/// What a sink still wants, which is all that the planner may know about it. The default methods
/// describe a sink that wants everything.
pub(crate) trait SinkDemand {
    /// Whether another match from this partition could enter the answer, given the partition's
    /// entry in [`Sink::thresholds`].
    fn wants(&self, _: Slot, _threshold: Option<i64>) -> bool {
        true
    }

    /// Like [`wants`](Self::wants), for the query's key with this index. Once it is false, it stays
    /// false for the rest of the pass.
    fn wants_key(&self, _: Slot, _key_number: usize) -> bool {
        true
    }

    /// The bytes that this partition's matches take while they wait to be merged.
    fn waiting_memory(&self, _: Slot) -> usize {
        0
    }

    /// The bytes that wait for the caller, in a sink that does not count them by partition.
    fn waiting_bytes(&self) -> usize {
        0
    }

    /// `None` if the sink holds no match, or does not merge by latest timestamp.
    fn best_match_times(&self) -> Option<BestMatchTimes> {
        None
    }

    /// The most matches that one partition can contribute to one merge, if there is a limit.
    fn partition_limit(&self) -> Option<u64> {
        None
    }
}

/// A sink as the scanner sees it.
pub(crate) trait Sink: SinkDemand + Send + Sync {
    /// The matcher and a new collector for one job of this partition.
    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>);

    /// Takes the output for a partition's next offsets in scan order.
    fn accept(&mut self, slot: Slot, offsets: Range<i64>, output: JobOutput) -> Result<()>;

    /// Takes what is known about the partition's matches that have not reached the sink.
    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()>;

    /// Removes and returns the work that the two methods above have left to other threads.
    fn take_tasks(&mut self) -> Vec<SinkTask> {
        Vec::new()
    }

    /// Does any work that is needed to tell what comes next.
    fn peek(&mut self) -> SinkState;

    /// A cheap test for a ready item. It may be false even though [`peek`](Self::peek) would find
    /// one.
    fn has_item(&self) -> bool;

    /// Starts the pass that the sink asked for. The scanner then calls
    /// [`set_remaining`](Self::set_remaining) for every partition.
    fn begin_pass(&mut self, pass: Pass) -> Result<()>;

    /// Adds a slot, for a partition that a followed topic has gained.
    fn add_partition(&mut self);

    fn report(&self, slot: Slot) -> SinkReport;

    /// How many items the caller may take before the driver plans reads again.
    fn items_per_top_up(&self) -> usize;

    /// For each slot, the timestamp below which no record can still enter the answer. The list is
    /// empty if the sink has no such timestamps.
    fn thresholds(&mut self) -> Vec<Option<i64>> {
        Vec::new()
    }

    /// A skip index to use in place of the query's, if the sink knows of offsets that it does not
    /// need.
    fn skip_index(&self) -> Option<Box<dyn SkipIndex>> {
        None
    }

    /// Announces that some partition has offsets for a [`Pass::CatchUp`], which the sink may ask for.
    /// These are records that were written after the scan met a gap, or a part of a range that was
    /// postponed.
    fn expect_catch_up(&mut self) {}

    /// Reports that retention has deleted a partition's next offsets. Returns whether the scan may
    /// continue past them. If not, the scan fails when it needs them.
    fn skip_deleted(&mut self, _: Slot) -> bool {
        true
    }

    /// Whether one partition's matches have to wait for other partitions.
    fn is_merge(&self) -> bool {
        false
    }

    /// Whether the sink ended because it had all that the query's limits ask for.
    fn has_met_limits(&self) -> bool {
        false
    }

    /// In a query for keys, the best match so far, for reporting progress.
    fn best(&self) -> Option<&Record> {
        None
    }

    /// The bytes held for keys whose merge has not started.
    #[cfg(any(test, fuzzing))]
    fn pending_memory(&self) -> usize {
        0
    }
}

/// A sink as the caller sees it.
pub(crate) trait ItemSink<T>: Sink {
    /// Removes and returns the next item, if [`peek`](Sink::peek) would report one.
    fn take(&mut self) -> Option<T>;

    /// In a sink of records, removes and returns some of those that are ready. From here on jobs
    /// may format their matches, so [`take`](Self::take) must not be called again.
    fn take_page(&mut self, _: &Formatter) -> Option<Page> {
        None
    }
}
