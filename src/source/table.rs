//! A table's two scans: one of the topics, and one of the records that this kept.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::backend::{Event, Needs, ScanIo, Shared};
use super::driver::{ScanDriver, ScanSetup};
use crate::aggregate::table::{self, Table};
use crate::engine::sink::accumulator;
use crate::engine::{MakeSink, Need, Selection, Slot, TopicLayout};
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;

/// Runs both, as far as the start of the second.
pub(super) async fn start<T: 'static>(
    host: &Shared,
    setup: ScanSetup,
    sink: MakeSink<T>,
) -> Result<ScanDriver<T>> {
    // A query that the sink refuses must fail before the topics are read.
    let (query, monitor) = (setup.query.clone(), setup.monitor.clone());
    query.check()?;
    let sink = sink(&query, &Selection::new(&query, &setup.server.layouts())?)?;
    let table = collect(host, setup).await?;
    scan(host, table, query.reading_table(), Box::new(|_, _| Ok(sink)), monitor)
}

/// Reads the table that the opening's query asks for.
pub(super) async fn collect(host: &Shared, setup: ScanSetup) -> Result<Arc<Table>> {
    let (query, sink) = table::collect(&setup.query);
    let mut pump = ScanDriver::new(host, ScanSetup { query, ..setup }, sink)?;
    let mut found = None;
    while let Some(item) = poll_fn(|context| pump.poll_next(context)).await? {
        found = Some(item);
    }
    let mut table: Table = accumulator(found.expect("the sink gives a table before it ends"));
    table.summary = pump.engine.summary();
    Ok(Arc::new(table))
}

/// A scan of a table's records.
pub(super) fn scan<T: 'static>(
    host: &Shared,
    table: Arc<Table>,
    mut query: Query,
    sink: MakeSink<T>,
    monitor: Monitor,
) -> Result<ScanDriver<T>> {
    host.crew.restrain(&mut query);
    let summary = table.summary.clone();
    let server = Box::new(TableServer { table, names: HashMap::new(), needs: VecDeque::new() });
    let mut pump = ScanDriver::new(host, ScanSetup { server, query, monitor }, sink)?;
    pump.engine.set_collected(summary);
    Ok(pump)
}

struct TableServer {
    table: Arc<Table>,
    names: HashMap<Slot, (Arc<str>, i32)>,
    needs: VecDeque<Need>,
}

impl ScanIo for TableServer {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.table.layouts()
    }

    fn take(&mut self, Needs { needs, name, .. }: Needs<'_>) -> bool {
        for slot in needs.iter().map(Need::slot) {
            self.names.entry(slot).or_insert_with(|| name(slot));
        }
        self.needs.extend(needs);
        !self.needs.is_empty()
    }

    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<Result<Event>> {
        let Some(need) = self.needs.pop_front() else { return Poll::Pending };
        let (topic, partition) = &self.names[&need.slot()];
        Poll::Ready(Ok(match need {
            Need::Bounds(slot) => Event::Bounds(vec![(slot, self.table.bounds(topic, *partition))]),
            Need::Offset(slot, _) => Event::Offsets(vec![(slot, None)]),
            Need::EpochEnd(slot, _) => Event::EpochEnds(vec![(slot, None)]),
            Need::Read(read) => {
                let reply = self.table.read(topic, *partition, &read)?;
                Event::Chunks(vec![(read, reply)])
            }
        }))
    }
}
