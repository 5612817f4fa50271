//! Turning the reply to a read into a job, on any thread.
//!
//! The engine prepares each *job*, which decodes and matches the bytes of one read, when it plans
//! the read. So the thread that receives the bytes can start on them at once, while they are in its
//! cache. The engine gets only a [`Receipt`], and later the job's result.

use super::chunk_matcher::ChunkMatcher;
use super::collector::Collector;
use super::runner::Job;
use super::transactions::TransactionMode;
use super::window_batches::end_offset;
use crate::engine::exchange::{Read, Reply, WindowTransactions};
use crate::stats::Monitor;

/// All that a job needs but its read and its bytes.
pub(crate) struct JobSetup {
    pub(in crate::engine) transaction_mode: TransactionMode,
    pub(in crate::engine) chunk_matcher: ChunkMatcher,
    pub(in crate::engine) collector: Box<dyn Collector>,
    /// Whether the read's window is to end where its bytes end. The offsets above can then be
    /// requested without waiting for the job.
    pub(in crate::engine) shrinks_window: bool,
    pub(in crate::engine) monitor: Monitor,
}

/// Tells the engine that a read has been answered. It must get this before the job's result.
pub(crate) struct Receipt {
    /// The read as it was planned.
    pub(in crate::engine) read: Read,
    pub(in crate::engine) reply: ReceivedReply,
}

pub(in crate::engine) enum ReceivedReply {
    /// A job has `size` bytes, and its window ends at `window_end`.
    Job { size: usize, window_end: i64 },
    /// Any reply but [`Reply::Chunk`].
    NoChunk(Reply),
}

impl Receipt {
    pub(crate) fn expected_bytes(&self) -> usize {
        self.read.expected_bytes
    }

    /// The size of the chunk, or 0 if there is none.
    pub(crate) fn bytes(&self) -> usize {
        match self.reply {
            ReceivedReply::Job { size, .. } => size,
            ReceivedReply::NoChunk(_) => 0,
        }
    }
}

impl JobSetup {
    /// Returns the receipt for the reply, and a job if the reply has bytes.
    pub(crate) fn receive(self, mut read: Read, reply: Reply) -> (Receipt, Option<Job>) {
        let Reply::Chunk(mut chunk) = reply else {
            return (Receipt { read, reply: ReceivedReply::NoChunk(reply) }, None);
        };
        if let Some(transactions) = read.transactions.take() {
            WindowTransactions { aborted: chunk.aborted, open: chunk.open } = *transactions;
        }
        let planned = read.clone();
        if self.shrinks_window
            && let Some(end) = end_offset(&chunk.bytes).filter(|&end| end > read.window.start)
        {
            read.window.end = read.window.end.min(end);
        }
        // The engine counts the chunk's real size from here on.
        read.expected_bytes = chunk.bytes.len();
        let reply = ReceivedReply::Job { size: chunk.bytes.len(), window_end: read.window.end };
        let Self { transaction_mode, chunk_matcher, collector, monitor, .. } = self;
        let job = Job { read, chunk, transaction_mode, chunk_matcher, collector, monitor };
        (Receipt { read: planned, reply }, Some(job))
    }
}
