//! Runs a `latest_per_key` query, whose result is called a *table*. That takes two scans: the first
//! reads the topics and collects each key's latest record, and the second reads the collected
//! records.
//!
//! The second scan reads them as if they were a log, so filters, limits, merges and folds work on a
//! table with no code of their own. The caller's sink, which makes the answer from the matches, is
//! given to the second scan.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::backend::{Event, Needs, ScanIo};
use super::driver::{ScanDriver, ScanSetup};
use super::shared::Shared;
use crate::aggregate::table::{self, Table};
use crate::engine::sink::accumulator;
use crate::engine::{MakeSink, Need, Selection, TopicLayout};
use crate::error::Result;
use crate::limits::MIB;
use crate::query::Query;
use crate::stats::Monitor;
use crate::system::max_threads;

const MEMORY_PER_THREAD: usize = 16 * MIB;

/// Runs the first scan to its end, and returns the driver of the second.
pub(super) async fn start<T: 'static>(
    shared: &Shared,
    setup: ScanSetup,
    sink: MakeSink<T>,
) -> Result<ScanDriver<T>> {
    let query = setup.query.clone();
    let monitor = setup.monitor.clone();
    // A query that the sink refuses must fail before the topics are read.
    query.check()?;
    let sink = sink(&query, &Selection::new(&query, &setup.io.layouts())?)?;
    let kept = query.kept_table.clone().unwrap_or_default();
    let table = match kept.get() {
        Some(table) => table,
        None => {
            let collected = collect(shared, setup).await?;
            kept.get_or_init(|| collected)
        }
    };
    let table = table.clone().downcast().expect("only a table is kept");
    scan(shared, table, query.reading_table(), Box::new(|_, _| Ok(sink)), monitor)
}

/// The first scan.
pub(super) async fn collect(shared: &Shared, setup: ScanSetup) -> Result<Arc<Table>> {
    let (mut query, sink) = table::collect(&setup.query);
    limit_threads(&mut query);
    let mut driver = ScanDriver::new(shared, ScanSetup { query, ..setup }, sink)?;
    let mut output = None;
    while let Some(item) = driver.try_next().await? {
        output = Some(item);
    }
    let mut table: Table = accumulator(output.expect("the sink gives a table before it ends"));
    table.summary = driver.engine.summary();
    Ok(Arc::new(table))
}

/// The second scan. Its summary is that of the first.
pub(super) fn scan<T: 'static>(
    shared: &Shared,
    table: Arc<Table>,
    mut query: Query,
    sink: MakeSink<T>,
    monitor: Monitor,
) -> Result<ScanDriver<T>> {
    shared.workers.apply_limits(&mut query);
    limit_threads(&mut query);
    let summary = table.summary.clone();
    let io = Box::new(TableIo { table, events: VecDeque::new() });
    let mut driver = ScanDriver::new(shared, ScanSetup { io, query, monitor }, sink)?;
    driver.engine.set_table_summary(summary);
    Ok(driver)
}

/// The allocator keeps several megabytes for each thread that has worked on a table. With more
/// threads than this, that and the table's keys would exceed the query's memory.
fn limit_threads(query: &mut Query) {
    let most = (query.memory / MEMORY_PER_THREAD).max(2);
    query.threads = Some(max_threads(query.threads).min(most));
}

/// Answers a scan's requests for offsets and bytes (its needs) from a table's records.
struct TableIo {
    table: Arc<Table>,
    /// The answers to all needs but reads.
    events: VecDeque<Event>,
}

impl ScanIo for TableIo {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.table.layouts()
    }

    fn submit(&mut self, Needs { needs, name, queue, .. }: Needs<'_>) -> bool {
        let has_needs = !needs.is_empty();
        for need in needs {
            let (topic, partition) = name(need.slot());
            let table = self.table.clone();
            self.events.push_back(match need {
                Need::Bounds(slot) => Event::Bounds(vec![(slot, table.bounds(&topic, partition))]),
                Need::Offset(slot, _) => Event::Offsets(vec![(slot, None)]),
                Need::EpochEnd(slot, _) => Event::EpochEnds(vec![(slot, None)]),
                Need::Read(read) => {
                    queue.answer_with(read, move |read| table.read(&topic, partition, read));
                    continue;
                }
            });
        }
        has_needs
    }

    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<Result<Event>> {
        self.events.pop_front().map_or(Poll::Pending, |event| Poll::Ready(Ok(event)))
    }
}
