//! Comparing two multisets of records by their digests, in bounded memory.
//!
//! A first pass adds one side's digests into buckets and takes the other's away, which leaves zero
//! wherever they agree. Only for the other buckets does a second pass note each record's place.

mod places;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

pub(crate) use places::{Places, Surplus};
use xxhash_rust::xxh3::xxh3_128_with_secret;

use crate::engine::sink::Reducer;
use crate::record::{Record, RecordView};

/// A megabyte of sums, which stays in the cache.
const BUCKETS: usize = 1 << 16;

/// A record that one of two topics has, and the other lacks or has fewer of.
///
/// Records are alike if their keys, values and headers are, whatever their partitions, offsets and
/// timestamps. Of several alike, the surplus are those with the highest partitions and offsets.
/// The first topic's differences come first, in the order of a forward scan.
///
/// Two equal topics are each read once, and others three times. Records are compared by a 128-bit
/// hash with a random secret, so a difference is missed with a chance too small to matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub(crate) record: Record,
    pub(crate) is_in_first: bool,
    pub(crate) is_repeat: bool,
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
}

/// A record's digest and its place, which sort in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Digested {
    pub(crate) digest: u128,
    partition: i32,
    offset: i64,
}

#[derive(Default)]
pub(crate) struct Digests {
    pub(crate) all: Vec<Digested>,
    scratch: Vec<u8>,
}

pub(crate) struct Balance {
    secret: Arc<[u8]>,
    sums: Vec<u128>,
}

impl Balance {
    pub(crate) fn new() -> Self {
        let random = RandomState::new();
        let secret = (0..24).flat_map(|n| random.hash_one(n).to_ne_bytes()).collect();
        Self { secret, sums: vec![0; BUCKETS] }
    }

    pub(crate) fn is_even(&self) -> bool {
        self.sums.iter().all(|&sum| sum == 0)
    }

    pub(crate) fn enter(&mut self, digests: &Digests, adds: bool) {
        for &Digested { digest, .. } in &digests.all {
            let sum = &mut self.sums[bucket(digest)];
            *sum = sum.wrapping_add(if adds { digest } else { digest.wrapping_neg() });
        }
    }

    /// Digests every record, or only those whose buckets are now uneven.
    pub(crate) fn reducer(&self, only_uneven: bool) -> Reducer<Digests> {
        let is_wanted: Vec<_> = self.sums.iter().map(|&sum| !only_uneven || sum != 0).collect();
        let secret = self.secret.clone();
        Reducer::new(Digests::default, move |Digests { all, scratch }, record| {
            let digest = xxh3_128_with_secret(spell(record, scratch), &secret);
            if is_wanted[bucket(digest)] {
                all.push(Digested { digest, partition: record.partition, offset: record.offset });
            }
        })
    }
}

fn bucket(digest: u128) -> usize {
    digest as usize % BUCKETS
}

/// Bytes that only records alike share: each part with its length, which null has none of.
#[inline]
fn spell<'a>(record: &RecordView<'_>, bytes: &'a mut Vec<u8>) -> &'a [u8] {
    bytes.clear();
    let mut add = |part: Option<&[u8]>| {
        bytes.extend(part.map_or(u32::MAX, |part| part.len() as u32).to_ne_bytes());
        bytes.extend_from_slice(part.unwrap_or_default());
    };
    add(record.key);
    add(record.value);
    for header in record.headers() {
        add(Some(header.key()));
        add(header.value());
    }
    bytes
}
