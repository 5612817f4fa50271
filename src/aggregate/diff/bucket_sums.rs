//! Narrows down which records may differ between two topics, in fixed memory. The topics are called
//! side 0 and side 1.
//!
//! A record's digest (its hash) picks a bucket. Side 0's digests are added to their buckets and
//! side 1's are subtracted, so a bucket ends at zero if both sides have the same records in it, in
//! any order. Only the records in the other buckets need to be looked at one by one.

use super::digester::Digester;
use super::entry::{DELETED, DigestEntries, DigestEntry, PartitionOffset};
use crate::engine::sink::Reducer;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

/// The sums take a megabyte, which stays in the CPU's cache.
const BUCKETS: usize = 1 << 16;

/// The digests of one range of one partition's records.
#[derive(Default)]
pub(crate) struct DigestList {
    digests: Vec<u128>,
    /// A reused buffer for the bytes that are hashed.
    scratch: Vec<u8>,
}

/// The sum of each bucket. It also makes the reducers with which the sides are scanned. A reducer
/// is a function that worker threads apply to each record, with an accumulator.
pub(crate) struct BucketSums {
    /// One for each side.
    digesters: [Digester; 2],
    /// Whether both sides are tables (each key's latest record), which are compared key by key.
    is_by_key: bool,
    sums: Vec<u128>,
}

impl BucketSums {
    pub(crate) fn new(digesters: [Digester; 2], is_by_key: bool) -> Self {
        Self { digesters, is_by_key, sums: vec![0; BUCKETS] }
    }

    /// Whether every bucket is zero, which means that the sides have the same records.
    pub(crate) fn is_all_zero(&self) -> bool {
        self.sums.iter().all(|&sum| sum == 0)
    }

    /// Adds side 0's digests to their buckets, or subtracts side 1's. Returns the number of digests
    /// in `list`.
    pub(crate) fn add_digests(&mut self, list: &DigestList, side: usize) -> u64 {
        for &digest in &list.digests {
            let sum = &mut self.sums[bucket(digest)];
            *sum = sum.wrapping_add(if side == 0 { digest } else { digest.wrapping_neg() });
        }
        list.digests.len() as u64
    }

    /// The reducer for a side's first scan, which lists every record's digest.
    pub(crate) fn all_digests_reducer(&self, side: usize) -> Reducer<DigestList> {
        let digester = self.digesters[side].clone();
        let step = move |list: &mut DigestList, record: &RecordView<'_>| {
            list.digests.push(digester.digest(record, &mut list.scratch)?.record);
            Ok(())
        };
        Reducer::try_new(DigestList::default, step)
            .with_memory(|list| size_of_val(&list.digests[..]) + list.scratch.capacity())
    }

    /// The reducer for a side's second scan, which makes an entry (a digest, a partition and an
    /// offset) for each record whose bucket is not zero. Any other record is known to be on both
    /// sides.
    pub(crate) fn differing_records_reducer(&self, side: usize) -> Reducer<DigestEntries> {
        let bucket_differs: Vec<_> = self.sums.iter().map(|&sum| sum != 0).collect();
        let digester = self.digesters[side].clone();
        let is_by_key = self.is_by_key;
        let step = move |output: &mut DigestEntries, record: &RecordView<'_>| {
            let digest = digester.digest(record, &mut output.scratch)?;
            if bucket_differs[bucket(digest.record)] {
                let key_digest = is_by_key.then(|| digester.key_digest(&digest, &output.scratch));
                output.entries.push(DigestEntry::new(record, key_digest, &digest));
            } else {
                output.last_matched =
                    Some(PartitionOffset { partition: record.partition, offset: record.offset });
            }
            Ok(())
        };
        Reducer::try_new(DigestEntries::default, step).with_memory(DigestEntries::memory_size)
    }

    /// The reducer for the records that a side has gained since its first scan, which makes an
    /// entry for each of them.
    ///
    /// If the side is a table, `table_filters` are its query's filters, and a record with no key is
    /// skipped. A record that fails a filter takes its key out of the table, so it counts as a
    /// deletion.
    pub(crate) fn added_records_reducer(
        &self,
        side: usize,
        table_filters: Option<Vec<Filter>>,
    ) -> Reducer<DigestEntries> {
        let digester = self.digesters[side].clone();
        let is_by_key = self.is_by_key;
        let step = move |output: &mut DigestEntries, record: &RecordView<'_>| {
            if table_filters.is_some() && record.key.is_none() {
                return Ok(());
            }
            let digest = digester.digest(record, &mut output.scratch)?;
            let key_digest = is_by_key.then(|| digester.key_digest(&digest, &output.scratch));
            let mut entry = DigestEntry::new(record, key_digest, &digest);
            entry.is_added = true;
            for filter in table_filters.iter().flatten() {
                if filter.test(record)? == Verdict::Fail {
                    entry.digest = DELETED;
                    break;
                }
            }
            output.entries.push(entry);
            Ok(())
        };
        Reducer::try_new(DigestEntries::default, step).with_memory(DigestEntries::memory_size)
    }
}

fn bucket(digest: u128) -> usize {
    digest as usize % BUCKETS
}
