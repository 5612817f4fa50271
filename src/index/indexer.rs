//! The rules that give a record its terms. A term is a byte string by which an index finds a
//! record, such as its key or the value of one header.

use std::fmt;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::BoxError;
use crate::query::{Filter, IndexName};
use crate::record::RecordView;

/// A reserved hash, which no term has. Every search also reads the records that are indexed under
/// it.
pub(super) const ANY_TERM: u32 = 0;

/// How many of a block's hashes are remembered, in order to drop their repeats.
const RECENT_HASHES: usize = 2048;

type Extract = dyn Fn(&RecordView<'_>, &mut Terms) -> Result<(), BoxError> + Send + Sync;

/// Defines an index: a name, and a rule that gives each record's terms.
#[derive(Clone)]
pub struct Indexer {
    pub(crate) name: IndexName,
    pub(super) extract: Arc<Extract>,
    pub(super) is_by_block: bool,
}

/// The list to which an [`Indexer`] adds the terms of the record that it is given.
#[derive(Debug)]
pub struct Terms {
    /// The terms found so far in all the records of one read, not only the current record.
    pub(super) entries: Vec<TermEntry>,
    /// The offset of the record that is being indexed. In an index by block, this is instead the
    /// number of its block within the read.
    pub(super) location: i64,
    /// The bits of a term's hash that are kept.
    hash_mask: u32,
    /// In an index by block, some hashes that the current block has entries for, each at the index
    /// that its lowest bits give. Most repeats are dropped here, and the rest after sorting.
    recent: Option<Box<[u32; RECENT_HASHES]>>,
}

/// Says that a term with this hash occurs at a [location](Terms::location).
#[derive(Clone, Copy, Debug)]
pub(super) struct TermEntry {
    pub(super) hash: u32,
    pub(super) location: i64,
}

impl Indexer {
    /// Indexes each record's key, for look-ups and [`Filter::key`]. The index is named `key`.
    pub fn key() -> Self {
        Self::new(IndexName::key(), |record, terms| {
            if let Some(key) = record.key() {
                terms.add(key);
            }
            Ok(())
        })
    }

    /// Indexes the values of each record's headers of this name, for [`Filter::header`]. The index
    /// is named `header:NAME`.
    pub fn header(name: &str) -> Self {
        let wanted = name.as_bytes().to_vec();
        Self::new(IndexName::header(name), move |record, terms| {
            for header in record.headers() {
                if header.key() == wanted
                    && let Some(value) = header.value()
                {
                    terms.add(value);
                }
            }
            Ok(())
        })
    }

    /// Indexes the terms that `extract` adds for each record. The index serves filters that are
    /// given a [term](Filter::with_term) with this indexer. An error from `extract` ends the build.
    ///
    /// `settings` is any text, which must describe all that `extract` depends on. The name and the
    /// settings are written to the index's files in plain text, so they must hold no secret. A
    /// query uses the index only if its indexer has the same settings, and a build with other
    /// settings replaces the index.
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

    /// Makes the index note only in which block of offsets a term occurs, not in which record. A
    /// block is whole batches, of about 32 KiB as stored.
    ///
    /// A search then reads a block for each hit. In return the index is far smaller if records have
    /// many terms that their neighbours share, such as words.
    #[must_use]
    pub fn by_block(self) -> Self {
        Self { is_by_block: true, ..self }
    }

    /// The index's name.
    pub fn name(&self) -> &str {
        &self.name.name
    }

    /// The index's settings, which are empty unless the indexer is [custom](Self::custom).
    pub fn settings(&self) -> &str {
        &self.name.settings
    }

    fn new(
        name: IndexName,
        extract: impl Fn(&RecordView<'_>, &mut Terms) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { name, extract: Arc::new(extract), is_by_block: false }
    }
}

impl fmt::Debug for Indexer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexer").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl Terms {
    pub(super) fn new(indexer: &Indexer, hash_mask: u32) -> Self {
        let recent = indexer.is_by_block.then(|| Box::new([ANY_TERM; RECENT_HASHES]));
        Self { entries: Vec::new(), location: 0, hash_mask, recent }
    }

    /// Prepares for the terms of the record at `offset`, in the read's block of this number.
    #[inline]
    pub(super) fn begin_record(&mut self, offset: i64, block: usize) {
        let Some(recent) = &mut self.recent else { return self.location = offset };
        if self.location != block as i64 {
            self.location = block as i64;
            recent.fill(ANY_TERM);
        }
    }

    /// Makes a search for this term find the record.
    #[inline]
    pub fn add(&mut self, term: &[u8]) {
        let hash = hash_term(term, self.hash_mask);
        if let Some(recent) = &mut self.recent
            && std::mem::replace(&mut recent[hash as usize % RECENT_HASHES], hash) == hash
        {
            return;
        }
        self.entries.push(TermEntry { hash, location: self.location });
    }

    /// Makes a search for any term find the record. This is needed if a filter would be
    /// [unsure](crate::Verdict::Unsure) of the record, so that a scan still reads and reports it.
    pub fn add_any(&mut self) {
        self.entries.push(TermEntry { hash: ANY_TERM, location: self.location });
    }
}

impl Filter {
    /// Lets a query's [index](crate::Query::index) skip records that cannot pass this filter.
    ///
    /// The caller promises that the filter rejects a record unless `indexer` gives that record
    /// `term`. A filter may have several terms, and the query reads only the offsets that have them
    /// all.
    #[must_use]
    pub fn with_term(self, indexer: &Indexer, term: impl AsRef<[u8]>) -> Self {
        self.with_index_term(indexer.name.clone(), term.as_ref())
    }
}

/// A term's 32-bit hash, with only the bits in `mask`. It is never [`ANY_TERM`].
#[inline]
pub(super) fn hash_term(term: &[u8], mask: u32) -> u32 {
    ((xxh3_64(term) >> 32) as u32 & mask).max(ANY_TERM + 1)
}
