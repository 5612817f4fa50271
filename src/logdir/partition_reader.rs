//! Answers reads of one partition from its files, as a broker would answer a Fetch.

use std::path;

use bytes::Bytes;

use super::partition_log::PartitionLog;
use super::saved_copy::WantedRecords;
use super::topic_files::PartitionLocation;
use super::transaction_tracker::TransactionTracker;
use crate::batch;
use crate::bounds::Bounds;
use crate::checksum;
use crate::engine::{Chunk, Read, Reply, TransactionStart};
use crate::error::Result;
use crate::query::Isolation;
use crate::stats::{Counter, Monitor};
use crate::system::Buffers;

/// A partition's log, with what `read_committed` needs to know of its transactions.
pub(super) struct PartitionReader {
    log: PartitionLog,
    /// This is `None` if the scan needs to know nothing of transactions.
    transactions: Option<TransactionTracker>,
    /// The last stable offset, or the log's end if transactions are not tracked.
    stable_end: i64,
}

impl PartitionReader {
    pub(super) fn open(location: PartitionLocation, tracks_transactions: bool) -> Result<Self> {
        let transactions = tracks_transactions.then(TransactionTracker::default);
        let mut reader = Self { log: PartitionLog::open(location)?, transactions, stable_end: 0 };
        reader.update_stable_end()?;
        Ok(reader)
    }

    /// Looks again at where the partition starts and ends.
    pub(super) fn refresh(&mut self) -> Result<()> {
        self.log.refresh()?;
        self.update_stable_end()
    }

    /// The partition's offsets at the last refresh. `true_start` and `true_end` tell of records
    /// that the broker's log has and these files lack. `directory` is a checksum of the path, which
    /// tells replicas apart.
    pub(super) fn bounds(&self, partition: i32, wanted: &WantedRecords) -> Bounds {
        let bounds = Bounds::new(partition, self.log.start, self.stable_end, self.log.end);
        let true_start = self.log.true_start.clamp(0, bounds.start);
        let path = path::absolute(&self.log.path).unwrap_or_default();
        let directory = checksum::castagnoli(path.as_os_str().as_encoded_bytes());
        let bounds = Bounds { directory, true_start, true_end: self.log.true_end, ..bounds };
        self.log.copy.as_ref().map_or(bounds, |copy| copy.qualify(bounds, wanted))
    }

    /// The transactions that were open at the last refresh, if transactions are tracked.
    pub(super) fn open_transactions(&self) -> impl Iterator<Item = TransactionStart> {
        self.transactions.iter().flat_map(TransactionTracker::open_transactions)
    }

    /// Returns an offset below which every record's timestamp is before `time`.
    pub(super) fn offset_before(&mut self, time: i64) -> Result<i64> {
        self.log.with_retries(|log| log.offset_before(time))
    }

    /// Reads batches from the start of `read.window`, the offsets that the engine wants. A *live*
    /// read follows the end of the log, and gets `Again` if there is nothing yet, where any other
    /// read gets `Empty`. A read below the log's start gets `Trimmed`.
    pub(super) fn read(
        &mut self,
        read: &Read,
        buffers: &Buffers,
        monitor: &Monitor,
    ) -> Result<Reply> {
        let offset = read.window.start;
        let no_records = if read.is_live() { Reply::Again } else { Reply::Empty };
        // The log may have grown since the last refresh.
        if offset >= self.visible_end(read) {
            self.refresh()?;
            if offset >= self.visible_end(read).max(self.log.start) {
                return Ok(no_records);
            }
        }
        let end = read.window.end.min(self.visible_end(read));
        let reply = self.log.with_retries(|log| {
            if offset < log.start {
                return Ok(Some(Reply::Trimmed(log.start)));
            }
            let Some(mut bytes) = log.read(offset, read.max_bytes, buffers)? else {
                return Ok(None);
            };
            monitor.count(Counter::Requests, 1);
            monitor.count(Counter::BytesRead, bytes.len() as u64);

            let has_transactions = truncate_at(end, &mut bytes, read.is_live());
            if bytes.is_empty() {
                return Ok(None);
            }
            let mut aborted = Vec::new();
            if has_transactions
                && read.isolation == Isolation::ReadCommitted
                && let Some(transactions) = &mut self.transactions
            {
                aborted =
                    transactions.aborted(log, batch::batches(&bytes).map_while(Result::ok))?;
            }
            Ok(Some(Reply::Chunk(Chunk { bytes, aborted, ..Chunk::default() })))
        })?;
        if reply.is_none() && read.is_live() {
            self.refresh()?;
        }
        Ok(reply.unwrap_or(no_records))
    }

    /// Where the log ends at the read's isolation level.
    fn visible_end(&self, read: &Read) -> i64 {
        if read.isolation == Isolation::ReadCommitted { self.stable_end } else { self.log.end }
    }

    fn update_stable_end(&mut self) -> Result<()> {
        self.stable_end = match &mut self.transactions {
            // A saved copy holds no open transaction.
            Some(transactions) if self.log.copy.is_none() => {
                self.log.with_retries(|log| transactions.stable_end(log))?
            }
            _ => self.log.end,
        };
        Ok(())
    }
}

/// Drops the bytes after the batch that holds the last offset below `end`, since they may be half
/// written or part of an open transaction. Returns whether any batch that is left belongs to a
/// transaction.
fn truncate_at(end: i64, bytes: &mut Bytes, is_live: bool) -> bool {
    let mut kept_bytes = 0;
    let mut has_transactions = false;
    let mut reaches_end = false;
    for batch in batch::batches(bytes).map_while(Result::ok) {
        // A batch that starts at or past `end` is normally kept, and the engine ignores it as past
        // the read's window. A live read's window has no end, so that batch is dropped here.
        if is_live && batch.is_v2() && batch.offset() >= end {
            reaches_end = true;
            break;
        }
        kept_bytes += batch.as_bytes().len();
        has_transactions |= batch.is_transactional();
        if batch.last_offset() >= end - 1 {
            reaches_end = true;
            break;
        }
    }
    if reaches_end {
        bytes.truncate(kept_bytes);
    }
    has_transactions
}
