//! Putting an engine together from the parts that a query asks for.

use crate::engine::{Engine, MakeSink, TopicLayout};
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::skip_index;
use crate::query::Query;
use crate::stats::Monitor;

/// The topics are sorted by name, with none twice.
pub(crate) fn engine<T: 'static>(
    query: Query,
    sink: MakeSink<T>,
    topics: &[TopicLayout],
    monitor: Monitor,
) -> Result<Engine<T>> {
    #[cfg(not(feature = "index"))]
    let skip_index = |_: &_, _: &_| None;
    Engine::new(query, sink, skip_index, topics, monitor)
}
