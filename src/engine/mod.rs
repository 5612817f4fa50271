//! The engine, which decides what a scan reads and what its answer is. It does no I/O, starts no
//! thread and reads no clock.
//!
//! A driver asks the engine for its [`Need`]s, hands back the replies in any order, runs the
//! [`Job`]s and [`SinkTask`]s that they give rise to, and polls for the answer's items. The engine
//! never sees the bytes of a read. The *driver* is the code that does the I/O.
//! A job decodes and matches a *chunk*, the bytes of one read, and a *sink*
//! makes the answer from the jobs' outputs. A *doubt* is a reason why the answer may lack records.
//! `docs/architecture.md` defines the other terms that all modules share.
//!
//! | Module | Purpose |
//! |---|---|
//! | `exchange` | the requests and replies that pass between the engine and its driver |
//! | `selection` | which partitions a query reads |
//! | `scan` | plans reads so that each partition's range is covered exactly once in a pass |
//! | `skip_index` | how an index tells a scan which offsets cannot match |
//! | `job` | decodes and matches one chunk, on any thread |
//! | `sink` | makes the answer from the jobs' outputs, by a merge or a fold |
//! | `late_run` | detects where a partition's timestamps have moved well past a query's `until` |
//! | `batch_header` | what a batch's header proves about its records |
//! | `model` | a simulated Kafka and a reference implementation, for tests and the fuzzer |

mod batch_header;
mod exchange;
mod job;
mod late_run;
#[cfg(any(test, fuzzing))]
pub(crate) mod model;
mod scan;
mod selection;
pub(crate) mod sink;
pub(crate) mod skip_index;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::task::Poll;

pub(crate) use exchange::{
    Chunk, Need, Read, Reply, Slot, TopicLayout, TransactionStart, WindowTransactions,
};
pub(crate) use job::{Job, JobResult, JobSetup, Receipt, batch_error, offsets_out_of_order};
use scan::Scanner;
pub(crate) use scan::offset_not_in_log;
pub(crate) use selection::Selection;
pub(crate) use sink::MakeSink;
use sink::{Formatter, ItemSink, SinkState, SinkTask, TaskResult};
use skip_index::{MakeSkipIndex, VerifiedBatches};

use crate::bounds::Bounds;
use crate::error::Result;
use crate::query::Query;
use crate::record::Page;
use crate::stats::Monitor;
use crate::summary::{Strictness, Summary};

/// One scan: a scanner, which plans the reads, and the sink that turns their results into items of
/// type `T`.
///
/// After any method has returned an error, the caller may only ask for the summary.
pub(crate) struct Engine<T> {
    scanner: Scanner,
    sink: Box<dyn ItemSink<T>>,
    /// How many more items the caller may take before the next top-up. A top-up plans new reads
    /// although items are still waiting, so that the supply of items does not run out.
    items_until_top_up: usize,
    has_failed: bool,
    has_ended: bool,
    /// Set if this scan reads a table, which holds each key's latest record. It is the summary of
    /// the earlier scan that built the table.
    table_summary: Option<Summary>,
}

impl<T> Engine<T> {
    /// `topics` must be sorted by name and have no duplicates.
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
        let items_until_top_up = sink.items_per_top_up();
        Ok(Self {
            scanner,
            sink,
            items_until_top_up,
            has_failed: false,
            has_ended: false,
            table_summary: None,
        })
    }

    /// Shares a cache of verified batches with the client's other scans, so that a batch which
    /// identifies a log is read only once.
    pub(crate) fn share_verified_batches(&mut self, verified_batches: Arc<VerifiedBatches>) {
        self.scanner.share_verified_batches(verified_batches);
    }

    /// Marks this scan as reading a table that an earlier scan built. The answer covers the ranges
    /// in that scan's `summary`.
    pub(crate) fn set_table_summary(&mut self, summary: Summary) {
        self.table_summary = Some(summary);
    }

    /// Sets two limits, in bytes: `memory` for reads and waiting matches together, and
    /// `in_flight_bytes` for what is being read or decoded at one time. Both may change between
    /// plans.
    pub(crate) fn set_memory_limits(&mut self, memory: usize, in_flight_bytes: usize) {
        self.scanner.set_memory_limits(memory, in_flight_bytes);
    }

    /// Returns the next item, or `None` at the end. After `Pending`, call [`plan`](Self::plan).
    #[inline]
    pub(crate) fn poll(&mut self) -> Poll<Result<Option<T>>> {
        let item = self.sink.take();
        self.deliver(item, 1)
    }

    /// Like [`poll`](Self::poll), which must not be called after this, for a page of records.
    pub(crate) fn poll_page(&mut self, formatter: &Formatter) -> Poll<Result<Option<Page>>> {
        let page = self.sink.take_page(formatter);
        let records = page.as_ref().map_or(0, Page::len);
        self.deliver(page, records)
    }

    /// Returns what the sink has given, which stands for `count` items, or else the end.
    #[inline]
    fn deliver<U>(&mut self, item: Option<U>, count: usize) -> Poll<Result<Option<U>>> {
        if let Some(item) = item {
            self.items_until_top_up = self.items_until_top_up.saturating_sub(count);
            return Poll::Ready(Ok(Some(item)));
        }
        let next = self.sink.peek();
        if self.is_over(next) { Poll::Ready(self.finish().map(|()| None)) } else { Poll::Pending }
    }

    /// Whether [`poll`](Self::poll) would return an item or the end.
    pub(crate) fn is_ready(&mut self) -> bool {
        let next = self.sink.peek();
        next == SinkState::Item || self.is_over(next)
    }

    /// A cheap test for a waiting item. If it is true, [`poll`](Self::poll) is not pending.
    #[inline]
    pub(crate) fn has_item(&self) -> bool {
        self.sink.has_item()
    }

    /// Whether the items that wait for the caller take more than an eighth of the memory limit. The
    /// driver should then hold back job results.
    pub(crate) fn is_backed_up(&self) -> bool {
        self.sink.has_item() && self.sink.waiting_bytes() > self.scanner.memory() / 8
    }

    /// Returns whether the driver should [`plan`](Self::plan) although items are waiting. If so,
    /// the countdown to the next top-up starts again.
    #[inline]
    pub(crate) fn take_top_up(&mut self) -> bool {
        let is_due = self.is_top_up_due();
        if is_due {
            self.items_until_top_up = self.sink.items_per_top_up();
        }
        is_due
    }

    #[inline]
    pub(crate) fn is_top_up_due(&self) -> bool {
        self.items_until_top_up == 0
    }

    /// Returns the requests that the engine needs now, apart from those it has returned before.
    ///
    /// Afterwards either the engine [is waiting](Self::is_waiting), or [`poll`](Self::poll) can
    /// make progress.
    pub(crate) fn plan(&mut self) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        while !self.scanner.may_delay_planning() {
            // Peeking makes the sink move past the query's keys whose matches have all been
            // delivered, so that nothing more is read for those keys.
            self.sink.peek();
            let has_told_sink = self.scanner.find_needs(&mut *self.sink, &mut needs)?;
            let next = self.sink.peek();
            if next == SinkState::Item || self.is_over(next) {
                break;
            }
            self.scanner.check_for_blocking_error(next, &*self.sink)?;
            if self.scanner.is_live() && self.scanner.query().strictness == Strictness::Strict {
                self.check_while_following()?;
            }
            if self.is_waiting() {
                break;
            }
            // Nothing is outstanding and the sink has had no news, so this pass can go no further.
            if !has_told_sink {
                self.scanner.begin_next_pass(next, &mut *self.sink)?;
            }
        }
        Ok(needs)
    }

    /// Whether any need is unanswered, or the result of any job or task has not been handed back.
    pub(crate) fn is_waiting(&self) -> bool {
        self.scanner.is_waiting()
    }

    /// Takes the answer to a [`Need::Bounds`].
    pub(crate) fn handle_bounds(&mut self, slot: Slot, bounds: Bounds) -> Result<()> {
        self.scanner.handle_bounds(slot, bounds, &mut *self.sink)
    }

    /// Takes the answer to a [`Need::Offset`]. `None` means that the broker found no such offset.
    pub(crate) fn handle_offset(&mut self, slot: Slot, offset: Option<i64>) -> Result<()> {
        self.scanner.handle_offset(slot, offset, &mut *self.sink)
    }

    /// Takes the answer to a [`Need::EpochEnd`]: an epoch and its end offset, or `None` if the
    /// backend cannot say.
    pub(crate) fn handle_epoch_end(&mut self, slot: Slot, end: Option<(i32, i64)>) -> Result<()> {
        self.scanner.handle_epoch_end(slot, end, &mut *self.sink)
    }

    /// Whether some job's result has not been handed back.
    pub(crate) fn has_jobs(&self) -> bool {
        self.scanner.has_jobs()
    }

    /// Prepares for the reply to a [`Need::Read`] that [`plan`](Self::plan) has just returned.
    pub(crate) fn set_up_job(&self, read: &Read) -> JobSetup {
        self.scanner.set_up_job(read, &*self.sink)
    }

    /// Takes the answer to a [`Need::Read`], from [`JobSetup::receive`]. If that gave a job too,
    /// the driver must run it and then call [`handle_job_result`](Self::handle_job_result).
    pub(crate) fn handle_receipt(&mut self, receipt: Receipt) -> Result<()> {
        self.scanner.handle_receipt(receipt, &mut *self.sink)
    }

    pub(crate) fn handle_job_result(&mut self, result: JobResult) -> Result<()> {
        self.scanner.handle_job_result(result, &mut *self.sink)
    }

    /// Returns the tasks that can start. Any call to `plan` or to a `handle_` method may add some.
    /// The driver must run each, and call [`handle_task_result`](Self::handle_task_result).
    pub(crate) fn take_tasks(&mut self) -> Vec<SinkTask> {
        self.scanner.take_tasks()
    }

    pub(crate) fn handle_task_result(&mut self, result: TaskResult) -> Result<()> {
        self.scanner.handle_task_result(result)
    }

    /// The topic name and partition number of a slot.
    pub(crate) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        self.scanner.name(slot)
    }

    /// Whether the scan follows its topics, and wants to be told of partitions that they gain.
    pub(crate) fn wants_new_partitions(&self) -> bool {
        self.scanner.wants_new_partitions()
    }

    /// Starts following, from their first offset, those of the topic's partitions that are new.
    pub(crate) fn add_partitions(&mut self, topic: &TopicLayout) {
        self.scanner.add_partitions(topic, &mut *self.sink);
    }

    /// Records that the scan has ended with an error, whether the engine's or the backend's.
    pub(crate) fn fail(&mut self) {
        self.has_failed = true;
    }

    /// What the answer covers so far, and the doubts about it.
    pub(crate) fn summary(&self) -> Summary {
        let own = self.scanner.summary(&*self.sink, self.has_failed);
        let Some(mut summary) = self.table_summary.clone() else { return own };
        // Filters run in this scan, so only it knows which records they could not judge.
        for part in own.partitions.into_iter().filter(|part| part.unjudged.is_some()) {
            let mut partitions = summary.partitions.iter_mut();
            if let Some(same) =
                partitions.find(|it| it.topic == part.topic && it.partition == part.partition)
            {
                same.unjudged = part.unjudged;
            }
        }
        // A checkpoint says that everything below its offsets was delivered, which is true only
        // once the whole table has been delivered.
        if !self.has_ended || self.scanner.query().has_limit() {
            summary.checkpoint = None;
        }
        summary
    }

    /// Whether the scan has ended. The summary states every partition's range, so all ranges must
    /// be resolved even if the sink needs no record.
    fn is_over(&self, next: SinkState) -> bool {
        next == SinkState::End && self.scanner.are_ranges_resolved() && !self.scanner.has_tasks()
    }

    /// Ends the scan, and fails if the summary has a doubt that the query does not tolerate.
    fn finish(&mut self) -> Result<()> {
        self.has_ended = true;
        self.scanner.monitor().set_progress(1.0);
        self.summary().check(self.scanner.query().strictness)
    }

    /// Fails on any doubt of a strict scan that follows the log, since such a scan may never reach
    /// `finish`. An open transaction is no doubt here, because it only delays its records.
    fn check_while_following(&self) -> Result<()> {
        let mut summary = self.summary();
        for part in &mut summary.partitions {
            part.hidden_offsets = 0;
        }
        summary.check(Strictness::Strict)
    }
}
