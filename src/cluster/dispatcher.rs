//! Requests and sifting jobs that are under way.
//!
//! Nothing here depends on what a scan gives, so a program holds one copy of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::address::Address;
use super::pace::{Pace, Requests};
use super::retry::joined;
use super::security::BoxFuture;
use super::session::{Ask, Session};
use super::{epochs, fetch, offsets};
use crate::driver::Workers;
use crate::engine::{Job, Need, Read, Reply, Sifted, Slot};
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::summary::Bounds;

/// How often a scan that follows looks for new partitions.
const WATCH_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Dispatcher {
    pub(super) session: Arc<Session>,
    isolation: Isolation,
    workers: Workers,
    tasks: JoinSet<Result<Event>>,
    /// Unbounded in name only: each event answers a need, and the engine bounds those.
    sender: UnboundedSender<Event>,
    events: UnboundedReceiver<Event>,
    /// Reads that wait for a connection, where they gather into large requests.
    queued: Vec<Ask<Read>>,
    requests: HashMap<Option<Address>, usize>,
    pub(super) pace: Pace,
    /// Chunks that are with the workers.
    jobs: usize,
    is_watching: bool,
}

pub(super) enum Event {
    Bounds(Vec<(Slot, Bounds)>),
    Offsets(Vec<(Slot, i64, Option<i64>)>),
    EpochEnds(Vec<(Slot, epochs::EpochEnd)>),
    Chunks(Vec<(Read, Reply)>),
    Sifted(Box<Sifted>),
    /// A request to this leader has ended.
    Fetched(Option<Address>),
    Watched,
}

impl Dispatcher {
    pub(super) fn new(session: Arc<Session>, round_trip: Duration, query: &Query) -> Self {
        let (sender, events) = unbounded_channel();
        let from_workers = sender.clone();
        Self {
            session,
            isolation: query.isolation,
            workers: Workers::new(query, move |sifted| {
                drop(from_workers.send(Event::Sifted(Box::new(sifted))))
            }),
            tasks: JoinSet::new(),
            sender,
            events,
            queued: Vec::new(),
            requests: HashMap::new(),
            pace: Pace::new(round_trip),
            jobs: 0,
            is_watching: false,
        }
    }

    /// The next thing that has happened. If there is none, arranges to be woken when there is.
    pub(super) fn next_event(&mut self, context: &mut Context<'_>) -> Result<Option<Event>> {
        let event = match self.events.poll_recv(context) {
            Poll::Ready(Some(event)) => event,
            _ => match self.tasks.poll_join_next(context) {
                Poll::Ready(Some(outcome)) => joined(outcome)?,
                _ => return Ok(None),
            },
        };
        match &event {
            Event::Sifted(_) => self.jobs -= 1,
            Event::Fetched(leader) => *self.requests.entry(leader.clone()).or_default() -= 1,
            Event::Watched => self.is_watching = false,
            _ => {}
        }
        Ok(Some(event))
    }

    pub(super) fn sift(&mut self, jobs: Vec<Job>) {
        self.jobs += jobs.len();
        self.workers.sift(jobs);
    }

    /// Whether planning should wait. After each chunk, it would spread one round trip's questions
    /// over several.
    pub(super) fn is_gathering(&self) -> bool {
        self.jobs > 0 && self.pace.is_short()
    }

    /// Starts tasks for these needs and for the reads that wait, and says whether there were any.
    pub(super) fn dispatch(
        &mut self,
        needs: Vec<Need>,
        name: &dyn Fn(Slot) -> (Arc<str>, i32),
        wants_new_partitions: bool,
    ) -> bool {
        let (mut bounds, mut times, mut epochs) = (Vec::new(), Vec::new(), Vec::new());
        let before = self.tasks.len();
        for need in needs {
            let (topic, partition) = name(need.slot());
            match need {
                Need::Bounds(slot) => bounds.push(Ask::new(topic, partition, slot)),
                Need::Offset(slot, time) => times.push(Ask::new(topic, partition, (slot, time))),
                Need::EpochEnd(slot, epoch) => {
                    epochs.push(Ask::new(topic, partition, (slot, epoch)))
                }
                Need::Read(read) => {
                    self.pace.count(&read);
                    self.queued.push(Ask::new(topic, partition, read));
                }
            }
        }
        if !bounds.is_empty() {
            let bounds = offsets::bounds(self.session.clone(), bounds);
            spawn(&mut self.tasks, async { bounds.await.map(Event::Bounds) });
        }
        if !times.is_empty() {
            let offsets = offsets::at_times(self.session.clone(), self.isolation, times);
            spawn(&mut self.tasks, async { offsets.await.map(Event::Offsets) });
        }
        if !epochs.is_empty() {
            let ends = epochs::ends(self.session.clone(), epochs);
            spawn(&mut self.tasks, async { ends.await.map(Event::EpochEnds) });
        }
        for (leader, asks) in self.session.route(std::mem::take(&mut self.queued)) {
            self.send_reads(leader, asks);
        }
        if wants_new_partitions && !std::mem::replace(&mut self.is_watching, true) {
            let session = self.session.clone();
            spawn(&mut self.tasks, async move {
                tokio::time::sleep(WATCH_PAUSE).await;
                session.refresh(Duration::MAX).await.map(|_| Event::Watched)
            });
        }
        self.tasks.len() > before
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
            spawn(&mut self.tasks, async move {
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

/// Tokio's code for a task is compiled for each type of future, so they are all given one type.
fn spawn(
    tasks: &mut JoinSet<Result<Event>>,
    task: impl Future<Output = Result<Event>> + Send + 'static,
) {
    tasks.spawn(Box::pin(task) as BoxFuture<'_, _>);
}
