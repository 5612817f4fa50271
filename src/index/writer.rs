//! Writes one index of one partition during a build.
//!
//! An *entry* pairs the hash of a term (such as a key) with an offset. It stores the offset in 32
//! bits, relative to its file's base offset.
//!
//! New entries are buffered in memory, and each flush adds one sorted file to the end of the chain
//! (the files that cover consecutive offsets). As in a log-structured merge tree, the newest files
//! are merged as they pile up, so that a query has few files to search.

use std::iter;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry_buffer::EntryBuffer;
use super::file_chain::FileChain;
use super::header::{BatchTotals, FileHeader, IndexIdentity, ReplicaId};
use super::index_file::{IndexFile, body_bytes, hash_of_entry, pack_entry};
use super::indexer::Terms;
use super::open_files::OpenFiles;
use super::paths::{self, IndexFilePath};
use super::term_collector::ChunkTerms;
use crate::engine::skip_index::{CheckResult, PartitionRange};
use crate::error::{Error, ErrorKind, Result};
use crate::system::SortedMerge;

/// Before the end of a build, files are merged only once there are this many.
const MAX_FILES: usize = 16;

/// The first file is rewritten once retention has deleted more than `1 / REWRITE_RATIO` of its
/// offsets.
const REWRITE_RATIO: i64 = 8;

pub(super) struct IndexWriter {
    directory: Arc<Path>,
    pub(super) chain: FileChain,
    /// Every file that the build found or has written. Those that are not in the chain when the
    /// build ends are deleted.
    known_paths: Vec<PathBuf>,
    /// The header of the file that the next flush will write.
    next_header: FileHeader,
    /// That file's entries.
    buffered_entries: EntryBuffer,
    /// This is shared by all the writers of a build.
    open_files: Arc<OpenFiles>,
    /// The first offset that can be read from the log.
    log_start: i64,
    /// Retention has deleted the offsets below this one. It is below `log_start` if a log directory
    /// lacks records that are in remote storage.
    true_start: i64,
}

impl IndexWriter {
    /// Opens the index that has these files. All their blocks are checked, so that the offsets of a
    /// damaged file are indexed again. The reasons for dropping files are added to `faults`.
    pub(super) fn open(
        directory: Arc<Path>,
        identity: IndexIdentity,
        files: &[IndexFilePath],
        open_files: Arc<OpenFiles>,
        faults: &mut Vec<Error>,
    ) -> Self {
        Self {
            directory,
            chain: FileChain::read(&identity, files, faults, IndexFile::verify),
            known_paths: files.iter().map(|file| file.path.clone()).collect(),
            next_header: FileHeader::empty(identity),
            buffered_entries: EntryBuffer::default(),
            open_files,
            log_start: 0,
            true_start: 0,
        }
    }

    /// Keeps the existing files if they were made from this log and reach down to its start, and
    /// otherwise starts afresh. `check_result` says whether the log still has the last batch that
    /// the files cover. Returns the first offset that is still to be indexed.
    pub(super) fn resume(
        &mut self,
        partition: &PartitionRange<'_>,
        check_result: CheckResult,
        faults: &mut Vec<Error>,
    ) -> i64 {
        self.log_start = partition.bounds.start;
        self.true_start = partition.bounds.true_start;
        self.next_header.replica = ReplicaId::of(partition.bounds);
        let reaches_start = self.chain.offsets().is_some_and(|it| it.start <= self.log_start);
        if self.chain.is_usable(partition, check_result, faults) && reaches_start {
            self.chain.files.retain(|file| file.offsets.end > self.true_start);
        } else {
            self.chain.files.clear();
        }
        self.begin_next_file();
        self.next_header.offsets.start
    }

    /// Buffers `terms`, which are this index's part of `chunk`, the result of one read. Offsets
    /// that the index covers already are ignored: one scan feeds several indexes, and starts where
    /// the index that is furthest behind ends.
    pub(super) fn push(&mut self, chunk: &ChunkTerms, terms: &Terms) -> Result<()> {
        let start = self.next_header.offsets.end;
        if chunk.offsets.end <= start {
            return Ok(());
        }
        // Offsets too far above the base offset need a new file.
        if relative_offset(chunk.offsets.end, self.next_header.base_offset).is_none() {
            self.flush()?;
        }
        let header = &mut self.next_header;
        let entries = terms.entries.iter().filter(|entry| entry.offset >= start);
        if self.buffered_entries.is_empty() {
            header.base_offset = entries.clone().map(|entry| entry.offset).min().unwrap_or(start);
        }
        let mut packed = Vec::with_capacity(terms.entries.len());
        for entry in entries {
            let Some(relative) = relative_offset(entry.offset, header.base_offset) else {
                return Err(Error::new(ErrorKind::Unsupported, "one read spans over 2^32 offsets"));
            };
            packed.push(pack_entry(entry.hash, relative));
        }
        self.buffered_entries.add(&packed);
        header.batch_totals.add(chunk.batch_totals);
        header.batch_totals.has_gaps |= chunk.offsets.start > start;
        header.offsets.end = chunk.offsets.end;
        header.last_batch = Some(chunk.last_batch);
        Ok(())
    }

    /// Writes the buffered entries as a new file, if any offsets have been added since the last
    /// one.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.next_header.offsets.is_empty() {
            return Ok(());
        }
        let entries = std::mem::take(&mut self.buffered_entries);
        let file = self.write_file(self.next_header.clone(), entries.sorted().map(Ok))?;
        drop(entries);
        self.chain.files.push(file);
        self.begin_next_file();
        if self.chain.files.len() >= MAX_FILES {
            self.merge_newest()?;
        }
        Ok(())
    }

    /// Ends the build: flushes, merges, and deletes the files that are not in the chain.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.merge_newest()?;
        if let Some(Range { start, end }) = self.chain.files.first().map(|it| it.offsets.clone())
            && self.true_start - start > (end - start) / REWRITE_RATIO
        {
            // Merging the first file alone drops its deleted offsets.
            self.merge(0..1)?;
        }

        let mut kept: Vec<_> = self.chain.files.iter().map(|file| self.path_of(file)).collect();
        if kept.is_empty() {
            // An empty file records that an empty partition has this index, and with which
            // settings.
            let empty = self.write_file(self.next_header.clone(), iter::empty())?;
            kept.push(self.path_of(&empty));
        }
        for path in self.known_paths.drain(..) {
            if !kept.contains(&path) {
                paths::remove_file(&path)?;
            }
        }
        Ok(())
    }

    /// The size of the chain's files, in bytes.
    pub(super) fn file_bytes(&self) -> u64 {
        let size = |file: &FileHeader| file.encode().len() as u64 + body_bytes(file.entry_count);
        self.chain.files.iter().map(size).sum()
    }

    /// Resets `next_header` to an empty range at the end of the chain.
    fn begin_next_file(&mut self) {
        let previous = self.chain.files.last();
        let start = previous.map_or(self.log_start, |file| file.offsets.end);
        let header = &mut self.next_header;
        header.offsets = start..start;
        header.base_offset = start;
        header.previous_batch = previous.and_then(|file| file.last_batch);
        header.last_batch = None;
        header.batch_totals = BatchTotals::default();
    }

    fn write_file(
        &mut self,
        header: FileHeader,
        entries: impl Iterator<Item = Result<u64>>,
    ) -> Result<FileHeader> {
        let header = IndexFile::write(&self.directory, header, entries)?;
        self.known_paths.push(self.path_of(&header));
        Ok(header)
    }

    fn path_of(&self, header: &FileHeader) -> PathBuf {
        paths::file_path(&self.directory, header)
    }

    /// Merges the newest files into one, stopping short of the first older file that has over twice
    /// as many entries as all newer files together, or whose base offset is too far back. So there
    /// are few files, and a small update rewrites little.
    fn merge_newest(&mut self) -> Result<()> {
        let files = &self.chain.files;
        let end = files.last().map_or(0, |file| file.offsets.end);
        let mut count = 0;
        let mut later_entries = 0;
        for file in files.iter().rev() {
            let is_large = count > 0 && file.entry_count > 2 * later_entries;
            if is_large || relative_offset(end, file.base_offset).is_none() {
                break;
            }
            count += 1;
            later_entries += file.entry_count.max(1);
        }
        if count > 1 { self.merge(files.len() - count..files.len()) } else { Ok(()) }
    }

    /// Replaces the files at these indexes of the chain with one file, which omits the offsets that
    /// retention has deleted.
    fn merge(&mut self, range: Range<usize>) -> Result<()> {
        let headers = &self.chain.files[range.clone()];
        let open_files = self.open_files.clone();
        let _permit = open_files.acquire(headers.len() + 1);
        let mut files = Vec::new();
        for header in headers {
            match IndexFile::open(&self.path_of(header)) {
                Ok(Some(file)) if file.header == *header => files.push(file),
                // Another build has replaced the file, and that build's files will serve as well.
                _ => return Ok(()),
            }
        }

        let first = &headers[0];
        let last = &headers[headers.len() - 1];
        let start = first.offsets.start.max(self.true_start);
        let base_offset = first.base_offset.max(start);
        let header = FileHeader {
            offsets: start..last.offsets.end,
            base_offset,
            previous_batch: if start == first.offsets.start { first.previous_batch } else { None },
            last_batch: last.last_batch,
            batch_totals: BatchTotals::of_files(headers),
            ..self.next_header.clone()
        };
        // An entry is its own sort key, and has no value.
        let inputs = files.into_iter().map(|file| {
            rebased_entries(file, base_offset).map(|entry| entry.map(|entry| (entry, ())))
        });
        let entries = SortedMerge::new(inputs)?.map(|item| item.map(|(entry, ())| entry));
        let merged = self.write_file(header, entries)?;
        self.chain.files.splice(range, [merged]);
        Ok(())
    }
}

/// Returns `None` if the offset is below the base, or too far above it to fit in an entry.
#[inline]
fn relative_offset(offset: i64, base_offset: i64) -> Option<u32> {
    u32::try_from(offset - base_offset).ok()
}

/// The file's entries in order, made relative to `base_offset`. Those below it are left out.
fn rebased_entries(mut file: IndexFile, base_offset: i64) -> impl Iterator<Item = Result<u64>> {
    let positions = 0..file.header.entry_count;
    let mut rebase = move |position| -> Result<Option<u64>> {
        let hash = hash_of_entry(file.entry_at(position)?);
        let relative = relative_offset(file.offset_at(position)?, base_offset);
        Ok(relative.map(|relative| pack_entry(hash, relative)))
    };
    positions.filter_map(move |position| rebase(position).transpose())
}
