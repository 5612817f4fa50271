//! Tracking which offsets of a range have been read, and putting the jobs' outputs back in scan
//! order.
//!
//! The *frontier* is the offset up to which the range has been covered with nothing missing. Reads
//! finish in any order, and may cover less than their window. So an output waits here until all
//! offsets between it and the frontier have been covered too.
//!
//! For example, a forward scan of `0..300` reads `0..100` and `100..200` at once. If the second
//! read finishes first, its output waits. If the first then covers only `0..80`, the frontier moves
//! to 80, and `80..100` is the next range to read.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. A *job* decodes
//! and matches one chunk, and its *output* is what the *sink* needs to make the answer. *Beyond*
//! the frontier means not yet covered: above it in a forward scan, and below it in a backward scan.

use std::ops::Range;

use crate::engine::job::JobOutput;
use crate::error::Error;
use crate::query::Direction;

/// The part of a range whose outputs have not been given to the sink.
pub(super) struct Coverage {
    direction: Direction,
    /// The offsets beyond the frontier. The frontier is this range's start in a forward scan, and
    /// its end in a backward scan.
    remaining: Range<i64>,
    /// Ascending and disjoint. The offsets between claims have yet to be read.
    claims: Vec<Claim>,
}

/// Offsets that need no new read, because their read is outstanding or has finished.
struct Claim {
    offsets: Range<i64>,
    state: ClaimState,
}

pub(super) enum ClaimState {
    Reading,
    /// The offsets have been read, and their output waits for the frontier.
    Done(JobOutput),
    /// The offsets cannot be read. The scan fails with this error if the answer needs them.
    Unreadable(Error),
}

impl Coverage {
    pub(super) fn new(direction: Direction, range: Range<i64>) -> Self {
        Self { direction, remaining: range, claims: Vec::new() }
    }

    /// The offsets beyond the frontier.
    pub(super) fn remaining(&self) -> Range<i64> {
        self.remaining.clone()
    }

    /// Offers each unclaimed range to `pick`, starting at the frontier, and returns the first range
    /// that `pick` returns. The search stops at an error, since nothing beyond one can be used.
    pub(super) fn next_unread(
        &self,
        pick: impl Fn(Range<i64>) -> Option<Range<i64>>,
    ) -> Option<Range<i64>> {
        let mut rest = self.remaining();
        for Claim { offsets, state } in self.outward() {
            let (unread, beyond) = match self.direction {
                Direction::Backward => {
                    (offsets.end.max(rest.start)..rest.end, rest.start..offsets.start)
                }
                Direction::Forward => (rest.start..offsets.start, offsets.end..rest.end),
            };
            if !unread.is_empty()
                && let Some(picked) = pick(unread)
            {
                return Some(picked);
            }
            if let ClaimState::Unreadable(_)
            | ClaimState::Done(JobOutput { failure: Some(_), .. }) = state
            {
                return None;
            }
            rest = beyond;
        }
        if rest.is_empty() { None } else { pick(rest) }
    }

    /// Claims `offsets`. A batch can start below its window, so the start is first raised past any
    /// offsets that are already claimed or behind the frontier.
    pub(super) fn claim(&mut self, mut offsets: Range<i64>, state: ClaimState) {
        let at = self.claims.partition_point(|claim| claim.offsets.start < offsets.end);
        if let Some(below) = self.claims[..at].last() {
            offsets.start = offsets.start.max(below.offsets.end);
        }
        if self.direction == Direction::Forward {
            offsets.start = offsets.start.max(self.remaining.start);
        }
        self.claims.insert(at, Claim { offsets, state });
    }

    /// Claims a window whose read is starting.
    pub(super) fn begin(&mut self, window: Range<i64>) {
        self.claim(window, ClaimState::Reading);
    }

    /// The number of windows that are being read or that wait for the frontier.
    pub(super) fn claim_count(&self) -> usize {
        self.claims.len()
    }

    /// Removes the claim that [`begin`](Self::begin) made for a window.
    pub(super) fn unclaim(&mut self, window: &Range<i64>) {
        self.claims.retain(|claim| claim.offsets != *window);
    }

    /// If an output waits at the frontier, moves the frontier over it and returns it with its
    /// offsets. If a filter or reducer failed on one of its records, the frontier stops at that
    /// record.
    pub(super) fn advance(&mut self) -> Option<(Range<i64>, JobOutput)> {
        let ClaimState::Done(_) = self.at_frontier()? else { return None };
        let Claim { mut offsets, state } = self.claims.remove(self.index(0));
        let ClaimState::Done(output) = state else { return None };
        let failure = output.failure.as_ref().map(|failure| failure.offset);
        match self.direction {
            Direction::Backward => {
                offsets.start = failure.map_or(offsets.start, |offset| offset + 1);
                self.remaining.end = offsets.start;
            }
            Direction::Forward => {
                offsets.end = failure.unwrap_or(offsets.end);
                self.remaining.start = offsets.end;
            }
        }
        Some((offsets, output))
    }

    /// Moves the frontier over offsets that are known not to match. It stops at `next`, at the
    /// nearest claim or at the end of the range, whichever comes first.
    pub(super) fn skip_to(&mut self, next: Option<Range<i64>>) {
        let stops = next.into_iter().chain(self.outward().next().map(|it| it.offsets.clone()));
        let Range { start, end } = self.remaining;
        match self.direction {
            Direction::Backward => {
                self.remaining.end = stops.map(|it| it.end).fold(start, i64::max).min(end)
            }
            Direction::Forward => {
                self.remaining.start = stops.map(|it| it.start).fold(end, i64::min).max(start)
            }
        }
    }

    /// The error of the unreadable offsets at the frontier, if there are any.
    pub(super) fn blocking_error(&self) -> Option<&Error> {
        let ClaimState::Unreadable(error) = self.at_frontier()? else { return None };
        Some(error)
    }

    /// Gives up the offsets below `start`, which retention has deleted.
    pub(super) fn trim(&mut self, start: i64) {
        self.remaining.start = self.remaining.start.max(start);
    }

    /// The bytes of memory that the waiting outputs hold.
    pub(super) fn memory_size(&self) -> usize {
        self.claims.iter().map(Claim::memory_size).sum()
    }

    /// Drops waiting outputs, keeping those nearest the frontier that fit in `max_bytes`. Their
    /// offsets will be read again.
    ///
    /// The nearest output that holds memory is always kept, so that the unread range between it and
    /// the frontier shrinks with every read.
    pub(super) fn evict(&mut self, max_bytes: usize) {
        let mut kept = 0;
        let mut step = 0;
        while step < self.claims.len() {
            let memory_size = self.claims[self.index(step)].memory_size();
            if memory_size > 0 && kept > 0 && kept + memory_size > max_bytes {
                self.claims.remove(self.index(step));
            } else {
                kept += memory_size;
                step += 1;
            }
        }
    }

    /// The state of the claim that touches the frontier, if one does.
    fn at_frontier(&self) -> Option<&ClaimState> {
        if self.remaining.is_empty() {
            return None;
        }
        let claim = self.outward().next()?;
        let touches = match self.direction {
            Direction::Backward => claim.offsets.end == self.remaining.end,
            Direction::Forward => claim.offsets.start == self.remaining.start,
        };
        touches.then_some(&claim.state)
    }

    /// The claims, from the frontier outward.
    fn outward(&self) -> impl Iterator<Item = &Claim> {
        (0..self.claims.len()).map(|step| &self.claims[self.index(step)])
    }

    /// The index in `claims` of the claim that is this many claims from the frontier.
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
            ClaimState::Done(output) => output.memory_size,
            ClaimState::Reading | ClaimState::Unreadable(_) => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_keeps_the_nearest_outputs_that_fit_and_all_that_take_no_memory() {
        for (max_bytes, kept, unread) in
            [(0, 30, 60..70), (49, 40, 60..70), (50, 50, 40..50), (60, 60, 0..30)]
        {
            let mut coverage = Coverage::new(Direction::Backward, 0..100);
            coverage.claim(90..100, ClaimState::Reading);
            for (start, memory_size) in [(80, 30), (70, 0), (60, 20), (50, 0), (40, 10), (30, 0)] {
                coverage.claim(
                    start..start + 10,
                    ClaimState::Done(JobOutput { memory_size, ..JobOutput::default() }),
                );
            }
            coverage.evict(max_bytes);
            assert_eq!(
                (coverage.memory_size(), coverage.next_unread(Some)),
                (kept, Some(unread)),
                "{max_bytes}"
            );
        }
    }
}
