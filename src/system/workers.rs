//! The threads and the memory that all the scans of one source share.
//!
//! A scan sifts on its caller's thread while it has few chunks, and then with the crew's help.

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

/// Less than this is sifted sooner than a thread could be started or woken.
const INLINE_BYTES: usize = 256 * KIB;

/// A thread with nothing to do ends after this long, and frees its scratch space.
const IDLE_TIME: Duration = Duration::from_secs(10);

thread_local! {
    /// A filter may run a scan of its own, which must not wait for the thread that it is on.
    static IS_IN_CREW: Cell<bool> = const { Cell::new(false) };
}

/// What a caller allows a source. Where it says nothing, a query may ask for more than the default.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PoolLimits {
    pub(crate) threads: Option<usize>,
    pub(crate) memory: Option<usize>,
}

/// Dropping it ends the threads, each after the job that it is on.
#[derive(Default)]
pub(crate) struct WorkerPool {
    limits: PoolLimits,
    hall: Arc<Hall>,
    scans: AtomicUsize,
}

/// Where the threads wait.
#[derive(Default)]
struct Hall {
    state: Mutex<HallState>,
    has_work: Condvar,
}

#[derive(Default)]
struct HallState {
    /// Each is a call for one thread. It goes to the back after each job, so that scans take turns.
    calls: VecDeque<Arc<Desk>>,
    threads: usize,
    idle: usize,
    is_closed: bool,
}

/// One scan's use of a crew. Dropping it withdraws the jobs that have not begun.
pub(crate) struct ScanWorkers {
    crew: Arc<WorkerPool>,
    desk: Arc<Desk>,
    decoder: BatchDecoder,
    /// How many threads the scan has earned so far.
    hands: usize,
    max_threads: Option<usize>,
    memory: usize,
}

struct Desk {
    papers: Mutex<Papers>,
    max_batch_size: usize,
}

/// The engine bounds the bytes in here.
#[derive(Default)]
struct Papers {
    jobs: VecDeque<Job>,
    sifted: VecDeque<JobResult>,
    /// The calls that are in the hall, or being answered.
    calls: usize,
    waker: Option<Waker>,
    running: usize,
    /// What the harvests in `sifted` weigh, and what the last one did.
    weight: usize,
    last_weight: usize,
    /// What they and those of the running jobs may weigh together.
    room: usize,
}

impl Papers {
    /// A chunk's size does not bound its harvest's, so a job may have to wait for room.
    fn has_room(&self) -> bool {
        let is_idle = self.running == 0 && self.sifted.is_empty();
        is_idle || self.weight + (self.running + 1) * self.last_weight <= self.room
    }

    fn start_job(&mut self) -> Option<Job> {
        let job = self.has_room().then(|| self.jobs.pop_front())??;
        self.running += 1;
        Some(job)
    }
}

impl WorkerPool {
    #[cfg(feature = "cluster")]
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, hall: Arc::default(), scans: AtomicUsize::new(0) }
    }

    /// Brings a query's tuning within the allowance.
    pub(crate) fn restrain(&self, query: &mut Query) {
        if let Some(most) = self.limits.threads {
            query.threads = Some(query.threads.map_or(most, |threads| threads.min(most)));
        }
        query.memory = query.memory.min(self.limits.memory.unwrap_or(usize::MAX));
    }

    /// Calls for this many threads, and says whether there is any to come.
    fn call(&self, desk: &Arc<Desk>, hands: usize, max_threads: usize) -> bool {
        let mut state = lock(&self.hall.state);
        let lacking = (state.calls.len() + hands).saturating_sub(state.idle);
        for _ in 0..lacking.min(max_threads.saturating_sub(state.threads)) {
            let hall = self.hall.clone();
            let thread = thread::Builder::new().name("kseek-sift".into());
            state.threads += usize::from(thread.spawn(move || hall.work()).is_ok());
        }
        if state.threads == 0 {
            return false;
        }
        state.calls.extend((0..hands).map(|_| desk.clone()));
        let wakeups = hands.min(state.idle);
        drop(state);
        (0..wakeups).for_each(|_| self.hall.has_work.notify_one());
        true
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        lock(&self.hall.state).is_closed = true;
        self.hall.has_work.notify_all();
    }
}

impl Hall {
    fn work(&self) {
        IS_IN_CREW.set(true);
        let (mut limit, mut decoder, mut unfinished) = (0, BatchDecoder::with_limit(0), None);
        while let Some(desk) = self.next_call(unfinished) {
            if desk.max_batch_size != limit {
                (limit, decoder) =
                    (desk.max_batch_size, BatchDecoder::with_limit(desk.max_batch_size));
            }
            unfinished = desk.answer_call(&mut decoder).then_some(desk);
        }
    }

    fn next_call(&self, unfinished: Option<Arc<Desk>>) -> Option<Arc<Desk>> {
        let mut state = lock(&self.state);
        state.calls.extend(unfinished);
        state.idle += 1;
        let is_idle = |state: &mut HallState| state.calls.is_empty() && !state.is_closed;
        let woken = self.has_work.wait_timeout_while(state, IDLE_TIME, is_idle);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        state.threads -= usize::from(state.calls.is_empty());
        state.calls.pop_front()
    }
}

impl Desk {
    /// Runs a job, or ends the call if none can start. Says whether the call still stands.
    fn answer_call(&self, decoder: &mut BatchDecoder) -> bool {
        let mut papers = lock(&self.papers);
        let Some(job) = papers.start_job() else {
            papers.calls -= 1;
            return false;
        };
        drop(papers);
        self.deliver(job.run(decoder));
        true
    }

    fn deliver(&self, sifted: JobResult) {
        let mut papers = lock(&self.papers);
        papers.running -= 1;
        papers.last_weight = sifted.weight();
        papers.weight += sifted.weight();
        papers.sifted.push_back(sifted);
        let waker = papers.waker.take();
        drop(papers);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl ScanWorkers {
    pub(crate) fn new(crew: &Arc<WorkerPool>, query: &Query) -> Self {
        crew.scans.fetch_add(1, Relaxed);
        let max_batch_size = query.max_batch_size;
        Self {
            crew: crew.clone(),
            desk: Arc::new(Desk { papers: Mutex::default(), max_batch_size }),
            decoder: BatchDecoder::with_limit(max_batch_size),
            hands: 0,
            max_threads: query.threads,
            memory: query.memory,
        }
    }

    /// The scan's even share of the memory, as things stand.
    pub(crate) fn memory(&self) -> usize {
        let all = self.crew.limits.memory.unwrap_or(MEMORY_BYTES.max(self.memory));
        self.memory.min(all.div_ceil(self.crew.scans.load(Relaxed)))
    }

    pub(crate) fn sift(&mut self, jobs: Vec<Job>) {
        let bytes: usize = jobs.iter().map(Job::size).sum();
        if bytes > INLINE_BYTES {
            let earned = self.hands + bytes.div_ceil(INLINE_BYTES);
            self.hands = earned.min(max_threads(self.max_threads));
        }
        let mut papers = lock(&self.desk.papers);
        papers.jobs.extend(jobs);
        papers.room = self.memory() / 4;
        drop(papers);
        self.start_jobs();
    }

    pub(crate) fn poll_sifted(&mut self, context: &mut Context<'_>) -> Poll<JobResult> {
        // The results that were taken before may have made room.
        self.start_jobs();
        let mut papers = lock(&self.desk.papers);
        let Some(sifted) = papers.sifted.pop_front() else {
            papers.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        papers.weight -= sifted.weight();
        Poll::Ready(sifted)
    }

    fn start_jobs(&mut self) {
        let mut papers = lock(&self.desk.papers);
        if papers.jobs.is_empty() || !papers.has_room() {
            return;
        }
        if self.hands > 0 && !IS_IN_CREW.get() {
            let more = papers.jobs.len().min(self.hands - papers.calls);
            if more == 0 || self.crew.call(&self.desk, more, max_threads(self.max_threads)) {
                papers.calls += more;
                return;
            }
        }
        // The caller looks for the results next, and needs no waking.
        papers.waker = None;
        while let Some(job) = papers.start_job() {
            drop(papers);
            self.desk.deliver(job.run(&mut self.decoder));
            papers = lock(&self.desk.papers);
        }
    }
}

impl Drop for ScanWorkers {
    fn drop(&mut self) {
        self.crew.scans.fetch_sub(1, Relaxed);
        let mut papers = lock(&self.desk.papers);
        let withdrawn = (std::mem::take(&mut papers.jobs), papers.waker.take());
        // A job holds the caller's filters, whose own drop may do anything.
        drop((papers, withdrawn));
    }
}
