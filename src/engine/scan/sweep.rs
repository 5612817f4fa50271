//! One pass over a partition's range: the next window, the time floor, and damage.

use std::ops::Range;
use std::sync::Arc;

use super::clock::Floor;
use super::coverage::{Coverage, State};
use super::placement::offset_not_in_log;
use crate::engine::exchange::NO_END;
use crate::engine::job::{ChunkInfo, Fault, JobOutput};
use crate::engine::sink::RemainingMatches;
use crate::engine::skip_index::{CandidateRange, Candidates};
use crate::error::Error;
use crate::query::Direction;

pub(super) struct Sweep {
    direction: Direction,
    range: Range<i64>,
    /// With these, the rest of the range is covered already.
    pub(super) index_candidates: Option<Arc<Candidates>>,
    /// Whether a spare stretch has been needed, after which the others are read ahead too.
    needs_spares: bool,
    pub(super) coverage: Coverage,
    /// The last time look-up, until the frontier reaches it.
    pub(super) floor: Option<Floor>,
    /// Every record beyond the frontier is stamped before this.
    ceiling: Option<i64>,
    /// Going backward, the timestamp of the record at the frontier, if that has been read.
    frontier_time: Option<i64>,
    /// Whether there has been a sign of the cleaner's work since this was last asked.
    has_met_gap: bool,
    /// Going backward, offsets that hold damage somewhere. The answer may lie above it, so they
    /// are read in halves until the damage is at the frontier.
    suspect: Option<Range<i64>>,
    /// Why the frontier cannot move: the caller's code failed on the record there, or that is gone.
    failure: Option<Error>,
    /// Going forward, where the log now starts, if that is above a window that was to be read.
    log_start: Option<i64>,
}

impl Sweep {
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
            floor: None,
            ceiling: None,
            frontier_time: None,
            has_met_gap: false,
            suspect: None,
            index_candidates,
            needs_spares: false,
            failure: None,
            log_start: None,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.coverage.open().is_empty() && self.failure.is_none()
    }

    pub(super) fn remaining(&self) -> RemainingMatches {
        match self.is_finished() {
            true => RemainingMatches::Finished,
            false => self.ceiling.map_or(RemainingMatches::Unknown, RemainingMatches::Before),
        }
    }

    /// What the frontier has run into, if anything. It is an error only if the answer needs more.
    pub(super) fn obstacle(&self) -> Option<&Error> {
        self.failure.as_ref().or_else(|| self.coverage.obstacle())
    }

    pub(super) fn is_probing_damage(&self) -> bool {
        self.suspect.is_some()
    }

    /// Whether every record beyond the frontier is stamped before `time`.
    pub(super) fn is_past(&self, time: i64) -> bool {
        self.ceiling.is_some_and(|ceiling| ceiling <= time)
    }

    /// The range, or as much of it as the stretch that holds this offset.
    pub(super) fn range_around(&self, offset: i64) -> Range<i64> {
        let stretch = self
            .index_candidates
            .as_ref()
            .and_then(|index_candidates| index_candidates.around(offset));
        let Range { start, end } = self.range;
        stretch.map_or(start..end, |it| it.start.max(start)..it.end.min(end))
    }

    /// The unread offsets nearest the frontier, at or above `lowest`.
    pub(super) fn next_gap(
        &self,
        lowest: i64,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<Range<i64>> {
        let is_due = |it: &CandidateRange| {
            it.fallback_for_key.is_none_or(|key| self.needs_spares && wants_key(key))
        };
        let pick = |gap| match &self.index_candidates {
            Some(index_candidates) => {
                Some(index_candidates.first_in(&gap, self.direction, is_due)?.offsets)
            }
            None => Some(gap),
        };
        let may_read = self.failure.is_none() && self.log_start.is_none();
        let mut gap = self.coverage.next_gap(pick).filter(|_| may_read)?;
        gap.start = gap.start.max(lowest);
        match &self.suspect {
            _ if gap.is_empty() => return None,
            Some(suspect) if gap.end > suspect.end => gap.start = gap.start.max(suspect.end),
            Some(suspect) if gap.end > suspect.start => {
                gap.start = gap.start.max(suspect.start).midpoint(gap.end);
            }
            _ => {}
        }
        Some(gap)
    }

    /// Enters what a read of `window` found.
    pub(super) fn settle(&mut self, window: Range<i64>, survey: ChunkInfo, output: JobOutput) {
        self.coverage.unclaim(&window);
        let rest = survey.covered.end..window.end;
        if rest.start > window.start {
            // Of a batch that starts below the range, only the rest has been sifted.
            let start = survey.covered.start.max(self.range_around(window.start).start);
            self.coverage.claim(start..survey.covered.end, State::Read(output));
        }
        let Some(Fault { error, end }) = survey.fault else { return };
        // Damage counts once a read has begun right at it.
        let is_certain = rest == window
            && (self.direction == Direction::Forward || window.end - window.start == 1);
        match end.or(is_certain.then_some(window.end)) {
            Some(end) => self.coverage.claim(rest.start..end, State::Broken(error)),
            None if self.direction == Direction::Forward => {}
            None if self.suspect.as_ref().is_some_and(|nearer| nearer.start >= rest.end) => {}
            None => self.suspect = Some(rest),
        }
    }

    /// Enters that the log now starts at `start`, above the window that was being read.
    pub(super) fn trim(&mut self, window: Range<i64>, start: i64, is_resumed: bool) {
        self.coverage.unclaim(&window);
        match self.direction {
            Direction::Forward => self.log_start = self.log_start.max(Some(start)),
            Direction::Backward if is_resumed => {
                let error = offset_not_in_log(window.start, start..NO_END);
                self.coverage.claim(window.start..start.min(window.end), State::Broken(error));
            }
            Direction::Backward => self.coverage.trim(start),
        }
    }

    /// Going forward, the offsets from the frontier on that retention has taken, if there are any.
    /// No read may be under way.
    pub(super) fn take_deleted(&mut self) -> Option<Range<i64>> {
        let start = self.log_start.take().filter(|_| self.obstacle().is_none())?;
        let open = self.coverage.open();
        (open.start < start && !open.is_empty()).then_some(open.start..start)
    }

    /// What is left of the range from this offset on.
    pub(super) fn rest_from(&self, offset: i64) -> Range<i64> {
        offset.min(self.range.end)..self.range.end
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.failure = Some(error);
    }

    /// Moves the frontier over the next island. Where there is none, it applies the floor.
    pub(super) fn advance(
        &mut self,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<(Range<i64>, JobOutput)> {
        if let Some(index_candidates) =
            self.index_candidates.as_ref().filter(|_| self.failure.is_none())
        {
            let is_wanted = |it: &CandidateRange| it.fallback_for_key.is_none_or(&wants_key);
            let next = index_candidates.first_in(&self.coverage.open(), self.direction, is_wanted);
            self.needs_spares |= next.as_ref().is_some_and(|it| it.fallback_for_key.is_some());
            self.coverage.skip_to(next.map(|it| it.offsets));
        }
        if self.failure.is_none()
            && let Some((offsets, mut output)) = self.coverage.advance()
        {
            self.failure = output.failure.take().map(|(_, error)| error);
            self.frontier_time = output.first_time;
            self.has_met_gap |= !output.gaps.is_empty();
            return Some((offsets, output));
        }
        let frontier = self.coverage.open().end;
        self.suspect.take_if(|suspect| suspect.start >= frontier);
        if let Some(floor) = self.floor.take_if(|floor| floor.offset >= frontier) {
            self.ceiling = Some(self.ceiling.map_or(floor.time, |known| known.min(floor.time)));
            self.has_met_gap |= self.may_hide_gap(floor);
        }
        None
    }

    pub(super) fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_met_gap)
    }

    /// Whether a floor that the frontier has reached may be so high only because the cleaner has
    /// removed records that the scan would have had to read.
    fn may_hide_gap(&self, floor: Floor) -> bool {
        let open = self.coverage.open();
        let is_contradicted = match self.frontier_time {
            Some(time) => time >= floor.time,
            None => open.end == self.range.end,
        };
        let skips_hit = self
            .index_candidates
            .as_ref()
            .is_some_and(|index_candidates| index_candidates.has_hit_below(open.end));
        !open.is_empty() && (skips_hit || (floor.has_margin && is_contradicted))
    }
}
