//! Which offsets of a partition have been read, and which come next.

use std::ops::Range;

use crate::engine::job::JobOutput;
use crate::error::Error;
use crate::query::Direction;

/// The part of a range whose harvests have not been released.
///
/// Reads cover what they happen to, and return in any order. What they found waits here, as an
/// island, until everything between it and the frontier has been covered too.
pub(super) struct Coverage {
    direction: Direction,
    /// The frontier is its end going backward, and its start going forward.
    open: Range<i64>,
    /// Ascending and disjoint. The gaps between them are still to be read.
    claims: Vec<Claim>,
}

struct Claim {
    offsets: Range<i64>,
    state: State,
}

pub(super) enum State {
    Reading,
    Read(JobOutput),
    Broken(Error),
}

impl Coverage {
    pub(super) fn new(direction: Direction, range: Range<i64>) -> Self {
        Self { direction, open: range, claims: Vec::new() }
    }

    pub(super) fn open(&self) -> Range<i64> {
        self.open.clone()
    }

    /// What `pick` takes of the unread offsets nearest the frontier, unless an obstacle lies before.
    pub(super) fn next_gap(
        &self,
        pick: impl Fn(Range<i64>) -> Option<Range<i64>>,
    ) -> Option<Range<i64>> {
        let mut rest = self.open();
        for Claim { offsets, state } in self.outward() {
            let (gap, beyond) = match self.direction {
                Direction::Backward => {
                    (offsets.end.max(rest.start)..rest.end, rest.start..offsets.start)
                }
                Direction::Forward => (rest.start..offsets.start, offsets.end..rest.end),
            };
            if let Some(gap) = Some(gap).filter(|gap| !gap.is_empty()).and_then(&pick) {
                return Some(gap);
            }
            if let State::Broken(_) | State::Read(JobOutput { failure: Some(_), .. }) = state {
                return None;
            }
            rest = beyond;
        }
        Some(rest).filter(|rest| !rest.is_empty()).and_then(pick)
    }

    /// Marks unclaimed offsets. Their start is moved up past any that are claimed already.
    pub(super) fn claim(&mut self, mut offsets: Range<i64>, state: State) {
        let at = self.claims.partition_point(|claim| claim.offsets.start < offsets.end);
        if let Some(below) = self.claims[..at].last() {
            offsets.start = offsets.start.max(below.offsets.end);
        }
        if self.direction == Direction::Forward {
            offsets.start = offsets.start.max(self.open.start);
        }
        self.claims.insert(at, Claim { offsets, state });
    }

    /// Marks a window as being read.
    pub(super) fn begin(&mut self, window: Range<i64>) {
        self.claim(window, State::Reading);
    }

    /// How many windows are being read, or wait for the frontier.
    pub(super) fn claims(&self) -> usize {
        self.claims.len()
    }

    /// Makes a window that was being read unclaimed again.
    pub(super) fn unclaim(&mut self, window: &Range<i64>) {
        self.claims.retain(|claim| claim.offsets != *window);
    }

    /// Moves the frontier over the island next to it, or as far as a failure in that.
    pub(super) fn advance(&mut self) -> Option<(Range<i64>, JobOutput)> {
        let State::Read(_) = self.at_frontier()? else { return None };
        let Claim { mut offsets, state } = self.claims.remove(self.index(0));
        let State::Read(output) = state else { return None };
        let failure = output.failure.as_ref().map(|&(offset, _)| offset);
        match self.direction {
            Direction::Backward => {
                offsets.start = failure.map_or(offsets.start, |offset| offset + 1);
                self.open.end = offsets.start;
            }
            Direction::Forward => {
                offsets.end = failure.unwrap_or(offsets.end);
                self.open.start = offsets.end;
            }
        }
        Some((offsets, output))
    }

    /// Moves the frontier to the near end of `next`, or with none all the way, as far as nothing
    /// is claimed. The offsets between are known not to match.
    pub(super) fn skip_to(&mut self, next: Option<Range<i64>>) {
        let stops = next.into_iter().chain(self.outward().next().map(|it| it.offsets.clone()));
        let Range { start, end } = self.open;
        match self.direction {
            Direction::Backward => {
                self.open.end = stops.map(|it| it.end).fold(start, i64::max).min(end)
            }
            Direction::Forward => {
                self.open.start = stops.map(|it| it.start).fold(end, i64::min).max(start)
            }
        }
    }

    /// The damage that the frontier has run into, if any.
    pub(super) fn obstacle(&self) -> Option<&Error> {
        let State::Broken(error) = self.at_frontier()? else { return None };
        Some(error)
    }

    /// Gives up the offsets below `start`, which the log no longer holds.
    pub(super) fn trim(&mut self, start: i64) {
        self.open.start = self.open.start.max(start);
    }

    /// The weight of the islands' harvests.
    pub(super) fn memory_size(&self) -> usize {
        self.claims.iter().map(Claim::memory_size).sum()
    }

    /// Forgets the farthest islands until the rest weigh at most `room`.
    ///
    /// The nearest always stays, so that the gap before it narrows with every read.
    pub(super) fn shed(&mut self, room: usize) {
        let (mut kept, mut step) = (0, 0);
        while step < self.claims.len() {
            let memory_size = self.claims[self.index(step)].memory_size();
            if memory_size > 0 && kept > 0 && kept + memory_size > room {
                self.claims.remove(self.index(step));
            } else {
                (kept, step) = (kept + memory_size, step + 1);
            }
        }
    }

    fn at_frontier(&self) -> Option<&State> {
        let claim = self.outward().next().filter(|_| !self.open.is_empty())?;
        let touches = match self.direction {
            Direction::Backward => claim.offsets.end == self.open.end,
            Direction::Forward => claim.offsets.start == self.open.start,
        };
        touches.then_some(&claim.state)
    }

    /// The claims, from the frontier outward.
    fn outward(&self) -> impl Iterator<Item = &Claim> {
        (0..self.claims.len()).map(|step| &self.claims[self.index(step)])
    }

    fn index(&self, steps_from_frontier: usize) -> usize {
        match self.direction {
            Direction::Backward => self.claims.len() - 1 - steps_from_frontier,
            Direction::Forward => steps_from_frontier,
        }
    }
}

impl Claim {
    fn memory_size(&self) -> usize {
        match &self.state {
            State::Read(output) => output.memory_size,
            State::Reading | State::Broken(_) => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shedding_keeps_the_nearest_islands_that_fit_and_all_that_weigh_nothing() {
        for (room, kept, gap) in
            [(0, 30, 60..70), (49, 40, 60..70), (50, 50, 40..50), (60, 60, 0..30)]
        {
            let mut coverage = Coverage::new(Direction::Backward, 0..100);
            coverage.claim(90..100, State::Reading);
            for (start, memory_size) in [(80, 30), (70, 0), (60, 20), (50, 0), (40, 10), (30, 0)] {
                coverage.claim(
                    start..start + 10,
                    State::Read(JobOutput { memory_size, ..JobOutput::default() }),
                );
            }
            coverage.shed(room);
            assert_eq!(
                (coverage.memory_size(), coverage.next_gap(Some)),
                (kept, Some(gap)),
                "{room}"
            );
        }
    }
}
