//! Records, borrowed and owned.

mod builder;
mod headers;
mod origin;
mod owned;
mod view;

use std::fmt;

pub use builder::RecordBuilder;
pub use headers::{Header, Headers};
pub(crate) use origin::Origin;
pub use origin::TransactionState;
pub(crate) use owned::Packer;
pub use owned::Record;
pub use view::RecordView;

/// What Kafka stores in place of a missing timestamp. It also sorts as this.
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

/// A record that borrows its bytes, as filters and the [decoder](crate::batch) see it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordRef<'a> {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) timestamp_type: TimestampType,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    /// The headers as they are stored, without their count, and known to be well formed.
    pub(crate) headers: &'a [u8],
    pub(crate) header_count: u32,
    pub(crate) origin: Origin,
}

impl<'a> RecordRef<'a> {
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

    /// Whose clock gave the timestamp, if there is one.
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
        Some(self.origin.producer_id).filter(|&id| id >= 0)
    }

    /// What became of the record's transaction, if it was written in one.
    #[inline]
    pub fn transaction(&self) -> Option<TransactionState> {
        self.origin.transaction
    }

    /// The bytes of the key, the value and the headers as they are stored.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len) + self.headers.len()
    }

    fn debug_fields(&self, f: &mut fmt::DebugStruct<'_, '_>) -> fmt::Result {
        f.field("offset", &self.offset)
            .field("timestamp", &self.timestamp())
            .field("key", &self.key.map(Literal))
            .field("value", &self.value.map(Literal))
            .field("headers", &self.headers())
            .finish()
    }
}

impl fmt::Debug for RecordRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_fields(&mut f.debug_struct("RecordRef"))
    }
}

/// Shows bytes as a byte string literal.
pub(crate) struct Literal<'a>(pub(crate) &'a [u8]);

impl fmt::Debug for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

/// Byte equality for keys, which tend to share a prefix and differ at the end.
///
/// Testing the last word first settles nearly every miss with no call to `memcmp`.
#[inline(always)]
pub(crate) fn same_key(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.last_chunk::<8>() == b.last_chunk::<8>() && a == b
}
