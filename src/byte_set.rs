//! A hash set that numbers its byte strings, for up to millions of keys.

use std::fmt;
use std::hint::black_box;

use crate::hash_index::{Hash, HashIndex, PREFETCH_STRINGS};
use crate::record::same_key;

/// A set with fewer strings fits in the CPU cache, and gains nothing from prefetching.
const LARGE_SET_STRINGS: usize = 1 << 15;

/// A set of byte strings, numbered from 0 in the order in which they were inserted. They share one
/// allocation, and each takes 20 to 30 bytes on top of its length.
#[derive(Clone)]
pub(crate) struct ByteSet {
    bytes: Vec<u8>,
    /// Where each string starts, and where the last ends.
    starts: Vec<usize>,
    index: HashIndex,
}

impl Default for ByteSet {
    fn default() -> Self {
        Self { bytes: Vec::new(), starts: vec![0], index: HashIndex::default() }
    }
}

impl ByteSet {
    /// Adds the string unless it is there, and gives its number.
    #[inline]
    pub(crate) fn insert(&mut self, string: &[u8]) -> usize {
        let Self { bytes, starts, index } = self;
        let is_match = |it: usize| same_key(&bytes[starts[it]..starts[it + 1]], string);
        let next = index.len();
        let number = index.find_or_insert(Hash::of(string), is_match);
        if number == next {
            bytes.extend_from_slice(string);
            starts.push(bytes.len());
        }
        number
    }

    #[inline]
    pub(crate) fn number(&self, string: &[u8]) -> Option<usize> {
        self.index.find(Hash::of(string), |number| same_key(self.get(number), string))
    }

    #[inline]
    pub(crate) fn get(&self, number: usize) -> &[u8] {
        &self.bytes[self.starts[number]..self.starts[number + 1]]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether [prefetching](Self::prefetch) is worth its cost.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.len() >= LARGE_SET_STRINGS
    }

    /// Loads into the CPU cache what looking up these hashes will read: a bucket, the string's
    /// position and its bytes.
    pub(crate) fn prefetch(&self, hashes: &[Hash]) {
        let likely = self.index.prefetch(hashes.iter().copied());
        black_box(likely.clone().fold(0, |all, number| all ^ self.starts[number]));
        black_box(likely.fold(0, |all, it| all ^ self.bytes.get(self.starts[it]).unwrap_or(&0)));
    }

    /// [Prefetches](Self::prefetch) for the first [`PREFETCH_STRINGS`] of these, if the set is large.
    pub(crate) fn prefetch_for<'a>(&self, strings: impl Iterator<Item = &'a [u8]>) {
        if self.is_large() {
            self.prefetch(&Vec::from_iter(strings.take(PREFETCH_STRINGS).map(Hash::of)));
        }
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.starts.array_windows().map(|&[start, end]| &self.bytes[start..end])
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
        set.prefetch(&[Hash::of(b""), Hash::of(b"0")]);
        assert!(set.iter().enumerate().all(|(number, string)| set.number(string) == Some(number)));
        assert_eq!((set.len(), set.number(b"0")), (expected.len(), None));
    }
}
