//! Where a partition starts and ends.

/// The offsets at which a partition starts and ends. Their difference is not a count of records,
/// since compaction and transaction markers leave offsets with no record.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Bounds {
    pub(crate) partition: i32,
    pub(crate) leader: Option<i32>,
    /// The leader's current epoch. It is set only if the epoch is sure to change when the leader
    /// loses records.
    pub(crate) leader_epoch: Option<i32>,
    /// For a log directory, a checksum of the partition's path, which tells its replicas apart.
    pub(crate) directory: u32,
    pub(crate) start: i64,
    /// Where the whole log starts. It is below `start` if a log directory lacks the oldest records.
    pub(crate) true_start: i64,
    pub(crate) stable_end: i64,
    pub(crate) end: i64,
    /// Where the whole log ends. It is past `end` only if one segment file is read and later
    /// segments lie beside it, or if a saved copy ends early. Otherwise it may be 0.
    pub(crate) true_end: i64,
    /// For a saved copy, the start and the end of the offsets at which it may lack records that the
    /// scan wants.
    pub(crate) omitted: (i64, i64),
    /// For a saved copy, the offset below which a record may have been deleted by a tombstone that
    /// the copy lacks. Otherwise 0.
    pub(crate) stale_end: i64,
}

/// Only the fields that a caller can read are compared.
impl PartialEq for Bounds {
    fn eq(&self, other: &Self) -> bool {
        let seen = |it: &Self| (it.partition, it.leader, it.start, it.stable_end, it.end);
        seen(self) == seen(other)
    }
}

impl Bounds {
    /// The offsets come from separate requests, between which the log may have changed. So they are
    /// adjusted until `start <= stable_end <= end`.
    pub(crate) fn new(partition: i32, start: i64, stable_end: i64, end: i64) -> Self {
        // `i64::MAX` is reserved for the end of a read that follows the log.
        let [start, stable_end, end] = [start, stable_end, end].map(|it| it.clamp(0, i64::MAX - 1));
        let stable_end = stable_end.max(start);
        Self {
            partition,
            leader: None,
            leader_epoch: None,
            directory: 0,
            start,
            true_start: start,
            stable_end,
            end: end.max(stable_end),
            true_end: 0,
            omitted: (0, 0),
            stale_end: 0,
        }
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The id of the broker that leads the partition, or `None` for a log directory.
    pub fn leader(&self) -> Option<i32> {
        self.leader
    }

    /// The lowest offset that can be read. It need not hold a record.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// The last stable offset, where a `read_committed` read ends: the first offset of the oldest
    /// open transaction, or [`end`](Self::end) if none is open.
    pub fn stable_end(&self) -> i64 {
        self.stable_end
    }

    /// The high watermark: one past the last offset that can be read.
    pub fn end(&self) -> i64 {
        self.end
    }
}
