//! One partition's part of a scan: its state, and how it handles each reply.
//!
//! A partition goes through three stages. It waits for the log's bounds. It is then *set up*: the
//! log is checked against any checkpoint or index, and the range of offsets is resolved. Finally
//! the range is scanned. A later pass may scan the range again, or ask for new bounds and scan what
//! has been added to the log. `ranges` has the steps that lead to a range, and `reads` has those
//! of each read.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. A *job* decodes
//! and matches one chunk, and its *output* is what the *sink* needs to make the answer. A *pass* is
//! one traversal of all partitions' ranges. A *doubt* is a reason why the answer may lack records.

mod ranges;
mod reads;

use std::ops::Range;
use std::sync::Arc;

use super::catch_up::CatchUp;
use super::log_validator::LogValidator;
use super::range_resolver::RangeResolver;
use super::range_scan::RangeScan;
use super::read_sizer::ReadSizer;
use super::resume_tracker::ResumeTracker;
use super::time_lookup::{TimeBoundary, TimeLookup};
use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::exchange::{NO_END, TopicLayout};
use crate::engine::job::JobOutput;
use crate::engine::sink::{Delivery, Pass, RemainingMatches};
use crate::engine::skip_index::Candidates;
use crate::error::{Error, Result};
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

    /// Takes the answer to a time look-up.
    pub(super) fn handle_offset(&mut self, offset: Option<i64>) {
        if let Some(boundary) = self.time_lookup.answer(offset) {
            self.set_time_boundary(boundary);
        }
    }

    pub(super) fn set_time_boundary(&mut self, boundary: TimeBoundary) {
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.boundary = Some(boundary);
        }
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

    fn start_range_scan(&mut self, range: Range<i64>) {
        self.stage = PartitionStage::Scanning(RangeScan::new(
            self.direction,
            range,
            self.index_candidates.clone(),
        ));
    }
}
