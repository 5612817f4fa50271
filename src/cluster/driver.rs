//! Serving the engine's needs from a cluster.
//!
//! Requests run as tasks, and chunks are sifted by workers. Both report back here, where the engine
//! lives, and nothing new is started unless the caller is asking for records.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::dispatcher::{Dispatcher, Event};
use super::session::Session;
use crate::assemble;
use crate::engine::{Engine, MakeSink};
use crate::error::Result;
use crate::query::Query;

pub(super) struct Driver<T> {
    pub(super) engine: Engine<T>,
    dispatcher: Dispatcher,
}

impl<T: 'static> Driver<T> {
    pub(super) fn new(
        session: Arc<Session>,
        round_trip: Duration,
        query: Query,
        sink: MakeSink<T>,
    ) -> Result<Self> {
        let dispatcher = Dispatcher::new(session, round_trip, &query);
        let Dispatcher { session, pace, .. } = &dispatcher;
        let engine = assemble::engine(query, sink, &session.layouts(), session.monitor.clone())?;
        Ok(Self { engine: engine.with_in_flight_bytes(pace.in_flight_bytes()), dispatcher })
    }

    /// Whether [`poll_next`](Self::poll_next) will be ready, with no need of the runtime.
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
        loop {
            while let Some(event) = self.dispatcher.next_event(context)? {
                self.handle(event)?;
            }
            if !is_top_up && let ready @ Poll::Ready(_) = self.engine.poll() {
                return ready;
            }
            let has_spawned = self.dispatch()?;
            // On a runtime of one thread, the tasks run only while this one yields.
            if is_top_up {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            // Planning can settle things too. New tasks must be polled once, to wake this one.
            let next = self.engine.poll();
            if next.is_ready() || (self.engine.is_waiting() && !has_spawned) {
                return next;
            }
        }
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        let engine = &mut self.engine;
        match event {
            Event::Bounds(all) => {
                all.into_iter().try_for_each(|(slot, bounds)| engine.handle_bounds(slot, bounds))?
            }
            Event::Offsets(all) => all
                .into_iter()
                .try_for_each(|(slot, _, offset)| engine.handle_offset(slot, offset))?,
            Event::EpochEnds(all) => {
                all.into_iter().try_for_each(|(slot, end)| engine.handle_epoch_end(slot, end))?
            }
            Event::Chunks(all) => {
                let jobs = all
                    .into_iter()
                    .filter_map(|(read, reply)| engine.handle_read(read, reply).transpose());
                self.dispatcher.sift(jobs.collect::<Result<_>>()?);
            }
            Event::Sifted(sifted) => engine.handle_sifted(*sifted)?,
            Event::Fetched(_) => {}
            Event::Watched => {
                self.dispatcher.session.layouts().iter().for_each(|it| engine.add_partitions(it))
            }
        }
        Ok(())
    }

    /// Starts tasks for what the engine needs, and says whether there were any.
    fn dispatch(&mut self) -> Result<bool> {
        if self.dispatcher.is_gathering() {
            return Ok(false);
        }
        let needs = self.engine.plan()?;
        let name = |slot| {
            let (topic, partition) = self.engine.name(slot);
            (topic.clone(), partition)
        };
        Ok(self.dispatcher.dispatch(needs, &name, self.engine.wants_new_partitions()))
    }
}
