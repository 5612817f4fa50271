//! The bound on the memory that decoding takes.
//!
//! Whether a record is refused depends only on it and on the limit, never on other threads. Those
//! only make a large record wait.

use std::cell::Cell;
use std::io;
use std::sync::{Condvar, Mutex, PoisonError};

use super::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::limits::{KIB, MIB};

/// A lower limit would refuse ordinary records.
const MIN_LIMIT_BYTES: usize = MIB;

/// Records that take more than the limit divided by this are decoded one at a time.
const LARGE_DIVISOR: usize = 32;

/// Text is counted in steps of this size, and the first is not counted.
const TEXT_STEP_BYTES: usize = 64 * KIB;

/// A limit, which all the threads that use one decoder share.
pub(super) struct Memory {
    limit: usize,
    /// Whether some thread is decoding a large record.
    is_locked: Mutex<bool>,
    unlocked: Condvar,
}

thread_local! {
    /// A caller's test may itself decode, and must not wait for a lock that its own thread holds.
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

impl Memory {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(MIN_LIMIT_BYTES),
            is_locked: Mutex::new(false),
            unlocked: Condvar::new(),
        }
    }

    /// Runs the work on one record. Past the limit it fails, whatever the work made of the refusal.
    #[inline]
    pub(super) fn metered<T>(&self, work: impl FnOnce(&Meter<'_>) -> Result<T>) -> Result<T> {
        let meter = Meter::new(self);
        let result = work(&meter);
        if meter.is_exceeded.get() { Err(self.refusal()) } else { result }
    }

    /// As [`metered`](Self::metered), for work that builds a tree which cannot leave its thread. If the
    /// record proves large, the work starts again [on a new thread](on_new_thread).
    #[inline]
    pub(super) fn metered_tree<T: Send>(
        &self,
        work: impl Fn(&Meter<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        let mut trial = Meter::new(self);
        trial.limit = self.large_bytes();
        let result = work(&trial);
        if !trial.is_exceeded.get() {
            return result;
        }
        trial.take_lock();
        on_new_thread(|| {
            HOLDS_LOCK.set(true);
            self.metered(&work)
        })
    }

    /// A record that takes more waits for the lock.
    #[inline]
    fn large_bytes(&self) -> usize {
        (self.limit / LARGE_DIVISOR).max(MIN_LIMIT_BYTES)
    }

    #[cold]
    fn refusal(&self) -> Error {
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

/// Counts what is built from one record, before it is built.
pub(super) struct Meter<'m> {
    memory: &'m Memory,
    limit: usize,
    used: Cell<usize>,
    has_lock: Cell<bool>,
    is_exceeded: Cell<bool>,
}

/// The limit has been reached. [`Memory::metered`] makes the error that the caller sees.
pub(super) struct Exceeded;

/// Bytes that count until this is dropped.
pub(super) struct Held<'m> {
    meter: &'m Meter<'m>,
    bytes: usize,
}

impl<'m> Meter<'m> {
    #[inline]
    pub(super) fn new(memory: &'m Memory) -> Self {
        Self {
            memory,
            limit: memory.limit,
            used: 0.into(),
            has_lock: false.into(),
            is_exceeded: false.into(),
        }
    }

    /// The most that a record may take and not wait for others.
    #[inline]
    pub(super) fn large_bytes(&self) -> usize {
        self.memory.large_bytes()
    }

    /// Counts bytes until the work on the record ends. It may wait for another thread's record.
    #[inline]
    pub(super) fn add(&self, bytes: usize) -> Result<(), Exceeded> {
        let used = self.used.get().saturating_add(bytes);
        if used > self.large_bytes() {
            self.allow_large(used)?;
        }
        self.used.set(used);
        Ok(())
    }

    /// As [`add`](Self::add), for what is freed sooner.
    #[inline]
    pub(super) fn hold(&self, bytes: usize) -> Result<Held<'_>, Exceeded> {
        self.add(bytes).map(|()| Held { meter: self, bytes })
    }

    /// Fails if anything has been refused, so that what was built may be incomplete.
    #[inline]
    pub(super) fn check(&self) -> Result<(), Exceeded> {
        if self.is_exceeded.get() { Err(Exceeded) } else { Ok(()) }
    }

    #[cold]
    fn allow_large(&self, used: usize) -> Result<(), Exceeded> {
        if used > self.limit || self.is_exceeded.get() {
            self.is_exceeded.set(true);
            return Err(Exceeded);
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

impl Drop for Meter<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.has_lock.get() {
            self.memory.unlock();
        }
    }
}

impl Held<'_> {
    #[inline]
    pub(super) fn add(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.meter.add(bytes).map(|()| self.bytes += bytes)
    }
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.meter.used.set(self.meter.used.get() - self.bytes);
    }
}

impl From<Exceeded> for Reason {
    fn from(Exceeded: Exceeded) -> Self {
        "it takes too much memory".into()
    }
}

impl From<Exceeded> for Error {
    fn from(exceeded: Exceeded) -> Self {
        Self::new(ErrorKind::Memory, exceeded)
    }
}

/// Appends to a buffer, and counts its growth. Past the limit it drops what it is given.
pub(super) struct Output<'a, 'm> {
    pub(super) bytes: &'a mut Vec<u8>,
    /// The length up to which the buffer has been counted.
    counted: usize,
    meter: &'m Meter<'m>,
}

impl<'a, 'm> Output<'a, 'm> {
    #[inline]
    pub(super) fn new(bytes: &'a mut Vec<u8>, meter: &'m Meter<'m>) -> Self {
        Self { counted: bytes.len() + TEXT_STEP_BYTES, bytes, meter }
    }

    #[inline]
    pub(super) fn push(&mut self, byte: u8) {
        if self.has_room(1) {
            self.bytes.push(byte);
        }
    }

    #[inline]
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        if self.has_room(bytes.len()) {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Whether so many more bytes may be appended, which are then counted.
    #[inline]
    pub(super) fn has_room(&mut self, more: usize) -> bool {
        self.bytes.len() + more <= self.counted || self.count(more)
    }

    #[cold]
    fn count(&mut self, more: usize) -> bool {
        let step = (self.bytes.len() + more - self.counted).max(TEXT_STEP_BYTES);
        self.meter.add(step).map(|()| self.counted += step).is_ok()
    }
}

impl io::Write for Output<'_, '_> {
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

/// Builds a large tree on a thread of its own, or on this one if the system allows no more.
///
/// glibc keeps small freed blocks in the heap of the thread that allocated them, so every decoding
/// thread would come to hold a tree's worth. A new thread takes over the heap of the last that ended.
#[cold]
pub(super) fn on_new_thread<T: Send>(work: impl Fn() -> T + Sync) -> T {
    /// As much as a main thread has, so that nothing overflows only here.
    const STACK_BYTES: usize = 8 * MIB;
    thread_local!(static IS_NEW: Cell<bool> = const { Cell::new(false) });
    // A second tree from the same record should reuse the heap of the first.
    if IS_NEW.get() {
        return work();
    }
    let on_it = || {
        IS_NEW.set(true);
        work()
    };
    std::thread::scope(|scope| {
        let builder =
            std::thread::Builder::new().name("kseek-large".into()).stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, on_it) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
}

/// What an allocator takes for so many bytes.
pub(super) const fn allocation(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        1..=24 => 32,
        _ => (bytes + 8).next_multiple_of(16),
    }
}

/// What a vector takes that has grown by doubling. The far end of a large one is never touched.
pub(super) fn vector(items: usize, item_bytes: usize) -> usize {
    let capacity = if items == 0 { 0 } else { items.next_power_of_two().max(4) };
    allocation((capacity * item_bytes).min(items * item_bytes + 128 * KIB))
}

/// What a hash table takes, which is at most 7/8 full and has a control byte for each slot.
pub(super) fn hash_table(items: usize, item_bytes: usize) -> usize {
    let slots = match items {
        0 => return 0,
        1..=3 => 4,
        _ => (items * 8).div_ceil(7).next_power_of_two(),
    };
    allocation(slots * (item_bytes + 1) + 16)
}
