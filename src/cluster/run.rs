//! The life of a scan, whatever it gives: started on the first poll, and ended at the last.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::task::JoinSet;

use super::client::Client;
use super::driver::Driver;
use super::retry::joined;
use super::topic::Topic;
use crate::engine::MakeSink;
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::Summary;

pub(super) struct Run<T> {
    state: State<T>,
    pub(super) monitor: Monitor,
}

enum State<T> {
    /// The recipe becomes a task on the first poll, when there is sure to be a runtime.
    Starting(Option<Box<Recipe<T>>>, JoinSet<Result<Box<Driver<T>>>>),
    Running(Box<Driver<T>>),
    Ended(Summary),
}

struct Recipe<T> {
    client: Client,
    topics: Arc<[Topic]>,
    query: Query,
    sink: MakeSink<T>,
}

impl<T: 'static> Run<T> {
    pub(super) fn new(client: &Client, topics: &[Topic], query: Query, sink: MakeSink<T>) -> Self {
        let recipe = Recipe { client: client.clone(), topics: topics.into(), query, sink };
        Self {
            state: State::Starting(Some(Box::new(recipe)), JoinSet::new()),
            monitor: client.monitor.child(),
        }
    }

    #[inline]
    pub(super) async fn try_next(&mut self) -> Result<Option<T>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        match &self.state {
            State::Starting(..) => false,
            State::Running(driver) => driver.is_ready(),
            State::Ended(_) => true,
        }
    }

    pub(super) fn summary(&self) -> Summary {
        match &self.state {
            State::Starting(..) => Summary::default(),
            State::Running(driver) => driver.engine.summary(),
            State::Ended(summary) => summary.clone(),
        }
    }

    #[inline]
    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<T>>> {
        let next = loop {
            match &mut self.state {
                State::Running(driver) => {
                    break ready!(driver.poll_next(context)).inspect_err(|_| driver.engine.fail());
                }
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

impl<T: 'static> Recipe<T> {
    fn spawn(self: Box<Self>, task: &mut JoinSet<Result<Box<Driver<T>>>>, monitor: Monitor) {
        task.spawn(async move {
            let partitions = self.query.partitions.as_ref();
            let session = self.client.session(&self.topics, partitions, monitor).await?;
            Driver::new(session, self.client.round_trip(), self.query, self.sink).map(Box::new)
        });
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.monitor.stats().fmt(f)
    }
}
