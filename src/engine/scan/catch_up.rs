//! Going on past a partition's range, for keys that moved there while the range was read.
//!
//! Kafka's cleaner removes a live key's record only when a later record of the partition has that
//! key, below the stable end, and the removal leaves a gap in the offsets. So after a sweep that met a
//! gap, the end is asked for again and what was added is swept too. No key is missing once a sweep meets
//! no gap, or the end has not moved.
//!
//! Retention may take a record whose key has been written again in any partition. So where it
//! overtakes one sweep, all partitions go on.

use std::ops::Range;

use crate::limits::CATCH_UP_ROUNDS;

#[derive(Default)]
pub(super) struct CatchUp {
    /// Whether anything past the range can bear on the answer.
    is_enabled: bool,
    /// Where the next sweep starts.
    next: i64,
    /// The part of the range that follows a run of late records, until its sweep starts.
    late: Option<Range<i64>>,
    /// Whether there has been a gap since the end was last asked for.
    has_gap: bool,
    is_due: bool,
    is_overtaken: bool,
    rounds: u32,
}

/// What a partition does in the next round.
pub(super) enum Round {
    Sweep(Range<i64>),
    AskForEnd,
    Nothing,
}

impl CatchUp {
    /// For a range that ends at `end`.
    pub(super) fn new(is_enabled: bool, end: i64, late: Option<Range<i64>>) -> Self {
        Self { is_enabled, next: end, is_due: late.is_some(), late, ..Self::default() }
    }

    pub(super) fn handle_gap(&mut self) {
        self.has_gap |= self.is_enabled;
        self.is_due |= self.is_enabled;
    }

    pub(super) fn handle_retention(&mut self) {
        self.is_overtaken |= self.is_enabled;
        self.handle_gap();
    }

    /// Whether retention has overtaken the sweep since this was last asked.
    pub(super) fn take_overtaken(&mut self) -> bool {
        std::mem::take(&mut self.is_overtaken)
    }

    /// Whether the partition has something for another round.
    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    /// Where the part of the range starts that has been left for another round, if there is one.
    pub(super) fn late(&self) -> Option<&Range<i64>> {
        self.late.as_ref()
    }

    pub(super) fn begin_round(&mut self, is_wanted: bool) -> Round {
        if !std::mem::take(&mut self.is_due) || !is_wanted {
            return Round::Nothing;
        }
        if let Some(late) = self.late.take() {
            self.is_due = self.has_gap;
            return Round::Sweep(late);
        }
        self.has_gap = false;
        self.rounds += 1;
        Round::AskForEnd
    }

    /// The offsets that have been added, now that the log ends at `end`.
    pub(super) fn advance_to(&mut self, end: i64) -> Range<i64> {
        let start = self.next;
        self.next = end.max(start);
        start..self.next
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.rounds > CATCH_UP_ROUNDS
    }
}
