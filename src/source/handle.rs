//! The methods that read a whole cluster or log directory, or several of its topics.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::around::Around;
use super::backend::{Backend, ByTopic};
use super::offsets;
use super::raw_scan::RawScan;
use super::scan::{Fold, Scan};
use super::shared::Shared;
use super::topic::Topic;
use crate::bounds::Bounds;
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::engine::skip_index::VerifiedBatches;
use crate::error::{Error, ErrorKind, Result};
use crate::query::Query;
use crate::record::Record;
use crate::stats::{Monitor, Stats};
use crate::system::{RateLimit, SpawnBlocking, WorkerPool};

/// A cluster or a log directory. `Client` and `blocking::Source` are its public forms.
#[derive(Clone)]
pub(crate) struct Source(pub(super) Arc<Shared>);

impl Source {
    /// `spawn_blocking` is for a source whose callers are async tasks.
    pub(crate) fn new(
        backend: Arc<dyn Backend>,
        workers: WorkerPool,
        monitor: Monitor,
        spawn_blocking: Option<SpawnBlocking>,
    ) -> Self {
        let workers = Arc::new(workers);
        let verified_batches = Arc::new(VerifiedBatches::new(monitor.clone()));
        Self(Arc::new(Shared {
            backend,
            workers,
            rate_limit: None,
            monitor,
            verified_batches,
            spawn_blocking,
        }))
    }

    /// A source like this one whose reads keep to `limit`.
    pub(crate) fn with_rate_limit(&self, limit: RateLimit) -> Self {
        Self(Arc::new(Shared { rate_limit: Some(limit), ..Shared::clone(&self.0) }))
    }

    /// The named topics in that order, or all topics sorted by name.
    pub(crate) async fn topics(&self, names: Option<&[Arc<str>]>) -> Result<Vec<Topic>> {
        let descriptions = self.0.backend.describe(names).await?;
        Ok(descriptions.into_iter().map(|it| Topic::new(self.0.clone(), it)).collect())
    }

    /// The topic's name, for the other methods of this type.
    ///
    /// A topic of another source is an error. This source may have a topic of the same name, and
    /// reading that instead would give a wrong answer.
    pub(crate) fn name(&self, topic: &Topic) -> Result<Arc<str>> {
        if Arc::ptr_eq(&topic.shared, &self.0) {
            return Ok(topic.description.name.clone());
        }
        let message = "it was opened by another client or log directory; open it with this one";
        Err(Error::new(ErrorKind::InvalidQuery, message).at_topic(topic.name()))
    }

    /// The [name](Self::name) of each topic.
    pub(crate) fn names<'a>(
        &self,
        topics: impl IntoIterator<Item = &'a Topic>,
    ) -> Result<BTreeSet<Arc<str>>> {
        topics.into_iter().map(|topic| self.name(topic)).collect()
    }

    /// The partitions by their topic's [name](Self::name). A topic may be listed more than once.
    pub(crate) fn select<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<ByTopic<BTreeSet<i32>>> {
        let mut by_topic = ByTopic::<BTreeSet<i32>>::new();
        for (topic, numbers) in partitions {
            by_topic.entry(self.name(topic)?).or_default().extend(numbers);
        }
        Ok(by_topic)
    }

    pub(crate) async fn bounds(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
    ) -> Result<ByTopic<Vec<Bounds>>> {
        offsets::bounds(&self.0, &partitions).await
    }

    /// With no time, this finds the offset that has each partition's greatest timestamp.
    pub(crate) async fn offsets_by_time(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
        time_ms: Option<i64>,
    ) -> Result<ByTopic<BTreeMap<i32, i64>>> {
        offsets::by_time(&self.0, &partitions, time_ms).await
    }

    /// If `topics` is an error, the scan gives it when it is first polled.
    pub(crate) fn scan(&self, topics: Result<BTreeSet<Arc<str>>>, query: Query) -> Scan {
        Scan(self.raw_scan(topics, query, sink::records()))
    }

    /// If `topics` is an error, the fold gives it when it is first polled.
    pub(crate) fn fold<A: 'static>(
        &self,
        topics: Result<BTreeSet<Arc<str>>>,
        query: Query,
        reducer: Reducer<A>,
    ) -> Fold<A> {
        Fold::new(self.raw_scan(topics, query.with_blocking_sink(), sink::fold(reducer)))
    }

    pub(crate) fn around(
        &self,
        centres: impl IntoIterator<Item = (impl AsRef<str>, i32, i64)>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        Around::new(&self.0, centres, before, after, query)
    }

    pub(crate) fn around_records(
        &self,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        Around::of_records(&self.0, records, before, after, query)
    }

    pub(crate) fn stats(&self) -> Stats {
        self.0.monitor.stats()
    }

    fn raw_scan<T: 'static>(
        &self,
        topics: Result<BTreeSet<Arc<str>>>,
        query: Query,
        sink: MakeSink<T>,
    ) -> RawScan<T> {
        let monitor = self.0.monitor.child();
        match topics {
            Ok(topics) => RawScan::new(&self.0, topics, query, sink, monitor),
            Err(error) => RawScan::failing(error, monitor),
        }
    }
}
