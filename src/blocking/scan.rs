//! Running queries, as iterators.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::engine::Engine;
use crate::engine::sink::{ErasedOutput, Formatter, StoredBatch, accumulator};
use crate::error::Result;
use crate::record::{Page, Record};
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
        without_limit(self.next_within(None, Engine::poll))
    }

    /// Returns `Pending` if no item comes within `limit`. `take` takes it from the engine. Entering
    /// the executor costs more than taking an item, so one that is ready is taken without that.
    #[inline]
    fn next_within<U>(
        &mut self,
        limit: Option<Duration>,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Option<Result<U>>> {
        let next = if self.inner.is_ready() {
            self.inner.poll_with(&mut Context::from_waker(Waker::noop()), take)
        } else {
            self.wait(limit, take)
        };
        next.map(Result::transpose)
    }

    #[inline(never)]
    fn wait<U>(
        &mut self,
        limit: Option<Duration>,
        take: impl Fn(&mut Engine<T>) -> Poll<Result<Option<U>>>,
    ) -> Poll<Result<Option<U>>> {
        let mut next = Poll::Pending;
        let mut poll = |context: &mut Context<'_>| {
            self.inner.poll_with(context, &take).map(|item| next = Poll::Ready(item))
        };
        self.executor.run(&mut poll, limit);
        next
    }
}

/// The result of a wait that had no time limit.
#[inline]
pub(crate) fn without_limit<T>(next: Poll<T>) -> T {
    let Poll::Ready(next) = next else { unreachable!("the wait had no limit") };
    next
}

impl<S: fmt::Debug> fmt::Debug for Blocking<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// The records that answer a [`Query`](crate::Query). Dropping it stops its work.
///
/// If it gives an error, the records before the error are a correct prefix of the answer, and
/// nothing follows the error.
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
        self.0.next_within(Some(limit), Engine::poll)
    }

    /// Waits for a page of records. No single record may be taken afterwards.
    pub(crate) fn next_page(
        &mut self,
        limit: Option<Duration>,
        formatter: &Formatter,
    ) -> Poll<Option<Result<Page>>> {
        self.0.next_within(limit, |engine| engine.poll_page(formatter))
    }

    /// Whether the next item is available without waiting. A caller that buffers its output should
    /// flush it when this is false.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.0.inner.is_ready()
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.inner.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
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

/// The record batches that overlap a [`Query`](crate::Query)'s offsets. Errors and dropping work as
/// for a [`Scan`].
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Batches(Blocking<RawScan<StoredBatch>>);

impl Batches {
    pub(super) fn new(batches: source::Batches, executor: &Arc<dyn Executor>) -> Self {
        Self(Blocking::new(batches.0, executor))
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.inner.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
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

/// The accumulators that a [`Reducer`](crate::Reducer) has filled. Each matching record has been
/// added to exactly one of them. Errors and dropping work as for a [`Scan`].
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

    /// Like `next`, but returns `Pending` after waiting about this long.
    pub(crate) fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<A>>> {
        self.raw.next_within(Some(limit), Engine::poll).map_ok(accumulator)
    }

    /// The caller must be in the fold's executor.
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<A>>> {
        self.raw.inner.poll_next(context).map_ok(|item| item.map(accumulator))
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.raw.inner.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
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

/// Chosen records, each with the [records before and after it](Neighbour) in its partition. Errors
/// and dropping work as for a [`Scan`].
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Around(Blocking<source::Around>);

impl Around {
    pub(super) fn new(around: source::Around, executor: &Arc<dyn Executor>) -> Self {
        Self(Blocking::new(around, executor))
    }

    /// The offsets that have been read so far, and any doubts about them.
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
