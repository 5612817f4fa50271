//! Merging index files into one.
//!
//! The main inputs are consecutive files of a chain, whose offsets the new file covers. A mend adds
//! further inputs, which hold another replica's records at some of the same offsets.

use std::ops::Range;
use std::path::Path;

use super::blocks::{self, Block};
use super::entries::{entry, hash_of, location_of};
use super::file_writer::write_file;
use super::gaps::Gaps;
use super::header::{BatchTotals, FileHeader};
use super::index_file::IndexFile;
use super::open_files::OpenFiles;
use super::paths;
use crate::error::{ErrorKind, Result};
use crate::system::SortedMerge;

/// Some files of one directory.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub(super) directory: &'a Path,
    pub(super) files: &'a [FileHeader],
}

/// The header of a file that replaces these consecutive files, without the offsets below `start`.
/// The first file must end above `start`.
pub(super) fn merged_header(files: &[FileHeader], start: i64) -> FileHeader {
    let (first, last) = (&files[0], &files[files.len() - 1]);
    let start = first.offsets.start.max(start);
    let gaps = files.iter().map(|file| file.gaps.clone()?.starting_at(start));
    let mut batch_totals = first.batch_totals.part(first.offsets.end - start, &first.offsets);
    batch_totals.add(BatchTotals::of_files(&files[1..]));
    FileHeader {
        offsets: start..last.offsets.end,
        base_offset: first.base_offset.max(start),
        previous_batch: first.previous_batch.filter(|_| start == first.offsets.start),
        batch_totals,
        gaps: gaps.fold(None, Gaps::join),
        ..last.clone()
    }
}

/// Writes a file with this header into the directory of `main`. It gets the entries and the
/// timestamps that all the inputs have for its offsets. Blocks of under `block_bytes` are joined.
///
/// Returns `None` if an input is damaged, or if another build has replaced one. The next build then
/// repairs the first, and the other build's files serve as well as these.
pub(super) fn merge(
    header: FileHeader,
    main: Inputs<'_>,
    further: Option<Inputs<'_>>,
    block_bytes: u32,
    open_files: &OpenFiles,
) -> Result<Option<FileHeader>> {
    let _permit = open_files.acquire(main.files.len() + further.map_or(0, |it| it.files.len()) + 1);
    let mut files = Vec::new();
    for inputs in [main].into_iter().chain(further) {
        for expected in inputs.files {
            match IndexFile::open(&paths::file_path(inputs.directory, expected)) {
                Ok(Some(file)) if file.header == *expected => files.push(file),
                _ => return Ok(None),
            }
        }
    }
    match merge_open_files(header, main, files, block_bytes) {
        Err(error) if error.kind() == ErrorKind::Corrupt => Ok(None),
        result => result.map(Some),
    }
}

/// `files` starts with those of `main`.
fn merge_open_files(
    header: FileHeader,
    main: Inputs<'_>,
    mut files: Vec<IndexFile>,
    block_bytes: u32,
) -> Result<FileHeader> {
    let tables = files.iter_mut().map(IndexFile::all_blocks).collect::<Result<Vec<_>>>()?;
    let mut blocks: Vec<Block> = Vec::new();
    for &block in tables[..main.files.len()].iter().flatten() {
        match blocks.last_mut() {
            Some(last) if last.bytes < block_bytes => last.absorb(block),
            _ if block.end <= header.offsets.start => {}
            _ => blocks.push(block),
        }
    }

    let mut inputs = Vec::new();
    for (file, table) in files.into_iter().zip(tables) {
        let mut new_blocks = Vec::with_capacity(table.len());
        for (offsets, old) in blocks::with_offsets(file.header.offsets.start, &table) {
            let numbers = overlapping(&blocks, &header.offsets, offsets);
            for number in numbers.clone() {
                blocks[number as usize].times.widen(old.times);
            }
            new_blocks.push(numbers);
        }
        let rebase = if header.is_by_block {
            Rebase::Blocks(new_blocks)
        } else {
            Rebase::Records {
                shift: file.header.base_offset - header.base_offset,
                end: header.offsets.end - header.base_offset,
            }
        };
        inputs.push(RebasedEntries { file, rebase, position: 0, hash: 0, locations: 0..0 });
    }

    let mut last = None;
    let entries = SortedMerge::new(inputs)?.map(|item| item.map(|(entry, ())| entry));
    let distinct = entries.filter(|item| !matches!(item, Ok(it) if last.replace(*it) == Some(*it)));
    write_file(main.directory, header, &blocks, distinct)
}

/// The numbers of the blocks that overlap `offsets`. The blocks cover the offsets `all`.
fn overlapping(blocks: &[Block], all: &Range<i64>, offsets: Range<i64>) -> Range<u32> {
    let offsets = offsets.start.max(all.start)..offsets.end.min(all.end);
    let block_of = |offset| blocks.partition_point(|block| block.end <= offset) as u32;
    if offsets.is_empty() { 0..0 } else { block_of(offsets.start)..block_of(offsets.end - 1) + 1 }
}

/// How the locations in an input's entries become those of the new file.
enum Rebase {
    /// For each block of the input, the new file's blocks that overlap it.
    Blocks(Vec<Range<u32>>),
    /// `shift` is added to a location, and the result must lie in `0..end`.
    Records { shift: i64, end: i64 },
}

/// An input's entries with their new locations, in order, but for those that have none.
struct RebasedEntries {
    file: IndexFile,
    rebase: Rebase,
    /// The position of the input's next entry.
    position: u64,
    /// The hash of the current entry, and those of its new locations that have not been returned.
    hash: u32,
    locations: Range<u64>,
}

impl RebasedEntries {
    #[inline]
    fn read_entry(&mut self) -> Result<()> {
        let old = self.file.entry_at(self.position)?;
        self.position += 1;
        self.hash = hash_of(old);
        self.locations = match self.rebase {
            Rebase::Blocks(ref new_blocks) => match new_blocks.get(location_of(old) as usize) {
                Some(numbers) => numbers.start.into()..numbers.end.into(),
                None => return Err(self.file.pages.damaged("it names a block that it lacks")),
            },
            Rebase::Records { shift, end } => match shift.saturating_add(location_of(old).into()) {
                new if (0..end).contains(&new) => new as u64..new as u64 + 1,
                _ => 0..0,
            },
        };
        Ok(())
    }
}

impl Iterator for RebasedEntries {
    /// An entry is its own sort key, and has no value.
    type Item = Result<(u64, ())>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(location) = self.locations.next() {
                return Some(Ok((entry(self.hash, location as u32), ())));
            }
            if self.position == self.file.header.entry_count {
                return None;
            }
            if let Err(error) = self.read_entry() {
                return Some(Err(error));
            }
        }
    }
}
