//! The life of a scan, whatever it gives: started on the first poll, and ended at the last.

use std::collections::BTreeSet;
use std::fmt;
use std::future::poll_fn;
use std::panic::RefUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::backend::{BoxFuture, Shared};
use super::driver::{ScanDriver, ScanSetup};
use crate::engine::MakeSink;
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::Summary;
use crate::trace::event;

pub(crate) struct RawScan<T> {
    state: State<T>,
    pub(crate) monitor: Monitor,
}

enum State<T> {
    /// In a mutex only so that a scan is `Sync`.
    Starting(Mutex<BoxFuture<'static, Result<Box<ScanDriver<T>>>>>),
    Running(Box<ScanDriver<T>>),
    Ended(Summary),
}

impl<T: 'static> RawScan<T> {
    pub(super) fn new(
        host: &Arc<Shared>,
        topics: BTreeSet<Arc<str>>,
        query: Query,
        sink: MakeSink<T>,
        monitor: Monitor,
    ) -> Self {
        let (host, topics, own) = (host.clone(), Vec::from_iter(topics), monitor.clone());
        let start = async move {
            let setup = open(&host, &topics, query, own).await?;
            #[cfg(feature = "aggregate")]
            if setup.query.is_table {
                return super::table::start(&host, setup, sink).await.map(Box::new);
            }
            ScanDriver::new(&host, setup, sink).map(Box::new)
        };
        Self { state: State::Starting(Mutex::new(Box::pin(start))), monitor }
    }

    #[cfg(feature = "aggregate")]
    pub(super) fn of(pump: ScanDriver<T>, monitor: Monitor) -> Self {
        Self { state: State::Running(Box::new(pump)), monitor }
    }

    /// One of several that share a monitor, and so the query's `max_bytes`.
    pub(super) fn further(
        host: &Arc<Shared>,
        topic: Arc<str>,
        mut query: Query,
        sink: MakeSink<T>,
        monitor: &Monitor,
    ) -> Self {
        query.spent_bytes = monitor.stats().bytes_read();
        Self::new(host, [topic].into(), query, sink, monitor.clone())
    }

    #[inline]
    pub(crate) async fn try_next(&mut self) -> Result<Option<T>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        match &self.state {
            State::Starting(_) => false,
            State::Running(pump) => pump.is_ready(),
            State::Ended(_) => true,
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match &self.state {
            State::Starting(_) => Summary::default(),
            State::Running(pump) => pump.engine.summary(),
            State::Ended(summary) => summary.clone(),
        }
    }

    #[inline]
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<T>>> {
        let next = loop {
            match &mut self.state {
                State::Running(pump) => {
                    break ready!(pump.poll_next(context)).inspect_err(|_| pump.engine.fail());
                }
                State::Ended(_) => return Poll::Ready(Ok(None)),
                State::Starting(start) => {
                    let start = start.get_mut().unwrap_or_else(PoisonError::into_inner);
                    match ready!(start.as_mut().poll(context)) {
                        Ok(pump) => self.state = State::Running(pump),
                        Err(error) => break Err(error),
                    }
                }
            }
        };
        if !matches!(next, Ok(Some(_))) {
            self.end();
        }
        Poll::Ready(next)
    }

    #[cold]
    fn end(&mut self) {
        event!(DEBUG, stats = ?self.monitor.stats(), "scan ends");
        self.state = State::Ended(self.summary());
    }
}

/// The topics' names ascend.
pub(super) async fn open(
    host: &Arc<Shared>,
    topics: &[Arc<str>],
    query: Query,
    monitor: Monitor,
) -> Result<ScanSetup> {
    event!(DEBUG, ?topics, direction = ?query.direction, "scan starts");
    let setup = ScanSetup::new(host, topics, query, monitor).await?;
    #[cfg(feature = "transactions")]
    let setup = super::ledger::consulting(setup, host);
    Ok(setup)
}

impl<T> fmt::Debug for RawScan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.monitor.stats().fmt(f)
    }
}

/// Does a store's waiting for a caller that has no runtime.
pub(crate) trait Executor: Send + Sync + RefUnwindSafe {
    /// Polls until that is ready, or the time is up.
    fn run(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>, limit: Option<Duration>);
}

pub(crate) fn block_on<F: Future>(executor: &dyn Executor, future: F) -> F::Output {
    let (mut future, mut output) = (pin!(future), None);
    executor.run(&mut |context| future.as_mut().poll(context).map(|it| output = Some(it)), None);
    output.expect("with no limit, a runner ends only when it is ready")
}
