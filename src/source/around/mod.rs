//! Records with their neighbours, as grep gives a line with its context.
//!
//! A *centre* is an offset that the caller asked about. A *stretch* is one or more centres whose
//! neighbours touch, with those neighbours. For each stretch, one cursor reads backward from a
//! centre to find where the stretch starts, and another then reads the stretch forward.

mod cursor;
mod neighbour;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use cursor::{CursorContext, RecordCursor, TopicPartition};
pub use neighbour::Neighbour;

use super::shared::Shared;
use crate::error::Result;
use crate::query::{Direction, Query};
use crate::record::Record;
use crate::summary::Summary;

/// Chosen records, each with the [records before and after it](Neighbour) in its partition.
///
/// If it gives an error, the items before the error are a correct prefix of the answer, and nothing
/// follows the error.
#[must_use = "it reads nothing until it is polled"]
pub struct Around {
    cursors: CursorContext,
    counts: NeighbourCounts,
    /// The centres in the caller's order, which is also the order of the stretches.
    queue: VecDeque<(TopicPartition, i64)>,
    /// The centres that are in no stretch yet.
    centres: BTreeMap<TopicPartition, BTreeSet<i64>>,
    state: AroundState,
    /// Items that wait for the caller.
    ready: VecDeque<Neighbour>,
    has_failed: bool,
}

/// How many neighbours each centre has.
#[derive(Clone, Copy)]
struct NeighbourCounts {
    before: u64,
    after: u64,
}

enum AroundState {
    BetweenStretches,
    FindingStart(StartSearch),
    Reading(Stretch),
    Ended,
}

/// The backward read that finds a stretch's first offset.
struct StartSearch {
    cursor: RecordCursor,
    /// The lowest centre of the stretch so far.
    first_centre: i64,
    /// The lowest offset of the stretch so far.
    start: i64,
    /// How many records have been read below `first_centre`.
    distance: u64,
}

/// The forward read that gives a stretch's records.
struct Stretch {
    cursor: RecordCursor,
    first_centre: i64,
    /// How many records have followed the latest centre, once there has been one.
    since_centre: Option<u64>,
    /// Records that belong to the stretch only if another centre follows closely.
    held: Vec<Record>,
    has_given_record: bool,
}

impl Around {
    pub(super) fn new(
        shared: &Shared,
        given: impl IntoIterator<Item = (impl AsRef<str>, i32, i64)>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Self {
        let mut queue = VecDeque::new();
        let mut centres = BTreeMap::<_, BTreeSet<_>>::new();
        for (topic, partition, offset) in given {
            let entry = centres.entry(TopicPartition { topic: topic.as_ref().into(), partition });
            queue.push_back((entry.key().clone(), offset));
            entry.or_default().insert(offset);
        }
        let monitor = shared.monitor.child();
        let backend = shared.backend.clone().for_many_scans();
        let cursors = CursorContext {
            shared: Arc::new(Shared { backend, monitor: monitor.clone(), ..shared.clone() }),
            query,
            monitor,
            summaries: BTreeMap::new(),
            given_records: BTreeMap::new(),
        };
        Self {
            cursors,
            counts: NeighbourCounts { before, after },
            queue,
            centres,
            state: AroundState::BetweenStretches,
            ready: VecDeque::new(),
            has_failed: false,
        }
    }

    /// Takes records as the centres. Each is given even if the log has lost it meanwhile.
    pub(super) fn of_records(
        shared: &Shared,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Self {
        let records = Vec::from_iter(records);
        let centres = records.iter().map(|it| (it.topic(), it.partition(), it.offset()));
        let mut around = Self::new(shared, centres, before, after, query);
        for ((partition, offset), record) in around.queue.iter().zip(records) {
            let given = around.cursors.given_records.entry(partition.clone()).or_default();
            given.insert(*offset, record);
        }
        around
    }

    /// The next record, or `None` at the end. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If a centre's topic or partition does not exist, or the rest cannot be read.
    pub async fn try_next(&mut self) -> Result<Option<Neighbour>> {
        poll_fn(|context| self.poll_neighbour(context)).await
    }

    /// The offsets that have been read so far, and any doubts about them.
    pub fn summary(&self) -> Summary {
        let partitions = self.cursors.summaries.values().cloned().collect();
        Summary { partitions, is_incomplete: self.has_failed, ..Summary::default() }
    }

    pub(super) fn poll_neighbour(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Neighbour>>> {
        while self.ready.is_empty() && !matches!(self.state, AroundState::Ended) {
            ready!(self.poll_step(context)).inspect_err(|_| {
                self.state = AroundState::Ended;
                self.has_failed = true;
            })?;
        }
        Poll::Ready(Ok(self.ready.pop_front()))
    }

    /// Reads one record, or goes to the next state.
    fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let counts = self.counts;
        match &mut self.state {
            AroundState::BetweenStretches => match self.queue.pop_front() {
                Some((partition, centre)) => {
                    let centres = &self.centres[&partition];
                    // The centre is skipped if an earlier stretch has included it.
                    if centres.contains(&centre) {
                        let search = StartSearch::new(partition, centre, centres, counts);
                        self.state = AroundState::FindingStart(search);
                    }
                }
                None => {
                    self.state = AroundState::Ended;
                    self.summary().check(self.cursors.query.strictness)?;
                }
            },
            AroundState::FindingStart(search) => {
                let centres = &self.centres[&search.cursor.partition];
                let mut is_done = search.distance >= counts.to_search(search.first_centre, centres);
                if !is_done {
                    let record = ready!(search.cursor.poll_next(&mut self.cursors, context))?;
                    search.add(record.as_ref().map(Record::offset), centres, counts);
                    is_done = record.is_none();
                }
                if is_done {
                    search.cursor.close_scan(&mut self.cursors);
                    self.state = AroundState::Reading(Stretch::new(search, counts));
                }
            }
            AroundState::Reading(stretch) => {
                let centres = self.centres.entry(stretch.cursor.partition.clone()).or_default();
                let mut is_done = stretch.is_complete(centres, counts);
                if !is_done {
                    let record = ready!(stretch.cursor.poll_next(&mut self.cursors, context))?;
                    is_done = record.is_none();
                    stretch.add(record, centres, counts, &mut self.ready);
                }
                if is_done {
                    stretch.cursor.close_scan(&mut self.cursors);
                    self.state = AroundState::BetweenStretches;
                }
            }
            AroundState::Ended => {}
        }
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for Around {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Around").field("centres", &self.queue.len()).finish_non_exhaustive()
    }
}

impl NeighbourCounts {
    /// Two centres share a stretch if they are at most this many records apart.
    fn max_distance(self) -> u64 {
        self.before.saturating_add(self.after).saturating_add(1)
    }

    /// How many records below a centre must be read to know that it is the first of its stretch.
    fn to_search(self, centre: i64, centres: &BTreeSet<i64>) -> u64 {
        // A centre whose offset has no record is noticed only at the record below that offset.
        let has_lower_centre = centres.range(..centre).next().is_some();
        if has_lower_centre { self.max_distance().saturating_add(1) } else { self.before }
    }
}

impl StartSearch {
    fn new(
        partition: TopicPartition,
        centre: i64,
        centres: &BTreeSet<i64>,
        counts: NeighbourCounts,
    ) -> Self {
        let limit = counts.to_search(centre, centres);
        let cursor = RecordCursor::new(partition, Direction::Backward, centre, limit);
        Self { cursor, first_centre: centre, start: centre, distance: 0 }
    }

    /// Takes the offset of the next lower record, or `None` at the start of the log.
    fn add(
        &mut self,
        record_offset: Option<i64>,
        centres: &BTreeSet<i64>,
        counts: NeighbourCounts,
    ) {
        let offset = record_offset.unwrap_or(i64::MIN).min(self.first_centre);
        self.distance += 1;
        // A centre at this record joins the stretch if the record is near enough. If it is not, a
        // centre at an empty offset above it still joins, since such a centre stands for the next
        // record up.
        let lowest = if self.distance > counts.max_distance() {
            offset.saturating_add(1).min(self.first_centre)
        } else {
            offset
        };
        if let Some(&centre) = centres.range(lowest..self.first_centre).next() {
            self.first_centre = centre;
            self.start = centre;
            // The record just read is either the new centre itself, or the first one below it.
            self.distance = u64::from(centre > offset);
        }
        if record_offset.is_some() && self.distance <= counts.before {
            self.start = offset;
        }
    }
}

impl Stretch {
    fn new(search: &StartSearch, counts: NeighbourCounts) -> Self {
        let partition = search.cursor.partition.clone();
        let limit = counts.max_distance().saturating_add(counts.before).saturating_add(1);
        Self {
            cursor: RecordCursor::new(partition, Direction::Forward, search.start, limit),
            first_centre: search.first_centre,
            since_centre: None,
            held: Vec::new(),
            has_given_record: false,
        }
    }

    /// Whether the last centre has all its neighbours, and no other is near enough to join.
    fn is_complete(&self, centres: &BTreeSet<i64>, counts: NeighbourCounts) -> bool {
        let has_higher_centre = centres.range(self.first_centre..).next().is_some();
        let to_read = if has_higher_centre { counts.max_distance() } else { counts.after };
        self.since_centre.is_some_and(|count| count >= to_read)
    }

    /// Takes the next record, or `None` at the end of the log. It removes the centres that have
    /// been reached, and moves the records that are sure to belong to `ready`.
    fn add(
        &mut self,
        record: Option<Record>,
        centres: &mut BTreeSet<i64>,
        counts: NeighbourCounts,
        ready: &mut VecDeque<Neighbour>,
    ) {
        let reached = self.first_centre..=record.as_ref().map_or(i64::MAX, Record::offset);
        // This also removes from `centres` every centre that the record has reached.
        let is_centre = !reached.is_empty() && centres.extract_if(reached, |_| true).count() > 0;
        if is_centre {
            self.since_centre = Some(0);
        } else if let Some(count) = &mut self.since_centre {
            *count += 1;
        }
        if self.since_centre.is_some_and(|count| count > counts.after) {
            self.held.extend(record);
            return;
        }
        let held = self.held.drain(..).map(|record| (record, false));
        for (record, is_centre) in held.chain(record.map(|record| (record, is_centre))) {
            ready.push_back(Neighbour {
                record,
                is_centre,
                starts_stretch: !self.has_given_record,
            });
            self.has_given_record = true;
        }
    }
}
