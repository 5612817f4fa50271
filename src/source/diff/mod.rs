//! The differences between two topics, as a caller takes them.
//!
//! Each topic is a *side*. `comparison` finds the offsets of the records that only one side has,
//! and this module then fetches those records.

mod comparison;
mod side;

use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use comparison::{DiffOptions, TopicComparison};
use side::DiffSide;

use super::executor::Executor;
use super::raw_scan::RawScan;
use super::topic::Topic;
use crate::aggregate::Difference;
use crate::aggregate::diff::{Digester, Surplus};
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::query::Query;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::{Strictness, Summary};
use crate::system::{BoxFuture, offload};

const DEFAULT_MAX_LAG: Duration = Duration::from_secs(10);

/// The [differences](Difference) between two topics.
///
/// If it gives an error, the items before the error are a correct prefix of the answer, and nothing
/// follows the error.
#[must_use = "it reads nothing until it is polled"]
pub struct Diff {
    sides: [DiffSide; 2],
    options: DiffOptions,
    state: DiffState,
    /// Whether a differing record does not decode, and so may have the same meaning as a record on
    /// the other side.
    has_undecoded: bool,
    /// How many of the differences so far are pending, which means that the other side may only be
    /// lagging.
    pending: u64,
    /// How many of the differences so far are not pending.
    confirmed: u64,
}

enum DiffState {
    New,
    /// The future works on a copy of the sides, and returns it. It is in a mutex only so that a
    /// `Diff` is `Sync`.
    Comparing(Mutex<BoxFuture<'static, Result<ComparisonOutput>>>),
    Fetching(Box<DifferenceFetch>),
    Ended,
}

type ComparisonOutput = (TopicComparison, Result<[Surplus; 2]>);

/// Reading the records that differ: all of the first side's, and then the second's.
struct DifferenceFetch {
    /// By side, the offsets of the records that the other side lacks.
    surplus: [Arc<Surplus>; 2],
    digesters: [Digester; 2],
    /// Whether a side grew during the comparison.
    is_live: bool,
    side: usize,
    scan: Option<RawScan<Record>>,
}

impl Topic {
    /// Compares the records that `query` finds in this topic with those that `other_query` finds in
    /// `other`, and gives a [`Difference`] for each record that only one side has. The two topics
    /// may belong to different clusters. As for a [fold](Self::fold), each query must go forward
    /// and have no limit.
    ///
    /// This topic's range of offsets is fixed first. The other's is fixed once this topic has been
    /// read. A record does not count as a difference if the other side gains it during the
    /// comparison or [soon after](Diff::max_lag), or if retention or compaction removes it from its
    /// own side.
    pub fn diff(&self, query: Query, other: &Self, other_query: Query) -> Diff {
        Diff {
            sides: [DiffSide::new(self, query), DiffSide::new(other, other_query)],
            options: DiffOptions { max_lag: DEFAULT_MAX_LAG, ignored_headers: Vec::new() },
            state: DiffState::New,
            has_undecoded: false,
            pending: 0,
            confirmed: 0,
        }
    }
}

impl Diff {
    /// How long to wait for a topic that mirrors the other, once it has stopped catching up. The
    /// default is 10 seconds.
    ///
    /// The comparison waits only if it has found differences, and one of the topics is on a cluster
    /// or is seen to grow.
    pub fn max_lag(mut self, max_lag: Duration) -> Self {
        self.options.max_lag = max_lag;
        self
    }

    /// Leaves the headers of this name out of the comparison, such as one that a mirror adds.
    pub fn ignore_header(mut self, name: impl AsRef<[u8]>) -> Self {
        self.options.ignored_headers.push(name.as_ref().into());
        self
    }

    /// The next difference, or `None` once all have been given.
    ///
    /// This is cancel-safe: if the future is dropped, the next call goes on where it stopped.
    ///
    /// # Errors
    ///
    /// If a query is invalid, or either topic cannot be read. After the last difference, as for
    /// [`check`](Self::check).
    pub async fn try_next(&mut self) -> Result<Option<Difference>> {
        poll_fn(|context| self.poll_difference(context)).await
    }

    /// Checks that the differences given so far prove either that the topics are the same or that
    /// they differ. [`try_next`](Self::try_next) makes this check itself at the end, so only a
    /// caller that stops early needs to call it.
    ///
    /// # Errors
    ///
    /// Unless the queries are [lenient](Query::lenient), the error is of kind
    /// [`Incomplete`](ErrorKind::Incomplete) if there is a [doubt](crate::Doubt) about either side,
    /// if a `latest_per_key` query has left out records with no key, if a record that differs does
    /// not decode, or if every difference is [pending](Difference::is_pending).
    pub fn check(&self) -> Result<()> {
        let incomplete = |cause: &str| {
            Error::new(ErrorKind::Incomplete, format!("the answer is incomplete: {cause}"))
        };
        for side in self.sides.iter().filter(|side| side.strictness != Strictness::Lenient) {
            side.summary.check(side.strictness)?;
            if side.summary.null_keys() > 0 {
                let error = incomplete("records with a null key were not compared");
                return Err(error.at_topic(side.topic.name()));
            }
            if self.has_undecoded {
                return Err(incomplete("some differences do not decode, and may mean the same"));
            }
            if self.pending > 0 && self.confirmed == 0 {
                let cause = "one side is behind the other, and no record is shown to be lost";
                return Err(incomplete(cause));
            }
        }
        Ok(())
    }

    /// The offsets that were compared on each side. The summaries are final once the first item has
    /// been given.
    pub fn summaries(&self) -> [Summary; 2] {
        self.sides.each_ref().map(|side| side.summary.clone())
    }

    /// How many records each side has in the range that was compared.
    pub fn records(&self) -> [u64; 2] {
        self.sides.each_ref().map(|side| side.records)
    }

    /// Handles on each side's cost and progress, for any thread.
    pub fn monitors(&self) -> [Monitor; 2] {
        self.sides.each_ref().map(|side| side.monitor.clone())
    }

    /// Gives each side an executor to block on, so that a poll never returns `Pending`.
    pub(crate) fn blocking(mut self, executors: [Arc<dyn Executor>; 2]) -> Self {
        for (side, executor) in self.sides.iter_mut().zip(executors) {
            side.executor = Some(executor);
        }
        self
    }

    pub(crate) fn poll_difference(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Difference>>> {
        let next = ready!(self.poll_state(context));
        if next.is_err() {
            for side in &mut self.sides {
                side.summary.is_incomplete = true;
            }
        }
        if !matches!(next, Ok(Some(_))) {
            self.state = DiffState::Ended;
        }
        Poll::Ready(next)
    }

    fn poll_state(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Difference>>> {
        loop {
            match &mut self.state {
                DiffState::New => self.state = DiffState::Comparing(Mutex::new(self.compare())),
                DiffState::Comparing(future) => {
                    let (comparison, surplus) = ready!(lock(future).as_mut().poll(context))?;
                    let digesters = comparison.digesters();
                    self.sides = comparison.sides;
                    self.state = DiffState::Fetching(Box::new(DifferenceFetch {
                        surplus: surplus?.map(Arc::new),
                        digesters,
                        is_live: comparison.is_live,
                        side: 0,
                        scan: None,
                    }));
                }
                DiffState::Fetching(fetch) => {
                    let Some(difference) = ready!(fetch.poll_next(&self.sides, context))? else {
                        return Poll::Ready(self.check().map(|()| None));
                    };
                    self.has_undecoded = self.has_undecoded || fetch.may_match(&difference.record);
                    if difference.is_pending {
                        self.pending += 1;
                    } else {
                        self.confirmed += 1;
                    }
                    return Poll::Ready(Ok(Some(difference)));
                }
                DiffState::Ended => return Poll::Ready(Ok(None)),
            }
        }
    }

    /// Starts the comparison. It sorts and writes temporary files, so for an async caller it runs
    /// on a thread that may block.
    fn compare(&self) -> BoxFuture<'static, Result<ComparisonOutput>> {
        let mut comparison = TopicComparison::new(self.sides.clone(), self.options.clone());
        let future = async move {
            let surplus = comparison.run().await;
            (comparison, surplus)
        };
        match self.sides[0].topic.shared.spawn_blocking {
            Some(spawn) => Box::pin(offload(spawn, Box::pin(future))),
            None => Box::pin(async { Ok(future.await) }),
        }
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Diff").field(&self.sides[0].topic).field(&self.sides[1].topic).finish()
    }
}

impl DifferenceFetch {
    fn poll_next(
        &mut self,
        sides: &[DiffSide; 2],
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Difference>>> {
        while let Some(side) = sides.get(self.side) {
            let surplus = &self.surplus[self.side];
            if self.scan.is_none() && !surplus.is_empty() {
                self.scan = Some(side.fetch(surplus)?);
            }
            if let Some(scan) = &mut self.scan
                && let Some(record) = ready!(side.poll_next(scan, context))?
            {
                return Poll::Ready(Ok(Some(Difference {
                    is_in_first: self.side == 0,
                    is_repeat: surplus.is_repeat(record.partition(), record.offset()),
                    is_pending: self.is_live
                        && surplus.is_trailing(record.partition(), record.offset()),
                    record,
                })));
            }
            self.scan = None;
            self.side += 1;
        }
        Poll::Ready(Ok(None))
    }

    /// Whether this record of the current side might have the same meaning as a difference of the
    /// other side. That cannot be ruled out if both sides have differences and the record does not
    /// decode.
    fn may_match(&self, record: &Record) -> bool {
        self.surplus.iter().all(|surplus| !surplus.is_empty())
            && self.digesters[self.side].fails_to_decode(&record.view())
    }
}
