//! A record that borrows its bytes.

use std::fmt;
use std::time::SystemTime;

use super::bytes::ByteLiteral;
use super::headers::Headers;
use super::producer::{ProducerInfo, TransactionState};
use crate::timestamp::system_time;

/// What Kafka stores in place of a missing timestamp. Such a record also sorts by this value.
pub(crate) const NO_TIMESTAMP: i64 = -1;

/// Whose clock gave a record its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimestampType {
    /// The producer's (`CreateTime`).
    Create,
    /// The broker's (`LogAppendTime`).
    Append,
}

/// A record that borrows its bytes, as filters, reducers and the [batch decoder](crate::batch) see it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordView<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) timestamp_type: TimestampType,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    /// The headers as they are stored, without their count, and known to be well formed.
    pub(crate) headers: &'a [u8],
    pub(crate) header_count: u32,
    pub(crate) producer: ProducerInfo,
}

impl<'a> RecordView<'a> {
    /// The topic that holds the record.
    ///
    /// A batch does not name its topic, so this is empty for a record that comes straight from the
    /// [batch decoder](crate::batch).
    #[inline]
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// The partition that holds the record, or -1 if it comes straight from the
    /// [batch decoder](crate::batch).
    #[inline]
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The record's offset in its partition.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Milliseconds since the epoch, if the record has a timestamp.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        (self.timestamp != NO_TIMESTAMP).then_some(self.timestamp)
    }

    /// The [timestamp](Self::timestamp) as a `SystemTime`, which date libraries convert from.
    pub fn system_time(&self) -> Option<SystemTime> {
        self.timestamp().and_then(system_time)
    }

    /// Whether the producer or the broker set the timestamp. `None` if the record has no timestamp.
    #[inline]
    pub fn timestamp_type(&self) -> Option<TimestampType> {
        self.timestamp().map(|_| self.timestamp_type)
    }

    /// The key. Null is `None`, which differs from empty.
    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        self.key
    }

    /// The value. Null is `None`, which differs from empty.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }

    /// The headers, in order and with repeats.
    #[inline]
    pub fn headers(&self) -> Headers<'a> {
        Headers { bytes: self.headers, count: self.header_count }
    }

    /// Whether the value is null, which marks the key as deleted.
    #[inline]
    pub fn is_tombstone(&self) -> bool {
        self.value.is_none()
    }

    /// The id of the producer, if that was idempotent or transactional.
    #[inline]
    pub fn producer_id(&self) -> Option<i64> {
        Some(self.producer.producer_id).filter(|&id| id >= 0)
    }

    /// The state of the transaction that the record was written in, or `None` if it was not written
    /// in a transaction.
    #[inline]
    pub fn transaction(&self) -> Option<TransactionState> {
        self.producer.transaction
    }

    /// The bytes of the key, the value and the headers as they are stored.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len) + self.headers.len()
    }

    pub(super) fn debug_as(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("topic", &self.topic)
            .field("partition", &self.partition)
            .field("offset", &self.offset)
            .field("timestamp", &self.timestamp())
            .field("key", &self.key.map(ByteLiteral))
            .field("value", &self.value.map(ByteLiteral))
            .field("headers", &self.headers())
            .finish()
    }
}

impl fmt::Debug for RecordView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_as("RecordView", f)
    }
}
