//! What is done with the matches. The answer is decided here, and nowhere else.
//!
//! The scanner gives a sink each partition's harvests in scan order, every offset exactly once in
//! a pass. What a sink tells the planner in return can only save work.
//!
//! | Module | Its part |
//! |---|---|
//! | `merge`, `lane`, `head` | one order over the partitions' matches, and the limits |
//! | `records`, `copier` | records, merged key by key |
//! | `turns`, `later`, `shelf` | which merges those are, and the matches of those that must wait |
//! | `superseded` | whether a look-up with an upper bound may have lost a version to the cleaner |
//! | `batches` | whole batches, merged |
//! | `fold` | a caller's accumulators, in no order across partitions |
//!
//! `aggregate` has one more, which collects a table; and `index` has one that writes its files.

mod batches;
mod copier;
mod fold;
mod head;
mod lane;
mod later;
mod merge;
mod records;
mod shelf;
mod superseded;
mod turns;

use std::ops::Range;
use std::sync::Arc;

pub use batches::StoredBatch;
pub(crate) use batches::batches;
pub use fold::Reducer;
pub(crate) use fold::{accumulator, fold};
pub(crate) use records::{records, records_and_markers};

use super::exchange::Slot;
pub(crate) use super::job::{ChunkMatcher, Collector, ErasedOutput, JobOutput, Matcher};
use super::skip_index::SkipIndex;
use crate::error::Result;
use crate::record::Record;

/// What stands next in a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Item,
    /// This partition may yet have an item that comes first.
    Blocked(Slot),
    /// Any partition's next item would do.
    Waiting,
    /// This pass has given all that it can.
    Pass(Pass),
    End,
}

/// One going over of the partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// The ranges as they were fixed at the start.
    Fixed,
    /// What the partitions have [asked to add](Sink::expect_more). That may be nothing, so a sink
    /// can also use it to learn that the pass before is complete.
    Added,
    /// What is written from now on.
    Live,
}

/// What is known of a partition's matches that have not reached the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RemainingMatches {
    Unknown,
    /// They are all stamped before this time.
    Before(i64),
    /// There are none.
    Finished,
}

/// How much of a partition the caller has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// All that reached the sink.
    All,
    /// All of the range as it was fixed, and nothing that was added.
    Fixed,
    /// All below this offset, and nothing else.
    Below(i64),
    /// Some matches, with others between them left out.
    Scattered,
}

/// What a sink has to add to one partition's summary.
pub(crate) struct SinkReport {
    pub(crate) delivered: Delivery,
    /// Whether the partition has given all that the limits let it, so that the rest cannot matter.
    pub(crate) is_satisfied: bool,
    /// How many records a table left out for having no key.
    pub(crate) null_keys: u64,
    /// The offset of the first record that the answer may lack, and the filter's reason.
    pub(crate) unjudged: Option<(i64, Arc<str>)>,
    /// From a gap up to a later version of a key whose earlier one may have been in that gap.
    pub(crate) superseded: Option<Range<i64>>,
}

impl SinkReport {
    /// One with nothing else to add.
    pub(crate) fn of(delivered: Delivery) -> Self {
        Self { delivered, is_satisfied: false, null_keys: 0, unjudged: None, superseded: None }
    }
}

/// The timestamps of the best match in hand, going backward.
#[derive(Clone, Copy)]
pub(crate) struct Leader {
    pub(crate) time: i64,
    /// The least of its partition's matches so far, unless other keys wait for their turn.
    pub(crate) least_time: Option<i64>,
}

/// All that the planner may know of a sink. The defaults are those of one that wants everything.
pub(crate) trait Demand {
    /// Whether a further match from this partition could enter the answer.
    fn wants(&self, _: Slot, _threshold: Option<i64>) -> bool {
        true
    }

    /// Whether one for the key of this number could, in this pass. Once false, it stays so.
    fn wants_key(&self, _: Slot, _key_number: usize) -> bool {
        true
    }

    /// The weight of this partition's matches that wait to be merged.
    fn waiting_memory(&self, _: Slot) -> usize {
        0
    }

    /// The size of what the caller has yet to take, where that is not counted by partition.
    fn waiting_bytes(&self) -> usize {
        0
    }

    fn leader(&self) -> Option<Leader> {
        None
    }

    /// How many matches one partition can give to a merge, if there is a limit.
    fn partition_limit(&self) -> Option<u64> {
        None
    }
}

/// What the scanner feeds.
pub(crate) trait Sink: Demand + Send + Sync {
    /// What a job of this partition is to sift with.
    fn matcher_and_collector(&self, slot: Slot) -> (Arc<Matcher>, Box<dyn Collector>);

    /// Takes in what the next offsets of a partition gave.
    fn accept(&mut self, slot: Slot, offsets: Range<i64>, output: JobOutput) -> Result<()>;

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()>;

    fn peek(&mut self) -> Next;

    /// Whether an item is next, as far as can be told without work.
    fn has_item(&self) -> bool;

    /// Starts the pass that it asked for. Every partition's outlook is set again afterwards.
    fn begin(&mut self, pass: Pass) -> Result<()>;

    /// Makes room for one more slot, in the live pass.
    fn add_partition(&mut self);

    fn report(&self, slot: Slot) -> SinkReport;

    /// After how many items the pump should see to the reads again.
    fn items_per_top_up(&self) -> usize;

    /// For each slot, the time below which nothing can enter the answer any more. It may be empty.
    fn thresholds(&mut self) -> Vec<Option<i64>> {
        Vec::new()
    }

    /// What it knows of the partitions in advance, if it is a sink that does.
    fn skip_index(&self) -> Option<Box<dyn SkipIndex>> {
        None
    }

    /// Says that some partition has more for a [`Pass::Added`], which the sink may ask for. That is
    /// what was written since a gap was met, or the part of a range that was left for last.
    fn expect_more(&mut self) {}

    /// Says that retention has taken a partition's next offsets, and asks whether to go on past them.
    fn skip_deleted(&mut self, _: Slot) -> bool {
        true
    }

    /// Whether one partition's matches wait for the others'.
    fn is_merge(&self) -> bool {
        false
    }

    /// Whether it has ended because it had all that the limits ask for.
    fn has_met_limits(&self) -> bool {
        false
    }

    /// In a look-up, the best hit so far.
    fn best(&self) -> Option<&Record> {
        None
    }

    /// The weight of the matches that wait for a later turn.
    #[cfg(any(test, fuzzing))]
    fn later_memory(&self) -> usize {
        0
    }
}

/// A sink as the caller sees it.
pub(crate) trait ItemSink<T>: Sink {
    /// The next item, if that is what [`peek`](Sink::peek) would announce.
    fn take(&mut self) -> Option<T>;
}
