//! Where codecs write.

use crate::batch::DecodeError;
use crate::limits::KIB;

const FIRST_BYTES: usize = 64 * KIB;

/// A buffer that is zeroed only when it grows, and never grows past its limit.
///
/// No header gives a batch's decompressed size, so codecs try the room there is and ask for more.
pub(super) struct Output {
    buffer: Vec<u8>,
    filled: usize,
    limit_bytes: usize,
}

impl Output {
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

    pub(super) fn room(&mut self) -> &mut [u8] {
        self.room_behind(0)
    }

    /// The last `bytes` that were written, and the room after them.
    pub(super) fn room_behind(&mut self, bytes: usize) -> &mut [u8] {
        &mut self.buffer[self.filled - bytes..]
    }

    /// Keeps the first `bytes` of the room.
    pub(super) fn advance(&mut self, bytes: usize) {
        self.filled += bytes;
    }

    /// Makes more room than there is.
    pub(super) fn grow(&mut self) -> Result<(), DecodeError> {
        self.reserve(self.buffer.len() - self.filled + 1).map(drop)
    }

    /// Makes room for `bytes`, and gives exactly that.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<&mut [u8], DecodeError> {
        let needed = self.filled.saturating_add(bytes);
        if needed > self.limit_bytes {
            return Err(DecodeError::TooLarge);
        }
        if needed > self.buffer.len() {
            let size = needed.max(self.buffer.len().saturating_mul(4)).max(FIRST_BYTES);
            // Fresh zeroed pages cost nothing until they are written, unlike those of `resize`.
            let mut larger = vec![0; size.min(self.limit_bytes)];
            larger[..self.filled].copy_from_slice(self.filled());
            self.buffer = larger;
        }
        Ok(&mut self.buffer[self.filled..needed])
    }
}
