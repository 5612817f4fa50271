//! Putting an engine together from the parts that a query asks for.

use crate::engine::{Engine, Layout, MakeSink};
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::guide;
use crate::query::Query;
use crate::stats::Monitor;

/// The topics are sorted by name, with none twice.
pub(crate) fn engine<T: 'static>(
    query: Query,
    sink: MakeSink<T>,
    topics: &[Layout],
    monitor: Monitor,
) -> Result<Engine<T>> {
    #[cfg(not(feature = "index"))]
    let guide = |_: &_, _: &_| None;
    Engine::new(query, sink, guide, topics, monitor)
}
