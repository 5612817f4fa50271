//! Running queries, as iterators.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::engine::sink::{ErasedOutput, StoredBatch, accumulator};
use crate::error::Result;
use crate::record::Record;
use crate::source::{self, Executor, Neighbour, RawScan, block_on};
use crate::stats::Monitor;
use crate::summary::Summary;

/// An async source of items, with the executor that waits for them.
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

    /// Entering the executor costs more than taking an item, so that is done only in order to wait.
    #[inline]
    fn next_within(&mut self, limit: Option<Duration>) -> Poll<Option<Result<T>>> {
        let next = if self.inner.is_ready() {
            self.inner.poll_next(&mut Context::from_waker(Waker::noop()))
        } else {
            self.wait(limit)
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

    /// Like `next`, but returns `Pending` after waiting about this long. No record is lost, so a
    /// program can do other work between calls while it [follows](crate::Query::follow) a topic.
    #[inline]
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Record>>> {
        self.0.next_within(Some(limit))
    }

    /// Whether the next item can be had without waiting. If not, this is the moment to flush output.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.0.inner.is_ready()
    }

    /// What the answer covers. It is complete once the scan has ended.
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

    /// What the answer covers. It is complete once the scan has ended.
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
    raw: Blocking<RawScan<ErasedOutput>>,
    accumulator: PhantomData<fn() -> A>,
}

impl<A> fmt::Debug for Fold<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fold").field(&self.raw).finish()
    }
}

impl<A: 'static> Fold<A> {
    pub(super) fn new(fold: source::Fold<A>, executor: &Arc<dyn Executor>) -> Self {
        Self { raw: Blocking::new(fold.raw, executor), accumulator: PhantomData }
    }

    /// What the answer covers. It is complete once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.raw.inner.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.raw.inner.monitor.clone()
    }
}

impl<A: 'static> Iterator for Fold<A> {
    type Item = Result<A>;

    fn next(&mut self) -> Option<Result<A>> {
        Some(self.raw.next()?.map(accumulator))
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
