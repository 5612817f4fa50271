//! Batches by partition and offset, in memory and past a limit in an unnamed temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use tempfile::SpooledTempFile;

use crate::aggregate::runs::failed;
use crate::batch::Batch;
use crate::engine::Slot;
use crate::error::Result;
use crate::limits::BLOCK_BYTES;
use crate::mutex::lock;
use crate::record::TransactionState;

pub(super) struct Spool {
    file: Mutex<SpooledTempFile>,
    size: u64,
    /// By slot. They ascend once the spool is finished.
    blocks: Vec<Vec<Block>>,
}

/// Batches that follow each other, in their partition and in the file.
struct Block {
    offsets: Range<i64>,
    position: u64,
    size: usize,
    /// That of all its batches if they are aborted or open, and otherwise `None`.
    transaction: Option<TransactionState>,
}

/// What one read gives.
pub(super) struct Blocks {
    pub(super) bytes: Vec<u8>,
    pub(super) transaction: Option<TransactionState>,
    /// The offset that follows them.
    pub(super) end: i64,
}

impl Spool {
    pub(super) fn new(slots: usize, memory: usize) -> Self {
        let blocks = (0..slots).map(|_| Vec::new()).collect();
        Self { file: Mutex::new(SpooledTempFile::new(memory)), size: 0, blocks }
    }

    /// Adds `bytes`, which are these batches. No others of the partition lie between them.
    pub(super) fn append<'a>(
        &mut self,
        slot: Slot,
        bytes: &[u8],
        batches: impl Iterator<Item = (Batch<'a>, Option<TransactionState>)>,
    ) -> Result<()> {
        let mut blocks: Vec<Block> = Vec::new();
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
                _ => blocks.push(Block { offsets, position: self.size, size, transaction }),
            }
            self.size += size as u64;
        }
        self.blocks[slot].append(&mut blocks);
        lock(&self.file).write_all(bytes).map_err(failed)
    }

    /// Nothing may be added afterwards.
    pub(super) fn finish(&mut self) {
        for blocks in &mut self.blocks {
            blocks.sort_unstable_by_key(|block| block.offsets.start);
        }
    }

    pub(super) fn offsets(&self, slot: Slot) -> Range<i64> {
        let blocks = &self.blocks[slot];
        let ends = blocks.first().zip(blocks.last());
        ends.map_or(0..0, |(first, last)| first.offsets.start..last.offsets.end)
    }

    /// The first block that reaches `offset`, and those that follow while they fit in `max_bytes`.
    pub(super) fn read(&self, slot: Slot, offset: i64, max_bytes: usize) -> Result<Option<Blocks>> {
        let all = &self.blocks[slot];
        let rest = &all[all.partition_point(|block| block.offsets.end <= offset)..];
        let Some(first) = rest.first() else { return Ok(None) };
        let mut size = 0;
        let fits = |block: &&Block| {
            size += block.size;
            size <= max_bytes.max(first.size) && block.transaction == first.transaction
        };
        let blocks = &rest[..rest.iter().take_while(fits).count()];
        let bytes = self.read_blocks(blocks).map_err(failed)?;
        let end = blocks[blocks.len() - 1].offsets.end;
        Ok(Some(Blocks { bytes, transaction: first.transaction, end }))
    }

    fn read_blocks(&self, blocks: &[Block]) -> io::Result<Vec<u8>> {
        let size = |blocks: &[Block]| blocks.iter().map(|block| block.size).sum::<usize>();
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
