//! The scans of one side of a comparison of two topics.
//!
//! Records are compared by their *digests*, which are hashes. If the query is `latest_per_key`, the
//! side consists of each key's latest record, which is called a *table*. The parameter `side` is 0
//! for the first topic and 1 for the second.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::slice;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::aggregate::diff::{BucketSums, DigestEntries, DigestList, Surplus, UnmatchedRecords};
use crate::aggregate::table::Table;
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::error::Result;
use crate::query::{Direction, Filter, Query, QueryRole};
use crate::record::Record;
use crate::source::executor::{Executor, block_on};
use crate::source::raw_scan::{self, RawScan};
use crate::source::table;
use crate::source::topic::Topic;
use crate::stats::Monitor;
use crate::summary::{PartitionSummary, Strictness, Summary};

/// One of the two topics that are compared.
#[derive(Clone)]
pub(super) struct DiffSide {
    pub(super) topic: Topic,
    /// The caller's query, made lenient, so that a comparison that may be incomplete gives its
    /// differences before its error.
    pub(super) query: Query,
    /// The strictness that the caller asked for.
    pub(super) strictness: Strictness,
    pub(super) monitor: Monitor,
    /// Set for a blocking caller. Two sources may have different runtimes, so each side's scans
    /// must be polled by its own executor.
    pub(super) executor: Option<Arc<dyn Executor>>,
    /// Each key's latest record, if the query is for that. Later scans read it instead of the topic.
    table: Option<Arc<Table>>,
    pub(super) summary: Summary,
    pub(super) records: u64,
    /// For each partition whose range has no end, the first offset that has not been read.
    unread: BTreeMap<i32, i64>,
}

impl DiffSide {
    pub(super) fn new(topic: &Topic, query: Query) -> Self {
        Self {
            topic: topic.clone(),
            strictness: query.strictness,
            query: query.reporting_doubts(),
            monitor: topic.shared.monitor.child(),
            executor: None,
            table: None,
            summary: Summary::default(),
            records: 0,
            unread: BTreeMap::new(),
        }
    }

    /// Fixes the side's range, and adds the digests of all its records to `bucket_sums`.
    pub(super) async fn sum_digests(
        &mut self,
        side: usize,
        bucket_sums: &mut BucketSums,
    ) -> Result<()> {
        let mut query = self.query.clone();
        if query.is_table {
            query.check_for_fold()?;
            self.table = Some(self.wait(self.collect_table()).await?);
            query = query.reading_table();
        }
        let mut records = 0;
        let summary = self.fold(
            self.scan(query, sink::fold(bucket_sums.all_digests_reducer(side)))?,
            |digests: DigestList| {
                records += bucket_sums.add_digests(&digests, side);
                Ok(())
            },
        );
        self.summary = summary.await?;
        self.records = records;
        let is_open = |part: &&PartitionSummary| {
            part.until_cut.is_none() && self.query.end_of(&part.topic, part.partition).is_none()
        };
        let open = self.summary.partitions.iter().filter(is_open);
        self.unread = open.map(|part| (part.partition, part.range.end)).collect();
        Ok(())
    }

    /// Folds the same range again, and gives each accumulator to `take`.
    pub(super) async fn fold_again(
        &self,
        reducer: Reducer<DigestEntries>,
        take: impl FnMut(DigestEntries) -> Result<()>,
    ) -> Result<()> {
        let ranges = self.summary.partitions.iter().map(|part| (part.partition, part.range()));
        let query = match self.table {
            Some(_) => self.query.reading_table(),
            None => self.query.clone().within(ranges),
        };
        self.fold(self.scan(query, sink::fold(reducer))?, take).await.map(drop)
    }

    /// Whether the range may gain records: it has no fixed end, and producers can write to the
    /// topic.
    pub(super) fn may_grow(&self) -> bool {
        !self.unread.is_empty() && self.topic.shared.backend.is_writable()
    }

    /// Adds the records that were written since the last read, and returns whether the log grew.
    pub(super) async fn read_added(
        &mut self,
        side: usize,
        bucket_sums: &BucketSums,
        unmatched: &mut UnmatchedRecords,
    ) -> Result<bool> {
        if self.unread.is_empty() {
            return Ok(false);
        }
        let mut query = self.query.clone().without_range(Direction::Forward);
        // In a table, a new record that fails the filters removes its key. So the filters go to the
        // reducer, which must see such records.
        let is_table = std::mem::take(&mut query.is_table);
        let reducer = bucket_sums
            .added_records_reducer(side, is_table.then(|| std::mem::take(&mut query.filters)));
        for (&partition, &offset) in &self.unread {
            query = query.partitions([partition]).start_in(partition, offset);
        }
        let scan = self.scan_topic(query, sink::fold(reducer));
        let summary = self.fold(scan, |digests| unmatched.add(side, digests)).await?;
        let mut has_grown = false;
        for part in summary.partitions() {
            unmatched.set_log_start(side, part.partition, part.log_start);
            has_grown |= self.unread.insert(part.partition, part.range.end) != Some(part.range.end);
        }
        Ok(has_grown)
    }

    /// Scans for the records at these offsets. One that retention or the cleaner has removed by
    /// now is left out, since it is no longer a difference.
    pub(super) fn fetch(&self, surplus: &Arc<Surplus>) -> Result<RawScan<Record>> {
        let wanted = surplus.clone();
        let is_surplus =
            Filter::judge(move |it| Ok(wanted.contains(it.partition, it.offset).into()));
        let mut query = Query::tuned_as(&self.query).within(surplus.ranges()).filter(is_surplus);
        query.isolation = self.query.isolation;
        query.shows_transactions = self.query.shows_transactions;
        query.role = QueryRole::IfStillThere;
        self.scan(query.lenient(), sink::records())
    }

    /// With an executor, this blocks until the item has come.
    pub(super) fn poll_next<T: 'static>(
        &self,
        scan: &mut RawScan<T>,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<T>>> {
        match &self.executor {
            Some(executor) if !scan.is_ready() => {
                Poll::Ready(block_on(&**executor, scan.try_next()))
            }
            _ => scan.poll_next(context),
        }
    }

    /// With an executor, this blocks until the future is ready.
    pub(super) async fn wait<F: Future>(&self, future: F) -> F::Output {
        match &self.executor {
            Some(executor) => block_on(&**executor, future),
            None => future.await,
        }
    }

    async fn collect_table(&self) -> Result<Arc<Table>> {
        let shared = &self.topic.shared;
        let topics = slice::from_ref(&self.topic.description.name);
        self.query.check()?;
        let setup =
            raw_scan::set_up(shared, topics, self.query.clone(), self.monitor.clone()).await?;
        table::collect(shared, setup).await
    }

    async fn fold<A: 'static>(
        &self,
        mut scan: RawScan<sink::ErasedOutput>,
        mut take: impl FnMut(A) -> Result<()>,
    ) -> Result<Summary> {
        while let Some(output) = poll_fn(|context| self.poll_next(&mut scan, context)).await? {
            take(sink::accumulator(output))?;
        }
        Ok(scan.summary())
    }

    /// A scan of the table if there is one, or else of the topic.
    fn scan<T: 'static>(&self, mut query: Query, sink: MakeSink<T>) -> Result<RawScan<T>> {
        let Some(table) = self.table.clone() else { return Ok(self.scan_topic(query, sink)) };
        query.max_bytes = None;
        let driver = table::scan(&self.topic.shared, table, query, sink, self.monitor.clone())?;
        Ok(RawScan::with_driver(&self.topic.shared, driver, self.monitor.clone()))
    }

    fn scan_topic<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> RawScan<T> {
        let name = self.topic.description.name.clone();
        RawScan::part_of_question(&self.topic.shared, name, query, sink, &self.monitor)
    }
}
