//! Counts with an example, which can be added up in any order.

use crate::record::{Record, RecordView};
use crate::search::escape;

/// An example is cut after this many bytes.
const MAX_EXAMPLE_BYTES: usize = 60;

/// The most entries of a [`Tallies`].
const MAX_ENTRIES: usize = 1000;

/// How often something occurs, and its first occurrence.
#[derive(Clone, Debug)]
pub(super) struct Tally {
    pub(super) count: u64,
    pub(super) example: Box<Example>,
    /// A copy of the example's record, if more is to be learnt from it after the pass.
    pub(super) record: Option<Box<Record>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Example {
    pub(super) topic: String,
    pub(super) partition: i32,
    pub(super) offset: i64,
    /// Orders the examples of one record. It is not saved.
    pub(super) index: usize,
    /// The start of the value, with escapes for anything that a terminal would act on.
    pub(super) text: String,
}

/// Tallies for the least keys that occur. A key that is among those at the end always has been, so
/// its count is exact.
#[derive(Clone, Debug)]
pub(super) struct Tallies<K> {
    /// Sorted by key, unless they were read from a file.
    pub(super) entries: Vec<(K, Tally)>,
    /// The occurrences of all other keys.
    pub(super) others: u64,
}

impl Tally {
    /// A tally that is about to count its first occurrence, which is `text`.
    #[cold]
    pub(super) fn starting_with(record: &RecordView<'_>, index: usize, text: &[u8]) -> Self {
        let is_continuation = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let limit = text.len().min(MAX_EXAMPLE_BYTES);
        let end = (limit..limit + 3).find(|&end| !is_continuation(end)).unwrap_or(limit);
        let mut shown = printable(&text[..end]);
        if end < text.len() {
            shown.push('…');
        }
        let (topic, partition, offset) =
            (record.topic().into(), record.partition(), record.offset());
        let example = Example { topic, partition, offset, index, text: shown }.into();
        Self { count: 0, example, record: None }
    }

    pub(super) fn merge(&mut self, other: Self) {
        // A type that only a schema declares has a count of 0, and no example worth keeping.
        if (other.count == 0, &other.example) < (self.count == 0, &self.example) {
            (self.example, self.record) = (other.example, other.record);
        }
        self.count = self.count.saturating_add(other.count);
    }
}

impl<K: Ord> Tallies<K> {
    /// Counts an occurrence of `key`. Occurrences must come in the order of their offsets, or else
    /// be added with [`merge`](Self::merge).
    #[inline(always)]
    pub(super) fn add(&mut self, key: K, start: impl FnOnce() -> Tally) {
        // Most topics have one format.
        if let [(known, tally), ..] = &mut self.entries[..]
            && *known == key
        {
            return tally.count += 1;
        }
        match self.find(&key) {
            Ok(index) => self.entries[index].1.count += 1,
            Err(MAX_ENTRIES..) => self.others += 1,
            Err(index) => self.insert(index, key, Tally { count: 1, ..start() }),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.others += other.others;
        for (key, tally) in other.entries {
            match self.find(&key) {
                Ok(index) => self.entries[index].1.merge(tally),
                Err(index) => self.insert(index, key, tally),
            }
        }
    }

    fn find(&self, key: &K) -> Result<usize, usize> {
        self.entries.binary_search_by(|(known, _)| known.cmp(key))
    }

    fn insert(&mut self, index: usize, key: K, tally: Tally) {
        self.entries.insert(index, (key, tally));
        if self.entries.len() > MAX_ENTRIES {
            self.others += self.entries.pop().map_or(0, |(_, tally)| tally.count);
        }
    }
}

impl<K> Default for Tallies<K> {
    fn default() -> Self {
        Self { entries: Vec::new(), others: 0 }
    }
}

/// The bytes as text, with escapes for invalid UTF-8 and for anything that a terminal would act on.
pub(super) fn printable(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    escape::controls(&mut text, bytes);
    String::from_utf8_lossy(&text).into()
}
