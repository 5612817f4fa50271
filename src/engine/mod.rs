//! The scan itself, with no I/O: it opens nothing, spawns nothing and reads no clock.
//!
//! A pump asks for the engine's [`Need`]s, hands back the replies in any order, and polls for
//! the answer. `docs/architecture.md` defines the words.
//!
//! | Module | Its part |
//! |---|---|
//! | `exchange` | what the engine and a pump say to each other |
//! | `select` | which partitions a query reads |
//! | `scan` | covers their offsets exactly once, whatever is done with the matches |
//! | `skip_index` | offsets that are known in advance not to match |
//! | `sift` | turns a chunk into a harvest, on any thread |
//! | `sink` | makes the answer from the harvests: a merge, a fold |
//! | `model` | a Kafka with no sockets, and an oracle, for tests and the fuzzer |

mod exchange;
mod job;
#[cfg(any(test, fuzzing))]
pub(crate) mod model;
mod scan;
mod select;
pub(crate) mod sink;
pub(crate) mod skip_index;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::task::Poll;

pub(crate) use exchange::{Chunk, Need, Read, Reply, Slot, TopicLayout, TransactionStart};
pub(crate) use job::{Job, JobResult, corrupt_batch, offsets_out_of_order};
use scan::Scanner;
pub(crate) use scan::offset_not_in_log;
pub(crate) use select::Selection;
use sink::{ItemSink, Next};
use skip_index::{MakeSkipIndex, VerifiedBatches};

use crate::bounds::Bounds;
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::{PartitionSummary, Strictness, Summary};

/// Makes the sink, once the partitions are known. Code for a sink that no caller names is not linked.
pub(crate) type MakeSink<T> =
    Box<dyn FnOnce(&Query, &Selection) -> Result<Box<dyn ItemSink<T>>> + Send + Sync>;

/// A scanner and the sink that it feeds, which gives items of type `T`.
///
/// After an error from any method, only the summary may be asked for.
pub(crate) struct Engine<T> {
    scanner: Scanner,
    sink: Box<dyn ItemSink<T>>,
    /// How many more items may be given before the reads are topped up.
    until_top_up: usize,
    has_failed: bool,
    has_ended: bool,
    /// Of the scan that collected the records which this one reads, if there was one.
    collected: Option<Summary>,
}

impl<T> Engine<T> {
    /// The topics are sorted by name, with none twice.
    pub(crate) fn new(
        query: Query,
        make_sink: MakeSink<T>,
        make_skip_index: MakeSkipIndex,
        topics: &[TopicLayout],
        monitor: Monitor,
    ) -> Result<Self> {
        query.check()?;
        let selection = Selection::new(&query, topics)?;
        let sink = make_sink(&query, &selection)?;
        let skip_index = sink.skip_index().or_else(|| make_skip_index(&query, &selection));
        let scanner = Scanner::new(query, &selection, skip_index, monitor)?;
        let until_top_up = sink.items_per_top_up();
        Ok(Self {
            scanner,
            sink,
            until_top_up,
            has_failed: false,
            has_ended: false,
            collected: None,
        })
    }

    /// Lets the scan skip the batches that others have compared with their stamps, and add its own.
    pub(crate) fn share(&mut self, compared: Arc<VerifiedBatches>) {
        self.scanner.share(compared);
    }

    /// Says that the records are those which an earlier scan collected. The answer covers what that did.
    pub(crate) fn set_collected(&mut self, summary: Summary) {
        self.collected = Some(summary);
    }

    /// Sets the memory for reads and waiting matches, and how much may be read or sifted at one
    /// time if that allows. Either can change between plans.
    pub(crate) fn set_memory_limits(&mut self, memory: usize, in_flight_bytes: usize) {
        self.scanner.set_memory_limits(memory, in_flight_bytes);
    }

    /// The next item, or `None` at the end. If it is pending, [`plan`](Self::plan).
    #[inline]
    pub(crate) fn poll(&mut self) -> Poll<Result<Option<T>>> {
        if let Some(item) = self.sink.take() {
            self.until_top_up = self.until_top_up.saturating_sub(1);
            return Poll::Ready(Ok(Some(item)));
        }
        let next = self.sink.peek();
        if self.is_over(next) { Poll::Ready(self.conclude().map(|()| None)) } else { Poll::Pending }
    }

    /// Whether [`poll`](Self::poll) would give an item or the end.
    pub(crate) fn is_ready(&mut self) -> bool {
        let next = self.sink.peek();
        next == Next::Item || self.is_over(next)
    }

    /// If this is true, [`poll`](Self::poll) is not pending.
    #[inline]
    pub(crate) fn has_item(&self) -> bool {
        self.sink.has_item()
    }

    /// Whether so much waits for the caller that no more harvests should be handed over.
    pub(crate) fn is_backed_up(&self) -> bool {
        self.sink.has_item() && self.sink.waiting_bytes() > self.scanner.memory() / 8
    }

    /// Whether to [`plan`](Self::plan) although items are at hand, so that they never run dry.
    /// Asking starts the count again.
    #[inline]
    pub(crate) fn take_top_up(&mut self) -> bool {
        let is_due = self.is_top_up_due();
        if is_due {
            self.until_top_up = self.sink.items_per_top_up();
        }
        is_due
    }

    #[inline]
    pub(crate) fn is_top_up_due(&self) -> bool {
        self.until_top_up == 0
    }

    /// What the engine needs now, beyond what it has asked for already.
    ///
    /// Afterwards it [is waiting](Self::is_waiting), or [`poll`](Self::poll) has something to do.
    pub(crate) fn plan(&mut self) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        while !self.scanner.may_put_off_planning() {
            // Peeking first lets finished keys go, so that nothing is asked on their behalf.
            self.sink.peek();
            let has_settled_more = self.scanner.find_needs(&mut *self.sink, &mut needs)?;
            let next = self.sink.peek();
            if next == Next::Item || self.is_over(next) {
                break;
            }
            self.scanner.check_for_dead_end(next, &*self.sink)?;
            if self.scanner.is_live() && self.scanner.query().strictness == Strictness::Strict {
                self.check_while_following()?;
            }
            if self.is_waiting() {
                break;
            }
            if !has_settled_more {
                self.scanner.move_on(next, &mut *self.sink)?;
            }
        }
        Ok(needs)
    }

    /// Whether some need has not been answered, or some job has not been handed back.
    pub(crate) fn is_waiting(&self) -> bool {
        self.scanner.is_waiting()
    }

    pub(crate) fn handle_bounds(&mut self, slot: Slot, bounds: Bounds) -> Result<()> {
        self.scanner.handle_bounds(slot, bounds, &mut *self.sink)
    }

    pub(crate) fn handle_offset(&mut self, slot: Slot, offset: Option<i64>) -> Result<()> {
        self.scanner.handle_offset(slot, offset, &mut *self.sink)
    }

    /// `None` means that the source cannot say.
    pub(crate) fn handle_epoch_end(&mut self, slot: Slot, end: Option<(i32, i64)>) -> Result<()> {
        self.scanner.handle_epoch_end(slot, end, &mut *self.sink)
    }

    /// A chunk gives a job, whose result goes to [`handle_job_result`](Self::handle_job_result).
    pub(crate) fn handle_read(&mut self, read: Read, reply: Reply) -> Result<Option<Job>> {
        self.scanner.handle_read(read, reply, &mut *self.sink)
    }

    pub(crate) fn handle_job_result(&mut self, result: JobResult) -> Result<()> {
        self.scanner.handle_job_result(result, &mut *self.sink)
    }

    /// The topic and the partition in a slot.
    pub(crate) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        self.scanner.name(slot)
    }

    /// Whether the scan would take in partitions that its topics have gained.
    pub(crate) fn wants_new_partitions(&self) -> bool {
        self.scanner.wants_new_partitions()
    }

    /// Follows those of the topic's partitions that are new, from their start.
    pub(crate) fn add_partitions(&mut self, topic: &TopicLayout) {
        self.scanner.add_partitions(topic, &mut *self.sink);
    }

    /// Enters that the scan has ended with an error, be it the engine's or a server's.
    pub(crate) fn fail(&mut self) {
        self.has_failed = true;
    }

    pub(crate) fn summary(&self) -> Summary {
        let own = self.scanner.summary(&*self.sink, self.has_failed);
        let Some(mut summary) = self.collected.clone() else { return own };
        for part in own.partitions.into_iter().filter(|part| part.unjudged.is_some()) {
            let is_same = |it: &&mut PartitionSummary| {
                (&it.topic, it.partition) == (&part.topic, part.partition)
            };
            if let Some(collected) = summary.partitions.iter_mut().find(is_same) {
                collected.unjudged = part.unjudged;
            }
        }
        // Part of a table is not all that lies below some offset.
        summary.checkpoint.take_if(|_| !self.has_ended || self.scanner.query().has_limit());
        summary
    }

    /// The summary is part of the answer, so every range is fixed even if none is read.
    fn is_over(&self, next: Next) -> bool {
        next == Next::End && self.scanner.is_placed()
    }

    fn conclude(&mut self) -> Result<()> {
        self.has_ended = true;
        self.scanner.monitor().set_progress(1.0);
        self.summary().check(self.scanner.query().strictness)
    }

    /// There may be no end at which to fail. An open transaction only delays its records.
    fn check_while_following(&self) -> Result<()> {
        let mut summary = self.summary();
        for part in &mut summary.partitions {
            part.hidden_offsets = 0;
        }
        summary.check(Strictness::Strict)
    }
}
