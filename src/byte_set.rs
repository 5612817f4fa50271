//! A hash set that numbers its byte strings, for up to millions of keys.

use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::record::same_key;

/// How many look-ups to [prefetch](ByteSet::prefetch) at a time.
pub(crate) const PREFETCH_STRINGS: usize = 256;

const LEAST_BUCKETS: usize = 16;

/// A set with fewer strings fits in the CPU cache, and gains nothing from prefetching.
const LARGE_SET_STRINGS: usize = 1 << 15;

/// A set of byte strings, numbered from 0 in the order in which they were inserted. They share one
/// allocation, and each takes 20 to 30 bytes on top of its length.
///
/// In a large set, most of the time goes to cache misses: a look-up reads a bucket, the string's
/// position and its bytes. A library's hash table does not expose its buckets, so this set has its
/// own table, which can be [prefetched](Self::prefetch).
#[derive(Clone)]
pub(crate) struct ByteSet {
    bytes: Vec<u8>,
    /// Where each string starts, and where the last ends.
    starts: Vec<usize>,
    /// An open-addressed table with linear probing. The high bits of a hash choose the first bucket.
    buckets: Vec<Bucket>,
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
}

impl Default for ByteSet {
    fn default() -> Self {
        Self { bytes: Vec::new(), starts: vec![0], buckets: vec![Bucket::default(); LEAST_BUCKETS] }
    }
}

impl ByteSet {
    /// Adds the string unless it is there, and gives its number.
    #[inline]
    pub(crate) fn insert(&mut self, string: &[u8]) -> usize {
        let hash = Hash::of(string);
        let at = self.probe(hash, |number| same_key(self.get(number), string));
        if let Some(number) = self.number_at(at) {
            return number;
        }
        let number_plus_one =
            self.starts.len().try_into().expect("memory runs out before the numbers");
        self.buckets[at] = Bucket { hash, number_plus_one };
        self.bytes.extend_from_slice(string);
        self.starts.push(self.bytes.len());
        if self.len() > self.capacity() {
            self.grow();
        }
        self.len() - 1
    }

    #[inline]
    pub(crate) fn number(&self, string: &[u8]) -> Option<usize> {
        self.number_at(self.probe(Hash::of(string), |number| same_key(self.get(number), string)))
    }

    #[inline]
    pub(crate) fn get(&self, number: usize) -> &[u8] {
        &self.bytes[self.starts[number]..self.starts[number + 1]]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether [prefetching](Self::prefetch) is worth its cost.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.len() >= LARGE_SET_STRINGS
    }

    /// Loads into the CPU cache what looking up these hashes will read. `touch` is called with the
    /// number of each string that is likely to be found. It should read the caller's own data for
    /// that string, and return any part of it, so that this data is loaded too.
    ///
    /// Within each of the three loops no load depends on another, so their cache misses overlap.
    pub(crate) fn prefetch(&self, hashes: &[Hash], touch: impl Fn(usize) -> u64) {
        let likely =
            || hashes.iter().filter_map(|&hash| self.number_at(self.probe(hash, |_| true)));
        black_box(
            hashes
                .iter()
                .fold(0, |all, &hash| all ^ self.buckets[self.first_bucket(hash)].number_plus_one),
        );
        black_box(likely().fold(0, |all, number| all ^ self.starts[number] as u64 ^ touch(number)));
        black_box(likely().fold(0, |all, it| all ^ self.bytes.get(self.starts[it]).unwrap_or(&0)));
    }

    /// [Prefetches](Self::prefetch) for the first [`PREFETCH_STRINGS`] of these, if the set is large.
    pub(crate) fn prefetch_for<'a>(
        &self,
        strings: impl Iterator<Item = &'a [u8]>,
        touch: impl Fn(usize) -> u64,
    ) {
        if self.is_large() {
            self.prefetch(&Vec::from_iter(strings.take(PREFETCH_STRINGS).map(Hash::of)), touch);
        }
    }

    /// The bytes in use. If the next new string makes the table grow, the larger table counts too.
    #[inline]
    pub(crate) fn memory_size(&self) -> usize {
        // While the table grows, the old one and a new one of twice the size both exist.
        let tables = if self.len() < self.capacity() { 1 } else { 3 };
        self.bytes.len() + size_of_val(&self.starts[..]) + tables * size_of_val(&self.buckets[..])
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.starts.array_windows().map(|&[start, end]| &self.bytes[start..end])
    }

    /// The most strings that the table holds before it grows, at a load factor of 3/4.
    #[inline]
    fn capacity(&self) -> usize {
        self.buckets.len() / 4 * 3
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
        while self.number_at(at).is_some_and(|it| self.buckets[at].hash != hash || !is_match(it)) {
            at = (at + 1) & (self.buckets.len() - 1);
        }
        at
    }

    #[inline]
    fn number_at(&self, at: usize) -> Option<usize> {
        (self.buckets[at].number_plus_one as usize).checked_sub(1)
    }

    /// Buckets are in the order of their hashes, so this reads and writes both tables sequentially.
    #[cold]
    fn grow(&mut self) {
        let larger = vec![Bucket::default(); 2 * self.buckets.len()];
        for bucket in std::mem::replace(&mut self.buckets, larger)
            .into_iter()
            .filter(|it| it.number_plus_one > 0)
        {
            let at = self.probe(bucket.hash, |_| false);
            self.buckets[at] = bucket;
        }
    }
}

impl fmt::Debug for ByteSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|it| it.escape_ascii().to_string())).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// With this many strings, some are sure to have equal hashes.
    #[test]
    fn strings_are_numbered_as_first_seen_whatever_their_hashes() {
        let (mut set, mut expected) = (ByteSet::default(), HashMap::new());
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500_000 {
            let string =
                random.u32(..1 << 20).to_string().replace('0', "").repeat(random.usize(..3));
            let next = expected.len();
            assert_eq!(set.insert(string.as_bytes()), *expected.entry(string).or_insert(next));
        }
        set.prefetch(&[Hash::of(b""), Hash::of(b"0")], |number| number as u64);
        assert!(set.iter().enumerate().all(|(number, string)| set.number(string) == Some(number)));
        assert_eq!((set.len(), set.number(b"0")), (expected.len(), None));
    }
}
