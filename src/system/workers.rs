//! The worker threads and the memory that all scans of one client or log directory share.
//!
//! A *job* decodes and filters the bytes of one read. A scan runs its jobs *inline*, on the thread
//! that polls it, while they are small. It uses the pool's threads once it has more to decode.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use super::threads::max_threads;
use crate::batch::BatchDecoder;
use crate::engine::{Job, JobResult};
use crate::limits::{KIB, MEMORY_BYTES};
use crate::mutex::lock;
use crate::query::Query;

/// Decoding this much takes less time than starting or waking a thread.
const INLINE_BYTES: usize = 256 * KIB;

/// A worker with nothing to do ends after this long, and frees its decompression buffer.
const IDLE_TIME: Duration = Duration::from_secs(10);

thread_local! {
    /// A filter may run a scan of its own. That scan runs its jobs inline, since waiting for a
    /// worker from a worker could deadlock.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// The limits that a caller has set for a whole pool. Where one is not set, a query may ask for
/// more than the default.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PoolLimits {
    pub(crate) threads: Option<usize>,
    pub(crate) memory: Option<usize>,
}

/// Threads that start on demand. Dropping the pool ends each of them after its current job.
#[derive(Default)]
pub(crate) struct WorkerPool {
    limits: PoolLimits,
    queue: Arc<PoolQueue>,
    running_scans: AtomicUsize,
}

/// The queue on which idle workers wait.
#[derive(Default)]
struct PoolQueue {
    state: Mutex<PoolState>,
    has_work: Condvar,
}

#[derive(Default)]
struct PoolState {
    /// A scan has one entry here for each worker that it wants. A worker takes an entry, runs one
    /// job and puts the entry at the back, so scans take turns.
    requests: VecDeque<Arc<JobQueue>>,
    threads: usize,
    idle_threads: usize,
    is_closed: bool,
}

/// One scan's use of a pool. Dropping it discards the jobs that have not begun.
pub(crate) struct ScanWorkers {
    pool: Arc<WorkerPool>,
    queue: Arc<JobQueue>,
    /// For the jobs that run inline.
    decoder: BatchDecoder,
    /// How many workers the scan may use. It grows by one for each [`INLINE_BYTES`] of large jobs.
    workers: usize,
    max_threads: Option<usize>,
    memory: usize,
}

/// One scan's jobs and their results.
struct JobQueue {
    state: Mutex<JobQueueState>,
    max_batch_size: usize,
}

/// The queue needs no limit on its length, since the engine limits the bytes that it asks to be
/// read.
#[derive(Default)]
struct JobQueueState {
    jobs: VecDeque<Job>,
    results: VecDeque<JobResult>,
    /// The scan's entries in the pool's queue, including those that a worker has taken.
    worker_requests: usize,
    running_jobs: usize,
    /// Wakes the scan when a result arrives.
    waker: Option<Waker>,
    /// The memory that `results` holds.
    results_memory: usize,
    /// The memory of the latest result, which is the estimate for each running job's.
    last_result_memory: usize,
    /// The most memory for `results` and the running jobs' results together.
    max_memory: usize,
}

impl WorkerPool {
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, queue: Arc::default(), running_scans: AtomicUsize::new(0) }
    }

    /// Lowers a query's threads and memory to the pool's limits.
    pub(crate) fn apply_limits(&self, query: &mut Query) {
        if let Some(most) = self.limits.threads {
            query.threads = Some(query.threads.map_or(most, |threads| threads.min(most)));
        }
        query.memory = query.memory.min(self.limits.memory.unwrap_or(usize::MAX));
    }

    /// Asks for `count` workers to serve these jobs, and starts threads if too few are idle.
    /// Returns false if the pool has no thread and cannot start one.
    fn request_workers(&self, jobs: &Arc<JobQueue>, count: usize, max_threads: usize) -> bool {
        let mut state = lock(&self.queue.state);
        let lacking = (state.requests.len() + count).saturating_sub(state.idle_threads);
        for _ in 0..lacking.min(max_threads.saturating_sub(state.threads)) {
            let queue = self.queue.clone();
            let thread = thread::Builder::new().name("kseek-worker".into());
            if thread.spawn(move || queue.run_worker()).is_ok() {
                state.threads += 1;
            }
        }
        if state.threads == 0 {
            return false;
        }
        state.requests.extend(std::iter::repeat_n(jobs, count).cloned());
        let wakeups = count.min(state.idle_threads);
        drop(state);
        for _ in 0..wakeups {
            self.queue.has_work.notify_one();
        }
        true
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        lock(&self.queue.state).is_closed = true;
        self.queue.has_work.notify_all();
    }
}

impl PoolQueue {
    fn run_worker(&self) {
        IS_WORKER.set(true);
        let mut max_batch_size = 0;
        let mut decoder = BatchDecoder::with_limit(max_batch_size);
        let mut unfinished = None;
        while let Some(jobs) = self.next_request(unfinished) {
            if jobs.max_batch_size != max_batch_size {
                max_batch_size = jobs.max_batch_size;
                decoder = BatchDecoder::with_limit(max_batch_size);
            }
            unfinished = jobs.run_one(&mut decoder).then_some(jobs);
        }
    }

    /// Puts the request that the worker has just served at the back of the queue, and waits for one
    /// at the front. Returns `None` if the worker is to end, because it has been idle too long or
    /// the pool is closed.
    fn next_request(&self, unfinished: Option<Arc<JobQueue>>) -> Option<Arc<JobQueue>> {
        let mut state = lock(&self.state);
        state.requests.extend(unfinished);
        state.idle_threads += 1;
        let must_wait = |state: &mut PoolState| state.requests.is_empty() && !state.is_closed;
        let woken = self.has_work.wait_timeout_while(state, IDLE_TIME, must_wait);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.idle_threads -= 1;
        let request = state.requests.pop_front();
        if request.is_none() {
            state.threads -= 1;
        }
        request
    }
}

impl JobQueue {
    /// Runs one job on a worker. If there is no job, or no memory for one, this withdraws one of
    /// the scan's requests for a worker and returns false.
    fn run_one(&self, decoder: &mut BatchDecoder) -> bool {
        let mut state = lock(&self.state);
        let Some(job) = state.start_job() else {
            state.worker_requests -= 1;
            return false;
        };
        drop(state);
        self.add_result(job.run(decoder));
        true
    }

    fn add_result(&self, result: JobResult) {
        let mut state = lock(&self.state);
        state.running_jobs -= 1;
        state.last_result_memory = result.memory_size();
        state.results_memory += result.memory_size();
        state.results.push_back(result);
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl JobQueueState {
    /// Whether another job may start. A job's input is compressed, so its size does not bound the
    /// size of the result, and the latest result serves as an estimate. One job may always run, so
    /// that the scan makes progress.
    fn has_memory_for_job(&self) -> bool {
        let is_idle = self.running_jobs == 0 && self.results.is_empty();
        let expected = self.results_memory + (self.running_jobs + 1) * self.last_result_memory;
        is_idle || expected <= self.max_memory
    }

    fn start_job(&mut self) -> Option<Job> {
        if !self.has_memory_for_job() {
            return None;
        }
        let job = self.jobs.pop_front()?;
        self.running_jobs += 1;
        Some(job)
    }
}

impl ScanWorkers {
    pub(crate) fn new(pool: &Arc<WorkerPool>, query: &Query) -> Self {
        pool.running_scans.fetch_add(1, Relaxed);
        let max_batch_size = query.max_batch_size;
        Self {
            pool: pool.clone(),
            queue: Arc::new(JobQueue { state: Mutex::default(), max_batch_size }),
            decoder: BatchDecoder::with_limit(max_batch_size),
            workers: 0,
            max_threads: query.threads,
            memory: query.memory,
        }
    }

    /// The scan's even share of the pool's memory, given the scans that are running now.
    pub(crate) fn memory(&self) -> usize {
        let all = self.pool.limits.memory.unwrap_or(MEMORY_BYTES.max(self.memory));
        self.memory.min(all.div_ceil(self.pool.running_scans.load(Relaxed)))
    }

    /// Queues the jobs, and starts as many as the memory allows.
    pub(crate) fn submit(&mut self, jobs: Vec<Job>) {
        let bytes: usize = jobs.iter().map(Job::size).sum();
        if bytes > INLINE_BYTES {
            let wanted = self.workers + bytes.div_ceil(INLINE_BYTES);
            self.workers = wanted.min(max_threads(self.max_threads));
        }
        let mut state = lock(&self.queue.state);
        state.jobs.extend(jobs);
        // Results that the engine has not taken yet may use a quarter of the scan's memory.
        state.max_memory = self.memory() / 4;
        drop(state);
        self.start_jobs();
    }

    pub(crate) fn poll_result(&mut self, context: &mut Context<'_>) -> Poll<JobResult> {
        // The results that were taken before this call may have freed memory for another job.
        self.start_jobs();
        let mut state = lock(&self.queue.state);
        let Some(result) = state.results.pop_front() else {
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        state.results_memory -= result.memory_size();
        Poll::Ready(result)
    }

    /// Asks the pool for workers, or runs the jobs inline if the scan is to have none.
    fn start_jobs(&mut self) {
        let mut state = lock(&self.queue.state);
        if state.jobs.is_empty() || !state.has_memory_for_job() {
            return;
        }
        if self.workers > 0 && !IS_WORKER.get() {
            let more = state.jobs.len().min(self.workers - state.worker_requests);
            let max_threads = max_threads(self.max_threads);
            if more == 0 || self.pool.request_workers(&self.queue, more, max_threads) {
                state.worker_requests += more;
                return;
            }
        }
        // The scan polls for results right after this, so it needs no wake-up.
        state.waker = None;
        while let Some(job) = state.start_job() {
            drop(state);
            self.queue.add_result(job.run(&mut self.decoder));
            state = lock(&self.queue.state);
        }
    }
}

impl Drop for ScanWorkers {
    fn drop(&mut self) {
        self.pool.running_scans.fetch_sub(1, Relaxed);
        let mut state = lock(&self.queue.state);
        let jobs = std::mem::take(&mut state.jobs);
        let waker = state.waker.take();
        // A job holds the caller's filters. Their `Drop` can do anything, so it runs unlocked.
        drop(state);
        drop(jobs);
        drop(waker);
    }
}
