//! What a scan has cost so far, and how far it has come.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::mutex::lock;
use crate::record::Record;

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Requests,
    BytesRead,
    BytesFromFollowers,
    BatchesSkipped,
    RecordsExamined,
    Retries,
    Connections,
    ThrottledMs,
}

const COUNTERS: usize = Counter::ThrottledMs as usize + 1;

/// The work done by a scan, a client or a log directory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stats([u64; COUNTERS]);

impl Stats {
    /// Requests sent to brokers, or reads of segment files.
    pub fn requests(&self) -> u64 {
        self.0[Counter::Requests as usize]
    }

    /// Bytes received from brokers, or read from segment files.
    pub fn bytes_read(&self) -> u64 {
        self.0[Counter::BytesRead as usize]
    }

    /// The bytes of record batches that came from followers, and not from leaders. This is 0 unless
    /// the client has a rack.
    pub fn bytes_from_followers(&self) -> u64 {
        self.0[Counter::BytesFromFollowers as usize]
    }

    /// Batches that were read, and then skipped because of their header, with no decompression.
    pub fn batches_skipped(&self) -> u64 {
        self.0[Counter::BatchesSkipped as usize]
    }

    /// Records in the batches that were not skipped.
    pub fn records_examined(&self) -> u64 {
        self.0[Counter::RecordsExamined as usize]
    }

    /// How often something failed and was tried again.
    pub fn retries(&self) -> u64 {
        self.0[Counter::Retries as usize]
    }

    /// Connections opened to brokers.
    pub fn connections(&self) -> u64 {
        self.0[Counter::Connections as usize]
    }

    /// The waits that brokers' quotas imposed, added up over all connections.
    pub fn throttled(&self) -> Duration {
        Duration::from_millis(self.0[Counter::ThrottledMs as usize])
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stats")
            .field("requests", &self.requests())
            .field("bytes_read", &self.bytes_read())
            .field("bytes_from_followers", &self.bytes_from_followers())
            .field("batches_skipped", &self.batches_skipped())
            .field("records_examined", &self.records_examined())
            .field("retries", &self.retries())
            .field("connections", &self.connections())
            .field("throttled", &self.throttled())
            .finish()
    }
}

/// A view of a running scan, for another thread or task.
#[derive(Clone, Debug)]
pub struct Monitor(Arc<MonitorState>);

#[derive(Debug, Default)]
struct MonitorState {
    counters: [AtomicU64; COUNTERS],
    progress_bits: AtomicU64,
    best: Mutex<Option<Record>>,
    /// The totals of the client or log directory that the scan belongs to.
    parent: Option<Monitor>,
}

impl Monitor {
    /// The work done so far.
    pub fn stats(&self) -> Stats {
        Stats(self.0.counters.each_ref().map(|counter| counter.load(Relaxed)))
    }

    /// The fraction of the scan's offsets that have been read, or are known not to need reading,
    /// from 0 to 1.
    pub fn progress(&self) -> f64 {
        f64::from_bits(self.0.progress_bits.load(Relaxed))
    }

    /// In a look-up of keys, the best record found so far for the key whose result comes next. A
    /// partition that is still being searched may hold a better one.
    pub fn best(&self) -> Option<Record> {
        lock(&self.0.best).clone()
    }

    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// A monitor whose counts also add to this one's.
    pub(crate) fn child(&self) -> Self {
        Self(Arc::new(MonitorState { parent: Some(self.clone()), ..MonitorState::default() }))
    }

    pub(crate) fn count(&self, counter: Counter, amount: u64) {
        self.0.counters[counter as usize].fetch_add(amount, Relaxed);
        if let Some(parent) = &self.0.parent {
            parent.count(counter, amount);
        }
    }

    pub(crate) fn set_progress(&self, share: f64) {
        self.0.progress_bits.store(share.to_bits(), Relaxed);
    }

    pub(crate) fn set_best(&self, best: Option<Record>) {
        *lock(&self.0.best) = best;
    }
}
