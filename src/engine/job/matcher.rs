//! Deciding whether a single record matches a query's keys, times and filters.
//!
//! The keys of a query are numbered in the order in which they were given. A *key number* is that
//! index, and is 0 if the query has one key or none.

use std::ops::Range;
use std::sync::Arc;

use super::unsure_record::UnsureRecord;
use crate::batch::{DecodeError, Records};
use crate::byte_set::ByteSet;
use crate::error::BoxError;
use crate::hash_index::Hash;
use crate::query::{Filter, KeyNamer, KeyNames, Query, Verdict};
use crate::record::RecordView;

/// The part of a query that tests single records. The threads that decode a scan's batches share
/// one matcher.
#[derive(Clone)]
pub(crate) struct Matcher {
    pub(super) keys: WantedKeys,
    pub(super) filters: Vec<Filter>,
    pub(super) since: Option<i64>,
    pub(super) until: Option<i64>,
    /// Whether a wanted key's records past the query's upper bound, its `until` or end offset, are
    /// reported too. Such a *later version* is no match, but shows that the log cleaner may have
    /// removed the version that was asked for.
    pub(super) gives_later_versions: bool,
}

/// The keys that a matcher accepts.
#[derive(Clone)]
pub(super) enum WantedKeys {
    Any,
    One(Box<[u8]>),
    /// The keys of the set whose numbers are in the range.
    Many(Arc<ByteSet>, Range<usize>),
    /// Like `Many`, but the set holds names. The [`KeyNamer`] decodes a record's key into one or
    /// more names, which are looked up in place of the key's bytes. A record that has the names of
    /// several keys belongs to the one that was given first.
    Named(Arc<ByteSet>, Range<usize>, Arc<KeyNamer>),
}

impl Matcher {
    pub(crate) fn new(query: &Query) -> Self {
        let keys = match (query.only_key(), &query.keys) {
            (Some(key), _) => WantedKeys::One(key.into()),
            (None, Some(keys)) => match query.naming.clone() {
                Some(naming) => WantedKeys::Named(keys.clone(), 0..keys.len(), naming),
                None => WantedKeys::Many(keys.clone(), 0..keys.len()),
            },
            (None, None) => WantedKeys::Any,
        };
        Self {
            keys,
            filters: query.filters.clone(),
            since: query.since,
            until: query.until,
            gives_later_versions: query.is_as_of_bound(),
        }
    }

    /// A copy of this matcher that accepts only the keys with these numbers.
    pub(crate) fn for_keys(&self, numbers: Range<usize>) -> Self {
        let mut matcher = self.clone();
        if let WantedKeys::Many(_, wanted) | WantedKeys::Named(_, wanted, _) = &mut matcher.keys {
            *wanted = numbers;
        }
        matcher
    }

    /// If the key set is large, loads the parts that this batch will need into the CPU cache, so
    /// that the cache misses overlap.
    #[inline]
    pub(super) fn prefetch_keys(&self, records: &Records<'_>) {
        if let WantedKeys::Many(keys, _) = &self.keys
            && keys.is_large()
        {
            let mut hashes = Vec::with_capacity(records.remaining().min(1024) as usize);
            // A malformed record is reported later, when the records are matched.
            // The closure accepts no key, so this one call visits every record.
            let _ = records.clone().next_by_key(|key| {
                hashes.extend(key.map(Hash::of));
                false
            });
            keys.prefetch(&hashes);
        }
    }

    /// Returns the next record whose key may be wanted, and the key's number. A key that has to be
    /// decoded is tested later, by [`judge_named`](Self::judge_named).
    #[inline(always)]
    pub(super) fn next_with_key<'a>(
        &self,
        records: &mut Records<'a>,
    ) -> Result<Option<(RecordView<'a>, usize)>, DecodeError> {
        let mut number = None;
        let record = match &self.keys {
            WantedKeys::Any => records.next_by_key(|_| true),
            WantedKeys::Named(..) => records.next_by_key(|key| key.is_some()),
            WantedKeys::One(key) => records.find_key(key),
            WantedKeys::Many(keys, wanted) => records.next_by_key(|key| {
                number = key.and_then(|key| keys.number(key));
                number.is_some_and(|number| wanted.contains(&number))
            }),
        };
        Ok(record?.map(|record| (record, number.unwrap_or(0))))
    }

    /// Whether a timestamp is within `since` and `until`. A missing timestamp fails any bound that
    /// is set.
    #[inline]
    pub(super) fn is_in_time(&self, time: Option<i64>) -> bool {
        self.since.is_none_or(|since| time.is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time.is_some_and(|time| time < until))
    }

    /// For a record past the upper bound, returns the number of its key, or `None` if the key is
    /// not wanted. Only filters on the key apply, since the rest of this record says nothing about
    /// the key's other versions.
    #[inline(never)]
    pub(super) fn wanted_key(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
        key_number: usize,
    ) -> Option<usize> {
        let mut key_filters = self.filters.iter().filter(|filter| filter.is_on_key);
        if !key_filters.all(|filter| matches!(filter.test(record), Ok(Verdict::Pass))) {
            return None;
        }
        let WantedKeys::Named(keys, wanted, naming) = &self.keys else { return Some(key_number) };
        if naming.name(record, names).ok()? != Verdict::Pass {
            return None;
        }
        names
            .iter()
            .filter_map(|name| keys.number(name))
            .min()
            .filter(|number| wanted.contains(number))
    }

    /// Like [`judge`](Self::judge), but first decodes the record's key and looks its names up. Sets
    /// `key_number` to the number of the key, or to [`UnsureRecord::ANY_KEY`] if the key does not
    /// decode.
    #[inline(never)]
    pub(super) fn judge_named(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
        key_number: &mut usize,
    ) -> Result<Verdict, BoxError> {
        let WantedKeys::Named(keys, wanted, naming) = &self.keys else { return self.judge(record) };
        if let unsure @ Verdict::Unsure(_) = naming.name(record, names)? {
            *key_number = UnsureRecord::ANY_KEY;
            return Ok(if self.judge(record)? == Verdict::Fail { Verdict::Fail } else { unsure });
        }
        let number = names.iter().filter_map(|name| keys.number(name)).min();
        let Some(number) = number.filter(|it| wanted.contains(it)) else {
            return Ok(Verdict::Fail);
        };
        *key_number = number;
        self.judge(record)
    }

    /// Applies the filters. If any of them rejects the record, the result is `Fail` even if another
    /// is unsure.
    pub(super) fn judge(&self, record: &RecordView<'_>) -> Result<Verdict, BoxError> {
        Filter::test_all(&self.filters, record)
    }
}
