//! The limits of a pool of worker threads, and one scan's share of the pool.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::scan_queue::{ScanQueue, WorkResult};
use super::threads::WorkerThreads;
use crate::batch::BatchDecoder;
use crate::limits::MEMORY_BYTES;
use crate::query::Query;

/// The limits that a caller has set for a whole pool. Where one is not set, a query may ask for
/// more than the default.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PoolLimits {
    pub(crate) threads: Option<usize>,
    pub(crate) memory: Option<usize>,
}

/// Threads that start on demand. Dropping the pool ends each of them after its current work.
#[derive(Default)]
pub(crate) struct WorkerPool {
    limits: PoolLimits,
    threads: Arc<WorkerThreads>,
    running_scans: AtomicUsize,
}

/// One scan's use of a pool. Dropping it discards the work that has not begun.
pub(crate) struct ScanWorkers {
    pool: Arc<WorkerPool>,
    pub(crate) queue: ScanQueue,
    /// For the jobs that run inline, on the thread that polls the scan.
    decoder: BatchDecoder,
    /// The query's limit.
    memory: usize,
}

impl WorkerPool {
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, threads: Arc::default(), running_scans: AtomicUsize::new(0) }
    }

    pub(crate) fn wait_until_idle(&self) {
        self.threads.wait_until_idle();
    }

    /// Lowers a query's threads and memory to the pool's limits.
    pub(crate) fn apply_limits(&self, query: &mut Query) {
        if let Some(most) = self.limits.threads {
            query.threads = Some(query.threads.map_or(most, |threads| threads.min(most)));
        }
        query.memory = query.memory.min(self.limits.memory.unwrap_or(usize::MAX));
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.threads.close();
    }
}

impl ScanWorkers {
    pub(crate) fn new(pool: &Arc<WorkerPool>, query: &Query) -> Self {
        pool.running_scans.fetch_add(1, Relaxed);
        Self {
            pool: pool.clone(),
            queue: ScanQueue::new(pool.threads.clone(), query),
            decoder: BatchDecoder::with_limit(query.max_batch_size),
            memory: query.memory,
        }
    }

    /// Returns the scan's even share of the pool's memory, given the scans that are running now.
    /// Results that the engine has not taken yet may use a quarter of that.
    pub(crate) fn share_memory(&self) -> usize {
        let all = self.pool.limits.memory.unwrap_or(MEMORY_BYTES.max(self.memory));
        let share = self.memory.min(all.div_ceil(self.pool.running_scans.load(Relaxed)));
        self.queue.set_max_memory(share / 4);
        share
    }

    pub(crate) fn poll_result(&mut self, context: &mut Context<'_>) -> Poll<WorkResult> {
        self.queue.poll_result(context, &mut self.decoder)
    }
}

impl Drop for ScanWorkers {
    fn drop(&mut self) {
        self.pool.running_scans.fetch_sub(1, Relaxed);
        self.queue.close();
    }
}
