//! One item in the answer of a comparison of two topics.

use crate::record::Record;

/// A record that one of two topics has, and the other lacks or has fewer of.
///
/// Records are alike if their keys, values and headers are, whatever their partitions, offsets and
/// timestamps. If one topic has more copies of a record than the other, the copies that are
/// reported are those with the highest partitions and offsets. The first topic's differences come
/// first, in the order of a forward scan.
///
/// Topics that are equal are each read once, and topics that differ up to three times. A topic that
/// is compared by [each key's latest record](crate::Query::latest_per_key) is read once. Records
/// are compared by a 128-bit hash with a random secret, so the chance of missing a difference is
/// too small to matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub(crate) record: Record,
    pub(crate) is_in_first: bool,
    pub(crate) is_repeat: bool,
    pub(crate) is_pending: bool,
}

impl Difference {
    /// The record, with its partition and offset in the topic that has it.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, by value.
    pub fn into_record(self) -> Record {
        self.record
    }

    /// Whether the record is in the first topic. If not, it is in the second.
    pub fn is_in_first(&self) -> bool {
        self.is_in_first
    }

    /// Whether the other topic has a record like it too, only fewer times.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Whether the record may still be on its way to the other topic: the topics are being written,
    /// and no record at a higher offset of its partition has reached the other topic either.
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }
}
