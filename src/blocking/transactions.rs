//! A topic's open transactions.

use super::topic::Topic;
use crate::error::Result;
use crate::source::block_on;
use crate::transaction::OpenTransaction;

impl Topic {
    /// The open transactions that hold back `read_committed` readers of these partitions, sorted by
    /// partition and then by first offset.
    ///
    /// # Errors
    ///
    /// If a partition is not there, or cannot be read.
    pub fn open_transactions(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<Vec<OpenTransaction>> {
        block_on(&*self.executor, self.inner.open_transactions(partitions))
    }
}
