//! A limit on the files that a build's merges have open, whatever its number of threads.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::mutex::lock;

/// A process on macOS may open 256 files by default.
const MAX_OPEN_FILES: usize = 64;

/// A counting semaphore.
#[derive(Default)]
pub(super) struct OpenFiles {
    count: Mutex<usize>,
    has_fallen: Condvar,
}

/// The right to have some files open, until this is dropped.
pub(super) struct Permit<'a> {
    open_files: &'a OpenFiles,
    files: usize,
}

impl OpenFiles {
    /// Waits until this many more files may be opened. Any number may be opened if no others are.
    pub(super) fn acquire(&self, files: usize) -> Permit<'_> {
        let must_wait = |count: &mut usize| *count > 0 && *count + files > MAX_OPEN_FILES;
        let count = self.has_fallen.wait_while(lock(&self.count), must_wait);
        *count.unwrap_or_else(PoisonError::into_inner) += files;
        Permit { open_files: self, files }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *lock(&self.open_files.count) -= self.files;
        self.open_files.has_fallen.notify_all();
    }
}
