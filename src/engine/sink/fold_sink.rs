//! The sink of a fold, which passes each job's accumulator on to the caller. Each partition's
//! accumulators come in offset order, and there is no order across partitions.
//!
//! A *sink* makes a scan's answer. A *job* decodes the bytes of one read, and its *collector* folds
//! the matches into one accumulator with the caller's [`Reducer`]. A *slot* is a partition's index
//! within the scan.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::reducer::Consumer;
use super::{
    Collector, Delivery, ErasedOutput, ItemSink, JobOutput, MakeSink, Matcher, Pass, Reducer,
    RemainingMatches, Sink, SinkDemand, SinkReport, SinkState, SinkTask,
};
use crate::engine::exchange::Slot;
use crate::error::Result;

/// A sink that yields the reducer's accumulators. Their type is erased so that the code that runs a
/// scan is compiled once for all reducers. [`accumulator`] restores it.
pub(crate) fn fold<A: 'static>(reducer: Reducer<A>) -> MakeSink<ErasedOutput> {
    erased_fold(reducer.consumer.clone(), Box::new(move || reducer.collector()), |_, _| {})
}

/// Restores the type of an item of a [`fold`].
pub(crate) fn accumulator<A: 'static>(found: ErasedOutput) -> A {
    *found.downcast().expect("a fold yields its own reducer's accumulators")
}

/// The part of [`fold`] that does not depend on the accumulator's type. `complete` may add to each
/// accumulator what only the job's whole output shows.
pub(super) fn erased_fold(
    consumer: Option<Consumer>,
    make_collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>,
    complete: fn(Slot, &mut JobOutput),
) -> MakeSink<ErasedOutput> {
    Box::new(move |query, selection| {
        query.check_for_fold()?;
        Ok(Box::new(FoldSink {
            matcher: Arc::new(Matcher::new(query)),
            make_collector,
            complete,
            consumer,
            tasks: Vec::new(),
            follows: query.follow,
            is_live: false,
            expects_catch_up: false,
            partitions: vec![FoldPartition::default(); selection.len()],
            finished: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
        }))
    })
}

struct FoldSink {
    matcher: Arc<Matcher>,
    /// Makes the collector for one job.
    make_collector: Box<dyn Fn() -> Box<dyn Collector> + Send + Sync>,
    complete: fn(Slot, &mut JobOutput),
    consumer: Option<Consumer>,
    /// The calls to `consumer` that the scanner has not taken.
    tasks: Vec<SinkTask>,
    /// Whether the query follows the logs.
    follows: bool,
    /// Whether the scan is past its initial ranges.
    is_live: bool,
    /// Whether some partition has offsets for a [`Pass::CatchUp`].
    expects_catch_up: bool,
    /// Indexed by slot.
    partitions: Vec<FoldPartition>,
    /// How many partitions have no more matches in this pass.
    finished: usize,
    /// The accumulators that the caller has not taken, in order of arrival.
    waiting: VecDeque<WaitingAccumulator>,
    waiting_bytes: usize,
}

struct WaitingAccumulator {
    slot: Slot,
    /// An estimate of the bytes of memory that the accumulator holds.
    bytes: usize,
    accumulator: ErasedOutput,
}

/// What a fold knows about one partition.
#[derive(Clone, Default)]
struct FoldPartition {
    is_finished: bool,
    /// The first offset of each of the partition's waiting accumulators.
    starts: VecDeque<i64>,
    /// The offset of the first record that a filter could not judge, and the filter's reason.
    unjudged: Option<(i64, Arc<str>)>,
}

impl Sink for FoldSink {
    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        (self.matcher.clone(), (self.make_collector)())
    }

    fn accept(&mut self, slot: Slot, offsets: Range<i64>, mut output: JobOutput) -> Result<()> {
        (self.complete)(slot, &mut output);
        let partition = &mut self.partitions[slot];
        let first_unsure = output.unsure.into_iter().next().map(|it| (it.offset, it.reason));
        partition.unjudged = partition.unjudged.take().or(first_unsure);
        let Some(accumulator) = output.found else { return Ok(()) };
        partition.starts.push_back(offsets.start);
        let waiting = if let Some(consume) = self.consumer.clone() {
            let work = Box::new(move || consume(accumulator));
            self.tasks.push(SinkTask { slot: None, memory_size: output.memory_size, work });
            WaitingAccumulator { slot, bytes: 0, accumulator: Box::new(()) }
        } else {
            // The size of the batches is the least estimate, since a reducer need not report its
            // memory.
            WaitingAccumulator { slot, bytes: output.bytes.max(output.memory_size), accumulator }
        };
        self.waiting_bytes += waiting.bytes;
        self.waiting.push_back(waiting);
        Ok(())
    }

    fn take_tasks(&mut self) -> Vec<SinkTask> {
        std::mem::take(&mut self.tasks)
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        let is_finished = remaining == RemainingMatches::Finished;
        let was_finished = std::mem::replace(&mut self.partitions[slot].is_finished, is_finished);
        if is_finished && !was_finished {
            self.finished += 1;
        } else if was_finished && !is_finished {
            self.finished -= 1;
        }
        Ok(())
    }

    fn peek(&mut self) -> SinkState {
        if self.has_item() {
            SinkState::Item
        } else if self.finished < self.partitions.len() {
            SinkState::Waiting
        } else if self.follows && !self.is_live {
            SinkState::Pass(Pass::Live)
        } else if self.expects_catch_up {
            SinkState::Pass(Pass::CatchUp)
        } else {
            SinkState::End
        }
    }

    fn has_item(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn begin_pass(&mut self, pass: Pass) -> Result<()> {
        self.is_live = pass == Pass::Live;
        self.expects_catch_up = false;
        Ok(())
    }

    fn expect_catch_up(&mut self) {
        self.expects_catch_up = true;
    }

    fn add_partition(&mut self) {
        self.partitions.push(FoldPartition::default());
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let FoldPartition { starts, unjudged, .. } = &self.partitions[slot];
        let delivered = starts.front().map_or(Delivery::All, |&start| Delivery::Below(start));
        SinkReport { unjudged: unjudged.clone(), ..SinkReport::of(delivered) }
    }

    fn items_per_top_up(&self) -> usize {
        // Planning looks at every partition, so with many partitions it is done less often.
        self.partitions.len().div_ceil(16).max(1)
    }
}

impl ItemSink<ErasedOutput> for FoldSink {
    fn take(&mut self) -> Option<ErasedOutput> {
        let WaitingAccumulator { slot, bytes, accumulator } = self.waiting.pop_front()?;
        self.partitions[slot].starts.pop_front();
        self.waiting_bytes -= bytes;
        Some(accumulator)
    }
}

impl SinkDemand for FoldSink {
    fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }
}
