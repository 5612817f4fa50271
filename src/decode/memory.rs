//! Limits the memory that decoding one record may take.
//!
//! A [`MemoryLimit`] belongs to a decoder. For each record, a [`MemoryTracker`] counts the bytes
//! that are about to be allocated, and refuses them past the limit. A record that takes more than a
//! fraction of the limit is large, and large records are decoded one at a time, so that the total
//! does not grow with the number of threads.
//!
//! Whether a record is refused depends only on the record and the limit. Other threads can only
//! make a large record wait.

use std::cell::Cell;
use std::io;
use std::sync::{Condvar, Mutex, PoisonError};

use super::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::limits::{KIB, MIB};

/// A lower limit would refuse ordinary records.
const MIN_LIMIT_BYTES: usize = MIB;

/// A record is large if it takes more than the limit divided by this, and more than
/// [`MIN_LIMIT_BYTES`].
const LARGE_DIVISOR: usize = 32;

/// A [`TrackedBuffer`] counts its growth in steps of this size, and does not count the first step.
const TEXT_STEP_BYTES: usize = 64 * KIB;

/// A limit on the memory for one record, shared by all the threads that use one decoder.
pub(super) struct MemoryLimit {
    /// The limit, in bytes.
    limit: usize,
    /// Whether some thread is decoding a large record.
    is_locked: Mutex<bool>,
    unlocked: Condvar,
}

thread_local! {
    /// Whether this thread is decoding a large record. A caller's filter may itself decode, and
    /// must not wait for a lock that its own thread holds.
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

impl MemoryLimit {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(MIN_LIMIT_BYTES),
            is_locked: Mutex::new(false),
            unlocked: Condvar::new(),
        }
    }

    /// Runs `work`, which decodes one record. If the limit was exceeded, this returns a memory
    /// error, whatever `work` returned.
    #[inline]
    pub(super) fn with_memory_limit<T>(
        &self,
        work: impl FnOnce(&MemoryTracker<'_>) -> Result<T>,
    ) -> Result<T> {
        let tracker = MemoryTracker::new(self);
        let result = work(&tracker);
        if tracker.is_exceeded.get() { Err(self.limit_error()) } else { result }
    }

    /// Like [`with_memory_limit`](Self::with_memory_limit), for work that builds a tree of values,
    /// such as jq's input, which cannot be sent to another thread. If the record proves to be
    /// large, the work starts again [on a new thread](on_new_thread).
    #[inline]
    pub(super) fn with_memory_limit_for_tree<T: Send>(
        &self,
        work: impl Fn(&MemoryTracker<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        let mut first_attempt = MemoryTracker::new(self);
        first_attempt.limit = self.large_bytes();
        let result = work(&first_attempt);
        if !first_attempt.is_exceeded.get() {
            return result;
        }
        // This thread holds the lock for large records on behalf of the new thread.
        first_attempt.take_lock();
        on_new_thread(|| {
            HOLDS_LOCK.set(true);
            self.with_memory_limit(&work)
        })
    }

    /// The number of bytes above which a record is large.
    #[inline]
    fn large_bytes(&self) -> usize {
        (self.limit / LARGE_DIVISOR).max(MIN_LIMIT_BYTES)
    }

    #[cold]
    pub(super) fn limit_error(&self) -> Error {
        let mebibytes = self.limit as f64 / MIB as f64;
        let reason = format!("decoding the record takes more than {mebibytes:.1} MiB; raise ");
        Error::new(ErrorKind::Memory, Reason::from(reason).then(Setting::Memory))
    }

    #[cold]
    fn lock(&self) {
        let is_locked = self.is_locked.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.unlocked.wait_while(is_locked, |is_locked| *is_locked);
        *waited.unwrap_or_else(PoisonError::into_inner) = true;
        HOLDS_LOCK.set(true);
    }

    #[cold]
    fn unlock(&self) {
        HOLDS_LOCK.set(false);
        *self.is_locked.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.unlocked.notify_one();
    }
}

/// Counts the memory that decoding one record takes. Callers count bytes before they allocate them.
pub(super) struct MemoryTracker<'m> {
    memory: &'m MemoryLimit,
    limit: usize,
    used: Cell<usize>,
    /// Whether this value took the lock for large records, and so must release it when dropped.
    has_lock: Cell<bool>,
    is_exceeded: Cell<bool>,
}

/// The memory limit has been exceeded. [`MemoryLimit::with_memory_limit`] replaces this with the
/// error that the caller sees.
pub(super) struct LimitExceeded;

/// Bytes that count towards the limit until this value is dropped.
pub(super) struct Reservation<'m> {
    tracker: &'m MemoryTracker<'m>,
    bytes: usize,
}

impl<'m> MemoryTracker<'m> {
    #[inline]
    pub(super) fn new(memory: &'m MemoryLimit) -> Self {
        Self {
            memory,
            limit: memory.limit,
            used: 0.into(),
            has_lock: false.into(),
            is_exceeded: false.into(),
        }
    }

    /// Adds `bytes` to the record's total, where they stay until the work on the record ends. If
    /// that makes the record large, this may wait for another thread's large record.
    #[inline]
    pub(super) fn add(&self, bytes: usize) -> Result<(), LimitExceeded> {
        let used = self.used.get().saturating_add(bytes);
        if used > self.memory.large_bytes() {
            self.allow_large(used)?;
        }
        self.used.set(used);
        Ok(())
    }

    /// Like [`add`](Self::add), for memory that is freed before the work on the record ends.
    #[inline]
    pub(super) fn reserve(&self, bytes: usize) -> Result<Reservation<'_>, LimitExceeded> {
        self.add(bytes).map(|()| Reservation { tracker: self, bytes })
    }

    /// Fails if any bytes have been refused, in which case what was built may be incomplete.
    #[inline]
    pub(super) fn check(&self) -> Result<(), LimitExceeded> {
        if self.is_exceeded.get() { Err(LimitExceeded) } else { Ok(()) }
    }

    /// Refuses a total that is over the limit, and otherwise takes the lock for large records.
    #[cold]
    fn allow_large(&self, used: usize) -> Result<(), LimitExceeded> {
        if used > self.limit || self.is_exceeded.get() {
            self.is_exceeded.set(true);
            return Err(LimitExceeded);
        }
        self.take_lock();
        Ok(())
    }

    fn take_lock(&self) {
        if !HOLDS_LOCK.get() {
            self.memory.lock();
            self.has_lock.set(true);
        }
    }
}

impl Drop for MemoryTracker<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.has_lock.get() {
            self.memory.unlock();
        }
    }
}

impl Reservation<'_> {
    #[inline]
    pub(super) fn add(&mut self, bytes: usize) -> Result<(), LimitExceeded> {
        self.tracker.add(bytes)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    #[inline]
    fn drop(&mut self) {
        self.tracker.used.set(self.tracker.used.get() - self.bytes);
    }
}

impl From<LimitExceeded> for Reason {
    fn from(LimitExceeded: LimitExceeded) -> Self {
        "it takes too much memory".into()
    }
}

impl From<LimitExceeded> for Error {
    fn from(exceeded: LimitExceeded) -> Self {
        Self::new(ErrorKind::Memory, exceeded)
    }
}

/// A buffer whose growth counts towards the memory limit. Past the limit it drops what is written
/// to it, so call [`MemoryTracker::check`] before using its contents.
pub(super) struct TrackedBuffer<'a, 'm> {
    pub(super) bytes: &'a mut Vec<u8>,
    /// The length up to which the buffer has been counted.
    counted: usize,
    tracker: &'m MemoryTracker<'m>,
}

impl<'a, 'm> TrackedBuffer<'a, 'm> {
    #[inline]
    pub(super) fn new(bytes: &'a mut Vec<u8>, tracker: &'m MemoryTracker<'m>) -> Self {
        Self { counted: bytes.len() + TEXT_STEP_BYTES, bytes, tracker }
    }

    #[inline]
    pub(super) fn push(&mut self, byte: u8) {
        if self.try_count(1) {
            self.bytes.push(byte);
        }
    }

    #[inline]
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        if self.try_count(bytes.len()) {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Counts `more` bytes that are about to be appended. Returns false if they would exceed the
    /// limit.
    #[inline]
    pub(super) fn try_count(&mut self, more: usize) -> bool {
        self.bytes.len() + more <= self.counted || self.count(more)
    }

    #[cold]
    fn count(&mut self, more: usize) -> bool {
        let step = (self.bytes.len() + more - self.counted).max(TEXT_STEP_BYTES);
        if self.tracker.add(step).is_err() {
            return false;
        }
        self.counted += step;
        true
    }
}

impl io::Write for TrackedBuffer<'_, '_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend(bytes);
        Ok(bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.extend(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `work`, which builds a large tree, on a new thread, or on this thread if none can be
/// started.
///
/// glibc keeps small freed blocks in the arena of the thread that allocated them, so in time every
/// decoding thread would retain the memory of a whole tree. A new thread takes over the arena of
/// the last thread that ended, so only one arena grows.
#[cold]
fn on_new_thread<T: Send>(work: impl Fn() -> T + Sync) -> T {
    /// The stack of a main thread, so that nothing overflows here that would not overflow there.
    const STACK_BYTES: usize = 8 * MIB;
    thread_local!(static IS_TREE_THREAD: Cell<bool> = const { Cell::new(false) });
    // A second tree from the same record should reuse the arena of the first.
    if IS_TREE_THREAD.get() {
        return work();
    }
    let marked_work = || {
        IS_TREE_THREAD.set(true);
        work()
    };
    std::thread::scope(|scope| {
        let builder =
            std::thread::Builder::new().name("kseek-large".into()).stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, marked_work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
}

/// An estimate of the memory that an allocation of `bytes` takes, with the allocator's overhead.
/// The numbers are those of 64-bit glibc: a header of 8 bytes, a multiple of 16, and at least 32.
pub(super) const fn allocation(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        1..=24 => 32,
        _ => (bytes + 8).next_multiple_of(16),
    }
}

/// An estimate of the memory of a vector that has grown by doubling. The unused end of a large
/// vector is never touched, so it takes no physical memory, and at most 128 KiB of it is counted.
pub(super) fn vector(items: usize, item_bytes: usize) -> usize {
    let capacity = if items == 0 { 0 } else { items.next_power_of_two().max(4) };
    allocation((capacity * item_bytes).min(items * item_bytes + 128 * KIB))
}

/// An estimate of the memory of a hash table, which is at most 7/8 full and has a control byte for
/// each bucket and 16 more at the end.
pub(super) fn hash_table(items: usize, item_bytes: usize) -> usize {
    let buckets = match items {
        0 => return 0,
        1..=3 => 4,
        _ => (items * 8).div_ceil(7).next_power_of_two(),
    };
    allocation(buckets * (item_bytes + 1) + 16)
}
