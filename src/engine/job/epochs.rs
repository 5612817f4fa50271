//! The leader epochs of the batches that a scan has seen.
//!
//! Two logs whose batch at one offset has the same epoch are the same up to there. So an epoch
//! tells a log from one that was cut back and has grown again.

use std::ops::Range;

/// Each epoch, and the offsets that it is known to span. Leaders change seldom, so there are few.
#[derive(Debug, Default)]
pub(in crate::engine) struct Epochs(Vec<(i32, Range<i64>)>);

impl Epochs {
    #[inline]
    pub(in crate::engine) fn see(&mut self, epoch: i32, offsets: Range<i64>) {
        match self.0.iter_mut().rfind(|(known, _)| *known == epoch) {
            Some((_, span)) => *span = span.start.min(offsets.start)..span.end.max(offsets.end),
            None => self.0.push((epoch, offsets)),
        }
    }

    pub(in crate::engine) fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(epoch, offsets)| self.see(*epoch, offsets.clone()));
    }

    pub(in crate::engine) fn at(&self, offset: i64) -> Option<i32> {
        self.0.iter().find(|(_, span)| span.contains(&offset)).map(|&(epoch, _)| epoch)
    }
}
