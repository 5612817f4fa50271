//! Serving the engine's needs from a cluster.
//!
//! Requests run as tasks, and chunks are sifted by workers. Both report back here, where the engine
//! lives, and nothing new is started unless the caller is asking for records.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::address::Address;
use super::pace::{Pace, Requests};
use super::retry::joined;
use super::session::{Ask, Session};
use super::{epochs, fetch, offsets};
use crate::assemble;
use crate::driver::Workers;
use crate::engine::{Engine, MakeSink, Need, Read, Reply, Sifted, Slot};
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::summary::Bounds;

/// How often a scan that follows looks for new partitions.
const WATCH_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Driver<T> {
    pub(super) engine: Engine<T>,
    session: Arc<Session>,
    isolation: Isolation,
    workers: Workers,
    tasks: JoinSet<Result<Event>>,
    /// Unbounded in name only: each event answers a need, and the engine bounds those.
    sender: UnboundedSender<Event>,
    events: UnboundedReceiver<Event>,
    /// Reads that wait for a connection, where they gather into large requests.
    queued: Vec<Ask<Read>>,
    requests: HashMap<Option<Address>, usize>,
    pace: Pace,
    /// Chunks that are with the workers.
    jobs: usize,
    is_watching: bool,
}

enum Event {
    Bounds(Vec<(Slot, Bounds)>),
    Offsets(Vec<(Slot, i64, Option<i64>)>),
    EpochEnds(Vec<(Slot, epochs::EpochEnd)>),
    Chunks(Vec<(Read, Reply)>),
    Sifted(Box<Sifted>),
    /// A request to this leader has ended.
    Fetched(Option<Address>),
    Watched,
}

impl<T: 'static> Driver<T> {
    pub(super) fn new(
        session: Arc<Session>,
        connect_time: Duration,
        query: Query,
        sink: MakeSink<T>,
    ) -> Result<Self> {
        let (sender, events) = unbounded_channel();
        let (from_workers, pace) = (sender.clone(), Pace::new(connect_time));
        Ok(Self {
            isolation: query.isolation,
            workers: Workers::new(&query, move |sifted| {
                drop(from_workers.send(Event::Sifted(Box::new(sifted))))
            }),
            engine: assemble::engine(query, sink, &session.layouts(), session.monitor.clone())?
                .with_in_flight_bytes(pace.in_flight_bytes()),
            session,
            tasks: JoinSet::new(),
            sender,
            events,
            queued: Vec::new(),
            requests: HashMap::new(),
            pace,
            jobs: 0,
            is_watching: false,
        })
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
            self.take_events(context)?;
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

    /// Handles all that has happened, and arranges to be woken when more does.
    fn take_events(&mut self, context: &mut Context<'_>) -> Result<()> {
        loop {
            let event = match self.events.poll_recv(context) {
                Poll::Ready(Some(event)) => event,
                _ => match self.tasks.poll_join_next(context) {
                    Poll::Ready(Some(outcome)) => joined(outcome)?,
                    _ => return Ok(()),
                },
            };
            self.handle(event)?;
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
                let jobs = jobs.collect::<Result<Vec<_>>>()?;
                self.jobs += jobs.len();
                self.workers.sift(jobs);
            }
            Event::Sifted(sifted) => {
                self.jobs -= 1;
                engine.handle_sifted(*sifted)?;
            }
            Event::Fetched(leader) => *self.requests.entry(leader).or_default() -= 1,
            Event::Watched => {
                self.session.layouts().iter().for_each(|topic| engine.add_partitions(topic));
                self.is_watching = false;
            }
        }
        Ok(())
    }

    /// Starts tasks for what the engine needs, and says whether there were any.
    fn dispatch(&mut self) -> Result<bool> {
        // Planning after each chunk would spread one round trip's questions over several.
        if self.jobs > 0 && self.pace.is_short() {
            return Ok(false);
        }
        let (mut bounds, mut times, mut epochs) = (Vec::new(), Vec::new(), Vec::new());
        let before = self.tasks.len();
        for need in self.engine.plan()? {
            let (topic, partition) = self.engine.name(need.slot());
            match need {
                Need::Bounds(slot) => bounds.push(Ask::new(topic.clone(), partition, slot)),
                Need::Offset(slot, time) => {
                    times.push(Ask::new(topic.clone(), partition, (slot, time)))
                }
                Need::EpochEnd(slot, epoch) => {
                    epochs.push(Ask::new(topic.clone(), partition, (slot, epoch)))
                }
                Need::Read(read) => {
                    self.pace.count(&read);
                    self.queued.push(Ask::new(topic.clone(), partition, read));
                }
            }
        }
        if !bounds.is_empty() {
            let bounds = offsets::bounds(self.session.clone(), bounds);
            self.tasks.spawn(async { bounds.await.map(Event::Bounds) });
        }
        if !times.is_empty() {
            let offsets = offsets::at_times(self.session.clone(), self.isolation, times);
            self.tasks.spawn(async { offsets.await.map(Event::Offsets) });
        }
        if !epochs.is_empty() {
            let ends = epochs::ends(self.session.clone(), epochs);
            self.tasks.spawn(async { ends.await.map(Event::EpochEnds) });
        }
        for (leader, asks) in self.session.route(std::mem::take(&mut self.queued)) {
            self.send_reads(leader, asks);
        }
        if self.engine.wants_new_partitions() && !std::mem::replace(&mut self.is_watching, true) {
            let session = self.session.clone();
            self.tasks.spawn(async move {
                tokio::time::sleep(WATCH_PAUSE).await;
                session.refresh(Duration::MAX).await.map(|_| Event::Watched)
            });
        }
        Ok(self.tasks.len() > before)
    }

    fn send_reads(&mut self, leader: Option<Address>, mut asks: Vec<Ask<Read>>) {
        let Requests { per_broker, bytes_each } =
            self.pace.requests(asks.iter().map(|ask| &ask.question));
        let requests = self.requests.entry(leader.clone()).or_default();
        while *requests < per_broker && !asks.is_empty() {
            // A broker keeps only the last entry for a partition.
            let (mut slots, mut room) = (HashSet::new(), bytes_each);
            // A busy partition must not pay for thousands of idle ones in each of its requests.
            let are_idle = asks.iter().all(|ask| ask.question.is_idle);
            let fits = |ask: &mut Ask<Read>| {
                let Read { slot, expected_bytes, is_idle, .. } = ask.question;
                let fits = is_idle == are_idle
                    && (slots.is_empty() || expected_bytes <= room)
                    && slots.insert(slot);
                room = room.saturating_sub(if fits { expected_bytes } else { 0 });
                fits
            };
            let request = asks.extract_if(.., fits).collect();
            let (session, isolation) = (self.session.clone(), self.isolation);
            let (sender, leader) = (self.sender.clone(), leader.clone());
            self.tasks.spawn(async move {
                let deliver = |chunks| drop(sender.send(Event::Chunks(chunks)));
                fetch::fetch(&session, isolation, request, deliver)
                    .await
                    .map(|()| Event::Fetched(leader))
            });
            *requests += 1;
        }
        self.queued.append(&mut asks);
    }
}
