//! A topic of a cluster, or in a log directory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::scan::{Batches, Fold, Scan};
use crate::bounds::Bounds;
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::lookup::Lookup;
use crate::query::Query;
use crate::source::{self, Executor, block_on};

/// One topic of a cluster, or those of its partitions that a log directory holds.
///
/// Cloning is cheap, and it never goes stale: each question finds the partitions that are
/// there then.
#[derive(Clone)]
pub struct Topic {
    pub(super) inner: source::Topic,
    pub(super) executor: Arc<dyn Executor>,
}

impl Topic {
    /// The topic's name.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// The id of the topic's cluster, if the brokers give one, or the log directories agree on one.
    pub fn cluster_id(&self) -> Option<String> {
        self.inner.cluster_id()
    }

    /// Whether this is one of the topics that Kafka keeps for itself.
    pub fn is_internal(&self) -> bool {
        self.inner.is_internal()
    }

    /// The partitions that were there when the topic was opened, ascending.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = i32> + use<> {
        self.inner.partitions()
    }

    /// The latest record for a key.
    ///
    /// # Errors
    ///
    /// If the whole range could not be searched.
    pub fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        block_on(&*self.executor, self.inner.latest(key))
    }

    /// The latest record for a query's key. Unlike [`latest`](Self::latest), this can use an index,
    /// a decoded key, a range or any other setting of a query.
    ///
    /// The query is run backward for one record, whatever its own direction and limit. With filters,
    /// that is the latest record which passes them. With several keys, it is the latest of the first
    /// key that has any, and the look-up is absent only if all the keys are.
    ///
    /// ```
    /// use kseek::{Query, logdir::LogDir};
    ///
    /// # fn main() -> kseek::Result<()> {
    /// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
    /// let query = Query::backward().key("order_10086");
    /// assert!(orders.lookup(query.clone())?.record().is_some());
    /// assert!(orders.lookup(query.until(0))?.is_absent());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the query has neither a key nor a filter on the key, or the whole range could not be
    /// searched.
    pub fn lookup(&self, query: Query) -> Result<Lookup> {
        block_on(&*self.executor, self.inner.lookup(query))
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan::new(self.inner.scan(query), &self.executor)
    }

    /// Folds a query's matches where they are decoded, which is as fast as reading them can be.
    /// The query goes forward, and has no limit.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.inner.fold(query, reducer), &self.executor)
    }

    /// Every batch that overlaps the query's offsets, with markers and aborted ones. Limits count
    /// batches; keys, filters and times are refused.
    pub fn batches(&self, query: Query) -> Batches {
        Batches::new(self.inner.batches(query), &self.executor)
    }

    /// Where these partitions start and end, by ascending partition.
    ///
    /// # Errors
    ///
    /// If one is not there, or cannot be read.
    pub fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        block_on(&*self.executor, self.inner.bounds(partitions))
    }

    /// For each of these partitions, the first offset stamped at or after a time, even if that
    /// is a transaction marker or an aborted record. A partition with none is left out.
    ///
    /// # Errors
    ///
    /// If one is not there, or cannot be read.
    pub fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.offsets_at(time_ms, partitions))
    }

    /// For each of these partitions, the offset with its greatest timestamp. A partition with none
    /// is left out.
    ///
    /// # Errors
    ///
    /// If one is not there or cannot be read, or its leader is older than Kafka 3.0.
    pub fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.max_timestamp_offsets(partitions))
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
