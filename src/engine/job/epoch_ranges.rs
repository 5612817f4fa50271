//! The leader epochs of the batches that a scan has seen, which a checkpoint stores.
//!
//! If two logs have batches of the same epoch at one offset, they are identical up to that offset.
//! So an epoch distinguishes a log from one that was truncated and has grown again.

use std::ops::Range;

/// The offsets that each epoch is known to span. Leaders change seldom, so a list is fast enough.
#[derive(Debug, Default)]
pub(in crate::engine) struct EpochRanges(Vec<EpochRange>);

#[derive(Debug)]
struct EpochRange {
    epoch: i32,
    offsets: Range<i64>,
}

impl EpochRanges {
    /// Records that `offsets` were written in `epoch`.
    #[inline]
    pub(in crate::engine) fn insert(&mut self, epoch: i32, offsets: Range<i64>) {
        match self.0.iter_mut().rfind(|known| known.epoch == epoch) {
            Some(EpochRange { offsets: known, .. }) => {
                *known = known.start.min(offsets.start)..known.end.max(offsets.end);
            }
            None => self.0.push(EpochRange { epoch, offsets }),
        }
    }

    pub(in crate::engine) fn extend(&mut self, other: &Self) {
        for range in &other.0 {
            self.insert(range.epoch, range.offsets.clone());
        }
    }

    /// The epoch in which `offset` was written, if it is known.
    pub(in crate::engine) fn at(&self, offset: i64) -> Option<i32> {
        self.0.iter().find(|range| range.offsets.contains(&offset)).map(|range| range.epoch)
    }
}
