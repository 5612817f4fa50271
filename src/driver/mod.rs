//! What the cluster's driver and the log directory's have in common.

mod buffers;
mod threads;
mod workers;

pub(crate) use buffers::Buffers;
pub(crate) use threads::in_parallel;
pub(crate) use workers::Workers;

use crate::engine::{Engine, Layout, MakeSink};
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::stats::Monitor;

/// An engine with whatever the query asks for from the layers above it.
pub(crate) fn engine<T: 'static>(
    query: Query,
    sink: MakeSink<T>,
    topics: &[Layout],
    monitor: Monitor,
) -> Result<Engine<T>> {
    #[cfg(feature = "aggregate")]
    let sink = crate::aggregate::table(sink);
    Engine::new(query, sink, topics, monitor)
}

/// The query behind `Topic::latest`.
pub(crate) fn latest(key: &[u8]) -> Query {
    Query::backward().key(key).limit(1)
}

/// The query for each partition's first entry at or after a time, as a broker's look-up means it.
/// It is run with [`records_and_markers`](crate::engine::sink::records_and_markers).
pub(crate) fn first_since(time_ms: i64, partitions: impl IntoIterator<Item = i32>) -> Query {
    Query::forward()
        .partitions(partitions)
        .since(time_ms)
        .isolation(Isolation::ReadUncommitted)
        .limit_per_partition(1)
}
