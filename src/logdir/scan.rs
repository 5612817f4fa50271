//! A running query.

use std::collections::BTreeSet;
use std::fmt;
use std::iter::FusedIterator;

use super::driver::Driver;
use super::{LogDir, Topic};
use crate::driver::StoredBatch;
use crate::engine::Yield;
use crate::error::{Error, Result};
use crate::query::Query;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The records that answer a [`Query`]. Dropping it stops its work.
///
/// What comes before an error is a correct start of the answer, and nothing follows it.
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan {
    state: State,
    monitor: Monitor,
}

enum State {
    Refused(Error),
    Running(Box<Driver>),
    Ended(Summary),
}

impl Scan {
    pub(super) fn new(dir: &LogDir, topics: &[Topic], query: Query, yields: Yield) -> Self {
        let monitor = dir.monitor.child();
        // The topics may have gained partitions since they were opened.
        let topics = dir.topics(topics.iter().map(Topic::name).collect::<BTreeSet<_>>());
        let state = match topics
            .and_then(|topics| Driver::new(dir, topics, query, yields, monitor.clone()))
        {
            Ok(driver) => State::Running(Box::new(driver)),
            Err(error) => State::Refused(error),
        };
        Self { state, monitor }
    }

    /// Whether the next item is at hand. If not, this is the moment to flush output.
    pub fn is_ready(&self) -> bool {
        match &self.state {
            State::Running(driver) => driver.engine.has_record(),
            State::Refused(_) | State::Ended(_) => true,
        }
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        match &self.state {
            State::Refused(_) => Summary::default(),
            State::Running(driver) => driver.engine.summary(),
            State::Ended(summary) => summary.clone(),
        }
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }
}

impl Iterator for Scan {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Result<Record>> {
        let next = match &mut self.state {
            State::Refused(error) => Err(error.clone()),
            State::Running(driver) => driver.next(),
            State::Ended(_) => return None,
        };
        if !matches!(next, Ok(Some(_))) {
            self.state = State::Ended(self.summary());
        }
        next.transpose()
    }
}

impl FusedIterator for Scan {}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scan").field("stats", &self.monitor.stats()).finish_non_exhaustive()
    }
}

/// The batches that overlap a [`Query`]'s offsets. It behaves as a [`Scan`] does.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Batches(pub(super) Scan);

impl Batches {
    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor()
    }
}

impl Iterator for Batches {
    type Item = Result<StoredBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(StoredBatch))
    }
}

impl FusedIterator for Batches {}
