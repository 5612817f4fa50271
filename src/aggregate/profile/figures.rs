//! Statistics of the records of a partition or a topic, which can be gathered in parts and merged.

use std::num::NonZeroU32;

use super::distinct::DistinctCounter;
use super::sizes::{LargeRecord, SizeStats};
use super::times::{LateRecord, TimestampStats};
use crate::batch::{Batch, Codec};
use crate::query::Partitioner;
use crate::record::RecordView;

/// What a [`Profile`](super::Profile) knows of one topic or one partition.
///
/// A record's size is the bytes of its key, its value and its headers' names and values.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    records: u64,
    tombstones: u64,
    null_keys: u64,
    key_bytes: u64,
    value_bytes: u64,
    header_bytes: u64,
    keys: DistinctCounter,
    sizes: SizeStats,
    /// This is `None` until a record with a timestamp is added.
    times: Option<TimestampStats>,
    /// The codecs that occur, in the order of Kafka's numbers for them.
    codecs: Vec<CodecUse>,
    /// How many partitions the topic has, if that is known.
    pub(super) partitions: Option<NonZeroU32>,
    /// For each of [`Partitioner::ALL`], how many records have a key that it would put in another
    /// partition.
    misplaced: [u64; Partitioner::ALL.len()],
}

/// The batches that are stored with one codec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodecUse {
    codec: Codec,
    batches: u64,
    stored_bytes: u64,
}

impl CodecUse {
    /// The codec.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// How many batches use it.
    pub fn batches(&self) -> u64 {
        self.batches
    }

    /// The batches' size in the log, after compression and with their batch headers.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }
}

impl Figures {
    /// How many records there are, tombstones included.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// How many records have a null value.
    pub fn tombstones(&self) -> u64 {
        self.tombstones
    }

    /// How many records have a null key.
    pub fn null_keys(&self) -> u64 {
        self.null_keys
    }

    /// How many different keys there are, not counting null.
    ///
    /// Past 3,584 keys it is [an estimate](Self::is_distinct_keys_estimated), which is off by 2% or
    /// more for about one topic in 500,000. The same keys always get the same estimate.
    pub fn distinct_keys(&self) -> u64 {
        // An estimate could exceed the number of records that have a key.
        self.keys.count().min(self.records - self.null_keys)
    }

    /// Whether there are too many keys for [`distinct_keys`](Self::distinct_keys) to be exact.
    pub fn is_distinct_keys_estimated(&self) -> bool {
        matches!(self.keys, DistinctCounter::Estimate(_))
    }

    /// The bytes of all keys.
    pub fn key_bytes(&self) -> u64 {
        self.key_bytes
    }

    /// The bytes of all values.
    pub fn value_bytes(&self) -> u64 {
        self.value_bytes
    }

    /// The bytes of all headers' names and values.
    pub fn header_bytes(&self) -> u64 {
        self.header_bytes
    }

    /// The size in bytes that `percent` of the records do not exceed, to within 1%. At 0 and at 100
    /// it is exactly the least and the greatest size. It is `None` if there are no records.
    pub fn size_percentile(&self, percent: f64) -> Option<u64> {
        self.sizes.percentile(percent)
    }

    /// The five largest records, greatest first, and then by partition and offset.
    pub fn largest(&self) -> &[LargeRecord] {
        self.sizes.largest()
    }

    /// The least timestamp, if any record has one.
    pub fn min_timestamp(&self) -> Option<i64> {
        self.times.map(|times| times.min)
    }

    /// The greatest timestamp, if any record has one.
    pub fn max_timestamp(&self) -> Option<i64> {
        self.times.map(|times| times.max)
    }

    /// How many records have a smaller timestamp than the record before them in their partition.
    pub fn out_of_order(&self) -> u64 {
        self.times.map_or(0, |times| times.out_of_order)
    }

    /// The record whose timestamp is furthest below that of a record at a lower offset of its
    /// partition, or `None` if timestamps never fall. A tie goes to the lowest partition and
    /// offset.
    pub fn most_late(&self) -> Option<LateRecord> {
        self.times?.most_late
    }

    /// The stored size of the batches that hold these records. A batch counts whole, even if a
    /// range or a filter leaves some of its records out.
    pub fn stored_bytes(&self) -> u64 {
        self.codecs.iter().map(CodecUse::stored_bytes).sum()
    }

    /// The batches that hold these records, by codec.
    pub fn codecs(&self) -> &[CodecUse] {
        &self.codecs
    }

    /// How many records have a key that `partitioner` would put in another partition. It is
    /// `None` if the number of partitions is not known.
    pub fn misplaced(&self, partitioner: Partitioner) -> Option<u64> {
        let index = Partitioner::ALL.iter().position(|&it| it == partitioner)?;
        self.partitions.is_some().then(|| self.misplaced[index])
    }

    /// The partitioner that [misplaces](Self::misplaced) the fewest records, if it misplaces under
    /// half as many as a random choice of partition would. It is `None` with one partition, with no
    /// keys, or if the number of partitions is not known.
    pub fn partitioner(&self) -> Option<Partitioner> {
        let partitions = f64::from(self.partitions?.get());
        let by_chance = (self.records - self.null_keys) as f64 * (1.0 - 1.0 / partitions);
        let candidates = Partitioner::ALL.into_iter().zip(self.misplaced);
        let (best, misplaced) = candidates.min_by_key(|&(_, misplaced)| misplaced)?;
        ((misplaced as f64) < by_chance / 2.0).then_some(best)
    }

    #[inline]
    pub(super) fn add_record(&mut self, record: &RecordView<'_>) {
        let partition = record.partition();
        let offset = record.offset();
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, |bytes| bytes.len() as u64);
        let key = length(record.key());
        let value = length(record.value());
        let headers: u64 =
            record.headers().map(|it| it.key().len() as u64 + length(it.value())).sum();

        self.records += 1;
        self.tombstones += u64::from(record.is_tombstone());
        self.key_bytes += key;
        self.value_bytes += value;
        self.header_bytes += headers;
        self.sizes.add(LargeRecord { bytes: key + value + headers, partition, offset });
        let times = record.timestamp().map(|time| TimestampStats::of(time, partition, offset));
        self.add_times(times, TimestampStats::append);

        let Some(key) = record.key() else {
            self.null_keys += 1;
            return;
        };
        self.keys.insert(key);
        if let Some(partitions) = self.partitions {
            for (misplaced, partitioner) in self.misplaced.iter_mut().zip(Partitioner::ALL) {
                *misplaced += u64::from(partitioner.partition(key, partitions) != partition);
            }
        }
    }

    pub(super) fn add_batch(&mut self, batch: Batch<'_>) {
        let stored_bytes = batch.as_bytes().len() as u64;
        self.add_codec(&CodecUse { codec: batch.codec(), batches: 1, stored_bytes });
    }

    /// Adds the figures of the records that come next in the same partition.
    pub(super) fn append(&mut self, next: &Self) {
        self.add_times(next.times, TimestampStats::append);
        self.add_unordered(next);
    }

    /// Adds the figures of another partition.
    pub(super) fn merge(&mut self, other: &Self) {
        self.add_times(other.times, TimestampStats::merge);
        self.add_unordered(other);
    }

    /// Adds all figures but the timestamps, which are the only ones that depend on order.
    fn add_unordered(&mut self, other: &Self) {
        self.records += other.records;
        self.tombstones += other.tombstones;
        self.null_keys += other.null_keys;
        self.key_bytes += other.key_bytes;
        self.value_bytes += other.value_bytes;
        self.header_bytes += other.header_bytes;
        self.keys.merge(&other.keys);
        self.sizes.merge(&other.sizes);
        for codec in &other.codecs {
            self.add_codec(codec);
        }
        self.partitions = other.partitions;
        for (ours, theirs) in self.misplaced.iter_mut().zip(other.misplaced) {
            *ours += theirs;
        }
    }

    /// Combines `times` into these figures. `join` is called only if both have timestamps.
    #[inline]
    fn add_times(
        &mut self,
        times: Option<TimestampStats>,
        join: impl Fn(&mut TimestampStats, &TimestampStats),
    ) {
        match (&mut self.times, times) {
            (Some(ours), Some(theirs)) => join(ours, &theirs),
            (None, _) => self.times = times,
            (_, None) => {}
        }
    }

    fn add_codec(&mut self, more: &CodecUse) {
        match self.codecs.binary_search_by_key(&(more.codec as u8), |it| it.codec as u8) {
            Ok(index) => {
                self.codecs[index].batches += more.batches;
                self.codecs[index].stored_bytes += more.stored_bytes;
            }
            Err(index) => self.codecs.insert(index, *more),
        }
    }
}
