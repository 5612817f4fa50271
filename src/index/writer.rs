//! Brings one index of one partition up to date during a build.
//!
//! It keeps the files that still hold, has them mended if another replica is being read, adds files
//! for the new offsets, and deletes what is no longer needed.

use std::iter;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::chain_writer::ChainWriter;
use super::file_chain::{ChainSource, FileChain};
use super::file_writer::write_file;
use super::gaps::ReplicaId;
use super::header::FileHeader;
use super::index_file::IndexFile;
use super::indexer::Terms;
use super::mend::Mend;
use super::open_files::OpenFiles;
use super::paths;
use super::term_collector::ChunkTerms;
use crate::bounds::Bounds;
use crate::engine::skip_index::CheckResult;
use crate::error::{Error, Result};

/// The first file is rewritten once retention has deleted more than `1 / REWRITE_RATIO` of its
/// offsets.
const REWRITE_RATIO: i64 = 8;

pub(super) struct IndexWriter {
    main: ChainWriter,
    mend: Option<Mend>,
    /// The files that the build found. Those that are not in the chain when it ends are deleted.
    found_paths: Vec<PathBuf>,
}

impl IndexWriter {
    /// Opens the index that has these files. A file that may have been modified is checked, so that
    /// its offsets are indexed again if it is damaged. The reasons for dropping files are added to
    /// `faults`.
    pub(super) fn open(
        source: &ChainSource<'_>,
        is_by_block: bool,
        block_bytes: u32,
        open_files: Arc<OpenFiles>,
        faults: &mut Vec<Error>,
    ) -> Self {
        let (mut chain, _) = source.read(faults, IndexFile::verify);
        if chain.files.iter().any(|file| file.is_by_block != is_by_block) {
            chain.files.clear();
        }
        let header = FileHeader { is_by_block, ..FileHeader::empty(source.identity.clone()) };
        Self {
            main: ChainWriter::new(source.directory.into(), chain, header, block_bytes, open_files),
            mend: None,
            found_paths: source.paths.iter().map(|file| file.path.clone()).collect(),
        }
    }

    pub(super) fn chain(&self) -> &FileChain {
        &self.main.chain
    }

    /// Keeps the existing files if they were made from this log and reach down to its start, and
    /// otherwise starts afresh. `check_result` says whether the log still has the last batch that
    /// the files cover. Returns the ranges of offsets to read, of which the last has no end.
    pub(super) fn resume(
        &mut self,
        bounds: Bounds,
        check_result: CheckResult,
        faults: &mut Vec<Error>,
    ) -> Vec<Range<i64>> {
        let chain = &mut self.main.chain;
        let is_usable = chain.is_usable(bounds, check_result).unwrap_or_else(|fault| {
            faults.push(fault);
            false
        });
        if is_usable && chain.offsets().is_some_and(|it| it.start <= bounds.start) {
            // `true_start` is below `start` if a log directory lacks records in remote storage.
            chain.files.retain(|file| file.offsets.end > bounds.true_start);
        } else {
            // These would hide the new files until the build ends, since they cover more.
            for file in std::mem::take(&mut chain.files) {
                faults.extend(paths::remove_file(&self.main.path_of(&file)).err());
            }
        }
        self.main.true_start = bounds.true_start;
        self.main.begin_next_file(bounds.start);
        self.mend = Mend::begin(&self.main, bounds).unwrap_or_else(|fault| {
            faults.push(fault);
            None
        });
        let new_offsets = self.main.next_header.offsets.start..i64::MAX;
        self.mend.iter().map(|mend| mend.offsets.clone()).chain([new_offsets]).collect()
    }

    /// Buffers `terms`, which are this index's part of `chunk`, the result of one read. `replica` is
    /// the one from which all offsets so far have been read, if that is certain.
    pub(super) fn push(
        &mut self,
        chunk: &ChunkTerms,
        terms: &Terms,
        replica: Option<ReplicaId>,
    ) -> Result<()> {
        if let Some(mend) = &mut self.mend {
            mend.writer.push(chunk, terms, replica)?;
            // The mend must end before a merge can join its files with new ones.
            if chunk.offsets.end >= mend.offsets.end {
                self.finish_mend(replica)?;
            }
        }
        self.main.push(chunk, terms, replica)
    }

    /// Writes what is buffered to files.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.mend.iter_mut().try_for_each(|mend| mend.writer.flush())?;
        self.main.flush()
    }

    /// Ends the build: flushes, merges, and deletes the files that are not in the chain. `replica`
    /// is the one from which all offsets have been read, if that is certain.
    pub(super) fn finish(&mut self, replica: Option<ReplicaId>) -> Result<()> {
        self.finish_mend(replica)?;
        let main = &mut self.main;
        main.flush()?;
        main.merge_newest()?;
        if let Some(Range { start, end }) = main.chain.files.first().map(|it| it.offsets.clone())
            && main.true_start - start > (end - start) / REWRITE_RATIO
        {
            // Merging the first file alone drops its deleted offsets.
            main.merge(0..1)?;
        }

        let mut found_paths = std::mem::take(&mut self.found_paths);
        if self.main.chain.files.is_empty() {
            let empty_file = self.write_empty_file()?;
            found_paths.retain(|path| *path != empty_file);
        }
        self.main.remove_unused(found_paths)
    }

    /// The size of the chain's files, in bytes.
    pub(super) fn file_bytes(&self) -> u64 {
        let metadata = |file| self.main.path_of(file).metadata().ok();
        self.main.chain.files.iter().filter_map(metadata).map(|it| it.len()).sum()
    }

    fn finish_mend(&mut self, replica: Option<ReplicaId>) -> Result<()> {
        let mend = self.mend.take().filter(|_| replica.is_some());
        mend.map_or(Ok(()), |mend| mend.finish(&mut self.main))
    }

    /// An empty file records that an empty partition has this index, and with which settings.
    fn write_empty_file(&self) -> Result<PathBuf> {
        let header = &self.main.next_header;
        let path = self.main.path_of(header);
        if !matches!(IndexFile::open(&path), Ok(Some(old)) if old.header.identity == header.identity)
        {
            write_file(&self.main.directory, header.clone(), &[], iter::empty())?;
        }
        Ok(path)
    }
}
