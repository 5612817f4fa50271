//! Records that a filter could not judge, for example because they do not decode.
//!
//! A scan reads ahead of its answer. So such a record is reported, as one that the answer may lack,
//! only if the answer gets as far as the record's position.

use std::sync::Arc;

use crate::query::Direction;

/// A record that a filter could not judge. It also stands for any further such records of the same
/// key that follow it with no match in between.
#[derive(Clone, Debug)]
pub(crate) struct UnsureRecord {
    /// The offset of the first of the records in scan order.
    pub(crate) offset: i64,
    /// The filter's explanation for that record.
    pub(crate) reason: Arc<str>,
    /// Among the records' timestamps, the one that a merge of partitions would reach first: the
    /// least in a forward scan, and the greatest in a backward scan.
    pub(crate) time: i64,
    /// The index of the records' key among the query's keys, or [`ANY_KEY`](Self::ANY_KEY).
    pub(crate) key_number: usize,
}

impl UnsureRecord {
    /// The key number of a record whose key does not decode, and so might be any of the wanted
    /// keys.
    pub(crate) const ANY_KEY: usize = usize::MAX;

    /// An estimate of the bytes that one entry takes, with a reason of typical length.
    pub(crate) const MEMORY_SIZE: usize = 2 * size_of::<Self>() + 64;

    /// Combines `other` into this entry, which then stands for the records of both.
    pub(crate) fn absorb(&mut self, other: Self, direction: Direction) {
        let (time, is_first) = match direction {
            Direction::Forward => (self.time.min(other.time), other.offset < self.offset),
            Direction::Backward => (self.time.max(other.time), other.offset > self.offset),
        };
        if is_first {
            *self = other;
        }
        self.time = time;
    }
}
