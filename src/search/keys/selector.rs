//! Makes a look-up's queries, and selects the records of the answer from their results.
//!
//! A query compares keys by *name*. A key's name is its stored bytes, unless keys are decoded. A
//! decoded key has several names, one for each way in which a user may write it. Its *first name*
//! is the one that is the same under every version of its schema.
//!
//! A look-up usually takes one scan. But the name that the user wrote may match the key's records
//! under only some versions of the schema, and miss later records under another. So if the key's
//! latest record in some topic has another first name, a second scan looks up both names. All the
//! keys after that one wait for the second scan too, so that the answer stays in order.
//!
//! A key's index is its position in the `KeyList`, and records come in that order. One line of a
//! key file can give several keys, such as the line with and without its quotes. Those are the
//! line's *spellings*, and `SpellingResolver` decides whose records belong to the answer.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::mem;
use std::sync::Arc;

use super::awaited::AwaitedKeys;
use super::list::KeyList;
use super::order::{self, OrderField};
use super::report::KeyReport;
use super::resolver::SpellingResolver;
use crate::decode::given_keys::GivenKeys;
use crate::decode::{Decoder, Decoders, Side};
use crate::query::Query;
use crate::record::Record;
use crate::search::decoding::Decoding;
use crate::search::error::{Error, Result};

/// The logic of a look-up, with no I/O. Its owner runs each query, and pushes the records to it.
pub(crate) struct RecordSelector {
    keys: Arc<KeyList>,
    decoders: Decoders,
    /// The decoder of keys.
    decoder: Decoder,
    /// The backward query to which the keys and their limit are added.
    query: Query,
    /// The indexes of the keys to look up, or `None` for all.
    wanted: Option<Vec<usize>>,
    selection: Selection,
    resolver: SpellingResolver,
    output: SelectedRecords,
    /// How many queries `next_query` has returned.
    scans: u8,
    /// The index of the last record's key.
    current: usize,
    /// The keys that wait for the second scan.
    waiting: GivenKeys,
    /// The index of each key of `waiting`, by its number there.
    waiting_indexes: Vec<usize>,
    /// The records of one key, if they must all be seen before any is selected. That is so for
    /// `Selection::ByField`, and for a key that may need a second scan.
    candidates: Vec<Record>,
    /// The index of the key of `candidates`.
    candidates_key: usize,
}

/// Which of a key's records are wanted in each topic.
pub(crate) enum Selection {
    /// This many of the latest.
    Latest(u64),
    /// This many of the latest in each partition.
    LatestInPartition(u64),
    /// One record: the latest of each partition are compared, and the greatest in this field wins.
    ByField(OrderField),
}

/// The records that are known to be part of the answer.
#[derive(Default)]
struct SelectedRecords {
    /// The records that the owner has not taken yet, in order.
    ready: VecDeque<Record>,
    /// The index of the last record's key.
    current: usize,
    /// The latest record of the current key in each topic so far.
    latest: Vec<Record>,
    /// Whether some key's latest record in a topic is a tombstone.
    any_deleted: bool,
}

impl RecordSelector {
    pub(crate) fn new(
        keys: &Arc<KeyList>,
        decoding: &Decoding,
        query: Query,
        selection: Selection,
    ) -> Self {
        Self {
            keys: keys.clone(),
            decoders: decoding.decoders().clone(),
            decoder: decoding.decoder(Side::Key).clone(),
            query,
            wanted: None,
            selection,
            resolver: SpellingResolver::new(keys),
            output: SelectedRecords::default(),
            scans: 0,
            current: 0,
            waiting: GivenKeys::new(decoding.decoder(Side::Key), &[]),
            waiting_indexes: Vec::new(),
            candidates: Vec::new(),
            candidates_key: 0,
        }
    }

    /// Returns the next query to run, or `None` if there is no more. Call it once all the records
    /// of the previous query have been [pushed](Self::push).
    ///
    /// # Errors
    ///
    /// If a key's records cannot be ordered.
    pub(crate) fn next_query(&mut self) -> Result<Option<Query>> {
        self.choose_candidates()?;
        let query = self.query.clone();
        let query = match (self.scans, &self.wanted) {
            (0, None) => query.keys(self.keys.iter().map(|key| key.name)),
            (0, Some(wanted)) => query.keys(wanted.iter().map(|&index| self.keys.get(index).name)),
            (1, _) if !self.waiting.is_empty() => self.waiting.look_up(query),
            _ => return Ok(None),
        };
        self.scans += 1;
        Ok(Some(match self.selection {
            Selection::Latest(limit) => query.limit_per_key(limit),
            Selection::LatestInPartition(limit) => query.limit_per_key_in_partition(limit),
            Selection::ByField(_) => query.limit_per_key_in_partition(1),
        }))
    }

    /// Takes the next record of the current query.
    ///
    /// # Errors
    ///
    /// If its key does not decode, or the records of the key before cannot be ordered.
    pub(crate) fn push(&mut self, record: Record) -> Result<()> {
        let index = self.mark(&record)?;
        if index != self.candidates_key {
            self.choose_candidates()?;
            self.candidates_key = index;
        }
        if self.may_need_second_scan() || matches!(self.selection, Selection::ByField(_)) {
            self.candidates.push(record);
        } else {
            self.resolver.take(index, record, &mut |index, record| self.output.add(index, record));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn has_record(&self) -> bool {
        !self.output.ready.is_empty()
    }

    /// Takes the next record of the answer, if it is known yet.
    #[inline]
    pub(crate) fn pop_record(&mut self) -> Option<Record> {
        self.output.ready.pop_front()
    }

    /// Selects the remaining records, and reports on the keys. Call it once there is no next query.
    pub(crate) fn finish(&mut self) -> KeyReport {
        let mut report = self.resolver.finish(&mut |index, record| self.output.add(index, record));
        report.any_deleted = self.output.any_deleted;
        report
    }

    /// The keys that have not been found. `keys` is the list that this selector was made with.
    pub(crate) fn absent_keys<'a>(&self, keys: &'a KeyList) -> AwaitedKeys<'a> {
        AwaitedKeys::new(keys, self.resolver.found())
    }

    /// After [`finish`](Self::finish), starts to look up some of the keys again, with another query.
    /// `wanted` has their indexes in ascending order.
    pub(crate) fn restart(&mut self, query: Query, wanted: Vec<usize>) {
        self.query = query;
        self.wanted = Some(wanted);
        self.scans = 0;
        self.current = 0;
        self.waiting = GivenKeys::new(&self.decoder, &[]);
        self.waiting_indexes.clear();
    }

    pub(crate) fn query(&self) -> &Query {
        &self.query
    }

    pub(crate) fn has_found_any(&self) -> bool {
        self.resolver.found().contains(&true)
    }

    fn may_need_second_scan(&self) -> bool {
        self.scans == 1 && self.decoder.matches_decoded()
    }

    /// Selects among the candidates, unless their key has to wait for the second scan.
    /// `Selection::ByField` takes the latest of each topic and Kafka Streams window.
    fn choose_candidates(&mut self) -> Result<()> {
        if self.candidates.is_empty() {
            return Ok(());
        }
        if self.may_need_second_scan() {
            self.defer_candidates()?;
        }
        let Selection::ByField(field) = &self.selection else {
            let mut add = |index, record| self.output.add(index, record);
            for record in self.candidates.drain(..) {
                self.resolver.take(self.candidates_key, record, &mut add);
            }
            return Ok(());
        };
        let window = |record: &Record| {
            self.decoder.window(&record.view()).map(|it| Reverse((it.start(), it.end())))
        };
        let compare = |a: &Record, b: &Record| (a.topic(), window(a)).cmp(&(b.topic(), window(b)));
        self.candidates.sort_by(compare);
        for group in self.candidates.chunk_by(|a, b| compare(a, b).is_eq()) {
            let latest = order::latest(group, field, &self.decoders)?;
            let mut add = |index, record| self.output.add(index, record);
            self.resolver.take(self.candidates_key, latest.clone(), &mut add);
        }
        self.candidates.clear();
        Ok(())
    }

    /// Drops the candidates if their key has to wait for the second scan.
    fn defer_candidates(&mut self) -> Result<()> {
        let name = self.keys.get(self.candidates_key).name;
        let mut topics = HashSet::new();
        for latest in self.candidates.iter().filter(|record| topics.insert(record.topic())) {
            self.waiting.learn(name, &latest.view())?;
        }
        if !self.waiting.is_empty() {
            if self.waiting.add(name) == self.waiting_indexes.len() {
                self.waiting_indexes.push(self.candidates_key);
            }
            self.candidates.clear();
        }
        Ok(())
    }

    /// Returns the index of the record's key, which the first scan marks as found.
    fn mark(&mut self, record: &Record) -> Result<usize> {
        let index = match self.scans {
            1 => self.mark_spellings(record)?,
            _ => self.waiting.number_of(&record.view())?.map(|it| self.waiting_indexes[it]),
        };
        self.current =
            index.ok_or_else(|| Error::new("the record is not from this look-up's query"))?;
        Ok(self.current)
    }

    /// Marks every key of the list that matches the record as found, and returns the index of the
    /// one that `SpellingResolver::rank` puts first.
    fn mark_spellings(&mut self, record: &Record) -> Result<Option<usize>> {
        let keys = &*self.keys;
        let resolver = &mut self.resolver;
        let mut best = None;
        let mut mark = |index: usize| {
            resolver.mark_found(index);
            if best.is_none_or(|best| resolver.rank(index) < resolver.rank(best)) {
                best = Some(index);
            }
        };
        if self.decoder.matches_decoded() {
            self.decoder.key_names(&record.view(), |name| {
                if let Some(index) = keys.index_of(name) {
                    mark(index);
                }
            })?;
        } else {
            // Records come in the order of the list, so the search starts at the last record's key.
            let is_record_key = |&index: &usize| record.key() == Some(keys.get(index).name);
            if let Some(index) = (self.current..keys.len()).find(is_record_key) {
                mark(index);
            }
        }
        Ok(best)
    }
}

impl SelectedRecords {
    /// Appends a record to the answer. `index` is that of its key.
    fn add(&mut self, index: usize, record: Record) {
        if mem::replace(&mut self.current, index) != index {
            self.latest.clear();
        }
        if self.latest.iter().all(|latest| latest.topic() != record.topic()) {
            self.any_deleted |= record.is_tombstone();
            self.latest.push(record.clone());
        }
        self.ready.push_back(record);
    }
}
