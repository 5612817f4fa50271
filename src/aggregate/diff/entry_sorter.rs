//! Sorts the entries (each a record's hash, partition and offset) of one topic in a comparison.
//! Entries that do not fit in memory are spilled to temporary files.

use super::entry::DigestEntry;
use crate::aggregate::sorted_runs::{SortedEntries, SortedRuns};
use crate::error::Result;

/// A sorter may always buffer this many entries, whatever its memory limit.
const MIN_BUFFERED_ENTRIES: usize = 1024;

/// Entries in ascending order.
pub(super) type SortedDigests = Box<dyn Iterator<Item = Result<DigestEntry>> + Send + Sync>;

pub(super) struct EntrySorter {
    buffer: Vec<DigestEntry>,
    /// The size in bytes at which `buffer` is spilled.
    memory: usize,
    /// These files sort pairs of a byte string and a value. The whole entry is encoded as the byte
    /// string, so the value is `()`.
    spilled: SortedRuns<()>,
}

impl EntrySorter {
    pub(super) fn new(memory: usize) -> Self {
        let memory = memory.max(MIN_BUFFERED_ENTRIES * size_of::<DigestEntry>());
        Self { buffer: Vec::new(), memory, spilled: SortedRuns::new(memory) }
    }

    pub(super) fn push(&mut self, entry: DigestEntry) -> Result<()> {
        if size_of_val(&self.buffer[..]) >= self.memory {
            self.spilled.push(sorted_keys(std::mem::take(&mut self.buffer)))?;
        }
        self.buffer.push(entry);
        Ok(())
    }

    /// Returns all entries in order, and leaves the sorter empty.
    pub(super) fn take_sorted(&mut self) -> Result<SortedDigests> {
        let Self { mut buffer, mut spilled, .. } = std::mem::replace(self, Self::new(self.memory));
        if spilled.is_empty() {
            buffer.sort_unstable();
            return Ok(Box::new(buffer.into_iter().map(Ok)));
        }
        spilled.push(sorted_keys(buffer))?;
        Ok(Box::new(spilled.into_sorted()?.map(|item| item.map(|(key, ())| decode(&key)))))
    }
}

fn sorted_keys(mut entries: Vec<DigestEntry>) -> SortedEntries<()> {
    entries.sort_unstable();
    Box::new(entries.into_iter().map(|entry| Ok((encode(entry), ()))))
}

/// Encodes an entry as bytes that sort in the same order as entries do. That holds for the signed
/// fields because partitions and offsets are not negative.
fn encode(entry: DigestEntry) -> Vec<u8> {
    let fields: [&[u8]; 6] = [
        &entry.key_digest.to_be_bytes(),
        &entry.digest.to_be_bytes(),
        &[entry.is_added.into()],
        &entry.partition.to_be_bytes(),
        &entry.offset.to_be_bytes(),
        &[entry.is_repeat.into()],
    ];
    fields.concat()
}

fn decode(mut bytes: &[u8]) -> DigestEntry {
    fn field<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
        let field = bytes.split_off(..N).and_then(|field| field.try_into().ok());
        field.expect("`encode` wrote every field")
    }
    DigestEntry {
        key_digest: u128::from_be_bytes(field(&mut bytes)),
        digest: u128::from_be_bytes(field(&mut bytes)),
        is_added: field(&mut bytes) == [1],
        partition: i32::from_be_bytes(field(&mut bytes)),
        offset: i64::from_be_bytes(field(&mut bytes)),
        is_repeat: field(&mut bytes) == [1],
    }
}
