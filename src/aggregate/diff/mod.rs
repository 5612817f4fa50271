//! Comparing two multisets of records by their digests, in bounded memory.
//!
//! A first pass adds one side's digests into buckets and takes the other's away, which leaves zero
//! wherever they agree. Only for the other buckets does a second pass note each record's place.
//!
//! Those records are then matched with each other, and with what the sides have gained meanwhile.

mod digest;
mod places;
mod unmatched;

use digest::Digest;
pub(crate) use digest::Digester;
pub(crate) use unmatched::{Surplus, Unmatched};

use crate::engine::sink::Reducer;
use crate::query::{Filter, Verdict};
use crate::record::{Record, RecordView};

/// A megabyte of sums, which stays in the cache.
const BUCKETS: usize = 1 << 16;

/// In place of a digest, for a key that is not in a table.
const DELETED: u128 = 0;

/// A record that one of two topics has, and the other lacks or has fewer of.
///
/// Records are alike if their keys, values and headers are, whatever their partitions, offsets and
/// timestamps. Of several alike, the surplus are those with the highest partitions and offsets.
/// The first topic's differences come first, in the order of a forward scan.
///
/// Two equal topics are each read once, and others up to three times. Tables are read once. Records are compared by a 128-bit
/// hash with a random secret, so a difference is missed with a chance too small to matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub(crate) record: Record,
    pub(crate) is_in_first: bool,
    pub(crate) is_repeat: bool,
    pub(crate) is_pending: bool,
}

impl Difference {
    /// The record, at its place in the topic that has it.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, by value.
    pub fn into_record(self) -> Record {
        self.record
    }

    /// Whether it is the first topic that has it.
    pub fn is_in_first(&self) -> bool {
        self.is_in_first
    }

    /// Whether the other topic has a record like it too, only fewer times.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Whether it may only be late: the topics are being written, and nothing that follows it in its
    /// partition has reached the other side either.
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }
}

/// A record's digest and its place. They sort in the order of the fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Digested {
    /// The digest of its key if tables are compared, and otherwise 0.
    key: u128,
    digest: u128,
    /// Whether it was written after its side had been read.
    is_added: bool,
    partition: i32,
    offset: i64,
    is_repeat: bool,
}

/// What the first pass keeps of some records.
#[derive(Default)]
pub(crate) struct Sums {
    digests: Vec<u128>,
    scratch: Vec<u8>,
}

/// What the later passes keep of some records of one partition.
#[derive(Default)]
pub(crate) struct Digests {
    records: Vec<Digested>,
    /// The partition and the offset of the last that is known to have a match.
    last_matched: Option<(i32, i64)>,
    scratch: Vec<u8>,
}

impl Digests {
    fn memory(&self) -> usize {
        size_of_val(&self.records[..]) + self.scratch.capacity()
    }
}

pub(crate) struct Balance {
    /// By side.
    digesters: [Digester; 2],
    is_by_key: bool,
    sums: Vec<u128>,
}

impl Balance {
    pub(crate) fn new(digesters: [Digester; 2], is_by_key: bool) -> Self {
        Self { digesters, is_by_key, sums: vec![0; BUCKETS] }
    }

    pub(crate) fn is_even(&self) -> bool {
        self.sums.iter().all(|&sum| sum == 0)
    }

    /// Gives the number of records.
    pub(crate) fn enter(&mut self, sums: &Sums, side: usize) -> u64 {
        for &digest in &sums.digests {
            let sum = &mut self.sums[bucket(digest)];
            *sum = sum.wrapping_add(if side == 0 { digest } else { digest.wrapping_neg() });
        }
        sums.digests.len() as u64
    }

    /// For the first pass.
    pub(crate) fn summing(&self, side: usize) -> Reducer<Sums> {
        let digester = self.digesters[side].clone();
        let step = move |sums: &mut Sums, record: &RecordView<'_>| {
            sums.digests.push(digester.digest(record, &mut sums.scratch)?.record);
            Ok(())
        };
        Reducer::try_new(Sums::default, step)
            .with_memory(|sums| size_of_val(&sums.digests[..]) + sums.scratch.capacity())
    }

    /// Keeps the records whose buckets are uneven.
    pub(crate) fn digesting_uneven(&self, side: usize) -> Reducer<Digests> {
        let is_uneven: Vec<_> = self.sums.iter().map(|&sum| sum != 0).collect();
        let (digester, is_by_key) = (self.digesters[side].clone(), self.is_by_key);
        let step = move |digests: &mut Digests, record: &RecordView<'_>| {
            let digest = digester.digest(record, &mut digests.scratch)?;
            if is_uneven[bucket(digest.record)] {
                let key = is_by_key.then(|| digester.key_digest(&digest, &digests.scratch));
                digests.records.push(Digested::new(record, key, &digest));
            } else {
                digests.last_matched = Some((record.partition, record.offset));
            }
            Ok(())
        };
        Reducer::try_new(Digests::default, step).with_memory(Digests::memory)
    }

    /// Keeps every record that a side has gained. For a table, one that does not pass its filters
    /// counts as its key's deletion.
    pub(crate) fn digesting_added(
        &self,
        side: usize,
        table_filters: Option<Vec<Filter>>,
    ) -> Reducer<Digests> {
        let (digester, is_by_key) = (self.digesters[side].clone(), self.is_by_key);
        let step = move |digests: &mut Digests, record: &RecordView<'_>| {
            if table_filters.is_some() && record.key.is_none() {
                return Ok(());
            }
            let digest = digester.digest(record, &mut digests.scratch)?;
            let key = is_by_key.then(|| digester.key_digest(&digest, &digests.scratch));
            let mut added = Digested { is_added: true, ..Digested::new(record, key, &digest) };
            for filter in table_filters.iter().flatten() {
                if filter.test(record)? == Verdict::Fail {
                    added.digest = DELETED;
                    break;
                }
            }
            digests.records.push(added);
            Ok(())
        };
        Reducer::try_new(Digests::default, step).with_memory(Digests::memory)
    }
}

impl Digested {
    fn new(record: &RecordView<'_>, key: Option<u128>, digest: &Digest) -> Self {
        Self {
            key: key.unwrap_or(0),
            digest: digest.record,
            is_added: false,
            partition: record.partition,
            offset: record.offset,
            is_repeat: false,
        }
    }
}

fn bucket(digest: u128) -> usize {
    digest as usize % BUCKETS
}
