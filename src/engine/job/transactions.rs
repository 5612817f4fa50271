//! Telling what became of each batch's transaction.

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::batch::{Batch, BatchDecoder, ControlKind, DecodeError};
use crate::engine::{Chunk, TransactionStart};
use crate::query::{Isolation, Query};
use crate::record::TransactionState;

/// What a scan makes of transactions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Regard {
    /// Only committed ones are visible.
    Hide,
    /// All are visible, and chunks say nothing of them.
    Ignore,
    /// All are visible, each with its state.
    Show,
}

impl Regard {
    pub(in crate::engine) fn of(query: &Query) -> Self {
        match query.isolation {
            Isolation::ReadCommitted => Self::Hide,
            Isolation::ReadUncommitted if query.shows_transactions => Self::Show,
            Isolation::ReadUncommitted => Self::Ignore,
        }
    }
}

/// How a batch stands.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Standing {
    /// Whether it holds data that the reader may see.
    pub(super) is_visible: bool,
    pub(super) transaction: Option<TransactionState>,
}

/// Follows the transactions of one chunk, whose batches it must see in ascending order.
pub(super) struct Transactions<'a> {
    regard: Regard,
    /// The aborted ones that have not begun, the next one last.
    ahead: Vec<TransactionStart>,
    /// The producers whose current transaction is aborted.
    aborting: HashSet<i64>,
    open: &'a [TransactionStart],
}

impl<'a> Transactions<'a> {
    pub(super) fn new(chunk: &'a Chunk, regard: Regard) -> Self {
        let mut ahead = chunk.aborted.clone();
        ahead.sort_by_key(|&transaction| Reverse(transaction));
        Self { regard, ahead, aborting: HashSet::default(), open: &chunk.open }
    }

    #[inline]
    pub(super) fn judge(
        &mut self,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
    ) -> Result<Standing, DecodeError> {
        let transaction = match batch.producer_id().filter(|_| batch.is_transactional()) {
            Some(producer) => Some(self.state(producer, batch, decoder)?),
            None => None,
        };
        let is_hidden =
            self.regard == Regard::Hide && transaction == Some(TransactionState::Aborted);
        Ok(Standing { is_visible: !(is_hidden || batch.is_control()), transaction })
    }

    /// A marker is opened only if it is an aborting producer's, or is to be shown.
    fn state(
        &mut self,
        producer: i64,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
    ) -> Result<TransactionState, DecodeError> {
        while let Some(begun) = self.ahead.pop_if(|next| next.first_offset <= batch.last_offset()) {
            self.aborting.insert(begun.producer_id);
        }
        let is_aborting = self.aborting.contains(&producer);
        let is_open =
            |it: &TransactionStart| it.producer_id == producer && it.first_offset <= batch.offset();
        Ok(if batch.is_control() && (is_aborting || self.regard == Regard::Show) {
            match decoder.control(batch)?.map(|marker| marker.kind()) {
                Some(ControlKind::Abort) => {
                    self.aborting.remove(&producer);
                    TransactionState::Aborted
                }
                Some(ControlKind::Commit) => TransactionState::Committed,
                _ => TransactionState::Unknown,
            }
        } else if batch.record_count() == Some(0) {
            // The cleaner has emptied it, and may have struck its transaction off the list.
            TransactionState::Unknown
        } else if is_aborting {
            TransactionState::Aborted
        } else if batch.is_control() || self.regard == Regard::Ignore {
            TransactionState::Unknown
        } else if self.open.iter().any(is_open) {
            TransactionState::Open
        } else {
            TransactionState::Committed
        })
    }
}
