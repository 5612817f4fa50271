//! The buffer into which codecs decompress a batch.

use crate::batch::DecodeError;
use crate::limits::KIB;

const INITIAL_BYTES: usize = 64 * KIB;

/// A buffer that is zeroed only when it grows, and never grows past its limit.
///
/// No header gives a batch's decompressed size, so a codec tries the spare space after the filled
/// part, and grows the buffer if that is too small.
pub(super) struct OutputBuffer {
    buffer: Vec<u8>,
    /// How many bytes at the start of `buffer` are output.
    filled: usize,
    limit_bytes: usize,
}

impl OutputBuffer {
    pub(super) fn new(limit_bytes: usize) -> Self {
        // Kafka measures batches with an `i32`.
        Self { buffer: Vec::new(), filled: 0, limit_bytes: limit_bytes.min(i32::MAX as usize) }
    }

    pub(super) fn clear(&mut self) {
        self.filled = 0;
    }

    pub(super) fn filled(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    /// The space after the filled part.
    pub(super) fn spare(&mut self) -> &mut [u8] {
        self.spare_with_history(0)
    }

    /// The last `bytes` of the filled part, followed by the spare space.
    pub(super) fn spare_with_history(&mut self, bytes: usize) -> &mut [u8] {
        &mut self.buffer[self.filled - bytes..]
    }

    /// Marks the first `bytes` of the spare space as filled.
    pub(super) fn advance(&mut self, bytes: usize) {
        self.filled += bytes;
    }

    /// Enlarges the spare space, or fails if the buffer is at its limit.
    pub(super) fn grow(&mut self) -> Result<(), DecodeError> {
        self.reserve(self.buffer.len() - self.filled + 1).map(drop)
    }

    /// Returns exactly `bytes` of spare space, and grows the buffer if it has less.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<&mut [u8], DecodeError> {
        let needed = self.filled.saturating_add(bytes);
        if needed > self.limit_bytes {
            return Err(DecodeError::TooLarge);
        }
        if needed > self.buffer.len() {
            let size = needed.max(self.buffer.len().saturating_mul(4)).max(INITIAL_BYTES);
            // Fresh zeroed pages cost nothing until they are written, unlike those of `resize`.
            let mut larger = vec![0; size.min(self.limit_bytes)];
            larger[..self.filled].copy_from_slice(self.filled());
            self.buffer = larger;
        }
        Ok(&mut self.buffer[self.filled..needed])
    }
}
