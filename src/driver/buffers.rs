//! Buffers for chunks, reused so that a long scan neither zeroes memory nor faults it in.

use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;

use crate::limits::{IN_FLIGHT_BYTES, KIB};
use crate::stats::lock;

/// The allocator reuses smaller ones well enough.
const POOLED_BYTES: usize = 64 * KIB;

/// The buffers of one scan that are not in use. They come to [`IN_FLIGHT_BYTES`] at most.
#[derive(Default)]
pub(crate) struct Buffers(Arc<Idle>);

type Idle = Mutex<Vec<Vec<u8>>>;

/// Some bytes to overwrite, which go back to their pool when dropped.
pub(crate) struct Buffer {
    storage: Vec<u8>,
    len: usize,
    pool: Weak<Idle>,
}

impl Buffers {
    pub(crate) fn take(&self, len: usize) -> Buffer {
        if !(POOLED_BYTES..=IN_FLIGHT_BYTES).contains(&len) {
            return Buffer { storage: vec![0; len], len, pool: Weak::new() };
        }
        let size = len.next_power_of_two();
        let mut idle = lock(&self.0);
        // The one used last is the likeliest to be in a cache.
        let fitting = idle.iter().rposition(|storage| (size..=2 * size).contains(&storage.len()));
        let storage = fitting.map_or_else(|| vec![0; size], |at| idle.remove(at));
        Buffer { storage, len, pool: Arc::downgrade(&self.0) }
    }
}

impl Buffer {
    pub(crate) fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.storage[..self.len]
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.storage[..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut idle = lock(&pool);
        idle.push(std::mem::take(&mut self.storage));
        while idle.iter().map(Vec::len).sum::<usize>() > IN_FLIGHT_BYTES {
            idle.remove(0);
        }
    }
}
