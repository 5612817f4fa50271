//! Covering each partition's range exactly once in a pass, and handing the harvests to a sink.
//!
//! | Module | Its part |
//! |---|---|
//! | `partition` | one partition's stage, and what it does with each reply |
//! | `inquiry` | whether its log is the one that a checkpoint or a guide knows |
//! | `placement` | fixes its range: bounds, checkpoint, `since`, `until` |
//! | `sweep`, `coverage` | which of that range is covered, and the harvests that wait |
//! | `catch_up` | what it reads past that range, and when it is done |
//! | `clock` | its time look-ups |
//! | `plan`, `gauge` | propose the next reads and their sizes, and change nothing |
//! | `budget` | the memory and the bytes that the reads may take |

mod budget;
mod catch_up;
mod clock;
mod coverage;
mod gauge;
mod inquiry;
mod partition;
mod placement;
mod plan;
mod sweep;

use std::collections::BTreeSet;
use std::sync::Arc;

use budget::Budget;
use catch_up::CatchUp;
use clock::Located;
use partition::{Partition, Step};
pub(crate) use placement::offset_not_in_log;
use plan::Planner;

use super::exchange::{Chunk, Need, Read, Reply, Slot, TopicLayout};
use super::job::{ChunkInfo, ChunkMatcher, Job, JobOutput, JobResult, Regard, end_offset};
use super::select::Selection;
use super::sink::{Next, Pass, Sink};
use super::skip_index::{PartitionRange, SkipIndex, VerifiedBatches};
use crate::bounds::Bounds;
use crate::doubt::Doubt;
use crate::error::{Error, Limit, Result};
use crate::query::{Direction, Partitioner, Query};
use crate::stats::Monitor;
use crate::summary::Summary;

/// With more keys than this, so many partitions are likely that none should go first.
const HINTED_KEYS: usize = 4;

/// While chunks are being sifted, a plan waits for news of one partition in this many.
const PARTITIONS_PER_EVENT: usize = 16;

pub(super) struct Scanner {
    query: Query,
    monitor: Monitor,
    partitions: Vec<Partition>,
    missing_partitions: Vec<Doubt>,
    skip_index: Option<Box<dyn SkipIndex>>,
    compared: Arc<VerifiedBatches>,
    budget: Budget,
    pass: Pass,
    /// Needs that have not been answered, or whose chunks have not been sifted.
    outstanding: usize,
    jobs: usize,
    events_since_plan: usize,
    /// The partition whose chunk was sifted last.
    last_read: Slot,
}

impl Scanner {
    pub(super) fn new(
        query: Query,
        selection: &Selection,
        skip_index: Option<Box<dyn SkipIndex>>,
        monitor: Monitor,
    ) -> Result<Self> {
        let mut partitions = Vec::with_capacity(selection.len());
        for (topic, slots) in &selection.topics {
            let (likely, homes) = (likely_partitions(&query, topic), topic.homes(&query));
            for &(_, number) in &selection.places[slots.clone()] {
                let mut part = Partition::new(&query, topic, number)?;
                part.is_likely = likely.contains(&number);
                part.is_dormant = homes.as_ref().is_some_and(|homes| !homes.contains(&number));
                partitions.push(part);
            }
        }
        let missing = selection.topics.iter().filter_map(|(it, _)| it.missing_partitions(&query));
        Ok(Self {
            missing_partitions: missing.collect(),
            compared: Arc::new(VerifiedBatches::new(monitor.clone())),
            budget: Budget::new(&query),
            query,
            monitor,
            partitions,
            skip_index,
            pass: Pass::Fixed,
            outstanding: 0,
            jobs: 0,
            events_since_plan: 0,
            last_read: 0,
        })
    }

    pub(super) fn share(&mut self, compared: Arc<VerifiedBatches>) {
        self.compared = compared;
    }

    pub(super) fn set_memory_limits(&mut self, memory: usize, in_flight_bytes: usize) {
        (self.budget.memory, self.budget.most_in_flight) = (memory, in_flight_bytes);
    }

    /// A plan looks at every partition, so with thousands it must not follow every job.
    pub(super) fn may_put_off_planning(&self) -> bool {
        self.jobs > 0 && self.events_since_plan < self.partitions.len() / PARTITIONS_PER_EVENT
    }

    /// Asks for what the partitions need now, and says whether it changed an outlook on the way.
    pub(super) fn find_needs(
        &mut self,
        sink: &mut dyn Sink,
        needs: &mut Vec<Need>,
    ) -> Result<bool> {
        let (before, thresholds) = (needs.len(), sink.thresholds());
        let is_holder = |(slot, part): &(Slot, &Partition)| {
            part.may_have_more() || sink.waiting_memory(*slot) > 0
        };
        self.budget.holders = self.partitions.iter().enumerate().filter(is_holder).count();
        self.events_since_plan = 0;

        let mut has_changed = false;
        for slot in 0..self.partitions.len() {
            self.place(slot, sink, needs)?;
            if let Some(time) = self.planner(sink, &thresholds).time_to_locate(slot) {
                match self.partitions[slot].clock.locate(time) {
                    Located::Ask(time) => needs.push(Need::Offset(slot, time)),
                    Located::At(floor) => self.partitions[slot].set_floor(floor),
                    Located::Waiting | Located::Unknown => {}
                }
            }
            has_changed |= self.release(slot, sink)?;
        }

        let planner = self.planner(sink, &thresholds);
        let mut candidates = planner.candidates();
        self.monitor.set_progress(planner.progress());
        loop {
            let reads = self.planner(sink, &thresholds).round(&mut candidates);
            if reads.is_empty() {
                break;
            }
            reads.into_iter().for_each(|read| self.begin_read(read, needs));
        }
        self.outstanding += needs.len() - before;
        Ok(has_changed)
    }

    /// Going forward nothing can rule damage out, so the other partitions need not be waited for.
    pub(super) fn check_for_dead_end(&self, next: Next, sink: &dyn Sink) -> Result<()> {
        let slots = match (next, self.query.direction) {
            (Next::Blocked(slot), Direction::Forward) => slot..slot + 1,
            (Next::Waiting, _) => 0..self.partitions.len(),
            _ => return Ok(()),
        };
        let mut wanted = slots.filter(|&slot| sink.wants(slot, None));
        wanted.find_map(|slot| self.partitions[slot].obstacle()).map_or(Ok(()), Err)
    }

    /// With nothing under way and nothing to ask for, starts the next pass or says why it cannot.
    pub(super) fn move_on(&mut self, next: Next, sink: &mut dyn Sink) -> Result<()> {
        let thresholds = sink.thresholds();
        let planner = self.planner(sink, &thresholds);
        let unsettled = (0..self.partitions.len()).find(|&slot| !planner.is_settled(slot));
        let pass = match (next, unsettled) {
            (Next::Pass(pass), None) => pass,
            (Next::Blocked(slot), _) => return Err(self.why_stuck(Some(slot))),
            (_, slot) => return Err(self.why_stuck(slot)),
        };
        let catch_ups = self.partitions.iter_mut().map(|part| &mut part.catch_up);
        if catch_ups.map(CatchUp::take_overtaken).filter(|&it| it).count() > 0 {
            self.partitions.iter_mut().for_each(|part| part.catch_up.handle_gap());
        }
        self.pass = pass;
        sink.begin(pass)?;
        for slot in 0..self.partitions.len() {
            self.partitions[slot].begin_pass(pass, &self.query, sink.wants(slot, None));
            self.release(slot, sink)?;
        }
        Ok(())
    }

    pub(super) fn handle_bounds(
        &mut self,
        slot: Slot,
        bounds: Bounds,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        // A lone partition's matches wait for no other's.
        let is_merged = sink.is_merge() && self.partitions.len() > 1;
        let late_time = self.query.late_time().filter(|_| is_merged);
        let part = &mut self.partitions[slot];
        let log_checks =
            || self.skip_index.iter().flat_map(|skip_index| skip_index.log_checks(slot)).collect();
        part.handle_bounds(&self.query, bounds, late_time, log_checks)
            .map_err(|error| part.blame(error))?;
        self.handle_news(slot, sink)
    }

    pub(super) fn handle_offset(
        &mut self,
        slot: Slot,
        offset: Option<i64>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        self.partitions[slot].handle_offset(offset);
        self.handle_news(slot, sink)
    }

    pub(super) fn handle_epoch_end(
        &mut self,
        slot: Slot,
        end: Option<(i32, i64)>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        self.partitions[slot].handle_epoch_end(end);
        self.handle_news(slot, sink)
    }

    pub(super) fn handle_read(
        &mut self,
        read: Read,
        reply: Reply,
        sink: &mut dyn Sink,
    ) -> Result<Option<Job>> {
        let slot = read.slot;
        match reply {
            Reply::Chunk(chunk) => return Ok(Some(self.job(read, chunk, sink))),
            Reply::Empty | Reply::Unserved => {
                let mut output = JobOutput::default();
                output.gaps.push(read.window.clone());
                if let Reply::Unserved = reply {
                    output.is_unserved = true;
                    self.partitions[slot].handle_unserved(&read.window);
                }
                let survey = ChunkInfo::of_nothing(read.window.clone());
                self.settle(read, Ok((survey, output)))?;
            }
            Reply::Again => self.end_read(&read).handle_nothing(&read),
            Reply::Trimmed(start) => self.end_read(&read).handle_trimmed(read, start),
        }
        self.handle_news(slot, sink).map(|()| None)
    }

    pub(super) fn handle_job_result(
        &mut self,
        result: JobResult,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let JobResult { read, outcome } = result;
        (self.jobs, self.last_read) = (self.jobs - 1, read.slot);
        self.settle(read, outcome)?;
        self.handle_news(self.last_read, sink)
    }

    pub(super) fn add_partitions(&mut self, topic: &TopicLayout, sink: &mut dyn Sink) {
        let is_own = |part: &&mut Partition| part.summary.topic == topic.name;
        let own = self.partitions.iter_mut().filter(is_own);
        let mut known: Vec<_> = own.map(|part| (part.summary.partition, part)).collect();
        known.sort_by_key(|&(number, _)| number);
        let is_new = |number: &i32| known.binary_search_by_key(number, |it| it.0).is_err();
        let added: Vec<_> = topic.partitions.iter().copied().filter(is_new).collect();
        if added.is_empty() {
            return;
        }
        let homes = topic.homes(&self.query);
        let is_wanted = |number| homes.as_ref().is_none_or(|homes| homes.contains(&number));
        known.into_iter().filter(|it| is_wanted(it.0)).for_each(|(_, part)| part.wake());
        for number in added {
            self.partitions.push(Partition::added(&self.query, topic, number, !is_wanted(number)));
            sink.add_partition();
        }
    }

    pub(super) fn summary(&self, sink: &dyn Sink, has_failed: bool) -> Summary {
        // What a backward scan leaves out is older than all that it gave, unless it failed.
        let is_broken = has_failed && self.query.direction == Direction::Backward;
        let mut checkpoint = (!is_broken).then(|| self.query.checkpoint());
        let mut partitions = Vec::with_capacity(self.partitions.len());
        for (slot, part) in self.partitions.iter().enumerate() {
            let (report, mut summary) = (sink.report(slot), part.summary.clone());
            checkpoint = checkpoint.zip(part.mark(report.delivered)).map(|(mut all, mark)| {
                all.points.insert((summary.topic.clone(), summary.partition), mark);
                all
            });
            (summary.unjudged, summary.null_keys) = (report.unjudged, report.null_keys);
            summary.superseded = report.superseded;
            match self.query.direction {
                Direction::Backward if report.is_satisfied => summary.missing = None,
                Direction::Forward if report.is_satisfied => {
                    (summary.unserved, summary.continued) = (None, None);
                }
                _ => {}
            }
            partitions.push(summary);
        }
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let mut summary = Summary::default();
        (summary.partitions, summary.checkpoint) = (partitions, checkpoint);
        summary.has_met_limits =
            self.query.direction == Direction::Backward && sink.has_met_limits();
        // A hit is a hit wherever it is, but a topic's last records could be in any partition.
        let is_search = self.query.keys.is_some() || !self.query.filters.is_empty();
        let is_uncertain = !(is_search && summary.has_met_limits);
        let missing = self.missing_partitions.iter().cloned();
        summary.missing_partitions = missing.map(|doubt| Doubt { is_uncertain, ..doubt }).collect();
        self.skip_index.iter().for_each(|skip_index| skip_index.report(&mut summary));
        summary
    }

    pub(super) fn name(&self, slot: Slot) -> (&Arc<str>, i32) {
        let summary = &self.partitions[slot].summary;
        (&summary.topic, summary.partition)
    }

    pub(super) fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.outstanding > 0
    }

    /// Whether every partition's range has been fixed.
    pub(super) fn is_placed(&self) -> bool {
        self.partitions.iter().all(|part| part.sweep().is_some())
    }

    pub(super) fn is_live(&self) -> bool {
        self.pass == Pass::Live
    }

    pub(super) fn query(&self) -> &Query {
        &self.query
    }

    pub(super) fn memory(&self) -> usize {
        self.budget.memory
    }

    pub(super) fn wants_new_partitions(&self) -> bool {
        self.is_live() && self.query.follows_growth()
    }

    fn planner<'a>(&'a self, sink: &'a dyn Sink, thresholds: &'a [Option<i64>]) -> Planner<'a> {
        let Self { query, partitions, budget, pass, last_read, .. } = self;
        Planner { query, partitions, budget, pass: *pass, last_read: *last_read, sink, thresholds }
    }

    /// Asks for what a partition needs before its sweep can start.
    fn place(&mut self, slot: Slot, sink: &dyn Sink, needs: &mut Vec<Need>) -> Result<()> {
        let index_candidates = |range, bounds, check_results: &[_]| {
            let (direction, partition_limit) = (self.query.direction, sink.partition_limit());
            let needs_gaps = self.query.is_as_of_bound();
            let placed = PartitionRange {
                bounds,
                range,
                check_results,
                direction,
                partition_limit,
                needs_gaps,
            };
            self.skip_index.as_mut()?.candidates(slot, &placed)
        };
        match self.partitions[slot].place(&self.query, &self.compared, index_candidates)? {
            Step::EpochEnd(epoch) => needs.push(Need::EpochEnd(slot, epoch)),
            Step::Bounds => needs.push(Need::Bounds(slot)),
            Step::Offset(time) => needs.push(Need::Offset(slot, time)),
            Step::Read(window, purpose) => {
                if let Some(read) = self.planner(sink, &[]).placing_read(slot, window, purpose) {
                    self.begin_read(read, needs);
                }
            }
            Step::Wait | Step::Done => {}
        }
        Ok(())
    }

    fn begin_read(&mut self, read: Read, needs: &mut Vec<Need>) {
        self.budget.in_flight += read.expected_bytes;
        self.partitions[read.slot].begin(&read);
        needs.push(Need::Read(read));
    }

    fn job(&mut self, mut read: Read, chunk: Chunk, sink: &dyn Sink) -> Job {
        let room = self.budget.share().max(2 * read.expected_memory);
        let (part, size) = (&mut self.partitions[read.slot], chunk.bytes.len());
        if self.query.direction == Direction::Forward
            && let Some(end) = end_offset(&chunk.bytes)
        {
            part.narrow(&mut read, end);
        }
        // From here on the chunk is held, whatever its size was expected to be.
        self.budget.receive(read.expected_bytes, size);
        part.receive(&mut read, size);
        self.jobs += 1;

        let ((matcher, collector), range) =
            (sink.matcher_and_collector(read.slot), part.read_range(&read.window));
        let is_past_end = part.is_past_end;
        let chunk_matcher = ChunkMatcher::new(
            matcher,
            self.name(read.slot),
            self.query.direction,
            range,
            is_past_end,
        );
        Job {
            read,
            chunk,
            regard: Regard::of(&self.query),
            chunk_matcher,
            collector,
            room,
            monitor: self.monitor.clone(),
        }
    }

    fn settle(&mut self, read: Read, outcome: Result<(ChunkInfo, JobOutput)>) -> Result<()> {
        // The read that took a partition past its share must not be made in vain.
        let room = 2 * self.budget.share();
        let part = self.end_read(&read);
        outcome
            .and_then(|(survey, output)| part.handle_survey(read, survey, output, room))
            .map_err(|error| part.blame(error))
    }

    fn end_read(&mut self, read: &Read) -> &mut Partition {
        self.outstanding -= 1;
        self.budget.in_flight -= read.expected_bytes;
        let part = &mut self.partitions[read.slot];
        part.end(read);
        part
    }

    fn handle_news(&mut self, slot: Slot, sink: &mut dyn Sink) -> Result<()> {
        self.events_since_plan += 1;
        self.release(slot, sink).map(drop)
    }

    /// Passes what a partition has covered on to the sink, and says whether its outlook changed.
    fn release(&mut self, slot: Slot, sink: &mut dyn Sink) -> Result<bool> {
        let part = &mut self.partitions[slot];
        let mut has_matches = false;
        while let Some((offsets, mut output)) =
            part.advance(self.pass, |key| sink.wants_key(slot, key))
        {
            has_matches |= output.found.is_some();
            let stamps = std::mem::take(&mut output.stamps);
            sink.accept(slot, offsets, output).map_err(|error| part.blame(error))?;
            part.keep_stamps(stamps, sink.report(slot).delivered);
        }
        // Past the first bounds, a scan has promised every record that is written.
        part.skip_deleted(|| self.pass != Pass::Live && sink.skip_deleted(slot));
        if part.catch_up.is_due() {
            sink.expect_more();
        }
        let remaining = part.take_new_outlook();
        remaining.into_iter().try_for_each(|remaining| sink.set_remaining(slot, remaining))?;
        if has_matches && self.query.keys.is_some() {
            self.monitor.set_best(sink.best().cloned());
        }
        Ok(remaining.is_some())
    }

    fn why_stuck(&self, slot: Option<Slot>) -> Error {
        slot.and_then(|slot| self.partitions[slot].obstacle()).unwrap_or_else(|| {
            debug_assert_eq!(self.budget.allowance(), 0, "only that stops a sound partition");
            let read = self.budget.bytes_read as u64 + self.query.spent_bytes;
            let message = format!("the answer is incomplete: gave up after reading {read} bytes");
            Error::past_limit(Limit::MaxBytes, message)
        })
    }
}

/// Those in which some producer's hash puts a wanted key.
fn likely_partitions(query: &Query, topic: &TopicLayout) -> BTreeSet<i32> {
    let keys = query.keys.iter().filter(|it| it.len() <= HINTED_KEYS);
    let keys = keys.flat_map(|keys| keys.iter());
    let keys = keys.chain(query.only_key());
    keys.flat_map(|key| Partitioner::ALL.map(|rule| topic.home(rule, key))).collect()
}

/// What the model checks between steps.
#[cfg(any(test, fuzzing))]
impl Scanner {
    pub(super) fn assert_nothing_is_under_way(&self) {
        assert_eq!((self.budget.in_flight, self.jobs), (0, 0));
        for part in &self.partitions {
            assert_eq!((part.reads_under_way, part.memory_under_way), (0, 0));
            assert!(part.depth <= self.budget.bytes_read);
        }
    }

    /// The bytes that are in flight or waiting.
    pub(super) fn held(&self, sink: &dyn Sink) -> usize {
        let waiting = self.partitions.iter().enumerate().map(|(slot, part)| {
            sink.waiting_memory(slot) + part.sweep().map_or(0, |sweep| sweep.coverage.memory_size())
        });
        self.budget.in_flight + sink.waiting_bytes() + sink.later_memory() + waiting.sum::<usize>()
    }
}
