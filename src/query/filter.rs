//! Tests that a record must pass.

use std::fmt;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::{IndexName, IndexTerm};
use crate::batch::Records;
use crate::error::{BoxError, guarded};
use crate::record::{Header, RecordView, same_key};

type Test = dyn Fn(&RecordView<'_>) -> Result<Verdict, BoxError> + Send + Sync;
type FindBytes<'a> = dyn Fn(&[u8]) -> bool + 'a;
type BatchTest = dyn Fn(&Records<'_>) -> bool + Send + Sync;

/// A test that a record must pass to be found. Filters apply before limits.
///
/// A filter sees each record in the buffer that it was decoded from, so a record that fails costs
/// no allocation.
///
/// ```
/// use kseek::{Filter, Query};
///
/// let large = Filter::custom(|record| record.value().is_some_and(|value| value.len() > 4096));
/// let query = Query::backward().filter(Filter::header("source", "web")).filter(large).limit(20);
/// ```
#[derive(Clone)]
pub struct Filter {
    kind: FilterKind,
    /// A quick test that is true only if every record of a batch fails.
    fails_batch: Option<Arc<BatchTest>>,
    /// Whether it looks only at the key, so that all of a key's versions get the same verdict.
    pub(crate) is_on_key: bool,
    /// Values to look up in an index. Every record that passes has all of them.
    pub(crate) terms: Vec<Arc<IndexTerm>>,
    /// Each is escaped so that it fits on one line.
    names: Vec<String>,
}

/// What a [filter](Filter::judge) makes of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The record is wanted.
    Pass,
    /// The record is not wanted.
    Fail,
    /// The filter cannot tell, for example because the record does not decode. The string says why.
    /// The record is left out, and if it could have been in the answer, the scan reports a
    /// [`Doubt`](crate::Doubt).
    Unsure(String),
}

impl From<bool> for Verdict {
    #[inline]
    fn from(passes: bool) -> Self {
        if passes { Self::Pass } else { Self::Fail }
    }
}

#[derive(Clone)]
enum FilterKind {
    /// A scan can compare the key without parsing the rest of the record.
    Key(Box<[u8]>),
    /// Filters that must all pass. A query splits them up again, so that each can still use an
    /// index or skip whole batches.
    All(Arc<[Filter]>),
    Test(Arc<Test>),
}

impl Filter {
    /// The key is exactly this. To look a key up, [`Query::key`](super::Query::key) is faster.
    pub fn key(key: impl AsRef<[u8]>) -> Self {
        Self::new(FilterKind::Key(key.as_ref().into())).on_key(true)
    }

    /// The key starts with this.
    pub fn key_prefix(prefix: impl AsRef<[u8]>) -> Self {
        let prefix = prefix.as_ref().to_vec();
        Self::custom(move |record| record.key().is_some_and(|key| key.starts_with(&prefix)))
            .on_key(true)
    }

    /// Some header has this name.
    pub fn has_header(name: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref().to_vec();
        Self::custom(move |record| record.headers().any(|header| header.key() == name))
    }

    /// Some header has this name and this value.
    pub fn header(name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref().to_vec();
        let value = value.as_ref().to_vec();
        let term = str::from_utf8(&name).map(|name| {
            Arc::new(IndexTerm {
                name: IndexName::header(name),
                alternatives: vec![value[..].into()],
            })
        });
        let is_wanted =
            move |header: Header<'_>| header.key() == name && header.value() == Some(&value);
        Self {
            terms: term.into_iter().collect(),
            ..Self::custom(move |record| record.headers().any(&is_wanted))
        }
    }

    /// The value holds these bytes.
    pub fn value_contains(bytes: impl AsRef<[u8]>) -> Self {
        Self::containing(bytes.as_ref(), |record, holds| record.value().is_some_and(holds))
    }

    /// The key, the value, or some header's name or value holds these bytes.
    pub fn contains(bytes: impl AsRef<[u8]>) -> Self {
        Self::containing(bytes.as_ref(), |record, holds| {
            let in_header = |it: Header<'_>| holds(it.key()) || it.value().is_some_and(holds);
            record.value().is_some_and(holds)
                || record.key().is_some_and(holds)
                || record.headers().any(in_header)
        })
    }

    /// Makes a filter that searches for `bytes`. `test` is given a function that searches one part
    /// of a record, and must fail a record that lacks the bytes, because a batch that lacks them is
    /// skipped whole.
    fn containing(bytes: &[u8], test: fn(&RecordView<'_>, &FindBytes<'_>) -> bool) -> Self {
        let finder = Finder::new(bytes).into_owned();
        let batch_finder = finder.clone();
        Self::custom(move |record| test(record, &|part| finder.find(part).is_some()))
            .with_batch_test(move |records| batch_finder.find(records.as_bytes()).is_none())
    }

    /// A test of your own.
    ///
    /// It may run on any thread, out of order, more than once for a record, and on records that
    /// the answer turns out not to need. A panic counts as an [error](Self::try_custom).
    pub fn custom(test: impl Fn(&RecordView<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self::try_custom(move |record| Ok(test(record)))
    }

    /// Like [`custom`](Self::custom), for a test that can return an error. If it does so for a
    /// record that the answer could depend on, the scan ends at that record with an error of kind
    /// [`Filter`](crate::ErrorKind::Filter).
    pub fn try_custom(
        test: impl Fn(&RecordView<'_>) -> Result<bool, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::judge(move |record| test(record).map(Verdict::from))
    }

    /// Like [`try_custom`](Self::try_custom), for a test that may be [unsure](Verdict::Unsure).
    pub fn judge(
        test: impl Fn(&RecordView<'_>) -> Result<Verdict, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::new(FilterKind::Test(Arc::new(move |record| guarded("a filter", || test(record)))))
    }

    /// Passes what both filters pass. `other` is not asked if this one fails the record.
    ///
    /// If neither filter fails the record and one is [unsure](Verdict::Unsure), the result is
    /// unsure. Adding the result to a query is the same as adding the two filters in turn.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let is_on_key = self.is_on_key && other.is_on_key;
        let parts = [self.into_parts(), other.into_parts()].concat();
        Self::new(FilterKind::All(parts.into())).on_key(is_on_key)
    }

    /// Passes what either filter passes. `other` is asked only if this one does not.
    ///
    /// If neither filter passes the record and one is [unsure](Verdict::Unsure), the result is
    /// unsure. The combined filter cannot use an index.
    ///
    /// ```
    /// use kseek::Filter;
    ///
    /// let is_real = Filter::key_prefix("test_").or(Filter::header("source", "test")).not();
    /// ```
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self::new(FilterKind::Test(Arc::new(move |record| {
            Ok(match self.test(record)? {
                Verdict::Pass => Verdict::Pass,
                first => match other.test(record)? {
                    Verdict::Fail => first,
                    second => second,
                },
            })
        })))
    }

    /// Passes the records that this filter fails, and the reverse. An [unsure](Verdict::Unsure)
    /// verdict stays unsure. The result cannot use an index.
    #[must_use]
    #[expect(clippy::should_implement_trait, reason = "it chains with `or`, and needs no import")]
    pub fn not(self) -> Self {
        Self::new(FilterKind::Test(Arc::new(move |record| {
            Ok(match self.test(record)? {
                Verdict::Pass => Verdict::Fail,
                Verdict::Fail => Verdict::Pass,
                unsure @ Verdict::Unsure(_) => unsure,
            })
        })))
    }

    /// Names the filter, which it needs to [save](crate::blocking::Topic::save) a copy of a topic.
    /// Filters of one name must pass the same records. [`Filter::key`] has a name already. A filter
    /// that does the work of several can be given the name of each.
    ///
    /// The copy keeps its filters' names. An answer from it is certain only if the query has a
    /// filter of each of those names.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        if let FilterKind::All(parts) = &mut self.kind {
            *parts = parts.iter().map(|part| part.clone().named(name)).collect();
        }
        self.names.push(name.as_bytes().escape_ascii().to_string());
        self
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let of_key = self.only_key().map(|key| format!("key {}", key.escape_ascii()));
        if self.names.is_empty() { Vec::from_iter(of_key) } else { self.names.clone() }
    }

    /// The filters that a record must all pass in order to pass this one.
    pub(super) fn into_parts(self) -> Vec<Self> {
        match self.kind {
            FilterKind::All(parts) => parts.to_vec(),
            _ => vec![self],
        }
    }

    /// Tests a record with each filter in turn. If one fails it, it fails even if another is unsure.
    #[inline]
    pub(crate) fn test_all(filters: &[Self], record: &RecordView<'_>) -> Result<Verdict, BoxError> {
        let mut verdict = Verdict::Pass;
        for filter in filters {
            match filter.test(record)? {
                Verdict::Fail => return Ok(Verdict::Fail),
                unsure @ Verdict::Unsure(_) if verdict == Verdict::Pass => verdict = unsure,
                Verdict::Pass | Verdict::Unsure(_) => {}
            }
        }
        Ok(verdict)
    }

    pub(crate) fn on_key(self, is_on_key: bool) -> Self {
        Self { is_on_key, ..self }
    }

    /// Declares that the filter fails every record to which this index does not give the term, so
    /// that a scan can use the index to skip records.
    pub(crate) fn with_index_term(self, index: IndexName, term: &[u8]) -> Self {
        self.with_any_index_term(index, [term])
    }

    /// Declares that the filter fails every record to which this index gives none of the terms.
    pub(crate) fn with_any_index_term(
        mut self,
        index: IndexName,
        terms: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        let alternatives = terms.into_iter().map(|term| term.as_ref().into()).collect();
        self.terms.push(Arc::new(IndexTerm { name: index, alternatives }));
        self
    }

    pub(crate) fn with_batch_test(
        self,
        fails_batch: impl Fn(&Records<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { fails_batch: Some(Arc::new(fails_batch)), ..self }
    }

    fn new(kind: FilterKind) -> Self {
        Self { kind, fails_batch: None, is_on_key: false, terms: Vec::new(), names: Vec::new() }
    }

    #[inline]
    pub(crate) fn test(&self, record: &RecordView<'_>) -> Result<Verdict, BoxError> {
        match &self.kind {
            FilterKind::Key(wanted) => {
                Ok(record.key().is_some_and(|key| same_key(key, wanted)).into())
            }
            FilterKind::All(parts) => Self::test_all(parts, record),
            FilterKind::Test(test) => test(record),
        }
    }

    /// Whether none of these records can pass.
    #[inline]
    pub(crate) fn rules_out(&self, records: &Records<'_>) -> bool {
        self.fails_batch.as_ref().is_some_and(|fails_batch| fails_batch(records))
    }

    /// The only key that can pass, if there is one.
    pub(crate) fn only_key(&self) -> Option<&[u8]> {
        match &self.kind {
            FilterKind::Key(key) => Some(key),
            FilterKind::All(_) | FilterKind::Test(_) => None,
        }
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").finish_non_exhaustive()
    }
}
