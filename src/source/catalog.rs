//! The questions that concern a whole source, or several of its topics.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::around::Around;
use super::backend::{Backend, Shared};
use super::raw_scan::RawScan;
use super::scan::{Fold, Scan};
use super::topic::Topic;
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::engine::skip_index::VerifiedBatches;
use crate::error::Result;
use crate::query::Query;
use crate::record::Record;
use crate::stats::{Monitor, Stats};
use crate::system::WorkerPool;

#[derive(Clone)]
pub(crate) struct Catalog(Arc<Shared>);

impl Catalog {
    pub(crate) fn new(store: Arc<dyn Backend>, crew: WorkerPool, monitor: Monitor) -> Self {
        let compared = Arc::new(VerifiedBatches::new(monitor.clone()));
        Self(Arc::new(Shared { store, crew: Arc::new(crew), monitor, compared }))
    }

    /// The named topics in that order, or all by name.
    pub(crate) async fn topics(&self, names: Option<&[Arc<str>]>) -> Result<Vec<Topic>> {
        let descriptions = self.0.store.describe(names).await?;
        Ok(descriptions.into_iter().map(|it| Topic::new(self.0.clone(), it)).collect())
    }

    pub(crate) fn scan(&self, topics: BTreeSet<Arc<str>>, query: Query) -> Scan {
        Scan(self.run(topics, query, sink::records()))
    }

    pub(crate) fn fold<A: 'static>(
        &self,
        topics: BTreeSet<Arc<str>>,
        query: Query,
        reducer: Reducer<A>,
    ) -> Fold<A> {
        Fold::new(self.run(topics, query, sink::fold(reducer)))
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

    fn run<T: 'static>(
        &self,
        topics: BTreeSet<Arc<str>>,
        query: Query,
        sink: MakeSink<T>,
    ) -> RawScan<T> {
        RawScan::new(&self.0, topics, query, sink, self.0.monitor.child())
    }
}
