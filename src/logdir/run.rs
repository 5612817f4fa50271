//! The life of a scan, whatever it gives.

use std::collections::BTreeSet;
use std::fmt;

use super::driver::Driver;
use super::{LogDir, Topic};
use crate::engine::MakeSink;
use crate::error::{Error, Result};
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::Summary;

pub(super) struct Run<T> {
    state: State<T>,
    pub(super) monitor: Monitor,
}

enum State<T> {
    Refused(Error),
    Running(Box<Driver<T>>),
    Ended(Summary),
}

impl<T: 'static> Run<T> {
    pub(super) fn new(dir: &LogDir, topics: &[Topic], query: Query, sink: MakeSink<T>) -> Self {
        let monitor = dir.monitor.child();
        // The topics may have gained partitions since they were opened.
        let topics = dir.topics(topics.iter().map(Topic::name).collect::<BTreeSet<_>>());
        let driver = topics.and_then(|it| Driver::new(dir, it, query, sink, monitor.clone()));
        Self { state: driver.map(Box::new).map_or_else(State::Refused, State::Running), monitor }
    }

    pub(super) fn is_ready(&self) -> bool {
        match &self.state {
            State::Running(driver) => driver.engine.has_item(),
            State::Refused(_) | State::Ended(_) => true,
        }
    }

    pub(super) fn summary(&self) -> Summary {
        match &self.state {
            State::Refused(_) => Summary::default(),
            State::Running(driver) => driver.engine.summary(),
            State::Ended(summary) => summary.clone(),
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<Result<T>> {
        let next = match &mut self.state {
            State::Refused(error) => Err(error.clone()),
            State::Running(driver) => driver.next().inspect_err(|_| driver.engine.fail()),
            State::Ended(_) => return None,
        };
        if !matches!(next, Ok(Some(_))) {
            self.state = State::Ended(self.summary());
        }
        next.transpose()
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.monitor.stats().fmt(f)
    }
}
