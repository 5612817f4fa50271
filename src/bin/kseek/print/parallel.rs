//! Decodes and formats records on worker threads, while the main thread goes on scanning.
//!
//! Records are sent to the workers in groups, round robin. A single write permit is passed round
//! the workers in the same order, so the groups reach stdout in the order of the answer.

use std::hint::black_box;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};

use kseek::Record;

use super::formatter::{Formatter, SharedOutput};
use crate::failure::Result;

/// A group is sent once its records take this much memory. Only one group can wait for each worker,
/// so a stalled reader of stdout still stops the scan.
const GROUP_BYTES: usize = 256 << 10;

/// One scan cannot keep more workers than this busy.
const MAX_THREADS: usize = 4;

/// Consecutive records of an answer lie far apart in memory. They are touched this many at a time,
/// so that their cache misses overlap.
const PREFETCH_RECORDS: usize = 32;
/// Records count as small if their mean size is at most this.
const SMALL_RECORD_BYTES: usize = 4 << 10;
/// How much of the start of each value is prefetched.
const PREFETCH_BYTES: usize = 512;
const CACHE_LINE_BYTES: usize = 64;

type RecordGroup = Vec<Record>;

pub(super) struct ParallelPrinter {
    /// The group that is being filled.
    group: RecordGroup,
    /// How many of the group's records are included in `group_bytes`.
    measured: usize,
    group_bytes: usize,
    /// Whether the last records were small. The sizes of the next are then added up several at a
    /// time, which lets their cache misses overlap.
    are_small: bool,
    threads: Vec<(SyncSender<RecordGroup>, JoinHandle<Result<()>>)>,
    /// How many groups have been sent.
    sent: usize,
}

struct PrintWorker {
    groups: Receiver<RecordGroup>,
    formatter: Formatter,
    output: SharedOutput,
    /// Receives the write permit from the previous worker.
    permit: Receiver<()>,
    /// Passes the write permit to the next worker.
    next: Sender<()>,
}

impl ParallelPrinter {
    /// Returns `None` if `threads` is 0, or the system cannot start a thread.
    pub(super) fn start(
        formatter: &Formatter,
        output: &SharedOutput,
        threads: Option<usize>,
    ) -> Option<Self> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let count = threads.unwrap_or_else(cores).min(MAX_THREADS);
        let (mut next_workers, permits): (Vec<_>, Vec<_>) =
            (0..count).map(|_| mpsc::channel()).unzip();
        // The first worker starts with the permit. After the rotation, each worker has the sender
        // to the worker after it.
        next_workers.first()?.send(()).ok()?;
        next_workers.rotate_left(1);
        let start = |(permit, next)| {
            let (sender, groups) = mpsc::sync_channel(1);
            let formatter = formatter.clone();
            let output = output.clone();
            let worker = PrintWorker { groups, formatter, output, permit, next };
            let thread = thread::Builder::new().name("kseek-print".into());
            Some((sender, thread.spawn(|| worker.run()).ok()?))
        };
        let threads = permits.into_iter().zip(next_workers).map(start).collect::<Option<_>>()?;
        Some(Self {
            group: Vec::new(),
            measured: 0,
            group_bytes: 0,
            are_small: false,
            threads,
            sent: 0,
        })
    }

    /// Adds a record, and sends the group if it is full. Returns false if a worker has stopped, in
    /// which case [`finish`](Self::finish) returns the error.
    #[inline]
    #[must_use]
    pub(super) fn push(&mut self, record: Record) -> bool {
        self.group.push(record);
        if self.group.len() - self.measured >= if self.are_small { PREFETCH_RECORDS } else { 1 } {
            let bytes = self.group[self.measured..].iter().map(Record::memory).sum::<usize>();
            self.are_small = bytes <= (self.group.len() - self.measured) * SMALL_RECORD_BYTES;
            self.measured = self.group.len();
            self.group_bytes += bytes;
        }
        self.group_bytes < GROUP_BYTES || self.send()
    }

    /// Sends the current group to the next worker. Returns false if that worker has stopped, in
    /// which case [`finish`](Self::finish) returns the error.
    #[must_use]
    pub(super) fn send(&mut self) -> bool {
        let (sender, _) = &self.threads[self.sent % self.threads.len()];
        self.measured = 0;
        self.group_bytes = 0;
        self.sent += 1;
        let next = Vec::with_capacity(self.group.len());
        sender.send(std::mem::replace(&mut self.group, next)).is_ok()
    }

    /// Waits until every record has been written.
    pub(super) fn finish(mut self) -> Result<()> {
        let _ = self.send();
        // This drops all the senders, which tells the workers to end.
        let threads: Vec<_> = self.threads.into_iter().map(|(_, thread)| thread).collect();
        let join = |thread: JoinHandle<_>| thread.join().unwrap_or_else(|it| resume_unwind(it));
        threads.into_iter().try_for_each(join)
    }
}

impl PrintWorker {
    /// A worker that fails keeps the write permit, so that nothing is written after the failure and
    /// the other workers stop with no error of their own.
    fn run(mut self) -> Result<()> {
        let mut bytes = Vec::new();
        while let Ok(group) = self.groups.recv() {
            let formatted = group.chunks(PREFETCH_RECORDS).try_for_each(|records| {
                prefetch(records);
                records
                    .iter()
                    .try_for_each(|record| self.formatter.write(&mut bytes, &record.view()))
            });
            drop(group);
            if self.permit.recv().is_err() {
                break;
            }
            self.output.lock().write_through(&mut bytes).and(formatted)?;
            // The next worker has already ended if there are no more groups for it.
            let _ = self.next.send(());
        }
        Ok(())
    }
}

/// Loads the records and the start of their values into the CPU's cache.
fn prefetch(records: &[Record]) {
    black_box(records.iter().fold(0, |all, record| all ^ record.offset()));
    let values = records.iter().filter_map(Record::value);
    let lines = values.flat_map(|value| {
        value[..value.len().min(PREFETCH_BYTES)].iter().step_by(CACHE_LINE_BYTES)
    });
    black_box(lines.fold(0, |all, byte| all ^ byte));
}
