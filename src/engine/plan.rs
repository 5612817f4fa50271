//! Deciding what to ask for next. This sets what a scan costs, and has no say in its answer.

use std::ops::Range;

use super::Engine;
use super::clock::Located;
use super::exchange::{NO_END, Need, Read, Slot};
use super::gauge::Size;
use super::partition::{Partition, Stage};
use super::placement::Step;
use super::sift::Purpose;
use crate::limits::{IN_FLIGHT_BYTES, KIB, MIB, WAITING_BYTES};
use crate::query::Direction;

/// How far the partitions that a key hashes to are read before any other.
const LEAD_BYTES: usize = 512 * KIB;

/// What the first and second reads of a search cover, in all partitions together.
const FIRST_OFFSETS: usize = 16_384;
const SECOND_BYTES: usize = 2 * MIB;

/// A new look-up for a higher floor pays only if more than this is left above the old one.
const REFLOOR_BYTES: usize = 2 * MIB;

/// Enough to keep a lone partition's pipeline full. They are all cut by one guess, which is wrong
/// where a gap begins.
const READS_PER_PARTITION: usize = 12;

/// A partition whose further matches could enter the answer.
#[derive(Clone, Copy)]
struct Candidate {
    slot: Slot,
    /// The offset that it is certain to be read down to. Without one, any read may prove needless.
    floor: Option<i64>,
}

impl Engine {
    pub(super) fn find_needs(&mut self, needs: &mut Vec<Need>) {
        let mut candidates = Vec::new();
        let (mut total, mut unread) = (0.0, 0.0);
        for (slot, threshold) in self.merge.thresholds().into_iter().enumerate() {
            self.place(slot, needs);
            total += width(&self.partitions[slot].range) as f64;
            if self.partitions[slot].sweep().is_none() || self.is_settled(slot, threshold) {
                continue;
            }
            let candidate = self.seek_floor(slot, threshold, needs);
            let open = self.partitions[slot].sweep().map_or(0..0, |sweep| sweep.coverage.open());
            let lowest = candidate.and_then(|it| it.floor).unwrap_or(0).max(open.start);
            unread += width(&(lowest..open.end)) as f64;
            candidates.extend(candidate);
        }
        if total > 0.0 {
            self.monitor.set_progress(if self.is_live {
                1.0
            } else {
                (1.0 - unread / total).max(0.0)
            });
        }
        while self.plan_round(&mut candidates, needs) {}
    }

    /// Whether the partition has nothing more to give to this pass.
    pub(super) fn is_settled(&self, slot: Slot, threshold: Option<i64>) -> bool {
        self.partitions[slot].sweep().is_some_and(|sweep| {
            sweep.is_finished()
                || threshold.is_some_and(|time| sweep.is_past(time))
                || !self.merge.wants(slot, threshold)
        })
    }

    /// Asks for what a partition needs before its sweep can start.
    fn place(&mut self, slot: Slot, needs: &mut Vec<Need>) {
        let part = &mut self.partitions[slot];
        let placement = match &mut part.stage {
            Stage::Unbounded { asked: asked @ false, .. } => {
                *asked = true;
                return needs.push(Need::Bounds(slot));
            }
            Stage::Placing(placement) if part.reads_under_way == 0 => placement,
            _ => return,
        };
        match placement.step(&mut part.clock) {
            Step::Ask(time) => needs.push(Need::Offset(slot, time)),
            Step::Wait => {}
            Step::Read(window, purpose) => {
                let part = &self.partitions[slot];
                let bytes = part.depth.max(128 * KIB).min(self.cap(part));
                let size = part.gauge.size(width(&window), bytes);
                self.start_read(slot, window, size, purpose, needs);
            }
            Step::Done => {
                part.range = placement.range.clone();
                part.start_sweep(self.query.direction, part.range.clone());
                // What was read on the way here says little about the range.
                (part.depth, part.gauge) = Default::default();
                self.release(slot);
            }
        }
    }

    /// Looks up a time if that can rule offsets out. Gives `None` while reads should wait.
    fn seek_floor(
        &mut self,
        slot: Slot,
        threshold: Option<i64>,
        needs: &mut Vec<Need>,
    ) -> Option<Candidate> {
        let part = &self.partitions[slot];
        if part.reads_under_way > 0 && !part.gauge.has_evidence() {
            return None;
        }
        let time = match threshold {
            Some(time) => part.needs_floor(time).then_some(time),
            None => self.time_to_unblock(slot),
        };
        match time.map(|time| self.partitions[slot].clock.locate(time)) {
            Some(Located::Ask(time)) => needs.push(Need::Offset(slot, time)),
            Some(Located::At(floor)) => {
                self.partitions[slot].set_floor(floor);
                self.release(slot);
            }
            _ => {}
        }
        let part = &self.partitions[slot];
        let floor = threshold.and_then(|time| part.floor_for(time));
        let waits = threshold.is_some() && floor.is_none() && part.clock.is_asking();
        (!waits && !self.is_settled(slot, threshold)).then_some(Candidate { slot, floor })
    }

    /// With no limit in reach, a partition without matches would hold up the others' records to
    /// its very end. Knowing where their time begins in it lets them go as it gets there.
    fn time_to_unblock(&self, slot: Slot) -> Option<i64> {
        let part = &self.partitions[slot];
        let sweep = part.sweep().filter(|_| self.merge.waiting_weight(slot) == 0)?;
        let time = match sweep.coverage.obstacle() {
            Some(_) => self.merge.leader()?.0.time(),
            None if part.is_barren && sweep.floor.is_none() && self.merge.has_one_group() => {
                self.merge.leader()?.1.least_time
            }
            None => return None,
        };
        (!sweep.is_past(time)).then_some(time)
    }

    /// Starts at most one read in each partition, and says whether another round may start more.
    fn plan_round(&mut self, candidates: &mut Vec<Candidate>, needs: &mut Vec<Need>) -> bool {
        if self.bytes_in_flight + self.helping() > self.in_flight_room() {
            return false;
        }
        candidates.retain(|&candidate| self.next_gap(candidate).is_some());
        candidates.sort_by_key(|it| self.partitions[it.slot].lag());

        let (level, is_opening) = (self.level(candidates), self.is_opening(candidates));
        let is_due = |&it: &Candidate| {
            let part = &self.partitions[it.slot];
            (part.is_likely || !is_opening) && (!self.is_guess(it) || Some(part.lag()) <= level)
        };
        let due: Vec<_> = candidates.iter().copied().filter(is_due).collect();
        !due.is_empty() && due.into_iter().all(|it| self.start_window(it, needs))
    }

    /// Whether the very first reads are being made. They go to the likely partitions alone, since a
    /// hit there spares the others one.
    fn is_opening(&self, candidates: &[Candidate]) -> bool {
        let is_unseen =
            |part: &Partition| self.is_limited && part.is_likely && !part.gauge.has_evidence();
        candidates.iter().any(|it| is_unseen(&self.partitions[it.slot]))
            || self.partitions.iter().any(|part| is_unseen(part) && part.reads_under_way > 0)
    }

    /// Whether a read that is under way could meet the limit, and make this one needless.
    fn is_guess(&self, Candidate { slot, floor }: Candidate) -> bool {
        let part = &self.partitions[slot];
        let frees_matches = part.reads_under_way == 0
            && part.sweep().is_some_and(|sweep| sweep.coverage.weight() > 0);
        let may_end_early = self.is_limited && !self.is_live;
        may_end_early && floor.is_none() && part.gauge.has_evidence() && !frees_matches
    }

    /// The lag up to which partitions may guess now. Guesses go level by level, and run ahead of
    /// their replies only once that much more has been read in vain.
    fn level(&self, by_lag: &[Candidate]) -> Option<isize> {
        let may_guess = self.bytes_in_flight == 0
            || self.bytes_in_flight + 3 * self.helping() <= self.bytes_read;
        let first = by_lag.iter().find(|&&it| may_guess && self.is_guess(it))?;
        let part = &self.partitions[first.slot];
        Some(part.lag() + (self.stride(part) / 2) as isize)
    }

    /// The offsets that a partition would read next, unless it should wait.
    fn next_gap(&self, Candidate { slot, floor }: Candidate) -> Option<Range<i64>> {
        let part = &self.partitions[slot];
        let sweep = part.sweep()?;
        let waiting = self.merge.waiting_weight(slot);
        let has_room = waiting + sweep.coverage.weight() + part.weight_under_way < self.share();
        let may_read = match part.reads_under_way {
            0 => has_room || waiting == 0,
            READS_PER_PARTITION.. => false,
            _ => has_room && part.gauge.is_settled() && !sweep.is_probing_damage(),
        };
        sweep.next_gap(floor.unwrap_or(0)).filter(|_| may_read)
    }

    fn start_window(&mut self, candidate: Candidate, needs: &mut Vec<Need>) -> bool {
        let Some(gap) = self.next_gap(candidate) else { return false };
        let part = &self.partitions[candidate.slot];
        let cap = self.cap(part);
        let is_backward = self.query.direction == Direction::Backward;
        let mut gauge = &part.gauge;
        let offsets = match candidate.floor {
            Some(_) => {
                // A floor comes from a match, so some partition has been read, and is likely to be typical.
                if !gauge.has_evidence() {
                    gauge = &self.partitions[self.last_read].gauge;
                }
                gauge.width(cap, self.share() / 2)
            }
            None if is_backward && !gauge.has_evidence() => self.first_width(part),
            None => gauge.width(self.stride(part), self.share() / 2),
        };
        let offsets = offsets.min(width(&gap));
        let mut size = gauge.size(offsets, cap);

        // A forward read wastes nothing wherever it ends, so the byte limit alone ends it.
        let window = if is_backward { gap.end - offsets..gap.end } else { gap };
        // No read can overshoot the end of the log, so near there a guess can be generous.
        let generous = size.max_bytes.max(cap.min(self.query.memory / 2 / self.partitions.len()));
        if window.end == NO_END {
            size = Size { expected_bytes: 0, max_bytes: generous, ..size };
        } else if is_backward && gauge.is_negligible(width(&(window.end..part.log_end)), size) {
            size.max_bytes = generous;
        }
        self.start_read(candidate.slot, window, size, Purpose::Matches, needs)
    }

    fn start_read(
        &mut self,
        slot: Slot,
        window: Range<i64>,
        size: Size,
        purpose: Purpose,
        needs: &mut Vec<Need>,
    ) -> bool {
        let allowance = self.allowance().saturating_sub(self.bytes_in_flight);
        let fits = self.bytes_in_flight + size.expected_bytes <= self.in_flight_room();
        if allowance == 0 || !(fits || self.bytes_in_flight == 0) {
            return false;
        }
        let Size { expected_bytes, expected_weight, max_bytes } = size;
        let (max_bytes, expected_bytes) = (max_bytes.min(allowance), expected_bytes.min(allowance));
        let read = Read { slot, window, max_bytes, expected_bytes, expected_weight, purpose };
        self.bytes_in_flight += read.expected_bytes;
        self.partitions[slot].begin(&read);
        needs.push(Need::Read(read));
        true
    }

    /// How many offsets the first backward read covers, when nothing is known of their size.
    fn first_width(&self, part: &Partition) -> i64 {
        let even_share = FIRST_OFFSETS / self.partitions.len();
        let takes_any = self.query.keys.is_none() && self.query.filters.is_empty();
        let offsets = match self.merge.lane_limit().filter(|_| takes_any) {
            // A little more than the limit, for markers.
            Some(limit) => limit.saturating_add(2).min(even_share as u64 + 64) as usize,
            None if part.is_likely => 512,
            // Just enough to learn a timestamp and a size.
            None if self.has_hints => 1,
            None => even_share.clamp(16, 512),
        };
        offsets as i64
    }

    /// The bytes for a partition's next read, which double what it has read.
    fn stride(&self, part: &Partition) -> usize {
        let least = match part.is_likely {
            true => LEAD_BYTES,
            false => (SECOND_BYTES / self.partitions.len()).clamp(16 * KIB, 128 * KIB),
        };
        part.depth.max(least).min(self.cap(part))
    }

    fn cap(&self, part: &Partition) -> usize {
        part.gauge.cap(self.query.fetch_size, part.depth).min(self.in_flight_room())
    }

    /// The weight of waiting matches at which a partition stops reading. Its last read may add as
    /// much again.
    pub(super) fn share(&self) -> usize {
        WAITING_BYTES.min(self.query.memory / 4) / self.partitions.len().max(1)
    }

    fn in_flight_room(&self) -> usize {
        self.max_bytes_in_flight.min(self.query.memory.div_ceil(2))
    }

    /// Waiting for this much room makes for fewer, larger requests.
    fn helping(&self) -> usize {
        self.in_flight_room().min(IN_FLIGHT_BYTES) / 4
    }

    /// What is left of the query's budget of bytes.
    pub(super) fn allowance(&self) -> usize {
        let budget = self.query.max_bytes.and_then(|bytes| usize::try_from(bytes).ok());
        budget.map_or(usize::MAX, |budget| budget.saturating_sub(self.bytes_read))
    }
}

impl Partition {
    /// An offset below which every record is stamped before `time`, if one is known.
    fn floor_for(&self, time: i64) -> Option<i64> {
        Some(self.sweep()?.floor.filter(|floor| floor.time <= time)?.offset)
    }

    fn needs_floor(&self, time: i64) -> bool {
        let frontier = self.sweep().map_or(0, |sweep| sweep.coverage.open().end);
        let is_far = |floor| self.gauge.bytes(width(&(floor..frontier))) > REFLOOR_BYTES;
        self.floor_for(time).is_none_or(is_far)
    }

    /// The partition that lags most is read first. Likely ones keep a lead, but no more than that,
    /// so the cost of a key that is somewhere else still follows its age.
    fn lag(&self) -> isize {
        let depth = self.depth as isize;
        if self.is_likely { (depth - LEAD_BYTES as isize) / 4 * 3 } else { depth }
    }
}

fn width(range: &Range<i64>) -> i64 {
    range.end.saturating_sub(range.start).max(0)
}
