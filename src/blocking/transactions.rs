//! The open transactions of one topic, or of several.

use super::source::Source;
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

impl Source {
    /// Like [`Topic::open_transactions`], for partitions of several topics, which share every
    /// request. The transactions are sorted by topic, partition and first offset.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for
    /// [`Topic::open_transactions`].
    pub fn open_transactions<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<Vec<OpenTransaction>> {
        let partitions = self.select(partitions)?;
        block_on(&*self.executor, self.inner.open_transactions(partitions))
    }
}
