//! Writing one index file. `pages` describes the parts of a file.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use super::blocks::{Block, ROWS_PER_PAGE};
use super::entries::{self, ENTRIES_PER_PAGE};
use super::errors::unwritable;
use super::header::{FileHeader, Layout, MAX_HEADER_BYTES};
use super::{pages, paths};
use crate::error::{Error, ErrorKind, Result};

const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// Writes a file of these blocks and ascending entries under a temporary name, and then renames it.
/// Returns `header` with its salt, its count of entries and its layout set.
///
/// Nothing is synced, since a file that a crash leaves half written fails its checksums, and is then
/// not used.
pub(super) fn write_file(
    directory: &Path,
    mut header: FileHeader,
    blocks: &[Block],
    mut entries: impl Iterator<Item = Result<u64>>,
) -> Result<FileHeader> {
    let failed = unwritable(directory);
    let layout = |entry_bytes| Layout::Packed { entry_bytes, block_count: blocks.len() as u32 };
    // `RandomState` is the source of randomness. What it hashes does not matter.
    header.salt = RandomState::new().hash_one(header.offsets.end);
    header.layout = layout(0);
    header.entry_count = 0;
    // The header is written again at the end, when the entries have been counted.
    let placeholder = header.encode();
    // The settings are the caller's description of what is indexed, and can be any length.
    if placeholder.len() > MAX_HEADER_BYTES {
        return Err(Error::new(ErrorKind::Config, "an index's settings may have 60 KiB at most"));
    }
    let draft = paths::create_draft(directory).map_err(&failed)?;
    let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, draft.as_file());
    out.write_all(&placeholder).map_err(&failed)?;

    let mut writer = PageWriter { out, salt: header.salt, pages: 0, bytes: 0, page: Vec::new() };
    let mut positions = Vec::from(0_u64.to_be_bytes());
    let mut of_page = Vec::new();
    loop {
        of_page.clear();
        for entry in entries.by_ref().take(ENTRIES_PER_PAGE as usize) {
            of_page.push(entry?);
        }
        if of_page.is_empty() {
            break;
        }
        writer.write_page(|page| entries::pack(&of_page, page)).map_err(&failed)?;
        positions.extend(writer.bytes.to_be_bytes());
        header.entry_count += of_page.len() as u64;
    }
    header.layout = layout(writer.bytes);
    writer.finish(&positions, blocks, &header).map_err(&failed)?;
    pages::mark_intact(draft.as_file(), header.salt);
    draft.persist(paths::file_path(directory, &header)).map_err(|error| failed(error.error))?;
    Ok(header)
}

struct PageWriter<'a> {
    out: BufWriter<&'a File>,
    salt: u64,
    /// How many pages have been written, and their size.
    pages: u64,
    bytes: u64,
    page: Vec<u8>,
}

impl PageWriter<'_> {
    fn write_page(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.page.clear();
        fill(&mut self.page);
        self.page.extend(pages::checksum(&self.page, self.salt, self.pages));
        self.pages += 1;
        self.bytes += self.page.len() as u64;
        self.out.write_all(&self.page)
    }

    /// Writes all that follows the entries, and then the final header.
    fn finish(mut self, positions: &[u8], blocks: &[Block], header: &FileHeader) -> io::Result<()> {
        self.out.write_all(positions)?;
        let summaries = Block::summaries(blocks);
        for rows in blocks.chunks(ROWS_PER_PAGE).chain(summaries.chunks(ROWS_PER_PAGE)) {
            self.write_page(|page| rows.iter().for_each(|row| row.encode(page)))?;
        }
        self.out.rewind()?;
        self.out.write_all(&header.encode())?;
        self.out.flush()
    }
}
