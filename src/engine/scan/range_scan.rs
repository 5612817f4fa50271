//! One traversal of a range of one partition: which offsets to read next, and how far the frontier
//! can move. The frontier is the offset up to which the range has been covered with nothing
//! missing. A *gap* is offsets whose records the log cleaner has removed.
//!
//! This adds four things to [`Coverage`]: skipping the offsets that an index rules out, bounding
//! the timestamps of unread records, finding where a damaged batch lies, and handling retention.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. A *job* decodes
//! and matches one chunk, and its *output* is what the *sink* needs to make the answer. A
//! *candidate range* is offsets that an index could not rule out. *Beyond* the frontier means not
//! yet covered: above it in a forward scan, and below it in a backward scan.

use std::ops::Range;
use std::sync::Arc;

use super::coverage::{ClaimState, Coverage};
use super::range_resolver::offset_not_in_log;
use super::time_lookup::TimeBoundary;
use crate::engine::exchange::NO_END;
use crate::engine::job::{BatchFault, ChunkInfo, JobOutput};
use crate::engine::sink::RemainingMatches;
use crate::engine::skip_index::{CandidateRange, Candidates};
use crate::error::Error;
use crate::query::Direction;

/// The progress of a scan through one range.
pub(super) struct RangeScan {
    direction: Direction,
    range: Range<i64>,
    /// If this is set, only these offsets are read, and the rest count as covered.
    pub(super) index_candidates: Option<Arc<Candidates>>,
    /// Whether the frontier has reached a candidate range that the index marked as [a
    /// fallback](CandidateRange::fallback_for_key). A fallback is needed only if its key is still
    /// wanted by then, so none is read ahead until one has proved necessary.
    reads_fallbacks: bool,
    pub(super) coverage: Coverage,
    /// The result of the latest time look-up, until the frontier of a backward scan reaches it.
    pub(super) boundary: Option<TimeBoundary>,
    /// Every record beyond the frontier has a timestamp before this.
    remaining_before: Option<i64>,
    /// In a backward scan, the timestamp of the lowest record that has been covered, if it is
    /// known.
    frontier_time: Option<i64>,
    /// Whether the log cleaner may have removed records since [`take_gap`](Self::take_gap) was last
    /// called.
    has_met_gap: bool,
    /// In a backward scan, a range that holds a damaged batch at an unknown offset. The answer may
    /// need only the offsets above that batch, so the range is bisected until the damage is at the
    /// frontier.
    damaged_range: Option<Range<i64>>,
    /// Why the frontier cannot move: a filter or reducer failed on the next record, or retention
    /// has deleted that record.
    failure: Option<Error>,
    /// In a forward scan, the log's new start, if retention has moved it above a window.
    log_start: Option<i64>,
}

impl RangeScan {
    pub(super) fn new(
        direction: Direction,
        range: Range<i64>,
        index_candidates: Option<Arc<Candidates>>,
    ) -> Self {
        let coverage = Coverage::new(direction, range.clone());
        Self {
            direction,
            range,
            coverage,
            boundary: None,
            remaining_before: None,
            frontier_time: None,
            has_met_gap: false,
            damaged_range: None,
            index_candidates,
            reads_fallbacks: false,
            failure: None,
            log_start: None,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.coverage.remaining().is_empty() && self.failure.is_none()
    }

    /// What is known about the matches beyond the frontier.
    pub(super) fn remaining(&self) -> RemainingMatches {
        if self.is_finished() {
            RemainingMatches::Finished
        } else {
            self.remaining_before.map_or(RemainingMatches::Unknown, RemainingMatches::Before)
        }
    }

    /// The error that keeps the frontier from moving, if any. It fails the scan only if the answer
    /// needs more of this partition.
    pub(super) fn blocking_error(&self) -> Option<&Error> {
        self.failure.as_ref().or_else(|| self.coverage.blocking_error())
    }

    /// Whether a range is being bisected to find a damaged batch.
    pub(super) fn is_locating_damage(&self) -> bool {
        self.damaged_range.is_some()
    }

    /// Whether every record beyond the frontier has a timestamp before `time`.
    pub(super) fn is_past(&self, time: i64) -> bool {
        self.remaining_before.is_some_and(|remaining_before| remaining_before <= time)
    }

    /// The offsets whose records count in a read at `offset`: the whole range, or with an index,
    /// the part of it that lies in the same candidate range.
    pub(super) fn range_around(&self, offset: i64) -> Range<i64> {
        let candidate = self.index_candidates.as_ref().and_then(|it| it.around(offset));
        let Range { start, end } = self.range;
        candidate.map_or(start..end, |it| it.start.max(start)..it.end.min(end))
    }

    /// The offsets to read next: the unread range nearest the frontier, without any offsets below
    /// `lowest`. `wants_key` says whether the sink can still use a match of the key at a given
    /// index among the query's keys.
    pub(super) fn next_unread(
        &self,
        lowest: i64,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<Range<i64>> {
        let is_due = |it: &CandidateRange| {
            it.fallback_for_key.is_none_or(|key| self.reads_fallbacks && wants_key(key))
        };
        let pick = |unread| match &self.index_candidates {
            Some(index_candidates) => {
                Some(index_candidates.first_in(&unread, self.direction, is_due)?.offsets)
            }
            None => Some(unread),
        };
        if self.failure.is_some() || self.log_start.is_some() {
            return None;
        }
        let mut unread = self.coverage.next_unread(pick)?;
        unread.start = unread.start.max(lowest);
        if unread.is_empty() {
            return None;
        }
        if let Some(damaged_range) = &self.damaged_range {
            if unread.end > damaged_range.end {
                // The offsets above the damaged range are read on their own.
                unread.start = unread.start.max(damaged_range.end);
            } else if unread.end > damaged_range.start {
                unread.start = unread.start.max(damaged_range.start).midpoint(unread.end);
            }
        }
        Some(unread)
    }

    /// Records the result of a read of `window`. Offsets that the chunk did not cover become unread
    /// again.
    pub(super) fn complete_read(&mut self, window: Range<i64>, info: ChunkInfo, output: JobOutput) {
        self.coverage.unclaim(&window);
        let rest = info.covered.end..window.end;
        if rest.start > window.start {
            // If the first batch starts below the range, only its records inside the range were
            // matched.
            let start = info.covered.start.max(self.range_around(window.start).start);
            self.coverage.claim(start..info.covered.end, ClaimState::Done(output));
        }
        let Some(BatchFault { error, end }) = info.fault else { return };
        // If the damaged batch's header cannot be trusted, its position is certain only when the
        // read began exactly at it.
        let is_certain = rest == window
            && (self.direction == Direction::Forward || window.end - window.start == 1);
        match end.or(is_certain.then_some(window.end)) {
            Some(end) => self.coverage.claim(rest.start..end, ClaimState::Unreadable(error)),
            // The next read starts at the damaged batch, which makes its position certain.
            None if self.direction == Direction::Forward => {}
            // Damage nearer the frontier is located first.
            None if self.damaged_range.as_ref().is_some_and(|nearer| nearer.start >= rest.end) => {}
            None => self.damaged_range = Some(rest),
        }
    }

    /// Records that a read of `window` failed because retention has moved the log's start to
    /// `start`. A scan that resumed from a checkpoint cannot do without the deleted offsets.
    pub(super) fn trim(&mut self, window: Range<i64>, start: i64, is_resumed: bool) {
        self.coverage.unclaim(&window);
        match self.direction {
            Direction::Forward => self.log_start = self.log_start.max(Some(start)),
            Direction::Backward if is_resumed => {
                let error = offset_not_in_log(window.start, start..NO_END);
                self.coverage
                    .claim(window.start..start.min(window.end), ClaimState::Unreadable(error));
            }
            Direction::Backward => self.coverage.trim(start),
        }
    }

    /// In a forward scan, returns the offsets at the frontier that retention has deleted, if any.
    /// The caller must wait until no read is outstanding.
    pub(super) fn take_deleted(&mut self) -> Option<Range<i64>> {
        let start = self.log_start.take()?;
        if self.blocking_error().is_some() {
            return None;
        }
        let remaining = self.coverage.remaining();
        (remaining.start < start && !remaining.is_empty()).then_some(remaining.start..start)
    }

    /// The part of the range from `offset` on.
    pub(super) fn rest_from(&self, offset: i64) -> Range<i64> {
        offset.min(self.range.end)..self.range.end
    }

    /// Blocks the frontier with an error.
    pub(super) fn fail(&mut self, error: Error) {
        self.failure = Some(error);
    }

    /// Moves the frontier over the next waiting output, and returns that output with its offsets.
    /// If there is none, this applies any time boundary that the frontier has reached, and returns
    /// `None`.
    pub(super) fn advance(
        &mut self,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<(Range<i64>, JobOutput)> {
        if self.failure.is_none()
            && let Some(index_candidates) = &self.index_candidates
        {
            let is_wanted = |range: &CandidateRange| range.fallback_for_key.is_none_or(&wants_key);
            let next =
                index_candidates.first_in(&self.coverage.remaining(), self.direction, is_wanted);
            self.reads_fallbacks |= next.as_ref().is_some_and(|it| it.fallback_for_key.is_some());
            self.coverage.skip_to(next.map(|it| it.offsets));
        }
        if self.failure.is_none()
            && let Some((offsets, mut output)) = self.coverage.advance()
        {
            self.failure = output.failure.take().map(|failure| failure.error);
            self.frontier_time = output.first_time;
            self.has_met_gap |= !output.gaps.is_empty();
            return Some((offsets, output));
        }
        let frontier = self.coverage.remaining().end;
        self.damaged_range.take_if(|damaged_range| damaged_range.start >= frontier);
        if let Some(boundary) = self.boundary.take_if(|boundary| boundary.offset >= frontier) {
            self.remaining_before =
                Some(self.remaining_before.map_or(boundary.time, |known| known.min(boundary.time)));
            self.has_met_gap |= self.may_hide_gap(boundary);
        }
        None
    }

    /// Returns whether the log cleaner may have removed records since the last call.
    pub(super) fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_met_gap)
    }

    /// Whether a time boundary that the frontier has reached may be this high only because the log
    /// cleaner has removed records that the scan would otherwise have had to read.
    fn may_hide_gap(&self, boundary: TimeBoundary) -> bool {
        let remaining = self.coverage.remaining();
        // The boundary lies one offset below the broker's answer, so the lowest record that was
        // read should have a timestamp before the boundary's. If it does not, or no record was
        // read, that offset may be a gap.
        let is_contradicted = match self.frontier_time {
            Some(time) => time >= boundary.time,
            None => remaining.end == self.range.end,
        };
        // The index expects a match among the offsets that the boundary rules out.
        let skips_hit =
            self.index_candidates.as_ref().is_some_and(|it| it.has_hit_below(remaining.end));
        !remaining.is_empty() && (skips_hit || (boundary.has_margin && is_contradicted))
    }
}
