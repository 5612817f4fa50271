//! A scan's requests that are under way, each as a task.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::address::Address;
use super::pace::{Pace, Requests};
use super::session::{Ask, Session};
use super::tasks::Tasks;
use super::{epochs, fetch, offsets, time_lookup};
use crate::engine::{Need, Read, Reply, TopicLayout};
use crate::error::Result;
use crate::query::Isolation;
use crate::source::{Event, Needs, ScanIo};

/// How often a scan that follows looks for new partitions.
const WATCH_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Dispatcher {
    session: Arc<Session>,
    isolation: Isolation,
    tasks: Tasks<Outcome>,
    /// Unbounded in name only: each chunk answers a need, and the engine bounds those.
    sender: UnboundedSender<Vec<(Read, Reply)>>,
    chunks: UnboundedReceiver<Vec<(Read, Reply)>>,
    /// Reads that wait for a connection, where they gather into large requests.
    queued: Vec<Ask<Read>>,
    requests: HashMap<Option<Address>, usize>,
    pace: Pace,
    is_watching: bool,
}

/// How a task ends.
enum Outcome {
    Answered(Event),
    /// A request to this leader has delivered its chunks.
    Fetched(Option<Address>),
}

impl ScanIo for Dispatcher {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.session.layouts()
    }

    /// Starts tasks for these needs, and for the reads that wait.
    fn submit(&mut self, Needs { needs, name, wants_new_partitions }: Needs<'_>) -> bool {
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
            self.ask(offsets::bounds(self.session.clone(), bounds), Event::Bounds);
        }
        if !times.is_empty() {
            self.ask(
                time_lookup::offsets(self.session.clone(), self.isolation, times),
                Event::Offsets,
            );
        }
        if !epochs.is_empty() {
            self.ask(epochs::ends(self.session.clone(), epochs), Event::EpochEnds);
        }
        for (leader, asks) in self.session.route(std::mem::take(&mut self.queued)) {
            self.send_reads(leader, asks);
        }
        if wants_new_partitions && !std::mem::replace(&mut self.is_watching, true) {
            let session = self.session.clone();
            let watch = async move {
                tokio::time::sleep(WATCH_PAUSE).await;
                session.check_cancelled()?;
                session.refresh(Duration::MAX).await
            };
            self.ask(watch, |_| Event::Layouts);
        }
        self.tasks.len() > before
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        if let Poll::Ready(Some(chunks)) = self.chunks.poll_recv(context) {
            return Poll::Ready(Ok(Event::Chunks(chunks)));
        }
        Poll::Ready(Ok(match std::task::ready!(self.tasks.poll_next(context))? {
            Outcome::Answered(event) => {
                self.is_watching &= !matches!(event, Event::Layouts);
                event
            }
            Outcome::Fetched(leader) => {
                *self.requests.entry(leader).or_default() -= 1;
                Event::RequestEnded
            }
        }))
    }

    fn in_flight_bytes(&self) -> usize {
        self.pace.in_flight_bytes()
    }

    fn wants_few_rounds(&self) -> bool {
        self.pace.is_short()
    }
}

impl Dispatcher {
    pub(super) fn new(session: Arc<Session>, isolation: Isolation) -> Self {
        let (sender, chunks) = unbounded_channel();
        Self {
            pace: Pace::new(session.pool.round_trip()),
            session,
            isolation,
            tasks: Tasks::new(),
            sender,
            chunks,
            queued: Vec::new(),
            requests: HashMap::new(),
            is_watching: false,
        }
    }

    fn ask<T: 'static>(
        &mut self,
        answer: impl Future<Output = Result<T>> + Send + 'static,
        event: fn(T) -> Event,
    ) {
        self.tasks.spawn(async move { Ok(Outcome::Answered(event(answer.await?))) });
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
            let mut isolation = None;
            let fits = |ask: &mut Ask<Read>| {
                let Read { slot, expected_bytes, is_idle, .. } = ask.question;
                let fits = is_idle == are_idle
                    && *isolation.get_or_insert(ask.question.isolation) == ask.question.isolation
                    && (slots.is_empty() || expected_bytes <= room)
                    && slots.insert(slot);
                room = room.saturating_sub(if fits { expected_bytes } else { 0 });
                fits
            };
            let request = asks.extract_if(.., fits).collect();
            let (session, isolation) = (self.session.clone(), isolation.unwrap_or_default());
            let (sender, leader) = (self.sender.clone(), leader.clone());
            self.tasks.spawn(async move {
                let deliver = |chunks| drop(sender.send(chunks));
                fetch::fetch(&session, isolation, request, deliver)
                    .await
                    .map(|()| Outcome::Fetched(leader))
            });
            *requests += 1;
        }
        self.queued.append(&mut asks);
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.session.cancel();
    }
}
