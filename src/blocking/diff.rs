//! The differences between two topics, as an iterator.

use std::iter::FusedIterator;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::topic::Topic;
use crate::aggregate::Difference;
use crate::error::Result;
use crate::query::Query;
use crate::source;
use crate::stats::Monitor;
use crate::summary::Summary;

impl Topic {
    /// The records that this query finds here and the other does not find there, and the reverse.
    /// The two topics may be of different sources. See [`Difference`].
    pub fn diff(&self, query: Query, other: &Self, other_query: Query) -> Diff {
        let executors = [self.executor.clone(), other.executor.clone()];
        Diff(self.inner.diff(query, &other.inner, other_query).blocking(executors))
    }
}

/// The [differences](Difference) between two topics. It behaves as a [`Scan`](super::Scan) does.
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Diff(source::Diff);

impl Diff {
    /// How long to wait for a mirror that is not catching up. The default is 10 seconds.
    ///
    /// There is a wait only if there are differences, and a side is on a cluster or is seen to grow.
    pub fn max_lag(self, max_lag: Duration) -> Self {
        Self(self.0.max_lag(max_lag))
    }

    /// Leaves the headers of this name out of the comparison, such as one that a mirror adds.
    pub fn ignore_header(self, name: impl AsRef<[u8]>) -> Self {
        Self(self.0.ignore_header(name))
    }

    /// Whether the differences so far settle that the topics are the same, or that they are not.
    /// The iterator ends with this error, so it is for a caller that stops before the end.
    ///
    /// # Errors
    ///
    /// Of kind [`Incomplete`](crate::ErrorKind::Incomplete), unless the queries are
    /// [lenient](crate::Query::lenient): if a side is in [doubt](crate::Doubt), if a table has left
    /// out records with no key, if a difference does not decode, or if every difference is
    /// [pending](Difference::is_pending).
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// What was compared on each side. They are complete once the first item has come.
    pub fn summaries(&self) -> [Summary; 2] {
        self.0.summaries()
    }

    /// How many records each side has in the range that was compared.
    pub fn records(&self) -> [u64; 2] {
        self.0.records()
    }

    /// Handles on each side's cost and progress, for any thread.
    pub fn monitors(&self) -> [Monitor; 2] {
        self.0.monitors()
    }
}

impl Iterator for Diff {
    type Item = Result<Difference>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.0.poll_difference(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(next) = next else { unreachable!("each side's executor does the waiting") };
        next.transpose()
    }
}

impl FusedIterator for Diff {}
