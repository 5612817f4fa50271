//! One partition's part of a scan: its state, and how it handles each reply.
//!
//! A partition goes through three stages. It waits for the log's bounds. It is then *set up*: the
//! log is checked against any checkpoint or index, and the range of offsets is resolved. Finally
//! the range is scanned. A later pass may scan the range again, or ask for new bounds and scan what
//! has been added to the log.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. A *job* decodes
//! and matches one chunk, and its *output* is what the *sink* needs to make the answer. A *pass* is
//! one traversal of all partitions' ranges. A *doubt* is a reason why the answer may lack records.

use std::ops::Range;
use std::sync::Arc;

use super::catch_up::{CatchUp, CatchUpRound};
use super::log_validator::LogValidator;
use super::range_resolver::{RangeResolver, offset_not_in_log, visible};
use super::range_scan::RangeScan;
use super::read_sizer::ReadSizer;
use super::resume_tracker::ResumeTracker;
use super::setup_step::SetupStep;
use super::time_lookup::{TimeBoundary, TimeLookup};
use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::exchange::{NO_END, Read, ReadPurpose, Slot, TopicLayout};
use crate::engine::job::{BatchFault, ChunkInfo, JobOutput};
use crate::engine::sink::{Delivery, Pass, RemainingMatches};
use crate::engine::skip_index::{
    Candidates, CheckResult, LogCheck, PartitionRange, SkipIndex, TimeLimits, VerifiedBatch,
    VerifiedBatches,
};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FRUITLESS_READS;
use crate::query::{Direction, Position, Query};
use crate::summary::PartitionSummary;

/// The state of one partition in a scan.
pub(super) struct PartitionScan {
    /// The partition's entry in the scan's summary, apart from what the sink adds.
    pub(super) summary: PartitionSummary,
    direction: Direction,
    stage: PartitionStage,
    pub(super) time_lookup: TimeLookup,
    pub(super) sizer: ReadSizer,
    /// The offsets to read, as they were resolved during setup.
    pub(super) range: Range<i64>,
    pub(super) catch_up: CatchUp,
    /// Whether the current range lies past the query's end. It is then read only to see whether
    /// wanted keys have later versions.
    pub(super) is_past_end: bool,
    /// Whether the query names the offset to start at.
    has_start_offset: bool,
    /// The end of the log at the query's isolation level, when the bounds were last requested.
    pub(super) log_end: i64,
    /// As in [`Bounds::stale_end`].
    pub(super) stale_end: i64,
    /// The last stable offset, when the bounds were last requested.
    pub(super) stable_end: i64,
    /// Whether one of the common partitioners assigns a wanted key to this partition.
    pub(super) is_likely: bool,
    /// Whether the query's partitioner assigns no key to this partition. The partition is then left
    /// unread, unless a key is assigned to it because the topic gains partitions.
    pub(super) is_dormant: bool,
    /// The bytes read so far, plus the expected bytes of the outstanding reads.
    pub(super) bytes_scanned: usize,
    pub(super) outstanding_reads: usize,
    /// The bytes of memory that the outputs of the outstanding reads are expected to take.
    pub(super) expected_memory: usize,
    /// The bytes of memory that the last read's output took, or `None` if that read had no match.
    pub(super) last_memory: Option<usize>,
    /// Whether the partition is being followed, and had no new records when it was last read.
    pub(super) is_idle: bool,
    /// Whether the scan has met a gap in any pass.
    pub(super) has_met_gap: bool,
    /// The number of reads in a row that returned bytes but covered no offset.
    fruitless_reads: u32,
    /// What the sink was last told in this pass about the partition's remaining matches.
    reported_remaining: Option<RemainingMatches>,
    /// The checkpoint that the scan resumes from, and what its own checkpoint will need.
    resume: ResumeTracker,
    /// The offsets that an index could not rule out, if there is an index.
    index_candidates: Option<Arc<Candidates>>,
}

/// How far a partition has got in the current pass.
enum PartitionStage {
    /// The log's bounds are needed.
    AwaitingBounds {
        /// Whether the request has been made.
        is_requested: bool,
        /// Whether the bounds are wanted only to find offsets added to the log. No setup follows
        /// then.
        is_refresh: bool,
    },
    Setup(Box<Setup>),
    Scanning(RangeScan),
}

/// A partition's setup. The log checks run first, starting with the checkpoint's, and then the
/// range is resolved.
struct Setup {
    bounds: Bounds,
    validator: LogValidator,
    resolver: RangeResolver,
}

impl PartitionScan {
    /// Fails if the query's checkpoint was made from a topic with another id.
    pub(super) fn new(query: &Query, topic: &TopicLayout, number: i32) -> Result<Self> {
        let mut part = Self::awaiting_bounds(query, topic, number, false);
        if let Some(point) = query.resumes_at(&topic.name, number) {
            part.resume.resume_from(point).map_err(|error| error.at_topic(&topic.name))?;
        }
        Ok(part)
    }

    /// A partition that its topic gained during the scan. It is followed from its first offset.
    pub(super) fn added(query: &Query, topic: &TopicLayout, number: i32, is_dormant: bool) -> Self {
        let mut part = Self { is_dormant, ..Self::awaiting_bounds(query, topic, number, true) };
        if is_dormant {
            part.start_range_scan(0..0);
        }
        part
    }

    fn awaiting_bounds(query: &Query, topic: &TopicLayout, number: i32, is_refresh: bool) -> Self {
        let is_trusted = query.looks_up_times && topic.has_exact_time_lookup;
        let start = query.start_of(&topic.name, number);
        Self {
            summary: PartitionSummary::new(topic.name.clone(), number),
            direction: query.direction,
            stage: PartitionStage::AwaitingBounds { is_requested: false, is_refresh },
            time_lookup: TimeLookup::new(is_trusted),
            sizer: ReadSizer::default(),
            range: 0..0,
            catch_up: CatchUp::default(),
            is_past_end: false,
            has_start_offset: matches!(start, Some(Position::Offset(_))),
            log_end: 0,
            stale_end: 0,
            stable_end: 0,
            is_likely: false,
            is_dormant: false,
            bytes_scanned: 0,
            outstanding_reads: 0,
            expected_memory: 0,
            last_memory: Some(0),
            is_idle: false,
            has_met_gap: false,
            fruitless_reads: 0,
            reported_remaining: None,
            resume: ResumeTracker::new(topic.id),
            index_candidates: None,
        }
    }

    /// The scan of the current range, or `None` if the partition has not reached that stage.
    pub(super) fn range_scan(&self) -> Option<&RangeScan> {
        let PartitionStage::Scanning(range_scan) = &self.stage else { return None };
        Some(range_scan)
    }

    /// Whether the partition may produce more matches soon.
    pub(super) fn may_have_more(&self) -> bool {
        !self.is_idle && self.range_scan().is_none_or(|scan| !scan.is_finished())
    }

    /// The error that keeps the partition from being read further, if any.
    pub(super) fn blocking_error(&self) -> Option<Error> {
        Some(self.add_context(self.range_scan()?.blocking_error()?.clone()))
    }

    /// The offsets whose records count in a read of this window.
    pub(super) fn read_range(&self, window: &Range<i64>) -> Range<i64> {
        match &self.stage {
            PartitionStage::AwaitingBounds { .. } => 0..0,
            PartitionStage::Setup(setup) => {
                setup.validator.read_range().unwrap_or(setup.resolver.read_range())
            }
            PartitionStage::Scanning(range_scan) => range_scan.range_around(window.start),
        }
    }

    /// The lowest offset that has to be read, once the range is resolved.
    pub(super) fn first_offset(&self) -> i64 {
        self.range.start.max(self.summary.range.start)
    }

    /// Adds the topic and partition to an error.
    pub(super) fn add_context(&self, error: Error) -> Error {
        error.at_partition(&self.summary.topic, self.summary.partition)
    }

    /// Where a later scan would resume, given what the sink has `delivered`. Returns `None` if no
    /// single offset separates the delivered records from the rest.
    pub(super) fn resume_point(&self, delivered: Delivery) -> Option<ResumePoint> {
        // The end of the range that was fixed when the scan started.
        let fixed_end = self.range.end.max(self.summary.range.start);
        let next_offset = match (&self.stage, delivered, self.direction) {
            (_, Delivery::Scattered, _) => return None,
            (PartitionStage::AwaitingBounds { is_refresh: false, .. }, ..) => {
                return self.resume.start();
            }
            (PartitionStage::Setup(_), _, Direction::Backward) => return None,
            (PartitionStage::Setup(_), _, Direction::Forward) => self.summary.range.start,
            (_, Delivery::Fixed, _) => fixed_end,
            (_, Delivery::Below(offset), Direction::Forward) => offset,
            (PartitionStage::Scanning(range_scan), _, Direction::Forward)
                if !range_scan.is_finished() =>
            {
                range_scan.coverage.remaining().start
            }
            // All that was scanned has been delivered, so only a postponed part can remain.
            _ => self.catch_up.late().map_or(self.summary.range.end, |late| late.start),
        };
        Some(self.resume.point_at(next_offset))
    }

    /// Keeps the batch ids from a job's output, and drops those that a checkpoint can no longer
    /// need.
    pub(super) fn keep_batch_ids(&mut self, batch_ids: Vec<BatchId>, delivered: Delivery) {
        let next_offset = match (self.direction, delivered) {
            (Direction::Backward, _) | (_, Delivery::Fixed) => self.range.end,
            (_, Delivery::Below(offset)) => offset,
            (_, Delivery::All | Delivery::Scattered) => i64::MAX,
        };
        self.resume.keep_batch_ids(batch_ids, next_offset);
    }

    /// Advances the setup, and returns the next request that it needs.
    ///
    /// Once the range is resolved, this asks the index for its candidates, and starts scanning.
    /// `partition_limit` is as in [`PartitionRange`].
    pub(super) fn set_up(
        &mut self,
        query: &Query,
        verified_batches: &VerifiedBatches,
        skip_index: Option<(&mut (dyn SkipIndex + 'static), Slot)>,
        partition_limit: Option<u64>,
    ) -> Result<SetupStep> {
        let checkpoint_check = self.checkpoint_check();
        let Setup { bounds, validator, resolver } = match &mut self.stage {
            PartitionStage::AwaitingBounds { is_requested, .. } if !*is_requested => {
                *is_requested = true;
                return Ok(SetupStep::Bounds);
            }
            PartitionStage::Setup(setup) if self.outstanding_reads == 0 => &mut **setup,
            _ => return Ok(SetupStep::Wait),
        };
        let topic_id = self.resume.topic_id();
        let Bounds { partition, leader_epoch, .. } = *bounds;
        // Without a topic id and a leader epoch, a verified batch cannot be cached.
        let in_this_log = |batch| {
            Some(VerifiedBatch {
                topic_id: topic_id?,
                partition,
                leader_epoch: leader_epoch?,
                batch,
            })
        };
        let is_verified =
            |batch| in_this_log(batch).is_some_and(|it| verified_batches.contains(it));
        let step = validator.step(*bounds, is_verified);
        if !matches!(step, SetupStep::Done) {
            self.sizer.expect_batch(validator.batch_bytes());
            return Ok(step);
        }
        let (checkpoint_result, index_results) =
            validator.check_results.split_at(usize::from(checkpoint_check.is_some()));
        // An unknown result is accepted. It means that the batch has been compacted away and that
        // no leader can confirm its epoch.
        if let Some(LogCheck { offset, .. }) = checkpoint_check
            && checkpoint_result == [CheckResult::Fails]
        {
            let message = "the log has been truncated or made again since the checkpoint";
            return Err(
                self.add_context(Error::new(ErrorKind::LogChanged, message).at_offset(offset))
            );
        }
        let partition_range = |range: &Range<i64>| PartitionRange {
            bounds: *bounds,
            range: range.clone(),
            check_results: index_results,
            direction: query.direction,
            partition_limit,
            needs_gaps: query.is_as_of_bound(),
        };
        let time_limits = match &skip_index {
            Some((index, slot)) => index.time_limits(*slot, &partition_range(&resolver.range)),
            None => TimeLimits::NONE,
        };
        let step = resolver.step(&mut self.time_lookup, time_limits);
        if let SetupStep::Done = step {
            for batch in validator.verified_batches().filter_map(in_this_log) {
                verified_batches.insert(batch);
            }
            self.range = resolver.range.clone();
            self.index_candidates = skip_index
                .and_then(|(index, slot)| index.candidates(slot, &partition_range(&self.range)))
                .map(Arc::new);
            let late = resolver.late.take();
            self.begin_range(query, late);
            // The reads made during setup say little about the range.
            self.bytes_scanned = 0;
            self.sizer = ReadSizer::default();
        }
        Ok(step)
    }

    /// Prepares the partition for a new pass. `is_wanted` says whether the sink can use more
    /// matches from it.
    pub(super) fn begin_pass(&mut self, pass: Pass, query: &Query, is_wanted: bool) {
        self.reported_remaining = None;
        match pass {
            Pass::Fixed => self.begin_range(query, None),
            Pass::CatchUp => match self.catch_up.begin_round(is_wanted) {
                CatchUpRound::Scan(late) => self.start_range_scan(late),
                CatchUpRound::AskForEnd => {
                    self.stage =
                        PartitionStage::AwaitingBounds { is_requested: false, is_refresh: true }
                }
                // Any offsets that a backward scan left unread have been ruled out.
                CatchUpRound::Nothing if self.direction == Direction::Backward => {
                    self.start_range_scan(0..0)
                }
                CatchUpRound::Nothing => {}
            },
            Pass::Live => {}
        }
    }

    /// Starts scanning the resolved range, apart from `late`: the part that follows a long run of
    /// records past `until`, which is postponed to a later pass.
    fn begin_range(&mut self, query: &Query, late: Option<Range<i64>>) {
        // Compaction may move a key past the range. That matters if the query has no fixed end, or
        // if it asks for keys' latest records as of an upper bound.
        let catches_up = !query.follow && (query.is_as_of_bound() || !self.has_end(query));
        let end = late.as_ref().map_or(self.range.end, |late| late.start);
        self.catch_up = CatchUp::new(catches_up, self.range.end, late);
        self.is_past_end = false;
        self.start_range_scan(self.range.start..end);
    }

    /// Whether the query ends at a fixed offset, so that records added to the log cannot match.
    fn has_end(&self, query: &Query) -> bool {
        let PartitionSummary { topic, partition, until_cut, .. } = &self.summary;
        until_cut.is_some()
            || query.end_of(topic, *partition).is_some()
            || query.fixed_ends.as_ref().is_some_and(|ends| !ends.catches_up)
    }

    /// Starts following the partition if it was dormant.
    pub(super) fn wake(&mut self) {
        if std::mem::take(&mut self.is_dormant) {
            self.stage = PartitionStage::AwaitingBounds { is_requested: false, is_refresh: true };
        }
    }

    /// Takes the log's bounds. The first bounds start the setup, for which `log_checks` supplies
    /// the index's checks and `late_time` is the timestamp from which a run of records postpones
    /// the rest of the range. Later bounds start a scan of the added offsets, and fail if the log
    /// has shrunk.
    pub(super) fn handle_bounds(
        &mut self,
        query: &Query,
        bounds: Bounds,
        late_time: Option<i64>,
        log_checks: impl FnOnce() -> Vec<LogCheck>,
    ) -> Result<()> {
        let log = visible(bounds, query.isolation);
        if let PartitionStage::AwaitingBounds { is_refresh: false, .. } = self.stage {
            let resumed = self.resume.start();
            let resolver = if self.is_dormant {
                RangeResolver::empty(log.clone(), resumed, &mut self.summary)
            } else {
                RangeResolver::new(query, bounds, resumed, late_time, &mut self.summary)?
            };
            let validator = LogValidator::new(
                self.checkpoint_check().into_iter().chain(log_checks()).collect(),
            );
            self.stage = PartitionStage::Setup(Box::new(Setup { bounds, validator, resolver }));
        } else if bounds.end < self.log_end {
            return Err(offset_not_in_log(self.log_end, bounds.start..bounds.end));
        } else {
            self.scan_added(query, bounds);
        }
        self.log_end = log.end;
        self.stale_end = bounds.stale_end;
        self.stable_end = bounds.stable_end;
        self.summary.log_start = bounds.start;
        Ok(())
    }

    /// Starts scanning the offsets that the log has gained. If the end has been requested again too
    /// many times, this raises a doubt about those offsets instead.
    fn scan_added(&mut self, query: &Query, bounds: Bounds) {
        let log = visible(bounds, query.isolation);
        let mut added = self.catch_up.advance_to(log.end);
        match query.start_of(&self.summary.topic, bounds.partition) {
            // The partition is new or was dormant, so the scan may skip what retention has already
            // deleted.
            _ if query.follow => added.start = added.start.max(log.start),
            Some(Position::Offset(start)) => added.start = added.start.max(start),
            _ => {}
        }
        if self.catch_up.has_given_up() && !added.is_empty() {
            self.summary.outrun = Some(added.clone());
            return self.start_range_scan(0..0);
        }
        self.is_past_end = self.has_end(query);
        if !self.is_past_end {
            self.summary.hidden_offsets = (bounds.end - log.end.max(added.start)).max(0) as u64;
            self.summary.range.end = self.summary.range.end.max(added.end);
        }
        self.start_range_scan(added);
    }

    /// Takes the answer to a time look-up.
    pub(super) fn handle_offset(&mut self, offset: Option<i64>) {
        if let Some(boundary) = self.time_lookup.answer(offset) {
            self.set_time_boundary(boundary);
        }
    }

    pub(super) fn handle_epoch_end(&mut self, end: Option<(i32, i64)>) {
        if let PartitionStage::Setup(setup) = &mut self.stage {
            setup.validator.handle_epoch_end(end);
        }
    }

    pub(super) fn set_time_boundary(&mut self, boundary: TimeBoundary) {
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.boundary = Some(boundary);
        }
    }

    /// Accounts for a read that is starting.
    pub(super) fn begin_read(&mut self, read: &Read) {
        self.outstanding_reads += 1;
        self.expected_memory += read.expected_memory;
        self.bytes_scanned += read.expected_bytes;
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.coverage.begin(read.window.clone());
        }
    }

    /// Removes a finished read from the accounts.
    pub(super) fn end_read(&mut self, read: &Read) {
        self.outstanding_reads -= 1;
        self.expected_memory -= read.expected_memory;
        self.bytes_scanned -= read.expected_bytes;
    }

    /// Replaces a read's expected size with the `size` of its chunk, and ends its window at
    /// `window_end`.
    pub(super) fn receive(&mut self, read: &Read, size: usize, window_end: i64) {
        self.bytes_scanned = self.bytes_scanned - read.expected_bytes + size;
        self.is_idle = false;
        if let PartitionStage::Scanning(range_scan) = &mut self.stage
            && window_end < read.window.end
        {
            range_scan.coverage.unclaim(&read.window);
            range_scan.coverage.begin(read.window.start..window_end);
        }
    }

    /// Takes a reply with no bytes, after which the window has to be read again.
    pub(super) fn handle_empty_reply(&mut self, read: &Read) {
        if read.is_live() {
            self.is_idle = true;
        } else {
            self.sizer.handle_empty_reply();
        }
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.coverage.unclaim(&read.window);
        }
    }

    /// Raises a doubt about a window for which the broker repeatedly returned nothing.
    pub(super) fn handle_unserved(&mut self, window: &Range<i64>) {
        let known = self.summary.unserved.take().unwrap_or(window.clone());
        self.summary.unserved = Some(known.start.min(window.start)..known.end.max(window.end));
    }

    /// Takes the reply that retention has moved the log's start to `start`, above the start of the
    /// read's window.
    pub(super) fn handle_trimmed(&mut self, read: Read, start: i64) {
        match &mut self.stage {
            PartitionStage::AwaitingBounds { .. } => {}
            PartitionStage::Setup(setup) if setup.validator.read_range().is_some() => {
                setup.validator.conclude(CheckResult::Unknown)
            }
            // If the range has lost offsets too, the reads of the range will find that out.
            PartitionStage::Setup(setup) => {
                setup.resolver.handle_read(read.purpose, start, &mut self.summary)
            }
            PartitionStage::Scanning(range_scan) => {
                range_scan.trim(read.window, start, self.resume.start().is_some());
                if self.direction == Direction::Backward && self.resume.start().is_none() {
                    self.record_new_start(start);
                }
            }
        }
    }

    /// If retention has deleted a forward scan's next offsets, continues at the log's new start. If
    /// `may_skip` returns false, or the scan resumed from a checkpoint, the partition is blocked
    /// with an error instead.
    pub(super) fn skip_deleted(&mut self, may_skip: impl FnOnce() -> bool) {
        let PartitionStage::Scanning(range_scan) = &mut self.stage else { return };
        if self.outstanding_reads > 0 {
            return;
        }
        let Some(deleted) = range_scan.take_deleted() else { return };
        if self.resume.start().is_some() || !may_skip() {
            return range_scan.fail(offset_not_in_log(deleted.start, deleted.end..NO_END));
        }
        let rest = range_scan.rest_from(deleted.end);
        self.start_range_scan(rest);
        self.record_new_start(deleted.end);
    }

    /// Records in the summary that retention has moved the start of the range to `start`.
    fn record_new_start(&mut self, start: i64) {
        let PartitionSummary { range, overtaken, is_clamped, log_start, .. } = &mut self.summary;
        let first = overtaken.as_ref().map_or(range.start, |lost| lost.start);
        range.start = start.clamp(range.start, range.end);
        *overtaken = Some(first..range.start);
        *is_clamped |= self.has_start_offset;
        *log_start = start.max(*log_start);
        self.catch_up.handle_retention();
    }

    /// Takes the result of a read's job. Outputs that wait for windows earlier in scan order may
    /// take up to `max_waiting_bytes`. Those that do not fit are dropped and read again.
    pub(super) fn handle_chunk_info(
        &mut self,
        read: Read,
        mut info: ChunkInfo,
        output: JobOutput,
        max_waiting_bytes: usize,
    ) -> Result<()> {
        self.bytes_scanned += info.bytes;
        self.last_memory = output.found.is_some().then_some(output.memory_size);
        self.time_lookup.observe(info.greatest_time);
        self.sizer.learn(&read.window, &info, output.memory_size);

        let is_fruitless = info.covered.end <= read.window.start && info.fault.is_none();
        self.fruitless_reads = if is_fruitless { self.fruitless_reads + 1 } else { 0 };
        if self.fruitless_reads >= FRUITLESS_READS {
            let message =
                "corrupt batch: repeated reads return bytes, but never the end of the batch";
            let error = Error::new(ErrorKind::Corrupt, message).at_offset(read.window.start);
            info.fault = Some(BatchFault { error, end: None });
        }

        match &mut self.stage {
            PartitionStage::AwaitingBounds { .. } => {}
            PartitionStage::Setup(setup) if setup.validator.read_range().is_some() => {
                setup.validator.handle_chunk_info(&info)
            }
            PartitionStage::Setup(setup) => match (read.purpose, info.fault) {
                (ReadPurpose::LateRun(run), Some(fault)) if !run.is_complete() => {
                    return Err(fault.error);
                }
                (purpose, _) => {
                    setup.resolver.handle_read(purpose, info.covered.end, &mut self.summary)
                }
            },
            PartitionStage::Scanning(range_scan) => {
                debug_assert!(matches!(read.purpose, ReadPurpose::Matches));
                self.resume.add_epochs(&info.epochs);
                range_scan.complete_read(read.window, info, output);
                range_scan.coverage.evict(max_waiting_bytes);
            }
        }
        Ok(())
    }

    /// Returns the next output in scan order with its offsets, or `None` if that output has not
    /// arrived. When following, this also extends the summary's range, and starts to wait for new
    /// records once the current range is finished.
    pub(super) fn advance(
        &mut self,
        pass: Pass,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<(Range<i64>, JobOutput)> {
        let PartitionStage::Scanning(range_scan) = &mut self.stage else { return None };
        let next = range_scan.advance(wants_key);
        if range_scan.take_gap() {
            self.has_met_gap = true;
            self.catch_up.handle_gap();
        }
        if pass == Pass::Live && !self.is_dormant {
            let PartitionSummary { range, hidden_offsets, .. } = &mut self.summary;
            let gained = range_scan.coverage.remaining().start.saturating_sub(range.end).max(0);
            *hidden_offsets = hidden_offsets.saturating_sub(gained.cast_unsigned());
            range.end += gained;
            if next.is_none() && range_scan.is_finished() {
                self.start_range_scan(self.summary.range.end..NO_END);
                self.is_idle = true;
            }
        }
        next
    }

    /// What the sink may assume about the matches that it has not received, or `None` if that has
    /// not changed since the last call in this pass.
    pub(super) fn take_remaining_update(&mut self) -> Option<RemainingMatches> {
        let remaining = self.range_scan().map_or(RemainingMatches::Unknown, RangeScan::remaining);
        (self.reported_remaining.replace(remaining) != Some(remaining)).then_some(remaining)
    }

    /// The check that the log is the one that the checkpoint was made from. A dormant partition
    /// needs none.
    fn checkpoint_check(&self) -> Option<LogCheck> {
        if self.is_dormant { None } else { self.resume.log_check() }
    }

    fn start_range_scan(&mut self, range: Range<i64>) {
        self.stage = PartitionStage::Scanning(RangeScan::new(
            self.direction,
            range,
            self.index_candidates.clone(),
        ));
    }
}
