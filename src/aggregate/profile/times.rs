//! What timestamps span, and how far out of order they run.

/// The record that is [furthest behind](super::Figures::most_late) an earlier one of its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LateRecord {
    millis: u64,
    partition: i32,
    offset: i64,
}

impl LateRecord {
    /// By how much the greatest timestamp before it exceeds its own.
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

/// The timestamps of one record or more. It holds only what can be worked out from the same figures
/// of its parts, so it does not matter where a scan cuts a partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    pub(super) min: i64,
    pub(super) max: i64,
    pub(super) out_of_order: u64,
    pub(super) most_late: Option<LateRecord>,
    first: i64,
    last: i64,
    /// The partition and offset of the first record that is stamped `min`.
    place_of_min: (i32, i64),
}

impl Times {
    #[inline]
    pub(super) fn of(time: i64, partition: i32, offset: i64) -> Self {
        Self {
            min: time,
            max: time,
            out_of_order: 0,
            most_late: None,
            first: time,
            last: time,
            place_of_min: (partition, offset),
        }
    }

    /// Adds the records that come next in the same partition.
    #[inline]
    pub(super) fn append(&mut self, next: &Self) {
        if next.min < self.max {
            let (partition, offset) = next.place_of_min;
            self.consider(LateRecord { millis: self.max.abs_diff(next.min), partition, offset });
        }
        self.out_of_order += u64::from(next.first < self.last);
        self.last = next.last;
        self.merge(next);
    }

    /// Adds another partition.
    #[inline]
    pub(super) fn merge(&mut self, other: &Self) {
        if other.min < self.min {
            (self.min, self.place_of_min) = (other.min, other.place_of_min);
        }
        self.max = self.max.max(other.max);
        self.out_of_order += other.out_of_order;
        if let Some(late) = other.most_late {
            self.consider(late);
        }
    }

    #[inline]
    fn consider(&mut self, late: LateRecord) {
        let rank = |it: LateRecord| (it.millis, std::cmp::Reverse((it.partition, it.offset)));
        if self.most_late.is_none_or(|known| rank(late) > rank(known)) {
            self.most_late = Some(late);
        }
    }
}
