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
    /// Compares the records that `query` finds in this topic with those that `other_query` finds in
    /// `other`, and gives a [`Difference`] for each record that only one side has. The two topics
    /// may belong to different clusters or log directories.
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
    /// How long to wait for a topic that mirrors the other, once it has stopped catching up. The
    /// default is 10 seconds.
    ///
    /// The comparison waits only if it has found differences, and one of the topics is on a cluster
    /// or is seen to grow.
    pub fn max_lag(self, max_lag: Duration) -> Self {
        Self(self.0.max_lag(max_lag))
    }

    /// Leaves the headers of this name out of the comparison, such as one that a mirror adds.
    pub fn ignore_header(self, name: impl AsRef<[u8]>) -> Self {
        Self(self.0.ignore_header(name))
    }

    /// Checks that the differences given so far prove either that the topics are the same or that
    /// they differ. The iterator makes this check itself at its end, so only a caller that stops
    /// early needs to call it.
    ///
    /// # Errors
    ///
    /// Unless the queries are [lenient](crate::Query::lenient), the error is of kind
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if there is a [doubt](crate::Doubt) about
    /// either side, if a `latest_per_key` query has left out records with no key, if a record that
    /// differs does not decode, or if every difference is [pending](Difference::is_pending).
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// The offsets that were compared on each side. The summaries are final once the first item has
    /// been given.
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
