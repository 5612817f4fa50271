//! Runs one scan, by passing data between the engine, the backend and the worker threads.
//!
//! The engine plans the scan, and does no I/O. It states *needs*: requests for offsets or for
//! bytes. The backend answers them. The driver never handles the bytes of a read. The worker that
//! receives them runs the *job* that decodes and filters them, and only its result comes back to
//! the engine. A *slot* is a partition's index within the scan.
//!
//! A driver starts new reads only while it is polled, so a slow caller slows the reads. After every
//! so many items, the engine asks for a *top-up*: the driver then starts more reads although items
//! are waiting, so that I/O overlaps with the caller's work.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::backend::{Event, Needs, ScanIo};
use super::rate_limited_io::RateLimitedIo;
use super::shared::Shared;
use crate::engine::skip_index::MakeSkipIndex;
use crate::engine::{Engine, MakeSink, Need};
use crate::error::Result;
use crate::limits::{IN_FLIGHT_BYTES, IN_FLIGHT_BYTES_PER_WORKER};
use crate::query::{CancelFlag, Query};
use crate::stats::Monitor;
use crate::system::{ScanWorkers, WorkResult};

/// Opens the index, if any, that lets a query skip offsets.
#[cfg(feature = "index")]
pub(crate) const MAKE_SKIP_INDEX: MakeSkipIndex = crate::index::skip_index;
#[cfg(not(feature = "index"))]
pub(crate) const MAKE_SKIP_INDEX: MakeSkipIndex = |_, _| None;

/// A scan whose topics have been found, and which has made no other request yet.
pub(super) struct ScanSetup {
    pub(super) io: Box<dyn ScanIo>,
    pub(super) query: Query,
    pub(super) monitor: Monitor,
}

/// Runs one engine, whose items are of type `T`.
pub(super) struct ScanDriver<T> {
    pub(super) engine: Engine<T>,
    io: Box<dyn ScanIo>,
    workers: ScanWorkers,
    cancel_flag: CancelFlag,
}

impl ScanSetup {
    /// Finds the topics, and prepares their I/O. `topics` must be sorted.
    pub(super) async fn new(
        shared: &Shared,
        topics: &[Arc<str>],
        mut query: Query,
        monitor: Monitor,
    ) -> Result<Self> {
        shared.workers.apply_limits(&mut query);
        let mut io = shared.backend.open(topics, &query, &monitor).await?;
        if let Some(limit) = &shared.rate_limit {
            io = Box::new(RateLimitedIo::new(io, limit.clone()));
        }
        Ok(Self { io, query, monitor })
    }
}

impl<T: 'static> ScanDriver<T> {
    pub(super) fn new(shared: &Shared, setup: ScanSetup, sink: MakeSink<T>) -> Result<Self> {
        let ScanSetup { io, query, monitor } = setup;
        let workers = ScanWorkers::new(&shared.workers, &query);
        let cancel_flag = query.cancel_flag.clone();
        let mut engine = Engine::new(query, sink, MAKE_SKIP_INDEX, &io.layouts(), monitor)?;
        engine.share_verified_batches(shared.verified_batches.clone());
        Ok(Self { engine, io, workers, cancel_flag })
    }

    /// If this is true, the next item needs no I/O and no job.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        !self.engine.is_top_up_due() && self.engine.has_item()
    }

    pub(super) async fn try_next(&mut self) -> Result<Option<T>> {
        poll_fn(|context| self.poll_next(context, Engine::poll)).await
    }

    /// `take` is [`Engine::poll`], or another way to take the engine's items.
    #[inline]
    pub(super) fn poll_next<U>(
        &mut self,
        context: &mut Context<'_>,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Result<Option<U>>> {
        loop {
            if let ready @ Poll::Ready(_) = self.take_next(&take) {
                return ready;
            }
            ready!(self.poll_ready(context))?;
        }
    }

    /// The next item or the end, if the engine has it already. This does no I/O and runs no job.
    #[inline]
    pub(super) fn take_next<U>(
        &mut self,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Result<Option<U>>> {
        if self.engine.is_top_up_due() { Poll::Pending } else { take(&mut self.engine) }
    }

    /// Works until the engine has its next item or has ended, but does not take the item.
    pub(super) fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let is_top_up = self.engine.take_top_up();
        self.collect_results(context)?;
        loop {
            if !is_top_up && self.engine.is_ready() {
                return Poll::Ready(Ok(()));
            }
            // New I/O must be polled once, or it would never wake this task.
            let has_results = self.submit_needs()? && self.collect_results(context)?;
            // On a runtime of one thread, the requests are sent only if this task yields.
            if is_top_up {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            // Planning alone can rule out the partitions that an item was waiting for.
            if self.engine.is_ready() {
                return Poll::Ready(Ok(()));
            }
            if self.engine.is_waiting() && !has_results {
                return Poll::Pending;
            }
        }
    }

    /// Gives the engine every result of the workers or of I/O, and returns whether there was any.
    fn collect_results(&mut self, context: &mut Context<'_>) -> Result<bool> {
        let mut has_results = false;
        loop {
            self.cancel_flag.check()?;
            // The workers' results are held back while too many bytes are waiting for the caller.
            if !self.engine.is_backed_up()
                && let Poll::Ready(result) = self.workers.poll_result(context)
            {
                match result {
                    WorkResult::Receipt(receipt) => {
                        self.io.handle_receipt(&receipt);
                        self.engine.handle_receipt(receipt)?;
                    }
                    WorkResult::Job(result) => self.engine.handle_job_result(*result)?,
                    WorkResult::Task(result) => self.engine.handle_task_result(result)?,
                    WorkResult::Failure(error) => return Err(error),
                }
            } else if let Poll::Ready(event) = self.io.poll_event(context)? {
                self.handle(event)?;
            } else {
                return Ok(has_results);
            }
            self.start_tasks();
            has_results = true;
        }
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Bounds(answers) => {
                for (slot, bounds) in answers {
                    self.engine.handle_bounds(slot, bounds)?;
                }
            }
            Event::Offsets(answers) => {
                for (slot, offset) in answers {
                    self.engine.handle_offset(slot, offset)?;
                }
            }
            Event::EpochEnds(answers) => {
                for (slot, end) in answers {
                    self.engine.handle_epoch_end(slot, end)?;
                }
            }
            Event::Layouts => {
                for layout in self.io.layouts() {
                    self.engine.add_partitions(&layout);
                }
            }
            Event::RequestEnded => {}
        }
        Ok(())
    }

    /// Queues the sink's tasks that can start, and returns whether there were any.
    fn start_tasks(&mut self) -> bool {
        let tasks = self.engine.take_tasks();
        let has_tasks = !tasks.is_empty();
        for task in tasks {
            self.workers.queue.run_task(task);
        }
        has_tasks
    }

    /// Plans, and passes the engine's needs to the backend. Returns whether that started any work.
    fn submit_needs(&mut self) -> Result<bool> {
        // Planning after each job would spread one round trip's requests over several.
        if self.engine.has_jobs() && self.io.wants_few_rounds() {
            return Ok(false);
        }
        // Two more shares cover the time between a job's end and the next request.
        let for_workers = (self.workers.queue.workers() + 2) * IN_FLIGHT_BYTES_PER_WORKER;
        let in_flight_bytes = self.io.in_flight_bytes(for_workers.max(IN_FLIGHT_BYTES));
        self.engine.set_memory_limits(self.workers.share_memory(), in_flight_bytes);
        let needs = self.engine.plan()?;
        let has_tasks = self.start_tasks();
        let queue = &self.workers.queue;
        for need in &needs {
            if let Need::Read(read) = need {
                queue.expect_reply(read, self.engine.set_up_job(read));
            }
        }
        let name = |slot| {
            let (topic, partition) = self.engine.name(slot);
            (topic.clone(), partition)
        };
        let wants_new_partitions = self.engine.wants_new_partitions();
        Ok(self.io.submit(Needs { needs, name: &name, queue, wants_new_partitions }) || has_tasks)
    }
}
