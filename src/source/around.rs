//! Records with their neighbours, as grep gives a line with its context.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::backend::Shared;
use super::raw_scan::RawScan;
use crate::engine::sink;
use crate::error::Result;
use crate::query::{Direction, Position, Query};
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::{PartitionSummary, Summary};

/// A stretch whose end is not in sight is read with limits that grow by this factor.
const GROWTH: u64 = 8;

type Place = (Arc<str>, i32);

/// A record that was asked for, or one near it.
///
/// Neighbours are counted in real records of the same partition that pass the query's filters. The
/// query's direction, partitions, offsets and limits are not used. A centre is the first such
/// record at or after its offset; if there is none, those before it are still given.
///
/// Records come in stretches, each in offset order, and the stretches in the order of their first
/// centres. Those that overlap or touch are one, so no record comes twice. Each costs two scans.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbour {
    record: Record,
    is_centre: bool,
    starts_stretch: bool,
}

impl Neighbour {
    /// The record.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, by value.
    pub fn into_record(self) -> Record {
        self.record
    }

    /// Whether it is one that was asked for.
    pub fn is_centre(&self) -> bool {
        self.is_centre
    }

    /// Whether it is the first of a stretch, and so does not follow the one that came before.
    pub fn starts_stretch(&self) -> bool {
        self.starts_stretch
    }
}

/// Some records with their [neighbours](Neighbour). What comes before an error is a correct start
/// of the answer, and nothing follows it.
#[must_use = "it reads nothing until it is polled"]
pub struct Around {
    reader: Reader,
    before: u64,
    after: u64,
    /// As they were given.
    order: VecDeque<(Place, i64)>,
    /// Those that no stretch has reached.
    centres: BTreeMap<Place, BTreeSet<i64>>,
    stretch: Option<Stretch>,
    ready: VecDeque<Neighbour>,
    has_ended: bool,
}

struct Reader {
    host: Arc<Shared>,
    query: Query,
    monitor: Monitor,
    summaries: BTreeMap<Place, PartitionSummary>,
    /// The centres that the caller has, by offset. The log may no longer have them.
    known: BTreeMap<Place, BTreeMap<i64, Record>>,
}

/// One partition's records from some offset on, read with as many scans as it takes.
struct Walk {
    place: Place,
    direction: Direction,
    origin: i64,
    /// Where the next scan starts, or going backward, ends.
    edge: i64,
    limit: u64,
    /// With what is left of its limit.
    run: Option<(RawScan<Record>, u64)>,
    /// What the scan has given next, while a known centre comes first.
    waiting: Option<Option<Record>>,
}

struct Stretch {
    walk: Walk,
    first_centre: i64,
    /// The records since the last centre, once there has been one.
    since_centre: Option<u64>,
    /// Those that belong only if another centre follows closely.
    held: Vec<Record>,
    has_begun: bool,
}

impl Around {
    pub(super) fn new(
        host: &Shared,
        given: impl IntoIterator<Item = (impl AsRef<str>, i32, i64)>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Self {
        let (mut order, mut centres) = (VecDeque::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (topic, partition, offset) in given {
            let entry = centres.entry((Arc::from(topic.as_ref()), partition));
            order.push_back((entry.key().clone(), offset));
            entry.or_default().insert(offset);
        }
        let (crew, monitor) = (host.crew.clone(), host.monitor.child());
        let host = Arc::new(Shared {
            store: host.store.clone().for_many_scans(),
            crew,
            monitor: monitor.clone(),
            compared: host.compared.clone(),
        });
        let reader =
            Reader { host, query, monitor, summaries: BTreeMap::new(), known: BTreeMap::new() };
        Self {
            reader,
            before,
            after,
            order,
            centres,
            stretch: None,
            ready: VecDeque::new(),
            has_ended: false,
        }
    }

    /// The same around records, each of which is given even if the log has lost it meanwhile.
    pub(super) fn of_records(
        host: &Shared,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Self {
        let records = Vec::from_iter(records);
        let places = records.iter().map(|it| (it.topic(), it.partition(), it.offset()));
        let mut around = Self::new(host, places, before, after, query);
        for ((place, offset), record) in around.order.iter().zip(records) {
            around.reader.known.entry(place.clone()).or_default().insert(*offset, record);
        }
        around
    }

    /// The next record, or `None` at the end. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If a centre's topic or partition does not exist, or the rest cannot be had.
    pub async fn try_next(&mut self) -> Result<Option<Neighbour>> {
        while self.ready.is_empty() && !(self.order.is_empty() && self.stretch.is_none()) {
            let step = match self.stretch {
                Some(_) => self.extend().await,
                None => self.begin().await,
            };
            step.inspect_err(|_| {
                (self.order, self.stretch) = Default::default();
                self.has_ended = true;
            })?;
        }
        if self.ready.is_empty() && !std::mem::replace(&mut self.has_ended, true) {
            self.summary().check(self.reader.query.strictness)?;
        }
        Ok(self.ready.pop_front())
    }

    /// What has been read so far, and what that may lack.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        summary.partitions.extend(self.reader.summaries.values().cloned());
        summary
    }

    /// Starts the stretch of the next centre, unless an earlier one has reached that.
    async fn begin(&mut self) -> Result<()> {
        let Some((place, centre)) = self.order.front().cloned() else { return Ok(()) };
        if self.centres[&place].contains(&centre) {
            let (start, first_centre) = self.find_start(&place, centre).await?;
            let limit = self.reach().saturating_add(self.before).saturating_add(1);
            let walk = Walk::new(&place, Direction::Forward, start, limit);
            let (since_centre, held, has_begun) = Default::default();
            self.stretch = Some(Stretch { walk, first_centre, since_centre, held, has_begun });
        }
        self.order.pop_front();
        Ok(())
    }

    /// Centres that are no further apart than this share a stretch.
    fn reach(&self) -> u64 {
        self.before.saturating_add(self.after).saturating_add(1)
    }

    /// Goes back from a centre, and gives the first offset and the first centre of its stretch.
    async fn find_start(&mut self, place: &Place, mut first: i64) -> Result<(i64, i64)> {
        let (centres, reach) = (&self.centres[place], self.reach());
        // A centre in a gap shows only once the record below the gap has come.
        let wanted = |first| match centres.range(..first).next() {
            Some(_) => reach.saturating_add(1),
            None => self.before,
        };
        let mut walk = Walk::new(place, Direction::Backward, first, wanted(first));
        let (mut start, mut distance) = (first, 0);
        while distance < wanted(first) {
            let record = walk.next(&mut self.reader).await?;
            let offset = record.as_ref().map_or(i64::MIN, Record::offset).min(first);
            distance += 1;
            let lowest =
                if distance > reach { offset.saturating_add(1).min(first) } else { offset };
            if let Some(&centre) = centres.range(lowest..first).next() {
                (first, start, distance) = (centre, centre, u64::from(centre > offset));
            }
            match record {
                Some(_) if distance <= self.before => start = offset,
                Some(_) => {}
                None => break,
            }
        }
        walk.end(&mut self.reader);
        Ok((start, first))
    }

    /// Takes one more record into the stretch, or ends it.
    async fn extend(&mut self) -> Result<()> {
        let Some(stretch) = &mut self.stretch else { return Ok(()) };
        let centres = self.centres.entry(stretch.walk.place.clone()).or_default();
        let may_join = centres.range(stretch.first_centre..).next().is_some();
        let more = if may_join { self.before.saturating_add(1) } else { 0 };
        let record = match stretch.since_centre {
            Some(count) if count >= self.after.saturating_add(more) => {
                stretch.walk.end(&mut self.reader);
                self.stretch = None;
                return Ok(());
            }
            _ => stretch.walk.next(&mut self.reader).await?,
        };
        let reached = stretch.first_centre..=record.as_ref().map_or(i64::MAX, Record::offset);
        let is_centre = !reached.is_empty() && centres.extract_if(reached, |_| true).count() > 0;
        let has_ended = record.is_none();
        if is_centre {
            stretch.since_centre = Some(0);
        } else if let Some(count) = &mut stretch.since_centre {
            *count += 1;
        }
        stretch.held.extend(record);
        if stretch.since_centre.is_none_or(|count| count <= self.after) {
            let last = stretch.held.len().wrapping_sub(1);
            self.ready.extend(stretch.held.drain(..).enumerate().map(|(at, record)| Neighbour {
                record,
                is_centre: is_centre && at == last && !has_ended,
                starts_stretch: !std::mem::replace(&mut stretch.has_begun, true),
            }));
        }
        self.stretch.take_if(|_| has_ended);
        Ok(())
    }
}

impl fmt::Debug for Around {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Around").field("centres", &self.order.len()).finish_non_exhaustive()
    }
}

impl Walk {
    fn new(place: &Place, direction: Direction, edge: i64, limit: u64) -> Self {
        Self {
            place: place.clone(),
            direction,
            origin: edge,
            edge,
            limit,
            run: None,
            waiting: None,
        }
    }

    async fn next(&mut self, reader: &mut Reader) -> Result<Option<Record>> {
        let scanned = match self.waiting.take() {
            Some(scanned) => scanned,
            None => self.scan_next(reader).await?,
        };
        let is_forward = self.direction == Direction::Forward;
        let next = match self.lost_centre(reader, scanned.as_ref()) {
            Some(centre) => {
                self.waiting = Some(scanned);
                Some(centre)
            }
            None => scanned,
        };
        match &next {
            Some(record) => self.edge = record.offset() + i64::from(is_forward),
            None => {
                self.edge = if is_forward { i64::MAX } else { i64::MIN };
                self.end(reader);
            }
        }
        Ok(next)
    }

    async fn scan_next(&mut self, reader: &mut Reader) -> Result<Option<Record>> {
        if let Some((_, 0)) = self.run {
            self.end(reader);
            self.limit = self.limit.saturating_mul(GROWTH);
        }
        if self.run.is_none() {
            self.run = Some((reader.start(self), self.limit));
        }
        let (run, left) = self.run.as_mut().expect("it has just been started");
        let record = run.try_next().await?;
        *left -= u64::from(record.is_some());
        Ok(record)
    }

    /// The nearest known centre that the scan has passed over on its way to this record.
    fn lost_centre(&self, reader: &Reader, scanned: Option<&Record>) -> Option<Record> {
        let known = reader.known.get(&self.place)?;
        let (&offset, centre) = match self.direction {
            Direction::Forward => known.range(self.edge..).next(),
            Direction::Backward => known.range(..self.edge).next_back(),
        }?;
        let is_passed =
            scanned.is_none_or(|record| self.direction.is_ahead(offset, record.offset()));
        is_passed.then(|| centre.clone())
    }

    /// Only what is in doubt among the offsets that were walked counts.
    fn end(&mut self, reader: &mut Reader) {
        let summary = self.run.take().map(|(run, _)| run.summary());
        for mut part in summary.into_iter().flat_map(|summary| summary.partitions) {
            part.keep_doubts_within(self.origin.min(self.edge)..self.origin.max(self.edge));
            let known = reader.summaries.entry(self.place.clone());
            known.and_modify(|known| known.absorb(&part)).or_insert(part);
        }
    }
}

impl Reader {
    fn start(&self, walk: &Walk) -> RawScan<Record> {
        let ((topic, partition), edge) = (walk.place.clone(), Position::Offset(walk.edge));
        let query =
            self.query.clone().anywhere(walk.direction).partitions([partition]).keeping_doubts();
        let query = match walk.direction {
            Direction::Forward => query.start(edge),
            Direction::Backward => query.end(edge),
        };
        RawScan::further(&self.host, topic, query.limit(walk.limit), sink::records(), &self.monitor)
    }
}
