//! One scan's work, and its results on their way back to the engine.
//!
//! There are two kinds of work. A *job* decodes and filters the bytes of one read. A *call* is any
//! other closure: it reads a socket or a file, or runs one of the sink's tasks. Whichever thread
//! receives a read's reply [delivers](ScanQueue::deliver) it here, and that makes the job.
//!
//! The queue needs no limit on its length, since the engine limits the bytes that it asks for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::thread::{self, ThreadId};

use foldhash::HashMap;

use super::threads::{WorkQueue, WorkerThreads, is_worker};
use crate::batch::BatchDecoder;
use crate::engine::sink::{SinkTask, TaskResult};
use crate::engine::{Job, JobResult, JobSetup, Read, Receipt, Reply};
use crate::error::{Error, Result, catch_panic};
use crate::limits::{IN_FLIGHT_BYTES_PER_WORKER, KIB, MIB};
use crate::mutex::lock;
use crate::query::Query;
use crate::system::threads::max_threads;

/// Reading and decoding this much takes less time than starting or waking a thread.
const INLINE_BYTES: usize = 256 * KIB;

/// A scan gets workers once it has had this much to decode, even in pieces of [`INLINE_BYTES`].
const LONG_SCAN_BYTES: usize = 16 * MIB;

/// A thread looks for its own jobs among this many of the newest. There can be thousands of jobs.
const RECENT_JOBS: usize = 64;

/// A handle through which any thread adds to a scan's work.
#[derive(Clone)]
pub(crate) struct ScanQueue(Arc<SharedQueue>);

/// What the scan's driver must pass to the engine, in the order given.
pub(crate) enum WorkResult {
    Receipt(Receipt),
    Job(Box<JobResult>),
    Task(TaskResult),
    /// A read has failed, which ends the scan.
    Failure(Error),
}

type Call = Box<dyn FnOnce() + Send>;

enum Work {
    Job(Box<Job>),
    Call(Call),
}

struct SharedQueue {
    state: Mutex<QueueState>,
    threads: Arc<WorkerThreads>,
    /// The query's limit on threads, if it has one.
    max_threads: Option<usize>,
    /// How many workers the query's memory can keep busy. Half of it is for the bytes in flight.
    /// More workers would only add their own buffers to the memory.
    workers_for_memory: usize,
    max_batch_size: usize,
}

#[derive(Default)]
struct QueueState {
    /// For each read that has not been answered, by its id.
    setups: HashMap<u64, JobSetup>,
    /// Each job with the thread that received its bytes.
    jobs: VecDeque<(ThreadId, Box<Job>)>,
    calls: VecDeque<Call>,
    results: VecDeque<WorkResult>,
    /// How many workers the scan may use. It grows with the bytes that there are to decode.
    workers: usize,
    /// The size of all jobs so far.
    job_bytes: usize,
    /// The scan's requests for a worker, including those that a worker is serving.
    worker_requests: usize,
    /// How many pieces of work are running, and how many of those are jobs.
    running: usize,
    running_jobs: usize,
    /// Wakes the scan when a result arrives.
    waker: Option<Waker>,
    /// The memory that `results` holds.
    results_memory: usize,
    /// The memory of the latest job's result, which is the estimate for each running job's.
    last_result_memory: usize,
    /// The most memory for `results` and the running jobs' results together.
    max_memory: usize,
    /// Set if the scan is polled by a worker. A filter may run a scan of its own, and waiting for a
    /// worker from a worker could deadlock.
    is_inline: bool,
    is_closed: bool,
}

impl ScanQueue {
    pub(super) fn new(threads: Arc<WorkerThreads>, query: &Query) -> Self {
        let workers = usize::from(query.starts_with_worker && query.threads != Some(0));
        Self(Arc::new(SharedQueue {
            state: Mutex::new(QueueState { workers, ..QueueState::default() }),
            threads,
            max_threads: query.threads,
            workers_for_memory: (query.memory / 2 / IN_FLIGHT_BYTES_PER_WORKER).max(2),
            max_batch_size: query.max_batch_size,
        }))
    }

    /// Takes the replies to some reads, and queues a job for each that has bytes.
    pub(crate) fn deliver(&self, replies: Vec<(Read, Reply)>) {
        let mut state = lock(&self.0.state);
        let setups = Vec::from_iter(replies.iter().map(|(read, _)| state.setups.remove(&read.id)));
        drop(state);
        // A setup is missing only if the scan has been dropped.
        let receive =
            |(setup, (read, reply)): (Option<JobSetup>, _)| Some(setup?.receive(read, reply));
        let (receipts, jobs): (Vec<_>, Vec<_>) =
            setups.into_iter().zip(replies).filter_map(receive).unzip();
        let bytes = jobs.iter().flatten().map(Job::size).sum();
        let receiver = thread::current().id();

        let mut state = lock(&self.0.state);
        if state.is_closed {
            return drop(state);
        }
        state.results.extend(receipts.into_iter().map(WorkResult::Receipt));
        state.jobs.extend(jobs.into_iter().flatten().map(|job| (receiver, job.into())));
        state.job_bytes = state.job_bytes.saturating_add(bytes);
        self.add_workers(&mut state, bytes);
        self.request_workers(&mut state);
        wake_scan(state);
    }

    /// Answers a read with a closure that may block, such as one that reads a file.
    pub(crate) fn answer_with(
        &self,
        read: Read,
        answer: impl FnOnce(&Read) -> Result<Reply> + Send + 'static,
    ) {
        self.add_workers(&mut lock(&self.0.state), read.expected_bytes);
        let queue = self.clone();
        self.push_call(Box::new(move || {
            match catch_panic("reading", || answer(&read)).flatten() {
                Ok(reply) => queue.deliver(vec![(read, reply)]),
                Err(error) => queue.push_result(WorkResult::Failure(error)),
            }
        }));
    }

    /// Keeps the setup of a read's job until the reply is [delivered](Self::deliver).
    pub(crate) fn expect_reply(&self, read: &Read, setup: JobSetup) {
        lock(&self.0.state).setups.insert(read.id, setup);
    }

    pub(crate) fn run_task(&self, task: SinkTask) {
        let queue = self.clone();
        self.push_call(Box::new(move || queue.push_result(WorkResult::Task(task.run()))));
    }

    /// How many workers the scan may use so far.
    pub(crate) fn workers(&self) -> usize {
        lock(&self.0.state).workers
    }

    /// Queues a call if a worker will run it. Otherwise the call is dropped, as it is if the scan
    /// is dropped before the call begins.
    pub(super) fn call_on_worker(&self, call: Call) {
        let mut state = lock(&self.0.state);
        if state.is_closed {
            return drop(state);
        }
        state.calls.push_back(call);
        if !self.request_workers(&mut state) {
            let call = state.calls.pop_back();
            drop(state);
            drop(call);
        }
    }

    /// Sets the memory that the jobs' results may hold until the engine takes them.
    pub(super) fn set_max_memory(&self, bytes: usize) {
        lock(&self.0.state).max_memory = bytes;
    }

    /// Returns the next result. If the scan has no workers, this first does the work itself, with
    /// `decoder`.
    pub(super) fn poll_result(
        &self,
        context: &mut Context<'_>,
        decoder: &mut BatchDecoder,
    ) -> Poll<WorkResult> {
        let mut state = lock(&self.0.state);
        state.is_inline |= is_worker();
        // The results that were taken before this call may have freed memory for another job.
        if !self.request_workers(&mut state) {
            // This thread takes the results next, so it needs no wake-up.
            state.waker = None;
            while let Some(work) = state.start_work() {
                drop(state);
                self.0.run(work, decoder);
                state = lock(&self.0.state);
            }
        }
        let Some(result) = state.results.pop_front() else {
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        if let WorkResult::Job(result) = &result {
            state.results_memory -= result.memory_size();
        }
        Poll::Ready(result)
    }

    /// Discards the work that has not begun, and any that is added later.
    pub(super) fn close(&self) {
        use std::mem::take;
        let mut state = lock(&self.0.state);
        state.is_closed = true;
        let QueueState { setups, jobs, calls, results, waker, .. } = &mut *state;
        let discarded = (take(setups), take(jobs), take(calls), take(results), waker.take());
        // A job holds the caller's filters. Their `Drop` can do anything, so it runs unlocked.
        drop(state);
        drop(discarded);
    }

    /// Queues a call from the thread that polls the scan, which polls for results next.
    fn push_call(&self, call: Call) {
        let mut state = lock(&self.0.state);
        state.calls.push_back(call);
        self.request_workers(&mut state);
    }

    fn push_result(&self, result: WorkResult) {
        let mut state = lock(&self.0.state);
        state.results.push_back(result);
        wake_scan(state);
    }

    /// Allows one more worker for each [`INLINE_BYTES`] of new work, unless the work is small.
    fn add_workers(&self, state: &mut QueueState, bytes: usize) {
        if !state.is_inline && (bytes > INLINE_BYTES || state.job_bytes > LONG_SCAN_BYTES) {
            let wanted = state.workers + bytes.div_ceil(INLINE_BYTES);
            state.workers =
                wanted.min(self.0.workers_for_memory).min(max_threads(self.0.max_threads));
        }
    }

    /// Asks for as many workers as there is work that can start. Returns false if no worker will
    /// do that work, so that it must be done inline.
    fn request_workers(&self, state: &mut QueueState) -> bool {
        if state.workers == 0 || state.is_inline {
            return false;
        }
        let jobs = if state.has_memory_for_job() { state.jobs.len() } else { 0 };
        // The current thread takes the first job itself if it is a worker that has just received
        // the bytes. Waking another would move them to that one's cache.
        let is_next_own = is_worker() && jobs > 0;
        let wanted = state.running + state.calls.len() + jobs - usize::from(is_next_own);
        let more = wanted.min(state.workers).saturating_sub(state.worker_requests);
        let max_threads = max_threads(self.0.max_threads);
        if more > 0 && !self.0.threads.request(self.0.clone(), more, max_threads) {
            return false;
        }
        state.worker_requests += more;
        true
    }
}

impl WorkQueue for SharedQueue {
    fn max_batch_size(&self) -> usize {
        self.max_batch_size
    }

    fn run_one(&self, decoder: &mut BatchDecoder) -> bool {
        let mut state = lock(&self.state);
        let Some(work) = state.start_work() else {
            state.worker_requests -= 1;
            return false;
        };
        drop(state);
        self.run(work, decoder);
        true
    }
}

impl SharedQueue {
    /// Runs what [`QueueState::start_work`] has returned.
    fn run(&self, work: Work, decoder: &mut BatchDecoder) {
        match work {
            Work::Call(call) => {
                call();
                lock(&self.state).running -= 1;
            }
            Work::Job(job) => {
                let result = job.run(decoder);
                let mut state = lock(&self.state);
                state.running -= 1;
                state.running_jobs -= 1;
                state.last_result_memory = result.memory_size();
                state.results_memory += result.memory_size();
                state.results.push_back(WorkResult::Job(result.into()));
                wake_scan(state);
            }
        }
    }
}

impl QueueState {
    /// Whether another job may start. A job's input is compressed, so its size does not bound the
    /// size of the result, and the latest result serves as an estimate. One job may always run, so
    /// that the scan makes progress.
    fn has_memory_for_job(&self) -> bool {
        let is_idle = self.running_jobs == 0 && self.results_memory == 0;
        let expected = self.results_memory + (self.running_jobs + 1) * self.last_result_memory;
        is_idle || expected <= self.max_memory
    }

    /// Takes the current thread's next piece of work. A job whose bytes this thread received goes
    /// first, since they are in its cache. Another thread's job goes last.
    fn start_work(&mut self) -> Option<Work> {
        let can_start_job = !self.jobs.is_empty() && self.has_memory_for_job();
        let current = thread::current().id();
        let mut recent = self.jobs.len().saturating_sub(RECENT_JOBS)..self.jobs.len();
        let own_job = || recent.find(|&at| self.jobs[at].0 == current);
        let work = match can_start_job.then(own_job) {
            Some(Some(at)) => Work::Job(self.jobs.remove(at)?.1),
            Some(None) if self.calls.is_empty() => Work::Job(self.jobs.pop_front()?.1),
            _ => Work::Call(self.calls.pop_front()?),
        };
        self.running += 1;
        self.running_jobs += usize::from(matches!(work, Work::Job(_)));
        Some(work)
    }
}

/// Unlocks the queue, and then wakes the scan if it waits for a result.
fn wake_scan(mut state: MutexGuard<'_, QueueState>) {
    let waker = state.waker.take();
    drop(state);
    if let Some(waker) = waker {
        waker.wake();
    }
}
