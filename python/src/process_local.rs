//! Keeps a forked child away from its parent's connections and threads.

use std::{mem, process};

use crate::error::{Failure, Result};

/// A value that only the process which made it may use or drop.
///
/// A child shares its parent's sockets and `epoll` instance, and has none of its threads. Using the
/// value there would mix up replies or wait for ever. Dropping it would take the parent's sockets
/// out of the `epoll` instance.
pub(crate) struct ProcessLocal<T> {
    /// `None` only while it is being dropped.
    value: Option<T>,
    process_id: u32,
}

impl<T> ProcessLocal<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), process_id: process::id() }
    }

    pub(crate) fn get(&self) -> Result<&T> {
        self.value.as_ref().filter(|_| self.process_id == process::id()).ok_or_else(inherited)
    }

    /// The caller must only read plain memory through this: no lock, no socket and no thread.
    pub(crate) fn get_in_any_process(&self) -> &T {
        self.value.as_ref().expect("the value is not being dropped")
    }

    pub(crate) fn get_mut(&mut self) -> Result<&mut T> {
        self.value.as_mut().filter(|_| self.process_id == process::id()).ok_or_else(inherited)
    }
}

fn inherited() -> Failure {
    Failure::new("this was being read when the process forked; read it again from its start")
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        if self.process_id != process::id() {
            mem::forget(self.value.take());
        }
    }
}
