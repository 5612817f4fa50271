//! Putting an engine together from the parts that a query asks for.

use crate::engine::{Engine, Layout, MakeGuide, MakeSink};
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;

/// The topics are sorted by name, with none twice.
pub(crate) fn engine<T: 'static>(
    query: Query,
    sink: MakeSink<T>,
    topics: &[Layout],
    monitor: Monitor,
) -> Result<Engine<T>> {
    #[cfg(feature = "aggregate")]
    let sink = crate::aggregate::table(sink);
    #[cfg(feature = "index")]
    let guide: MakeGuide = crate::index::guide;
    #[cfg(not(feature = "index"))]
    let guide: MakeGuide = |_, _| None;
    Engine::new(query, sink, guide, topics, monitor)
}
