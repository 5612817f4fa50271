//! Statistics of record sizes: a histogram for percentiles, and the few largest records.
//!
//! The histogram is log-linear. Sizes below 128 bytes have a bucket each, and every doubling above
//! that is split into 64 equal buckets.

use std::cmp::Reverse;

/// Each doubling of size has `2^PRECISION` buckets, so a bucket's middle is within 0.8% of every
/// size in the bucket.
const PRECISION: u32 = 6;

/// How many of the largest records are kept.
const LARGEST_RECORDS: usize = 5;

/// One of the [largest](super::Figures::largest) records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LargeRecord {
    pub(super) bytes: u64,
    pub(super) partition: i32,
    pub(super) offset: i64,
}

impl LargeRecord {
    /// The bytes of its key, its value and its headers' names and values.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The partition that holds it.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// Its offset in that partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Orders the largest record first, and equal sizes by partition and offset.
    fn sort_key(&self) -> impl Ord + use<> {
        (Reverse(self.bytes), self.partition, self.offset)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct SizeStats {
    /// The number of records in each bucket, up to the last bucket that has any.
    counts: Vec<u64>,
    /// The size of the smallest record.
    smallest: Option<u64>,
    /// The largest records, greatest first.
    largest: Vec<LargeRecord>,
}

impl SizeStats {
    #[inline]
    pub(super) fn add(&mut self, record: LargeRecord) {
        let bucket = bucket(record.bytes);
        self.grow_to(bucket + 1);
        self.counts[bucket] += 1;
        self.smallest = Some(self.smallest.map_or(record.bytes, |it| it.min(record.bytes)));
        // Records come in offset order, so a record of the same size as the last in `largest` would
        // sort after it, and need not be kept.
        if self.largest.get(LARGEST_RECORDS - 1).is_none_or(|last| record.bytes > last.bytes) {
            self.keep_largest(&[record]);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.grow_to(other.counts.len());
        for (ours, theirs) in self.counts.iter_mut().zip(&other.counts) {
            *ours += theirs;
        }
        self.smallest = self.smallest.into_iter().chain(other.smallest).min();
        self.keep_largest(&other.largest);
    }

    pub(super) fn largest(&self) -> &[LargeRecord] {
        &self.largest
    }

    /// The size that `percent` of the records do not exceed, or `None` if there are no records. The
    /// least and the greatest size are exact, and any other percentile is the middle of its bucket.
    pub(super) fn percentile(&self, percent: f64) -> Option<u64> {
        let smallest = self.smallest?;
        let largest = self.largest.first()?.bytes;
        let records: u64 = self.counts.iter().sum();
        // The wanted record's place among all records by ascending size, counted from 1.
        let rank = (percent * records as f64 / 100.0).ceil() as u64;
        let mut so_far = 0;
        let bucket = self.counts.iter().position(|count| {
            so_far += count;
            so_far >= rank
        });
        Some(match bucket {
            _ if rank <= 1 => smallest,
            Some(bucket) if rank < records => middle(bucket).clamp(smallest, largest),
            _ => largest,
        })
    }

    #[inline]
    fn grow_to(&mut self, buckets: usize) {
        if self.counts.len() < buckets {
            self.counts.resize(buckets, 0);
        }
    }

    #[cold]
    fn keep_largest(&mut self, candidates: &[LargeRecord]) {
        self.largest.extend(candidates);
        self.largest.sort_unstable_by_key(LargeRecord::sort_key);
        self.largest.truncate(LARGEST_RECORDS);
    }
}

/// The index of the bucket for a size.
#[inline]
fn bucket(bytes: u64) -> usize {
    // A bucket is `2^shift` bytes wide: 1 below 128 bytes, 2 below 256, and so on.
    let shift = (bytes >> PRECISION | 1).ilog2();
    ((shift as usize) << PRECISION) + (bytes >> shift) as usize
}

/// The size in the middle of a bucket.
fn middle(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    (((bucket - (shift << PRECISION)) as u64) << shift) + (1 << shift) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buckets_middle_is_within_one_percent_of_its_sizes() {
        for bytes in (0..70_000).chain([1 << 20, (1 << 31) - 1, u64::from(u32::MAX)]) {
            assert!(middle(bucket(bytes)).abs_diff(bytes) * 128 <= bytes, "{bytes}");
        }
    }
}
