//! The blocks of an index file, and the tables in which the file keeps them.
//!
//! A *block* is a range of offsets that holds whole record batches. A file's blocks follow each
//! other, and together cover the file's offsets. The *block table* has a row for each block. Its rows
//! are in checksummed pages, and the *summary table* has a row for each of those pages.

use std::ops::Range;

use bytes::{Buf, BufMut};

pub(super) const ROWS_PER_PAGE: usize = 128;
pub(super) const ROW_BYTES: usize = 28;

/// A block starts where the one before it ends, or where its file starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) end: i64,
    pub(super) times: TimeSpan,
    /// The size of its batches as stored.
    pub(super) bytes: u32,
}

/// The least and the greatest timestamp of some records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TimeSpan {
    pub(super) least: i64,
    pub(super) greatest: i64,
}

impl TimeSpan {
    /// No record has a timestamp.
    pub(super) const EMPTY: Self = Self { least: i64::MAX, greatest: i64::MIN };
    /// The records may have any timestamps.
    pub(super) const UNKNOWN: Self = Self { least: i64::MIN, greatest: i64::MAX };

    #[inline]
    pub(super) fn add(&mut self, time: i64) {
        self.widen(Self { least: time, greatest: time });
    }

    #[inline]
    pub(super) fn widen(&mut self, other: Self) {
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.least.max(other.least) <= self.greatest.min(other.greatest)
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.least <= other.least && other.greatest <= self.greatest
    }
}

impl Block {
    /// Extends this block over the one that follows it.
    pub(super) fn absorb(&mut self, next: Self) {
        self.end = next.end;
        self.times.widen(next.times);
        self.bytes = self.bytes.saturating_add(next.bytes);
    }

    /// The rows of the summary table for these blocks.
    pub(super) fn summaries(blocks: &[Self]) -> Vec<Self> {
        let summary = |page: &[Self]| {
            let mut summary = page[0];
            page[1..].iter().for_each(|&block| summary.absorb(block));
            summary
        };
        blocks.chunks(ROWS_PER_PAGE).map(summary).collect()
    }

    pub(super) fn encode(self, out: &mut Vec<u8>) {
        out.put_i64(self.end);
        out.put_i64(self.times.least);
        out.put_i64(self.times.greatest);
        out.put_u32(self.bytes);
    }

    pub(super) fn decode(row: &[u8; ROW_BYTES]) -> Self {
        let mut row = &row[..];
        Self {
            end: row.get_i64(),
            times: TimeSpan { least: row.get_i64(), greatest: row.get_i64() },
            bytes: row.get_u32(),
        }
    }
}

/// Pairs consecutive blocks with their offsets. The first block starts at `start`.
pub(super) fn with_offsets(
    mut start: i64,
    blocks: &[Block],
) -> impl Iterator<Item = (Range<i64>, Block)> {
    blocks.iter().map(move |&block| (std::mem::replace(&mut start, block.end)..block.end, block))
}
