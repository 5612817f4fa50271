//! The key by which a merge orders partitions.
//!
//! This is a sort key, and not a record's key. A *slot* is a partition's index within the scan. It
//! breaks ties between equal timestamps.

use super::RemainingMatches;
use crate::engine::exchange::Slot;
use crate::query::Direction;

const IS_MATCH: u128 = 1;
const IS_SOME: u128 = 1 << 126;
const IS_UNKNOWN: u128 = 1 << 127;

/// The priority of a partition's next match or, if that match has not been read, an upper bound on
/// its priority. The greatest key goes first in both directions, because a forward merge inverts
/// the timestamp and the slot.
///
/// The fields are packed into one integer so that keys compare without branches. From the most
/// significant: a bit for a partition about which nothing is known, a bit that only
/// [`NONE`](Self::NONE) lacks, 64 bits of timestamp, 32 bits of slot, and a bit for a real match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MergeKey(u128);

impl MergeKey {
    /// Less than every other key.
    pub(super) const NONE: Self = Self(0);

    /// The key of a match with timestamp `time`.
    #[inline]
    pub(super) fn of_match(direction: Direction, time: i64, slot: Slot) -> Self {
        let (time, slot) = match direction {
            Direction::Backward => (time, slot as u32),
            Direction::Forward => (!time, !(slot as u32)),
        };
        // Flipping the sign bit makes unsigned order agree with signed order.
        let time = time.cast_unsigned() ^ (1 << 63);
        Self(IS_SOME | (u128::from(time) << 33) | (u128::from(slot) << 1) | IS_MATCH)
    }

    /// The greatest key that a partition's unread matches could have, or `None` if it has no more.
    pub(super) fn of_bound(
        direction: Direction,
        remaining: RemainingMatches,
        slot: Slot,
    ) -> Option<Self> {
        let bound = |time| Self::of_match(direction, time, slot).0 ^ IS_MATCH;
        match remaining {
            RemainingMatches::Unknown => Some(Self(IS_UNKNOWN | bound(0))),
            RemainingMatches::Before(time) => Some(Self(bound(time - 1))),
            RemainingMatches::Finished => None,
        }
    }

    /// Whether this is the key of a real match, and not a bound.
    #[inline]
    pub(super) fn is_match(self) -> bool {
        self.0 & IS_MATCH != 0
    }

    #[inline]
    pub(super) fn slot(self, direction: Direction) -> Slot {
        let slot = (self.0 >> 1) as u32;
        (if direction == Direction::Forward { !slot } else { slot }) as Slot
    }
}
