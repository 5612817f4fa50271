//! One partition of a scan: what it has learnt, and what it does with each reply.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::catch_up::{CatchUp, Round};
use super::clock::{Clock, Floor};
use super::gauge::Gauge;
use super::inquiry::Inquiry;
pub(super) use super::placement::Step;
use super::placement::{Placement, offset_not_in_log, visible};
use super::sweep::Sweep;
use crate::bounds::Bounds;
use crate::checkpoint::ResumePoint;
use crate::engine::exchange::{NO_END, Read, TopicLayout};
use crate::engine::job::{ChunkInfo, Epochs, Fault, JobOutput, Purpose};
use crate::engine::sink::{Delivery, Pass, RemainingMatches};
use crate::engine::skip_index::{
    BatchId, Candidates, CheckResult, LogCheck, VerifiedBatch, VerifiedBatches,
};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FRUITLESS_READS;
use crate::query::{Direction, Position, Query};
use crate::summary::PartitionSummary;

pub(super) struct Partition {
    pub(super) summary: PartitionSummary,
    direction: Direction,
    stage: Stage,
    pub(super) clock: Clock,
    pub(super) gauge: Gauge,
    /// The offsets to read, as they were fixed at the start.
    pub(super) range: Range<i64>,
    pub(super) catch_up: CatchUp,
    /// Whether the sweep is past the query's end, where it only seeks later versions of keys.
    pub(super) is_past_end: bool,
    /// Whether the query names the offset to start at.
    has_start_offset: bool,
    /// Where the log ended when that was last asked.
    pub(super) log_end: i64,
    /// Where its first open transaction began then.
    pub(super) stable_end: i64,
    /// Whether some producer's hash puts a wanted key here.
    pub(super) is_likely: bool,
    /// It is not read unless its topic grows, and the partitioner then puts a key here.
    pub(super) is_dormant: bool,
    /// The bytes read so far, and those expected of the reads under way.
    pub(super) depth: usize,
    pub(super) reads_under_way: usize,
    pub(super) memory_under_way: usize,
    /// Of the last read's harvest, or `None` if it had no match.
    pub(super) last_memory: Option<usize>,
    /// Whether it is followed, and had no news when it was last read.
    pub(super) is_idle: bool,
    fruitless_reads: u32,
    /// What the sink was last told in this pass.
    told: Option<RemainingMatches>,
    topic_id: Option<[u8; 16]>,
    epochs: Epochs,
    /// Those of the batches at which a checkpoint could still stop, ascending.
    stamps: VecDeque<BatchId>,
    /// Where an earlier scan left off.
    resumed: Option<ResumePoint>,
    index_candidates: Option<Arc<Candidates>>,
}

enum Stage {
    /// Its bounds are needed: for the first time, or `again` to read what has been added.
    Unbounded {
        asked: bool,
        again: bool,
    },
    Placing(Box<Placing>),
    Sweeping(Sweep),
}

/// The inquiry comes first, and the checkpoint's witness is the first in that.
struct Placing {
    bounds: Bounds,
    inquiry: Inquiry,
    placement: Placement,
}

impl Partition {
    pub(super) fn new(query: &Query, topic: &TopicLayout, number: i32) -> Result<Self> {
        let mut part = Self::unbounded(query, topic, number, false);
        part.resumed = query.resumes_at(&topic.name, number);
        if let Some(ResumePoint { next_offset, leader_epoch, topic_id, batch }) = part.resumed {
            if topic_id.zip(topic.id).is_some_and(|(then, now)| then != now) {
                let message = "the topic has been made again since the checkpoint, or is another";
                return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&topic.name));
            }
            let before = next_offset - 1..next_offset;
            leader_epoch.into_iter().for_each(|epoch| part.epochs.see(epoch, before.clone()));
            part.stamps.extend(batch);
        }
        Ok(part)
    }

    /// One that a topic has gained, to be followed from its start.
    pub(super) fn added(query: &Query, topic: &TopicLayout, number: i32, is_dormant: bool) -> Self {
        let mut part = Self { is_dormant, ..Self::unbounded(query, topic, number, true) };
        if is_dormant {
            part.start_sweep(0..0);
        }
        part
    }

    fn unbounded(query: &Query, topic: &TopicLayout, number: i32, again: bool) -> Self {
        let is_trusted = query.looks_up_times && topic.has_exact_time_lookup;
        let start = query.start_of(&topic.name, number);
        Self {
            summary: PartitionSummary::new(topic.name.clone(), number),
            direction: query.direction,
            stage: Stage::Unbounded { asked: false, again },
            clock: Clock::new(is_trusted),
            gauge: Gauge::default(),
            range: 0..0,
            catch_up: CatchUp::default(),
            is_past_end: false,
            has_start_offset: matches!(start, Some(Position::Offset(_))),
            log_end: 0,
            stable_end: 0,
            is_likely: false,
            is_dormant: false,
            depth: 0,
            reads_under_way: 0,
            memory_under_way: 0,
            last_memory: Some(0),
            is_idle: false,
            fruitless_reads: 0,
            told: None,
            topic_id: topic.id,
            epochs: Epochs::default(),
            stamps: VecDeque::new(),
            resumed: None,
            index_candidates: None,
        }
    }

    pub(super) fn sweep(&self) -> Option<&Sweep> {
        let Stage::Sweeping(sweep) = &self.stage else { return None };
        Some(sweep)
    }

    pub(super) fn may_have_more(&self) -> bool {
        !self.is_idle && self.sweep().is_none_or(|sweep| !sweep.is_finished())
    }

    /// The damage or the failure that the frontier has run into, if any.
    pub(super) fn obstacle(&self) -> Option<Error> {
        Some(self.blame(self.sweep()?.obstacle()?.clone()))
    }

    /// The offsets whose records count in a read of this window.
    pub(super) fn read_range(&self, window: &Range<i64>) -> Range<i64> {
        match &self.stage {
            Stage::Unbounded { .. } => 0..0,
            Stage::Placing(it) => it.inquiry.read_range().unwrap_or(it.placement.read_range()),
            Stage::Sweeping(sweep) => sweep.range_around(window.start),
        }
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.at_partition(&self.summary.topic, self.summary.partition)
    }

    /// Where a later scan would go on, if one offset can say so.
    pub(super) fn mark(&self, delivered: Delivery) -> Option<ResumePoint> {
        let fixed_end = self.range.end.max(self.summary.range.start);
        let next_offset = match (&self.stage, delivered, self.direction) {
            (_, Delivery::Scattered, _) => return None,
            (Stage::Unbounded { again: false, .. }, ..) => return self.resumed,
            (Stage::Placing(_), _, Direction::Backward) => return None,
            (Stage::Placing(_), _, Direction::Forward) => self.summary.range.start,
            (_, Delivery::Fixed, _) => fixed_end,
            (_, Delivery::Below(offset), Direction::Forward) => offset,
            (Stage::Sweeping(sweep), _, Direction::Forward) if !sweep.is_finished() => {
                sweep.coverage.open().start
            }
            _ => self.catch_up.late().map_or(self.summary.range.end, |late| late.start),
        };
        let before = next_offset - 1;
        let batch = self.stamps.iter().find(|it| (it.offset..=it.last_offset).contains(&before));
        let leader_epoch = batch.map_or_else(|| self.epochs.at(before), |batch| batch.leader_epoch);
        Some(ResumePoint {
            next_offset,
            leader_epoch,
            topic_id: self.topic_id,
            batch: batch.copied(),
        })
    }

    /// Keeps a harvest's stamps, and drops those that the caller is past.
    pub(super) fn keep_stamps(&mut self, stamps: Vec<BatchId>, delivered: Delivery) {
        for stamp in stamps {
            if self.stamps.back().is_none_or(|last| last.offset < stamp.offset) {
                self.stamps.push_back(stamp);
            }
        }
        let next_offset = match (self.direction, delivered) {
            (Direction::Backward, _) | (_, Delivery::Fixed) => self.range.end,
            (_, Delivery::Below(offset)) => offset,
            (_, Delivery::All | Delivery::Scattered) => i64::MAX,
        };
        while self.stamps.get(1).is_some_and(|second| second.offset < next_offset) {
            self.stamps.pop_front();
        }
    }

    /// What it needs next before its sweep can start. Once its range is fixed, it asks `index_candidates`
    /// with that, its bounds and what the guide's witnesses said.
    pub(super) fn place(
        &mut self,
        query: &Query,
        compared: &VerifiedBatches,
        index_candidates: impl FnOnce(Range<i64>, Bounds, &[CheckResult]) -> Option<Candidates>,
    ) -> Result<Step> {
        let own_witness = self.own_witness();
        let Placing { bounds, inquiry, placement } = match &mut self.stage {
            Stage::Unbounded { asked: asked @ false, .. } => {
                *asked = true;
                return Ok(Step::Bounds);
            }
            Stage::Placing(placing) if self.reads_under_way == 0 => &mut **placing,
            _ => return Ok(Step::Wait),
        };
        let (topic_id, partition, leader_epoch) =
            (self.topic_id, bounds.partition, bounds.leader_epoch);
        let in_this_log = |batch| {
            Some(VerifiedBatch {
                topic_id: topic_id?,
                partition,
                leader_epoch: leader_epoch?,
                batch,
            })
        };
        let is_compared = |batch| in_this_log(batch).is_some_and(|it| compared.contains(it));
        let step = match inquiry.step(*bounds, is_compared) {
            Step::Done => placement.step(&mut self.clock),
            step => {
                self.gauge.expect_batch(inquiry.batch_bytes());
                return Ok(step);
            }
        };
        let (own, others) = inquiry.check_results.split_at(own_witness.iter().len());
        // Where the batch has been compacted away and no leader can say, there is no telling.
        if let Some(LogCheck { offset, .. }) = own_witness.filter(|_| own == [CheckResult::Fails]) {
            let message = "the log has been truncated or made again since the checkpoint";
            return Err(self.blame(Error::new(ErrorKind::LogChanged, message).at_offset(offset)));
        }
        if let Step::Done = step {
            for batch in inquiry.compared().filter_map(in_this_log) {
                compared.insert(batch);
            }
            self.range = placement.range.clone();
            self.index_candidates =
                index_candidates(self.range.clone(), *bounds, others).map(Arc::new);
            let late = placement.late.take();
            self.begin_range(query, late);
            // What was read on the way here says little about the range.
            (self.depth, self.gauge) = Default::default();
        }
        Ok(step)
    }

    /// `is_wanted` says whether the sink has a use for more of this partition.
    pub(super) fn begin_pass(&mut self, pass: Pass, query: &Query, is_wanted: bool) {
        self.told = None;
        match pass {
            Pass::Fixed => self.begin_range(query, None),
            Pass::Added => match self.catch_up.begin_round(is_wanted) {
                Round::Sweep(late) => self.start_sweep(late),
                Round::AskForEnd => self.stage = Stage::Unbounded { asked: false, again: true },
                // What a backward sweep has left unread has been ruled out.
                Round::Nothing if self.direction == Direction::Backward => self.start_sweep(0..0),
                Round::Nothing => {}
            },
            Pass::Live => {}
        }
    }

    fn begin_range(&mut self, query: &Query, late: Option<Range<i64>>) {
        let catches_up = !query.follow && (query.is_as_of_bound() || !self.has_end(query));
        let end = late.as_ref().map_or(self.range.end, |late| late.start);
        self.catch_up = CatchUp::new(catches_up, self.range.end, late);
        self.is_past_end = false;
        self.start_sweep(self.range.start..end);
    }

    /// Whether no record that is added to the log can match.
    fn has_end(&self, query: &Query) -> bool {
        let PartitionSummary { topic, partition, until_cut, .. } = &self.summary;
        until_cut.is_some() || query.end_of(topic, *partition).is_some()
    }

    pub(super) fn wake(&mut self) {
        if std::mem::take(&mut self.is_dormant) {
            self.stage = Stage::Unbounded { asked: false, again: true };
        }
    }

    pub(super) fn handle_bounds(
        &mut self,
        query: &Query,
        bounds: Bounds,
        late_time: Option<i64>,
        log_checks: impl FnOnce() -> Vec<LogCheck>,
    ) -> Result<()> {
        let log = visible(bounds, query.isolation);
        if let Stage::Unbounded { again: false, .. } = self.stage {
            let placement = match self.is_dormant {
                true => Placement::of_nothing(log.clone(), self.resumed, &mut self.summary),
                false => Placement::new(query, bounds, self.resumed, late_time, &mut self.summary)?,
            };
            let inquiry =
                Inquiry::new(self.own_witness().into_iter().chain(log_checks()).collect());
            self.stage = Stage::Placing(Box::new(Placing { bounds, inquiry, placement }));
        } else if bounds.end < self.log_end {
            return Err(offset_not_in_log(self.log_end, bounds.start..bounds.end));
        } else {
            self.sweep_added(query, bounds);
        }
        (self.log_end, self.stable_end) = (log.end, bounds.stable_end);
        self.summary.log_start = bounds.start;
        Ok(())
    }

    fn sweep_added(&mut self, query: &Query, bounds: Bounds) {
        let log = visible(bounds, query.isolation);
        let mut added = self.catch_up.advance_to(log.end);
        match query.start_of(&self.summary.topic, bounds.partition) {
            // It was not being read before, so nothing that retention took is a loss.
            _ if query.follow => added.start = added.start.max(log.start),
            Some(Position::Offset(start)) => added.start = added.start.max(start),
            _ => {}
        }
        if self.catch_up.has_given_up() && !added.is_empty() {
            self.summary.outrun = Some(added.clone());
            return self.start_sweep(0..0);
        }
        self.is_past_end = self.has_end(query);
        if !self.is_past_end {
            self.summary.hidden_offsets = (bounds.end - log.end.max(added.start)).max(0) as u64;
            self.summary.range.end = self.summary.range.end.max(added.end);
        }
        self.start_sweep(added);
    }

    pub(super) fn handle_offset(&mut self, offset: Option<i64>) {
        if let Some(floor) = self.clock.answer(offset) {
            self.set_floor(floor);
        }
    }

    pub(super) fn handle_epoch_end(&mut self, end: Option<(i32, i64)>) {
        if let Stage::Placing(placing) = &mut self.stage {
            placing.inquiry.handle_epoch_end(end);
        }
    }

    pub(super) fn set_floor(&mut self, floor: Floor) {
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.floor = Some(floor);
        }
    }

    pub(super) fn begin(&mut self, read: &Read) {
        self.reads_under_way += 1;
        self.memory_under_way += read.expected_memory;
        self.depth += read.expected_bytes;
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.coverage.begin(read.window.clone());
        }
    }

    pub(super) fn end(&mut self, read: &Read) {
        self.reads_under_way -= 1;
        self.memory_under_way -= read.expected_memory;
        self.depth -= read.expected_bytes;
    }

    /// Enters the size of a read's chunk in place of what was expected.
    pub(super) fn receive(&mut self, read: &mut Read, size: usize) {
        self.depth = self.depth - read.expected_bytes + size;
        (read.expected_bytes, self.is_idle) = (size, false);
    }

    /// Gives back the part of a window above `end`, so that it can be read at once.
    pub(super) fn narrow(&mut self, read: &mut Read, end: i64) {
        if let Stage::Sweeping(sweep) = &mut self.stage
            && read.window.start < end
            && end < read.window.end
        {
            sweep.coverage.unclaim(&read.window);
            read.window.end = end;
            sweep.coverage.begin(read.window.clone());
        }
    }

    pub(super) fn handle_nothing(&mut self, read: &Read) {
        match read.is_live() {
            true => self.is_idle = true,
            false => self.gauge.starve(),
        }
        if let Stage::Sweeping(sweep) = &mut self.stage {
            sweep.coverage.unclaim(&read.window);
        }
    }

    pub(super) fn handle_unserved(&mut self, window: &Range<i64>) {
        let known = self.summary.unserved.take().unwrap_or(window.clone());
        self.summary.unserved = Some(known.start.min(window.start)..known.end.max(window.end));
    }

    pub(super) fn handle_trimmed(&mut self, read: Read, start: i64) {
        match &mut self.stage {
            Stage::Unbounded { .. } => {}
            Stage::Placing(it) if it.inquiry.read_range().is_some() => {
                it.inquiry.conclude(CheckResult::Unknown)
            }
            // If the range has lost offsets too, its own reads will tell.
            Stage::Placing(it) => it.placement.handle_read(read.purpose, start, &mut self.summary),
            Stage::Sweeping(sweep) => {
                sweep.trim(read.window, start, self.resumed.is_some());
                if self.direction == Direction::Backward && self.resumed.is_none() {
                    self.start_at(start);
                }
            }
        }
    }

    /// Goes on where the log now starts, if retention has taken a forward sweep's next offsets and
    /// `may_skip` agrees. Otherwise the sweep can go no further.
    pub(super) fn skip_deleted(&mut self, may_skip: impl FnOnce() -> bool) {
        let Stage::Sweeping(sweep) = &mut self.stage else { return };
        let Some(deleted) = (self.reads_under_way == 0).then(|| sweep.take_deleted()).flatten()
        else {
            return;
        };
        if self.resumed.is_some() || !may_skip() {
            return sweep.fail(offset_not_in_log(deleted.start, deleted.end..NO_END));
        }
        let rest = sweep.rest_from(deleted.end);
        self.start_sweep(rest);
        self.start_at(deleted.end);
    }

    /// Enters that the answer starts where the log now does.
    fn start_at(&mut self, start: i64) {
        let PartitionSummary { range, overtaken, is_clamped, log_start, .. } = &mut self.summary;
        let first = overtaken.as_ref().map_or(range.start, |lost| lost.start);
        range.start = start.clamp(range.start, range.end);
        *overtaken = Some(first..range.start);
        *is_clamped |= self.has_start_offset;
        *log_start = start.max(*log_start);
        self.catch_up.handle_retention();
    }

    /// Takes in a sifted read. The islands' harvests may weigh `room`.
    pub(super) fn handle_survey(
        &mut self,
        read: Read,
        mut survey: ChunkInfo,
        output: JobOutput,
        room: usize,
    ) -> Result<()> {
        self.depth += survey.bytes;
        self.last_memory = output.found.is_some().then_some(output.memory_size);
        self.clock.see(survey.greatest_time);
        self.gauge.learn(&read.window, &survey, output.memory_size);

        let is_fruitless = survey.covered.end <= read.window.start && survey.fault.is_none();
        self.fruitless_reads = if is_fruitless { self.fruitless_reads + 1 } else { 0 };
        if self.fruitless_reads >= FRUITLESS_READS {
            let message = "corrupt batch: read after read returns bytes, but never its end";
            let error = Error::new(ErrorKind::Corrupt, message).at_offset(read.window.start);
            survey.fault = Some(Fault { error, end: None });
        }

        match &mut self.stage {
            Stage::Unbounded { .. } => {}
            Stage::Placing(it) if it.inquiry.read_range().is_some() => {
                it.inquiry.handle_survey(&survey)
            }
            Stage::Placing(it) => match (read.purpose, survey.fault) {
                (Purpose::Cut(run), Some(fault)) if !run.is_whole() => return Err(fault.error),
                (purpose, _) => {
                    it.placement.handle_read(purpose, survey.covered.end, &mut self.summary)
                }
            },
            Stage::Sweeping(sweep) => {
                debug_assert!(matches!(read.purpose, Purpose::Matches));
                self.epochs.extend(&survey.epochs);
                sweep.settle(read.window, survey, output);
                sweep.coverage.shed(room);
            }
        }
        Ok(())
    }

    /// Moves the frontier over the next island, and gives its offsets and its harvest.
    pub(super) fn advance(
        &mut self,
        pass: Pass,
        wants_key: impl Fn(usize) -> bool,
    ) -> Option<(Range<i64>, JobOutput)> {
        let Stage::Sweeping(sweep) = &mut self.stage else { return None };
        let next = sweep.advance(wants_key);
        if sweep.take_gap() {
            self.catch_up.handle_gap();
        }
        if pass == Pass::Live && !self.is_dormant {
            let PartitionSummary { range, hidden_offsets, .. } = &mut self.summary;
            let gained = sweep.coverage.open().start.saturating_sub(range.end).max(0);
            *hidden_offsets = hidden_offsets.saturating_sub(gained.cast_unsigned());
            range.end += gained;
            if next.is_none() && sweep.is_finished() {
                self.start_sweep(self.summary.range.end..NO_END);
                self.is_idle = true;
            }
        }
        next
    }

    /// What the sink may assume of the matches that it has not had, if that is news to it.
    pub(super) fn take_new_outlook(&mut self) -> Option<RemainingMatches> {
        let remaining = self.sweep().map_or(RemainingMatches::Unknown, Sweep::remaining);
        (self.told.replace(remaining) != Some(remaining)).then_some(remaining)
    }

    /// What the checkpoint knows of the offset before its own.
    fn own_witness(&self) -> Option<LogCheck> {
        let is_witness = |mark: &ResumePoint| mark.leader_epoch.is_some() || mark.batch.is_some();
        let mark = self.resumed.filter(|mark| is_witness(mark) && !self.is_dormant)?;
        Some(LogCheck {
            offset: mark.next_offset - 1,
            leader_epoch: mark.leader_epoch,
            batch: mark.batch,
            batch_bytes: 0,
            accepts_epoch: true,
            is_same_topic: mark.topic_id.and(self.topic_id).is_some(),
        })
    }

    fn start_sweep(&mut self, range: Range<i64>) {
        self.stage =
            Stage::Sweeping(Sweep::new(self.direction, range, self.index_candidates.clone()));
    }
}
