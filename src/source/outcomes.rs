//! Finds out which transactions past a partition's stable end (its last stable offset) were
//! aborted, and which are still open.
//!
//! Below the stable end, a `read_committed` fetch lists the aborted transactions. Past it, only the
//! commit and abort markers show a transaction's outcome. So that part of the log is first read for
//! its markers. Until then, the scan's own reads of that part are held back.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use super::backend::{ByTopic, Event, Needs, ScanIo};
use super::driver::{ScanDriver, ScanSetup};
use super::shared::Shared;
use crate::batch::{BatchDecoder, ControlKind};
use crate::bounds::Bounds;
use crate::engine::sink::{self, StoredBatch};
use crate::engine::{
    Need, Read, Receipt, Slot, TopicLayout, TransactionStart, WindowTransactions, batch_error,
};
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

    /// The aborted transactions that overlap these offsets, and all open transactions.
    fn of_window(&self, window: &Range<i64>) -> WindowTransactions {
        let ended = self.aborted.partition_point(|it| it.marker_offset < window.start);
        let later = self.aborted[ended..].iter().map(|aborted| aborted.start);
        let aborted = later.filter(|start| start.first_offset < window.end).collect();
        WindowTransactions { aborted, open: self.open().collect() }
    }
}

/// Wraps a scan's I/O, so that every read knows the transactions that affect its records.
pub(super) fn annotate_transactions(setup: ScanSetup, shared: &Arc<Shared>) -> ScanSetup {
    let annotator = TransactionAnnotator {
        io: setup.io,
        shared: shared.clone(),
        tuning: Query::tuned_as(&setup.query),
        monitor: setup.monitor.clone(),
        partitions: HashMap::new(),
        held_reads: Vec::new(),
        outcomes_scan: Mutex::new(None),
    };
    ScanSetup { io: Box::new(annotator), ..setup }
}

/// Holds each read from past a stable end until its partition's outcomes have been read.
struct TransactionAnnotator {
    io: Box<dyn ScanIo>,
    shared: Arc<Shared>,
    /// The limits on bytes, memory and threads for reading the outcomes.
    tuning: Query,
    monitor: Monitor,
    /// By slot, which is a partition's index within the scan.
    partitions: HashMap<Slot, PartitionState>,
    held_reads: Vec<Read>,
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

    fn submit(&mut self, mut needs: Needs<'_>) -> bool {
        for need in std::mem::take(&mut needs.needs) {
            match need {
                Need::Read(read) => self.held_reads.push(read),
                Need::Bounds(slot) => {
                    // New bounds may have a new stable end, so earlier outcomes are dropped.
                    let (topic, _) = (needs.name)(slot);
                    self.partitions
                        .insert(slot, PartitionState { topic, bounds: None, outcomes: None });
                    needs.needs.push(need);
                }
                _ => needs.needs.push(need),
            }
        }
        needs.needs.extend(self.release_reads().into_iter().map(Need::Read));
        let has_started_scan = self.start_outcomes_scan();
        self.io.submit(needs) || has_started_scan
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        if let Poll::Ready(all_outcomes) = self.poll_outcomes(context)? {
            for (slot, outcomes) in all_outcomes {
                self.partition(slot).outcomes = Some(outcomes);
            }
            return Poll::Ready(Ok(Event::RequestEnded));
        }
        let event = ready!(self.io.poll_event(context))?;
        if let Event::Bounds(all_bounds) = &event {
            for &(slot, bounds) in all_bounds {
                self.partition(slot).bounds = Some(bounds);
            }
        }
        Poll::Ready(Ok(event))
    }

    fn handle_receipt(&mut self, receipt: &Receipt) {
        self.io.handle_receipt(receipt);
    }

    fn in_flight_bytes(&mut self, for_workers: usize) -> usize {
        self.io.in_flight_bytes(for_workers)
    }

    fn wants_few_rounds(&self) -> bool {
        self.io.wants_few_rounds()
    }
}

impl TransactionAnnotator {
    fn partition(&mut self, slot: Slot) -> &mut PartitionState {
        self.partitions.get_mut(&slot).expect("a partition's bounds are asked for first")
    }

    /// Takes the held reads that can be sent. A read that starts below the stable end goes as it
    /// is. Any other goes once the outcomes are known, and takes them along.
    fn release_reads(&mut self) -> Vec<Read> {
        let can_go = |read: &mut Read| {
            let PartitionState { bounds, outcomes, .. } = &self.partitions[&read.slot];
            if bounds.is_some_and(|bounds| read.window.start < bounds.stable_end) {
                return true;
            }
            read.transactions = outcomes.as_ref().map(|it| Box::new(it.of_window(&read.window)));
            outcomes.is_some()
        };
        self.held_reads.extract_if(.., can_go).collect()
    }

    /// Starts reading the outcomes that a held read waits for, unless some are being read already.
    /// Returns whether it did.
    fn start_outcomes_scan(&self) -> bool {
        let mut scan = lock(&self.outcomes_scan);
        let mut partitions = self.held_reads.iter().map(|read| &self.partitions[&read.slot]);
        let (None, Some(first)) = (&*scan, partitions.find(|it| it.bounds.is_some())) else {
            return false;
        };
        *scan = Some(self.read_outcomes(first.topic.clone()));
        true
    }

    fn poll_outcomes(&self, context: &mut Context<'_>) -> Poll<Result<OutcomesBySlot>> {
        let mut scan = lock(&self.outcomes_scan);
        let Some(future) = &mut *scan else { return Poll::Pending };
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
