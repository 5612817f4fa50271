//! A map from bytes to values that add up, in bounded memory.

use super::runs::{Entries, Runs, Total};
use crate::byte_set::{ByteSet, PREFETCH_STRINGS};
use crate::error::Result;

/// With less, a run would be too short to be worth its file.
const LEAST_MEMORY_BYTES: usize = 4 << 10;

/// Totals in memory. A job fills a small one, which stays in a cache.
pub(super) struct Totals<V> {
    keys: ByteSet,
    values: Vec<V>,
    /// What the values hold beyond their own size.
    heap_bytes: usize,
}

pub(super) struct Tally<V> {
    totals: Totals<V>,
    memory: usize,
    longest_key: usize,
    runs: Runs<V>,
}

impl<V> Default for Totals<V> {
    fn default() -> Self {
        Self { keys: ByteSet::default(), values: Vec::new(), heap_bytes: 0 }
    }
}

impl<V: Total> Totals<V> {
    /// Gives the key's number.
    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> usize {
        self.add_with(key, value, |_, _| {})
    }

    /// First shows the key's total so far, and the value, to `inspect`.
    #[inline]
    fn add_with(&mut self, key: &[u8], value: V, inspect: impl FnOnce(Option<&V>, &V)) -> usize {
        let number = self.keys.insert(key);
        inspect(self.values.get(number), &value);
        match self.values.get_mut(number) {
            Some(total) => self.heap_bytes += total.add(value),
            None => self.values.push(value),
        }
        number
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn memory_size(&self) -> usize {
        // Sorting them takes a number for each.
        self.keys.memory_size()
            + self.values.len() * (size_of::<V>() + size_of::<u32>())
            + self.heap_bytes
    }

    fn into_sorted(self) -> Entries<V> {
        let Self { keys, mut values, .. } = self;
        let mut order = Vec::from_iter(0..keys.len() as u32);
        order.sort_unstable_by_key(|&number| keys.get(number as usize));
        Box::new(order.into_iter().map(move |number| {
            Ok((keys.get(number as usize).to_vec(), std::mem::take(&mut values[number as usize])))
        }))
    }
}

impl<V: Total> Tally<V> {
    pub(super) fn new(memory: usize) -> Self {
        let memory = memory.max(LEAST_MEMORY_BYTES);
        Self { totals: Totals::default(), memory, longest_key: 0, runs: Runs::new(memory) }
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> Result<()> {
        self.make_room(key)?;
        self.totals.add(key, value);
        Ok(())
    }

    pub(super) fn add_all(&mut self, totals: Totals<V>) -> Result<()> {
        self.add_all_with(totals, |_, _| {})
    }

    /// Shows each value to `inspect` in turn, beside its key's total if that is in memory.
    pub(super) fn add_all_with(
        &mut self,
        Totals { keys, values, .. }: Totals<V>,
        mut inspect: impl FnMut(Option<&V>, &V),
    ) -> Result<()> {
        let (mut keys, mut values) = (keys.iter(), values.into_iter());
        while keys.len() > 0 {
            let known = &self.totals.values;
            self.totals.keys.prefetch_for(keys.clone(), |number| known[number].any_word());
            for (key, value) in keys.by_ref().take(PREFETCH_STRINGS).zip(values.by_ref()) {
                self.make_room(key)?;
                self.totals.add_with(key, value, &mut inspect);
            }
        }
        Ok(())
    }

    pub(super) fn has_spilled(&self) -> bool {
        !self.runs.is_empty()
    }

    pub(super) fn longest_key(&self) -> usize {
        self.longest_key
    }

    #[inline]
    fn make_room(&mut self, key: &[u8]) -> Result<()> {
        self.longest_key = self.longest_key.max(key.len());
        if self.totals.memory_size() + key.len() > self.memory && self.totals.len() > 0 {
            self.runs.push(std::mem::take(&mut self.totals).into_sorted())?;
        }
        Ok(())
    }

    /// Each key once, ascending.
    pub(super) fn into_sorted(mut self) -> Result<Entries<V>> {
        if self.runs.is_empty() {
            return Ok(self.totals.into_sorted());
        }
        // Written out too, so that whoever reads them has the memory.
        self.runs.push(self.totals.into_sorted())?;
        self.runs.merge()
    }

    /// Visits each key once, in whatever order is quickest.
    pub(super) fn drain(self, mut visit: impl FnMut(&[u8], V) -> Result<()>) -> Result<()> {
        if self.runs.is_empty() {
            let Totals { keys, values, .. } = self.totals;
            return keys.iter().zip(values).try_for_each(|(key, value)| visit(key, value));
        }
        self.into_sorted()?.try_for_each(|entry| entry.and_then(|(key, value)| visit(&key, value)))
    }
}
