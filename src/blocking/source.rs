//! A cluster or a log directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::scan::{Around, Fold, Scan};
use super::topic::Topic;
use crate::bounds::Bounds;
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::query::Query;
use crate::record::Record;
use crate::source::{self, ByTopic, Executor, block_on};
use crate::stats::Stats;
use crate::system::RateLimit;

/// A cluster or a log directory. Clones share their threads, their memory and any connections.
#[derive(Clone)]
pub struct Source {
    pub(super) inner: source::Source,
    pub(super) executor: Arc<dyn Executor>,
}

impl Source {
    pub(crate) fn new(inner: source::Source, executor: Arc<dyn Executor>) -> Self {
        Self { inner, executor }
    }

    pub(crate) fn with_rate_limit(self, limit: RateLimit) -> Self {
        Self { inner: self.inner.with_rate_limit(limit), ..self }
    }

    /// The topic of this name.
    ///
    /// # Errors
    ///
    /// If the topic does not exist, or if the cluster or the directory cannot be read.
    pub fn topic(&self, name: &str) -> Result<Topic> {
        Ok(self.topics([name])?.remove(0))
    }

    /// The topics of these names, in that order.
    ///
    /// # Errors
    ///
    /// As for [`topic`](Self::topic).
    pub fn topics(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Topic>> {
        self.describe(Some(&Vec::from_iter(names.into_iter().map(|name| name.as_ref().into()))))
    }

    /// Every topic that the user may see, sorted by name.
    ///
    /// # Errors
    ///
    /// If the cluster or the directory cannot be read.
    pub fn list_topics(&self) -> Result<Vec<Topic>> {
        self.describe(None)
    }

    /// Runs a query over several topics, and merges the records of all their partitions into one
    /// sequence.
    ///
    /// The topics must have been opened by `self` or a clone of it. Otherwise the scan gives an
    /// error when it is first read.
    pub fn scan(&self, topics: &[Topic], query: Query) -> Scan {
        let names = self.inner.names(topics.iter().map(|topic| &topic.inner));
        Scan::new(self.inner.scan(names, query), &self.executor)
    }

    /// Folds a query's matches over several topics. See [`Topic::fold`].
    pub fn fold<A: 'static>(&self, topics: &[Topic], query: Query, reducer: Reducer<A>) -> Fold<A> {
        let names = self.inner.names(topics.iter().map(|topic| &topic.inner));
        Fold::new(self.inner.fold(names, query, reducer), &self.executor)
    }

    /// The record at each (topic, partition, offset), with `before` records before it and `after`
    /// records after it in its partition. See [`Neighbour`](crate::Neighbour).
    pub fn around(
        &self,
        centres: impl IntoIterator<Item = (impl AsRef<str>, i32, i64)>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        Around::new(self.inner.around(centres, before, after, query), &self.executor)
    }

    /// Like [`around`](Self::around), for records that a scan has found. Each of those records is
    /// given among its neighbours even if it has since been removed from the log.
    pub fn around_records(
        &self,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        Around::new(self.inner.around_records(records, before, after, query), &self.executor)
    }

    /// Like [`Topic::bounds`], for partitions of several topics, which share every request. The
    /// result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for [`Topic::bounds`].
    pub fn bounds<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, Vec<Bounds>>> {
        let partitions = self.select(partitions)?;
        block_on(&*self.executor, self.inner.bounds(partitions))
    }

    /// Like [`Topic::offsets_at`], for partitions of several topics, which share every request. The
    /// result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for [`Topic::offsets_at`].
    pub fn offsets_at<'a>(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, BTreeMap<i32, i64>>> {
        let partitions = self.select(partitions)?;
        block_on(&*self.executor, self.inner.offsets_by_time(partitions, Some(time_ms)))
    }

    /// Like [`Topic::max_timestamp_offsets`], for partitions of several topics, which share every
    /// request. The result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for
    /// [`Topic::max_timestamp_offsets`].
    pub fn max_timestamp_offsets<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, BTreeMap<i32, i64>>> {
        let partitions = self.select(partitions)?;
        block_on(&*self.executor, self.inner.offsets_by_time(partitions, None))
    }

    /// The total work done by this source and its clones.
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }

    /// The partitions by their topic's name. A topic of another source is an error.
    pub(super) fn select<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<ByTopic<BTreeSet<i32>>> {
        self.inner.select(partitions.into_iter().map(|(topic, numbers)| (&topic.inner, numbers)))
    }

    fn describe(&self, names: Option<&[Arc<str>]>) -> Result<Vec<Topic>> {
        let topics = block_on(&*self.executor, self.inner.topics(names))?;
        Ok(self.with_executor(topics))
    }

    pub(super) fn with_executor(&self, topics: Vec<source::Topic>) -> Vec<Topic> {
        topics.into_iter().map(|inner| Topic { inner, executor: self.executor.clone() }).collect()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}
