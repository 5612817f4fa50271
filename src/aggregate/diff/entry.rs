//! What a comparison notes of a record that may have no match on the other side.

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
    /// Whether the record was written after the compared range. It can be the match of another
    /// record, but is never reported itself.
    pub(super) is_added: bool,
    pub(super) partition: i32,
    pub(super) offset: i64,
    /// Whether the other side has an equal record, which has been matched with another copy.
    pub(super) is_repeat: bool,
}

/// The entries for one range of one partition's offsets.
#[derive(Default)]
pub(crate) struct DigestEntries {
    pub(super) entries: Vec<DigestEntry>,
    /// The range's last record that is known to have a match, and so has no entry.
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
