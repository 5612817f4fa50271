//! Finds out which transactions past a partition's stable end (its last stable offset) were
//! aborted, and which are still open.
//!
//! Below the stable end, a `read_committed` fetch lists the aborted transactions. Past it, only the
//! commit and abort markers show a transaction's outcome. So that part of the log is first read for
//! its markers. Until then, the scan's *chunks* (the bytes that its reads return) from that part
//! are held back from the engine.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use super::backend::{ByTopic, Event, Needs, ScanIo};
use super::driver::{ScanDriver, ScanSetup};
use super::shared::Shared;
use crate::batch::{BatchDecoder, ControlKind};
use crate::bounds::Bounds;
use crate::engine::sink::{self, StoredBatch};
use crate::engine::{Need, Read, Reply, Slot, TopicLayout, TransactionStart, batch_error};
use crate::error::Result;
use crate::mutex::lock;
use crate::query::{Isolation, Query};
use crate::stats::Monitor;
use crate::system::BoxFuture;

/// The aborted and the open transactions of one partition, from its stable end to its end.
#[derive(Default)]
pub(super) struct TransactionOutcomes {
    /// In the order of their markers.
    aborted: Vec<AbortedTransaction>,
    /// The first offset of each producer's open transaction, by producer id.
    open: BTreeMap<i64, i64>,
}

struct AbortedTransaction {
    start: TransactionStart,
    marker_offset: i64,
}

impl TransactionOutcomes {
    /// Reads the outcomes of these partitions, and returns them by topic and partition. Every topic
    /// is in the result. Of `query`, only the limits on bytes, memory and threads are used.
    pub(super) async fn read(
        shared: &Shared,
        partitions: &ByTopic<Vec<Bounds>>,
        query: &Query,
        monitor: Monitor,
    ) -> Result<ByTopic<BTreeMap<i32, Self>>> {
        let topics = Vec::from_iter(partitions.keys().cloned());
        let mut ranges = Vec::new();
        for (topic, of_topic) in partitions {
            ranges
                .extend(of_topic.iter().map(|it| (&**topic, it.partition, it.stable_end..it.end)));
        }
        let query = Query::tuned_as(query).isolation(Isolation::ReadUncommitted);
        let query = query.within_topics(ranges.into_iter());
        let setup = ScanSetup::new(shared, &topics, query, monitor).await?;
        let mut driver = ScanDriver::new(shared, setup, sink::batches())?;
        let mut decoder = BatchDecoder::new();
        let mut outcomes: ByTopic<BTreeMap<i32, Self>> =
            topics.into_iter().map(|topic| (topic, BTreeMap::new())).collect();
        while let Some(stored) = driver.try_next().await? {
            let of_topic = outcomes.get_mut(stored.topic()).expect("the scan is of these topics");
            of_topic.entry(stored.partition()).or_default().add_batch(&stored, &mut decoder)?;
        }
        Ok(outcomes)
    }

    pub(super) fn open(&self) -> impl Iterator<Item = TransactionStart> {
        let open = self.open.iter();
        open.map(|(&producer_id, &first_offset)| TransactionStart { first_offset, producer_id })
    }

    fn add_batch(&mut self, stored: &StoredBatch, decoder: &mut BatchDecoder) -> Result<()> {
        let batch = stored.batch();
        let offset = batch.offset();
        let Some(producer_id) = batch.producer_id().filter(|_| batch.is_transactional()) else {
            return Ok(());
        };
        if !batch.is_control() {
            self.open.entry(producer_id).or_insert(offset);
        } else if let Some(first_offset) = self.open.remove(&producer_id) {
            let marker = decoder.control(batch).map_err(|cause| {
                batch_error(cause)
                    .at_partition(stored.topic(), stored.partition())
                    .at_offset(offset)
            })?;
            if marker.is_some_and(|marker| marker.kind() == ControlKind::Abort) {
                let start = TransactionStart { first_offset, producer_id };
                self.aborted.push(AbortedTransaction { start, marker_offset: offset });
            }
        }
        Ok(())
    }

    /// Adds two lists to the chunk: the aborted transactions that overlap `read.window`, the
    /// offsets that the read is to cover, and all open transactions.
    fn annotate(&self, read: &Read, reply: &mut Reply) {
        let Reply::Chunk(chunk) = reply else { return };
        let ended = self.aborted.partition_point(|it| it.marker_offset < read.window.start);
        let later = self.aborted[ended..].iter().map(|aborted| aborted.start);
        chunk.aborted = later.filter(|start| start.first_offset < read.window.end).collect();
        chunk.open = self.open().collect();
    }
}

/// Wraps a scan's I/O, so that every chunk lists the transactions that affect its records.
pub(super) fn annotate_transactions(setup: ScanSetup, shared: &Arc<Shared>) -> ScanSetup {
    let annotator = TransactionAnnotator {
        io: setup.io,
        shared: shared.clone(),
        tuning: Query::tuned_as(&setup.query),
        monitor: setup.monitor.clone(),
        partitions: HashMap::new(),
        held_chunks: Vec::new(),
        outcomes_scan: Mutex::new(None),
    };
    ScanSetup { io: Box::new(annotator), ..setup }
}

/// Holds each chunk from past a stable end until its partition's outcomes have been read.
struct TransactionAnnotator {
    io: Box<dyn ScanIo>,
    shared: Arc<Shared>,
    /// The limits on bytes, memory and threads for reading the outcomes.
    tuning: Query,
    monitor: Monitor,
    /// By slot, which is a partition's index within the scan.
    partitions: HashMap<Slot, PartitionState>,
    held_chunks: Vec<(Read, Reply)>,
    /// In a mutex only so that a scan is `Sync`.
    outcomes_scan: Mutex<Option<BoxFuture<'static, Result<OutcomesBySlot>>>>,
}

type OutcomesBySlot = Vec<(Slot, TransactionOutcomes)>;

struct PartitionState {
    topic: Arc<str>,
    bounds: Option<Bounds>,
    outcomes: Option<TransactionOutcomes>,
}

impl ScanIo for TransactionAnnotator {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.io.layouts()
    }

    fn submit(&mut self, needs: Needs<'_>) -> bool {
        for need in &needs.needs {
            // New bounds may have a new stable end, so earlier outcomes are dropped.
            if let &Need::Bounds(slot) = need {
                let (topic, _) = (needs.name)(slot);
                self.partitions
                    .insert(slot, PartitionState { topic, bounds: None, outcomes: None });
            }
        }
        self.io.submit(needs)
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        loop {
            let chunks = self.release_chunks();
            if !chunks.is_empty() {
                return Poll::Ready(Ok(Event::Chunks(chunks)));
            }
            if let Poll::Ready(all_outcomes) = self.poll_outcomes(context)? {
                for (slot, outcomes) in all_outcomes {
                    self.partition(slot).outcomes = Some(outcomes);
                }
                continue;
            }
            match ready!(self.io.poll_event(context))? {
                Event::Chunks(chunks) => self.held_chunks.extend(chunks),
                Event::Bounds(all_bounds) => {
                    for &(slot, bounds) in &all_bounds {
                        self.partition(slot).bounds = Some(bounds);
                    }
                    return Poll::Ready(Ok(Event::Bounds(all_bounds)));
                }
                event => return Poll::Ready(Ok(event)),
            }
        }
    }

    fn in_flight_bytes(&self) -> usize {
        self.io.in_flight_bytes()
    }

    fn wants_few_rounds(&self) -> bool {
        self.io.wants_few_rounds()
    }
}

impl TransactionAnnotator {
    fn partition(&mut self, slot: Slot) -> &mut PartitionState {
        self.partitions.get_mut(&slot).expect("a partition's bounds are asked for first")
    }

    /// Takes the held chunks that can go to the engine. A chunk that starts below the stable end
    /// goes as it is. Any other goes once the outcomes are known, and is annotated with them here.
    fn release_chunks(&mut self) -> Vec<(Read, Reply)> {
        let can_go = |(read, reply): &mut (Read, Reply)| {
            let partition = &self.partitions[&read.slot];
            if partition.bounds.is_some_and(|bounds| read.window.start < bounds.stable_end) {
                return true;
            }
            if let Some(outcomes) = &partition.outcomes {
                outcomes.annotate(read, reply);
            }
            partition.outcomes.is_some()
        };
        self.held_chunks.extract_if(.., can_go).collect()
    }

    /// Reads the outcomes that the first held chunk waits for.
    fn poll_outcomes(&self, context: &mut Context<'_>) -> Poll<Result<OutcomesBySlot>> {
        let Some((first, _)) = self.held_chunks.first() else { return Poll::Pending };
        let mut scan = lock(&self.outcomes_scan);
        let topic = &self.partitions[&first.slot].topic;
        let future = scan.get_or_insert_with(|| self.read_outcomes(topic.clone()));
        let outcomes = ready!(future.as_mut().poll(context));
        *scan = None;
        Poll::Ready(outcomes)
    }

    /// One scan serves all of the topic's partitions, since a producer's transaction tends to be
    /// open in all of them.
    fn read_outcomes(&self, topic: Arc<str>) -> BoxFuture<'static, Result<OutcomesBySlot>> {
        let unread =
            self.partitions.iter().filter(|(_, it)| it.topic == topic && it.outcomes.is_none());
        let (slots, bounds): (Vec<_>, Vec<_>) =
            unread.filter_map(|(&slot, it)| Some((slot, it.bounds?))).unzip();
        let shared = self.shared.clone();
        let tuning = self.tuning.clone();
        let monitor = self.monitor.child();
        Box::pin(async move {
            let partitions = ByTopic::from([(topic.clone(), bounds)]);
            let mut by_topic =
                TransactionOutcomes::read(&shared, &partitions, &tuning, monitor).await?;
            let mut all = by_topic.remove(&topic).unwrap_or_default();
            let outcomes =
                partitions[&topic].iter().map(|it| all.remove(&it.partition).unwrap_or_default());
            Ok(slots.into_iter().zip(outcomes).collect())
        })
    }
}
