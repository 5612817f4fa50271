//! Adds files to the end of a chain: index files that cover consecutive offsets.
//!
//! New entries are buffered in memory, and each flush adds one sorted file. As in a log-structured
//! merge tree, the newest files are merged as they pile up, so that a query has few files to search.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::Block;
use super::entries::entry;
use super::entry_buffer::EntryBuffer;
use super::file_chain::FileChain;
use super::file_writer::write_file;
use super::gaps::{Gaps, ReplicaId};
use super::header::{BatchTotals, FileHeader};
use super::indexer::{TermEntry, Terms};
use super::merge::{Inputs, merge, merged_header};
use super::open_files::OpenFiles;
use super::paths;
use super::term_collector::{ChunkTerms, MEND_BLOCK_DIVISOR};
use crate::error::{Error, ErrorKind, Result};

/// Before the end of a build, small files are merged only once there are this many.
const MAX_SMALL_FILES: usize = 16;

/// No merge makes a file of more than this [weight], so that none takes more than a few seconds.
const MAX_WEIGHT: u64 = 1 << 26;

/// A block has the [weight] of this many entries. That keeps the block tables of a merge, which it
/// holds in memory, to a few megabytes.
const BLOCK_WEIGHT: u64 = 256;

pub(super) struct ChainWriter {
    pub(super) directory: Arc<Path>,
    pub(super) chain: FileChain,
    /// The header of the file that the next flush will write.
    pub(super) next_header: FileHeader,
    /// That file's entries and blocks.
    entries: EntryBuffer,
    blocks: Vec<Block>,
    /// Retention has deleted the offsets below this one, so merges leave them out.
    pub(super) true_start: i64,
    block_bytes: u32,
    /// This is shared by all the writers of a build.
    open_files: Arc<OpenFiles>,
}

impl ChainWriter {
    /// The new files' headers are like `header`, which covers no offsets.
    pub(super) fn new(
        directory: Arc<Path>,
        chain: FileChain,
        header: FileHeader,
        block_bytes: u32,
        open_files: Arc<OpenFiles>,
    ) -> Self {
        Self {
            directory,
            chain,
            next_header: header,
            entries: EntryBuffer::default(),
            blocks: Vec::new(),
            true_start: 0,
            block_bytes,
            open_files,
        }
    }

    /// A writer of the same index that starts a mend's chain, in another directory.
    pub(super) fn for_mend(&self, directory: Arc<Path>, start: i64) -> Self {
        let (header, open_files) = (self.next_header.clone(), self.open_files.clone());
        let mut writer = Self::new(
            directory,
            FileChain::default(),
            header,
            self.block_bytes / MEND_BLOCK_DIVISOR,
            open_files,
        );
        writer.begin_next_file(start);
        writer
    }

    /// Resets `next_header` to an empty range at the end of the chain, or at `start` if the chain
    /// has no files.
    pub(super) fn begin_next_file(&mut self, start: i64) {
        let previous = self.chain.files.last();
        let start = previous.map_or(start, |file| file.offsets.end);
        let header = &mut self.next_header;
        header.offsets = start..start;
        header.base_offset = start;
        header.previous_batch = previous.and_then(|file| file.last_batch);
        header.last_batch = None;
        header.batch_totals = BatchTotals::default();
        header.gaps = None;
    }

    /// Buffers `terms`, which are this index's part of `chunk`, the result of one read. `replica` is
    /// the one that has been read, if that is certain.
    ///
    /// Offsets that the chain covers already are ignored: one scan feeds several indexes, and starts
    /// where the index that is furthest behind ends.
    pub(super) fn push(
        &mut self,
        chunk: &ChunkTerms,
        terms: &Terms,
        replica: Option<ReplicaId>,
    ) -> Result<()> {
        let start = self.next_header.offsets.end;
        if chunk.offsets.end <= start {
            return Ok(());
        }
        // Offsets too far above the base offset need a new file.
        if !fits_location(self.next_header.base_offset, chunk.offsets.end) {
            self.flush()?;
        }
        let old_blocks = chunk.blocks.partition_point(|block| block.end <= start);
        let header = &mut self.next_header;
        let first_location = if header.is_by_block { old_blocks as i64 } else { start };
        let new_entries = terms.entries.iter().filter(|it| it.location >= first_location);
        if self.blocks.is_empty() && !header.is_by_block {
            // An index can begin with a gap of any width.
            let offsets = new_entries.clone().map(|it| it.location).chain([chunk.offsets.start]);
            header.base_offset = offsets.min().unwrap_or(start).max(start);
        }
        let base = if header.is_by_block {
            first_location - self.blocks.len() as i64
        } else {
            header.base_offset
        };
        let mut entries = Vec::with_capacity(terms.entries.len());
        for &TermEntry { hash, location } in new_entries {
            let Ok(location) = u32::try_from(location - base) else {
                return Err(Error::new(ErrorKind::Unsupported, "one read spans over 2^32 offsets"));
            };
            entries.push(entry(hash, location));
        }
        self.entries.add(&entries);
        self.blocks.extend(&chunk.blocks[old_blocks..]);

        let gaps = |offsets| Gaps { offsets, replicas: Vec::from_iter(replica) }.starting_at(start);
        // The log's start may have moved into the first batch, so this range goes on past that.
        let before_chunk = gaps(start..chunk.blocks[0].end).filter(|_| chunk.offsets.start > start);
        let in_chunk = chunk.gaps.clone().and_then(gaps);
        header.gaps = [before_chunk, in_chunk].into_iter().fold(header.gaps.take(), Gaps::join);
        header.batch_totals.add(chunk.batch_totals);
        header.offsets.end = chunk.offsets.end;
        header.last_batch = Some(chunk.last_batch);
        Ok(())
    }

    /// Writes the buffered entries as a new file, if any offsets have been added since the last one.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.next_header.offsets.is_empty() {
            return Ok(());
        }
        let (entries, blocks) =
            (std::mem::take(&mut self.entries), std::mem::take(&mut self.blocks));
        let file = write_file(
            &self.directory,
            self.next_header.clone(),
            &blocks,
            entries.sorted().map(Ok),
        )?;
        drop(entries);
        self.chain.files.push(file);
        self.begin_next_file(self.next_header.offsets.end);
        let newest = &self.chain.files[self.newest_files()];
        if newest.len() >= MAX_SMALL_FILES
            || newest.iter().map(weight).sum::<u64>() > MAX_WEIGHT / 2
        {
            self.merge_newest()?;
        }
        Ok(())
    }

    pub(super) fn merge_newest(&mut self) -> Result<()> {
        let newest = self.newest_files();
        if newest.len() > 1 { self.merge(newest) } else { Ok(()) }
    }

    /// The indexes of the newest files that are worth merging. They stop short of the first older
    /// file that has over twice the weight of all newer files together, or that would make the new
    /// file too large. So there are few files, and a small update rewrites little.
    fn newest_files(&self) -> Range<usize> {
        let files = &self.chain.files;
        let end = files.last().map_or(0, |file| file.offsets.end);
        let mut later_weight = 0;
        let newest = files.iter().rev().take_while(|&file| {
            let is_large = later_weight > 0 && weight(file) > 2 * later_weight;
            later_weight += weight(file);
            !is_large && later_weight <= MAX_WEIGHT && fits_location(file.base_offset, end)
        });
        files.len() - newest.count()..files.len()
    }

    /// Replaces the files at these indexes of the chain with one file, which omits the offsets that
    /// retention has deleted.
    pub(super) fn merge(&mut self, range: Range<usize>) -> Result<()> {
        let header = merged_header(&self.chain.files[range.clone()], self.true_start);
        self.replace(range, header, None)
    }

    /// Replaces the files at these indexes of the chain with a file that has this header. It gets
    /// their entries, and those that the `further` files have for its offsets.
    pub(super) fn replace(
        &mut self,
        range: Range<usize>,
        header: FileHeader,
        further: Option<Inputs<'_>>,
    ) -> Result<()> {
        let main = Inputs { directory: &self.directory, files: &self.chain.files[range.clone()] };
        let Some(new) = merge(header, main, further, self.block_bytes, &self.open_files)? else {
            return Ok(());
        };
        let replaced = Vec::from_iter(main.files.iter().map(|old| self.path_of(old)));
        self.chain.files.splice(range, [new]);
        self.remove_unused(replaced)
    }

    /// Removes those of the files that are not in the chain.
    ///
    /// If another build has removed a file of the chain, this removes nothing. That build's chain is
    /// then the whole one, and may need these files.
    pub(super) fn remove_unused(&self, mut paths: Vec<PathBuf>) -> Result<()> {
        let used = Vec::from_iter(self.chain.files.iter().map(|file| self.path_of(file)));
        paths.retain(|path| !used.contains(path));
        if paths.is_empty() || !used.iter().all(|path| path.exists()) {
            return Ok(());
        }
        paths.iter().try_for_each(|path| paths::remove_file(path))
    }

    pub(super) fn path_of(&self, header: &FileHeader) -> PathBuf {
        paths::file_path(&self.directory, header)
    }
}

/// Whether the offsets below `end` can be stored relative to `base_offset`.
fn fits_location(base_offset: i64, end: i64) -> bool {
    u32::try_from(end - base_offset).is_ok()
}

/// A measure of what it costs to merge a file.
fn weight(file: &FileHeader) -> u64 {
    file.entry_count + BLOCK_WEIGHT * u64::from(file.block_count())
}
