//! Reading past the end of a partition's range, for keys that moved there during the scan.
//!
//! Kafka's log cleaner removes a live key's record only when a later record of the partition, below
//! the last stable offset, has the same key. The removal leaves a gap in the offsets. So after a
//! scan of a range has met a gap, the partition's end is requested again and the added offsets are
//! scanned too. This repeats in *rounds*. No key is missing once a round meets no gap, or the end
//! has not moved.
//!
//! Retention may delete a record whose key has been written again in any partition. So if retention
//! *overtakes* the scan of one partition, by deleting offsets before they are read, all partitions
//! get another round.
//!
//! A round also serves to read the part of a range that was postponed because it follows a long run
//! of records past the query's `until`.

use std::ops::Range;

use crate::limits::CATCH_UP_ROUNDS;

/// Whether one partition needs another round, and which offsets that round covers.
#[derive(Default)]
pub(super) struct CatchUp {
    /// Whether records past the range can affect the answer.
    is_enabled: bool,
    /// The first offset that no round has covered.
    next: i64,
    /// The postponed part of the range, until its round starts.
    late: Option<Range<i64>>,
    /// Whether the scan has met a gap since it last requested the partition's end.
    has_gap: bool,
    is_due: bool,
    /// Whether retention has deleted offsets before the scan reached them.
    is_overtaken: bool,
    /// How many times the end has been requested again.
    rounds: u32,
}

/// What a partition does in the next round.
pub(super) enum CatchUpRound {
    /// Scans the postponed part of its range.
    Scan(Range<i64>),
    /// Requests its bounds again, and scans what has been added.
    AskForEnd,
    Nothing,
}

impl CatchUp {
    /// `end` is the end of the partition's range, and `late` is the postponed part of it.
    pub(super) fn new(is_enabled: bool, end: i64, late: Option<Range<i64>>) -> Self {
        Self { is_enabled, next: end, is_due: late.is_some(), late, ..Self::default() }
    }

    /// Records that the scan has met a gap.
    pub(super) fn handle_gap(&mut self) {
        self.has_gap |= self.is_enabled;
        self.is_due |= self.is_enabled;
    }

    /// Records that retention has overtaken the scan.
    pub(super) fn handle_retention(&mut self) {
        self.is_overtaken |= self.is_enabled;
        self.handle_gap();
    }

    /// Returns whether retention has overtaken the scan since the last call.
    pub(super) fn take_overtaken(&mut self) -> bool {
        std::mem::take(&mut self.is_overtaken)
    }

    /// Whether the partition needs another round.
    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    /// The postponed part of the range, if its round has not started.
    pub(super) fn late(&self) -> Option<&Range<i64>> {
        self.late.as_ref()
    }

    /// Starts a round. `is_wanted` says whether the answer can use more matches from the partition.
    pub(super) fn begin_round(&mut self, is_wanted: bool) -> CatchUpRound {
        if !std::mem::take(&mut self.is_due) || !is_wanted {
            return CatchUpRound::Nothing;
        }
        if let Some(late) = self.late.take() {
            // This round does not request the end, so an earlier gap still needs a round that does.
            self.is_due = self.has_gap;
            return CatchUpRound::Scan(late);
        }
        self.has_gap = false;
        self.rounds += 1;
        CatchUpRound::AskForEnd
    }

    /// Takes the partition's new end, and returns the offsets that have been added.
    pub(super) fn advance_to(&mut self, end: i64) -> Range<i64> {
        let start = self.next;
        self.next = end.max(start);
        start..self.next
    }

    /// Whether the limit on rounds has been passed.
    pub(super) fn has_given_up(&self) -> bool {
        self.rounds > CATCH_UP_ROUNDS
    }
}
