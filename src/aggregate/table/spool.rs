//! A temporary store of record batches, which can be read by partition and offset.
//!
//! Batches are appended in any order, to memory at first and past a limit to unnamed temporary
//! files. Each partition has a list of *blocks*, which are runs of consecutive batches, to say
//! where its batches are.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tempfile::SpooledTempFile;

use crate::aggregate::temp_file::temp_file_error;
use crate::batch::Batch;
use crate::engine::Slot;
use crate::error::Result;
use crate::limits::BLOCK_BYTES;
use crate::mutex::{into_inner, lock};
use crate::record::TransactionState;

/// Only one thread at a time can append to a file, so the appends go to this many in turn.
const FILES: usize = 4;

/// The places that hold batches: [`FILES`] files, each made when it is first written, and then the
/// memory.
type Stores = [Mutex<SpooledTempFile>; FILES + 1];

/// A spool that is being filled, by any number of threads.
pub(super) struct SpoolWriter {
    stores: Stores,
    /// How many more bytes may be kept in memory.
    free_memory: AtomicUsize,
    /// The file for the next append, modulo their number.
    next_file: AtomicUsize,
    /// The blocks of each slot (a partition's index within the scan), in no order.
    blocks: Vec<Mutex<Vec<SpoolBlock>>>,
}

pub(super) struct Spool {
    stores: Stores,
    /// The blocks of each slot, by ascending offset.
    blocks: Vec<Vec<SpoolBlock>>,
}

/// Batches that are consecutive, both in their partition and in their store.
struct SpoolBlock {
    offsets: Range<i64>,
    /// The index of the store that holds the block.
    store: usize,
    /// The byte of the store at which the block starts.
    position: u64,
    /// The block's size, in bytes.
    size: usize,
    /// `Aborted` or `Open` if every batch belongs to a transaction in that state. `None` if the
    /// batches are committed or belong to no transaction.
    transaction: Option<TransactionState>,
}

/// The batches of one or more consecutive blocks.
pub(super) struct SpoolRead {
    pub(super) bytes: Vec<u8>,
    /// The state that all the blocks share, as in [`SpoolBlock::transaction`].
    pub(super) transaction: Option<TransactionState>,
    /// The offset after the last batch.
    pub(super) end: i64,
}

impl SpoolWriter {
    /// A spool for `slots` partitions, which keeps at most `memory` bytes in memory.
    pub(super) fn new(slots: usize, memory: usize) -> Self {
        let store = |at| Mutex::new(SpooledTempFile::new(if at < FILES { 0 } else { memory }));
        Self {
            stores: std::array::from_fn(store),
            free_memory: AtomicUsize::new(memory),
            next_file: AtomicUsize::new(0),
            blocks: (0..slots).map(|_| Mutex::default()).collect(),
        }
    }

    /// Appends `bytes`, which must be the bytes of `batches` and nothing else, by ascending offset.
    /// No other call for the partition may append offsets between the first and the last of these.
    pub(super) fn append<'a>(
        &self,
        slot: Slot,
        bytes: &[u8],
        batches: impl Iterator<Item = (Batch<'a>, Option<TransactionState>)>,
    ) -> Result<()> {
        let (store, mut position) = self.write(bytes).map_err(temp_file_error)?;
        let mut blocks: Vec<SpoolBlock> = Vec::new();
        for (batch, transaction) in batches {
            let offsets = batch.offset()..batch.last_offset() + 1;
            let size = batch.as_bytes().len();
            let transaction = transaction
                .filter(|it| matches!(it, TransactionState::Aborted | TransactionState::Open));
            match blocks.last_mut() {
                Some(last)
                    if last.size + size <= BLOCK_BYTES && last.transaction == transaction =>
                {
                    last.offsets.end = offsets.end;
                    last.size += size;
                }
                _ => blocks.push(SpoolBlock { offsets, store, position, size, transaction }),
            }
            position += size as u64;
        }
        lock(&self.blocks[slot]).append(&mut blocks);
        Ok(())
    }

    pub(super) fn finish(self) -> Spool {
        let mut blocks = Vec::from_iter(self.blocks.into_iter().map(into_inner));
        for blocks in &mut blocks {
            blocks.sort_unstable_by_key(|block| block.offsets.start);
        }
        Spool { stores: self.stores, blocks }
    }

    /// Returns the index of the store to which the bytes went, and their position in it.
    fn write(&self, bytes: &[u8]) -> io::Result<(usize, u64)> {
        let take_memory = |free: usize| free.checked_sub(bytes.len());
        let at = match self.free_memory.fetch_update(Relaxed, Relaxed, take_memory) {
            Ok(_) => FILES,
            Err(_) => self.next_file.fetch_add(1, Relaxed) % FILES,
        };
        let mut store = lock(&self.stores[at]);
        let position = store.stream_position()?;
        store.write_all(bytes)?;
        Ok((at, position))
    }
}

impl Spool {
    /// The offsets from the partition's first batch to its last, or `0..0` if it has none.
    pub(super) fn offsets(&self, slot: Slot) -> Range<i64> {
        let blocks = &self.blocks[slot];
        let ends = blocks.first().zip(blocks.last());
        ends.map_or(0..0, |(first, last)| first.offsets.start..last.offsets.end)
    }

    /// Reads the first block that ends past `offset`, whatever its size, and the following blocks
    /// while all fit in `max_bytes` and have the same transaction state. Returns `None` if no block
    /// ends past `offset`.
    pub(super) fn read(
        &self,
        slot: Slot,
        offset: i64,
        max_bytes: usize,
    ) -> Result<Option<SpoolRead>> {
        let all = &self.blocks[slot];
        let rest = &all[all.partition_point(|block| block.offsets.end <= offset)..];
        let Some(first) = rest.first() else { return Ok(None) };
        let mut size = 0;
        let fits = |block: &&SpoolBlock| {
            size += block.size;
            size <= max_bytes.max(first.size) && block.transaction == first.transaction
        };
        let blocks = &rest[..rest.iter().take_while(fits).count()];
        let bytes = self.read_blocks(blocks).map_err(temp_file_error)?;
        let end = blocks[blocks.len() - 1].offsets.end;
        Ok(Some(SpoolRead { bytes, transaction: first.transaction, end }))
    }

    /// Reads the blocks, with one call for each group that is adjacent in one store.
    fn read_blocks(&self, blocks: &[SpoolBlock]) -> io::Result<Vec<u8>> {
        let size = |blocks: &[SpoolBlock]| blocks.iter().map(|block| block.size).sum::<usize>();
        let mut bytes = vec![0; size(blocks)];
        let mut unread = &mut bytes[..];
        let are_adjacent = |a: &SpoolBlock, b: &SpoolBlock| {
            a.store == b.store && a.position + a.size as u64 == b.position
        };
        for adjacent in blocks.chunk_by(are_adjacent) {
            let (next, rest) = unread.split_at_mut(size(adjacent));
            let mut store = lock(&self.stores[adjacent[0].store]);
            store.seek(SeekFrom::Start(adjacent[0].position))?;
            store.read_exact(next)?;
            unread = rest;
        }
        Ok(bytes)
    }
}
