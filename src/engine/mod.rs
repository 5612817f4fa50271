//! The scan itself, with no I/O: it opens nothing, spawns nothing and reads no clock.
//!
//! A driver asks for the engine's [`Need`]s, hands back the replies in any order, and polls for
//! records. A record travels one way:
//!
//! | Module | Its part |
//! |---|---|
//! | `select`, `placement` | fix the partitions and their ranges |
//! | `plan`, `gauge` | choose the next windows, and size their reads |
//! | `walk`, `sift` | turn a chunk into matches, on any thread |
//! | `sweep`, `coverage` | hold matches until all before them is covered |
//! | `merge`, `group` | put them in order, and apply the limits |

mod clock;
mod coverage;
mod cut;
mod exchange;
mod gauge;
mod group;
mod head;
mod keys;
mod merge;
#[cfg(any(test, fuzzing))]
pub(crate) mod model;
mod partition;
mod placement;
mod plan;
mod select;
mod sift;
mod sweep;
#[cfg(test)]
mod tests;
mod transactions;
mod walk;

use std::sync::Arc;
use std::task::Poll;

use exchange::NO_END;
pub(crate) use exchange::{Aborted, Chunk, Layout, Need, Read, Reply, Slot};
use merge::{Merge, Next};
use partition::{Partition, Stage};
pub(crate) use placement::lost;
use sift::Sieve;
pub(crate) use sift::{Job, Sifted, Yield};
use walk::Survey;
pub(crate) use walk::{damage, disorder};

use crate::error::{Error, Limit, Result};
use crate::limits::IN_FLIGHT_BYTES;
use crate::query::{Direction, Query};
use crate::record::{Packer, Record};
use crate::stats::Monitor;
use crate::summary::{Bounds, PartitionSummary, Summary};

pub(crate) struct Engine {
    query: Query,
    sieve: Arc<Sieve>,
    monitor: Monitor,
    partitions: Vec<Partition>,
    merge: Merge,
    /// Whether the scan may end before its ranges do.
    is_limited: bool,
    has_hints: bool,
    is_live: bool,
    /// Needs that have not been answered, or whose chunks have not been sifted.
    outstanding: usize,
    bytes_in_flight: usize,
    max_bytes_in_flight: usize,
    bytes_read: usize,
    /// The partition whose chunk was sifted last.
    last_read: Slot,
}

impl Engine {
    /// The topics are sorted by name, with none twice.
    pub(crate) fn new(
        query: Query,
        yields: Yield,
        topics: &[Layout],
        monitor: Monitor,
    ) -> Result<Self> {
        query.check(yields == Yield::Batches)?;
        let sieve = Arc::new(Sieve::new(&query, yields, monitor.clone()));
        let (partitions, merge) = select::select(&query, &sieve.keys, topics)?;
        let mut engine = Self {
            is_limited: merge.lane_limit().or(query.limit).is_some(),
            has_hints: partitions.iter().any(|part| part.is_likely),
            query,
            sieve,
            monitor,
            partitions,
            merge,
            is_live: false,
            outstanding: 0,
            bytes_in_flight: 0,
            max_bytes_in_flight: IN_FLIGHT_BYTES,
            bytes_read: 0,
            last_read: 0,
        };
        engine.merge.rechecks = engine.may_recheck();
        Ok(engine)
    }

    /// Sets how much may be read or sifted at one time, if the query's memory allows.
    #[cfg(feature = "cluster")]
    pub(crate) fn with_in_flight_bytes(self, bytes: usize) -> Self {
        Self { max_bytes_in_flight: bytes, ..self }
    }

    /// The next record, or `None` at the end. If it is pending, [`plan`](Self::plan).
    ///
    /// After an error, from this or any other method, only the summary may be asked for.
    #[inline]
    pub(crate) fn poll(&mut self) -> Poll<Result<Option<Record>>> {
        loop {
            match self.merge.peek() {
                Next::Record => match self.merge.take() {
                    Some(record) => return Poll::Ready(Ok(Some(record))),
                    None => continue,
                },
                next if self.is_over(next) => return Poll::Ready(self.conclude().map(|()| None)),
                _ => return Poll::Pending,
            }
        }
    }

    /// If this is true, [`poll`](Self::poll) is not pending.
    pub(crate) fn has_record(&self) -> bool {
        self.merge.has_record()
    }

    /// What the engine needs now, beyond what it has asked for already.
    ///
    /// Afterwards it [is waiting](Self::is_waiting), or [`poll`](Self::poll) has something to do.
    pub(crate) fn plan(&mut self) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        loop {
            // Peeking first lets finished keys go, so that nothing is asked on their behalf.
            self.merge.peek();
            let turn = self.merge.turn();
            self.find_needs(&mut needs);
            self.outstanding += needs.len();
            let next = self.merge.peek();
            if self.is_waiting() || next == Next::Record || self.is_over(next) {
                return Ok(needs);
            }
            if turn == self.merge.turn() {
                self.move_on(next)?;
            }
        }
    }

    /// Whether some need has not been answered, or some job has not been handed back.
    pub(crate) fn is_waiting(&self) -> bool {
        self.outstanding > 0
    }

    pub(crate) fn handle_bounds(&mut self, slot: Slot, bounds: Bounds) -> Result<()> {
        self.outstanding -= 1;
        let part = &mut self.partitions[slot];
        part.handle_bounds(&self.query, bounds).map_err(|error| part.blame(error))?;
        self.release(slot);
        Ok(())
    }

    pub(crate) fn handle_offset(&mut self, slot: Slot, _: i64, offset: Option<i64>) {
        self.outstanding -= 1;
        self.partitions[slot].handle_offset(offset);
        self.release(slot);
    }

    /// A chunk gives a job, whose result goes to [`handle_sifted`](Self::handle_sifted).
    pub(crate) fn handle_read(&mut self, read: Read, reply: Reply) -> Result<Option<Job>> {
        let slot = read.slot;
        match reply {
            Reply::Chunk(chunk) => return Ok(Some(self.job(read, chunk))),
            Reply::Empty | Reply::Unserved => {
                if let Reply::Unserved = reply {
                    let unserved = &mut self.partitions[slot].summary.unserved;
                    let known = unserved.take().unwrap_or(read.window.clone());
                    *unserved =
                        Some(known.start.min(read.window.start)..known.end.max(read.window.end));
                }
                let outcome = Ok((Survey::of_nothing(read.window.clone()), Vec::new()));
                self.handle_sifted(Sifted { read, outcome })?;
            }
            Reply::Again => self.end_read(&read).handle_nothing(&read),
            Reply::Trimmed(start) => {
                let direction = self.query.direction;
                self.end_read(&read).handle_trimmed(read, start, direction);
                self.release(slot);
            }
        }
        Ok(None)
    }

    pub(crate) fn handle_sifted(&mut self, Sifted { read, outcome }: Sifted) -> Result<()> {
        let (slot, room) = (read.slot, self.share());
        self.last_read = slot;
        let part = self.end_read(&read);
        outcome
            .and_then(|(survey, matches)| part.handle_survey(read, survey, matches, room))
            .map_err(|error| part.blame(error))?;
        self.release(slot);
        Ok(())
    }

    /// The topic and the partition in a slot.
    pub(crate) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        let summary = &self.partitions[slot].summary;
        (&summary.topic, summary.partition)
    }

    /// Whether the scan would take in partitions that its topics have gained.
    pub(crate) fn wants_new_partitions(&self) -> bool {
        self.is_live && self.query.partitions.is_none()
    }

    /// Follows those of the topic's partitions that are new, from their start.
    pub(crate) fn add_partitions(&mut self, topic: &Layout) {
        let own = self.partitions.iter().filter(|part| part.summary.topic == topic.name);
        let known: foldhash::HashSet<_> = own.map(|part| part.summary.partition).collect();
        for &partition in topic.partitions.iter().filter(|it| !known.contains(it)) {
            let mut part = Partition::new(
                PartitionSummary::new(topic.name.clone(), partition),
                false,
                clock::Clock::new(false),
            );
            part.stage = Stage::Unbounded { asked: false, again: true };
            self.partitions.push(part);
            self.merge.add_source();
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        let mut partitions: Vec<_> =
            self.partitions.iter().map(|part| part.summary.clone()).collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        Summary { partitions }
    }

    fn job(&mut self, mut read: Read, chunk: Chunk) -> Job {
        let room = self.share().max(2 * read.expected_weight);
        let part = &mut self.partitions[read.slot];
        if self.query.direction == Direction::Forward
            && let Some(end) = walk::end_offset(&chunk.bytes)
        {
            part.narrow(&mut read, end);
        }
        // From here on the chunk is held, whatever its size was expected to be.
        let size = chunk.bytes.len();
        self.bytes_read += size;
        self.bytes_in_flight = self.bytes_in_flight - read.expected_bytes + size;
        part.depth = part.depth - read.expected_bytes + size;
        read.expected_bytes = size;

        let packer = Packer::new(part.summary.topic.clone(), part.summary.partition);
        Job { sieve: self.sieve.clone(), read, chunk, range: part.read_range(), room, packer }
    }

    fn end_read(&mut self, read: &Read) -> &mut Partition {
        self.outstanding -= 1;
        self.bytes_in_flight -= read.expected_bytes;
        let part = &mut self.partitions[read.slot];
        part.end(read);
        part
    }

    /// Passes what a partition has covered on to the merge.
    fn release(&mut self, slot: Slot) {
        let part = &mut self.partitions[slot];
        let mut has_matches = false;
        if let Stage::Sweeping(sweep) = &mut part.stage {
            sweep.advance(|matches| {
                has_matches |= !matches.is_empty();
                self.merge.accept(slot, matches, &self.sieve.keys);
            });
            if self.is_live && sweep.is_finished() {
                part.start_sweep(Direction::Forward, part.summary.range.end..NO_END);
            }
        }
        self.merge.set_outlook(slot, part.outlook());
        if has_matches && self.query.keys.is_some() {
            self.monitor.set_best(self.merge.leader().map(|(record, _)| record.clone()));
        }
    }

    fn is_over(&self, next: Next) -> bool {
        let has_more = || {
            self.query.follow && (0..self.partitions.len()).any(|slot| self.merge.wants(slot, None))
        };
        // The summary is part of the answer, so every range is fixed even if none is read.
        (next == Next::Full || (next == Next::Drained && !has_more()))
            && self.partitions.iter().all(|part| part.sweep().is_some())
    }

    fn conclude(&self) -> Result<()> {
        self.monitor.set_progress(1.0);
        let mut doubts = self.partitions.iter().flat_map(|part| part.summary.doubts());
        doubts.find(|_| self.query.strict).map_or(Ok(()), |doubt| Err(Error::incomplete(&doubt)))
    }

    /// With nothing under way and nothing to ask for, starts the next pass or says why it cannot.
    fn move_on(&mut self, next: Next) -> Result<()> {
        let thresholds = self.merge.thresholds();
        let stuck = match next {
            Next::Blocked(slot) => Some(slot),
            _ => (0..self.partitions.len()).find(|&slot| !self.is_settled(slot, thresholds[slot])),
        };
        if let Some(slot) = stuck {
            return Err(self.why_stuck(slot));
        }

        match next {
            Next::Absent => self.merge.begin_recheck(),
            Next::Deferred => {
                self.merge.begin_pass();
                self.merge.rechecks = self.may_recheck();
            }
            _ => {
                self.merge.go_live();
                self.is_live = true;
            }
        }
        for slot in 0..self.partitions.len() {
            let part = &mut self.partitions[slot];
            match next {
                Next::Absent if self.query.end_of(part.summary.partition).is_none() => {
                    part.stage = Stage::Unbounded { asked: false, again: true };
                }
                Next::Deferred => part.start_sweep(self.query.direction, part.range.clone()),
                _ => {}
            }
            self.release(slot);
        }
        Ok(())
    }

    fn why_stuck(&self, slot: Slot) -> Error {
        let part = &self.partitions[slot];
        if let Some(error) = part.sweep().and_then(|sweep| sweep.coverage.obstacle()) {
            return part.blame(error.clone());
        }
        debug_assert_eq!(self.allowance(), 0, "only a spent budget stops a sound partition");
        let message =
            format!("the answer is incomplete: gave up after reading {} bytes", self.bytes_read);
        Error::past_limit(Limit::MaxBytes, message)
    }

    fn may_recheck(&self) -> bool {
        self.query.keys.is_some() && self.query.until.is_none() && !self.query.follow
    }
}
