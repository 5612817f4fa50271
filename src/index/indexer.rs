//! What an index knows a record by.

use std::fmt;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::BoxError;
use crate::query::{Filter, IndexName, Term};
use crate::record::RecordView;

/// The hash under which a record is a candidate for every term. No term has it.
pub(super) const ANY_TERM: u32 = 0;

type Extract = dyn Fn(&RecordView<'_>, &mut Terms) -> Result<(), BoxError> + Send + Sync;

/// What an index is on: a name, and a rule that gives each record's terms.
#[derive(Clone)]
pub struct Indexer {
    pub(super) name: IndexName,
    pub(super) extract: Arc<Extract>,
}

/// The terms of one record, as an [`Indexer`] finds them.
#[derive(Debug)]
pub struct Terms {
    /// Hashes and offsets.
    pub(super) entries: Vec<(u32, i64)>,
    pub(super) offset: i64,
    pub(super) hash_mask: u32,
}

impl Indexer {
    /// A record's key, for look-ups and [`Filter::key`]. Its name is `key`.
    pub fn key() -> Self {
        Self::new(IndexName::key(), |record, terms| {
            record.key().into_iter().for_each(|key| terms.add(key));
            Ok(())
        })
    }

    /// The values of a record's headers of this name, for [`Filter::header`]. Its own name is
    /// `header:` and that one.
    pub fn header(name: &str) -> Self {
        let wanted = name.as_bytes().to_vec();
        Self::new(IndexName::header(name), move |record, terms| {
            let headers = record.headers().filter(|header| header.key() == wanted);
            headers.filter_map(|header| header.value()).for_each(|value| terms.add(value));
            Ok(())
        })
    }

    /// A rule of your own, for filters that are given a [term](Filter::with_term) with it. A
    /// failure ends the build.
    ///
    /// The name and the settings are stored as they are, so they must hold no secret. The settings
    /// stand for all that the rule depends on: a query uses the index only if they are the same, and
    /// a build with others replaces it.
    pub fn custom(
        name: &str,
        settings: &str,
        extract: impl Fn(
            &RecordView<'_>,
            &mut Terms,
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::new(IndexName { name: name.into(), settings: settings.into() }, extract)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name.name
    }

    /// Its settings, which are empty unless it is [custom](Self::custom).
    pub fn settings(&self) -> &str {
        &self.name.settings
    }

    fn new(
        name: IndexName,
        extract: impl Fn(&RecordView<'_>, &mut Terms) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { name, extract: Arc::new(extract) }
    }
}

impl fmt::Debug for Indexer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexer").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl Terms {
    /// The record is to be found by this term.
    #[inline]
    pub fn add(&mut self, term: &[u8]) {
        self.entries.push((hash(term, self.hash_mask), self.offset));
    }

    /// The record is to be found by every term, as it must be if a filter would be
    /// [unsure](crate::Verdict::Unsure) of it.
    pub fn add_any(&mut self) {
        self.entries.push((ANY_TERM, self.offset));
    }
}

impl Filter {
    /// Lets a query's [index](crate::Query::index) stand in front of this filter.
    ///
    /// It is a promise: the filter fails every record to which `indexer` does not give `term`.
    /// A filter may have several terms, of which the query uses the one that leaves least to read.
    #[must_use]
    pub fn with_term(self, indexer: &Indexer, term: impl AsRef<[u8]>) -> Self {
        self.with_name_and_term(indexer.name.clone(), term.as_ref())
    }

    pub(crate) fn with_name_and_term(mut self, name: IndexName, term: &[u8]) -> Self {
        self.terms.push(Arc::new(Term { name, bytes: term.into() }));
        self
    }
}

#[inline]
pub(super) fn hash(term: &[u8], mask: u32) -> u32 {
    ((xxh3_64(term) >> 32) as u32 & mask).max(ANY_TERM + 1)
}
