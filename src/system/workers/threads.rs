//! Worker threads that start on demand, and serve several queues of work in turn.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::batch::BatchDecoder;
use crate::mutex::lock;

/// A worker with nothing to do ends after this long, and frees its decompression buffer.
const IDLE_TIME: Duration = Duration::from_secs(10);

const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(2);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Whether the current thread is a worker of any pool.
pub(super) fn is_worker() -> bool {
    IS_WORKER.get()
}

/// One scan's work.
pub(super) trait WorkQueue: Send + Sync {
    /// The limit for the decoder that [`run_one`](Self::run_one) is given.
    fn max_batch_size(&self) -> usize;

    /// Does one piece of work. If there is none to do, this returns false, which withdraws one of
    /// the queue's requests for a worker.
    fn run_one(&self, decoder: &mut BatchDecoder) -> bool;
}

#[derive(Default)]
pub(super) struct WorkerThreads {
    state: Mutex<ThreadsState>,
    has_work: Condvar,
}

#[derive(Default)]
struct ThreadsState {
    /// A queue has one entry here for each worker that it wants. A worker takes an entry, does one
    /// piece of work and puts the entry at the back, so the queues take turns.
    requests: VecDeque<Arc<dyn WorkQueue>>,
    threads: usize,
    idle_threads: usize,
    is_closed: bool,
}

impl WorkerThreads {
    /// Asks for `count` more workers to serve `queue`, and starts threads if too few are idle.
    /// Returns false if there is no thread and none can be started.
    pub(super) fn request(
        self: &Arc<Self>,
        queue: Arc<dyn WorkQueue>,
        count: usize,
        max_threads: usize,
    ) -> bool {
        let mut state = lock(&self.state);
        let lacking = (state.requests.len() + count).saturating_sub(state.idle_threads);
        for _ in 0..lacking.min(max_threads.saturating_sub(state.threads)) {
            let threads = self.clone();
            let thread = thread::Builder::new().name("kseek-worker".into());
            if thread.spawn(move || threads.run_worker()).is_ok() {
                state.threads += 1;
            }
        }
        if state.threads == 0 {
            return false;
        }
        state.requests.extend(std::iter::repeat_n(queue, count));
        let wakeups = count.min(state.idle_threads);
        drop(state);
        for _ in 0..wakeups {
            self.has_work.notify_one();
        }
        true
    }

    /// Blocks until every thread is waiting for work. This polls, so that the workers need not
    /// signal each time that they become idle.
    pub(super) fn wait_until_idle(&self) {
        let is_idle = |state: &ThreadsState| state.idle_threads == state.threads;
        while !is_idle(&lock(&self.state)) {
            thread::sleep(IDLE_CHECK_INTERVAL);
        }
    }

    /// Ends each thread once no queue wants it.
    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_work.notify_all();
    }

    fn run_worker(&self) {
        IS_WORKER.set(true);
        let mut max_batch_size = 0;
        let mut decoder = BatchDecoder::with_limit(max_batch_size);
        let mut unfinished = None;
        while let Some(queue) = self.next_request(unfinished) {
            if queue.max_batch_size() != max_batch_size {
                max_batch_size = queue.max_batch_size();
                decoder = BatchDecoder::with_limit(max_batch_size);
            }
            unfinished = queue.run_one(&mut decoder).then_some(queue);
        }
    }

    /// Puts the request that the worker has just served at the back, and waits for one at the
    /// front. Returns `None` if the worker is to end, because it has been idle too long or the
    /// threads are closed.
    fn next_request(&self, unfinished: Option<Arc<dyn WorkQueue>>) -> Option<Arc<dyn WorkQueue>> {
        let mut state = lock(&self.state);
        state.requests.extend(unfinished);
        state.idle_threads += 1;
        let must_wait = |state: &mut ThreadsState| state.requests.is_empty() && !state.is_closed;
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
