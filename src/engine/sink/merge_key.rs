//! The key by which a merge orders partitions.
//!
//! This is a sort key, and not a record's key. A *slot* is a partition's index within the scan. It
//! breaks ties between equal timestamps.

use std::hint::select_unpredictable;

use super::RemainingMatches;
use crate::engine::exchange::Slot;
use crate::query::Direction;

const IS_MATCH: u64 = 1;
const IS_SOME: u64 = 1 << 62;
const IS_UNKNOWN: u64 = 1 << 63;

/// The priority of a partition's next match or, if that match has not been read, an upper bound on
/// its priority. The greatest key goes first in both directions, because a forward merge inverts
/// the timestamp and the slot.
///
/// The fields are packed into two words so that keys compare without branches. From the most
/// significant: a bit for a partition about which nothing is known, a bit that only
/// [`NONE`](Self::NONE) lacks, 64 bits of timestamp, 32 bits of slot, and a bit for a real match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MergeKey {
    high: u64,
    low: u64,
}

impl MergeKey {
    /// Less than every other key.
    pub(super) const NONE: Self = Self { high: 0, low: 0 };

    /// The key of a match with timestamp `time`.
    #[inline]
    pub(super) fn of_match(direction: Direction, time: i64, slot: Slot) -> Self {
        let (time, slot) = match direction {
            Direction::Backward => (time, slot as u32),
            Direction::Forward => (!time, !(slot as u32)),
        };
        // Flipping the sign bit makes unsigned order agree with signed order.
        let time = time.cast_unsigned() ^ (1 << 63);
        Self { high: IS_SOME | (time >> 31), low: (time << 33) | (u64::from(slot) << 1) | IS_MATCH }
    }

    /// The greatest key that a partition's unread matches could have, or `None` if it has no more.
    pub(super) fn of_bound(
        direction: Direction,
        remaining: RemainingMatches,
        slot: Slot,
    ) -> Option<Self> {
        let bound = |time, flags: u64| {
            let Self { high, low } = Self::of_match(direction, time, slot);
            Self { high: high | flags, low: low ^ IS_MATCH }
        };
        match remaining {
            RemainingMatches::Unknown => Some(bound(0, IS_UNKNOWN)),
            RemainingMatches::Before(time) => Some(bound(time - 1, 0)),
            RemainingMatches::Finished => None,
        }
    }

    /// The greater key, chosen without a branch. The compiler would branch to choose a `u128`.
    #[inline]
    pub(super) fn max_unpredictable(self, other: Self) -> Self {
        // No key has all its high bits set, so the carry cannot overflow.
        let is_less = self.high < other.high + u64::from(self.low < other.low);
        Self {
            high: select_unpredictable(is_less, other.high, self.high),
            low: select_unpredictable(is_less, other.low, self.low),
        }
    }

    /// Whether this is the key of a real match, and not a bound.
    #[inline]
    pub(super) fn is_match(self) -> bool {
        self.low & IS_MATCH != 0
    }

    #[inline]
    pub(super) fn slot(self, direction: Direction) -> Slot {
        let slot = (self.low >> 1) as u32;
        (if direction == Direction::Forward { !slot } else { slot }) as Slot
    }
}
