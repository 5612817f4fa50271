//! Millions of byte strings, each kept once and numbered.

use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::record::same_key;

/// Byte strings in the order first seen. They share one allocation, and cost about 20 bytes each
/// beyond their own.
#[derive(Clone, Default)]
pub(crate) struct ByteSet {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    numbers: HashTable<Numbered>,
}

/// With its hash at hand, growing the table touches no string.
#[derive(Clone, Copy)]
struct Numbered {
    hash: u32,
    number: u32,
}

impl ByteSet {
    /// Adds the string unless it is there, and gives its number.
    #[inline]
    pub(crate) fn insert(&mut self, string: &[u8]) -> usize {
        let Self { bytes, ends, numbers } = self;
        let hash = hash(string);
        let is_same = |it: &Numbered| {
            it.hash == hash && same_key(slice(bytes, ends, it.number as usize), string)
        };
        match numbers.entry(spread(hash), is_same, |it| spread(it.hash)) {
            Entry::Occupied(known) => known.get().number as usize,
            Entry::Vacant(place) => {
                let number = ends.len().try_into().expect("memory runs out before the numbers");
                place.insert(Numbered { hash, number });
                bytes.extend_from_slice(string);
                ends.push(bytes.len());
                ends.len() - 1
            }
        }
    }

    #[inline]
    pub(crate) fn number(&self, string: &[u8]) -> Option<usize> {
        let hash = hash(string);
        let is_same =
            |it: &Numbered| it.hash == hash && same_key(self.get(it.number as usize), string);
        self.numbers.find(spread(hash), is_same).map(|it| it.number as usize)
    }

    #[inline]
    pub(crate) fn get(&self, number: usize) -> &[u8] {
        slice(&self.bytes, &self.ends, number)
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The memory in use, in bytes.
    #[cfg(feature = "aggregate")]
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..]) + self.numbers.allocation_size()
    }

    /// What the next new string would add to that for the table, while the old one is still held.
    #[cfg(feature = "aggregate")]
    #[inline]
    pub(crate) fn next_growth(&self) -> usize {
        if self.len() < self.numbers.capacity() { 0 } else { 2 * self.numbers.allocation_size() }
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|number| self.get(number))
    }
}

impl fmt::Debug for ByteSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|it| it.escape_ascii().to_string())).finish()
    }
}

/// The same throughout one process, and not to be foreseen by whoever writes the records.
#[inline]
fn hash(string: &[u8]) -> u32 {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let mut hasher = STATE.build_hasher();
    hasher.write(string);
    hasher.finish() as u32
}

/// The table takes bits from both ends of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline]
fn slice<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
    &bytes[number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]]
}
