//! A whole batch as the result of a scan.

use std::fmt;

use crate::batch::{self, Batch};
use crate::record::Record;

/// One batch of a partition, as it is stored, with its CRC checked.
#[derive(Clone)]
pub struct StoredBatch(
    /// Its value is the batch.
    pub(crate) Record,
);

impl StoredBatch {
    /// The topic that holds the batch.
    pub fn topic(&self) -> &str {
        self.0.topic()
    }

    /// The partition that holds the batch.
    pub fn partition(&self) -> i32 {
        self.0.partition()
    }

    /// The batch, whose records a [`Decoder`](batch::Decoder) can give.
    pub fn batch(&self) -> Batch<'_> {
        let batch = batch::batches(self.0.value().unwrap_or_default()).next();
        batch.and_then(Result::ok).expect("the scan has framed these very bytes")
    }
}

impl fmt::Debug for StoredBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoredBatch")
            .field("topic", &self.topic())
            .field("partition", &self.partition())
            .field("batch", &self.batch())
            .finish()
    }
}
