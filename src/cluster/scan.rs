//! A running query.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::task::JoinSet;

use super::client::Client;
use super::driver::Driver;
use super::retry::joined;
use super::topic::Topic;
use crate::driver::StoredBatch;
use crate::engine::Yield;
use crate::error::Result;
use crate::query::Query;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The records that answer a [`Query`]. Dropping it stops its work.
///
/// Its bounds are fixed when it is first polled. It reads only a bounded way ahead of the caller.
/// What comes before an error is a correct start of the answer, and nothing follows it.
///
/// With the feature `stream`, it is a `Stream` too.
#[must_use = "a scan reads nothing until it is polled"]
pub struct Scan {
    state: State,
    monitor: Monitor,
}

enum State {
    /// The recipe becomes a task on the first poll, when there is sure to be a runtime.
    Starting(Option<Box<Recipe>>, JoinSet<Result<Box<Driver>>>),
    Running(Box<Driver>),
    Ended(Summary),
}

struct Recipe {
    client: Client,
    topics: Arc<[Topic]>,
    query: Query,
    yields: Yield,
}

impl Scan {
    pub(super) fn new(client: &Client, topics: &[Topic], query: Query, yields: Yield) -> Self {
        let recipe = Recipe { client: client.clone(), topics: topics.into(), query, yields };
        Self {
            state: State::Starting(Some(Box::new(recipe)), JoinSet::new()),
            monitor: client.monitor.child(),
        }
    }

    /// The next record, or `None` once the whole answer has been given.
    ///
    /// This is cancel-safe: if the future is dropped, no record is lost.
    ///
    /// # Errors
    ///
    /// If the query is invalid, or the rest of the answer cannot be had.
    #[inline]
    pub async fn try_next(&mut self) -> Result<Option<Record>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// All the records that are left.
    ///
    /// This is not cancel-safe: those collected so far go with the future.
    ///
    /// # Errors
    ///
    /// As for [`try_next`](Self::try_next).
    pub async fn try_collect(&mut self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        while let Some(record) = self.try_next().await? {
            records.push(record);
        }
        Ok(records)
    }

    /// Whether the next item is at hand. If not, this is the moment to flush output.
    #[inline]
    pub fn is_ready(&self) -> bool {
        match &self.state {
            State::Starting(..) => false,
            State::Running(driver) => driver.is_ready(),
            State::Ended(_) => true,
        }
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        match &self.state {
            State::Starting(..) => Summary::default(),
            State::Running(driver) => driver.engine.summary(),
            State::Ended(summary) => summary.clone(),
        }
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    #[inline]
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Record>>> {
        let next = loop {
            match &mut self.state {
                State::Running(driver) => break ready!(driver.poll_next(context)),
                State::Ended(_) => return Poll::Ready(Ok(None)),
                State::Starting(recipe, task) => {
                    if let Some(recipe) = recipe.take() {
                        recipe.spawn(task, self.monitor.clone());
                    }
                    match joined(ready!(task.poll_join_next(context)).expect("it has been spawned"))
                    {
                        Ok(driver) => self.state = State::Running(driver),
                        Err(error) => break Err(error),
                    }
                }
            }
        };
        if !matches!(next, Ok(Some(_))) {
            self.state = State::Ended(self.summary());
        }
        Poll::Ready(next)
    }
}

impl Recipe {
    fn spawn(self: Box<Self>, task: &mut JoinSet<Result<Box<Driver>>>, monitor: Monitor) {
        task.spawn(async move {
            let session = self.client.session(&self.topics, monitor).await?;
            Driver::new(session, self.client.round_trip(), self.query, self.yields).map(Box::new)
        });
    }
}

#[cfg(feature = "stream")]
impl futures_core::Stream for Scan {
    type Item = Result<Record>;

    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_next(context).map(Result::transpose)
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scan").field("stats", &self.monitor.stats()).finish_non_exhaustive()
    }
}

/// The batches that overlap a [`Query`]'s offsets. It behaves as a [`Scan`] does.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is polled"]
pub struct Batches(pub(super) Scan);

impl Batches {
    /// The next batch, or `None` at the end. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If the query is invalid, or the rest of the batches cannot be had.
    pub async fn try_next(&mut self) -> Result<Option<StoredBatch>> {
        Ok(self.0.try_next().await?.map(StoredBatch))
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor()
    }
}
