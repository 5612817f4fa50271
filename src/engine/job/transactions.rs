//! Working out whether each batch of a chunk, the bytes that one read returned, was committed, was
//! aborted or is in an open transaction.
//!
//! A fetch response lists the producer and first offset of each aborted transaction. A producer's
//! batches are aborted from that offset up to the producer's next abort marker.

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::batch::{Batch, BatchDecoder, ControlKind, DecodeError};
use crate::engine::exchange::{Chunk, TransactionStart};
use crate::query::{Isolation, Query};
use crate::record::TransactionState;

/// How a scan treats transactions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum TransactionMode {
    /// Aborted records are hidden, as under `read_committed`.
    Hide,
    /// All records are visible, and chunks carry no list of aborted transactions.
    Ignore,
    /// All records are visible, each with the state of its transaction.
    Show,
}

impl TransactionMode {
    pub(in crate::engine) fn of(query: &Query) -> Self {
        match query.isolation {
            Isolation::ReadCommitted => Self::Hide,
            Isolation::ReadUncommitted if query.shows_transactions => Self::Show,
            Isolation::ReadUncommitted => Self::Ignore,
        }
    }
}

/// A batch's visibility, and the state of its transaction.
#[derive(Clone, Copy)]
pub(in crate::engine) struct BatchStatus {
    /// False for a control batch, and for an aborted batch that the scan hides.
    pub(super) is_visible: bool,
    /// `None` if the batch is not transactional.
    pub(super) transaction: Option<TransactionState>,
}

/// Tracks the transactions of one chunk, whose batches the caller must pass in offset order.
pub(super) struct ChunkTransactions<'a> {
    mode: TransactionMode,
    /// The aborted transactions that start after the batches seen so far. The earliest is last.
    upcoming_aborts: Vec<TransactionStart>,
    /// The producers whose current transaction is aborted.
    aborting: HashSet<i64>,
    /// The transactions that have not ended.
    open: &'a [TransactionStart],
}

impl<'a> ChunkTransactions<'a> {
    pub(super) fn new(chunk: &'a Chunk, mode: TransactionMode) -> Self {
        let mut upcoming_aborts = chunk.aborted.clone();
        upcoming_aborts.sort_by_key(|&transaction| Reverse(transaction));
        Self { mode, upcoming_aborts, aborting: HashSet::default(), open: &chunk.open }
    }

    /// Returns the status of the chunk's next batch.
    #[inline]
    pub(super) fn status(
        &mut self,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
    ) -> Result<BatchStatus, DecodeError> {
        let transaction = match batch.producer_id() {
            Some(producer) if batch.is_transactional() => {
                Some(self.state(producer, batch, decoder)?)
            }
            _ => None,
        };
        let is_hidden =
            self.mode == TransactionMode::Hide && transaction == Some(TransactionState::Aborted);
        Ok(BatchStatus { is_visible: !(is_hidden || batch.is_control()), transaction })
    }

    /// The state of the transaction that `batch` belongs to or ends. A marker is decoded only if
    /// its producer is aborting, or if the scan shows transactions.
    fn state(
        &mut self,
        producer: i64,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
    ) -> Result<TransactionState, DecodeError> {
        while let Some(begun) =
            self.upcoming_aborts.pop_if(|next| next.first_offset <= batch.last_offset())
        {
            self.aborting.insert(begun.producer_id);
        }
        let is_aborting = self.aborting.contains(&producer);
        let is_open =
            |it: &TransactionStart| it.producer_id == producer && it.first_offset <= batch.offset();
        Ok(if batch.is_control() && (is_aborting || self.mode == TransactionMode::Show) {
            match decoder.control(batch)?.map(|marker| marker.kind()) {
                Some(ControlKind::Abort) => {
                    self.aborting.remove(&producer);
                    TransactionState::Aborted
                }
                Some(ControlKind::Commit) => TransactionState::Committed,
                _ => TransactionState::Unknown,
            }
        } else if batch.record_count() == Some(0) {
            // The log cleaner has emptied the batch, and may have removed its transaction from the
            // broker's list of aborted transactions.
            TransactionState::Unknown
        } else if is_aborting {
            TransactionState::Aborted
        } else if batch.is_control() || self.mode == TransactionMode::Ignore {
            TransactionState::Unknown
        } else if self.open.iter().any(is_open) {
            TransactionState::Open
        } else {
            TransactionState::Committed
        })
    }
}
