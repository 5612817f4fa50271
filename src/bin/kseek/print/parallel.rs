//! Decoding and laying records out on other threads, while the first goes on reading and merging.
//!
//! Parcels of records are dealt to the threads in turn, and the right to write goes round in the
//! same order.

use std::hint::black_box;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};

use kseek::Record;

use super::formatter::{Formatter, SharedOutput};
use crate::failure::Result;

/// Only one parcel waits for each thread, so that a stalled reader still stops the scan.
const PARCEL_BYTES: usize = 256 << 10;

/// More than this are not fed by one merge.
const MAX_THREADS: usize = 4;

/// Neighbours in the answer lie far apart in memory, so their cache misses are waited for together.
const WARM_RECORDS: usize = 32;
const SMALL_RECORD_BYTES: usize = 4 << 10;
const WARM_BYTES: usize = 512;
const CACHE_LINE_BYTES: usize = 64;

type Parcel = Vec<Record>;

pub(super) struct ParallelPrinter {
    parcel: Parcel,
    /// How many of its records have been weighed, and what they came to.
    weighed: usize,
    parcel_bytes: usize,
    /// Whether the last were small, so that the next may be weighed together.
    are_small: bool,
    threads: Vec<(SyncSender<Parcel>, JoinHandle<Result<()>>)>,
    dealt: usize,
}

struct Runner {
    parcels: Receiver<Parcel>,
    formatter: Formatter,
    output: SharedOutput,
    /// From the thread before, and to the one after.
    baton: Receiver<()>,
    next: Sender<()>,
}

impl ParallelPrinter {
    /// Gives `None` where the system allows no more threads.
    pub(super) fn start(
        formatter: &Formatter,
        output: &SharedOutput,
        threads: Option<usize>,
    ) -> Option<Self> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let count = threads.unwrap_or_else(cores).min(MAX_THREADS);
        let (mut nexts, batons): (Vec<_>, Vec<_>) = (0..count).map(|_| mpsc::channel()).unzip();
        nexts.first()?.send(()).ok()?;
        nexts.rotate_left(1);
        let start = |(baton, next)| {
            let (sender, parcels) = mpsc::sync_channel(1);
            let (formatter, output) = (formatter.clone(), output.clone());
            let runner = Runner { parcels, formatter, output, baton, next };
            let thread = thread::Builder::new().name("kseek-print".into());
            Some((sender, thread.spawn(|| runner.run()).ok()?))
        };
        let threads = batons.into_iter().zip(nexts).map(start).collect::<Option<_>>()?;
        Some(Self {
            parcel: Vec::new(),
            weighed: 0,
            parcel_bytes: 0,
            are_small: false,
            threads,
            dealt: 0,
        })
    }

    /// Like [`send`](Self::send), once there is enough.
    #[inline]
    #[must_use]
    pub(super) fn push(&mut self, record: Record) -> bool {
        self.parcel.push(record);
        if self.parcel.len() - self.weighed >= if self.are_small { WARM_RECORDS } else { 1 } {
            let bytes = self.parcel[self.weighed..].iter().map(Record::memory).sum::<usize>();
            self.are_small = bytes <= (self.parcel.len() - self.weighed) * SMALL_RECORD_BYTES;
            (self.weighed, self.parcel_bytes) = (self.parcel.len(), self.parcel_bytes + bytes);
        }
        self.parcel_bytes < PARCEL_BYTES || self.send()
    }

    /// Hands over what has gathered. If that fails, [`finish`](Self::finish) says why.
    #[must_use]
    pub(super) fn send(&mut self) -> bool {
        let (sender, _) = &self.threads[self.dealt % self.threads.len()];
        (self.weighed, self.parcel_bytes, self.dealt) = (0, 0, self.dealt + 1);
        let next = Vec::with_capacity(self.parcel.len());
        sender.send(std::mem::replace(&mut self.parcel, next)).is_ok()
    }

    /// Waits until every record has been written.
    pub(super) fn finish(mut self) -> Result<()> {
        let _ = self.send();
        let threads: Vec<_> = self.threads.into_iter().map(|(_, thread)| thread).collect();
        let join = |thread: JoinHandle<_>| thread.join().unwrap_or_else(|it| resume_unwind(it));
        threads.into_iter().try_for_each(join)
    }
}

impl Runner {
    /// A failure keeps the baton, so that nothing follows it and no other thread fails too.
    fn run(mut self) -> Result<()> {
        let mut bytes = Vec::new();
        while let Ok(parcel) = self.parcels.recv() {
            let formatted = parcel.chunks(WARM_RECORDS).try_for_each(|records| {
                warm(records);
                records.iter().try_for_each(|record| self.formatter.write(&mut bytes, record))
            });
            drop(parcel);
            if self.baton.recv().is_err() {
                break;
            }
            self.output.lock().write_through(&mut bytes).and(formatted)?;
            // A thread that has no more parcels has gone.
            let _ = self.next.send(());
        }
        Ok(())
    }
}

fn warm(records: &[Record]) {
    black_box(records.iter().fold(0, |all, record| all ^ record.offset()));
    let values = records.iter().filter_map(Record::value);
    let lines = values
        .flat_map(|value| value[..value.len().min(WARM_BYTES)].iter().step_by(CACHE_LINE_BYTES));
    black_box(lines.fold(0, |all, byte| all ^ byte));
}
