//! The method that the feature `transactions` adds to the async client.

use super::client::Client;
use crate::error::Result;
use crate::source::Topic;
use crate::transaction::OpenTransaction;

impl Client {
    /// Like [`Topic::open_transactions`], for partitions of several topics, which share every
    /// request. The transactions are sorted by topic, partition and first offset.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for
    /// [`Topic::open_transactions`].
    pub async fn open_transactions<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<Vec<OpenTransaction>> {
        let partitions = self.source.select(partitions)?;
        self.source.open_transactions(partitions).await
    }
}
