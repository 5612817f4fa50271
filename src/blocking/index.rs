//! Building the indexes of one topic, or of several, and the calls that keeping them current needs.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use super::scan::Fold;
use super::source::Source;
use super::topic::Topic;
use crate::bounds::Bounds;
use crate::error::Result;
use crate::index::{Index, Indexed, Indexer};
use crate::query::Query;
use crate::source::{ByTopic, block_on};
use crate::system::BoxFuture;

/// How often a wait checks whether it is to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl Topic {
    /// Builds one index for each indexer, or brings it up to date. The fold gives one item for each
    /// partition, when that partition is done.
    ///
    /// The query may only choose partitions and set tuning options, such as threads and memory.
    /// Index files that have been written stay valid if the build is dropped or fails.
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        Fold::new(self.inner.index(index, indexers, query), &self.executor)
    }
}

impl Source {
    /// Like [`Topic::index`], for several topics in one scan, each with its own indexers. Fails if
    /// a topic is of another source.
    pub(crate) fn index<'a>(
        &self,
        index: &Index,
        indexers: impl Iterator<Item = (&'a Topic, Vec<Indexer>)>,
        query: Query,
    ) -> Result<Fold<Indexed>> {
        let mut by_topic = ByTopic::new();
        for (topic, indexers) in indexers {
            by_topic.insert(self.inner.name(&topic.inner)?, indexers);
        }
        Ok(Fold::new(self.inner.index(index, by_topic, query), &self.executor))
    }

    /// The named topics, or all. Returns `None` if `should_stop` ends the wait.
    pub(crate) fn topics_or_stop(
        &self,
        names: Option<&[Arc<str>]>,
        should_stop: &dyn Fn() -> bool,
    ) -> Option<Result<Vec<Topic>>> {
        let topics = self.wait(self.inner.topics(names), should_stop)?;
        Some(topics.map(|topics| self.with_executor(topics)))
    }

    /// The bounds up to which a build would index these partitions.
    pub(crate) fn bounds_to_index(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
    ) -> Result<ByTopic<Vec<Bounds>>> {
        if partitions.is_empty() {
            return Ok(ByTopic::new());
        }
        block_on(&*self.executor, self.inner.bounds_to_index(partitions))
    }

    /// Like [`bounds_to_index`](Self::bounds_to_index), but gives `take` each partition's topic and
    /// bounds as they arrive. The future must be polled within [`wait`](Self::wait).
    pub(crate) fn each_bounds_to_index(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
        take: impl Fn(Arc<str>, Bounds) + Send + Sync + 'static,
    ) -> BoxFuture<'static, Result<()>> {
        Box::pin(self.inner.clone().each_bounds_to_index(partitions, take))
    }

    /// Waits until the workers have finished what they began for scans that have been dropped. A
    /// process that exits sooner may leave half-written files.
    pub(crate) fn wait_for_workers(&self) {
        self.inner.wait_for_workers();
    }

    /// Runs a future of this source. Returns `None` if `should_stop` ends the wait.
    pub(crate) fn wait<F: Future>(
        &self,
        future: F,
        should_stop: &dyn Fn() -> bool,
    ) -> Option<F::Output> {
        let mut future = pin!(future);
        let mut output = None;
        while output.is_none() && !should_stop() {
            let mut poll = |context: &mut Context<'_>| {
                future.as_mut().poll(context).map(|it| output = Some(it))
            };
            self.executor.run(&mut poll, Some(STOP_CHECK_INTERVAL));
        }
        output
    }
}
