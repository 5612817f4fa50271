//! Maps from byte strings to values that are combined, such as from a group to its count.
//!
//! A worker thread fills a small [`InMemoryMap`] from the records of one read, and that map stays
//! in the CPU's cache. The small maps are added to one [`ExternalMap`], which spills to temporary
//! files when it outgrows its memory.

use super::aggregate_value::AggregateValue;
use super::sorted_runs::{SortedEntries, SortedRuns};
use crate::byte_set::{ByteSet, PREFETCH_STRINGS};
use crate::error::Result;

/// With less memory than this, a spill would be too small to be worth its file.
const MIN_MEMORY_BYTES: usize = 4 << 10;

/// A map that numbers its keys from 0, in the order in which they were first added.
pub(super) struct InMemoryMap<V> {
    keys: ByteSet,
    /// Each key's value, by the key's number.
    values: Vec<V>,
    /// The heap memory that the values own.
    heap_bytes: usize,
}

/// A map in bounded memory. When it is full, its entries are sorted and written to a temporary
/// file, and it starts empty again. The files are merged when the map is read.
pub(super) struct ExternalMap<V> {
    /// The entries that have been added since the last spill.
    in_memory: InMemoryMap<V>,
    /// The most bytes that `in_memory` may take.
    memory: usize,
    longest_key_bytes: usize,
    spilled: SortedRuns<V>,
}

impl<V> Default for InMemoryMap<V> {
    fn default() -> Self {
        Self { keys: ByteSet::default(), values: Vec::new(), heap_bytes: 0 }
    }
}

impl<V: AggregateValue> InMemoryMap<V> {
    /// Combines `value` with the key's value so far, and returns the key's number.
    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> usize {
        self.add_with(key, value, |_, _| {})
    }

    /// Like [`add`](Self::add), but first calls `inspect` with the key's value so far, if any, and
    /// with `value`.
    #[inline]
    fn add_with(&mut self, key: &[u8], value: V, inspect: impl FnOnce(Option<&V>, &V)) -> usize {
        let number = self.keys.insert(key);
        inspect(self.values.get(number), &value);
        match self.values.get_mut(number) {
            Some(known) => self.heap_bytes += known.combine(value),
            None => self.values.push(value),
        }
        number
    }

    /// The number of keys.
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// The bytes that the map takes, including the `u32` for each key that sorting it will need.
    pub(super) fn memory_size(&self) -> usize {
        self.keys.memory_size()
            + self.values.len() * (size_of::<V>() + size_of::<u32>())
            + self.heap_bytes
    }

    fn into_sorted(self) -> SortedEntries<V> {
        let Self { keys, mut values, .. } = self;
        let mut order = Vec::from_iter(0..keys.len() as u32);
        order.sort_unstable_by_key(|&number| keys.get(number as usize));
        Box::new(order.into_iter().map(move |number| {
            Ok((keys.get(number as usize).to_vec(), std::mem::take(&mut values[number as usize])))
        }))
    }
}

impl<V: AggregateValue> ExternalMap<V> {
    /// The map spills when its entries would take more than `memory` bytes.
    pub(super) fn new(memory: usize) -> Self {
        let memory = memory.max(MIN_MEMORY_BYTES);
        let spilled = SortedRuns::new(memory);
        Self { in_memory: InMemoryMap::default(), memory, longest_key_bytes: 0, spilled }
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> Result<()> {
        self.make_space_for(key)?;
        self.in_memory.add(key, value);
        Ok(())
    }

    pub(super) fn add_all(&mut self, entries: InMemoryMap<V>) -> Result<()> {
        self.add_all_with(entries, |_, _| {})
    }

    /// Adds the entries in the order of their keys' numbers. Before each is added, `inspect` is
    /// called with the value that this map has in memory for the key, if any, and with the new
    /// value. A value that has been spilled is not passed to `inspect`.
    pub(super) fn add_all_with(
        &mut self,
        entries: InMemoryMap<V>,
        mut inspect: impl FnMut(Option<&V>, &V),
    ) -> Result<()> {
        let mut keys = entries.keys.iter();
        let mut values = entries.values.into_iter();
        while keys.len() > 0 {
            // In a large map most of the time goes to cache misses. Prefetching for a group of keys
            // lets the CPU wait for several misses at once.
            let known = &self.in_memory.values;
            self.in_memory.keys.prefetch_for(keys.clone(), |number| known[number].prefetch());
            for (key, value) in keys.by_ref().take(PREFETCH_STRINGS).zip(values.by_ref()) {
                self.make_space_for(key)?;
                self.in_memory.add_with(key, value, &mut inspect);
            }
        }
        Ok(())
    }

    pub(super) fn has_spilled(&self) -> bool {
        !self.spilled.is_empty()
    }

    pub(super) fn longest_key_bytes(&self) -> usize {
        self.longest_key_bytes
    }

    /// Notes the key's length, and spills the entries in memory if the key might not fit with them.
    #[inline]
    fn make_space_for(&mut self, key: &[u8]) -> Result<()> {
        self.longest_key_bytes = self.longest_key_bytes.max(key.len());
        if self.in_memory.memory_size() + key.len() > self.memory && self.in_memory.len() > 0 {
            self.spilled.push(std::mem::take(&mut self.in_memory).into_sorted())?;
        }
        Ok(())
    }

    /// Returns each key once with its combined value, in the order of the keys' bytes.
    pub(super) fn into_sorted(mut self) -> Result<SortedEntries<V>> {
        if self.spilled.is_empty() {
            return Ok(self.in_memory.into_sorted());
        }
        // The last entries are spilled too, which frees their memory for the caller.
        self.spilled.push(self.in_memory.into_sorted())?;
        self.spilled.into_sorted()
    }

    /// Gives `visit` each key once with its combined value, in whatever order is quickest.
    pub(super) fn drain(self, mut visit: impl FnMut(&[u8], V) -> Result<()>) -> Result<()> {
        if self.spilled.is_empty() {
            let InMemoryMap { keys, values, .. } = self.in_memory;
            for (key, value) in keys.iter().zip(values) {
                visit(key, value)?;
            }
        } else {
            for entry in self.into_sorted()? {
                let (key, value) = entry?;
                visit(&key, value)?;
            }
        }
        Ok(())
    }
}
