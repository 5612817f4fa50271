//! The scanner, which has each partition's range read exactly once in a pass, and hands the jobs'
//! outputs to a sink in scan order.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. A *job* decodes
//! and matches one chunk, and its *output* is what the *sink* needs to make the answer. A *slot* is
//! a partition's index within the scan. A *pass* is one traversal of all partitions' ranges. A
//! partition's *frontier* is the offset up to which it has been covered with nothing missing. A
//! *doubt* is a reason why the answer may lack records.
//!
//! | Module | Purpose |
//! |---|---|
//! | `events` | how the scanner takes replies and results |
//! | `summary` | reports what was read, with the doubts and the checkpoint |
//! | `partition_scan` | one partition's state, and how it handles each reply |
//! | `log_validator` | checks that the log is the one that a checkpoint or an index was made from |
//! | `range_resolver` | turns the log's bounds, a checkpoint, `since` and `until` into a range |
//! | `setup_step` | the requests that those two make |
//! | `range_scan`, `coverage` | track which offsets of the range have been read |
//! | `catch_up` | reads past the range when compaction may have moved a key there |
//! | `resume_tracker` | gathers what a checkpoint stores about the log |
//! | `time_lookup` | finds the offset for a timestamp |
//! | `likely_partitions` | guesses which partitions hold the query's keys |
//! | `planner`, `read_sizer` | propose the next reads and their sizes |
//! | `scan_budget` | limits the memory and the bytes that the reads may take |
//! | `task_queue` | orders the work that the sink leaves to other threads |

mod catch_up;
mod coverage;
mod events;
mod likely_partitions;
mod log_validator;
mod partition_scan;
mod planner;
mod range_resolver;
mod range_scan;
mod read_sizer;
mod resume_tracker;
mod scan_budget;
mod setup_step;
mod summary;
mod task_queue;
mod time_lookup;

use std::sync::Arc;

use likely_partitions::LikelyPartitions;
use partition_scan::PartitionScan;
use planner::Planner;
pub(crate) use range_resolver::offset_not_in_log;
use scan_budget::ScanBudget;
use setup_step::SetupStep;
use task_queue::TaskQueue;
use time_lookup::LookupStep;

use super::exchange::{Need, Read, Slot, TopicLayout};
use super::job::{ChunkMatcher, JobSetup, TransactionMode};
use super::selection::Selection;
use super::sink::{Pass, Sink, SinkState, SinkTask};
use super::skip_index::{SkipIndex, VerifiedBatches};
use crate::doubt::Doubt;
use crate::error::{Error, Limit, Result};
use crate::query::{Direction, Query};
use crate::stats::Monitor;

/// While jobs are running, planning waits until there has been at least `partitions /
/// PARTITIONS_PER_EVENT` replies and job results.
const PARTITIONS_PER_EVENT: usize = 16;

/// The state of all of a scan's partitions. It prepares a job for each read, and turns the jobs'
/// results into input for the sink.
pub(super) struct Scanner {
    query: Query,
    monitor: Monitor,
    /// Indexed by slot.
    partitions: Vec<PartitionScan>,
    likely: LikelyPartitions,
    /// One doubt for each topic of which a log directory lacks partitions.
    missing_partitions: Vec<Doubt>,
    reads_saved_copy: bool,
    skip_index: Option<Box<dyn SkipIndex>>,
    verified_batches: Arc<VerifiedBatches>,
    budget: ScanBudget,
    pass: Pass,
    /// The number of needs that are unanswered, or whose job has not returned.
    outstanding: usize,
    /// The number of jobs that have not returned.
    jobs: usize,
    tasks: TaskQueue,
    /// The number of reads that have begun.
    reads: u64,
    /// The number of replies and job results since the last plan.
    events_since_plan: usize,
    /// The partition whose job returned most recently.
    last_read: Slot,
}

impl Scanner {
    pub(super) fn new(
        query: Query,
        selection: &Selection,
        skip_index: Option<Box<dyn SkipIndex>>,
        monitor: Monitor,
    ) -> Result<Self> {
        let mut partitions = Vec::with_capacity(selection.len());
        for (topic, slots) in &selection.topics {
            let key_partitions = topic.key_partitions(&query);
            for &(_, number) in &selection.partitions[slots.clone()] {
                let mut part = PartitionScan::new(&query, topic, number)?;
                part.is_dormant = key_partitions.as_ref().is_some_and(|it| !it.contains(&number));
                partitions.push(part);
            }
        }
        let likely = LikelyPartitions::new(&query, selection);
        for slot in likely.slots() {
            partitions[slot].is_likely = true;
        }
        let missing = selection.topics.iter().filter_map(|(it, _)| it.missing_partitions(&query));
        Ok(Self {
            missing_partitions: missing.collect(),
            reads_saved_copy: selection.topics.iter().any(|(it, _)| it.is_saved_copy),
            verified_batches: Arc::new(VerifiedBatches::new(monitor.clone())),
            budget: ScanBudget::new(&query),
            query,
            monitor,
            partitions,
            likely,
            skip_index,
            pass: Pass::Fixed,
            outstanding: 0,
            jobs: 0,
            tasks: TaskQueue::default(),
            reads: 0,
            events_since_plan: 0,
            last_read: 0,
        })
    }

    /// Replaces the scanner's own cache of verified batches with the client's.
    pub(super) fn share_verified_batches(&mut self, verified_batches: Arc<VerifiedBatches>) {
        self.verified_batches = verified_batches;
    }

    pub(super) fn set_memory_limits(&mut self, memory: usize, in_flight_bytes: usize) {
        self.budget.memory = memory;
        self.budget.max_in_flight = in_flight_bytes;
    }

    /// Whether to wait for more results before planning. A plan looks at every partition, so
    /// with thousands of them it is too slow to plan after every job.
    pub(super) fn may_delay_planning(&self) -> bool {
        (self.has_jobs() || self.has_tasks())
            && self.events_since_plan < self.partitions.len() / PARTITIONS_PER_EVENT
    }

    /// Appends the requests that the partitions need now to `needs`. Returns whether the sink was
    /// told anything new about a partition's remaining matches, which may let it make progress.
    pub(super) fn find_needs(
        &mut self,
        sink: &mut dyn Sink,
        needs: &mut Vec<Need>,
    ) -> Result<bool> {
        let needs_before = needs.len();
        let thresholds = sink.thresholds();
        let needs_memory = |(slot, part): &(Slot, &PartitionScan)| {
            part.may_have_more() || sink.waiting_memory(*slot) > 0
        };
        self.budget.active_partitions =
            self.partitions.iter().enumerate().filter(needs_memory).count();
        self.events_since_plan = 0;

        let mut has_changed = false;
        for slot in 0..self.partitions.len() {
            self.set_up(slot, sink, needs)?;
            if let Some(time) = self.planner(sink, &thresholds).time_to_locate(slot) {
                match self.partitions[slot].time_lookup.locate(time) {
                    LookupStep::Ask(time) => needs.push(Need::Offset(slot, time)),
                    LookupStep::Found(boundary) => {
                        self.partitions[slot].set_time_boundary(boundary)
                    }
                    LookupStep::Waiting | LookupStep::Unknown => {}
                }
            }
            has_changed |= self.feed_sink(slot, sink)?;
        }

        let planner = self.planner(sink, &thresholds);
        let mut active = planner.active_partitions();
        self.monitor.set_progress(planner.progress());
        loop {
            let reads = self.planner(sink, &thresholds).next_reads(&mut active);
            if reads.is_empty() {
                break;
            }
            for read in reads {
                self.begin_read(read, needs);
            }
        }
        self.outstanding += needs.len() - needs_before;
        Ok(has_changed)
    }

    /// Fails if the sink waits for a partition that an error has blocked.
    ///
    /// In a backward merge, matches from other partitions may yet make the blocked offsets
    /// irrelevant, so that case is left to [`begin_next_pass`](Self::begin_next_pass).
    pub(super) fn check_for_blocking_error(&self, next: SinkState, sink: &dyn Sink) -> Result<()> {
        let slots = match (next, self.query.direction) {
            (SinkState::Blocked(slot), Direction::Forward) => slot..slot + 1,
            (SinkState::Waiting, _) => 0..self.partitions.len(),
            _ => return Ok(()),
        };
        let mut wanted = slots.filter(|&slot| sink.wants(slot, None));
        wanted.find_map(|slot| self.partitions[slot].blocking_error()).map_or(Ok(()), Err)
    }

    /// Called when no request is outstanding and none can be made. Starts the pass that the sink
    /// asks for, or else returns the reason why the scan is stuck.
    pub(super) fn begin_next_pass(&mut self, next: SinkState, sink: &mut dyn Sink) -> Result<()> {
        let thresholds = sink.thresholds();
        let planner = self.planner(sink, &thresholds);
        let unfinished = (0..self.partitions.len()).find(|&slot| !planner.is_done(slot));
        let pass = match (next, unfinished) {
            (SinkState::Pass(pass), None) => pass,
            (SinkState::Blocked(slot), _) => return Err(self.stuck_error(Some(slot))),
            (_, slot) => return Err(self.stuck_error(slot)),
        };
        let mut is_overtaken = false;
        for part in &mut self.partitions {
            is_overtaken |= part.catch_up.take_overtaken();
        }
        // A key that retention removed from one partition may have been written again in any other.
        if is_overtaken {
            for part in &mut self.partitions {
                part.catch_up.handle_gap();
            }
        }
        self.pass = pass;
        sink.begin_pass(pass)?;
        for slot in 0..self.partitions.len() {
            self.partitions[slot].begin_pass(pass, &self.query, sink.wants(slot, None));
            self.feed_sink(slot, sink)?;
        }
        Ok(())
    }

    /// Prepares the job for the chunk that a read may return.
    pub(super) fn set_up_job(&self, read: &Read, sink: &dyn Sink) -> JobSetup {
        let part = &self.partitions[read.slot];
        let direction = self.query.direction;
        let (matcher, collector) = sink.matcher_and_collector(read.slot);
        let mut chunk_matcher = ChunkMatcher::new(
            matcher,
            self.name(read.slot),
            direction,
            part.read_range(&read.window),
            part.is_past_end,
            self.budget.partition_share().max(2 * read.expected_memory),
        );
        chunk_matcher.needs_first_key = self.likely.needs_key(read.slot);
        JobSetup {
            transaction_mode: TransactionMode::of(&self.query),
            chunk_matcher,
            collector,
            shrinks_window: direction == Direction::Forward && part.range_scan().is_some(),
            monitor: self.monitor.clone(),
        }
    }

    pub(super) fn take_tasks(&mut self) -> Vec<SinkTask> {
        self.tasks.take_ready()
    }

    /// Starts following the topic's new partitions. A partitioner may now assign a key to an old
    /// partition that was *dormant*: left unread because no key was assigned to it. That partition
    /// is then followed too.
    pub(super) fn add_partitions(&mut self, topic: &TopicLayout, sink: &mut dyn Sink) {
        if self.query.partitions_of(&topic.name).is_some() {
            return;
        }
        let is_own = |part: &&mut PartitionScan| part.summary.topic == topic.name;
        let own = self.partitions.iter_mut().filter(is_own);
        let mut known: Vec<_> = own.map(|part| (part.summary.partition, part)).collect();
        known.sort_by_key(|&(number, _)| number);
        let is_new = |number: &i32| known.binary_search_by_key(number, |it| it.0).is_err();
        let added: Vec<_> = topic.partitions.iter().copied().filter(is_new).collect();
        if added.is_empty() {
            return;
        }
        let key_partitions = topic.key_partitions(&self.query);
        let is_wanted = |number| key_partitions.as_ref().is_none_or(|it| it.contains(&number));
        for (number, part) in known {
            if is_wanted(number) {
                part.wake();
            }
        }
        for number in added {
            self.partitions.push(PartitionScan::added(
                &self.query,
                topic,
                number,
                !is_wanted(number),
            ));
            sink.add_partition();
        }
    }

    pub(super) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        let summary = &self.partitions[slot].summary;
        (&summary.topic, summary.partition)
    }

    pub(super) fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.outstanding > 0 || self.has_tasks()
    }

    pub(super) fn has_jobs(&self) -> bool {
        self.jobs > 0
    }

    pub(super) fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Whether every partition's range has been resolved.
    pub(super) fn are_ranges_resolved(&self) -> bool {
        self.partitions.iter().all(|part| part.range_scan().is_some())
    }

    /// Whether the scan is following the ends of the logs.
    pub(super) fn is_live(&self) -> bool {
        self.pass == Pass::Live
    }

    pub(super) fn query(&self) -> &Query {
        &self.query
    }

    pub(super) fn memory(&self) -> usize {
        self.budget.memory
    }

    pub(super) fn wants_new_partitions(&self) -> bool {
        self.is_live() && self.query.follows_growth()
    }

    fn planner<'a>(&'a self, sink: &'a dyn Sink, thresholds: &'a [Option<i64>]) -> Planner<'a> {
        let Self { query, partitions, budget, pass, last_read, .. } = self;
        Planner { query, partitions, budget, pass: *pass, last_read: *last_read, sink, thresholds }
    }

    /// Makes the next request, if any, that a partition needs before its range can be scanned.
    fn set_up(&mut self, slot: Slot, sink: &dyn Sink, needs: &mut Vec<Need>) -> Result<()> {
        let skip_index = self.skip_index.as_deref_mut().map(|index| (index, slot));
        let part = &mut self.partitions[slot];
        match part.set_up(
            &self.query,
            &self.verified_batches,
            skip_index,
            sink.partition_limit(),
        )? {
            SetupStep::EpochEnd(epoch) => needs.push(Need::EpochEnd(slot, epoch)),
            SetupStep::Bounds => needs.push(Need::Bounds(slot)),
            SetupStep::Offset(time) => needs.push(Need::Offset(slot, time)),
            SetupStep::Read(window, purpose) => {
                if let Some(read) = self.planner(sink, &[]).setup_read(slot, window, purpose) {
                    self.begin_read(read, needs);
                }
            }
            SetupStep::Wait | SetupStep::Done => {}
        }
        Ok(())
    }

    /// Accounts for a read, and adds it to `needs`.
    fn begin_read(&mut self, mut read: Read, needs: &mut Vec<Need>) {
        read.id = self.reads;
        self.reads += 1;
        self.budget.in_flight += read.expected_bytes;
        self.partitions[read.slot].begin_read(&read);
        needs.push(Need::Read(read));
    }

    /// Gives the sink the outputs that the partition's frontier has reached. Returns whether the
    /// sink was also told anything new about the partition's remaining matches.
    fn feed_sink(&mut self, slot: Slot, sink: &mut dyn Sink) -> Result<bool> {
        let part = &mut self.partitions[slot];
        let mut has_matches = false;
        while let Some((offsets, mut output)) =
            part.advance(self.pass, |key| sink.wants_key(slot, key))
        {
            has_matches |= output.found.is_some();
            let batch_ids = std::mem::take(&mut output.batch_ids);
            sink.accept(slot, offsets, output).map_err(|error| part.add_context(error))?;
            part.keep_batch_ids(batch_ids, sink.report(slot).delivered);
        }
        // A scan that follows the log has promised every record that is written, so it cannot skip
        // records that retention has deleted.
        part.skip_deleted(|| self.pass != Pass::Live && sink.skip_deleted(slot));
        if part.catch_up.is_due() {
            sink.expect_catch_up();
        }
        let remaining = part.take_remaining_update();
        if let Some(remaining) = remaining {
            sink.set_remaining(slot, remaining)?;
        }
        for task in sink.take_tasks() {
            self.budget.in_flight += task.memory_size;
            self.tasks.push(task);
        }
        if has_matches && self.query.keys.is_some() {
            // Progress reports show the best match so far.
            self.monitor.set_best(sink.best().cloned());
        }
        Ok(remaining.is_some())
    }

    /// The error for a scan that cannot go on: the error that blocks `slot`, if there is one.
    /// Otherwise the query's `max_bytes` has been used up.
    fn stuck_error(&self, slot: Option<Slot>) -> Error {
        slot.and_then(|slot| self.partitions[slot].blocking_error()).unwrap_or_else(|| {
            debug_assert_eq!(
                self.budget.bytes_left(),
                0,
                "only `max_bytes` stops a partition that has no error"
            );
            let read = self.budget.bytes_read as u64 + self.query.spent_bytes;
            let message = format!("the answer is incomplete: gave up after reading {read} bytes");
            Error::past_limit(Limit::MaxBytes, message)
        })
    }
}

/// Invariants and measurements for the model's tests.
#[cfg(any(test, fuzzing))]
impl Scanner {
    pub(super) fn assert_nothing_is_outstanding(&self) {
        assert_eq!((self.budget.in_flight, self.jobs), (0, 0));
        for part in &self.partitions {
            assert_eq!((part.outstanding_reads, part.expected_memory), (0, 0));
            assert!(part.bytes_scanned <= self.budget.bytes_read);
        }
    }

    /// The bytes that are being read or decoded, or that wait to be delivered.
    pub(super) fn held_bytes(&self, sink: &dyn Sink) -> usize {
        let waiting = self.partitions.iter().enumerate().map(|(slot, part)| {
            sink.waiting_memory(slot)
                + part.range_scan().map_or(0, |scan| scan.coverage.memory_size())
        });
        self.budget.in_flight
            + sink.waiting_bytes()
            + sink.pending_memory()
            + waiting.sum::<usize>()
    }
}
