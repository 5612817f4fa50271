//! Reusing the buffers in which workers hand bytes to other threads.
//!
//! One thread fills such a buffer and another frees it. An allocator would either keep that memory
//! for each thread, or keep returning it to the system and faulting it in again.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use crate::limits::BLOCK_BYTES;
use crate::mutex::lock;

/// The unused buffers of one scan. There are never more than were in use at one time.
#[derive(Clone, Default)]
pub(crate) struct BlockPool(Arc<Mutex<Vec<Vec<u8>>>>);

/// Bytes whose buffer goes back to its pool when they are dropped.
pub(crate) struct PooledBlock {
    bytes: Vec<u8>,
    pool: BlockPool,
}

impl BlockPool {
    /// An empty buffer with room for [`BLOCK_BYTES`].
    pub(crate) fn take(&self) -> Vec<u8> {
        lock(&self.0).pop().unwrap_or_else(|| Vec::with_capacity(BLOCK_BYTES))
    }

    /// Keeps a buffer that came from [`take`](Self::take), unless it has grown.
    pub(crate) fn put_back(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() == BLOCK_BYTES {
            buffer.clear();
            lock(&self.0).push(buffer);
        }
    }

    /// Makes a block of a buffer's bytes. They are copied if a third of the buffer is unused, so
    /// that a block holds little more memory than they need.
    pub(crate) fn freeze(&self, mut bytes: Vec<u8>) -> PooledBlock {
        if bytes.len() < bytes.capacity() / 3 * 2 {
            let exact = bytes.clone();
            self.put_back(std::mem::replace(&mut bytes, exact));
        }
        PooledBlock { bytes, pool: self.clone() }
    }
}

impl Deref for PooledBlock {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for PooledBlock {
    fn drop(&mut self) {
        self.pool.put_back(std::mem::take(&mut self.bytes));
    }
}
