//! The entries of an index file that has not been written yet. An entry is a `u64` whose upper half
//! is a hash.

use std::array;

/// This many of an entry's highest bits are its *shard*.
const SHARD_BITS: u32 = 6;
const SHARDS: usize = 1 << SHARD_BITS;

/// Holds entries in no more memory than their size, and sorts them one shard at a time. A single
/// vector would need twice the memory whenever it grew.
#[derive(Default)]
pub(super) struct EntryBuffer {
    /// The entries of each call to [`add`](Self::add), by ascending shard. None is empty.
    segments: Vec<Box<[u64]>>,
}

impl EntryBuffer {
    /// Adds the entries, with a counting sort by shard.
    pub(super) fn add(&mut self, entries: &[u64]) {
        if entries.is_empty() {
            return;
        }
        let mut counts = [0; SHARDS];
        for &entry in entries {
            counts[shard_of(entry)] += 1;
        }
        let mut end = 0;
        let mut next: [usize; SHARDS] = array::from_fn(|shard| {
            end += counts[shard];
            end - counts[shard]
        });
        let mut segment = vec![0; entries.len()].into_boxed_slice();
        for &entry in entries {
            segment[next[shard_of(entry)]] = entry;
            next[shard_of(entry)] += 1;
        }
        self.segments.push(segment);
    }

    /// The distinct entries, ascending.
    pub(super) fn sorted(&self) -> impl Iterator<Item = u64> {
        let mut unread = Vec::from_iter(self.segments.iter().map(|segment| &segment[..]));
        (0..SHARDS).flat_map(move |shard| {
            let parts = Vec::from_iter(unread.iter_mut().map(|unread| {
                let count = unread.iter().take_while(|&&entry| shard_of(entry) == shard).count();
                unread.split_off(..count).unwrap_or_default()
            }));
            let mut entries = parts.concat();
            entries.sort_unstable();
            entries.dedup();
            entries
        })
    }
}

#[inline]
fn shard_of(entry: u64) -> usize {
    (entry >> (u64::BITS - SHARD_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn entries_come_out_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut buffer = EntryBuffer::default();
        buffer.add(&[]);
        assert_eq!(buffer.sorted().next(), None);
        let mut expected = BTreeSet::new();
        for count in [1, 0, 5000, 7, 300] {
            let entries = (0..count).map(|_| random.u64(..1024) << 54 | random.u64(..3));
            let entries = Vec::from_iter(entries.chain([0, u64::MAX]));
            buffer.add(&entries);
            expected.extend(entries);
        }
        assert!(buffer.sorted().eq(expected));
    }
}
