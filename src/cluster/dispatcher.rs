//! The I/O of one scan of a cluster: turns the engine's needs into requests that run as tasks.
//!
//! The engine plans the scan and does no I/O. A need is one thing that it asks for: a partition's
//! bounds, the offset at a time, the end of a leader epoch, or a read of some records.
//!
//! Needs for bounds, offsets and epochs are sent at once. Reads are queued, and packed into a
//! limited number of Fetch requests for each broker. In a long scan, the worker threads read their
//! replies. The engine names a partition by its slot,
//! which is the partition's index within the scan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::address::Address;
use super::epochs::{self, EpochParams};
use super::fetch::ReplyReceiver;
use super::fetch_sizer::FetchSizer;
use super::followers::{Rack, ReplicaReader};
use super::leader_call::PartitionRequest;
use super::leader_router::LeaderRouter;
use super::tasks::TaskSet;
use super::{fetch, offsets, time_lookup};
use crate::engine::{Need, Read, TopicLayout};
use crate::error::Result;
use crate::query::Isolation;
use crate::source::{Event, Needs, ScanIo};
use crate::system::{Placement, ScanQueue, WorkerFuture};

/// How often a scan that follows the end of the log looks for new partitions.
const METADATA_REFRESH_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Dispatcher {
    router: Arc<LeaderRouter>,
    /// Set if the client has a rack.
    replicas: Option<Arc<dyn ReplicaReader>>,
    /// The query's isolation level, which look-ups by time use. Each read states its own.
    isolation: Isolation,
    tasks: TaskSet<TaskOutput>,
    /// Reads whose broker has its limit of requests in flight. They are sent together later.
    queued_reads: Vec<PartitionRequest<Read>>,
    /// The number of Fetch tasks for each broker. The key `None` is for partitions with no leader.
    fetches_in_flight: HashMap<Option<Address>, usize>,
    sizer: FetchSizer,
    /// Whether a task is waiting to look for new partitions.
    is_refresh_scheduled: bool,
}

enum TaskOutput {
    /// An event for the scan's driver.
    Event(Event),
    /// A Fetch task has delivered all its results.
    FetchEnded { broker: Option<Address> },
}

impl ScanIo for Dispatcher {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.router.layouts()
    }

    /// Starts tasks for these needs, and for as many queued reads as the limits allow. Returns
    /// whether any task was started.
    fn submit(&mut self, Needs { needs, name, queue, wants_new_partitions }: Needs<'_>) -> bool {
        let tasks_before = self.tasks.len();
        let mut bounds = Vec::new();
        let mut times = Vec::new();
        let mut time_slots = Vec::new();
        let mut epochs = Vec::new();
        for need in needs {
            // `name` gives the topic and the partition that a slot stands for.
            let (topic, partition) = name(need.slot());
            match need {
                Need::Bounds(slot) => bounds.push(PartitionRequest::new(topic, partition, slot)),
                Need::Offset(slot, time) => {
                    times.push(PartitionRequest::new(topic, partition, time));
                    time_slots.push(slot);
                }
                Need::EpochEnd(slot, epoch) => {
                    epochs.push(PartitionRequest::new(
                        topic,
                        partition,
                        EpochParams { slot, epoch },
                    ));
                }
                Need::Read(read) => {
                    self.sizer.add_read(&read);
                    self.queued_reads.push(PartitionRequest::new(topic, partition, read));
                }
            }
        }
        if !bounds.is_empty() {
            let router = self.router.clone();
            self.spawn(async move { Ok(Event::Bounds(offsets::bounds(&router, bounds).await?)) });
        }
        if !times.is_empty() {
            let router = self.router.clone();
            let isolation = self.isolation;
            self.spawn(async move {
                let offsets = time_lookup::offsets(&router, isolation, times).await?;
                Ok(Event::Offsets(time_slots.into_iter().zip(offsets).collect()))
            });
        }
        if !epochs.is_empty() {
            let router = self.router.clone();
            self.spawn(async move { Ok(Event::EpochEnds(epochs::ends(&router, epochs).await?)) });
        }
        let mut by_broker = self.router.group_by_leader(std::mem::take(&mut self.queued_reads));
        if let Some(replicas) = &self.replicas {
            by_broker = replicas.regroup(by_broker);
        }
        for (broker, reads) in by_broker {
            self.start_fetches(broker, reads, queue);
        }
        if wants_new_partitions && !self.is_refresh_scheduled {
            self.schedule_refresh();
        }
        self.tasks.len() > tasks_before
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        let event = match ready!(self.tasks.poll_next(context))? {
            TaskOutput::Event(event) => event,
            TaskOutput::FetchEnded { broker } => {
                *self.fetches_in_flight.entry(broker).or_default() -= 1;
                Event::RequestEnded
            }
        };
        // Only the task of `schedule_refresh` gives this event.
        if matches!(event, Event::Layouts) {
            self.is_refresh_scheduled = false;
        }
        Poll::Ready(Ok(event))
    }

    fn in_flight_bytes(&mut self, for_workers: usize) -> usize {
        let bytes_read = self.router.monitor.stats().bytes_read();
        self.sizer.measure_rate(bytes_read, Instant::now());
        self.sizer.resize(for_workers, self.fetches_in_flight.len())
    }

    fn wants_few_rounds(&self) -> bool {
        self.sizer.is_short_scan()
    }
}

impl Dispatcher {
    pub(super) fn new(
        router: Arc<LeaderRouter>,
        rack: Option<&Rack>,
        isolation: Isolation,
    ) -> Self {
        Self {
            replicas: rack.map(|rack| rack.reader(&router)),
            sizer: FetchSizer::new(router.pool.min_round_trip()),
            router,
            isolation,
            tasks: TaskSet::new(),
            queued_reads: Vec::new(),
            fetches_in_flight: HashMap::new(),
            is_refresh_scheduled: false,
        }
    }

    fn spawn(&mut self, task: impl Future<Output = Result<Event>> + Send + 'static) {
        self.tasks.spawn(async move { task.await.map(TaskOutput::Event) });
    }

    /// Starts a task that waits and then refreshes the metadata, to find new partitions.
    fn schedule_refresh(&mut self) {
        self.is_refresh_scheduled = true;
        let router = self.router.clone();
        self.spawn(async move {
            tokio::time::sleep(METADATA_REFRESH_INTERVAL).await;
            router.check_cancelled()?;
            // The router lowers this read time-out to its own limit.
            router.refresh_metadata(Duration::MAX).await?;
            Ok(Event::Layouts)
        });
    }

    /// Starts as many Fetch tasks for one broker as its limit allows, and queues the other reads.
    fn start_fetches(
        &mut self,
        broker: Option<Address>,
        mut reads: Vec<PartitionRequest<Read>>,
        queue: &ScanQueue,
    ) {
        let limits = self.sizer.limits(reads.iter().map(|read| &read.params));
        let in_flight = self.fetches_in_flight.entry(broker.clone()).or_default();
        while *in_flight < limits.max_requests && !reads.is_empty() {
            let mut selected = take_reads_for_one_fetch(&mut reads, limits.bytes_per_request);
            let isolation = selected[0].params.isolation;
            let router = self.router.clone();
            let replicas = self.replicas.clone();
            let placement = Placement::default();
            let receiver = ReplyReceiver {
                queue: queue.clone(),
                // Waking a worker would only delay the replies of a short scan.
                placement: (!self.sizer.is_short_scan()).then(|| placement.clone()),
            };
            let broker = broker.clone();
            let task = self.tasks.in_runtime(async move {
                if let (Some(replicas), Some(broker)) = (replicas, &broker) {
                    selected = replicas.fetch(broker, selected, &receiver).await;
                }
                if !selected.is_empty() {
                    fetch::fetch(&router, isolation, selected, receiver).await?;
                }
                Ok(TaskOutput::FetchEnded { broker })
            });
            self.tasks.spawn(WorkerFuture::new(queue.clone(), placement, task));
            *in_flight += 1;
        }
        self.queued_reads.append(&mut reads);
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.router.cancel();
    }
}

/// Removes from `reads`, which is not empty, one or more reads that can share a Fetch request.
///
/// They have one isolation level, and together expect at most `max_bytes` unless there is only one.
fn take_reads_for_one_fetch(
    reads: &mut Vec<PartitionRequest<Read>>,
    max_bytes: usize,
) -> Vec<PartitionRequest<Read>> {
    // Idle partitions, which have had no new records lately, get requests of their own, after the
    // busy partitions. Otherwise each request for a busy partition would also list thousands of
    // idle ones.
    let wants_idle = reads.iter().all(|read| read.params.is_idle);
    // A request may list a partition only once, since a broker keeps only the last entry for it.
    let mut slots = HashSet::new();
    let mut bytes_left = max_bytes;
    let mut isolation = None;
    // The first read that is taken sets `isolation`. `slots.insert` comes last, so that it records
    // only the reads that are taken.
    let fits = |request: &mut PartitionRequest<Read>| {
        let read = &request.params;
        let fits = read.is_idle == wants_idle
            && *isolation.get_or_insert(read.isolation) == read.isolation
            && (slots.is_empty() || read.expected_bytes <= bytes_left)
            && slots.insert(read.slot);
        if fits {
            bytes_left = bytes_left.saturating_sub(read.expected_bytes);
        }
        fits
    };
    reads.extract_if(.., fits).collect()
}
