//! The records that pass a search's filters, as they are found.

use std::iter::FusedIterator;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::error::Result;
use super::repeat::{Repeat, RepeatedRead};
use super::runner::{ObservedScan, QueryRunner};
use super::wait;
use crate::blocking::{Scan, without_limit};
use crate::engine::sink::Formatter;
use crate::query::Query;
use crate::record::{Page, Record, RecordView};
use crate::summary::Summary;

/// The records of [`Search::read`](super::Search::read) or [`follow`](super::Search::follow).
///
/// If the answer is not certain, the last item is an error of kind
/// [`Incomplete`](super::ErrorKind::Incomplete).
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct Matches {
    runner: Arc<QueryRunner>,
    scan: ObservedScan,
    /// True until the scan yields an item, unless it follows new records. If the scan ends with no
    /// item, `check_miss` tests whether a key filter may have missed a key that is stored in
    /// binary.
    may_be_miss: bool,
    /// The summary of a scan that ended with no item, with the result of that test.
    miss_summary: Option<Summary>,
    /// Set while the scan reads up to fixed ends, and has not failed.
    repeated: Option<RepeatedRead>,
    /// The summary of the scan up to the fixed ends, once `scan` reads on past them.
    earlier_summary: Option<Summary>,
    records: u64,
    /// Whether the scan has failed, or its end has been checked.
    has_ended: bool,
}

impl Matches {
    pub(super) fn new(runner: &Arc<QueryRunner>, query: Query) -> Self {
        Self {
            runner: runner.clone(),
            may_be_miss: !query.follow,
            miss_summary: None,
            repeated: None,
            earlier_summary: None,
            records: 0,
            has_ended: false,
            scan: runner.scan(query),
        }
    }

    /// Reads the records that the other reads of `repeat` do.
    pub(super) fn repeated(runner: &Arc<QueryRunner>, query: Query, repeat: &Repeat) -> Self {
        let (read, query) = repeat.begin(query);
        Self { repeated: Some(read), ..Self::new(runner, query) }
    }

    /// Whether the scan has an item at hand. If not, this is the time to flush any output.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.scan.scan.is_ready()
    }

    /// Like `next`, but returns `Pending` if no item comes within `limit`.
    #[inline]
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Record>>> {
        self.poll(|scan| scan.next_within(limit), |_| 1)
    }

    /// The ranges that are searched, and any reasons why records in them may have been missed.
    pub fn summary(&self) -> Summary {
        match (&self.miss_summary, &self.earlier_summary) {
            (Some(summary), _) => summary.clone(),
            (None, Some(earlier)) => wait::join(earlier, self.scan.scan.summary()),
            (None, None) => self.scan.scan.summary(),
        }
    }

    /// Has the threads that decode the records format them too. See
    /// [`Scan::into_pages`](crate::blocking::Scan::into_pages). A search that has both a limit and a
    /// registry leaves every record to the caller.
    pub fn into_pages(
        self,
        format: impl FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone + Send + Sync + 'static,
    ) -> MatchPages {
        // A record past the limit must not make a registry wait, or use up its unknown ids.
        let formatter = if self.runner.limit().is_some() && self.runner.decoding.may_fetch_schemas()
        {
            Formatter::new(|_, _| false)
        } else {
            Formatter::new(format)
        };
        MatchPages { matches: self, formatter }
    }

    /// Passes on the item that `next` takes from the scan, and checks a scan that ends. `records`
    /// counts the records in an item.
    #[inline]
    fn poll<T>(
        &mut self,
        next: impl Fn(&mut Scan) -> Poll<Option<crate::error::Result<T>>>,
        records: impl Fn(&T) -> usize,
    ) -> Poll<Option<Result<T>>> {
        loop {
            self.scan.emit_if_waiting();
            let Some(item) = ready!(next(&mut self.scan.scan)) else {
                match self.read_on() {
                    Ok(true) => continue,
                    Ok(false) => return Poll::Ready(self.finish().err().map(Err)),
                    Err(error) => return Poll::Ready(Some(Err(error))),
                }
            };
            self.may_be_miss = false;
            match &item {
                Ok(item) => self.records += records(item) as u64,
                Err(_) => (self.repeated, self.has_ended) = (None, true),
            }
            return Poll::Ready(Some(item.map_err(Into::into)));
        }
    }

    /// Starts a scan past the fixed ends if one is needed, and returns whether it did.
    #[cold]
    fn read_on(&mut self) -> Result<bool> {
        let Some(read) = self.repeated.take() else { return Ok(false) };
        let summary = self.scan.scan.summary();
        let Some(query) = read.finish(&summary, self.records)? else { return Ok(false) };
        self.scan.finish();
        self.scan = self.runner.scan(query);
        self.earlier_summary = Some(summary);
        Ok(true)
    }

    #[cold]
    fn finish(&mut self) -> Result<()> {
        self.scan.finish();
        if !mem::replace(&mut self.has_ended, true) {
            self.runner.check_log(&self.summary()).inspect_err(|_| self.may_be_miss = false)?;
        }
        if mem::take(&mut self.may_be_miss) {
            let summary = self.miss_summary.insert(self.summary());
            // The key may be anywhere in the range, so no later scan may resume past the range.
            self.runner.check_miss(summary).inspect_err(|_| summary.checkpoint = None)?;
        }
        Ok(())
    }
}

impl Iterator for Matches {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Result<Record>> {
        without_limit(self.poll(|scan| Poll::Ready(scan.next()), |_| 1))
    }
}

impl FusedIterator for Matches {}

/// The records of [`Matches`], a [`Page`] at a time.
#[derive(Debug)]
#[must_use = "it reads nothing until it is iterated"]
pub struct MatchPages {
    matches: Matches,
    formatter: Formatter,
}

impl MatchPages {
    /// See [`Matches::is_ready`].
    pub fn is_ready(&self) -> bool {
        self.matches.is_ready()
    }

    /// See [`Matches::next_within`].
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Page>>> {
        self.next_page(Some(limit))
    }

    /// See [`Matches::summary`].
    pub fn summary(&self) -> Summary {
        self.matches.summary()
    }

    fn next_page(&mut self, limit: Option<Duration>) -> Poll<Option<Result<Page>>> {
        self.matches.poll(|scan| scan.next_page(limit, &self.formatter), Page::len)
    }
}

impl Iterator for MatchPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        without_limit(self.next_page(None))
    }
}

impl FusedIterator for MatchPages {}
