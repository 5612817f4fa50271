//! Runs the scans and folds of one search, and reports their events.
//!
//! A scan yields records in order. A fold reduces them to accumulators, in any order and on several
//! threads. An answer is uncertain if it may lack records: `defer_incomplete` then keeps the error
//! beside the value.

use std::sync::{Arc, OnceLock};

use super::answer::{Answer, defer_incomplete};
use super::cancellation;
use super::decoding::Decoding;
use super::error::{Error, ErrorKind, Result, Uncertainty};
use super::escape;
use super::event::{Observer, SearchEvent};
use super::repeat::Repeat;
use super::sample::Sampler;
use super::tasks::Task;
use super::topic_source::TopicSource;
use crate::blocking::{Scan, Topic};
use crate::engine::sink::Reducer;
use crate::query::{Direction, Partitioner, Query};
use crate::record::Record;
use crate::summary::{Strictness, Summary};

/// The state that an open search shares with the iterators that it returns.
#[derive(Clone, Debug)]
pub(super) struct QueryRunner {
    pub(super) source: TopicSource,
    pub(super) topics: Vec<Topic>,
    pub(super) decoding: Decoding,
    /// The caller's query, with the isolation level, groups' offsets, index and filters added.
    pub(super) query: Query,
    /// The partitioner is not in `query`, since it is valid only together with keys.
    pub(super) partitioner: Option<Partitioner>,
    /// Each spelling of the key that the search filters on, in the form in which a query compares
    /// keys.
    pub(super) key_names: Vec<Vec<u8>>,
    /// The filter's key as the user wrote it, or else the key prefix that the search filters on.
    pub(super) typed_key: Option<Vec<u8>>,
    /// Set once the search's ends have been fixed.
    pub(super) repeat: Arc<OnceLock<Repeat>>,
    /// Set if the search is of one task, to which `query` is already restricted.
    pub(super) task: Option<Task>,
    pub(super) sampler: Sampler,
    pub(super) observer: Observer,
}

impl QueryRunner {
    pub(super) fn is_lenient(&self) -> bool {
        self.query.strictness == Strictness::Lenient
    }

    /// The limit on records, whether it is for the whole answer or for each partition.
    pub(super) fn limit(&self) -> Option<u64> {
        self.query.limit.or(self.query.limit_per_partition)
    }

    /// The query for everything but a look-up of keys, which brings its own keys for the
    /// partitioner. Fails if there is a partitioner and no key filter.
    pub(super) fn scan_query(&self, direction: Direction) -> Result<Query> {
        let mut query = self.query.clone();
        query.direction = direction;
        if let Some(repeat) = self.repeat.get() {
            repeat.apply_to(&mut query);
        }
        match (self.partitioner, &self.key_names[..]) {
            (None, _) => Ok(query),
            (Some(partitioner), [key]) => Ok(query.key(key).partitioner(partitioner)),
            (Some(_), []) => Err(Error::new("a partitioner needs a key to hash")
                .with_kind(ErrorKind::PartitionerWithoutKey)),
            (Some(_), _) => Err(Error::new("a partitioner can hash only one spelling of a key")),
        }
    }

    pub(super) fn scan(&self, query: Query) -> ObservedScan {
        let is_announced = !query.follow;
        let scan = self.source.scan(&self.topics, query);
        if is_announced {
            self.observer.emit(SearchEvent::ScanStarted(&scan.monitor()));
        }
        ObservedScan { scan, observer: self.observer.clone(), is_announced }
    }

    /// Runs a scan to its end, and passes each record to `take`.
    pub(super) fn scan_all(
        &self,
        query: Query,
        mut take: impl FnMut(Record) -> Result<()>,
    ) -> Result<Answer<()>> {
        let mut scan = self.scan(query);
        let mut uncertainty = None;
        while let Some(record) = cancellation::wait(&self.query, |limit| {
            scan.emit_if_waiting();
            scan.scan.next_within(limit)
        })? {
            if let Some(record) = defer_incomplete(record, &mut uncertainty)? {
                take(record)?;
            }
        }
        self.answer(scan.scan.summary(), uncertainty)
    }

    /// Runs a fold to its end, and passes each accumulator to `take`.
    pub(super) fn fold_all<A: 'static>(
        &self,
        query: Query,
        reducer: Reducer<A>,
        mut take: impl FnMut(A) -> Result<()>,
    ) -> Result<Answer<()>> {
        let mut fold = self.source.fold(&self.topics, query, reducer);
        self.observer.emit(SearchEvent::ScanStarted(&fold.monitor()));
        let mut uncertainty = None;
        let mut take_all = || -> Result<()> {
            while let Some(next) = cancellation::wait(&self.query, |limit| fold.next_within(limit))?
            {
                if let Some(accumulator) = defer_incomplete(next, &mut uncertainty)? {
                    take(accumulator)?;
                }
                self.observer.emit(SearchEvent::Waiting);
            }
            Ok(())
        };
        let result = take_all();
        let summary = fold.summary();
        self.observer.emit(SearchEvent::ScanFinished(&summary));
        result?;
        self.answer(summary, uncertainty)
    }

    fn answer(&self, summary: Summary, uncertainty: Option<Error>) -> Result<Answer<()>> {
        self.check_log(&summary)?;
        Ok(Answer { value: (), summary, uncertainty, warning: None })
    }

    /// Fails if the ends were fixed in another log, or if the search is of a task whose offsets may
    /// have lost a record.
    pub(super) fn check_log(&self, summary: &Summary) -> Result<()> {
        // Once a table has been collected, its reads do not use the log.
        if let Some(repeat) = self.repeat.get()
            && !(self.query.is_table && repeat.first_read.get().is_some())
        {
            repeat.topic_ids.check(&self.topics)?;
        }
        let Some(task) = &self.task else { return Ok(()) };
        Ok(task.check(&self.source, &self.topics, &self.query, summary)?)
    }

    /// Applies [`check_miss`](Self::check_miss) to an answer that has no match.
    pub(super) fn check_empty_answer<T>(&self, answer: &mut Answer<T>) {
        if answer.uncertainty.is_none() {
            answer.uncertainty = self.check_miss(&mut answer.summary).err();
        }
    }

    /// For a scan that found nothing: applies [`check_absent_key`](Self::check_absent_key) to the
    /// key that the search filters on.
    pub(super) fn check_miss(&self, summary: &mut Summary) -> Result<()> {
        match &self.typed_key {
            Some(key) if self.limit() != Some(0) => self.check_absent_key(key, summary),
            _ => Ok(()),
        }
    }

    /// Marks the summary as uncertain if a key was typed as text and not found, while the topics
    /// have binary keys. The key `42`, for example, may be there as an eight-byte integer.
    ///
    /// That is also an error, or in a lenient search a warning event.
    pub(super) fn check_absent_key(&self, typed: &[u8], summary: &mut Summary) -> Result<()> {
        if !self.decoding.is_text_key(typed)
            || !self.sampler.has_binary_keys(&self.decoding, summary)
        {
            return Ok(());
        }
        summary.is_incomplete = true;
        let key = escape::quoted(typed);
        let error =
            Error::new(format!("some keys are not text, so {key} may be there in another form"))
                .with_uncertainty(Uncertainty::BinaryKeys);
        if self.is_lenient() {
            self.observer.emit(SearchEvent::Warning(&error));
            return Ok(());
        }
        Err(error)
    }
}

/// A scan that tells the observer when it waits and when it ends.
#[derive(Debug)]
pub(super) struct ObservedScan {
    pub(super) scan: Scan,
    observer: Observer,
    /// Whether `ScanStarted` has been emitted, and `ScanFinished` not yet.
    is_announced: bool,
}

impl ObservedScan {
    pub(super) fn finish(&mut self) {
        if self.is_announced {
            self.is_announced = false;
            self.observer.emit(SearchEvent::ScanFinished(&self.scan.summary()));
        }
    }

    #[inline]
    pub(super) fn emit_if_waiting(&self) {
        if !self.scan.is_ready() {
            self.observer.emit(SearchEvent::Waiting);
        }
    }
}

impl Iterator for ObservedScan {
    type Item = crate::error::Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.emit_if_waiting();
        let next = self.scan.next();
        if next.is_none() {
            self.finish();
        }
        next
    }
}

impl Drop for ObservedScan {
    fn drop(&mut self) {
        self.finish();
    }
}
