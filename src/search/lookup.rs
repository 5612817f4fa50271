//! The latest records of some typed keys.

use std::cmp::Reverse;
use std::{fmt, mem};

use indexmap::IndexMap;

use super::error::{Error, Result};
use super::keys::{Findings, Keys, Tally};
use super::order::{self, OrderField};
use super::request::Request;
use crate::decode::{Decoder, Side};
use crate::query::Query;
use crate::record::Record;

/// Finds the latest records of some [`Keys`]: key by key in the order asked, and newest first.
///
/// It does no I/O. The caller runs each of its queries, and gives it the records.
///
/// ```
/// use kseek::Query;
/// use kseek::search::{KeyLookup, Keys, Request, Settings};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let settings = Settings::builder().log_dir("testdata/demo").load()?;
/// let request = Request::builder(&settings, "orders").build()?;
/// let keys = Keys::new(&["order_10086", "order_1"], None, request.decoding())?;
/// let source = settings.open()?;
/// let topics = source.topics("orders")?;
///
/// let mut lookup = KeyLookup::new(&request, &keys, Query::backward());
/// while let Some(query) = lookup.next_query()? {
///     for record in source.scan(&topics, query) {
///         lookup.push(record?)?;
///     }
/// }
/// let (records, findings) = lookup.finish();
/// assert_eq!((records.len(), findings.absent().count()), (1, 1));
/// # Ok(())
/// # }
/// ```
pub struct KeyLookup<'a> {
    request: &'a Request,
    keys: &'a Keys,
    decoder: &'a Decoder,
    range: Query,
    selection: Selection,
    tally: Tally<'a>,
    output: Output,
    /// How many queries it has given.
    scans: u8,
    /// The place of the last record's key.
    current: usize,
    /// The keys that wait for a second look-up, by the name that it seeks, with their places.
    ///
    /// A key that is typed as one version of its schema shows it may have later records under
    /// another. Only its first name finds them all. The keys after it wait too, to stay in order.
    waiting: IndexMap<Vec<u8>, usize>,
    /// Each partition's latest record of one key, for an [`OrderField`] to choose from.
    candidates: Vec<Record>,
    /// The place of that key.
    candidates_place: usize,
}

/// Which of a key's records are wanted.
enum Selection {
    Latest(u64),
    LatestInPartition(u64),
    ByField(OrderField),
}

/// The records that are part of the answer.
#[derive(Default)]
struct Output {
    ready: Vec<Record>,
    /// The place of the last record's key.
    current: usize,
    /// That key's latest record in each topic so far.
    latest: Vec<Record>,
    any_deleted: bool,
}

impl<'a> KeyLookup<'a> {
    /// Finds each key's latest record in each topic. `range` is a backward query with no limit.
    pub fn new(request: &'a Request, keys: &'a Keys, range: Query) -> Self {
        Self {
            request,
            keys,
            decoder: request.decoding().decoder(Side::Key),
            range,
            selection: Selection::Latest(1),
            tally: Tally::new(keys),
            output: Output::default(),
            scans: 0,
            current: 0,
            waiting: IndexMap::new(),
            candidates: Vec::new(),
            candidates_place: 0,
        }
    }

    /// Finds so many records of each key.
    #[must_use]
    pub fn limit(self, limit: u64) -> Self {
        Self { selection: Selection::Latest(limit), ..self }
    }

    /// Finds so many records of each key in each partition.
    #[must_use]
    pub fn limit_per_partition(self, limit: u64) -> Self {
        Self { selection: Selection::LatestInPartition(limit), ..self }
    }

    /// Finds one record of each key: of the partitions' latest, the one that is latest by this field.
    #[must_use]
    pub fn order_by(self, field: OrderField) -> Self {
        Self { selection: Selection::ByField(field), ..self }
    }

    /// The next query to run, once all the records of the last have been [pushed](Self::push).
    /// There are at most two, and the first one's summary describes the search.
    ///
    /// # Errors
    ///
    /// If a key's records cannot be ordered.
    pub fn next_query(&mut self) -> Result<Option<Query>> {
        self.choose_candidates()?;
        let range = self.range.clone();
        let query = match self.scans {
            0 if !self.keys.is_empty() => {
                self.request.look_up(range, self.keys.iter().map(|key| key.name))
            }
            1 if !self.waiting.is_empty() => {
                self.request.look_up(range, self.waiting.keys().map(Vec::as_slice))
            }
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
    pub fn push(&mut self, record: Record) -> Result<()> {
        let Some(place) = self.mark(&record)? else { return Ok(()) };
        if !matches!(self.selection, Selection::ByField(_)) {
            self.tally.take(place, record, &mut |place, record| self.output.add(place, record));
            return Ok(());
        }
        if place != self.candidates_place {
            self.choose_candidates()?;
            self.candidates_place = place;
        }
        self.candidates.push(record);
        Ok(())
    }

    /// Takes out the records that are so far known to be part of the answer, in order.
    pub fn take_ready(&mut self) -> impl Iterator<Item = Record> {
        self.output.ready.drain(..)
    }

    /// The rest of the answer, and what it says of the keys. Call it once there is no next query.
    pub fn finish(self) -> (Vec<Record>, Findings<'a>) {
        let mut output = self.output;
        let mut findings = self.tally.finish(&mut |place, record| output.add(place, record));
        findings.any_deleted = output.any_deleted;
        (output.ready, findings)
    }

    /// Passes on the latest candidate of each topic and window.
    fn choose_candidates(&mut self) -> Result<()> {
        let Selection::ByField(field) = &self.selection else { return Ok(()) };
        let window = |record: &Record| {
            self.decoder.window(&record.view()).map(|it| Reverse((it.start(), it.end())))
        };
        let compare = |a: &Record, b: &Record| (a.topic(), window(a)).cmp(&(b.topic(), window(b)));
        self.candidates.sort_by(compare);
        for rivals in self.candidates.chunk_by(|a, b| compare(a, b).is_eq()) {
            let latest = order::latest(rivals, field, self.request.decoding().decoders())?;
            let mut add = |place, record| self.output.add(place, record);
            self.tally.take(self.candidates_place, latest.clone(), &mut add);
        }
        self.candidates.clear();
        Ok(())
    }

    /// Marks the record's key as found, and gives its place unless it is to wait.
    fn mark(&mut self, record: &Record) -> Result<Option<usize>> {
        if !self.decoder.matches_decoded() {
            return self.mark_spellings(record).map(Some);
        }
        if self.scans > 1 {
            let mut place = None;
            self.decoder.key_names(&record.view(), |name| {
                place = place.or_else(|| self.waiting.get(name).copied());
            })?;
            return Ok(place);
        }
        let place = self.mark_spellings(record)?;
        let asked = self.keys.get(place).name;
        let first_name = self.decoder.first_key_name(&record.view())?;
        let name = first_name.as_deref().unwrap_or(asked);
        if name == asked && self.waiting.is_empty() {
            return Ok(Some(place));
        }
        self.waiting.entry(name.into()).or_insert(place);
        Ok(None)
    }

    /// Marks the record's key as found, in each spelling that was asked for, and gives one's place.
    fn mark_spellings(&mut self, record: &Record) -> Result<usize> {
        let (keys, tally, mut best) = (self.keys, &mut self.tally, None);
        let mut mark = |place: usize| {
            tally.mark_found(place);
            if best.is_none_or(|best| tally.rank(place) < tally.rank(best)) {
                best = Some(place);
            }
        };
        if self.decoder.matches_decoded() {
            self.decoder.key_names(&record.view(), |name| {
                if let Some(place) = keys.place_of(name) {
                    mark(place);
                }
            })?;
        } else {
            let is_its = |&place: &usize| record.key() == Some(keys.get(place).name);
            if let Some(place) = (self.current..keys.len()).find(is_its) {
                mark(place);
            }
        }
        self.current =
            best.ok_or_else(|| Error::new("the record is not from this look-up's query"))?;
        Ok(self.current)
    }
}

impl Output {
    /// Takes a record with the place of its key.
    fn add(&mut self, place: usize, record: Record) {
        if mem::replace(&mut self.current, place) != place {
            self.latest.clear();
        }
        if self.latest.iter().all(|latest| latest.topic() != record.topic()) {
            self.any_deleted |= record.is_tombstone();
            self.latest.push(record.clone());
        }
        self.ready.push(record);
    }
}

impl fmt::Debug for KeyLookup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyLookup").finish_non_exhaustive()
    }
}
