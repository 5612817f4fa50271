//! Who wrote a record, and what became of its transaction.

use std::fmt;

/// What became of a transaction. It displays in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransactionState {
    /// It was committed.
    Committed,
    /// It was aborted.
    Aborted,
    /// It had not ended when the scan began.
    Open,
    /// The outcome was not looked up: the record comes straight from the [decoder](crate::batch),
    /// or was read under `read_uncommitted` without `Query::show_transactions`. This is also the
    /// state of a batch that compaction has emptied.
    Unknown,
}

impl TransactionState {
    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Committed => "committed",
            Self::Aborted => "aborted",
            Self::Open => "open",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for TransactionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a batch's header says about the producer of its records.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct ProducerInfo {
    /// Negative if there is none.
    pub(crate) producer_id: i64,
    pub(crate) transaction: Option<TransactionState>,
}

impl ProducerInfo {
    pub(crate) const NONE: Self = Self { producer_id: -1, transaction: None };
}

/// All values are equal, so that a record equals itself when it is read at another isolation level.
impl PartialEq for ProducerInfo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
