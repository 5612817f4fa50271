//! Telling aborted batches from committed ones.

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::batch::{Batch, ControlKind, DecodeError, Decoder};
use crate::engine::Aborted;
use crate::sort::sort_by_key;

/// Follows the aborted transactions of one chunk, whose batches it must see in ascending order.
pub(super) struct Transactions {
    /// Those that have not begun, the next one last.
    ahead: Vec<Aborted>,
    /// The producers whose current transaction is aborted.
    aborting: HashSet<i64>,
}

impl Transactions {
    pub(super) fn new(mut aborted: Vec<Aborted>) -> Self {
        sort_by_key(&mut aborted, |&transaction| Reverse(transaction));
        Self { ahead: aborted, aborting: HashSet::default() }
    }

    /// Whether the batch holds data that a reader may see. Only an aborting producer's markers
    /// are opened.
    #[inline]
    pub(super) fn is_visible(
        &mut self,
        batch: Batch<'_>,
        decoder: &mut Decoder,
    ) -> Result<bool, DecodeError> {
        let Some(producer) = batch.producer_id().filter(|_| batch.is_transactional()) else {
            return Ok(!batch.is_control());
        };
        while let Some(begun) = self.ahead.pop_if(|next| next.first_offset <= batch.last_offset()) {
            self.aborting.insert(begun.producer_id);
        }
        if !self.aborting.contains(&producer) {
            return Ok(!batch.is_control());
        }
        if decoder.control(batch)?.is_some_and(|marker| marker.kind() == ControlKind::Abort) {
            self.aborting.remove(&producer);
        }
        Ok(false)
    }
}
