//! The records that pass a search's filters, as they are found.

use std::iter::FusedIterator;
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::error::Result;
use super::runner::{ObservedScan, QueryRunner};
use crate::blocking::without_limit;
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
}

impl Matches {
    pub(super) fn new(runner: &Arc<QueryRunner>, query: Query) -> Self {
        Self {
            runner: runner.clone(),
            may_be_miss: !query.follow,
            miss_summary: None,
            scan: runner.scan(query),
        }
    }

    /// Whether the scan has an item at hand. If not, this is the time to flush any output.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.scan.scan.is_ready()
    }

    /// Like `next`, but returns `Pending` if no item comes within `limit`.
    #[inline]
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Record>>> {
        self.scan.emit_if_waiting();
        self.scan.scan.next_within(limit).map(|next| self.check(next))
    }

    /// The ranges that are searched, and any reasons why records in them may have been missed.
    pub fn summary(&self) -> Summary {
        self.miss_summary.clone().unwrap_or_else(|| self.scan.scan.summary())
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

    /// Passes on the scan's next item, and checks a scan that ends with no item at all.
    #[inline]
    fn check<T>(&mut self, next: Option<crate::error::Result<T>>) -> Option<Result<T>> {
        match next {
            Some(item) => {
                self.may_be_miss = false;
                Some(item.map_err(Into::into))
            }
            None => self.finish().err().map(Err),
        }
    }

    #[cold]
    fn finish(&mut self) -> Result<()> {
        self.scan.finish();
        if mem::take(&mut self.may_be_miss) {
            let summary = self.miss_summary.insert(self.scan.scan.summary());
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
        let next = self.scan.next();
        self.check(next)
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
        self.matches.scan.emit_if_waiting();
        let next = self.matches.scan.scan.next_page(limit, &self.formatter);
        next.map(|next| self.matches.check(next))
    }
}

impl Iterator for MatchPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        without_limit(self.next_page(None))
    }
}

impl FusedIterator for MatchPages {}
