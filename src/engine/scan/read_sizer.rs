//! Choosing the sizes of reads. A Fetch has a limit in bytes but no end offset, so offsets are
//! converted to bytes at the rate that the partition's earlier chunks have shown.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. The *width* of a
//! window is its number of offsets. A chunk's *output* is the matches that are kept from it. Names
//! with `bytes` measure batches as they are fetched, and names with `memory` measure outputs. Both
//! are in bytes.

use std::ops::Range;

use crate::engine::job::ChunkInfo;
use crate::limits::{DEEP_FETCH_BYTES, FETCH_BYTES, KIB, LARGE_FETCH_BYTES};

/// The bytes that one offset is assumed to take before any chunk has been seen.
const GUESSED_OFFSET_BYTES: usize = 256;
/// The size that a batch is assumed to have before any chunk has been seen.
const GUESSED_BATCH_BYTES: usize = 8 * KIB;

/// The smallest read. A smaller one would be no cheaper.
const MIN_READ_BYTES: usize = 4 * KIB;

/// A window is at most this many times as wide as the decaying sum of the offsets covered so far.
const MAX_GROWTH: f64 = 32.0;
/// A window may be this wide regardless of [`MAX_GROWTH`].
const SAFE_WIDTH: f64 = 16_384.0;

/// Estimates, for one partition, the bytes read and the memory of matches per offset.
///
/// The estimates are ratios of sums that are halved with each new chunk. Where compaction has left
/// a *gap* of offsets without records, each empty window lowers the estimate of bytes per offset,
/// so the next window is wider. A window that reaches past the gap holds more than its read can
/// return, and the estimate rises again. So crossing a gap takes a number of reads that is
/// logarithmic in its width. Outside a gap, a chunk that covers less than half of its window shows
/// that the records are larger than estimated, and the old sums are discarded.
#[derive(Debug, Default)]
pub(super) struct ReadSizer {
    /// The decaying sum of the offsets that chunks covered.
    offsets_sum: f64,
    /// The decaying sum of the sizes of the batches in those offsets.
    bytes_sum: f64,
    /// The decaying sum of the memory that the chunks' outputs took.
    memory_sum: f64,
    /// The batch size to allow for: the last chunk's largest batch, or half the previous value if
    /// that is more. It is at most [`LARGE_FETCH_BYTES`].
    batch_bytes: usize,
    /// A lower bound on the next read's size. It rises while reads return no complete batch.
    min_bytes: usize,
    /// Whether the last window that was fully covered held no batch.
    is_in_gap: bool,
}

/// The sizes of a read in bytes, as [`Read`](crate::engine::Read) defines them.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReadSize {
    pub(super) expected_bytes: usize,
    pub(super) expected_memory: usize,
    pub(super) max_bytes: usize,
}

impl ReadSizer {
    /// Whether any chunk has covered an offset, so that the estimates are more than guesses.
    pub(super) fn has_samples(&self) -> bool {
        self.offsets_sum > 0.0
    }

    /// Whether the estimates rest on enough bytes, about eight batches, to plan several reads of
    /// the partition at once.
    pub(super) fn is_reliable(&self) -> bool {
        self.bytes_sum >= 8.0 * self.batch_bytes.max(MIN_READ_BYTES) as f64
    }

    /// Updates the estimates from a read of `window` whose output took `output_memory` bytes.
    pub(super) fn learn(&mut self, window: &Range<i64>, info: &ChunkInfo, output_memory: usize) {
        if info.covered.is_empty() {
            self.min_bytes = self.min_bytes.max(info.largest_batch.min(LARGE_FETCH_BYTES));
            return;
        }
        let covered = info.covered.end - info.covered.start;
        let uncovered = window.end - info.covered.end;
        if uncovered == 0 {
            self.is_in_gap = info.bytes == 0;
        }
        let decay = if uncovered > covered && !self.is_in_gap { 0.0 } else { 0.5 };
        self.offsets_sum = self.offsets_sum * decay + covered as f64;
        self.bytes_sum = self.bytes_sum * decay + info.bytes as f64;
        self.memory_sum = self.memory_sum * decay + output_memory as f64;
        self.batch_bytes = info.largest_batch.max(self.batch_bytes / 2).min(LARGE_FETCH_BYTES);
        self.min_bytes = 0;
    }

    /// Quadruples the least size of the next read, up to [`LARGE_FETCH_BYTES`], after one that
    /// returned nothing, perhaps because its first batch exceeded its limit.
    pub(super) fn handle_empty_reply(&mut self) {
        let guess = self.min_bytes.max(self.batch_bytes).max(GUESSED_BATCH_BYTES);
        self.min_bytes = (4 * guess).min(LARGE_FETCH_BYTES);
    }

    /// Makes the next read large enough for a batch of this many bytes, up to
    /// [`LARGE_FETCH_BYTES`].
    pub(super) fn expect_batch(&mut self, bytes: usize) {
        self.min_bytes = self.min_bytes.max(bytes.min(LARGE_FETCH_BYTES));
    }

    /// The most that one read may ask for, once `bytes_scanned` bytes of the partition have been
    /// read. The query's `fetch_size` overrides it. Otherwise the limit grows in a long scan, to a
    /// quarter of what has been read. Each read wastes part of a batch, so the limit also makes
    /// room for 16 batches. Both increases are capped.
    pub(super) fn max_read_bytes(&self, fetch_size: Option<usize>, bytes_scanned: usize) -> usize {
        let usual = (bytes_scanned / 4).clamp(FETCH_BYTES, DEEP_FETCH_BYTES);
        fetch_size.unwrap_or((16 * self.batch_bytes).clamp(usual, LARGE_FETCH_BYTES))
    }

    /// The widest window that is likely to fit in a read of `read_bytes`, and whose output is
    /// likely to fit in `max_memory`.
    pub(super) fn width(&self, read_bytes: usize, max_memory: usize) -> i64 {
        if !self.has_samples() {
            // If every record matches, one compressed byte may take several bytes of memory.
            return (read_bytes.min(max_memory / 2) / GUESSED_OFFSET_BYTES).max(1) as i64;
        }
        // The margin may take at most half of the read.
        let usable_bytes =
            read_bytes.saturating_sub(self.margin(read_bytes)).max(read_bytes.div_ceil(2));
        let scale =
            (usable_bytes as f64 / self.bytes_sum).min(max_memory.max(1) as f64 / self.memory_sum);
        (self.offsets_sum * scale).min((self.offsets_sum * MAX_GROWTH).max(SAFE_WIDTH)).max(1.0)
            as i64
    }

    /// The bytes that `width` offsets are likely to hold.
    pub(super) fn bytes(&self, width: i64) -> usize {
        if self.has_samples() {
            (self.bytes_sum * width as f64 / self.offsets_sum) as usize
        } else {
            (width as usize).saturating_mul(GUESSED_OFFSET_BYTES)
        }
    }

    /// The size of a read of `width` offsets. It exceeds `max_read_bytes` only to make room for one
    /// batch, whose size may be a guess after an empty reply.
    pub(super) fn size(&self, width: i64, max_read_bytes: usize) -> ReadSize {
        let bytes = self.bytes(width);
        let least = self.min_bytes.max(self.batch_bytes);
        let max_bytes = bytes
            .saturating_add(self.margin(bytes))
            .max(MIN_READ_BYTES)
            .min(max_read_bytes)
            .max(least);
        let expected_memory =
            (self.memory_sum * bytes.min(max_bytes) as f64 / self.bytes_sum.max(1.0)) as usize;
        ReadSize { expected_bytes: max_bytes, expected_memory, max_bytes }
    }

    /// Removes the margin from `size`, for a read that starts at a batch boundary and may end
    /// anywhere. In a read of one or two batches, the margin would be most of the bytes. The
    /// estimate is instead rounded up to whole batches, plus about 3%.
    pub(super) fn without_margin(&self, width: i64, size: ReadSize) -> ReadSize {
        let whole_batches = self.bytes(width).max(1).checked_next_multiple_of(self.batch_bytes);
        let max_bytes = whole_batches.map_or(size.max_bytes, |bytes| {
            (bytes + bytes / 32).max(self.min_bytes).max(MIN_READ_BYTES).min(size.max_bytes)
        });
        ReadSize { expected_bytes: max_bytes, max_bytes, ..size }
    }

    /// The size of a read that is known to need `bytes`. It is larger only if recent reads have
    /// returned no complete batch, or [a larger batch is expected](Self::expect_batch).
    pub(super) fn exactly(&self, bytes: usize) -> ReadSize {
        let max_bytes = bytes.max(self.min_bytes);
        ReadSize { expected_bytes: max_bytes, expected_memory: 0, max_bytes }
    }

    /// Whether `width` extra offsets would add little to a read of this size: at most a quarter, or
    /// two batches.
    pub(super) fn is_negligible(&self, width: i64, size: ReadSize) -> bool {
        self.bytes(width) <= (size.max_bytes / 4).max(2 * self.batch_bytes)
    }

    /// Whether the margin is at most a sixteenth of a read of this size.
    pub(super) fn has_small_margin(&self, size: ReadSize) -> bool {
        self.margin(size.max_bytes) <= size.max_bytes / 16
    }

    /// The extra bytes to ask for: about 1.5% in case records are larger than estimated, and room
    /// for the two batches that cross the window's two ends.
    fn margin(&self, bytes: usize) -> usize {
        if self.has_samples() { bytes / 64 + 2 * self.batch_bytes } else { GUESSED_BATCH_BYTES }
    }
}
