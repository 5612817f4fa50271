//! The matches of keys whose turn has not come. Nothing here takes a step for every key and
//! partition.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::lane::least_time_of_first;
use super::merge::Limits;
use super::shelf::{Entry, Shelf};
use super::superseded::LaterVersions;
use super::turns::Turns;
use crate::engine::Slot;
use crate::engine::job::Unsure;
use crate::record::Record;

/// How many turns a threshold may look at for nothing.
const FREE_STEPS: usize = 256;

/// Looking at a turn again is a cache miss, which this many matches pay for.
const MATCHES_PER_STEP: usize = 16;

/// Turns are brought into the cache this many at a time, for records of up to this many lines.
const WARM_TURNS: usize = 32;
const WARM_LINES: usize = 6;

pub(super) struct Later {
    limits: Limits,
    /// The turns that this pass collects for. Those past it get another.
    pub(super) open: Range<usize>,
    shelf: Shelf,
    /// By turn and slot, each in scan order.
    unsure: BTreeMap<(usize, Slot), Vec<Unsure>>,
    unsure_count: usize,
    pub(super) versions: LaterVersions,
    /// Whether matches have come that a backward scan puts before those that came earlier.
    has_newer: bool,
    /// How many turns would accept a match from a slot: its scope's count, plus its own.
    seekers_by_scope: Vec<isize>,
    seekers_by_slot: Vec<isize>,
    /// By scope.
    cursors: Vec<Option<Cursor>>,
    /// In matches, what thresholds may spend on looking at turns again.
    credit: usize,
}

/// How far a scope's turns are known to have all their matches in hand. Thresholds only rise, so
/// what was found on the way stays sound.
#[derive(Clone, Copy)]
struct Cursor {
    turn: usize,
    left: u64,
    least_time: i64,
}

impl Later {
    pub(super) fn new(turns: &Turns, limits: Limits) -> Self {
        Self {
            limits,
            open: 0..0,
            shelf: Shelf::new(turns.count, limits.per_lane),
            unsure: BTreeMap::new(),
            unsure_count: 0,
            versions: LaterVersions::new(turns.selection.len()),
            has_newer: false,
            seekers_by_scope: vec![0; turns.scopes],
            seekers_by_slot: vec![0; turns.selection.len()],
            cursors: vec![None; turns.scopes],
            credit: 0,
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.shelf.bytes + self.unsure_count * Unsure::MEMORY_SIZE + self.versions.memory_size()
    }

    /// Opens every turn from this one on. None may be open.
    pub(super) fn open_from(&mut self, first: usize, turns: &Turns) {
        self.shelf = Shelf::new(turns.count, self.limits.per_lane);
        self.open = first..turns.count;
        self.has_newer = false;
        self.versions.restart();
        self.recount(turns);
    }

    /// Opens the turn that was taken out last again, with no matches.
    pub(super) fn reopen_previous(&mut self, turns: &Turns) {
        // Its entries are still in the pages.
        self.shelf.compact(|turn| self.open.contains(&turn));
        self.open.start -= 1;
        self.recount(turns);
    }

    /// Readies a backward scan's turns for what has been added to the logs. What is sought in each
    /// partition is no longer counted from here on.
    pub(super) fn expect_newer(&mut self) {
        self.has_newer = true;
    }

    /// Takes out the first open turn, and gives each partition's matches to `take` in scan order.
    pub(super) fn pop_first(
        &mut self,
        turns: &Turns,
        mut take: impl FnMut(Slot, &[Entry<'_>], Vec<Unsure>),
    ) {
        let Some(turn) = self.open.next() else { return };
        if turn % WARM_TURNS == 0 {
            self.shelf.warm_to_read(self.open.clone().take(WARM_TURNS), WARM_LINES);
        }
        let mut entries = by_lane(&self.shelf, turn);
        if self.has_newer {
            entries.sort_by_key(|entry| (entry.slot, Reverse(entry.record.offset)));
            for (_, unsure) in self.unsure.range_mut((turn, 0)..(turn + 1, 0)) {
                unsure.sort_by_key(|unsure| Reverse(unsure.offset));
            }
        }
        for lane in entries.chunk_by(|a, b| a.slot == b.slot) {
            let Entry { slot, rank, .. } = lane[lane.len() - 1];
            // One that is full has been counted out already.
            self.seekers_by_slot[slot] += isize::from(rank == self.limits.per_lane);
            let unsure = self.unsure.remove(&(turn, slot)).unwrap_or_default();
            self.unsure_count -= unsure.len();
            take(slot, lane, unsure);
        }
        while let Some(first) = self.unsure.first_entry().filter(|it| it.key().0 == turn) {
            let ((_, slot), unsure) = first.remove_entry();
            self.unsure_count -= unsure.len();
            take(slot, &[], unsure);
        }
        self.shelf.remove(turn);
        self.count_seeker(turn, -1, turns);
        self.credit += 1;
    }

    /// Puts off the last turns until the rest weigh at most `room`, or only `least_turns` are open.
    pub(super) fn shed(&mut self, room: usize, least_turns: usize, turns: &Turns) {
        let mut is_compact = false;
        while self.memory_size() > room && (self.open.len() > least_turns || !is_compact) {
            // Each round copies all that stays, so it has to free a good part.
            let live = self.memory_size() - (self.shelf.bytes - self.shelf.live_bytes);
            if std::mem::replace(&mut is_compact, true) || live > room / 8 * 7 {
                // As many as now have a match will fit when all do. But most may never have one.
                let (all, found) =
                    (self.open.len(), self.open.clone().filter(|&it| self.shelf.has(it)).count());
                let excess = (all - found + found / 16).clamp(all.div_ceil(8), all.div_ceil(2));
                self.open.end -= excess.min(all.saturating_sub(least_turns));
            }
            self.shelf.compact(|turn| self.open.contains(&turn));
            let put_off = self.unsure.split_off(&(self.open.end, 0));
            self.unsure_count -= put_off.values().map(Vec::len).sum::<usize>();
            self.versions.put_off(self.open.end);
        }
        self.recount(turns);
    }

    /// Readies the cache for matches of these turns.
    pub(super) fn warm(&self, turns: impl Iterator<Item = usize>) {
        self.shelf.warm_to_push(turns);
    }

    #[inline]
    pub(super) fn push(&mut self, turn: usize, slot: Slot, record: &Record, turns: &Turns) {
        let Some(rank) =
            self.next_rank(turn, slot, record.offset()).filter(|_| turns.seeks(turn, slot))
        else {
            return;
        };
        self.shelf.push(turn, slot, rank, &record.view());
        self.seekers_by_slot[slot] -= isize::from(rank == self.limits.per_lane);
        self.credit += 1;
    }

    pub(super) fn push_unsure(&mut self, turn: usize, slot: Slot, unsure: Unsure, turns: &Turns) {
        if self.next_rank(turn, slot, unsure.offset).is_some() && turns.seeks(turn, slot) {
            self.unsure.entry((turn, slot)).or_default().push(unsure);
            self.unsure_count += 1;
        }
    }

    pub(super) fn wants(&self, slot: Slot, turns: &Turns) -> bool {
        self.limits.per_lane > 0
            && !self.open.is_empty()
            && (self.has_newer
                || self.seekers_by_scope[turns.scope_of(slot)] + self.seekers_by_slot[slot] > 0)
    }

    pub(super) fn wants_turn(&self, turn: usize, slot: Slot) -> bool {
        self.next_rank(turn, slot, i64::MAX).is_some()
    }

    /// The least timestamp among the next `left` matches of a scope, once they are all in hand.
    pub(super) fn threshold(&mut self, scope: usize, left: u64, turns: &Turns) -> Option<i64> {
        let Range { start, end } = self.open;
        let first = start + (scope + turns.scopes - start % turns.scopes) % turns.scopes;
        self.credit += FREE_STEPS * MATCHES_PER_STEP;
        let mut cursor = match self.cursors[scope] {
            Some(cursor) if cursor.turn > first + self.credit / MATCHES_PER_STEP => cursor,
            known => {
                let steps = known.map_or(0, |cursor| cursor.turn.saturating_sub(first));
                self.credit -= steps * MATCHES_PER_STEP;
                Cursor { turn: first, left, least_time: i64::MAX }
            }
        };
        for step in 1.. {
            if cursor.turn >= end {
                break;
            } else if step % WARM_TURNS == 0 {
                let next = (cursor.turn..end).step_by(turns.scopes).take(WARM_TURNS);
                self.shelf.warm_to_read(next, WARM_LINES);
            }
            let count = cursor.left.min(self.limits.per_turn);
            let Some(time) = self.least_time_of_first(count, cursor.turn) else { break };
            let (turn, left) = (cursor.turn + turns.scopes, cursor.left - count);
            cursor = Cursor { turn, left, least_time: cursor.least_time.min(time) };
        }
        self.cursors[scope] = Some(cursor);
        (cursor.turn >= end).then_some(cursor.least_time)
    }

    fn least_time_of_first(&self, count: u64, turn: usize) -> Option<i64> {
        let is_in_reach = (1..=self.shelf.live_bytes as u64).contains(&count);
        let entries = if is_in_reach { by_lane(&self.shelf, turn) } else { Vec::new() };
        let lanes = entries.chunk_by(|a, b| a.slot == b.slot);
        least_time_of_first(count, lanes.map(|lane| lane.iter().map(|it| it.record.timestamp)))
    }

    /// The rank that a further match at this offset would have, unless the turn has no use for it.
    /// Each round of newer matches counts from 1 again.
    #[inline]
    fn next_rank(&self, turn: usize, slot: Slot, offset: i64) -> Option<u64> {
        if !self.open.contains(&turn) || (self.shelf.is_known_full(turn, slot) && !self.has_newer) {
            return None;
        }
        let is_limited = self.limits.per_lane < u64::MAX;
        let last = self.shelf.entries(turn).take_while(|_| is_limited).find(|it| it.slot == slot);
        let last = last.filter(|last| !self.has_newer || offset < last.record.offset);
        Some(last.map_or(1, |last| last.rank + 1)).filter(|&rank| rank <= self.limits.per_lane)
    }

    /// Counts the seekers from nothing.
    fn recount(&mut self, turns: &Turns) {
        self.cursors.fill(None);
        self.seekers_by_scope.fill(0);
        self.seekers_by_slot.fill(0);
        self.open.clone().for_each(|turn| self.count_seeker(turn, 1, turns));
        for Entry { turn, slot, rank, .. } in self.shelf.iter() {
            let is_sought = self.open.contains(&turn);
            self.seekers_by_slot[slot] -= isize::from(is_sought && rank == self.limits.per_lane);
        }
    }

    fn count_seeker(&mut self, turn: usize, change: isize, turns: &Turns) {
        match turns.is_everywhere() {
            true => self.seekers_by_scope[turn % turns.scopes] += change,
            false => turns.homes(turn).for_each(|slot| self.seekers_by_slot[slot] += change),
        }
    }
}

/// A turn's entries by slot, and then in scan order.
fn by_lane(shelf: &Shelf, turn: usize) -> Vec<Entry<'_>> {
    let mut entries: Vec<_> = shelf.entries(turn).collect();
    entries.reverse();
    entries.sort_by_key(|entry| entry.slot);
    entries
}
