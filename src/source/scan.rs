//! Running queries, for async callers.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use super::raw_scan::RawScan;
use crate::engine::sink::{ErasedOutput, StoredBatch, accumulator};
use crate::error::Result;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The records that answer a [`Query`](crate::Query). Dropping it stops its work.
///
/// Its offset ranges are fixed when it is first polled, and it reads only a limited amount ahead of
/// the caller. If it gives an error, the records before the error are a correct prefix of the
/// answer, and nothing follows the error.
///
/// Filters, reducers and index files never block the thread that polls it, unless the query has
/// [no threads](crate::Query::threads). With the feature `stream`, it is a `Stream` too.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is polled"]
pub struct Scan(pub(crate) RawScan<Record>);

impl Scan {
    /// The next record, or `None` once the whole answer has been given.
    ///
    /// This is cancel-safe: if the future is dropped, no record is lost.
    ///
    /// # Errors
    ///
    /// If the query is invalid, or the rest of the answer cannot be read.
    #[inline]
    pub async fn try_next(&mut self) -> Result<Option<Record>> {
        poll_fn(|context| self.poll_record(context)).await
    }

    /// This is neither generic nor inline, so that callers' crates do not compile the driver again.
    pub(super) fn poll_record(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Record>>> {
        self.0.poll_next(context)
    }

    /// All the records that are left.
    ///
    /// This is not cancel-safe: if the future is dropped, the records that it has collected are
    /// lost.
    ///
    /// # Errors
    ///
    /// As for [`try_next`](Self::try_next).
    pub async fn try_collect(&mut self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        while let Some(record) = self.try_next().await? {
            records.push(record);
        }
        Ok(records)
    }

    /// Whether the next item is available without waiting. A caller that buffers its output should
    /// flush it when this is false.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor.clone()
    }
}

/// The record batches that overlap a [`Query`](crate::Query)'s offsets. Errors and dropping work as
/// for a [`Scan`].
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is polled"]
pub struct Batches(pub(crate) RawScan<StoredBatch>);

impl Batches {
    /// The next batch, or `None` at the end. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If the query is invalid, or the rest of the batches cannot be read.
    pub async fn try_next(&mut self) -> Result<Option<StoredBatch>> {
        self.0.try_next().await
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
    pub fn monitor(&self) -> Monitor {
        self.0.monitor.clone()
    }
}

/// The accumulators that a [`Reducer`](crate::Reducer) has filled. Each matching record has been
/// added to exactly one of them. Errors and dropping work as for a [`Scan`].
#[must_use = "a fold reads nothing until it is polled"]
pub struct Fold<A> {
    pub(crate) raw: RawScan<ErasedOutput>,
    accumulator: PhantomData<fn() -> A>,
}

impl<A> fmt::Debug for Fold<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fold").field(&self.raw).finish()
    }
}

impl<A: 'static> Fold<A> {
    pub(super) fn new(raw: RawScan<ErasedOutput>) -> Self {
        Self { raw, accumulator: PhantomData }
    }

    /// The next accumulator, or `None` once every match has been given. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If the query is invalid, or the rest of the matches cannot be read.
    pub async fn try_next(&mut self) -> Result<Option<A>> {
        poll_fn(|context| self.poll_accumulator(context)).await
    }

    pub(super) fn poll_accumulator(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<A>>> {
        self.raw.poll_next(context).map_ok(|output| output.map(accumulator))
    }

    /// The offsets that the answer covers, and any doubts about it. The summary is final once the
    /// scan has ended.
    pub fn summary(&self) -> Summary {
        self.raw.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
    pub fn monitor(&self) -> Monitor {
        self.raw.monitor.clone()
    }
}
