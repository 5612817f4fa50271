//! Buffers for the bytes of reads. They are reused, so that a long scan does not keep zeroing new
//! memory and taking page faults on it.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use memmap2::MmapMut;

use crate::limits::{KIB, MIB};
use crate::mutex::lock;

/// The smallest buffer that is pooled. The allocator reuses smaller ones well enough.
const POOLED_BYTES: usize = 96 * KIB;

const MAX_IDLE_BYTES: usize = 32 * MIB;

const HUGE_PAGE_BYTES: usize = 2 * MIB;

/// The unused buffers of one client or log directory, at most [`MAX_IDLE_BYTES`] in all.
#[derive(Default)]
pub(crate) struct Buffers {
    idle: Arc<IdleBuffers>,
    has_been_used: AtomicBool,
}

type IdleBuffers = Mutex<Vec<Storage>>;

/// A buffer with unspecified contents. It goes back to its pool when it is dropped.
pub(crate) struct Buffer {
    storage: Storage,
    len: usize,
    pool: Weak<IdleBuffers>,
}

enum Storage {
    Heap(Vec<u8>),
    /// Memory for which huge pages are requested. With small pages, page faults would take a third
    /// of the time of a short look-up.
    HugePages(MmapMut),
}

impl Buffers {
    /// Returns a buffer of `len` bytes, reusing an idle one if any is large enough.
    pub(crate) fn take(&self, len: usize) -> Buffer {
        if !(POOLED_BYTES..=MAX_IDLE_BYTES).contains(&len) {
            return Buffer { storage: Storage::Heap(vec![0; len]), len, pool: Weak::new() };
        }
        let mut idle = lock(&self.idle);
        // Among the smallest that fit, the one used last is the likeliest to be in a cache.
        let fitting = (0..idle.len()).rev().filter(|&at| idle[at].len() >= len);
        let storage = match fitting.min_by_key(|&at| idle[at].len()) {
            Some(at) => idle.remove(at),
            // The first buffer is large, so that a short scan can reuse it for all its replies.
            None if !self.has_been_used.swap(true, Relaxed) => Storage::huge(len),
            None if len > MIB => {
                // The scan's replies have outgrown the idle buffers, which would only hold memory.
                idle.clear();
                Storage::huge(len)
            }
            None => Storage::Heap(vec![0; len.next_power_of_two()]),
        };
        Buffer { storage, len, pool: Arc::downgrade(&self.idle) }
    }
}

impl Buffer {
    /// Makes the buffer immutable. It returns to its pool when the last clone of the `Bytes` is
    /// dropped.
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
        idle.push(std::mem::replace(&mut self.storage, Storage::Heap(Vec::new())));
        while idle.iter().map(|storage| storage.len()).sum::<usize>() > MAX_IDLE_BYTES {
            idle.remove(0);
        }
    }
}

impl Storage {
    /// Maps at least two huge pages, even if `len` is less. Pages that are never written cost
    /// nothing, and the spare space lets the buffer be reused for larger reads.
    fn huge(len: usize) -> Self {
        let size = len.max(2 * HUGE_PAGE_BYTES).next_multiple_of(HUGE_PAGE_BYTES);
        let Ok(map) = MmapMut::map_anon(size) else { return Self::Heap(vec![0; len]) };
        // If the kernel refuses the advice, the map works with small pages.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Self::HugePages(map)
    }
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::HugePages(bytes) => bytes,
        }
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::HugePages(bytes) => bytes,
        }
    }
}
