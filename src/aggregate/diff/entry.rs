//! What a comparison of two topics, its *sides*, keeps of a record for which the other side may
//! have no equal record (no *match*). A *digest* is a 128-bit hash.

use super::digester::Digest;
use crate::record::RecordView;

/// Stands in place of a digest, to say that a key is not in a table (each key's latest record).
pub(super) const DELETED: u128 = 0;

/// A record's hash and where the record is. Entries sort by their fields, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DigestEntry {
    /// The hash of the record's key if two tables are compared, and otherwise 0.
    pub(super) key_digest: u128,
    /// The hash of the whole record, or [`DELETED`].
    pub(super) digest: u128,
    /// Whether the record was written after the offsets that are compared. Such a record can be the
    /// match of one on the other side, but is never reported itself.
    pub(super) is_added: bool,
    pub(super) partition: i32,
    pub(super) offset: i64,
    /// Whether the other side has an equal record, but that has been matched with another of this
    /// side's copies.
    pub(super) is_repeat: bool,
}

/// The entries for one range of one partition's offsets.
#[derive(Default)]
pub(crate) struct DigestEntries {
    pub(super) entries: Vec<DigestEntry>,
    /// Of the range's records that are known to have a match, and so have no entry, the one with
    /// the highest offset.
    pub(super) last_matched: Option<PartitionOffset>,
    /// A reused buffer for the bytes that are hashed.
    pub(super) scratch: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct PartitionOffset {
    pub(super) partition: i32,
    pub(super) offset: i64,
}

impl DigestEntry {
    pub(super) fn new(record: &RecordView<'_>, key_digest: Option<u128>, digest: &Digest) -> Self {
        Self {
            key_digest: key_digest.unwrap_or(0),
            digest: digest.record,
            is_added: false,
            partition: record.partition,
            offset: record.offset,
            is_repeat: false,
        }
    }
}

impl DigestEntries {
    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.entries[..]) + self.scratch.capacity()
    }
}
