//! Passing the engine's needs to a server and its chunks to the crew, and their results back.
//!
//! Nothing new is started unless the caller is asking for records.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::backend::{Event, Needs, ScanIo, Shared};
use crate::assemble;
use crate::engine::{Engine, MakeSink};
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;
use crate::system::ScanWorkers;

pub(super) struct ScanDriver<T> {
    pub(super) engine: Engine<T>,
    server: Box<dyn ScanIo>,
    shift: ScanWorkers,
    /// Chunks that are being sifted.
    jobs: usize,
}

/// A scan whose topics have been found, and which has asked for nothing else yet.
pub(super) struct ScanSetup {
    pub(super) server: Box<dyn ScanIo>,
    pub(super) query: Query,
    pub(super) monitor: Monitor,
}

impl ScanSetup {
    /// The topics' names ascend.
    pub(super) async fn new(
        host: &Shared,
        topics: &[Arc<str>],
        mut query: Query,
        monitor: Monitor,
    ) -> Result<Self> {
        host.crew.restrain(&mut query);
        let server = host.store.open(topics, &query, &monitor).await?;
        Ok(Self { server, query, monitor })
    }
}

impl<T: 'static> ScanDriver<T> {
    pub(super) fn new(host: &Shared, setup: ScanSetup, sink: MakeSink<T>) -> Result<Self> {
        let ScanSetup { server, query, monitor } = setup;
        let shift = ScanWorkers::new(&host.crew, &query);
        let mut engine = assemble::engine(query, sink, &server.layouts(), monitor)?;
        engine.share(host.compared.clone());
        Ok(Self { engine, server, shift, jobs: 0 })
    }

    /// Whether [`poll_next`](Self::poll_next) will be ready, with no need of the server.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        !self.engine.is_top_up_due() && self.engine.has_item()
    }

    #[inline]
    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<T>>> {
        if !self.engine.is_top_up_due()
            && let ready @ Poll::Ready(_) = self.engine.poll()
        {
            return ready;
        }
        self.work(context)
    }

    fn work(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<T>>> {
        let is_top_up = self.engine.take_top_up();
        self.collect(context)?;
        loop {
            if !is_top_up && let ready @ Poll::Ready(_) = self.engine.poll() {
                return ready;
            }
            // What has begun must be polled once, to wake this task.
            let has_news = self.order()? && self.collect(context)?;
            // On a runtime of one thread, requests go on only while this task yields.
            if is_top_up {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            // Planning can settle things too.
            let next = self.engine.poll();
            if next.is_ready() || (self.engine.is_waiting() && !has_news) {
                return next;
            }
        }
    }

    /// Hands the engine all that has happened, and says whether anything had.
    fn collect(&mut self, context: &mut Context<'_>) -> Result<bool> {
        let mut has_news = false;
        loop {
            if !self.engine.is_backed_up()
                && let Poll::Ready(sifted) = self.shift.poll_sifted(context)
            {
                self.jobs -= 1;
                self.engine.handle_job_result(sifted)?;
            } else if let Poll::Ready(event) = self.server.poll_event(context)? {
                self.handle(event)?;
            } else {
                return Ok(has_news);
            }
            has_news = true;
        }
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        let engine = &mut self.engine;
        match event {
            Event::Bounds(all) => {
                all.into_iter().try_for_each(|(slot, bounds)| engine.handle_bounds(slot, bounds))?
            }
            Event::Offsets(all) => {
                all.into_iter().try_for_each(|(slot, offset)| engine.handle_offset(slot, offset))?
            }
            Event::EpochEnds(all) => {
                all.into_iter().try_for_each(|(slot, end)| engine.handle_epoch_end(slot, end))?
            }
            Event::Chunks(all) => {
                let jobs = all
                    .into_iter()
                    .filter_map(|(read, reply)| engine.handle_read(read, reply).transpose());
                let jobs: Vec<_> = jobs.collect::<Result<_>>()?;
                self.jobs += jobs.len();
                self.shift.sift(jobs);
            }
            Event::Layouts => self.server.layouts().iter().for_each(|it| engine.add_partitions(it)),
            Event::Room => {}
        }
        Ok(())
    }

    /// Gives the server what the engine needs, and says whether that began anything.
    fn order(&mut self) -> Result<bool> {
        // A plan after each chunk would spread one round trip's questions over several.
        if self.jobs > 0 && self.server.wants_few_rounds() {
            return Ok(false);
        }
        self.engine.set_room(self.shift.memory(), self.server.in_flight_bytes());
        let needs = self.engine.plan()?;
        let name = |slot| {
            let (topic, partition) = self.engine.name(slot);
            (topic.clone(), partition)
        };
        let wants_new_partitions = self.engine.wants_new_partitions();
        Ok(self.server.take(Needs { needs, name: &name, wants_new_partitions }))
    }
}
