//! A transaction that has not ended.

use std::sync::Arc;
use std::time::Duration;

use crate::bounds::Bounds;
use crate::error::Error;

/// A transaction that holds back the `read_committed` readers of one partition.
///
/// The producer and the first offset come from the partition's leader. The rest comes from the
/// transaction coordinator, so it needs a cluster with Kafka 3.0 or later, and the Describe ACL on
/// the transactional id.
#[derive(Clone, Debug)]
pub struct OpenTransaction {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) producer_id: i64,
    pub(crate) first_offset: i64,
    pub(crate) end: i64,
    pub(crate) first_timestamp: Option<i64>,
    pub(crate) transactional_id: Option<String>,
    pub(crate) start_timestamp: Option<i64>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) fault: Option<Error>,
}

impl OpenTransaction {
    pub(crate) fn new(
        topic: &Arc<str>,
        bounds: &Bounds,
        producer_id: i64,
        first_offset: i64,
    ) -> Self {
        Self {
            topic: topic.clone(),
            partition: bounds.partition,
            producer_id,
            first_offset,
            end: bounds.end,
            first_timestamp: None,
            transactional_id: None,
            start_timestamp: None,
            timeout: None,
            fault: None,
        }
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The id of the transaction's producer.
    pub fn producer_id(&self) -> i64 {
        self.producer_id
    }

    /// The offset of the transaction's first record in this partition.
    pub fn first_offset(&self) -> i64 {
        self.first_offset
    }

    /// The number of offsets from the transaction's first offset to the end of the log, including
    /// those that other producers wrote.
    pub fn hidden_offsets(&self) -> u64 {
        self.end.abs_diff(self.first_offset)
    }

    /// The timestamp of the transaction's first batch in this partition, if that batch is still in
    /// the log. The producer sets it, so it need not be the real time.
    pub fn first_timestamp(&self) -> Option<i64> {
        self.first_timestamp
    }

    /// The producer's `transactional.id`.
    pub fn transactional_id(&self) -> Option<&str> {
        self.transactional_id.as_deref()
    }

    /// When the transaction began, by the coordinator's clock, in milliseconds since the epoch.
    ///
    /// If this is `None` although the [`transactional_id`](Self::transactional_id) is known, the
    /// coordinator has no such transaction. Either the transaction has just ended, or it is hanging
    /// and will never time out.
    pub fn start_timestamp(&self) -> Option<i64> {
        self.start_timestamp
    }

    /// How long the transaction may stay open before the coordinator aborts it.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// The error from asking the coordinators about this transaction, if there was one.
    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }
}
