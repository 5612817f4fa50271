//! Statistics of timestamps: their range, and how far out of order they are.
//!
//! A record is *late* if a record at a lower offset of its partition has a greater timestamp. Its
//! *lateness* is the greatest such difference.

/// The record whose timestamp is [furthest below](super::Figures::most_late) that of a record at a
/// lower offset of its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LateRecord {
    millis: u64,
    partition: i32,
    offset: i64,
}

impl LateRecord {
    /// How many milliseconds its timestamp is below the greatest timestamp at a lower offset.
    pub fn millis(&self) -> u64 {
        self.millis
    }

    /// The partition that holds it.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// Its offset in that partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }
}

/// Statistics of the timestamps of one or more records. Cutting a partition into consecutive ranges
/// and [appending](Self::append) their statistics in order gives the same result, wherever the cuts
/// are.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimestampStats {
    pub(super) min: i64,
    pub(super) max: i64,
    /// How many records have a smaller timestamp than the record before them.
    pub(super) out_of_order: u64,
    pub(super) most_late: Option<LateRecord>,
    /// The timestamp of the record with the lowest offset. Like `last`, it has a meaning only while
    /// all the records are of one partition.
    first: i64,
    /// The timestamp of the record with the highest offset.
    last: i64,
    /// The partition of the first record whose timestamp is `min`.
    min_partition: i32,
    /// The offset of the first record whose timestamp is `min`.
    min_offset: i64,
}

impl TimestampStats {
    /// The statistics of one record.
    #[inline]
    pub(super) fn of(time: i64, partition: i32, offset: i64) -> Self {
        Self {
            min: time,
            max: time,
            out_of_order: 0,
            most_late: None,
            first: time,
            last: time,
            min_partition: partition,
            min_offset: offset,
        }
    }

    /// Adds the records that come next in the same partition.
    #[inline]
    pub(super) fn append(&mut self, next: &Self) {
        if next.min < self.max {
            // Of the records in `next`, the one with the least timestamp is furthest below
            // `self.max`. Lateness within `next` is taken over by `merge`.
            self.update_most_late(LateRecord {
                millis: self.max.abs_diff(next.min),
                partition: next.min_partition,
                offset: next.min_offset,
            });
        }
        self.out_of_order += u64::from(next.first < self.last);
        self.last = next.last;
        self.merge(next);
    }

    /// Combines the statistics without comparing the order of `other`'s records with that of
    /// `self`'s. That is all that records of different partitions need, and is the last step of
    /// [`append`](Self::append).
    #[inline]
    pub(super) fn merge(&mut self, other: &Self) {
        if other.min < self.min {
            self.min = other.min;
            self.min_partition = other.min_partition;
            self.min_offset = other.min_offset;
        }
        self.max = self.max.max(other.max);
        self.out_of_order += other.out_of_order;
        if let Some(late) = other.most_late {
            self.update_most_late(late);
        }
    }

    /// Replaces `most_late` if `late` has a greater lateness. A tie goes to the lower partition and
    /// offset.
    #[inline]
    fn update_most_late(&mut self, late: LateRecord) {
        let rank = |it: LateRecord| (it.millis, std::cmp::Reverse((it.partition, it.offset)));
        if self.most_late.is_none_or(|known| rank(late) > rank(known)) {
            self.most_late = Some(late);
        }
    }
}
