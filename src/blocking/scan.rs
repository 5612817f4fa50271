//! Running queries, as iterators.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

#[cfg(feature = "aggregate")]
use crate::aggregate::Difference;
use crate::engine::sink::{ErasedOutput, StoredBatch, accumulator};
use crate::error::Result;
use crate::record::Record;
use crate::source::{self, Executor, Neighbour, RawScan, block_on};
use crate::stats::Monitor;
use crate::summary::Summary;

/// Something that gives items, and what does its waiting.
struct Blocking<S> {
    inner: S,
    executor: Arc<dyn Executor>,
}

impl<S> Blocking<S> {
    fn new(inner: S, executor: &Arc<dyn Executor>) -> Self {
        Self { inner, executor: executor.clone() }
    }
}

impl<T: 'static> Blocking<RawScan<T>> {
    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        let Poll::Ready(next) = self.next_within(None) else { unreachable!("it had no limit") };
        next
    }

    /// An item that is at hand needs no runner, which costs more to enter than the item did.
    #[inline]
    fn next_within(&mut self, limit: Option<Duration>) -> Poll<Option<Result<T>>> {
        let next = match self.inner.is_ready() {
            true => self.inner.poll_next(&mut Context::from_waker(Waker::noop())),
            false => self.wait(limit),
        };
        next.map(Result::transpose)
    }

    #[inline(never)]
    fn wait(&mut self, limit: Option<Duration>) -> Poll<Result<Option<T>>> {
        let mut next = Poll::Pending;
        let mut poll = |context: &mut Context<'_>| {
            self.inner.poll_next(context).map(|item| next = Poll::Ready(item))
        };
        self.executor.run(&mut poll, limit);
        next
    }
}

impl<S: fmt::Debug> fmt::Debug for Blocking<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// The records that answer a [`Query`](crate::Query). Dropping it stops its work.
///
/// What comes before an error is a correct start of the answer, and nothing follows it.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan(Blocking<RawScan<Record>>);

impl Scan {
    pub(super) fn new(scan: source::Scan, executor: &Arc<dyn Executor>) -> Self {
        Self(Blocking::new(scan.0, executor))
    }

    /// As `next`, but pending once it has waited about this long. Nothing is lost by that, so a
    /// scan that [follows](crate::Query::follow) can leave room for other work.
    #[inline]
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Record>>> {
        self.0.next_within(Some(limit))
    }

    /// Whether the next item is at hand. If not, this is the moment to flush output.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.0.inner.is_ready()
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.inner.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.inner.monitor.clone()
    }
}

impl Iterator for Scan {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Result<Record>> {
        self.0.next()
    }
}

impl FusedIterator for Scan {}

/// The batches that overlap a [`Query`](crate::Query)'s offsets. It behaves as a [`Scan`] does.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Batches(Blocking<RawScan<StoredBatch>>);

impl Batches {
    pub(super) fn new(batches: source::Batches, executor: &Arc<dyn Executor>) -> Self {
        Self(Blocking::new(batches.0, executor))
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.inner.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.inner.monitor.clone()
    }
}

impl Iterator for Batches {
    type Item = Result<StoredBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl FusedIterator for Batches {}

/// The accumulators of a [`Reducer`](crate::Reducer), which hold each match exactly once. It
/// behaves as a [`Scan`] does.
#[must_use = "a fold reads nothing until it is iterated"]
pub struct Fold<A> {
    run: Blocking<RawScan<ErasedOutput>>,
    accumulator: PhantomData<fn() -> A>,
}

impl<A> fmt::Debug for Fold<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fold").field(&self.run).finish()
    }
}

impl<A: 'static> Fold<A> {
    pub(super) fn new(fold: source::Fold<A>, executor: &Arc<dyn Executor>) -> Self {
        Self { run: Blocking::new(fold.run, executor), accumulator: PhantomData }
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.run.inner.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.run.inner.monitor.clone()
    }
}

impl<A: 'static> Iterator for Fold<A> {
    type Item = Result<A>;

    fn next(&mut self) -> Option<Result<A>> {
        Some(self.run.next()?.map(accumulator))
    }
}

impl<A: 'static> FusedIterator for Fold<A> {}

/// Some records with their [neighbours](Neighbour). It behaves as a [`Scan`] does.
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Around(Blocking<source::Around>);

impl Around {
    pub(super) fn new(around: source::Around, executor: &Arc<dyn Executor>) -> Self {
        Self(Blocking::new(around, executor))
    }

    /// What has been read so far, and what that may lack.
    pub fn summary(&self) -> Summary {
        self.0.inner.summary()
    }
}

impl Iterator for Around {
    type Item = Result<Neighbour>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(&*self.0.executor, self.0.inner.try_next()).transpose()
    }
}

impl FusedIterator for Around {}

/// The [differences](Difference) between two topics. It behaves as a [`Scan`] does.
#[cfg(feature = "aggregate")]
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Diff(pub(super) source::Diff);

#[cfg(feature = "aggregate")]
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
    /// out records with no key, if a difference does not decode, or if every difference is [pending](Difference::is_pending).
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// What was compared on each side. They are whole once the first item has come.
    pub fn summaries(&self) -> [Summary; 2] {
        self.0.summaries()
    }

    /// How many records each side has there.
    pub fn records(&self) -> [u64; 2] {
        self.0.records()
    }

    /// Handles on each side's cost and progress, for any thread.
    pub fn monitors(&self) -> [Monitor; 2] {
        self.0.monitors()
    }
}

#[cfg(feature = "aggregate")]
impl Iterator for Diff {
    type Item = Result<Difference>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = std::pin::pin!(self.0.try_next()).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(next) = next else { unreachable!("each side's runner does the waiting") };
        next.transpose()
    }
}

#[cfg(feature = "aggregate")]
impl FusedIterator for Diff {}
