//! A partition's place in the queue of a merge.

use super::RemainingMatches;
use crate::engine::Slot;
use crate::query::Direction;

const IS_MATCH: u128 = 1;
const IS_UNKNOWN: u128 = 1 << 127;

/// A partition's next match, or the best that it could be. The greatest goes first, in either
/// direction.
///
/// From the top: whether it could be anything, the timestamp, the slot, and whether it is a match
/// in hand. As one number they compare with no branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Head(u128);

impl Head {
    #[inline]
    pub(super) fn of_match(direction: Direction, time: i64, slot: Slot) -> Self {
        let (time, slot) = match direction {
            Direction::Backward => (time, slot as u32),
            Direction::Forward => (!time, !(slot as u32)),
        };
        let time = time.cast_unsigned() ^ (1 << 63);
        Self((u128::from(time) << 33) | (u128::from(slot) << 1) | IS_MATCH)
    }

    pub(super) fn of_outlook(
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
