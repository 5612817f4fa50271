//! Writing records on a second thread, while the first goes on reading and merging.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use kseek::Record;

use super::writer::SharedWriter;
use crate::failure::Result;

/// Records go over in parcels of this weight, of which only a few wait, so that a stalled reader
/// still stops the scan.
const PARCEL_BYTES: usize = 512 << 10;
const WAITING_PARCELS: usize = 4;

pub(super) struct Relay {
    parcel: Vec<Record>,
    parcel_bytes: usize,
    sender: SyncSender<Vec<Record>>,
    thread: JoinHandle<Result<()>>,
}

impl Relay {
    /// Gives `None` where the system allows no more threads.
    pub(super) fn start(writer: SharedWriter) -> Option<Self> {
        let (sender, parcels) = mpsc::sync_channel(WAITING_PARCELS);
        let thread = thread::Builder::new().name("kseek-print".into());
        let thread = thread.spawn(move || write_all(&parcels, &writer)).ok()?;
        Some(Self { parcel: Vec::new(), parcel_bytes: 0, sender, thread })
    }

    /// Like [`send`](Self::send), once there is enough.
    #[inline]
    #[must_use]
    pub(super) fn push(&mut self, record: Record) -> bool {
        self.parcel_bytes += record.memory();
        self.parcel.push(record);
        self.parcel_bytes < PARCEL_BYTES || self.send()
    }

    /// Hands over what has gathered. If that fails, [`finish`](Self::finish) says why.
    #[must_use]
    pub(super) fn send(&mut self) -> bool {
        self.parcel_bytes = 0;
        let next = Vec::with_capacity(self.parcel.len());
        self.sender.send(std::mem::replace(&mut self.parcel, next)).is_ok()
    }

    /// Waits until every record has been written.
    pub(super) fn finish(self) -> Result<()> {
        let Self { parcel, sender, thread, .. } = self;
        let _ = sender.send(parcel);
        drop(sender);
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

fn write_all(parcels: &Receiver<Vec<Record>>, writer: &SharedWriter) -> Result<()> {
    let mut writer = writer.lock();
    while let Ok(first) = parcels.recv() {
        for record in [first].into_iter().chain(parcels.try_iter()).flatten() {
            writer.write(&record)?;
        }
        writer.flush()?;
    }
    Ok(())
}
