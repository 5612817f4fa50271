//! Runs the scans of a key look-up, and decides whether its absent keys are certainly absent.
//!
//! A `RecordSelector` makes the query of each scan, of which there is usually one, and picks the
//! answer's records. An answer is not certain if it may lack records.
//!
//! A look-up that waits has further rounds of those scans, for its absent keys among the new records.

use std::iter::FusedIterator;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use super::answer::{Answer, defer_incomplete};
use super::error::{Error, Result};
use super::keys::{KeyList, KeyReport, OrderField, RecordSelector, Selection};
use super::runner::{ObservedScan, QueryRunner};
use super::wait::{self, Deadline};
use crate::decode::Side;
use crate::query::Direction;
use crate::record::Record;
use crate::summary::Summary;

/// The records of [`Search::get`](super::Search::get): key by key in the order asked, and newest
/// first within a key. [`finish`](Self::finish) tells which keys are absent. In a search
/// that [waits](super::SearchBuilder::wait), the keys that it had to wait for come after the others.
///
/// If the answer is not certain, the last item is an error of kind
/// [`Incomplete`](super::ErrorKind::Incomplete).
#[must_use = "it reads nothing until it is iterated"]
pub struct KeyLookup {
    runner: Arc<QueryRunner>,
    keys: Arc<KeyList>,
    selector: RecordSelector,
    /// `None` once the last scan has ended.
    scan: Option<ObservedScan>,
    /// The summary of this round's first scan, which covers all its keys, and of the rounds before.
    summary: Option<Summary>,
    /// The summary of the rounds before, until this round has one.
    earlier_summary: Option<Summary>,
    /// `None` if there is to be no round after this one.
    deadline: Option<Deadline>,
    /// The first error of kind `Incomplete` from a scan.
    uncertainty: Option<Error>,
    /// Set when the look-up has ended, by success or by failure.
    outcome: Option<Result<Answer<KeyReport>>>,
    /// Whether the iterator has yielded the outcome's error, which it does only once.
    has_yielded_outcome: bool,
}

impl KeyLookup {
    pub(super) fn start(
        runner: &Arc<QueryRunner>,
        keys: KeyList,
        order_field: Option<&OrderField>,
        wait: Option<Duration>,
    ) -> Result<Self> {
        if keys.is_empty() {
            return Err(Error::new("there is no key to look up"));
        }
        if runner.limit() == Some(0) {
            return Err(Error::new(
                "a look-up with a limit of 0 cannot tell whether a key is there",
            ));
        }
        let mut query = runner.query.clone();
        query.direction = Direction::Backward;
        query.partitioner = runner.partitioner;
        // The search's limit applies to each key, and not to the whole answer.
        let limit = query.limit.take();
        let selection = match (order_field, query.limit_per_partition.take()) {
            (Some(field), _) => Selection::ByField(field.clone()),
            (None, Some(limit)) => Selection::LatestInPartition(limit),
            (None, None) => Selection::Latest(limit.unwrap_or(1)),
        };
        let keys = Arc::new(keys);
        let mut selector = RecordSelector::new(&keys, &runner.decoding, query, selection);
        Ok(Self {
            runner: runner.clone(),
            scan: selector.next_query()?.map(|query| runner.scan(query)),
            keys,
            selector,
            summary: None,
            earlier_summary: None,
            deadline: wait.filter(|it| !it.is_zero()).map(Deadline::after),
            uncertainty: None,
            outcome: None,
            has_yielded_outcome: false,
        })
    }

    /// How many rows of the file of keys have other cells, but an empty cell in the key's column.
    pub fn blank_cells(&self) -> usize {
        self.keys.blank_cells()
    }

    /// Processes the records that the scan has at hand, and returns false if `next` would then have
    /// to wait for the scan. That is the time to flush any output.
    #[inline]
    pub fn is_ready(&mut self) -> bool {
        while !self.selector.has_record() {
            match &self.scan {
                Some(scan) if scan.scan.is_ready() => self.advance(),
                Some(_) => return false,
                None => return self.deadline.is_none() || self.outcome.is_some(),
            }
        }
        true
    }

    /// Runs the look-up to its end, dropping the records that have not been taken, and tells which
    /// keys are absent.
    ///
    /// # Errors
    ///
    /// If a scan failed, a key does not decode, or a key's records cannot be ordered.
    pub fn finish(mut self) -> Result<Answer<KeyReport>> {
        while self.next().is_some() {}
        self.outcome.expect("the iterator ends only once there is an outcome")
    }

    /// Takes one item from the current scan, or ends the round if there is no scan left.
    #[inline]
    fn advance(&mut self) {
        if let Err(error) = self.try_advance() {
            self.scan = None;
            self.outcome = Some(Err(error));
        }
    }

    #[inline]
    fn try_advance(&mut self) -> Result<()> {
        let Some(scan) = &mut self.scan else { return self.end_round() };
        let Some(item) = scan.next() else {
            self.summary.get_or_insert_with(|| match self.earlier_summary.take() {
                Some(earlier) => wait::join(&earlier, scan.scan.summary()),
                None => scan.scan.summary(),
            });
            self.scan = self.selector.next_query()?.map(|query| self.runner.scan(query));
            return Ok(());
        };
        match defer_incomplete(item, &mut self.uncertainty)? {
            Some(record) => self.selector.push(record),
            None => Ok(()),
        }
    }

    fn end_round(&mut self) -> Result<()> {
        let report = self.selector.finish();
        match self.deadline.filter(|_| report.absent().next().is_some()) {
            None => self.outcome = Some(Ok(self.conclude(report))),
            // The caller gets the records that have been found before the wait begins.
            Some(_) if self.selector.has_record() => {}
            Some(deadline) => self.wait_for_absent_keys(deadline)?,
        }
        Ok(())
    }

    /// Waits until all the absent keys have arrived or the time is up, and starts the next round.
    fn wait_for_absent_keys(&mut self, deadline: Deadline) -> Result<()> {
        let summary = self.summary.take().expect("a round has ended");
        let mut awaited = self.selector.absent_keys(&self.keys);
        let wanted = awaited.indexes();
        let mut query = wait::after(self.selector.query().clone(), &summary)?;
        let decoder = self.runner.decoding.decoder(Side::Key);
        let names = wanted.iter().map(|&index| self.keys.get(index).name);
        deadline.follow(&self.runner, query.clone().keys(names), |record| {
            decoder.key_names(&record.view(), |name| awaited.mark_arrived(name))?;
            Ok(awaited.have_all_arrived())
        })?;
        if deadline.remaining().is_none() {
            self.deadline = None;
        }

        // A doubt about old records does not matter if the keys have newer ones. Only a scan of the
        // whole range can tell, and that can replace the first only if nothing has been yielded.
        if self.uncertainty.is_some() && !self.selector.has_found_any() {
            self.uncertainty = None;
            query = wait::again(query, &summary);
        } else {
            self.earlier_summary = Some(summary);
        }
        self.selector.restart(query, wanted);
        self.scan = self.selector.next_query()?.map(|query| self.runner.scan(query));
        Ok(())
    }

    fn conclude(&mut self, mut report: KeyReport) -> Answer<KeyReport> {
        let mut summary = self.summary.take().expect("there is a key, so a scan has run");
        let mut uncertainty = self.uncertainty.take();
        let mut warning = None;
        summary.is_incomplete |= uncertainty.is_some() || report.uncertainty.is_some();
        if self.runner.is_lenient() {
            warning = report.uncertainty.take();
        } else if report.uncertainty.is_some() {
            // The file must be corrected whatever the topics hold, so its problem is shown first.
            uncertainty = report.uncertainty.take();
        }
        // A key that was given as text may be stored in a binary form. Checking that reads a sample
        // of records.
        if uncertainty.is_none()
            && let Some(key) = report.absent().next()
        {
            uncertainty = self.runner.check_absent_key(key.typed(), &mut summary).err();
        }
        Answer { value: report, summary, uncertainty, warning }
    }
}

impl Iterator for KeyLookup {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Result<Record>> {
        loop {
            // Records that were selected before a failure are still right, so they come first.
            if let Some(record) = self.selector.pop_record() {
                return Some(Ok(record));
            }
            let error = match &self.outcome {
                None => {
                    self.advance();
                    continue;
                }
                Some(Ok(answer)) => answer.uncertainty.as_ref()?,
                Some(Err(error)) => error,
            };
            let is_repeat = mem::replace(&mut self.has_yielded_outcome, true);
            return if is_repeat { None } else { Some(Err(error.clone())) };
        }
    }
}

impl FusedIterator for KeyLookup {}

impl fmt::Debug for KeyLookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyLookup").finish_non_exhaustive()
    }
}
