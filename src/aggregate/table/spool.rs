//! A temporary store of record batches, which can be read by partition and offset.
//!
//! Batches are appended in any order, to memory at first and past a limit to an unnamed temporary
//! file. Each partition has a list of *blocks*, which are runs of consecutive batches, to say where
//! its batches are.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use tempfile::SpooledTempFile;

use crate::aggregate::temp_file::temp_file_error;
use crate::batch::Batch;
use crate::engine::Slot;
use crate::error::Result;
use crate::limits::BLOCK_BYTES;
use crate::mutex::lock;
use crate::record::TransactionState;

pub(super) struct Spool {
    file: Mutex<SpooledTempFile>,
    /// How many bytes have been appended.
    size: u64,
    /// The blocks of each slot (a partition's index within the scan).
    blocks: Vec<Vec<SpoolBlock>>,
}

/// Batches that are consecutive, both in their partition and in the file.
struct SpoolBlock {
    offsets: Range<i64>,
    /// The byte of the file at which the block starts.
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

impl Spool {
    /// A spool for `slots` partitions, which moves to a file once it has over `memory` bytes.
    pub(super) fn new(slots: usize, memory: usize) -> Self {
        let blocks = (0..slots).map(|_| Vec::new()).collect();
        Self { file: Mutex::new(SpooledTempFile::new(memory)), size: 0, blocks }
    }

    /// Appends `bytes`, which must be the bytes of `batches` and nothing else, by ascending offset.
    /// No other call for the partition may append offsets between the first and the last of these.
    pub(super) fn append<'a>(
        &mut self,
        slot: Slot,
        bytes: &[u8],
        batches: impl Iterator<Item = (Batch<'a>, Option<TransactionState>)>,
    ) -> Result<()> {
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
                _ => blocks.push(SpoolBlock { offsets, position: self.size, size, transaction }),
            }
            self.size += size as u64;
        }
        self.blocks[slot].append(&mut blocks);
        lock(&self.file).write_all(bytes).map_err(temp_file_error)
    }

    /// Sorts each partition's blocks by offset. It must be called after the last append, and before
    /// the first read.
    pub(super) fn sort_blocks(&mut self) {
        for blocks in &mut self.blocks {
            blocks.sort_unstable_by_key(|block| block.offsets.start);
        }
    }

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

    /// Reads the blocks, with one call for each group that is adjacent in the file.
    fn read_blocks(&self, blocks: &[SpoolBlock]) -> io::Result<Vec<u8>> {
        let size = |blocks: &[SpoolBlock]| blocks.iter().map(|block| block.size).sum::<usize>();
        let mut bytes = vec![0; size(blocks)];
        let mut unread = &mut bytes[..];
        let mut file = lock(&self.file);
        for adjacent in blocks.chunk_by(|a, b| a.position + a.size as u64 == b.position) {
            let (next, rest) = unread.split_at_mut(size(adjacent));
            file.seek(SeekFrom::Start(adjacent[0].position))?;
            file.read_exact(next)?;
            unread = rest;
        }
        Ok(bytes)
    }
}
