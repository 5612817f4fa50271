//! Millions of byte strings, each kept once and numbered.

use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::record::same_key;

/// Byte strings in the order first seen. They share one allocation, and cost about 16 bytes each
/// beyond their own.
#[derive(Clone, Default)]
pub(crate) struct ByteSet {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    numbers: HashTable<u32>,
}

impl ByteSet {
    /// Adds the string unless it is there, and gives its number.
    #[inline]
    pub(crate) fn insert(&mut self, string: &[u8]) -> usize {
        let Self { bytes, ends, numbers } = self;
        let get = |&number: &u32| slice(bytes, ends, number as usize);
        match numbers.entry(hash(string), |it| same_key(get(it), string), |it| hash(get(it))) {
            Entry::Occupied(known) => *known.get() as usize,
            Entry::Vacant(place) => {
                place.insert(ends.len().try_into().expect("memory runs out before the numbers"));
                bytes.extend_from_slice(string);
                ends.push(bytes.len());
                ends.len() - 1
            }
        }
    }

    #[inline]
    pub(crate) fn number(&self, string: &[u8]) -> Option<usize> {
        let is_same = |&number: &u32| same_key(self.get(number as usize), string);
        self.numbers.find(hash(string), is_same).map(|&number| number as usize)
    }

    #[inline]
    pub(crate) fn get(&self, number: usize) -> &[u8] {
        slice(&self.bytes, &self.ends, number)
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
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
pub(crate) fn hash(string: &[u8]) -> u64 {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let mut hasher = STATE.build_hasher();
    hasher.write(string);
    hasher.finish()
}

#[inline]
fn slice<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
    &bytes[number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]]
}
