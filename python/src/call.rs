//! Runs the library's blocking calls on a thread of their own.
//!
//! Python's thread only waits, without the interpreter lock, and looks for signals in between. So
//! Ctrl-C takes effect at once, even while a name is resolved or a registry does not answer.

use std::collections::BTreeSet;
use std::iter;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use kseek::search::SearchEvent;
use kseek::{Doubt, Summary};
use pyo3::prelude::*;

use crate::error::{Failure, Result};

/// How often a waiting thread looks for signals.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// What one call from Python shares with the threads that do its work.
#[derive(Clone, Default)]
pub(crate) struct Call {
    /// Stops the call's scans once nobody waits for them.
    pub(crate) cancel_flag: Arc<AtomicBool>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
}

impl Call {
    /// A call that shares this one's warnings, and is cancelled by itself.
    pub(crate) fn next_call(&self) -> Self {
        Self { cancel_flag: Arc::default(), warnings: self.warnings.clone() }
    }

    /// Waits for `work`, and then issues the call's warnings.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut results = self.produce(iter::once_with(work))?;
        let result = results.next(py)?.expect("the iterator has one item");
        // Only taking the end keeps the call's later scans from being cancelled.
        results.next(py)?;
        Ok(result)
    }

    /// Starts to take the iterator's items, at most two ahead of the caller.
    pub(crate) fn produce<T: Send + 'static>(
        &self,
        items: impl Iterator<Item = Result<T>> + Send + 'static,
    ) -> Result<Items<T>> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let send_all = move || {
            // The end has a message of its own, so that a panic cannot be taken for it.
            let mut messages = items.map(|item| item.map(Some)).chain([Ok(None)]);
            _ = messages.try_for_each(|message| sender.send(message).map_err(drop));
        };
        let builder = thread::Builder::new().name("kseek-call".into()).stack_size(STACK_BYTES);
        builder
            .spawn(send_all)
            .map_err(|why| Failure::new(format!("cannot start a thread: {why}")))?;
        Ok(Items { receiver, call: self.clone(), end: None })
    }

    /// Keeps a warning for each thing that the command would give a note about.
    pub(crate) fn observe(&self, event: SearchEvent<'_>) {
        match event {
            SearchEvent::Warning(warning) => self.add_warning(warning.to_string()),
            SearchEvent::ScanFinished(summary) => self.lock_warnings().extend(notes(summary)),
            _ => {}
        }
    }

    pub(crate) fn add_warning(&self, text: String) {
        self.lock_warnings().insert(text);
    }

    pub(crate) fn has_warnings(&self) -> bool {
        !self.lock_warnings().is_empty()
    }

    /// Fails if Python's filters turn a warning into an exception.
    pub(crate) fn issue_warnings(&self, py: Python<'_>) -> PyResult<()> {
        let warnings = std::mem::take(&mut *self.lock_warnings());
        for text in warnings {
            py.import("kseek._errors")?.call_method1("warn", (text,))?;
        }
        Ok(())
    }

    fn lock_warnings(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What an answer leaves out. All the doubts of one kind share a note.
fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    let mut doubts = Vec::from_iter(summary.doubts());
    while let Some(first) = doubts.first().cloned() {
        let is_alike = |doubt: &mut Doubt| doubt.kind() == first.kind();
        notes.push(match doubts.extract_if(.., is_alike).count() - 1 {
            0 => first.to_string(),
            more => format!("{first}; and likewise in {more} more partitions"),
        });
    }
    if summary.null_keys() > 0 {
        notes
            .push(format!("records with a null key are not in the table: {}", summary.null_keys()));
    }
    if let Some(part) = summary.partitions().iter().find(|part| part.is_clamped()) {
        let (topic, partition, range) = (part.topic(), part.partition(), part.range());
        notes.push(format!(
            "offsets outside the log were clamped: {topic}-{partition} to {range:?}"
        ));
    }
    if let Some(fault) = summary.index_faults().first() {
        notes.push(format!("part of the index was not used, which only costs time: {fault}"));
    }
    notes
}

/// The items that another thread produces. Dropping them before their end cancels the call.
pub(crate) struct Items<T> {
    receiver: Receiver<Result<Option<T>>>,
    call: Call,
    /// Set once the end or an error has come. An error is repeated, and never followed by an end.
    end: Option<Result<()>>,
}

impl<T: Send> Items<T> {
    /// Waits for the next item, and raises what a signal's handler raises meanwhile. The call's
    /// warnings are issued at the end.
    pub(crate) fn next(&mut self, py: Python<'_>) -> PyResult<Option<T>> {
        loop {
            py.check_signals()?;
            match py.detach(|| self.wait_briefly()) {
                Poll::Pending => {}
                Poll::Ready(Ok(None)) => return self.call.issue_warnings(py).map(|()| None),
                Poll::Ready(item) => return Ok(item?),
            }
        }
    }

    /// Returns `Pending` when it is time to look for signals.
    pub(crate) fn wait_briefly(&mut self) -> Poll<Result<Option<T>>> {
        if let Some(end) = &self.end {
            return Poll::Ready(end.clone().map(|()| None));
        }
        let message = match self.receiver.recv_timeout(SIGNAL_PERIOD) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => return Poll::Pending,
            Err(RecvTimeoutError::Disconnected) => Err(Failure::new("kseek's thread panicked")),
        };
        match &message {
            Ok(Some(_)) => {}
            Ok(None) => self.end = Some(Ok(())),
            Err(failure) => self.end = Some(Err(failure.clone())),
        }
        Poll::Ready(message)
    }
}

impl<T> Drop for Items<T> {
    fn drop(&mut self) {
        if !matches!(self.end, Some(Ok(()))) {
            self.call.cancel_flag.store(true, Ordering::Relaxed);
        }
    }
}
