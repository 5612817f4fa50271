//! Putting an engine together from the parts that a query asks for.

use crate::engine::guide::Guide;
use crate::engine::{Engine, Layout, MakeSink, Selection};
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::guide;
use crate::query::Query;
use crate::stats::Monitor;

/// A guide that was made early, and serves only if the topics turn out to have these layouts.
pub(crate) struct EarlyGuide {
    topics: Vec<Layout>,
    guide: Box<dyn Guide>,
}

impl EarlyGuide {
    pub(crate) fn new(query: &Query, topics: Vec<Layout>) -> Option<Self> {
        let guide = guide(query, &Selection::new(query, &topics).ok()?)?;
        Some(Self { topics, guide })
    }
}

/// The topics are sorted by name, with none twice.
pub(crate) fn engine<T: 'static>(
    query: Query,
    sink: MakeSink<T>,
    topics: &[Layout],
    early: Option<EarlyGuide>,
    monitor: Monitor,
) -> Result<Engine<T>> {
    let early = early.filter(|it| it.topics == topics).map(|it| it.guide);
    let guide = |query: &_, selection: &_| early.or_else(|| guide(query, selection));
    Engine::new(query, sink, guide, topics, monitor)
}

#[cfg(not(feature = "index"))]
fn guide(_: &Query, _: &Selection) -> Option<Box<dyn Guide>> {
    None
}
