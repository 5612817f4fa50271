//! A partition's place in the queue of a merge.

use super::exchange::Slot;
use crate::query::Direction;

/// The greatest goes first, in either direction.
///
/// From the top: the timestamp, the slot and the lane. As one number they compare with no branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Head(i128);

impl Head {
    /// The head of a lane, or with no lane the best that the partition's unread records could be.
    #[inline]
    pub(super) fn new(direction: Direction, time: i64, slot: Slot, lane: Option<usize>) -> Self {
        let (time, slot) = match direction {
            Direction::Backward => (time, slot as u32),
            Direction::Forward => (!time, !(slot as u32)),
        };
        let lane = lane.map_or(0, |lane| lane as u32 + 1);
        Self((i128::from(time) << 64) + (i128::from(slot) << 32) + i128::from(lane))
    }

    pub(super) fn slot(self, direction: Direction) -> Slot {
        let slot = (self.0 >> 32) as u32;
        (if direction == Direction::Forward { !slot } else { slot }) as Slot
    }

    #[inline]
    pub(super) fn lane(self) -> Option<usize> {
        (self.0 as u32 as usize).checked_sub(1)
    }
}
