//! One index file: a header, then sorted entries in blocks that each end with a checksum.
//!
//! An entry says that the record at some offset has a term (such as a key) with some hash. It is a
//! `u64`: the hash in the upper 32 bits, and the offset less the file's base offset in the lower.
//! So one term's entries lie together, in the order of their offsets. An entry's *position* is its
//! index among all entries of the file.
//!
//! A file never changes once it has been written.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::errors::{damaged, unreadable, unwritable};
use super::header::{FileHeader, MAX_HEADER_BYTES, PREAMBLE_BYTES};
use super::paths;
use crate::error::{Error, ErrorKind, Result};
use crate::system::read_at;

/// With its checksum, a full block has 4 KiB.
pub(super) const ENTRIES_PER_BLOCK: u64 = 511;
const ENTRY_BYTES: u64 = 8;

/// Hashes are spread evenly, so a search starts by interpolation: it guesses the block from the
/// hash's value. A term with very many entries defeats that, so after this many steps the search
/// bisects instead.
const INTERPOLATION_STEPS: u32 = 4;

const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// An open index file. It keeps the block that was read last in memory.
pub(super) struct IndexFile {
    pub(super) header: FileHeader,
    pub(super) path: PathBuf,
    file: File,
    header_bytes: u64,
    /// The number of the block whose entries are in `block`, if any.
    block_number: Option<u64>,
    block: Vec<u8>,
}

#[inline]
pub(super) fn pack_entry(hash: u32, relative_offset: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(relative_offset)
}

#[inline]
pub(super) fn hash_of_entry(entry: u64) -> u32 {
    (entry >> 32) as u32
}

/// The size of the blocks that hold this many entries, with their checksums.
pub(super) fn body_bytes(entries: u64) -> u64 {
    entries.saturating_add(entries.div_ceil(ENTRIES_PER_BLOCK)).saturating_mul(ENTRY_BYTES)
}

impl IndexFile {
    /// Opens a file and checks its header and its size. Returns `None` if the file is gone, as when
    /// a build has just merged it into another.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let file = match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(unreadable(path))?,
        };
        let mut preamble = [0; PREAMBLE_BYTES];
        read_at(&file, 0, &mut preamble).map_err(unreadable(path))?;
        let mut buffer =
            vec![0; FileHeader::size(preamble).map_err(|cause| damaged(path, &cause))?];
        read_at(&file, 0, &mut buffer).map_err(unreadable(path))?;
        let header =
            FileHeader::decode(&buffer).ok_or_else(|| damaged(path, "its header is damaged"))?;
        let header_bytes = buffer.len() as u64;
        let file_bytes = file.metadata().map_err(unreadable(path))?.len();
        if header_bytes.saturating_add(body_bytes(header.entry_count)) != file_bytes {
            return Err(damaged(path, "it is not of the size that its header states"));
        }
        let path = path.into();
        Ok(Some(Self { header, path, file, header_bytes, block_number: None, block: buffer }))
    }

    /// Writes a file of these ascending entries under a temporary name, and then renames it.
    /// Returns `header` with its salt (the random seed of the blocks' checksums) and its count of
    /// entries set.
    ///
    /// Nothing is synced, since a file that a crash leaves half written fails its checksums, and is
    /// then not used.
    pub(super) fn write(
        directory: &Path,
        mut header: FileHeader,
        entries: impl Iterator<Item = Result<u64>>,
    ) -> Result<FileHeader> {
        let failed = unwritable(directory);
        // `RandomState` is the source of randomness. What it hashes does not matter.
        header.salt = RandomState::new().hash_one(header.offsets.end);
        // The header is written again at the end, when the entries have been counted.
        let placeholder = header.encode();
        // The settings are the caller's description of what is indexed, and can be any length.
        if placeholder.len() > MAX_HEADER_BYTES {
            let message = "an index's settings may have 60 KiB at most";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let draft = paths::create_draft(directory).map_err(&failed)?;
        let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, draft.as_file());
        out.write_all(&placeholder).map_err(&failed)?;

        let mut entries = entries.peekable();
        let mut block = Vec::new();
        header.entry_count = 0;
        while entries.peek().is_some() {
            block.clear();
            for entry in entries.by_ref().take(ENTRIES_PER_BLOCK as usize) {
                block.extend(entry?.to_be_bytes());
            }
            let block_number = header.entry_count / ENTRIES_PER_BLOCK;
            out.write_all(&block).map_err(&failed)?;
            out.write_all(&block_checksum(&block, header.salt, block_number)).map_err(&failed)?;
            header.entry_count += block.len() as u64 / ENTRY_BYTES;
        }
        out.rewind().map_err(&failed)?;
        out.write_all(&header.encode()).map_err(&failed)?;
        out.flush().map_err(&failed)?;
        drop(out);
        draft.persist(paths::file_path(directory, &header)).map_err(|error| failed(error.error))?;
        Ok(header)
    }

    /// Returns the positions of the entries with this hash. The search starts at the position
    /// `from`, so the caller must know that all entries before it have lower hashes.
    pub(super) fn find(&mut self, hash: u32, from: u64) -> Result<Range<u64>> {
        let start = self.lower_bound(pack_entry(hash, 0), from)?;
        let end = match hash.checked_add(1) {
            Some(next) => self.lower_bound(pack_entry(next, 0), start)?,
            None => self.header.entry_count,
        };
        Ok(start..end)
    }

    /// The absolute offset in the entry at this position.
    pub(super) fn offset_at(&mut self, position: u64) -> Result<i64> {
        let relative_offset = self.entry_at(position)? as u32;
        let offset = self.header.base_offset.saturating_add(relative_offset.into());
        if !self.header.offsets.contains(&offset) {
            return Err(damaged(&self.path, "it names an offset that it does not cover"));
        }
        Ok(offset)
    }

    #[inline]
    pub(super) fn entry_at(&mut self, position: u64) -> Result<u64> {
        let entries = self.block_entries(position / ENTRIES_PER_BLOCK)?;
        Ok(u64::from_be_bytes(entries[(position % ENTRIES_PER_BLOCK) as usize]))
    }

    /// Reads every block, and fails if one does not match its checksum.
    pub(super) fn verify(&mut self) -> Result<()> {
        for number in 0..self.block_count() {
            self.block_entries(number)?;
        }
        Ok(())
    }

    /// The position of the first entry from the position `from` on that is at least `target`.
    fn lower_bound(&mut self, target: u64, from: u64) -> Result<u64> {
        // The answer is in one of `blocks`, or is the first entry after them. The entries of those
        // blocks lie between the ends of `values`.
        let mut blocks = from / ENTRIES_PER_BLOCK..self.block_count();
        let mut values = 0..u64::MAX;
        // If the first of the blocks is in memory, trying it costs no read.
        let mut first_try = self.block_number.filter(|&number| number == blocks.start);
        let mut step = 0;
        while !blocks.is_empty() {
            let fraction = if step < INTERPOLATION_STEPS {
                target.saturating_sub(values.start) as f64
                    / values.end.abs_diff(values.start) as f64
            } else {
                0.5
            };
            let width = blocks.end - blocks.start;
            let estimate = blocks.start + ((fraction * width as f64) as u64).min(width - 1);
            let number = first_try.take().unwrap_or(estimate);
            let entries = self.block_entries(number)?;
            let lower = entries.partition_point(|entry| u64::from_be_bytes(*entry) < target);
            if lower == 0 {
                blocks.end = number;
                values.end = u64::from_be_bytes(entries[0]);
            } else if lower == entries.len() {
                blocks.start = number + 1;
                values.start = u64::from_be_bytes(entries[lower - 1]);
            } else {
                return Ok((number * ENTRIES_PER_BLOCK + lower as u64).max(from));
            }
            step += 1;
        }
        Ok((blocks.start * ENTRIES_PER_BLOCK).max(from).min(self.header.entry_count))
    }

    fn block_count(&self) -> u64 {
        self.header.entry_count.div_ceil(ENTRIES_PER_BLOCK)
    }

    /// The big-endian entries of one block, which is read unless it is in memory.
    #[inline]
    fn block_entries(&mut self, number: u64) -> Result<&[[u8; 8]]> {
        if self.block_number != Some(number) {
            self.read_block(number)?;
        }
        Ok(self.block.as_chunks().0)
    }

    fn read_block(&mut self, number: u64) -> Result<()> {
        let first = number * ENTRIES_PER_BLOCK;
        let size = (ENTRIES_PER_BLOCK.min(self.header.entry_count - first) * ENTRY_BYTES) as usize;
        self.block_number = None;
        self.block.resize(size + size_of::<u64>(), 0);
        let start_byte = self.header_bytes + body_bytes(first);
        read_at(&self.file, start_byte, &mut self.block).map_err(unreadable(&self.path))?;
        if self.block[size..] != block_checksum(&self.block[..size], self.header.salt, number) {
            return Err(damaged(&self.path, "a block fails its checksum"));
        }
        self.block.truncate(size);
        self.block_number = Some(number);
        Ok(())
    }
}

/// The salt and the block's number are part of the checksum, so a block in the wrong place fails.
pub(super) fn block_checksum(entries: &[u8], salt: u64, number: u64) -> [u8; 8] {
    xxh3_64_with_seed(entries, salt.wrapping_add(number)).to_be_bytes()
}
