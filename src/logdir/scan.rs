//! A running query.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;

use super::run::Run;
use crate::engine::sink::{Found, StoredBatch, accumulator};
use crate::error::Result;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The records that answer a [`Query`](crate::Query). Dropping it stops its work.
///
/// What comes before an error is a correct start of the answer, and nothing follows it.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan(pub(super) Run<Record>);

impl Scan {
    /// Whether the next item is at hand. If not, this is the moment to flush output.
    pub fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor.clone()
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
pub struct Batches(pub(super) Run<StoredBatch>);

impl Batches {
    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor.clone()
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
    run: Run<Found>,
    accumulator: PhantomData<fn() -> A>,
}

impl<A> fmt::Debug for Fold<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fold").field(&self.run).finish()
    }
}

impl<A: 'static> Fold<A> {
    pub(super) fn new(run: Run<Found>) -> Self {
        Self { run, accumulator: PhantomData }
    }

    /// What the answer covers. It is whole once the scan has ended.
    pub fn summary(&self) -> Summary {
        self.run.summary()
    }

    /// A handle on the scan's cost and progress, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.run.monitor.clone()
    }
}

impl<A: 'static> Iterator for Fold<A> {
    type Item = Result<A>;

    fn next(&mut self) -> Option<Result<A>> {
        Some(self.run.next()?.map(accumulator))
    }
}

impl<A: 'static> FusedIterator for Fold<A> {}
