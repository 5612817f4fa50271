//! Resolving the range of offsets that a scan reads in one partition.
//!
//! 1. The query's start and end offsets, or its checkpoint, are applied to the log's bounds.
//! 2. A time look-up for `since` raises the start.
//! 3. For `until`, the partition is searched for a [`LateRun`]: many records in a row that are all
//!    well past `until`. The offsets from that run on are dropped if the query has a *lateness*, a
//!    limit on how far out of order timestamps may be. In a forward merge of partitions with no
//!    lateness, they are postponed until the rest has been read.

use std::ops::Range;

use super::setup_step::SetupStep;
use super::time_lookup::{LookupStep, TimeLookup};
use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::exchange::ReadPurpose;
use crate::engine::late_run::LateRun;
use crate::engine::skip_index::TimeLimits;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::UNTIL_RUN_RECORDS;
use crate::query::{Isolation, Position, Query};
use crate::summary::PartitionSummary;

/// If a time look-up finds nothing, this many offsets at the end of the log are read, to learn a
/// timestamp for which a second look-up can succeed.
const PROBE_OFFSETS: i64 = 16;

/// One partition's range while it is being narrowed.
#[derive(Debug)]
pub(super) struct RangeResolver {
    /// The offsets that are visible at the query's isolation level.
    log: Range<i64>,
    pub(super) range: Range<i64>,
    /// The query's `since`, until it has been applied to the range.
    since: Option<i64>,
    search: LateRunSearch,
    /// Whether the offsets from a late run on are postponed. If not, they are dropped.
    postpones_late_part: bool,
    /// The postponed part of `range`.
    pub(super) late: Option<Range<i64>>,
    /// Whether the end of the log has been read for a timestamp.
    has_probed: bool,
}

/// The state of the search for a late run.
#[derive(Clone, Copy, Debug)]
enum LateRunSearch {
    /// The search will start at the offset for this timestamp, which has yet to be looked up.
    Locating { time: i64 },
    /// The search started at `first`, and has read the offsets below `next`.
    Reading { first: i64, next: i64, run: LateRun },
    /// The search has ended, or the query needs none.
    Done,
}

impl RangeResolver {
    /// Applies the query's offsets and the checkpoint to `bounds`, and writes the range to
    /// `summary`, with any reasons why the answer may lack records. If `late_time` is set, a run of
    /// records at or past that time postpones the rest of the range.
    ///
    /// Fails if the checkpoint's offset is outside the log.
    pub(super) fn new(
        query: &Query,
        bounds: Bounds,
        resumed: Option<ResumePoint>,
        late_time: Option<i64>,
        summary: &mut PartitionSummary,
    ) -> Result<Self> {
        let log = visible(bounds, query.isolation);
        let from = query.start_of(&summary.topic, bounds.partition);
        let to = query.end_of(&summary.topic, bounds.partition);
        let mut resolve = |position| match position {
            Position::Earliest => log.start,
            Position::Latest => log.end,
            Position::Offset(offset) => {
                summary.is_clamped |= !(bounds.start..=bounds.end).contains(&offset);
                offset.clamp(bounds.start, bounds.end)
            }
        };
        let mut start = from.map_or(log.start, &mut resolve);
        let end = match to {
            None | Some(Position::Latest) => bounds.end,
            Some(position) => resolve(position),
        };
        if let Some(ResumePoint { next_offset: offset, .. }) = resumed {
            if !(bounds.start..=bounds.end).contains(&offset) {
                return Err(offset_not_in_log(offset, bounds.start..bounds.end));
            }
            start = offset;
        }

        // A log directory may hold only part of the log. The summary names the wanted offsets that
        // lie outside that part.
        let lowest = match from {
            None | Some(Position::Earliest) => bounds.true_start,
            Some(Position::Latest) => start,
            Some(Position::Offset(offset)) => offset.max(bounds.true_start),
        };
        let lacks_oldest = lowest < log.start && start == log.start && resumed.is_none();
        summary.missing = lacks_oldest.then_some(lowest..log.start);
        let highest = match to {
            None | Some(Position::Latest) => bounds.true_end,
            Some(Position::Earliest) => bounds.start,
            Some(Position::Offset(offset)) => offset.min(bounds.true_end),
        };
        summary.continued = Some(bounds.end..highest).filter(|later| !later.is_empty());
        // The wanted offsets that an open transaction hides.
        summary.hidden_offsets = (end - log.end.max(start)).max(0) as u64;
        summary.range = start..end.min(log.end).max(start);
        if let Some(ends) = &query.fixed_ends {
            let fixed_end = ends.of(&summary.topic, bounds.partition);
            if fixed_end > bounds.end {
                return Err(offset_not_in_log(fixed_end, bounds.start..bounds.end));
            }
            if fixed_end < summary.range.end {
                summary.range.end = fixed_end.max(start);
                summary.hidden_offsets = 0;
            }
        }
        let (omitted_start, omitted_end) = bounds.omitted;
        let first_wanted = if lacks_oldest { lowest } else { start };
        let omitted = omitted_start.max(first_wanted)..omitted_end.min(summary.range.end);
        summary.omitted = Some(omitted).filter(|omitted| !omitted.is_empty());
        let cut_time = query.cut_time().or(late_time);
        Ok(Self {
            log,
            range: summary.range(),
            since: query.since,
            search: cut_time.map_or(LateRunSearch::Done, |time| LateRunSearch::Locating { time }),
            postpones_late_part: query.cut_time().is_none(),
            late: None,
            has_probed: false,
        })
    }

    /// An empty range for a partition that is not read for now. It lies at the checkpoint, or else
    /// at the end of the log.
    pub(super) fn empty(
        log: Range<i64>,
        resumed: Option<ResumePoint>,
        summary: &mut PartitionSummary,
    ) -> Self {
        let start = resumed.map_or(log.end, |point| point.next_offset.clamp(log.start, log.end));
        summary.range = start..start;
        Self {
            log,
            range: summary.range(),
            since: None,
            search: LateRunSearch::Done,
            postpones_late_part: false,
            late: None,
            has_probed: false,
        }
    }

    /// Narrows the range as far as the answers so far allow, and returns the next request to make.
    /// `limits` is what an index knows.
    pub(super) fn step(&mut self, time_lookup: &mut TimeLookup, limits: TimeLimits) -> SetupStep {
        // A run that no match can follow would postpone nothing.
        if self.postpones_late_part
            && limits.match_end - limits.late_start < UNTIL_RUN_RECORDS.into()
        {
            self.search = LateRunSearch::Done;
        }
        while !self.range.is_empty() {
            let time = match (self.since, self.search) {
                (Some(time), _) | (None, LateRunSearch::Locating { time }) => time,
                (None, LateRunSearch::Reading { next, run, .. }) if next < self.range.end => {
                    return SetupStep::Read(next..self.range.end, ReadPurpose::LateRun(run));
                }
                (None, LateRunSearch::Reading { .. } | LateRunSearch::Done) => break,
            };
            let offset = match time_lookup.locate(time) {
                LookupStep::Ask(time) => return SetupStep::Offset(time),
                LookupStep::Waiting => return SetupStep::Wait,
                LookupStep::Unknown
                    if time >= 0 && time_lookup.is_trusted() && !self.has_probed =>
                {
                    let tail = self.log.start.max(self.log.end - PROBE_OFFSETS)..self.log.end;
                    return SetupStep::Read(tail, ReadPurpose::Timestamps);
                }
                LookupStep::Unknown => self.log.start,
                LookupStep::Found(boundary) => boundary.offset.max(self.log.start),
            };
            // The look-up was for `since` if that is still set, and otherwise for the late run.
            if self.since.take().is_some() {
                self.range.start = offset.clamp(self.range.start, self.range.end);
                continue;
            }
            let offset = offset.max(limits.late_start);
            if self.range.end - offset < UNTIL_RUN_RECORDS.into() {
                // Too few offsets remain to hold a late run.
                self.search = LateRunSearch::Done;
            } else {
                self.search =
                    LateRunSearch::Reading { first: offset, next: offset, run: LateRun::new(time) };
            }
        }
        SetupStep::Done
    }

    /// The offsets whose records count in the outstanding read.
    pub(super) fn read_range(&self) -> Range<i64> {
        match self.search {
            LateRunSearch::Reading { first, .. } => first..self.range.end,
            LateRunSearch::Locating { .. } | LateRunSearch::Done => self.log.clone(),
        }
    }

    /// Takes the result of a read that covered the offsets below `next`.
    pub(super) fn handle_read(
        &mut self,
        purpose: ReadPurpose,
        next: i64,
        summary: &mut PartitionSummary,
    ) {
        match (purpose, self.search) {
            (ReadPurpose::LateRun(run), _) if run.is_complete() && self.postpones_late_part => {
                self.late = Some(run.first_offset.max(self.range.start)..self.range.end);
                self.search = LateRunSearch::Done;
            }
            (ReadPurpose::LateRun(run), _) if run.is_complete() => {
                let end = run.first_offset.clamp(summary.range.start, self.range.end);
                summary.until_cut = Some(end..self.range.end);
                summary.hidden_offsets = 0;
                summary.range.end = end;
                self.range.end = end;
                self.search = LateRunSearch::Done;
            }
            (ReadPurpose::LateRun(run), LateRunSearch::Reading { first, .. }) => {
                self.search = LateRunSearch::Reading { first, next, run }
            }
            // The read was of the log's end, to learn a timestamp.
            _ => self.has_probed = true,
        }
    }
}

/// The offsets that can be read at an isolation level.
pub(super) fn visible(bounds: Bounds, isolation: Isolation) -> Range<i64> {
    match isolation {
        Isolation::ReadCommitted => bounds.start..bounds.stable_end,
        Isolation::ReadUncommitted => bounds.start..bounds.end,
    }
}

/// The error for a scan whose next offset is outside the log, which spans `start..end`.
pub(crate) fn offset_not_in_log(offset: i64, Range { start, end }: Range<i64>) -> Error {
    let message = if offset < start {
        format!("records were deleted before they were read: the log now starts at {start}")
    } else {
        format!("the log was truncated or made again: it now ends at {end}")
    };
    Error::new(ErrorKind::LogChanged, message).at_offset(offset)
}
