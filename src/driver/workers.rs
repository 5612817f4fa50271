//! Where chunks are sifted: on the caller's thread while there are few, then on threads of the
//! scan's own.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use super::threads::max_threads;
use crate::batch::Decoder;
use crate::engine::{Job, Sifted};
use crate::limits::KIB;
use crate::query::Query;
use crate::stats::lock;

/// Less than this is sifted sooner than a thread could be started or woken.
const INLINE_BYTES: usize = 256 * KIB;

/// Dropping it ends the threads, each after the job that it is on.
pub(crate) struct Workers {
    shared: Arc<Shared>,
    decoder: Decoder,
    started: usize,
    max_threads: Option<usize>,
}

struct Shared {
    queue: Mutex<Queue>,
    has_work: Condvar,
    deliver: Box<dyn Fn(Sifted) + Send + Sync>,
    max_batch_size: usize,
}

/// The engine bounds the bytes in here.
#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    is_closed: bool,
}

impl Workers {
    /// Each job's result goes to `deliver`, on whichever thread ran it.
    pub(crate) fn new(query: &Query, deliver: impl Fn(Sifted) + Send + Sync + 'static) -> Self {
        let (queue, has_work) = Default::default();
        let max_batch_size = query.max_batch_size;
        Self {
            shared: Arc::new(Shared {
                queue,
                has_work,
                deliver: Box::new(deliver),
                max_batch_size,
            }),
            decoder: Decoder::with_limit(max_batch_size),
            started: 0,
            max_threads: query.threads,
        }
    }

    pub(crate) fn sift(&mut self, jobs: Vec<Job>) {
        let bytes: usize = jobs.iter().map(Job::size).sum();
        if bytes > INLINE_BYTES {
            self.start(bytes.div_ceil(INLINE_BYTES));
        }
        if self.started == 0 {
            return jobs
                .into_iter()
                .for_each(|job| (self.shared.deliver)(job.run(&mut self.decoder)));
        }
        let wakeups = jobs.len().min(self.started);
        lock(&self.shared.queue).jobs.extend(jobs);
        (0..wakeups).for_each(|_| self.shared.has_work.notify_one());
    }

    /// Starts up to `more` threads. Where the system allows none, the caller's does the work.
    fn start(&mut self, more: usize) {
        for _ in 0..more.min(max_threads(self.max_threads) - self.started) {
            let shared = self.shared.clone();
            let thread = thread::Builder::new().name("kseek-sift".into());
            self.started += usize::from(thread.spawn(move || shared.work()).is_ok());
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        *lock(&self.shared.queue) = Queue { jobs: VecDeque::new(), is_closed: true };
        self.shared.has_work.notify_all();
    }
}

impl Shared {
    fn work(&self) {
        let mut decoder = Decoder::with_limit(self.max_batch_size);
        while let Some(job) = self.next_job() {
            (self.deliver)(job.run(&mut decoder));
        }
    }

    fn next_job(&self) -> Option<Job> {
        let is_idle = |queue: &mut Queue| queue.jobs.is_empty() && !queue.is_closed;
        let queue = self.has_work.wait_while(lock(&self.queue), is_idle);
        queue.unwrap_or_else(PoisonError::into_inner).jobs.pop_front()
    }
}
