//! One partition of a scan: what it has learnt, and what it does with each reply.

use std::ops::Range;

use super::clock::{Clock, Floor};
use super::coverage::State;
use super::exchange::Read;
use super::gauge::Gauge;
use super::merge::Outlook;
use super::placement::{Placement, lost, visible};
use super::sift::Purpose;
use super::sweep::Sweep;
use super::walk::{Fault, Survey};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FRUITLESS_READS;
use crate::query::{Direction, Position, Query};
use crate::record::Record;
use crate::summary::{Bounds, PartitionSummary};

pub(super) struct Partition {
    pub(super) summary: PartitionSummary,
    pub(super) stage: Stage,
    pub(super) clock: Clock,
    pub(super) gauge: Gauge,
    /// The offsets to read, as they were fixed at the start.
    pub(super) range: Range<i64>,
    /// Where the log ended when that was last asked.
    pub(super) log_end: i64,
    /// Whether some producer's hash puts a wanted key here.
    pub(super) is_likely: bool,
    /// The bytes read so far, and those expected of the reads under way.
    pub(super) depth: usize,
    pub(super) reads_under_way: usize,
    pub(super) weight_under_way: usize,
    /// Whether the last read found no match.
    pub(super) is_barren: bool,
    fruitless_reads: u32,
}

pub(super) enum Stage {
    /// Its bounds are needed: for the first time, or `again` to search what has been added.
    Unbounded {
        asked: bool,
        again: bool,
    },
    Placing(Placement),
    Sweeping(Sweep),
}

impl Partition {
    pub(super) fn new(summary: PartitionSummary, is_likely: bool, clock: Clock) -> Self {
        Self {
            summary,
            stage: Stage::Unbounded { asked: false, again: false },
            clock,
            gauge: Gauge::default(),
            range: 0..0,
            log_end: 0,
            is_likely,
            depth: 0,
            reads_under_way: 0,
            weight_under_way: 0,
            is_barren: false,
            fruitless_reads: 0,
        }
    }

    pub(super) fn sweep(&self) -> Option<&Sweep> {
        let Stage::Sweeping(sweep) = &self.stage else { return None };
        Some(sweep)
    }

    pub(super) fn start_sweep(&mut self, direction: Direction, range: Range<i64>) {
        self.stage = Stage::Sweeping(Sweep::new(direction, range));
    }

    /// What the merge may assume of the matches that have not been released.
    pub(super) fn outlook(&self) -> Outlook {
        match self.sweep() {
            Some(sweep) if sweep.is_finished() => Outlook::Finished,
            Some(&Sweep { ceiling: Some(time), .. }) => Outlook::Before(time),
            _ => Outlook::Unknown,
        }
    }

    /// The offsets whose records count in the reads under way.
    pub(super) fn read_range(&self) -> Range<i64> {
        match &self.stage {
            Stage::Unbounded { .. } => 0..0,
            Stage::Placing(placement) => placement.read_range(),
            Stage::Sweeping(sweep) => sweep.range.clone(),
        }
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.at_partition(&self.summary.topic, self.summary.partition)
    }

    pub(super) fn handle_bounds(&mut self, query: &Query, bounds: Bounds) -> Result<()> {
        let log = visible(bounds, query.isolation);
        if let Stage::Unbounded { again: false, .. } = self.stage {
            self.stage = Stage::Placing(Placement::new(query, bounds, &mut self.summary)?);
        } else if bounds.end < self.log_end {
            return Err(lost(self.log_end, bounds.start..bounds.end));
        } else {
            let mut added = self.range.end.max(log.start)..log.end;
            if let (Some(Position::Offset(start)), false) =
                (query.start_of(bounds.partition), query.follow)
            {
                added.start = added.start.max(start);
            }
            let hidden = (bounds.end - log.end.max(added.start)).max(0) as u64;
            self.summary.hidden_offsets = self.summary.hidden_offsets.max(hidden);
            self.summary.range.end = self.summary.range.end.max(added.end);
            self.start_sweep(query.direction, added);
        }
        self.log_end = log.end;
        Ok(())
    }

    pub(super) fn handle_offset(&mut self, offset: Option<i64>) {
        if let Some(floor) = self.clock.answer(offset) {
            self.set_floor(floor);
        }
    }

    pub(super) fn set_floor(&mut self, floor: Floor) {
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.floor = Some(floor);
        }
    }

    pub(super) fn begin(&mut self, read: &Read) {
        self.reads_under_way += 1;
        self.weight_under_way += read.expected_weight;
        self.depth += read.expected_bytes;
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.coverage.claim(read.window.clone(), State::Reading);
        }
    }

    pub(super) fn end(&mut self, read: &Read) {
        self.reads_under_way -= 1;
        self.weight_under_way -= read.expected_weight;
        self.depth -= read.expected_bytes;
    }

    /// Gives back the part of a window above `end`, so that it can be read at once.
    pub(super) fn narrow(&mut self, read: &mut Read, end: i64) {
        if let Stage::Sweeping(sweep) = &mut self.stage
            && read.window.start < end
            && end < read.window.end
        {
            sweep.coverage.unclaim(&read.window);
            read.window.end = end;
            sweep.coverage.claim(read.window.clone(), State::Reading);
        }
    }

    pub(super) fn handle_nothing(&mut self, read: &Read) {
        if !read.is_live() {
            self.gauge.starve();
        }
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.coverage.unclaim(&read.window);
        }
    }

    pub(super) fn handle_trimmed(&mut self, read: Read, start: i64, direction: Direction) {
        match &mut self.stage {
            Stage::Unbounded { .. } => {}
            // If the range has lost offsets too, its own reads will tell.
            Stage::Placing(placement) => {
                placement.handle_read(read.purpose, start, &mut self.summary)
            }
            Stage::Sweeping(sweep) => {
                sweep.trim(read.window, start);
                if direction == Direction::Backward {
                    let range = &mut self.summary.range;
                    let first = self.summary.overtaken.as_ref().map_or(range.start, |it| it.start);
                    range.start = start.clamp(range.start, range.end);
                    self.summary.overtaken = Some(first..range.start);
                }
            }
        }
    }

    /// Takes in a sifted read. The islands' matches may weigh `room`.
    pub(super) fn handle_survey(
        &mut self,
        read: Read,
        mut survey: Survey,
        matches: Vec<Record>,
        room: usize,
    ) -> Result<()> {
        let weight = matches.iter().map(Record::weight).sum();
        self.depth += survey.bytes;
        self.is_barren = matches.is_empty();
        self.clock.see(survey.greatest_time);
        self.gauge.learn(&read.window, &survey, weight);

        let is_fruitless = survey.covered.end <= read.window.start && survey.fault.is_none();
        self.fruitless_reads = if is_fruitless { self.fruitless_reads + 1 } else { 0 };
        if self.fruitless_reads >= FRUITLESS_READS {
            let message = "corrupt batch: read after read returns bytes, but never its end";
            let error = Error::new(ErrorKind::Corrupt, message).at_offset(read.window.start);
            survey.fault = Some(Fault { error, end: None });
        }

        match &mut self.stage {
            Stage::Unbounded { .. } => {}
            Stage::Placing(placement) => match (read.purpose, survey.fault) {
                (Purpose::Cut(run), Some(fault)) if !run.is_whole() => return Err(fault.error),
                (purpose, _) => {
                    placement.handle_read(purpose, survey.covered.end, &mut self.summary)
                }
            },
            Stage::Sweeping(sweep) => {
                sweep.settle(read.window, survey, matches, weight);
                sweep.coverage.shed(room);
            }
        }
        Ok(())
    }
}
