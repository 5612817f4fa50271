//! Reading one index file: finding a hash among its sorted entries, and a time among its blocks.
//!
//! `entries` and `blocks` say what those are. An entry's *position* is its index among all entries
//! of the file. A file's contents never change once it has been written.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use super::blocks::{self, Block, ROWS_PER_PAGE, TimeSpan};
use super::entries::{self, ENTRIES_PER_PAGE, entry};
use super::errors::{damaged, unreadable};
use super::header::{FileHeader, Layout, PREAMBLE_BYTES};
use super::pages::{Page, PageReader};
use crate::error::Result;
use crate::system::read_at;

/// Hashes are spread evenly, so a search starts by interpolation: it guesses the page from the
/// hash's value. A term with very many entries defeats that, so after this many steps the search
/// bisects instead.
const INTERPOLATION_STEPS: u32 = 4;

/// An open index file. It keeps the last page of entries and the last page of blocks in memory.
pub(super) struct IndexFile {
    pub(super) header: FileHeader,
    pub(super) pages: PageReader,
    /// The number of the page whose entries are in `entries`, if any.
    entry_page: Option<u64>,
    entries: Vec<u64>,
    /// The number of the page whose rows are in `blocks`, if any.
    block_page: Option<u64>,
    blocks: Vec<Block>,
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
        let mut bytes = vec![0; FileHeader::size(preamble).map_err(|cause| damaged(path, &cause))?];
        read_at(&file, 0, &mut bytes).map_err(unreadable(path))?;
        let header =
            FileHeader::decode(&bytes).ok_or_else(|| damaged(path, "its header is damaged"))?;
        Ok(Some(Self {
            pages: PageReader::new(path.into(), file, &header, bytes.len() as u64)?,
            header,
            entry_page: None,
            entries: Vec::new(),
            block_page: None,
            blocks: Vec::new(),
        }))
    }

    /// Checks every page, unless a build has written or checked the file since it was last modified.
    pub(super) fn verify(&mut self) -> Result<()> {
        if !self.pages.is_marked_intact() {
            for number in 0..self.page_count() {
                self.entries_of_page(number)?;
            }
            self.all_blocks()?;
            self.summaries()?;
            self.pages.mark_intact();
        }
        Ok(())
    }

    /// Returns the positions of the entries with this hash. The search starts at the position
    /// `from`, so the caller must know that all entries before it have lower hashes.
    pub(super) fn find(&mut self, hash: u32, from: u64) -> Result<Range<u64>> {
        let start = self.lower_bound(entry(hash, 0), from)?;
        let end = match hash.checked_add(1) {
            Some(next) => self.lower_bound(entry(next, 0), start)?,
            None => self.header.entry_count,
        };
        Ok(start..end)
    }

    /// Whether the file has this entry. The search starts at the position `from`, which is moved to
    /// where a search for a greater entry can start.
    pub(super) fn has_entry(&mut self, entry: u64, from: &mut u64) -> Result<bool> {
        *from = self.lower_bound(entry, *from)?;
        Ok(*from < self.header.entry_count && self.entry_at(*from)? == entry)
    }

    #[inline]
    pub(super) fn entry_at(&mut self, position: u64) -> Result<u64> {
        let entries = self.entries_of_page(position / ENTRIES_PER_PAGE)?;
        Ok(entries[(position % ENTRIES_PER_PAGE) as usize])
    }

    /// The offsets that an entry's location stands for: those of one record, or of one block.
    pub(super) fn offsets_at(&mut self, location: u32) -> Result<Range<i64>> {
        let Range { start, end } = self.header.offsets;
        let offsets = if !self.header.is_by_block {
            let offset = self.header.base_offset.saturating_add(location.into());
            offset..offset.saturating_add(1)
        } else if location < self.header.block_count() {
            self.start_of_block(location.into())?..self.block(location.into())?.end
        } else {
            end..end
        };
        if offsets.is_empty() || offsets.start < start || offsets.end > end {
            return Err(self.pages.damaged("it names an offset that it does not cover"));
        }
        Ok(offsets)
    }

    /// The ranges of offsets that may have a record with one of these timestamps, ascending.
    pub(super) fn offsets_with_times(&mut self, times: TimeSpan) -> Result<Vec<Range<i64>>> {
        let mut found: Vec<Range<i64>> = Vec::new();
        let mut add = |offsets: Range<i64>| match found.last_mut() {
            Some(last) if last.end == offsets.start => last.end = offsets.end,
            _ => found.push(offsets),
        };
        let summaries = self.summaries()?;
        for ((offsets, summary), page) in
            blocks::with_offsets(self.header.offsets.start, &summaries).zip(0..)
        {
            if !times.overlaps(summary.times) {
                continue;
            }
            if times.contains(summary.times) {
                add(offsets);
                continue;
            }
            for (offsets, block) in blocks::with_offsets(offsets.start, self.blocks_of_page(page)?)
            {
                if times.overlaps(block.times) {
                    add(offsets);
                }
            }
        }
        Ok(found)
    }

    pub(super) fn all_blocks(&mut self) -> Result<Vec<Block>> {
        let mut all = Vec::new();
        for number in 0..self.block_page_count() {
            all.extend(self.blocks_of_page(number)?);
        }
        self.check_order(all)
    }

    fn summaries(&mut self) -> Result<Vec<Block>> {
        let mut all = Vec::new();
        for number in 0..self.block_page_count().div_ceil(ROWS_PER_PAGE as u64) {
            all.extend(self.read_rows(Page::Summaries(number))?);
        }
        self.check_order(all)
    }

    /// Checks that the rows of a whole table divide the file's offsets among them.
    fn check_order(&self, rows: Vec<Block>) -> Result<Vec<Block>> {
        let Range { start, end } = self.header.offsets;
        let ascend = blocks::with_offsets(start, &rows).all(|(offsets, _)| !offsets.is_empty());
        if ascend && rows.last().map_or(start, |last| last.end) == end {
            Ok(rows)
        } else {
            Err(self.pages.damaged("its blocks are out of order"))
        }
    }

    fn start_of_block(&mut self, number: u64) -> Result<i64> {
        match number.checked_sub(1) {
            Some(before) => Ok(self.block(before)?.end),
            None => Ok(self.header.offsets.start),
        }
    }

    fn block(&mut self, number: u64) -> Result<Block> {
        let blocks = self.blocks_of_page(number / ROWS_PER_PAGE as u64)?;
        Ok(blocks[number as usize % ROWS_PER_PAGE])
    }

    fn block_page_count(&self) -> u64 {
        u64::from(self.header.block_count()).div_ceil(ROWS_PER_PAGE as u64)
    }

    fn blocks_of_page(&mut self, number: u64) -> Result<&[Block]> {
        if self.block_page != Some(number) {
            self.blocks = self.read_rows(Page::Blocks(number))?;
            self.block_page = Some(number);
        }
        Ok(&self.blocks)
    }

    /// A file of version 1 is one block, whose timestamps are unknown.
    fn read_rows(&mut self, page: Page) -> Result<Vec<Block>> {
        Ok(if self.header.layout == Layout::Plain {
            vec![Block { end: self.header.offsets.end, times: TimeSpan::UNKNOWN, bytes: u32::MAX }]
        } else {
            self.pages.read(page)?.as_chunks().0.iter().map(Block::decode).collect()
        })
    }

    /// The position of the first entry from the position `from` on that is at least `target`.
    fn lower_bound(&mut self, target: u64, from: u64) -> Result<u64> {
        // The answer is in one of `pages`, or is the first entry after them. The entries of those
        // pages lie between the ends of `values`.
        let mut pages = from / ENTRIES_PER_PAGE..self.page_count();
        let mut values = 0..u64::MAX;
        // If the first of the pages is in memory, trying it costs no read.
        let mut first_try = self.entry_page.filter(|&number| number == pages.start);
        let mut step = 0;
        while !pages.is_empty() {
            let fraction = if step < INTERPOLATION_STEPS {
                target.saturating_sub(values.start) as f64
                    / values.end.abs_diff(values.start) as f64
            } else {
                0.5
            };
            let width = pages.end - pages.start;
            let estimate = pages.start + ((fraction * width as f64) as u64).min(width - 1);
            let number = first_try.take().unwrap_or(estimate);
            let entries = self.entries_of_page(number)?;
            let lower = entries.partition_point(|&entry| entry < target);
            if lower == 0 {
                pages.end = number;
                values.end = entries[0];
            } else if lower == entries.len() {
                pages.start = number + 1;
                values.start = entries[lower - 1];
            } else {
                return Ok((number * ENTRIES_PER_PAGE + lower as u64).max(from));
            }
            step += 1;
        }
        Ok((pages.start * ENTRIES_PER_PAGE).max(from).min(self.header.entry_count))
    }

    fn page_count(&self) -> u64 {
        self.header.entry_count.div_ceil(ENTRIES_PER_PAGE)
    }

    /// The entries of one page, which is read unless it is in memory.
    #[inline]
    fn entries_of_page(&mut self, number: u64) -> Result<&[u64]> {
        if self.entry_page != Some(number) {
            self.read_entries(number)?;
        }
        Ok(&self.entries)
    }

    fn read_entries(&mut self, number: u64) -> Result<()> {
        let count = ENTRIES_PER_PAGE.min(self.header.entry_count - number * ENTRIES_PER_PAGE);
        self.entry_page = None;
        self.entries.clear();
        let page = self.pages.read(Page::Entries(number))?;
        if self.header.layout == Layout::Plain {
            self.entries.extend(page.as_chunks().0.iter().map(|&it| u64::from_be_bytes(it)));
        } else if entries::unpack(page, count as usize, &mut self.entries).is_none() {
            return Err(self.pages.damaged("a page of entries is malformed"));
        }
        self.entry_page = Some(number);
        Ok(())
    }
}
