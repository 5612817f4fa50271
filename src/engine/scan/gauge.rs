//! Sizing reads. A fetch has no end offset, only a limit in bytes, so the one is turned into the
//! other by what earlier chunks of the partition have shown.

use std::ops::Range;

use crate::engine::job::ChunkInfo;
use crate::limits::{DEEP_FETCH_BYTES, FETCH_BYTES, KIB, LARGE_FETCH_BYTES};

/// What an offset and a batch are taken to cost before any has been seen.
const GUESSED_OFFSET_BYTES: usize = 256;
const GUESSED_BATCH_BYTES: usize = 8 * KIB;

/// Asking for less saves nothing.
const LEAST_BYTES: usize = 4 * KIB;

/// A window is at most this many times as wide as those behind it, or else `SAFE_WIDTH`.
const GROWTH: f64 = 32.0;
const SAFE_WIDTH: f64 = 16_384.0;

/// One partition's bytes and matches per offset.
///
/// Each chunk halves the say of those before it. So empty windows widen the next ones faster and
/// faster, and windows that then overflow halve them: a gap costs reads in the logarithm of its
/// width. Outside a gap, a window that overflows by far shows that the records have changed.
#[derive(Debug, Default)]
pub(super) struct Gauge {
    offsets: f64,
    bytes: f64,
    memory_size: f64,
    batch_bytes: usize,
    /// Raised while reads come back with no whole batch.
    least_bytes: usize,
    is_in_gap: bool,
}

/// The size of a read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) expected_bytes: usize,
    pub(super) expected_memory: usize,
    pub(super) max_bytes: usize,
}

impl Gauge {
    pub(super) fn has_evidence(&self) -> bool {
        self.offsets > 0.0
    }

    /// Whether the last chunks were large enough to cut windows by before their neighbours return.
    pub(super) fn is_settled(&self) -> bool {
        self.bytes >= 8.0 * self.batch_bytes.max(LEAST_BYTES) as f64
    }

    pub(super) fn learn(&mut self, window: &Range<i64>, survey: &ChunkInfo, memory_size: usize) {
        if survey.covered.is_empty() {
            self.least_bytes = self.least_bytes.max(survey.largest_batch.min(LARGE_FETCH_BYTES));
            return;
        }
        let (covered, left) =
            (survey.covered.end - survey.covered.start, window.end - survey.covered.end);
        if left == 0 {
            self.is_in_gap = survey.bytes == 0;
        }
        let say = if left > covered && !self.is_in_gap { 0.0 } else { 0.5 };
        self.offsets = self.offsets * say + covered as f64;
        self.bytes = self.bytes * say + survey.bytes as f64;
        self.memory_size = self.memory_size * say + memory_size as f64;
        self.batch_bytes = survey.largest_batch.max(self.batch_bytes / 2).min(LARGE_FETCH_BYTES);
        self.least_bytes = 0;
    }

    /// A read got nothing, perhaps because its first batch is larger than it allowed.
    pub(super) fn starve(&mut self) {
        let guess = self.least_bytes.max(self.batch_bytes).max(GUESSED_BATCH_BYTES);
        self.least_bytes = (4 * guess).min(LARGE_FETCH_BYTES);
    }

    /// Says that the next read is of a batch of up to this size.
    pub(super) fn expect_batch(&mut self, bytes: usize) {
        self.least_bytes = self.least_bytes.max(bytes.min(LARGE_FETCH_BYTES));
    }

    /// The most that a read may ask for, once `depth` bytes have been read. Each wastes part of a
    /// batch, so large ones raise it.
    pub(super) fn cap(&self, fetch_size: Option<usize>, depth: usize) -> usize {
        let usual = (depth / 4).clamp(FETCH_BYTES, DEEP_FETCH_BYTES);
        fetch_size.unwrap_or((16 * self.batch_bytes).clamp(usual, LARGE_FETCH_BYTES))
    }

    /// The widest window that is likely to fit in `bytes`, with matches of at most `memory_size`.
    pub(super) fn width(&self, bytes: usize, memory_size: usize) -> i64 {
        if !self.has_evidence() {
            // With every record a match, a compressed byte may weigh several.
            return (bytes.min(memory_size / 2) / GUESSED_OFFSET_BYTES).max(1) as i64;
        }
        let bytes = bytes.saturating_sub(self.margin(bytes)).max(bytes.div_ceil(2));
        let scale = (bytes as f64 / self.bytes).min(memory_size.max(1) as f64 / self.memory_size);
        (self.offsets * scale).min((self.offsets * GROWTH).max(SAFE_WIDTH)).max(1.0) as i64
    }

    /// The bytes that `width` offsets are likely to hold.
    pub(super) fn bytes(&self, width: i64) -> usize {
        match self.has_evidence() {
            true => (self.bytes * width as f64 / self.offsets) as usize,
            false => (width as usize).saturating_mul(GUESSED_OFFSET_BYTES),
        }
    }

    /// The size of a read of `width` offsets, which asks for no more than `cap` if a batch fits.
    pub(super) fn size(&self, width: i64, cap: usize) -> Size {
        let bytes = self.bytes(width);
        let least = self.least_bytes.max(self.batch_bytes);
        let max_bytes =
            bytes.saturating_add(self.margin(bytes)).max(LEAST_BYTES).min(cap).max(least);
        let expected_memory =
            (self.memory_size * bytes.min(max_bytes) as f64 / self.bytes.max(1.0)) as usize;
        Size { expected_bytes: max_bytes, expected_memory, max_bytes }
    }

    /// The same read, where it starts at a batch and may end anywhere. Of a read of one or two
    /// batches, the margin would be most.
    pub(super) fn without_margin(&self, width: i64, size: Size) -> Size {
        let whole_batches = self.bytes(width).max(1).checked_next_multiple_of(self.batch_bytes);
        let max_bytes = whole_batches.map_or(size.max_bytes, |bytes| {
            (bytes + bytes / 32).max(self.least_bytes).max(LEAST_BYTES).min(size.max_bytes)
        });
        Size { expected_bytes: max_bytes, max_bytes, ..size }
    }

    /// The size of a read whose bytes are known, unless reads have been falling short.
    pub(super) fn exactly(&self, bytes: usize) -> Size {
        let max_bytes = bytes.max(self.least_bytes);
        Size { expected_bytes: max_bytes, expected_memory: 0, max_bytes }
    }

    /// Whether to read `width` offsets too many would add little to a read of this size.
    pub(super) fn is_negligible(&self, width: i64, size: Size) -> bool {
        self.bytes(width) <= (size.max_bytes / 4).max(2 * self.batch_bytes)
    }

    /// Room for records that run larger, and for the batches that cross the window's two ends.
    fn margin(&self, bytes: usize) -> usize {
        match self.has_evidence() {
            true => bytes / 64 + 2 * self.batch_bytes,
            false => GUESSED_BATCH_BYTES,
        }
    }
}
