//! The requests that the engine makes of its driver, and the replies that it takes back. The driver
//! is the code that does the I/O for the engine.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::late_run::LateRun;
use crate::query::Isolation;

/// A partition's index within one scan. Slots are ordered by topic name, then by partition number.
pub(crate) type Slot = usize;

/// A topic to scan, as the backend describes it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TopicLayout {
    pub(crate) name: Arc<str>,
    /// The partition numbers, ascending.
    pub(crate) partitions: Vec<i32>,
    /// Kafka's topic id, which changes when the topic is deleted and created again.
    pub(crate) id: Option<[u8; 16]>,
    pub(crate) cluster_id: Option<Arc<str>>,
    /// Whether the backend's offset for a timestamp is never past the first record of that time.
    pub(crate) has_exact_time_lookup: bool,
    /// A lower bound on the topic's partition count. It exceeds the length of `partitions` if a log
    /// directory holds only some of them.
    pub(crate) min_partition_count: i64,
    pub(crate) is_saved_copy: bool,
}

impl TopicLayout {
    pub(crate) fn new(name: Arc<str>, partitions: Vec<i32>) -> Self {
        Self {
            name,
            partitions,
            id: None,
            cluster_id: None,
            has_exact_time_lookup: true,
            min_partition_count: 0,
            is_saved_copy: false,
        }
    }
}

/// A request from the engine. The driver must answer each exactly once, in any order.
#[derive(Debug)]
pub(crate) enum Need {
    /// The partition's start and end offsets.
    Bounds(Slot),
    /// The first offset whose timestamp is at or after the given one, as in ListOffsets.
    Offset(Slot, i64),
    /// The greatest leader epoch that is at most the given one, and the offset at which that epoch
    /// ends, as in OffsetForLeaderEpoch.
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

/// A request for record batches of one partition.
#[derive(Clone, Debug)]
pub(crate) struct Read {
    /// Distinguishes this read from the scan's other reads.
    pub(crate) id: u64,
    pub(crate) slot: Slot,
    /// The offsets that the read is meant to cover. The chunk must start with the first batch that
    /// reaches the window, and may end anywhere.
    pub(crate) window: Range<i64>,
    /// The isolation level to read at, which can differ from the query's. For example, a query that
    /// shows transactions uses `read_committed` where it can, because only such a reply lists the
    /// aborted transactions.
    pub(crate) isolation: Isolation,
    /// The limit on the chunk's size. A first batch that is larger may be returned whole.
    pub(crate) max_bytes: usize,
    /// The likely size of the chunk, for sizing requests.
    pub(crate) expected_bytes: usize,
    /// Whether the read follows a partition that had no new records when it was last read.
    pub(crate) is_idle: bool,
    /// The transactions of a window past the last stable offset, of which a reply says nothing. The
    /// driver sets this if the query shows transactions, and it replaces the chunk's own lists.
    pub(crate) transactions: Option<Box<WindowTransactions>>,
    /// The bytes of memory that the matches kept from the chunk are likely to take.
    pub(super) expected_memory: usize,
    pub(super) purpose: ReadPurpose,
}

/// The lists that a [`Chunk`] of some window is to have.
#[derive(Clone, Debug)]
pub(crate) struct WindowTransactions {
    pub(crate) aborted: Vec<TransactionStart>,
    pub(crate) open: Vec<TransactionStart>,
}

/// Why a window is read.
#[derive(Clone, Copy, Debug)]
pub(super) enum ReadPurpose {
    /// To find the query's matches.
    Matches,
    /// To learn a timestamp that occurs in the partition, from the batches' headers.
    Timestamps,
    /// To compare a batch with the one that a checkpoint or an index has recorded.
    LogCheck,
    /// To continue the search for a run of records well past the query's `until`, from the given
    /// state.
    LateRun(LateRun),
}

/// The end of a window that follows the log. No offset in a [`Bounds`](crate::Bounds) is this high.
pub(super) const NO_END: i64 = i64::MAX;

impl Read {
    /// Whether this read follows the end of the log, and so should wait for new records.
    pub(crate) fn is_live(&self) -> bool {
        self.window.end == NO_END
    }
}

/// The outcome of a [`Read`].
#[derive(Debug)]
pub(crate) enum Reply {
    Chunk(Chunk),
    /// There are no bytes this time, and the engine should ask again. Either other partitions
    /// filled the response, or a read that follows the log found no new records.
    Again,
    /// The log has no batch at or after the window's start.
    Empty,
    /// The broker repeatedly returned nothing for offsets below its end. The engine treats this
    /// like `Empty`, and reports that the answer may lack records.
    Unserved,
    /// Retention has moved the log's start to this offset, which is above the window's start.
    Trimmed(i64),
}

/// The bytes that one read returned.
#[derive(Debug, Default)]
pub(crate) struct Chunk {
    pub(crate) bytes: Bytes,
    /// Includes every aborted transaction that overlaps the bytes, and none that ended before them.
    pub(crate) aborted: Vec<TransactionStart>,
    /// The transactions that have not ended. This list is filled in only if the query shows
    /// transactions.
    pub(crate) open: Vec<TransactionStart>,
    /// The id of the broker that served the bytes, if it did so as the partition's leader.
    pub(crate) leader: Option<i32>,
}

/// Identifies a transaction in one partition by its producer and its first offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TransactionStart {
    pub(crate) first_offset: i64,
    pub(crate) producer_id: i64,
}
