//! The scans of one side of a comparison.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use crate::aggregate::diff::{Balance, Digests, Sums, Surplus, Unmatched};
use crate::aggregate::table::Table;
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::error::Result;
use crate::query::{Direction, Filter, Query, QueryRole};
use crate::record::Record;
use crate::source::raw_scan::{self, Executor, RawScan, block_on};
use crate::source::table;
use crate::source::topic::Topic;
use crate::stats::Monitor;
use crate::summary::{PartitionSummary, Strictness, Summary};

pub(super) struct Side {
    pub(super) topic: Topic,
    /// Its doubts fail the comparison only once the differences have been given.
    pub(super) query: Query,
    pub(super) strictness: Strictness,
    pub(super) monitor: Monitor,
    /// Two blocking sources cannot wait for each other, so each waits for itself.
    pub(super) executor: Option<Arc<dyn Executor>>,
    /// If the query is for one, every scan but that of what was added reads this.
    table: Option<Arc<Table>>,
    pub(super) summary: Summary,
    pub(super) records: u64,
    /// For each partition whose range has no end, the first offset that has not been read.
    unread: BTreeMap<i32, i64>,
}

impl Side {
    pub(super) fn new(topic: &Topic, query: Query) -> Self {
        Self {
            topic: topic.clone(),
            strictness: query.strictness,
            query: query.keeping_doubts(),
            monitor: topic.host.monitor.child(),
            executor: None,
            table: None,
            summary: Summary::default(),
            records: 0,
            unread: BTreeMap::new(),
        }
    }

    /// Fixes the side's range, and enters all its records.
    pub(super) async fn enter(&mut self, side: usize, balance: &mut Balance) -> Result<()> {
        let mut query = self.query.clone();
        if query.is_table {
            query.check_for_fold()?;
            self.table = Some(self.wait(self.collect_table()).await?);
            query = query.reading_table();
        }
        let mut records = 0;
        let summary =
            self.fold(self.run(query, sink::fold(balance.summing(side)))?, |sums: Sums| {
                records += balance.enter(&sums, side);
                Ok(())
            });
        self.summary = summary.await?;
        self.records = records;
        let is_open = |part: &&PartitionSummary| {
            part.until_cut.is_none() && self.query.end_of(&part.topic, part.partition).is_none()
        };
        let open = self.summary.partitions.iter().filter(is_open);
        self.unread = open.map(|part| (part.partition, part.range.end)).collect();
        Ok(())
    }

    /// Goes over the same records again.
    pub(super) async fn fold_again(
        &self,
        reducer: Reducer<Digests>,
        take: impl FnMut(Digests) -> Result<()>,
    ) -> Result<()> {
        let ranges = self.summary.partitions.iter().map(|part| (part.partition, part.range()));
        let query = match self.table {
            Some(_) => self.query.reading_table(),
            None => self.query.clone().within(ranges),
        };
        self.fold(self.run(query, sink::fold(reducer))?, take).await.map(drop)
    }

    /// Whether it is worth waiting for, though it has not been seen to grow.
    pub(super) fn may_grow(&self) -> bool {
        !self.unread.is_empty() && self.topic.host.store.is_writable()
    }

    /// Reads what the side has gained, and says whether that was anything.
    pub(super) async fn read_added(
        &mut self,
        side: usize,
        balance: &Balance,
        unmatched: &mut Unmatched,
    ) -> Result<bool> {
        if self.unread.is_empty() {
            return Ok(false);
        }
        let mut query = self.query.clone().anywhere(Direction::Forward);
        // A version that fails a table's filters takes its key out of the table.
        let is_table = std::mem::take(&mut query.is_table);
        let reducer =
            balance.digesting_added(side, is_table.then(|| std::mem::take(&mut query.filters)));
        for (&partition, &offset) in &self.unread {
            query = query.partitions([partition]).start_in(partition, offset);
        }
        let run = self.run_on_topic(query, sink::fold(reducer));
        let summary = self.fold(run, |digests| unmatched.add(side, digests)).await?;
        let mut has_grown = false;
        for part in summary.partitions() {
            unmatched.set_log_start(side, part.partition, part.log_start);
            has_grown |= self.unread.insert(part.partition, part.range.end) != Some(part.range.end);
        }
        Ok(has_grown)
    }

    /// A record that retention or the cleaner has removed by now is a difference no more.
    pub(super) fn fetch(&self, surplus: &Arc<Surplus>) -> Result<RawScan<Record>> {
        let wanted = surplus.clone();
        let is_surplus =
            Filter::judge(move |it| Ok(wanted.contains(it.partition, it.offset).into()));
        let mut query = Query::tuned_as(&self.query).within(surplus.ranges()).filter(is_surplus);
        query.isolation = self.query.isolation;
        query.shows_transactions = self.query.shows_transactions;
        query.role = QueryRole::IfStillThere;
        self.run(query.lenient(), sink::records())
    }

    pub(super) async fn next<T: 'static>(&self, run: &mut RawScan<T>) -> Result<Option<T>> {
        if run.is_ready() { run.try_next().await } else { self.wait(run.try_next()).await }
    }

    pub(super) async fn wait<F: Future>(&self, future: F) -> F::Output {
        match &self.executor {
            Some(executor) => block_on(&**executor, future),
            None => future.await,
        }
    }

    async fn collect_table(&self) -> Result<Arc<Table>> {
        let (host, topics) = (&self.topic.host, slice::from_ref(&self.topic.description.name));
        self.query.check()?;
        let setup = raw_scan::open(host, topics, self.query.clone(), self.monitor.clone()).await?;
        table::collect(host, setup).await
    }

    async fn fold<A: 'static>(
        &self,
        mut run: RawScan<sink::ErasedOutput>,
        mut take: impl FnMut(A) -> Result<()>,
    ) -> Result<Summary> {
        while let Some(found) = self.next(&mut run).await? {
            take(sink::accumulator(found))?;
        }
        Ok(run.summary())
    }

    fn run<T: 'static>(&self, mut query: Query, sink: MakeSink<T>) -> Result<RawScan<T>> {
        let Some(table) = self.table.clone() else { return Ok(self.run_on_topic(query, sink)) };
        query.max_bytes = None;
        let pump = table::scan(&self.topic.host, table, query, sink, self.monitor.clone())?;
        Ok(RawScan::of(pump, self.monitor.clone()))
    }

    fn run_on_topic<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> RawScan<T> {
        let name = self.topic.description.name.clone();
        RawScan::further(&self.topic.host, name, query, sink, &self.monitor)
    }
}
