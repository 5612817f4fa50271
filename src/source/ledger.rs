//! What became of the transactions past a partition's stable end.
//!
//! Below it, a committed read lists those that were aborted. Past it only their markers tell, so
//! all from there to the end is read for a ledger.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use super::backend::{BoxFuture, Event, Needs, ScanIo, Shared};
use super::driver::{ScanDriver, ScanSetup};
use crate::batch::{BatchDecoder, ControlKind};
use crate::engine::sink::{self, StoredBatch};
use crate::engine::{Need, Read, Reply, Slot, TopicLayout, TransactionStart, damage};
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::stats::Monitor;
use crate::summary::Bounds;

/// One partition's, from its stable end to its end.
#[derive(Default)]
pub(super) struct Ledger {
    /// Each with the offset of its marker, which ascends.
    aborted: Vec<(TransactionStart, i64)>,
    /// Each producer's first offset.
    open: BTreeMap<i64, i64>,
}

/// By partition.
pub(super) type Ledgers = BTreeMap<i32, Ledger>;

impl Ledger {
    /// Takes only its tuning from the query.
    pub(super) async fn read(
        host: &Shared,
        topic: &Arc<str>,
        partitions: &[Bounds],
        query: &Query,
        monitor: Monitor,
    ) -> Result<Ledgers> {
        let query = Query::tuned_as(query).isolation(Isolation::ReadUncommitted);
        let query = query.within(partitions.iter().map(|it| (it.partition, it.stable_end..it.end)));
        let setup = ScanSetup::new(host, slice::from_ref(topic), query, monitor).await?;
        let mut pump = ScanDriver::new(host, setup, sink::batches())?;
        let (mut ledgers, mut decoder) = (Ledgers::new(), BatchDecoder::new());
        while let Some(stored) = poll_fn(|context| pump.poll_next(context)).await? {
            ledgers.entry(stored.partition()).or_default().enter(&stored, &mut decoder)?;
        }
        Ok(ledgers)
    }

    pub(super) fn open(&self) -> impl Iterator<Item = TransactionStart> {
        self.open
            .iter()
            .map(|(&producer_id, &first_offset)| TransactionStart { first_offset, producer_id })
    }

    fn enter(&mut self, stored: &StoredBatch, decoder: &mut BatchDecoder) -> Result<()> {
        let (batch, offset) = (stored.batch(), stored.batch().offset());
        let Some(producer_id) = batch.producer_id().filter(|_| batch.is_transactional()) else {
            return Ok(());
        };
        if !batch.is_control() {
            self.open.entry(producer_id).or_insert(offset);
        } else if let Some(first_offset) = self.open.remove(&producer_id) {
            let marker = decoder.control(batch).map_err(|cause| {
                damage(cause).at_partition(stored.topic(), stored.partition()).at_offset(offset)
            })?;
            if marker.is_some_and(|marker| marker.kind() == ControlKind::Abort) {
                self.aborted.push((TransactionStart { first_offset, producer_id }, offset));
            }
        }
        Ok(())
    }

    fn annotate(&self, read: &Read, reply: &mut Reply) {
        let Reply::Chunk(chunk) = reply else { return };
        let ended = self.aborted.partition_point(|&(_, marker)| marker < read.window.start);
        let later = self.aborted[ended..].iter().map(|&(begun, _)| begun);
        chunk.aborted = later.filter(|it| it.first_offset < read.window.end).collect();
        chunk.open = self.open().collect();
    }
}

/// Puts a clerk in front of the server, if the query shows transactions.
pub(super) fn consulting(setup: ScanSetup, host: &Arc<Shared>) -> ScanSetup {
    if !setup.query.shows_transactions {
        return setup;
    }
    let (query, monitor) = (Query::tuned_as(&setup.query), setup.monitor.clone());
    let (server, host) = (setup.server, host.clone());
    let (accounts, held, reading) = Default::default();
    let clerk = Clerk { server, host, query, monitor, accounts, held, reading };
    ScanSetup { server: Box::new(clerk), ..setup }
}

/// Holds each chunk from past a stable end until the ledger for it has been read.
struct Clerk {
    server: Box<dyn ScanIo>,
    host: Arc<Shared>,
    query: Query,
    monitor: Monitor,
    accounts: HashMap<Slot, Account>,
    held: Vec<(Read, Reply)>,
    /// In a mutex only so that a scan is `Sync`.
    reading: Mutex<Option<Reading>>,
}

type Reading = BoxFuture<'static, Result<Vec<(Slot, Ledger)>>>;

struct Account {
    topic: Arc<str>,
    bounds: Option<Bounds>,
    ledger: Option<Ledger>,
}

impl ScanIo for Clerk {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.server.layouts()
    }

    fn take(&mut self, order: Needs<'_>) -> bool {
        for need in &order.needs {
            if let &Need::Bounds(slot) = need {
                let (topic, _) = (order.name)(slot);
                self.accounts.insert(slot, Account { topic, bounds: None, ledger: None });
            }
        }
        self.server.take(order)
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        loop {
            let served = self.release();
            if !served.is_empty() {
                return Poll::Ready(Ok(Event::Chunks(served)));
            }
            if let Poll::Ready(ledgers) = self.poll_ledgers(context)? {
                ledgers.into_iter().for_each(|(slot, it)| self.account(slot).ledger = Some(it));
                continue;
            }
            match std::task::ready!(self.server.poll_event(context))? {
                Event::Chunks(chunks) => self.held.extend(chunks),
                Event::Bounds(all) => {
                    all.iter().for_each(|&(slot, bounds)| self.account(slot).bounds = Some(bounds));
                    return Poll::Ready(Ok(Event::Bounds(all)));
                }
                event => return Poll::Ready(Ok(event)),
            }
        }
    }

    fn in_flight_bytes(&self) -> usize {
        self.server.in_flight_bytes()
    }

    fn wants_few_rounds(&self) -> bool {
        self.server.wants_few_rounds()
    }
}

impl Clerk {
    fn account(&mut self, slot: Slot) -> &mut Account {
        self.accounts.get_mut(&slot).expect("a partition's bounds are asked for first")
    }

    /// The chunks that need no ledger, or have theirs.
    fn release(&mut self) -> Vec<(Read, Reply)> {
        let is_served = |(read, reply): &mut (Read, Reply)| {
            let Account { bounds, ledger, .. } = &self.accounts[&read.slot];
            bounds.is_some_and(|it| read.window.start < it.stable_end)
                || ledger.as_ref().inspect(|ledger| ledger.annotate(read, reply)).is_some()
        };
        self.held.extract_if(.., is_served).collect()
    }

    fn poll_ledgers(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<(Slot, Ledger)>>> {
        let Some((first, _)) = self.held.first() else { return Poll::Pending };
        let reading = self.reading.get_mut().unwrap_or_else(PoisonError::into_inner);
        let future = reading.get_or_insert_with(|| {
            // One producer's transaction tends to be open in all of a topic's partitions.
            let topic = self.accounts[&first.slot].topic.clone();
            let lacking =
                self.accounts.iter().filter(|(_, it)| it.topic == topic && it.ledger.is_none());
            let (slots, bounds): (Vec<_>, Vec<_>) =
                lacking.filter_map(|(&slot, it)| Some((slot, it.bounds?))).unzip();
            let (host, query, monitor) =
                (self.host.clone(), self.query.clone(), self.monitor.child());
            Box::pin(async move {
                let mut all = Ledger::read(&host, &topic, &bounds, &query, monitor).await?;
                let ledgers = bounds.iter().map(|it| all.remove(&it.partition).unwrap_or_default());
                Ok(slots.into_iter().zip(ledgers).collect())
            })
        });
        let ledgers = std::task::ready!(future.as_mut().poll(context));
        *reading = None;
        Poll::Ready(ledgers)
    }
}
