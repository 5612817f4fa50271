//! A scan from its first poll to its last, whatever the type of its items.
//!
//! The first poll makes a *driver*, which does the scan's work. The `sink` that it is given makes
//! the items from the matching records. If the work may block and the caller is an async task, the
//! driver is *offloaded*: it is polled on a thread that may block.

use std::collections::BTreeSet;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use super::driver::{ScanDriver, ScanSetup};
use super::outcomes::annotate_transactions;
use super::shared::Shared;
use crate::engine::{Engine, MakeSink};
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::Summary;
use crate::system::{BoxFuture, SpawnBlocking, offload};
use crate::trace::event;

/// The common part of `Scan`, `Fold` and `Batches`. It sends no request until it is polled.
pub(crate) struct RawScan<T> {
    state: ScanState<T>,
    /// Set if the driver may block and the caller is an async task.
    spawn_blocking: Option<SpawnBlocking>,
    pub(crate) monitor: Monitor,
}

/// The futures are in mutexes only so that a scan is `Sync`.
enum ScanState<T> {
    Starting(Mutex<BoxFuture<'static, Result<Box<ScanDriver<T>>>>>),
    Running(Box<ScanDriver<T>>),
    /// The driver works on another thread until it has an item. The item stays in the engine, so
    /// a checkpoint never counts one that the caller has not been given.
    Offloaded {
        driver: Arc<Mutex<Option<Box<ScanDriver<T>>>>>,
        is_ready: Mutex<BoxFuture<'static, Result<Result<()>>>>,
    },
    Ended(Summary),
}

const HAS_DRIVER: &str = "the driver is taken back only after its work has ended";

impl<T: 'static> RawScan<T> {
    pub(super) fn new(
        shared: &Arc<Shared>,
        topics: BTreeSet<Arc<str>>,
        query: Query,
        sink: MakeSink<T>,
        monitor: Monitor,
    ) -> Self {
        let spawn_blocking = shared.spawn_blocking.filter(|_| query.may_block());
        let mut start: BoxFuture<'static, _> =
            Box::pin(start(shared.clone(), topics, query, sink, monitor.clone()));
        if let Some(spawn) = spawn_blocking {
            start = Box::pin(async move { offload(spawn, start).await? });
        }
        Self { state: ScanState::Starting(Mutex::new(start)), spawn_blocking, monitor }
    }

    /// Makes one of several scans that serve the same call. They share a monitor, and the query's
    /// `max_bytes` applies to their total.
    pub(super) fn part_of_question(
        shared: &Arc<Shared>,
        topic: Arc<str>,
        mut query: Query,
        sink: MakeSink<T>,
        monitor: &Monitor,
    ) -> Self {
        query.spent_bytes = monitor.stats().bytes_read();
        Self::new(shared, [topic].into(), query, sink, monitor.clone())
    }

    /// A scan whose driver has been made already, and may block.
    pub(super) fn with_driver(shared: &Shared, driver: ScanDriver<T>, monitor: Monitor) -> Self {
        let state = ScanState::Running(Box::new(driver));
        Self { state, spawn_blocking: shared.spawn_blocking, monitor }
    }

    /// A scan that gives this error when it is first polled.
    pub(super) fn failing(error: Error, monitor: Monitor) -> Self {
        let state = ScanState::Starting(Mutex::new(Box::pin(async { Err(error) })));
        Self { state, spawn_blocking: None, monitor }
    }

    #[inline]
    pub(crate) async fn try_next(&mut self) -> Result<Option<T>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// If this is true, [`poll_next`](Self::poll_next) is not pending.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        match &self.state {
            ScanState::Starting(_) | ScanState::Offloaded { .. } => false,
            ScanState::Running(driver) => driver.is_ready(),
            ScanState::Ended(_) => true,
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match &self.state {
            ScanState::Starting(_) => Summary::default(),
            ScanState::Running(driver) => driver.engine.summary(),
            ScanState::Offloaded { driver, .. } => {
                lock(driver).as_ref().expect(HAS_DRIVER).engine.summary()
            }
            ScanState::Ended(summary) => summary.clone(),
        }
    }

    #[inline]
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<T>>> {
        self.poll_with(context, Engine::poll)
    }

    /// `take` is [`Engine::poll`], or another way to take the engine's items.
    #[inline]
    pub(crate) fn poll_with<U>(
        &mut self,
        context: &mut Context<'_>,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Result<Option<U>>> {
        let next = match &mut self.state {
            ScanState::Running(driver) if self.spawn_blocking.is_none() => {
                driver.poll_next(context, take)
            }
            _ => self.poll_any_state(context, take),
        };
        let next = ready!(next);
        if !matches!(next, Ok(Some(_))) {
            self.end(next.is_err());
        }
        Poll::Ready(next)
    }

    fn poll_any_state<U>(
        &mut self,
        context: &mut Context<'_>,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Result<Option<U>>> {
        loop {
            match &mut self.state {
                ScanState::Starting(start) => {
                    let driver = ready!(lock(start).as_mut().poll(context))?;
                    self.state = ScanState::Running(driver);
                }
                ScanState::Running(driver) => {
                    let Some(spawn) = self.spawn_blocking else {
                        return driver.poll_next(context, take);
                    };
                    if let ready @ Poll::Ready(_) = driver.take_next(&take) {
                        return ready;
                    }
                    self.offload_driver(spawn);
                }
                ScanState::Offloaded { driver, is_ready } => {
                    let outcome = ready!(lock(is_ready).as_mut().poll(context));
                    let driver = lock(driver).take().expect(HAS_DRIVER);
                    self.state = ScanState::Running(driver);
                    outcome.flatten()?;
                }
                ScanState::Ended(_) => return Poll::Ready(Ok(None)),
            }
        }
    }

    /// Goes from `Running` to `Offloaded`.
    fn offload_driver(&mut self, spawn: SpawnBlocking) {
        let placeholder = ScanState::Ended(Summary::default());
        let ScanState::Running(driver) = std::mem::replace(&mut self.state, placeholder) else {
            unreachable!("only a running driver is offloaded");
        };
        let driver = Arc::new(Mutex::new(Some(driver)));
        let polled = driver.clone();
        let work =
            poll_fn(move |context| lock(&polled).as_mut().expect(HAS_DRIVER).poll_ready(context));
        let is_ready = Mutex::new(Box::pin(offload(spawn, Box::pin(work))) as _);
        self.state = ScanState::Offloaded { driver, is_ready };
    }

    /// Keeps the summary, and frees the driver's connections and memory.
    #[cold]
    fn end(&mut self, has_failed: bool) {
        match &mut self.state {
            ScanState::Ended(_) => return,
            ScanState::Running(driver) if has_failed => driver.engine.fail(),
            _ => {}
        }
        event!(DEBUG, stats = ?self.monitor.stats(), "scan ends");
        self.state = ScanState::Ended(Summary { is_incomplete: has_failed, ..self.summary() });
    }
}

impl<T> fmt::Debug for RawScan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.monitor.stats().fmt(f)
    }
}

async fn start<T: 'static>(
    shared: Arc<Shared>,
    topics: BTreeSet<Arc<str>>,
    query: Query,
    sink: MakeSink<T>,
    monitor: Monitor,
) -> Result<Box<ScanDriver<T>>> {
    let setup = set_up(&shared, &Vec::from_iter(topics), query, monitor).await?;
    #[cfg(feature = "aggregate")]
    if setup.query.is_table {
        return super::table::start(&shared, setup, sink).await.map(Box::new);
    }
    ScanDriver::new(&shared, setup, sink).map(Box::new)
}

/// Finds the topics, and prepares the I/O that the query needs. `topics` must be sorted.
pub(super) async fn set_up(
    shared: &Arc<Shared>,
    topics: &[Arc<str>],
    query: Query,
    monitor: Monitor,
) -> Result<ScanSetup> {
    event!(DEBUG, ?topics, direction = ?query.direction, "scan starts");
    let setup = ScanSetup::new(shared, topics, query, monitor).await?;
    // Testing the feature lets the linker drop `annotate_transactions` from a build without it.
    let shows_transactions = cfg!(feature = "transactions") && setup.query.shows_transactions;
    Ok(if shows_transactions { annotate_transactions(setup, shared) } else { setup })
}
