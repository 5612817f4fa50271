//! The checksummed pages that follow an index file's header, and where in the file each lies.
//!
//! A file has pages of entries, then the positions of those pages, then the pages of its block table
//! and of its summary table. Version 1 has only the entries, in pages of a fixed size.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::blocks::{ROW_BYTES, ROWS_PER_PAGE};
use super::entries::{ENTRIES_PER_PAGE, MAX_PAGE_BYTES};
use super::errors::{damaged, unreadable};
use super::header::{FileHeader, Layout};
use crate::error::{Error, Result};
use crate::system::read_at;

const CHECKSUM_BYTES: u64 = 8;
const POSITION_BYTES: u64 = 8;
const PLAIN_ENTRY_BYTES: u64 = 8;

/// Names a page. Each section numbers its pages from 0.
#[derive(Clone, Copy)]
pub(super) enum Page {
    Entries(u64),
    Blocks(u64),
    Summaries(u64),
}

/// Consecutive pages of rows that all have one size. Only the last page may have fewer rows.
#[derive(Clone, Copy)]
struct Section {
    /// The section's first byte, counted from the end of the header.
    start: u64,
    /// The number of its first page among all the file's pages.
    first_page: u64,
    rows: u64,
    rows_per_page: u64,
    row_bytes: u64,
}

/// Reads the pages of one open file.
pub(super) struct PageReader {
    pub(super) path: PathBuf,
    file: File,
    header_bytes: u64,
    salt: u64,
    /// If the entries are packed, the positions of their pages start at this byte.
    positions_start: Option<u64>,
    /// The sizes of rows in the section of entries apply only to version 1.
    sections: [Section; 3],
    buffer: Vec<u8>,
}

impl Section {
    fn page_count(self) -> u64 {
        self.rows.div_ceil(self.rows_per_page)
    }

    /// The byte at which this many of the rows end, with the checksums of their pages.
    fn end_of(self, rows: u64) -> u64 {
        let checksums = rows.div_ceil(self.rows_per_page) * CHECKSUM_BYTES;
        rows.saturating_mul(self.row_bytes).saturating_add(checksums).saturating_add(self.start)
    }

    fn bytes_of_page(self, number: u64) -> Range<u64> {
        let end_of = |pages: u64| self.end_of((pages * self.rows_per_page).min(self.rows));
        end_of(number)..end_of(number + 1)
    }
}

/// The sections of the entries, the block table and the summary table.
fn sections(header: &FileHeader) -> [Section; 3] {
    let entries = Section {
        start: 0,
        first_page: 0,
        rows: header.entry_count,
        rows_per_page: ENTRIES_PER_PAGE,
        row_bytes: PLAIN_ENTRY_BYTES,
    };
    let (entries_end, block_count) = match header.layout {
        Layout::Plain => (entries.end_of(entries.rows), 0),
        Layout::Packed { entry_bytes, block_count } => {
            (entry_bytes.saturating_add((entries.page_count() + 1) * POSITION_BYTES), block_count)
        }
    };
    let table_after = |before: Section, start, rows| Section {
        start,
        first_page: before.first_page + before.page_count(),
        rows,
        rows_per_page: ROWS_PER_PAGE as u64,
        row_bytes: ROW_BYTES as u64,
    };
    let blocks = table_after(entries, entries_end, block_count.into());
    [entries, blocks, table_after(blocks, blocks.end_of(blocks.rows), blocks.page_count())]
}

impl PageReader {
    /// Fails if the file does not have the size that its header implies.
    pub(super) fn new(
        path: PathBuf,
        file: File,
        header: &FileHeader,
        header_bytes: u64,
    ) -> Result<Self> {
        let sections @ [.., last] = sections(header);
        let file_bytes = file.metadata().map_err(unreadable(&path))?.len();
        if header_bytes.saturating_add(last.end_of(last.rows)) != file_bytes {
            return Err(damaged(&path, "it is not of the size that its header states"));
        }
        let positions_start = match header.layout {
            Layout::Plain => None,
            Layout::Packed { entry_bytes, .. } => Some(entry_bytes),
        };
        let salt = header.salt;
        Ok(Self { path, file, header_bytes, salt, positions_start, sections, buffer: Vec::new() })
    }

    /// Reads and checks a page, which the file must have. Returns it without its checksum.
    pub(super) fn read(&mut self, page: Page) -> Result<&[u8]> {
        let (number, bytes) = self.locate(page)?;
        self.buffer.resize((bytes.end - bytes.start) as usize, 0);
        read_at(&self.file, self.header_bytes + bytes.start, &mut self.buffer)
            .map_err(unreadable(&self.path))?;
        match self.buffer.split_last_chunk() {
            Some((contents, sum)) if *sum == checksum(contents, self.salt, number) => Ok(contents),
            _ => Err(self.damaged("a page fails its checksum")),
        }
    }

    /// Returns the page's number among all the file's pages, and its bytes with its checksum.
    pub(super) fn locate(&self, page: Page) -> Result<(u64, Range<u64>)> {
        let (section, number) = match page {
            Page::Entries(number) => (self.sections[0], number),
            Page::Blocks(number) => (self.sections[1], number),
            Page::Summaries(number) => (self.sections[2], number),
        };
        let (Page::Entries(_), Some(positions_start)) = (page, self.positions_start) else {
            return Ok((section.first_page + number, section.bytes_of_page(number)));
        };
        // The positions have no checksum, since a wrong one makes the page fail its own.
        let mut positions = [[0; POSITION_BYTES as usize]; 2];
        let at = self.header_bytes + positions_start + number * POSITION_BYTES;
        read_at(&self.file, at, positions.as_flattened_mut()).map_err(unreadable(&self.path))?;
        let [start, end] = positions.map(u64::from_be_bytes);
        if start > end
            || end > positions_start
            || end - start > MAX_PAGE_BYTES as u64 + CHECKSUM_BYTES
        {
            return Err(self.damaged("the position of a page is wrong"));
        }
        Ok((number, start..end))
    }

    /// Whether a build has written or checked the whole file, and nothing has modified it since.
    pub(super) fn is_marked_intact(&self) -> bool {
        let modified = self.file.metadata().and_then(|it| it.modified()).ok();
        let since_epoch = modified.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
        since_epoch.is_some_and(|it| it.subsec_micros() == mark_of(self.salt))
    }

    pub(super) fn mark_intact(&self) {
        mark_intact(&self.file, self.salt);
    }

    /// Makes the error for damage in this file, and removes the file's mark, so that the next build
    /// checks the file and replaces it.
    #[cold]
    pub(super) fn damaged(&self, cause: &str) -> Error {
        // This fails in a folder that the user may only read.
        let _ = self.file.set_modified(SystemTime::now());
        damaged(&self.path, cause)
    }
}

/// The salt and the page's number are part of the checksum, so a page in the wrong place fails.
pub(super) fn checksum(contents: &[u8], salt: u64, number: u64) -> [u8; 8] {
    xxh3_64_with_seed(contents, salt.wrapping_add(number)).to_be_bytes()
}

/// Spares later builds from reading the file to check it. The mark is in the microseconds of the
/// file's modification time, so whatever writes to the file removes it.
pub(super) fn mark_intact(file: &File, salt: u64) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let second_before = Duration::from_secs(now.as_secs().saturating_sub(1));
    let marked = second_before + Duration::from_micros(mark_of(salt).into());
    // A file system that cannot keep the mark only makes builds slower.
    let _ = file.set_modified(SystemTime::UNIX_EPOCH + marked);
}

/// The mark is never 0, which is what a file system with whole seconds gives.
fn mark_of(salt: u64) -> u32 {
    1 + (salt % 999_999) as u32
}
