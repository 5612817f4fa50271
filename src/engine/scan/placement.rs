//! Fixing a partition's range: its bounds and checkpoint, then `since`, then `until`.

use std::ops::Range;

use super::clock::{Clock, Located};
use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::job::{Purpose, Run};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::UNTIL_RUN_RECORDS;
use crate::query::{Isolation, Position, Query};
use crate::summary::PartitionSummary;

/// How many offsets at the end of the log are read to see a timestamp.
const PROBE_OFFSETS: i64 = 16;

/// A range that is being narrowed.
#[derive(Debug)]
pub(super) struct Placement {
    /// The log as the query's isolation level sees it.
    log: Range<i64>,
    pub(super) range: Range<i64>,
    since: Option<i64>,
    cut: Cut,
    /// Whether what follows the cut is only read last, and not left out.
    is_cut_soft: bool,
    /// That part of the range.
    pub(super) late: Option<Range<i64>>,
    has_probed: bool,
}

#[derive(Clone, Copy, Debug)]
enum Cut {
    Locating {
        time: i64,
    },
    /// The run is sought from `first`, and has been followed up to `next`.
    Reading {
        first: i64,
        next: i64,
        run: Run,
    },
    Settled,
}

/// What a partition needs next before its sweep can start.
pub(super) enum Step {
    Bounds,
    Offset(i64),
    EpochEnd(i32),
    Wait,
    Read(Range<i64>, Purpose),
    Done,
}

impl Placement {
    /// Applies the query's offsets to the bounds, and enters the result in the summary. What follows
    /// a run of records at or past `late_time` is set apart.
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
        summary.hidden_offsets = (end - log.end.max(start)).max(0) as u64;
        summary.range = start..end.min(log.end).max(start);
        let cut_time = query.cut_time().or(late_time);
        Ok(Self {
            log,
            range: summary.range(),
            since: query.since,
            cut: cut_time.map_or(Cut::Settled, |time| Cut::Locating { time }),
            is_cut_soft: query.cut_time().is_none(),
            late: None,
            has_probed: false,
        })
    }

    /// An empty range, where the partition's new records will start.
    pub(super) fn of_nothing(
        log: Range<i64>,
        resumed: Option<ResumePoint>,
        summary: &mut PartitionSummary,
    ) -> Self {
        let start = resumed.map_or(log.end, |mark| mark.next_offset.clamp(log.start, log.end));
        summary.range = start..start;
        let (range, cut) = (summary.range(), Cut::Settled);
        Self { log, range, since: None, cut, is_cut_soft: false, late: None, has_probed: false }
    }

    pub(super) fn step(&mut self, clock: &mut Clock) -> Step {
        while !self.range.is_empty() {
            let time = match (self.since, self.cut) {
                (Some(time), _) | (None, Cut::Locating { time }) => time,
                (None, Cut::Reading { next, run, .. }) if next < self.range.end => {
                    return Step::Read(next..self.range.end, Purpose::Cut(run));
                }
                (None, Cut::Reading { .. } | Cut::Settled) => break,
            };
            let offset = match clock.locate(time) {
                Located::Ask(time) => return Step::Offset(time),
                Located::Waiting => return Step::Wait,
                Located::Unknown if time >= 0 && clock.is_trusted() && !self.has_probed => {
                    let tail = self.log.start.max(self.log.end - PROBE_OFFSETS)..self.log.end;
                    return Step::Read(tail, Purpose::Probe);
                }
                Located::Unknown => self.log.start,
                Located::At(floor) => floor.offset.max(self.log.start),
            };
            if self.since.take().is_some() {
                self.range.start = offset.clamp(self.range.start, self.range.end);
            } else if self.range.end - offset < UNTIL_RUN_RECORDS.into() {
                self.cut = Cut::Settled;
            } else {
                self.cut = Cut::Reading { first: offset, next: offset, run: Run::new(time) };
            }
        }
        Step::Done
    }

    /// The offsets whose records count in the read that is under way.
    pub(super) fn read_range(&self) -> Range<i64> {
        match self.cut {
            Cut::Reading { first, .. } => first..self.range.end,
            Cut::Locating { .. } | Cut::Settled => self.log.clone(),
        }
    }

    /// Takes in a read that covered everything below `next`.
    pub(super) fn handle_read(
        &mut self,
        purpose: Purpose,
        next: i64,
        summary: &mut PartitionSummary,
    ) {
        match (purpose, self.cut) {
            (Purpose::Cut(run), _) if run.is_whole() && self.is_cut_soft => {
                self.late = Some(run.first_offset.max(self.range.start)..self.range.end);
                self.cut = Cut::Settled;
            }
            (Purpose::Cut(run), _) if run.is_whole() => {
                let end = run.first_offset.clamp(summary.range.start, self.range.end);
                (summary.until_cut, summary.hidden_offsets) = (Some(end..self.range.end), 0);
                (self.range.end, summary.range.end) = (end, end);
                self.cut = Cut::Settled;
            }
            (Purpose::Cut(run), Cut::Reading { first, .. }) => {
                self.cut = Cut::Reading { first, next, run }
            }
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

/// The error for a scan whose next offset is no longer in the log.
pub(crate) fn offset_not_in_log(offset: i64, Range { start, end }: Range<i64>) -> Error {
    let message = match offset < start {
        true => {
            format!("records were deleted before they were read: the log now starts at {start}")
        }
        false => format!("the log was truncated or made again: it now ends at {end}"),
    };
    Error::new(ErrorKind::LogChanged, message).at_offset(offset)
}
