//! One partition, as a broker would serve it.

use std::path::{self, PathBuf};

use bytes::Bytes;

use super::log::Log;
use super::transactions::Transactions;
use crate::batch;
use crate::bounds::Bounds;
use crate::checksum;
use crate::engine::{Chunk, Read, Reply};
use crate::error::Result;
use crate::query::Isolation;
use crate::stats::{Counter, Monitor};
use crate::system::Buffers;

pub(super) struct Reader {
    log: Log,
    /// Only if some read may be a committed one.
    transactions: Option<Transactions>,
    stable_end: i64,
}

impl Reader {
    pub(super) fn open(directory: PathBuf, reads_committed: bool) -> Result<Self> {
        let transactions = reads_committed.then(Transactions::default);
        let mut reader = Self { log: Log::open(directory)?, transactions, stable_end: 0 };
        reader.find_stable_end().map(|()| reader)
    }

    /// Looks again at where the partition starts and ends.
    pub(super) fn refresh(&mut self) -> Result<()> {
        self.log.refresh()?;
        self.find_stable_end()
    }

    pub(super) fn bounds(&self, partition: i32) -> Bounds {
        let bounds = Bounds::new(partition, self.log.start, self.stable_end, self.log.end);
        let true_start = self.log.true_start.clamp(0, bounds.start);
        let path = path::absolute(&self.log.path).unwrap_or_default();
        let directory = checksum::castagnoli(path.as_os_str().as_encoded_bytes());
        Bounds { directory, true_start, true_end: self.log.true_end, ..bounds }
    }

    #[cfg(feature = "transactions")]
    pub(super) fn open_transactions(
        &self,
    ) -> impl Iterator<Item = crate::engine::TransactionStart> {
        self.transactions.iter().flat_map(Transactions::open)
    }

    pub(super) fn offset_before(&mut self, time: i64) -> Result<i64> {
        self.log.steadily(|log| log.offset_before(time))
    }

    pub(super) fn read(
        &mut self,
        read: &Read,
        buffers: &Buffers,
        monitor: &Monitor,
    ) -> Result<Reply> {
        let nothing = if read.is_live() { Reply::Again } else { Reply::Empty };
        if read.window.start >= self.visible_end(read) {
            self.refresh()?;
            if self.visible_end(read).max(self.log.start) <= read.window.start {
                return Ok(nothing);
            }
        }
        let (offset, end) = (read.window.start, read.window.end.min(self.visible_end(read)));
        let reply = self.log.steadily(|log| {
            if offset < log.start {
                return Ok(Some(Reply::Trimmed(log.start)));
            }
            let Some(mut bytes) = log.read(offset, read.max_bytes, buffers)? else {
                return Ok(None);
            };
            monitor.count(Counter::Requests, 1);
            monitor.count(Counter::BytesRead, bytes.len() as u64);

            let is_transactional = cut_at(end, &mut bytes, read.is_live());
            let hides = is_transactional && read.isolation == Isolation::ReadCommitted;
            let aborted = match self.transactions.as_mut().filter(|_| hides) {
                Some(transactions) => {
                    transactions.aborted(log, batch::batches(&bytes).map_while(Result::ok))?
                }
                None => Vec::new(),
            };
            Ok((!bytes.is_empty()).then_some(Reply::Chunk(Chunk {
                bytes,
                aborted,
                open: Vec::new(),
            })))
        })?;
        if reply.is_none() && read.is_live() {
            self.refresh()?;
        }
        Ok(reply.unwrap_or(nothing))
    }

    fn visible_end(&self, read: &Read) -> i64 {
        if read.isolation == Isolation::ReadCommitted { self.stable_end } else { self.log.end }
    }

    fn find_stable_end(&mut self) -> Result<()> {
        self.stable_end = match &mut self.transactions {
            Some(transactions) => self.log.steadily(|log| transactions.stable_end(log))?,
            None => self.log.end,
        };
        Ok(())
    }
}

/// Drops what lies past `end`, which may be half written or part of an open transaction. Says
/// whether any batch that is left belongs to a transaction.
fn cut_at(end: i64, bytes: &mut Bytes, is_live: bool) -> bool {
    let (mut size, mut is_transactional) = (0, false);
    let reaches_end = batch::batches(bytes).map_while(Result::ok).any(|batch| {
        // A live window has no end of its own to keep such a batch out.
        if is_live && batch.is_v2() && batch.offset() >= end {
            return true;
        }
        size += batch.as_bytes().len();
        is_transactional |= batch.is_transactional();
        batch.last_offset() >= end - 1
    });
    if reaches_end {
        bytes.truncate(size);
    }
    is_transactional
}
