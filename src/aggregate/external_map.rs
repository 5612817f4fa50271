//! A map in bounded memory from byte strings to values that are combined, which many threads can
//! add to at once.
//!
//! A worker thread fills a small [`InMemoryMap`] from the records of one read, and that map stays
//! in the CPU's cache. A worker then adds the small map to the one [`ExternalMap`].

use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, mem};

use super::aggregate_value::AggregateValue;
use super::in_memory_map::InMemoryMap;
use super::sorted_runs::{SortedEntries, SortedRuns};
use crate::error::Result;
use crate::hash_index::{Hash, PREFETCH_STRINGS};
use crate::mutex::{into_inner, lock};
use crate::system::{in_parallel, max_threads};

/// With less memory than this, a spill would be too small to be worth its file.
const MIN_MEMORY_BYTES: usize = 4 << 10;

const SHARDS: usize = 64;

/// Each caller starts this many shards after the previous one, so that they seldom meet. The number
/// is odd, so every shard gets its turn.
const START_STRIDE: usize = 39;

/// Work on fewer keys than this is not worth another thread.
const PARALLEL_KEYS: usize = 1 << 15;

/// Sorting a shard takes 32 bytes for each of its keys. For an eighth of the shards, that is what the
/// map sets aside for sorting.
const MAX_SHARDS_AT_ONCE: usize = SHARDS / 8;

/// The keys are divided by their hashes among shards, each with its own lock. When the map is full,
/// all shards are sorted and written to one temporary file, and they start empty again. The files
/// are merged when the map is read.
pub(super) struct ExternalMap<V> {
    /// The entries that have been added since the last spill.
    shards: Vec<Shard<V>>,
    /// The size of the shards, and of the entries that are being spilled.
    used_bytes: AtomicUsize,
    /// The limit on `used_bytes`.
    memory: usize,
    /// The most threads that work on the shards when the map is spilled or read.
    threads: Option<usize>,
    /// The shard at which the next [`add_all`](Self::add_all) starts, modulo their number.
    next_start: AtomicUsize,
    longest_key_bytes: AtomicUsize,
    spilled: Mutex<SortedRuns<V>>,
}

/// The alignment keeps two shards out of one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard<V>(Mutex<InMemoryMap<V>>);

impl<V: AggregateValue> ExternalMap<V> {
    /// The map spills when its entries take more than `memory` bytes. `threads` is as in a query.
    pub(super) fn new(memory: usize, threads: Option<usize>) -> Self {
        let memory = memory.max(MIN_MEMORY_BYTES);
        Self {
            shards: iter::repeat_with(Shard::default).take(SHARDS).collect(),
            used_bytes: AtomicUsize::new(0),
            memory,
            threads,
            next_start: AtomicUsize::new(0),
            longest_key_bytes: AtomicUsize::new(0),
            spilled: Mutex::new(SortedRuns::new(memory)),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8], value: V) -> Result<()> {
        let longest_key_bytes = self.longest_key_bytes.get_mut();
        *longest_key_bytes = key.len().max(*longest_key_bytes);
        let hash = Hash::of(key);
        self.add_to_shard(hash.shard(SHARDS), |shard| {
            shard.add_hashed(hash, key, value, |_, _| {});
        })
    }

    /// Adds the entries, in no order. Before each is added, `inspect` is called with its number in
    /// `entries`, the value that this map has in memory for its key, if any, and its own value. A
    /// value that has been spilled is not passed to `inspect`.
    pub(super) fn add_all(
        &self,
        mut entries: InMemoryMap<V>,
        mut inspect: impl FnMut(usize, Option<&V>, &V),
    ) -> Result<()> {
        let likely_most = entries.len() / SHARDS * 3 / 2;
        let mut by_shard = [(); SHARDS].map(|()| Vec::with_capacity(likely_most));
        for (hash, number) in entries.hashes() {
            by_shard[hash.shard(SHARDS)].push((hash, number));
        }
        let start = self.next_start.fetch_add(START_STRIDE, Relaxed) % SHARDS;
        let mut longest_key_bytes = 0;
        for at in (start..SHARDS).chain(0..start) {
            for group in by_shard[at].chunks(PREFETCH_STRINGS) {
                self.add_to_shard(at, |shard| {
                    shard.prepare_for(group.iter().map(|&(hash, _)| hash));
                    for &(hash, number) in group {
                        let (key, value) = entries.take(number);
                        longest_key_bytes = longest_key_bytes.max(key.len());
                        shard
                            .add_hashed(hash, key, value, |known, new| inspect(number, known, new));
                    }
                })?;
            }
        }
        self.longest_key_bytes.fetch_max(longest_key_bytes, Relaxed);
        Ok(())
    }

    pub(super) fn has_spilled(&self) -> bool {
        !lock(&self.spilled).is_empty()
    }

    pub(super) fn longest_key_bytes(&self) -> usize {
        self.longest_key_bytes.load(Relaxed)
    }

    pub(super) fn threads(&self) -> Option<usize> {
        self.threads
    }

    /// Returns each key once with its combined value, in the order of the keys' bytes.
    pub(super) fn into_sorted(self) -> Result<SortedEntries<V>> {
        let in_memory = self.sort(self.take_shards());
        let mut spilled = into_inner(self.spilled);
        if spilled.is_empty() {
            return Ok(in_memory);
        }
        // The last entries are spilled too, which frees their memory for the caller.
        spilled.push(in_memory)?;
        spilled.into_sorted()
    }

    /// Gives `visit` each key once with its combined value, in whatever order is quickest.
    pub(super) fn drain(self, mut visit: impl FnMut(&[u8], V) -> Result<()>) -> Result<()> {
        if self.has_spilled() {
            for entry in self.into_sorted()? {
                let (key, value) = entry?;
                visit(&key, value)?;
            }
            return Ok(());
        }
        for mut shard in self.take_shards() {
            for number in 0..shard.len() {
                let (key, value) = shard.take(number);
                visit(key, value)?;
            }
        }
        Ok(())
    }

    /// Gives `visit` each key's combined value, in no order, and on several threads if that helps.
    pub(super) fn drain_values(self, visit: impl Fn(V) + Sync) -> Result<()> {
        if self.has_spilled() {
            return self.into_sorted()?.try_for_each(|entry| entry.map(|(_, value)| visit(value)));
        }
        self.map_shards(self.take_shards(), |shard| shard.into_values().for_each(&visit));
        Ok(())
    }

    /// Lets `add` fill one shard, and then spills if the map is full.
    #[inline]
    fn add_to_shard(&self, at: usize, add: impl FnOnce(&mut InMemoryMap<V>)) -> Result<()> {
        let mut shard = lock(&self.shards[at].0);
        let size_before = shard.memory_size();
        add(&mut shard);
        let growth = shard.memory_size() - size_before;
        // The growth is counted under the lock, so that a spill never subtracts it first.
        let used_bytes = self.used_bytes.fetch_add(growth, Relaxed) + growth;
        drop(shard);
        if used_bytes > self.memory { self.spill() } else { Ok(()) }
    }

    /// The map stays full until the entries have been written, so other threads that add to it
    /// wait here meanwhile.
    #[cold]
    fn spill(&self) -> Result<()> {
        let mut spilled = lock(&self.spilled);
        if self.used_bytes.load(Relaxed) > self.memory {
            let shards = self.take_shards();
            let size = shards.iter().map(InMemoryMap::memory_size).sum();
            spilled.push(self.sort(shards))?;
            self.used_bytes.fetch_sub(size, Relaxed);
        }
        Ok(())
    }

    /// Empties the shards, and returns those that had entries.
    fn take_shards(&self) -> Vec<InMemoryMap<V>> {
        let shards = self.shards.iter().map(|shard| mem::take(&mut *lock(&shard.0)));
        shards.filter(|shard| shard.len() > 0).collect()
    }

    /// Sorts each shard, and merges them. No key is in two shards.
    fn sort(&self, shards: Vec<InMemoryMap<V>>) -> SortedEntries<V> {
        let mut sorted = BinaryHeap::from(self.map_shards(shards, InMemoryMap::into_sorted));
        Box::new(iter::from_fn(move || sorted.peek_mut()?.next().map(Ok)))
    }

    fn map_shards<R: Send>(
        &self,
        shards: Vec<InMemoryMap<V>>,
        map: impl Fn(InMemoryMap<V>) -> R + Sync,
    ) -> Vec<R> {
        let is_large = shards.iter().map(InMemoryMap::len).sum::<usize>() >= PARALLEL_KEYS;
        let threads = if is_large { max_threads(self.threads).min(MAX_SHARDS_AT_ONCE) } else { 0 };
        in_parallel(Some(threads), shards, map)
    }
}
