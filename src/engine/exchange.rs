//! What the engine asks of a pump, and what it takes back.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::job::Purpose;
use crate::query::Isolation;

/// A partition's place in a scan. Slots are in order of topic name, then partition.
pub(crate) type Slot = usize;

/// A topic to scan.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TopicLayout {
    pub(crate) name: Arc<str>,
    /// Ascending.
    pub(crate) partitions: Vec<i32>,
    /// Changes when the topic is made again.
    pub(crate) id: Option<[u8; 16]>,
    pub(crate) cluster_id: Option<Arc<str>>,
    /// Whether the offset that is given for a time is never too late.
    pub(crate) has_exact_time_lookup: bool,
    /// How many partitions the topic is known to have, if that may be more than are listed.
    pub(crate) least_partitions: i64,
}

impl TopicLayout {
    pub(crate) fn new(name: Arc<str>, partitions: Vec<i32>) -> Self {
        Self {
            name,
            partitions,
            id: None,
            cluster_id: None,
            has_exact_time_lookup: true,
            least_partitions: 0,
        }
    }
}

/// Something that the engine is waiting for. Each must be answered once, in any order.
#[derive(Debug)]
pub(crate) enum Need {
    /// Where the partition starts and ends.
    Bounds(Slot),
    /// The earliest offset stamped at or after the time.
    Offset(Slot, i64),
    /// The greatest leader epoch that is at most this one, and the offset at which that ends.
    EpochEnd(Slot, i32),
    Read(Read),
}

impl Need {
    pub(crate) fn slot(&self) -> Slot {
        match *self {
            Self::Bounds(slot)
            | Self::Offset(slot, _)
            | Self::EpochEnd(slot, _)
            | Self::Read(Read { slot, .. }) => slot,
        }
    }
}

/// A read of one partition.
#[derive(Debug)]
pub(crate) struct Read {
    pub(crate) slot: Slot,
    /// The chunk starts with the first batch that reaches this window, and may end anywhere.
    pub(crate) window: Range<i64>,
    /// It differs from the query's only where that shows transactions: a committed read says which
    /// are aborted.
    pub(crate) isolation: Isolation,
    /// A first batch that is larger may be given whole.
    pub(crate) max_bytes: usize,
    /// What is likely to come back, for sizing requests.
    pub(crate) expected_bytes: usize,
    /// Whether it follows a partition that has had no news of late.
    pub(crate) is_idle: bool,
    pub(super) expected_memory: usize,
    pub(super) purpose: Purpose,
}

/// The end of a window that follows the log. No [`Bounds`](crate::Bounds) reach it.
pub(super) const NO_END: i64 = i64::MAX;

impl Read {
    /// Whether this read follows the end of the log, so that it should wait for records.
    pub(crate) fn is_live(&self) -> bool {
        self.window.end == NO_END
    }
}

/// The outcome of a [`Read`].
#[derive(Debug)]
pub(crate) enum Reply {
    Chunk(Chunk),
    /// Nothing this time: other partitions took the room, or a live read found no news.
    Again,
    /// The log has no batch at or after the window's start.
    Empty,
    /// Like `Empty`, but on the word of a broker that kept answering with nothing.
    Unserved,
    /// The log now starts at this offset, above the window's start.
    Trimmed(i64),
}

/// The bytes that one read returned.
#[derive(Debug, Default)]
pub(crate) struct Chunk {
    pub(crate) bytes: Bytes,
    /// At least the aborted transactions that overlap the bytes, and none that ended before them.
    pub(crate) aborted: Vec<TransactionStart>,
    /// Those that have not ended, if the query shows transactions.
    pub(crate) open: Vec<TransactionStart>,
}

/// A transaction, by where it began in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TransactionStart {
    pub(crate) first_offset: i64,
    pub(crate) producer_id: i64,
}
