//! A map in memory from byte strings to values that are combined, such as from a group to its count.

use std::cmp::{Ordering, Reverse};
use std::hint::black_box;
use std::mem;

use super::aggregate_value::AggregateValue;
use crate::hash_index::{Hash, HashIndex};
use crate::record::same_key;

const ENTRIES_PER_PAGE: usize = 512;

/// A map that numbers its keys from 0, in the order in which they were first added.
///
/// The entries are in pages. Vectors that double would leave holes in the allocator's heap, which
/// add up when many maps grow side by side.
#[derive(Default)]
pub(super) struct InMemoryMap<V> {
    index: HashIndex,
    pages: Vec<Page<V>>,
    /// The size of the keys, and of the heap memory that the values own.
    heap_bytes: usize,
}

/// The entries with some consecutive numbers.
#[derive(Default)]
struct Page<V> {
    /// The keys, one after the other.
    keys: Vec<u8>,
    entries: Vec<Entry<V>>,
}

struct Entry<V> {
    /// Where the key ends in its page. It starts where the previous entry's key ends.
    key_end: usize,
    value: V,
}

/// The entries of a map, by ascending key. Two of these compare by their next keys, and the lesser
/// key is the greater, so that a binary heap can merge them.
pub(super) struct SortedMap<V> {
    pages: Vec<Page<V>>,
    /// The numbers of the entries that are left, by descending key.
    numbers: Vec<u32>,
    /// The [`prefix_of`] the next key, or the greatest prefix if no key is left.
    next_prefix: u128,
}

impl<V: AggregateValue> InMemoryMap<V> {
    /// Combines `value` with the key's value so far, and returns the key's number.
    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> usize {
        self.add_hashed(Hash::of(key), key, value, |_, _| {})
    }

    /// Like [`add`](Self::add), but first calls `inspect` with the key's value so far, if any, and
    /// with `value`.
    #[inline]
    pub(super) fn add_hashed(
        &mut self,
        hash: Hash,
        key: &[u8],
        value: V,
        inspect: impl FnOnce(Option<&V>, &V),
    ) -> usize {
        let next = self.len();
        let number = self.index.find_or_insert(hash, |it| same_key(key_at(&self.pages, it), key));
        if number == next {
            inspect(None, &value);
            self.push(key, value);
        } else {
            let known = value_at(&mut self.pages, number);
            inspect(Some(known), &value);
            self.heap_bytes += known.combine(value);
        }
        number
    }

    /// Prepares for adding the keys that have these hashes. It makes room for them, and loads what
    /// their look-ups will read into the CPU's cache, so that the cache misses overlap.
    pub(super) fn prepare_for(&mut self, hashes: impl ExactSizeIterator<Item = Hash> + Clone) {
        self.index.reserve(hashes.len());
        let likely = self.index.prefetch(hashes);
        let keys = Vec::from_iter(likely.map(|number| key_at(&self.pages, number)));
        black_box(keys.iter().fold(0, |all, key| all ^ key.first().unwrap_or(&0)));
    }

    /// The number of keys.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    /// The bytes that the entries take, including the `u32` for each that sorting will need.
    #[inline]
    pub(super) fn memory_size(&self) -> usize {
        let entry_bytes = size_of::<Entry<V>>() + size_of::<u32>();
        self.index.memory_size() + self.len() * entry_bytes + self.heap_bytes
    }

    /// Each key's hash and number, in about the order of the hashes.
    pub(super) fn hashes(&self) -> impl Iterator<Item = (Hash, usize)> {
        self.index.iter()
    }

    /// Returns the entry with this number, and leaves the default value in its place.
    #[inline]
    pub(super) fn take(&mut self, number: usize) -> (&[u8], V) {
        let value = mem::take(value_at(&mut self.pages, number));
        (key_at(&self.pages, number), value)
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = V> {
        self.pages.into_iter().flat_map(|page| page.entries).map(|entry| entry.value)
    }

    pub(super) fn into_sorted(self) -> SortedMap<V> {
        let Self { index, pages, .. } = self;
        let key = |number: u32| key_at(&pages, number as usize);
        let mut order = Vec::from_iter((0..index.len() as u32).map(|it| (prefix_of(key(it)), it)));
        order.sort_unstable_by(|a, b| b.0.cmp(&a.0).then_with(|| key(b.1).cmp(key(a.1))));
        let next_prefix = order.last().map_or(u128::MAX, |&(prefix, _)| prefix);
        let numbers = order.iter().map(|&(_, number)| number).collect();
        SortedMap { pages, numbers, next_prefix }
    }

    #[inline]
    fn push(&mut self, key: &[u8], value: V) {
        let page = match self.pages.last_mut() {
            Some(page) if page.entries.len() < ENTRIES_PER_PAGE => page,
            _ => self.add_page(),
        };
        page.keys.extend_from_slice(key);
        page.entries.push(Entry { key_end: page.keys.len(), value });
        self.heap_bytes += key.len();
    }

    /// The first page starts small, since many maps stay so. Each later one is likely to need as
    /// much as the one before.
    #[cold]
    fn add_page(&mut self) -> &mut Page<V> {
        let page = self.pages.last_mut().map_or_else(Page::default, |full| {
            full.keys.shrink_to_fit();
            let keys = Vec::with_capacity(full.keys.len());
            Page { keys, entries: Vec::with_capacity(ENTRIES_PER_PAGE) }
        });
        let at = self.pages.len();
        self.pages.push(page);
        &mut self.pages[at]
    }
}

#[inline]
fn key_at<V>(pages: &[Page<V>], number: usize) -> &[u8] {
    let Page { keys, entries } = &pages[number / ENTRIES_PER_PAGE];
    let at = number % ENTRIES_PER_PAGE;
    let start = at.checked_sub(1).map_or(0, |previous| entries[previous].key_end);
    &keys[start..entries[at].key_end]
}

#[inline]
fn value_at<V>(pages: &mut [Page<V>], number: usize) -> &mut V {
    &mut pages[number / ENTRIES_PER_PAGE].entries[number % ENTRIES_PER_PAGE].value
}

/// A key's first 16 bytes, padded with zeros. Keys whose prefixes differ are in the order of their
/// prefixes, which are much quicker to compare.
#[inline]
fn prefix_of(key: &[u8]) -> u128 {
    let mut prefix = [0; 16];
    let len = key.len().min(prefix.len());
    prefix[..len].copy_from_slice(&key[..len]);
    u128::from_be_bytes(prefix)
}

impl<V> SortedMap<V> {
    fn next_key(&self) -> Option<&[u8]> {
        Some(key_at(&self.pages, *self.numbers.last()? as usize))
    }
}

impl<V: Default> Iterator for SortedMap<V> {
    type Item = (Vec<u8>, V);

    fn next(&mut self) -> Option<Self::Item> {
        let number = self.numbers.pop()? as usize;
        self.next_prefix = self.next_key().map_or(u128::MAX, prefix_of);
        Some((key_at(&self.pages, number).to_vec(), mem::take(value_at(&mut self.pages, number))))
    }
}

/// A map with no entries left is the least.
impl<V> Ord for SortedMap<V> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = || self.next_key().map(Reverse).cmp(&other.next_key().map(Reverse));
        other.next_prefix.cmp(&self.next_prefix).then_with(by_key)
    }
}

impl<V> PartialOrd for SortedMap<V> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(Ord::cmp(self, other))
    }
}

impl<V> PartialEq for SortedMap<V> {
    fn eq(&self, other: &Self) -> bool {
        self.next_key() == other.next_key()
    }
}

impl<V> Eq for SortedMap<V> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::aggregate::external_map::ExternalMap;

    #[test]
    fn keys_with_equal_prefixes_are_sorted_by_the_rest() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut map = ExternalMap::new(1 << 20, Some(0));
        let mut expected = BTreeSet::new();
        for _ in 0..3000 {
            let mut byte = || if random.bool() { 0 } else { u8::MAX };
            let mut key = [vec![byte(); 14], Vec::from_iter((0..8).map(|_| byte()))].concat();
            key.truncate(random.usize(..=key.len()));
            map.add(&key, ()).unwrap();
            expected.insert(key);
        }
        assert!(map.into_sorted().unwrap().map(|entry| entry.unwrap().0).eq(expected));
    }
}
