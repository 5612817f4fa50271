//! Proposing what to read next. This sets what a scan costs. It can change nothing, so it has no
//! say in the answer.

use std::ops::Range;

use super::budget::Budget;
use super::gauge::Size;
use super::partition::Partition;
use super::sweep::Sweep;
use crate::engine::exchange::{NO_END, Read, Slot};
use crate::engine::job::{Purpose, Regard};
use crate::engine::sink::{Demand, Pass};
use crate::limits::{KIB, MIB};
use crate::query::{Direction, Isolation, Query};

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

/// A fold's harvests may have no weight, so behind a slow job it is their number that is bounded.
const CLAIMS_PER_PARTITION: usize = 4 * READS_PER_PARTITION;

/// A view of a scan.
pub(super) struct Planner<'a> {
    pub(super) query: &'a Query,
    pub(super) partitions: &'a [Partition],
    pub(super) budget: &'a Budget,
    pub(super) pass: Pass,
    /// The partition whose chunk was sifted last.
    pub(super) last_read: Slot,
    pub(super) sink: &'a dyn Demand,
    /// By slot, if the sink has any.
    pub(super) thresholds: &'a [Option<i64>],
}

/// A partition whose further matches could enter the answer.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    slot: Slot,
    /// The offset that it is certain to be read down to. Without one, any read may prove needless.
    floor: Option<i64>,
}

impl Planner<'_> {
    /// Whether the partition has nothing more to give to this pass.
    pub(super) fn is_settled(&self, slot: Slot) -> bool {
        let threshold = self.threshold(slot);
        self.partitions[slot].sweep().is_some_and(|sweep| {
            sweep.is_finished()
                || threshold.is_some_and(|time| sweep.is_past(time))
                || !self.sink.wants(slot, threshold)
        })
    }

    /// A time whose look-up could rule offsets out.
    pub(super) fn time_to_locate(&self, slot: Slot) -> Option<i64> {
        let part =
            Some(&self.partitions[slot]).filter(|it| !is_unsized(it) && !self.is_settled(slot))?;
        let Some(time) = self.threshold(slot) else { return self.time_to_unblock(slot) };
        let frontier = part.sweep()?.coverage.open().end;
        let is_far = |floor| part.gauge.bytes(width(&(floor..frontier))) > REFLOOR_BYTES;
        floor_for(part, time).is_none_or(is_far).then_some(time)
    }

    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let candidate = |slot| {
            let (part, threshold) = (&self.partitions[slot], self.threshold(slot));
            let floor = threshold.and_then(|time| floor_for(part, time));
            let awaits_floor = threshold.is_some() && floor.is_none() && part.clock.is_asking();
            (!awaits_floor).then_some(Candidate { slot, floor })
        };
        (0..self.partitions.len()).filter(|&it| self.may_go_on(it)).filter_map(candidate).collect()
    }

    /// The share of this pass's offsets that has been read or ruled out.
    pub(super) fn progress(&self) -> f64 {
        let unread = |slot: Slot| {
            let part = &self.partitions[slot];
            let open = part.sweep().filter(|_| !self.is_settled(slot))?.coverage.open();
            let floor = self.threshold(slot).and_then(|time| floor_for(part, time));
            Some(width(&(floor.unwrap_or(0).max(open.start)..open.end)) as f64)
        };
        let late = self.partitions.iter().filter_map(|part| part.catch_up.late());
        let late = late.map(|offsets| width(offsets) as f64);
        match self.partitions.iter().map(|part| width(&part.range) as f64).sum() {
            _ if self.pass == Pass::Live => 1.0,
            0.0 => 0.0,
            all => {
                let unread = (0..self.partitions.len()).filter_map(unread).chain(late);
                (1.0 - unread.sum::<f64>() / all).max(0.0)
            }
        }
    }

    /// At most one read in each partition. Once they have begun, another round may find more.
    pub(super) fn round(&self, candidates: &mut Vec<Candidate>) -> Vec<Read> {
        let mut in_flight = self.budget.in_flight + self.sink.waiting_bytes();
        if in_flight + self.budget.helping() > self.budget.in_flight_room() {
            return Vec::new();
        }
        candidates.retain(|&candidate| self.next_gap(candidate).is_some());
        candidates.sort_by_key(|it| lag(&self.partitions[it.slot]));

        let (level, is_opening) = (self.level(candidates), self.is_opening(candidates));
        let has_hints = self.partitions.iter().any(|part| part.is_likely);
        let is_due = |&it: &Candidate| {
            let part = &self.partitions[it.slot];
            let is_level = || !self.is_guess(it) || Some(lag(part)) <= level;
            self.is_spot(it) || ((part.is_likely || !is_opening) && is_level())
        };
        let read = |candidate: Candidate| {
            let (window, size) = self.window(candidate, has_hints)?;
            let read = self.read(candidate.slot, window, size, Purpose::Matches, in_flight)?;
            in_flight += read.expected_bytes;
            Some(read)
        };
        candidates.iter().copied().filter(is_due).map_while(read).collect()
    }

    /// A read that a placement asks for, if there is room for it.
    pub(super) fn placing_read(
        &self,
        slot: Slot,
        window: Range<i64>,
        purpose: Purpose,
    ) -> Option<Read> {
        let part = &self.partitions[slot];
        let size = part.gauge.size(width(&window), part.depth.max(128 * KIB).min(self.cap(part)));
        self.read(slot, window, size, purpose, self.budget.in_flight)
    }

    fn threshold(&self, slot: Slot) -> Option<i64> {
        *self.thresholds.get(slot)?
    }

    fn may_go_on(&self, slot: Slot) -> bool {
        let part = &self.partitions[slot];
        let has_sizes = |sweep: &Sweep| sweep.index_candidates.is_some() || !is_unsized(part);
        part.sweep().is_some_and(has_sizes) && !self.is_settled(slot)
    }

    /// Whether the partition's next read is of a spot that a guide has named.
    fn is_spot(&self, candidate: Candidate) -> bool {
        let part = &self.partitions[candidate.slot];
        part.sweep().is_some_and(|sweep| sweep.index_candidates.is_some())
            && self.next_gap(candidate).is_some_and(|gap| self.spot_size(part, &gap).is_some())
    }

    fn spot_size(&self, part: &Partition, gap: &Range<i64>) -> Option<Size> {
        let index_candidates = part
            .sweep()?
            .index_candidates
            .as_ref()
            .filter(|index_candidates| index_candidates.is_spot(width(gap)))?;
        Some(
            part.gauge.exactly(
                index_candidates
                    .bytes(width(gap))
                    .min(self.cap(part).max(index_candidates.largest_batch)),
            ),
        )
    }

    /// Whether the scan may end before its ranges do.
    fn is_limited(&self) -> bool {
        self.sink.partition_limit().or(self.query.limit).is_some()
    }

    /// With no limit in reach, a partition without matches would hold up the others' matches to
    /// its very end. Knowing where their time begins in it lets them go as it gets there.
    fn time_to_unblock(&self, slot: Slot) -> Option<i64> {
        let part = &self.partitions[slot];
        let sweep = part.sweep().filter(|_| self.sink.waiting_memory(slot) == 0)?;
        let is_barren = part.last_memory.is_none() && sweep.floor.is_none();
        let time = match sweep.obstacle() {
            Some(_) => self.sink.leader()?.time,
            None if is_barren => self.sink.leader()?.least_time?,
            None => return None,
        };
        (!sweep.is_past(time)).then_some(time)
    }

    /// Whether the very first reads are being made. They go to the likely partitions alone, since a
    /// hit there spares the others one.
    fn is_opening(&self, candidates: &[Candidate]) -> bool {
        let is_unseen = |part: &Partition| part.is_likely && !part.gauge.has_evidence();
        self.is_limited()
            && (candidates.iter().any(|it| is_unseen(&self.partitions[it.slot]))
                || self.partitions.iter().any(|part| is_unseen(part) && part.reads_under_way > 0))
    }

    /// Whether a read that is under way could meet the limit, and make this one needless.
    fn is_guess(&self, Candidate { slot, floor }: Candidate) -> bool {
        let part = &self.partitions[slot];
        let frees_matches = part.reads_under_way == 0
            && part.sweep().is_some_and(|sweep| sweep.coverage.memory_size() > 0);
        let may_end_early = self.is_limited() && self.pass != Pass::Live;
        may_end_early && floor.is_none() && part.gauge.has_evidence() && !frees_matches
    }

    /// The lag up to which partitions may guess now. Guesses go level by level, and run ahead of
    /// their replies only once that much more has been read in vain.
    fn level(&self, by_lag: &[Candidate]) -> Option<isize> {
        let Budget { in_flight, bytes_read, .. } = *self.budget;
        let may_guess = in_flight == 0 || in_flight + 3 * self.budget.helping() <= bytes_read;
        let first = by_lag.iter().find(|&&it| may_guess && self.is_guess(it))?;
        let part = &self.partitions[first.slot];
        Some(lag(part) + (self.stride(part) / 2) as isize)
    }

    /// The offsets that a partition would read next, unless it should wait.
    fn next_gap(&self, Candidate { slot, floor }: Candidate) -> Option<Range<i64>> {
        let part = &self.partitions[slot];
        let sweep = part.sweep()?;
        let waiting = self.sink.waiting_memory(slot);
        let held = waiting + sweep.coverage.memory_size() + part.memory_under_way;
        let has_room = held < self.budget.share();
        let gap = || sweep.next_gap(floor.unwrap_or(0), |key| self.sink.wants_key(slot, key));
        let is_spot = || gap().is_some_and(|gap| self.spot_size(part, &gap).is_some());
        let may_read = match part.reads_under_way {
            // If one read outweighs the share, partitions would otherwise run dry one at a time,
            // and each would take a round trip of its own.
            0 => has_room || waiting == 0 || held <= part.last_memory.unwrap_or(0) / 4,
            READS_PER_PARTITION.. => false,
            _ if sweep.coverage.claims() >= CLAIMS_PER_PARTITION => false,
            _ => has_room && !sweep.is_probing_damage() && (part.gauge.is_settled() || is_spot()),
        };
        may_read.then(gap)?
    }

    fn window(&self, candidate: Candidate, has_hints: bool) -> Option<(Range<i64>, Size)> {
        let gap = self.next_gap(candidate)?;
        let part = &self.partitions[candidate.slot];
        if let Some(size) = self.spot_size(part, &gap) {
            return Some((gap, size));
        }
        let (cap, memory_size) = (self.cap(part), self.budget.share() / 2);
        let is_backward = self.query.direction == Direction::Backward;
        let mut gauge = &part.gauge;
        let offsets = match candidate.floor {
            Some(_) => {
                // A floor comes from a match, so some partition has been read, and is likely to be typical.
                if !gauge.has_evidence() {
                    gauge = &self.partitions[self.last_read].gauge;
                }
                gauge.width(cap, memory_size)
            }
            None if is_backward && !gauge.has_evidence() => self.first_width(part, has_hints),
            None => gauge.width(self.stride(part), memory_size),
        };
        let mut size = gauge.size(offsets.min(width(&gap)), cap);
        if !is_backward && offsets < width(&gap) {
            size = gauge.without_margin(offsets, size);
        }
        let offsets = offsets.min(width(&gap));

        // A forward read wastes nothing wherever it ends, so the byte limit alone ends it.
        let window = if is_backward { gap.end - offsets..gap.end } else { gap };
        // No read can overshoot the end of the log, so near there a guess can be generous.
        let generous = size.max_bytes.max(cap.min(self.budget.even_read(self.partitions.len())));
        if window.end == NO_END {
            size = Size { expected_bytes: 0, max_bytes: generous, ..size };
        } else if is_backward && gauge.is_negligible(width(&(window.end..part.log_end)), size) {
            size.max_bytes = generous;
        }
        Some((window, size))
    }

    fn read(
        &self,
        slot: Slot,
        window: Range<i64>,
        Size { expected_bytes, expected_memory, max_bytes }: Size,
        purpose: Purpose,
        in_flight: usize,
    ) -> Option<Read> {
        let allowance = self.budget.allowance().saturating_sub(in_flight);
        let fits = in_flight == 0 || in_flight + expected_bytes <= self.budget.in_flight_room();
        let (max_bytes, expected_bytes) = (max_bytes.min(allowance), expected_bytes.min(allowance));
        let is_idle = self.partitions[slot].is_idle;
        let (window, isolation) = match (Regard::of(self.query), purpose) {
            (Regard::Show, Purpose::Matches) => {
                self.on_one_side(window, self.partitions[slot].stable_end)
            }
            // An open transaction must not hide the batch.
            (_, Purpose::Compare) => (window, Isolation::ReadUncommitted),
            _ => (window, self.query.isolation),
        };
        let read = Read {
            slot,
            window,
            isolation,
            max_bytes,
            expected_bytes,
            is_idle,
            expected_memory,
            purpose,
        };
        (fits && allowance > 0).then_some(read)
    }

    /// Only a committed read tells which transactions are aborted, and it stops at the stable end.
    fn on_one_side(&self, window: Range<i64>, stable_end: i64) -> (Range<i64>, Isolation) {
        let is_forward = self.query.direction == Direction::Forward;
        match window.end <= stable_end || (is_forward && window.start < stable_end) {
            true => (window.start..window.end.min(stable_end), Isolation::ReadCommitted),
            false => (window.start.max(stable_end)..window.end, Isolation::ReadUncommitted),
        }
    }

    /// How many offsets the first backward read covers, when nothing is known of their size.
    fn first_width(&self, part: &Partition, has_hints: bool) -> i64 {
        let even_share = FIRST_OFFSETS / self.partitions.len();
        let takes_any = self.query.keys.is_none() && self.query.filters.is_empty();
        let offsets = match self.sink.partition_limit().filter(|_| takes_any) {
            // A little more than the limit, for markers.
            Some(limit) => limit.saturating_add(2).min(even_share as u64 + 64) as usize,
            None if part.is_likely => 512,
            // Just enough to learn a timestamp and a size.
            None if has_hints => 1,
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
        part.gauge.cap(self.query.fetch_size, part.depth).min(self.budget.in_flight_room())
    }
}

/// A first read must return before anything else is asked, since it shows sizes and times.
fn is_unsized(part: &Partition) -> bool {
    part.reads_under_way > 0 && !part.gauge.has_evidence()
}

/// An offset below which every record is stamped before `time`, if one is known.
fn floor_for(part: &Partition, time: i64) -> Option<i64> {
    Some(part.sweep()?.floor.filter(|floor| floor.time <= time)?.offset)
}

/// The partition that lags most is read first. Likely ones keep a lead, but no more than that, so
/// the cost of a key that is somewhere else still follows its age.
fn lag(part: &Partition) -> isize {
    let depth = part.depth as isize;
    if part.is_likely { (depth - LEAD_BYTES as isize) / 4 * 3 } else { depth }
}

fn width(range: &Range<i64>) -> i64 {
    range.end.saturating_sub(range.start).max(0)
}
