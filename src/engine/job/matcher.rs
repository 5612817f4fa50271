//! Testing the records of a batch in place.

use std::ops::Range;
use std::sync::Arc;

use super::{Span, is_wholly_before};
use crate::batch::{Batch, BatchDecoder, DecodeError, Records};
use crate::byte_set::{ByteSet, Hash};
use crate::error::{BoxError, Error, ErrorKind};
use crate::query::{Direction, Filter, KeyNamer, KeyNames, Query, Verdict};
use crate::record::{RecordView, TransactionState};
use crate::stats::{Counter, Monitor};

/// The part of a query that judges single records.
#[derive(Clone)]
pub(crate) struct Matcher {
    keys: Keys,
    filters: Vec<Filter>,
    since: Option<i64>,
    until: Option<i64>,
    /// Whether a wanted key's records past the upper bound are given too, as later versions.
    gives_later_versions: bool,
}

#[derive(Clone)]
enum Keys {
    Any,
    One(Box<[u8]>),
    /// Those with these numbers.
    Many(Arc<ByteSet>, Range<usize>),
    /// The same, where a key has to be decoded to tell.
    Named(Arc<ByteSet>, Range<usize>, Arc<KeyNamer>),
}

/// A sieve at work on one chunk.
pub(crate) struct ChunkMatcher {
    matcher: Arc<Matcher>,
    topic: Arc<str>,
    partition: i32,
    pub(super) direction: Direction,
    /// The offsets whose records count, of which the window is a part.
    pub(super) range: Range<i64>,
    /// Whether the range lies past the query's end.
    is_past_end: bool,
    /// Of the batch that is being sifted.
    pub(crate) transaction: Option<TransactionState>,
    names: KeyNames,
    pub(super) failure: Option<(i64, Error)>,
    unsure: Vec<Unsure>,
    has_passed_since_unsure: bool,
    examined: u64,
    skipped: u64,
}

/// Where a match stands.
#[derive(Clone, Copy)]
pub(crate) struct MatchPosition {
    /// Its offset, or the nearest that its batch allows.
    pub(crate) offset: i64,
    /// Of its key, among several.
    pub(crate) key_number: usize,
    /// Whether it is no match, but a version of a wanted key that is past the query's upper bound.
    pub(crate) is_later: bool,
}

/// Records of one key that a filter could not judge, with no match between them.
#[derive(Clone, Debug)]
pub(crate) struct Unsure {
    /// Of the first in scan order.
    pub(crate) offset: i64,
    pub(crate) reason: Arc<str>,
    /// Of the one that a merge would take soonest.
    pub(crate) time: i64,
    pub(crate) key_number: usize,
}

impl Matcher {
    pub(crate) fn new(query: &Query) -> Self {
        let keys = match (query.only_key(), &query.keys) {
            (Some(key), _) => Keys::One(key.into()),
            (None, Some(keys)) => match query.naming.clone() {
                Some(naming) => Keys::Named(keys.clone(), 0..keys.len(), naming),
                None => Keys::Many(keys.clone(), 0..keys.len()),
            },
            (None, None) => Keys::Any,
        };
        Self {
            keys,
            filters: query.filters.clone(),
            since: query.since,
            until: query.until,
            gives_later_versions: query.is_as_of_bound(),
        }
    }

    /// The same, for only some of several keys.
    pub(crate) fn for_keys(&self, numbers: Range<usize>) -> Self {
        let mut matcher = self.clone();
        if let Keys::Many(_, wanted) | Keys::Named(_, wanted, _) = &mut matcher.keys {
            *wanted = numbers;
        }
        matcher
    }

    #[inline]
    fn prefetch_keys(&self, records: &Records<'_>) {
        if let Keys::Many(keys, _) = &self.keys
            && keys.is_large()
        {
            let mut hashes = Vec::with_capacity(records.remaining().min(1024) as usize);
            // A malformed record is left for the real walk to find.
            let _ = records.clone().next_by_key(|key| {
                hashes.extend(key.map(Hash::of));
                false
            });
            keys.prefetch(&hashes, |_| 0);
        }
    }

    /// The next record with a wanted key, and that key's number.
    #[inline(always)]
    fn next_with_key<'a>(
        &self,
        records: &mut Records<'a>,
    ) -> Result<Option<(RecordView<'a>, usize)>, DecodeError> {
        let mut number = None;
        let record = match &self.keys {
            Keys::Any => records.next_by_key(|_| true),
            Keys::Named(..) => records.next_by_key(|key| key.is_some()),
            Keys::One(key) => records.find_key(key),
            Keys::Many(keys, wanted) => records.next_by_key(|key| {
                number = key.and_then(|key| keys.number(key));
                number.is_some_and(|number| wanted.contains(&number))
            }),
        };
        Ok(record?.map(|record| (record, number.unwrap_or(0))))
    }

    #[inline]
    fn is_in_time(&self, time: Option<i64>) -> bool {
        self.since.is_none_or(|since| time.is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time.is_some_and(|time| time < until))
    }

    /// The number of the record's key, if that is wanted. Filters on the rest of the record say
    /// nothing of the key's other versions.
    #[inline(never)]
    fn wanted_key(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
        key_number: usize,
    ) -> Option<usize> {
        let mut key_filters = self.filters.iter().filter(|filter| filter.is_on_key);
        if !key_filters.all(|filter| matches!(filter.test(record), Ok(Verdict::Pass))) {
            return None;
        }
        let Keys::Named(keys, wanted, naming) = &self.keys else { return Some(key_number) };
        naming.name(record, names).ok().filter(|verdict| *verdict == Verdict::Pass)?;
        names.iter().find_map(|name| keys.number(name)).filter(|number| wanted.contains(number))
    }

    /// Judges a record by its key's names too, and gives that key's number.
    #[inline(never)]
    fn judge_named(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
        key_number: &mut usize,
    ) -> Result<Verdict, BoxError> {
        let Keys::Named(keys, wanted, naming) = &self.keys else { return self.judge(record) };
        if let unsure @ Verdict::Unsure(_) = naming.name(record, names)? {
            *key_number = Unsure::ANY_KEY;
            return Ok(if self.judge(record)? == Verdict::Fail { Verdict::Fail } else { unsure });
        }
        let number = names.iter().find_map(|name| keys.number(name));
        let Some(number) = number.filter(|it| wanted.contains(it)) else {
            return Ok(Verdict::Fail);
        };
        *key_number = number;
        self.judge(record)
    }

    /// A record that one filter fails is no cause for doubt, whatever another makes of it.
    fn judge(&self, record: &RecordView<'_>) -> Result<Verdict, BoxError> {
        Filter::test_all(&self.filters, record)
    }
}

impl ChunkMatcher {
    pub(in crate::engine) fn new(
        matcher: Arc<Matcher>,
        (topic, partition): (&Arc<str>, i32),
        direction: Direction,
        range: Range<i64>,
        is_past_end: bool,
    ) -> Self {
        Self {
            matcher,
            topic: topic.clone(),
            partition,
            direction,
            range,
            is_past_end,
            transaction: None,
            names: KeyNames::default(),
            failure: None,
            unsure: Vec::new(),
            has_passed_since_unsure: false,
            examined: 0,
            skipped: 0,
        }
    }

    /// Gives each of the batch's matches to `take`.
    #[inline]
    pub(crate) fn each_match(
        &mut self,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
        mut take: impl FnMut(&RecordView<'_>, MatchPosition) -> Result<(), Error>,
    ) -> Result<(), DecodeError> {
        let Self { matcher, topic, unsure, has_passed_since_unsure, .. } = self;
        let matcher = &**matcher;
        if matcher.since.is_some_and(|since| is_wholly_before(batch, since)) {
            return self.skip();
        }
        let (span, mut records) = (Span::of(batch), decoder.records(batch)?);
        self.examined += u64::from(records.remaining());
        if !matcher.gives_later_versions
            && matcher.filters.iter().any(|filter| filter.rules_out(&records))
        {
            return Ok(());
        }
        matcher.prefetch_keys(&records);
        while let Some((mut record, mut key_number)) = matcher.next_with_key(&mut records)? {
            let Some(offset) = span.place(record.offset, &self.range) else { continue };
            let is_in_time = matcher.is_in_time(record.timestamp());
            record.producer.transaction = self.transaction;
            let record = RecordView { topic, partition: self.partition, ..record };
            if !is_in_time || self.is_past_end {
                let is_late = |until| record.timestamp().is_none_or(|time| time >= until);
                if matcher.gives_later_versions
                    && (self.is_past_end || matcher.until.is_some_and(is_late))
                    && let Some(key_number) =
                        matcher.wanted_key(&record, &mut self.names, key_number)
                    && let Err(cause) =
                        take(&record, MatchPosition { offset, key_number, is_later: true })
                {
                    self.failure = Some(failure(offset, cause));
                }
                continue;
            }
            let verdict = match matcher.keys {
                Keys::Named(..) => matcher.judge_named(&record, &mut self.names, &mut key_number),
                _ if matcher.filters.is_empty() => Ok(Verdict::Pass),
                _ => matcher.judge(&record),
            };
            let result = match verdict {
                Ok(Verdict::Fail) => continue,
                Ok(Verdict::Pass) => {
                    *has_passed_since_unsure = true;
                    take(&record, MatchPosition { offset, key_number, is_later: false })
                }
                Ok(Verdict::Unsure(reason)) => {
                    let (reason, time) = (reason.into(), record.timestamp);
                    let next = Unsure { offset, reason, time, key_number };
                    let is_apart = std::mem::take(has_passed_since_unsure);
                    match unsure.last_mut().filter(|it| !is_apart && it.key_number == key_number) {
                        Some(last) => last.absorb(next, self.direction),
                        None => unsure.push(next),
                    }
                    continue;
                }
                Err(cause) => Err(Error::from_closure(ErrorKind::Filter, cause)),
            };
            if let Err(cause) = result {
                self.failure = Some(failure(offset, cause));
                if self.direction == Direction::Forward {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Enters that the caller's code failed at this offset.
    pub(crate) fn fail(&mut self, offset: i64, cause: Error) {
        self.failure.get_or_insert_with(|| failure(offset, cause));
    }

    /// Counts a batch as passed over by its header.
    pub(crate) fn skip(&mut self) -> Result<(), DecodeError> {
        self.skipped += 1;
        Ok(())
    }

    pub(crate) fn place(&self) -> (&Arc<str>, i32) {
        (&self.topic, self.partition)
    }

    pub(super) fn memory_size(&self) -> usize {
        self.unsure.len() * Unsure::MEMORY_SIZE
    }

    pub(super) fn take_unsure(&mut self) -> Vec<Unsure> {
        std::mem::take(&mut self.unsure)
    }

    pub(super) fn count_work(&self, monitor: &Monitor) {
        monitor.count(Counter::RecordsExamined, self.examined);
        monitor.count(Counter::BatchesSkipped, self.skipped);
    }
}

#[cold]
fn failure(offset: i64, cause: Error) -> (i64, Error) {
    (offset, cause.at_offset(offset))
}

impl Unsure {
    /// The number of a key that does not decode, and so might be any.
    pub(crate) const ANY_KEY: usize = usize::MAX;

    /// With a reason of a usual length.
    pub(crate) const MEMORY_SIZE: usize = 2 * size_of::<Self>() + 64;

    /// Makes this stand for its neighbour too.
    pub(crate) fn absorb(&mut self, other: Self, direction: Direction) {
        let (time, is_first) = match direction {
            Direction::Forward => (self.time.min(other.time), other.offset < self.offset),
            Direction::Backward => (self.time.max(other.time), other.offset > self.offset),
        };
        if is_first {
            *self = other;
        }
        self.time = time;
    }
}
