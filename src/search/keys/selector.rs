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
//! Those one or two scans are a *pass*. A record that has the names of several keys counts only for
//! the first, and the others lose it. A pass ends before a key whose answer that may have changed,
//! and the next pass starts with that key.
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
use super::overlap::Overlaps;
use super::report::KeyReport;
use super::resolver::SpellingResolver;
use crate::decode::given_keys::GivenKeys;
use crate::decode::{Decoder, Decoders, Side};
use crate::query::Query;
use crate::record::Record;
use crate::search::decoding::Decoding;
use crate::search::error::{Error, Result};
use crate::search::escape;

/// The most passes of one look-up. A list could otherwise cost a scan for every second key.
const MAX_PASSES: u8 = 16;

/// A first scan holds about this many records of a key. A key with more waits for the second scan,
/// which holds none.
const MAX_CANDIDATES: usize = 10_000;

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
    /// How many passes have ended.
    passes: u8,
    /// How many queries `next_query` has returned in this pass.
    scans: u8,
    /// Set if this pass compares keys decoded.
    pass: Option<DecodedPass>,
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
    /// Whether `candidates` lacks some records, because there were too many.
    has_dropped_candidates: bool,
}

/// What a pass's first scan has shown about keys that are compared decoded.
struct DecodedPass {
    overlaps: Arc<Overlaps>,
    /// For each key, whether the scan has counted a record for it.
    has_records: Vec<bool>,
    /// The keys before this index have been checked for lost records.
    checked: usize,
    /// The index of the key that the next pass starts with.
    end: Option<usize>,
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
            passes: 0,
            scans: 0,
            pass: None,
            current: 0,
            waiting: GivenKeys::new(decoding.decoder(Side::Key), &[]),
            waiting_indexes: Vec::new(),
            candidates: Vec::new(),
            candidates_key: 0,
            has_dropped_candidates: false,
        }
    }

    /// Returns the next query to run, or `None` if there is no more. Call it once all the records
    /// of the previous query have been [pushed](Self::push).
    ///
    /// # Errors
    ///
    /// If a key's records cannot be ordered, or too many keys share records.
    pub(crate) fn next_query(&mut self) -> Result<Option<Query>> {
        if self.may_need_second_scan() {
            self.check_keys_before(self.keys.len());
        }
        self.choose_candidates()?;
        let query = if self.scans == 1 && !self.waiting.is_empty() {
            self.waiting.look_up(self.query.clone())
        } else if self.scans == 0 || self.start_next_pass()? {
            self.first_query()
        } else {
            return Ok(None);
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
        let Some(index) = self.mark(&record)? else { return Ok(()) };
        if index != self.candidates_key {
            self.choose_candidates()?;
            self.candidates_key = index;
        }
        if self.may_need_second_scan() {
            self.candidates.push(record);
            if self.candidates.len().is_multiple_of(MAX_CANDIDATES) {
                let mut topics = HashSet::new();
                self.candidates.retain(|record| topics.insert(record.topic().to_owned()));
                self.has_dropped_candidates = true;
            }
        } else if matches!(self.selection, Selection::ByField(_)) {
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
        self.passes = 0;
        self.start_pass(wanted);
    }

    fn start_pass(&mut self, wanted: Vec<usize>) {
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

    /// The query of a pass's first scan.
    fn first_query(&mut self) -> Query {
        let mut query = self.query.clone();
        if self.decoder.matches_decoded() {
            let overlaps = Overlaps::new(&self.keys, self.wanted.as_deref());
            if self.keys.len() > 1 {
                query = overlaps.watch(query);
            }
            let has_records = vec![false; self.keys.len()];
            self.pass = Some(DecodedPass { overlaps, has_records, checked: 0, end: None });
        }
        match &self.wanted {
            None => query.keys(self.keys.iter().map(|key| key.name)),
            Some(wanted) => query.keys(wanted.iter().map(|&index| self.keys.get(index).name)),
        }
    }

    /// Ends the pass at the first key that needs another, if its index is below `reached`. The scan
    /// must have yielded all the records of those keys.
    fn check_keys_before(&mut self, reached: usize) {
        let Some(pass) = self.pass.as_mut().filter(|it| it.end.is_none()) else { return };
        let found = self.resolver.found();
        pass.end = (pass.checked..reached)
            .find(|&index| pass.overlaps.has_lost(index) && pass.needs_answer(index, found));
        pass.checked = pass.checked.max(reached);
        if pass.end.is_some_and(|end| pass.has_records[end]) {
            self.candidates.clear();
            self.has_dropped_candidates = false;
        }
    }

    /// Starts a pass for the keys that this one has left, and returns whether there are any.
    fn start_next_pass(&mut self) -> Result<bool> {
        let Some(pass @ DecodedPass { end: Some(end), .. }) = self.pass.take() else {
            return Ok(false);
        };
        self.passes += 1;
        if self.passes == MAX_PASSES {
            let key = escape::quoted(self.keys.get(end).typed);
            let message = format!("too many keys, such as {key}, match records of an earlier key");
            return Err(Error::new(message).with_hint("write each key in one way only"));
        }
        let found = self.resolver.found();
        let rest = (end..self.keys.len()).filter(|&index| pass.needs_answer(index, found));
        self.start_pass(rest.collect());
        Ok(true)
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
        if mem::take(&mut self.has_dropped_candidates) || !self.waiting.is_empty() {
            if self.waiting.add(name) == self.waiting_indexes.len() {
                self.waiting_indexes.push(self.candidates_key);
            }
            self.candidates.clear();
        }
        Ok(())
    }

    /// Returns the index of the record's key, which the first scan marks as found. Returns `None`
    /// if that key is left to the next pass.
    fn mark(&mut self, record: &Record) -> Result<Option<usize>> {
        let index = if self.scans > 1 {
            self.waiting.number_of(&record.view())?.map(|it| self.waiting_indexes[it])
        } else if let Some(pass) = &mut self.pass {
            let mut indexes = Vec::new();
            let add = |name: &[u8]| indexes.extend(pass.overlaps.index_of(name));
            self.decoder.key_names(&record.view(), add)?;
            if let Some(&first) = indexes.iter().min() {
                pass.has_records[first] = true;
                self.check_keys_before(first);
            }
            if self.pass.as_ref().is_some_and(|pass| pass.end.is_some()) {
                return Ok(None);
            }
            indexes.iter().for_each(|&index| self.resolver.mark_found(index));
            indexes.into_iter().min_by_key(|&index| self.resolver.rank(index))
        } else {
            // Records come in the order of the list, so the search starts at the last record's key.
            let is_record_key = |&index: &usize| record.key() == Some(self.keys.get(index).name);
            let index = (self.current..self.keys.len()).find(is_record_key);
            index.inspect(|&index| self.resolver.mark_found(index))
        };
        self.current =
            index.ok_or_else(|| Error::new("the record is not from this look-up's query"))?;
        Ok(Some(self.current))
    }
}

impl DecodedPass {
    /// Whether the key may have records to give. It has none if it is absent, or if it only repeats
    /// an earlier key: it was found through that key's records, and has no others.
    fn needs_answer(&self, index: usize, found: &[bool]) -> bool {
        self.has_records[index] || (self.overlaps.has_lost(index) && !found[index])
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
