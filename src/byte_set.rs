//! Millions of byte strings, each kept once and numbered.

use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::record::same_key;

/// How many look-ups are worth [warming](ByteSet::warm) at a time.
pub(crate) const WARM_STRINGS: usize = 256;

const LEAST_SLOTS: usize = 16;

/// A set with fewer strings stays in a cache.
const LARGE: usize = 1 << 15;

/// Byte strings in the order first seen. They share one allocation, and cost 20 to 30 bytes each
/// beyond their own.
///
/// In a large set the time goes to cache misses, three for each look-up. The table is its own, and
/// not a library's, so that those of many look-ups can be [waited for together](Self::warm).
#[derive(Clone)]
pub(crate) struct ByteSet {
    bytes: Vec<u8>,
    /// Where each string starts, and where the last ends.
    starts: Vec<usize>,
    /// Probed in a line, from the place that the top of a hash gives.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: Hash,
    /// The string's number plus one, or 0 if the slot is free.
    end: u32,
}

/// The same throughout one process, and not to be foreseen by whoever writes the records.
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
        Self { bytes: Vec::new(), starts: vec![0], slots: vec![Slot::default(); LEAST_SLOTS] }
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
        let end = self.starts.len().try_into().expect("memory runs out before the numbers");
        self.slots[at] = Slot { hash, end };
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

    /// Whether [warming](Self::warm) pays.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.len() >= LARGE
    }

    /// Brings what looking these up will read into the cache, and lets the caller do so for what it
    /// keeps by number. No loop waits for what it loads, so its misses overlap.
    pub(crate) fn warm(&self, hashes: &[Hash], touch: impl Fn(usize) -> u64) {
        let likely =
            || hashes.iter().filter_map(|&hash| self.number_at(self.probe(hash, |_| true)));
        black_box(hashes.iter().fold(0, |all, &hash| all ^ self.slots[self.home(hash)].end));
        black_box(likely().fold(0, |all, number| all ^ self.starts[number] as u64 ^ touch(number)));
        black_box(likely().fold(0, |all, it| all ^ self.bytes.get(self.starts[it]).unwrap_or(&0)));
    }

    /// The same for the first of these strings, if it pays.
    pub(crate) fn warm_for<'a>(
        &self,
        strings: impl Iterator<Item = &'a [u8]>,
        touch: impl Fn(usize) -> u64,
    ) {
        if self.is_large() {
            self.warm(&Vec::from_iter(strings.take(WARM_STRINGS).map(Hash::of)), touch);
        }
    }

    /// The memory in use, in bytes, and what growing would add if one more string makes it.
    #[cfg(feature = "aggregate")]
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        let tables = if self.len() < self.capacity() { 1 } else { 3 };
        self.bytes.len() + size_of_val(&self.starts[..]) + tables * size_of_val(&self.slots[..])
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.starts.array_windows().map(|&[start, end]| &self.bytes[start..end])
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.slots.len() / 4 * 3
    }

    #[inline]
    fn home(&self, hash: Hash) -> usize {
        ((u64::from(hash.0) * self.slots.len() as u64) >> 32) as usize
    }

    /// The place of the first slot with this hash whose number `is_it`, or else of a free one.
    #[inline]
    fn probe(&self, hash: Hash, is_it: impl Fn(usize) -> bool) -> usize {
        let mut at = self.home(hash);
        while self.number_at(at).is_some_and(|it| self.slots[at].hash != hash || !is_it(it)) {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    #[inline]
    fn number_at(&self, at: usize) -> Option<usize> {
        (self.slots[at].end as usize).checked_sub(1)
    }

    /// Homes keep their order, so this goes through both tables from end to end.
    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|it| it.end > 0) {
            let at = self.probe(slot.hash, |_| false);
            self.slots[at] = slot;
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

    /// So many strings are sure to have equal hashes among them.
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
        set.warm(&[Hash::of(b""), Hash::of(b"0")], |number| number as u64);
        assert!(set.iter().enumerate().all(|(number, string)| set.number(string) == Some(number)));
        assert_eq!((set.len(), set.number(b"0")), (expected.len(), None));
    }
}
