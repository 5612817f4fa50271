//! The hash table behind sets and maps of byte strings, which store the strings themselves.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

/// How many look-ups to [prefetch](HashIndex::prefetch) at a time.
pub(crate) const PREFETCH_STRINGS: usize = 256;

const LEAST_BUCKETS: usize = 16;

/// Numbers strings from 0 in the order in which they were inserted, and finds a string's number by
/// its hash. The caller compares the strings.
///
/// In a large table, most of the time goes to cache misses. A library's hash table does not expose
/// its buckets, but this one can be [prefetched](Self::prefetch).
#[derive(Clone)]
pub(crate) struct HashIndex {
    /// An open-addressed table with linear probing. The high bits of a hash choose the first bucket.
    buckets: Vec<Bucket>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: Hash,
    /// The string's number plus one, or 0 if the bucket is empty.
    number_plus_one: u32,
}

/// A hash with a random seed for each process, so that a producer cannot choose keys that collide.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Hash(u32);

impl Hash {
    #[inline]
    pub(crate) fn of(string: &[u8]) -> Self {
        static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut hasher = STATE.build_hasher();
        hasher.write(string);
        Self((hasher.finish() >> 32) as u32)
    }

    /// Chooses one of `shards` tables. This uses the low bits, which do not choose the bucket.
    #[inline]
    pub(crate) fn shard(self, shards: usize) -> usize {
        self.0 as usize % shards
    }
}

impl Bucket {
    #[inline]
    fn number(self) -> Option<usize> {
        (self.number_plus_one as usize).checked_sub(1)
    }
}

impl Default for HashIndex {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); LEAST_BUCKETS], len: 0 }
    }
}

impl HashIndex {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The number of the string that has this hash and `is_match`.
    #[inline]
    pub(crate) fn find(&self, hash: Hash, is_match: impl Fn(usize) -> bool) -> Option<usize> {
        self.buckets[self.probe(hash, is_match)].number()
    }

    /// Like [`find`](Self::find), but a string that is not found gets the next number.
    #[inline]
    pub(crate) fn find_or_insert(&mut self, hash: Hash, is_match: impl Fn(usize) -> bool) -> usize {
        let at = self.probe(hash, is_match);
        if let Some(number) = self.buckets[at].number() {
            return number;
        }
        self.len += 1;
        let number_plus_one = self.len.try_into().expect("memory runs out before the numbers");
        self.buckets[at] = Bucket { hash, number_plus_one };
        self.reserve(0);
        self.len - 1
    }

    /// Grows the table until `additional` more strings fit, at a load factor of 3/4.
    #[inline]
    pub(crate) fn reserve(&mut self, additional: usize) {
        while self.len + additional > self.buckets.len() / 4 * 3 {
            self.grow();
        }
    }

    /// Loads into the CPU cache the buckets that looking up these hashes will read. Returns the
    /// numbers that are likely to be found, so that the caller can load its own data for them.
    ///
    /// No load in the loop depends on another, so their cache misses overlap.
    pub(crate) fn prefetch(
        &self,
        hashes: impl Iterator<Item = Hash> + Clone,
    ) -> impl Iterator<Item = usize> + Clone {
        let first = |hash| self.buckets[self.first_bucket(hash)].number_plus_one;
        black_box(hashes.clone().fold(0, |all, hash| all ^ first(hash)));
        hashes.filter_map(|hash| self.find(hash, |_| true))
    }

    /// Each string's hash and number, in about the order of the hashes.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Hash, usize)> {
        self.buckets.iter().filter_map(|bucket| Some((bucket.hash, bucket.number()?)))
    }

    /// The bytes by which the table has grown.
    #[inline]
    pub(crate) fn memory_size(&self) -> usize {
        size_of_val(&self.buckets[LEAST_BUCKETS..])
    }

    #[inline]
    fn first_bucket(&self, hash: Hash) -> usize {
        ((u64::from(hash.0) * self.buckets.len() as u64) >> 32) as usize
    }

    /// The index of the first bucket that has this hash and whose number `is_match`, or else of the
    /// empty bucket that ends the probe.
    #[inline]
    fn probe(&self, hash: Hash, is_match: impl Fn(usize) -> bool) -> usize {
        let mut at = self.first_bucket(hash);
        while self.buckets[at]
            .number()
            .is_some_and(|it| self.buckets[at].hash != hash || !is_match(it))
        {
            at = (at + 1) & (self.buckets.len() - 1);
        }
        at
    }

    /// Buckets are in the order of their hashes, so this reads and writes both tables sequentially.
    #[cold]
    fn grow(&mut self) {
        let larger = vec![Bucket::default(); 2 * self.buckets.len()];
        for bucket in std::mem::replace(&mut self.buckets, larger) {
            if bucket.number().is_some() {
                let at = self.probe(bucket.hash, |_| false);
                self.buckets[at] = bucket;
            }
        }
    }
}
