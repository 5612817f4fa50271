//! The matches of keys whose turn has not come.
//!
//! There may be millions, so each costs two allocations, and nothing here takes a step for every
//! key and partition.

use std::iter;
use std::ops::Range;

use super::lane::least_time_of_first;
use super::merge::Limits;
use super::turns::Turns;
use crate::engine::Slot;
use crate::engine::sift::Unsure;
use crate::record::{RecordRef, Shelf};

/// What an allocator adds to two allocations.
const ALLOCATION_BYTES: usize = 32;

/// How many turns a threshold may look at for nothing, beyond one for each match taken in.
const FREE_STEPS: usize = 256;

pub(super) struct Later {
    limits: Limits,
    /// The turns that this pass collects for. Those past it get another.
    pub(super) open: Range<usize>,
    /// By turn.
    held: Vec<Option<Box<Held>>>,
    is_closed: Vec<bool>,
    pub(super) weight: usize,
    /// How many turns would accept a match from a slot: its scope's count, plus its own.
    seekers_by_scope: Vec<isize>,
    seekers_by_slot: Vec<isize>,
    /// By scope.
    cursors: Vec<Option<Cursor>>,
    /// How many turns thresholds may look at again.
    credit: usize,
}

/// One partition's matches for one turn, and a link to another's.
pub(super) struct Held {
    pub(super) slot: Slot,
    /// In scan order, as are the unsure.
    pub(super) records: Shelf,
    pub(super) unsure: Option<Box<[Unsure]>>,
    next: Option<Box<Held>>,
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
            held: iter::repeat_with(|| None).take(turns.count).collect(),
            is_closed: vec![false; turns.count],
            weight: 0,
            seekers_by_scope: vec![0; turns.scopes],
            seekers_by_slot: vec![0; turns.selection.len()],
            cursors: vec![None; turns.scopes],
            credit: 0,
        }
    }

    /// Opens every turn from this one on. None may be open.
    pub(super) fn open_from(&mut self, first: usize, turns: &Turns) {
        self.open = first..turns.count;
        self.cursors.fill(None);
        for turn in self.open.clone() {
            self.is_closed[turn] = false;
            self.count_seeker(turn, 1, turns);
        }
    }

    /// Closes the turns that have a match, so that the others alone are sought.
    pub(super) fn close_found(&mut self, turns: &Turns) {
        self.cursors.fill(None);
        for turn in self.open.clone() {
            if self.lanes(turn).any(|held| held.records.len() > 0) {
                self.close(turn, turns);
            }
        }
    }

    /// Takes out the first open turn. Gives its number, whether it was closed, and its matches.
    pub(super) fn pop_first(
        &mut self,
        turns: &Turns,
    ) -> Option<(usize, bool, impl Iterator<Item = Box<Held>> + use<>)> {
        let turn = self.open.next()?;
        self.credit += 1;
        Some((turn, self.is_closed[turn], self.remove(turn, turns)))
    }

    /// Puts off the last turns until the rest weigh at most this.
    pub(super) fn shed(&mut self, weight: usize, turns: &Turns) {
        while self.weight > weight
            && let Some(turn) = self.open.next_back()
        {
            self.remove(turn, turns).for_each(drop);
        }
    }

    #[inline]
    pub(super) fn push(&mut self, turn: usize, slot: Slot, record: &RecordRef<'_>, turns: &Turns) {
        let per_lane = self.limits.per_lane;
        let Some(held) = self.inlet(turn, slot, turns) else { return };
        let before = held.weight();
        held.records.push(record);
        let (added, is_full) = (held.weight() - before, held.records.len() as u64 == per_lane);
        self.seekers_by_slot[slot] -= isize::from(is_full);
        self.weight += added;
        self.credit += 1;
    }

    pub(super) fn push_unsure(&mut self, turn: usize, slot: Slot, unsure: Unsure, turns: &Turns) {
        let Some(held) = self.inlet(turn, slot, turns) else { return };
        let mut all = held.unsure.take().map_or_else(Vec::new, Vec::from);
        all.push(unsure);
        held.unsure = Some(all.into());
        self.weight += Unsure::WEIGHT;
    }

    pub(super) fn wants(&self, slot: Slot, turns: &Turns) -> bool {
        self.limits.per_lane > 0
            && !self.open.is_empty()
            && self.seekers_by_scope[turns.scope_of(slot)] + self.seekers_by_slot[slot] > 0
    }

    pub(super) fn wants_turn(&self, turn: usize, slot: Slot) -> bool {
        let is_full =
            |held: &Held| held.slot == slot && held.records.len() as u64 == self.limits.per_lane;
        self.open.contains(&turn) && !self.is_closed[turn] && !self.lanes(turn).any(is_full)
    }

    /// The least timestamp among the next `left` matches of a scope, once they are all in hand.
    pub(super) fn threshold(&mut self, scope: usize, left: u64, turns: &Turns) -> Option<i64> {
        let Range { start, end } = self.open;
        let first = start + (scope + turns.scopes - start % turns.scopes) % turns.scopes;
        self.credit += FREE_STEPS;
        let mut cursor = match self.cursors[scope] {
            Some(cursor) if cursor.turn > first + self.credit => cursor,
            known => {
                self.credit -= known.map_or(0, |cursor| cursor.turn.saturating_sub(first));
                Cursor { turn: first, left, least_time: i64::MAX }
            }
        };
        while cursor.turn < end {
            let count = match self.is_closed[cursor.turn] {
                true => 0,
                false => cursor.left.min(self.limits.per_turn),
            };
            let lanes = self.lanes(cursor.turn).map(|it| it.records.iter().map(|it| it.timestamp));
            let Some(time) = least_time_of_first(count, lanes) else { break };
            let (turn, left) = (cursor.turn + turns.scopes, cursor.left - count);
            cursor = Cursor { turn, left, least_time: cursor.least_time.min(time) };
        }
        self.cursors[scope] = Some(cursor);
        (cursor.turn >= end).then_some(cursor.least_time)
    }

    /// Where this partition's matches for a turn go, unless it has no use for more.
    #[inline]
    fn inlet(&mut self, turn: usize, slot: Slot, turns: &Turns) -> Option<&mut Held> {
        let is_sought = || turns.is_everywhere() || turns.homes(turn).any(|home| home == slot);
        if !self.open.contains(&turn) || self.is_closed[turn] || !is_sought() {
            return None;
        }
        let mut link = &mut self.held[turn];
        while link.as_ref().is_some_and(|held| held.slot != slot) {
            link = &mut link.as_mut()?.next;
        }
        let held = link.get_or_insert_with(|| {
            let held = Held { slot, records: Shelf::default(), unsure: None, next: None };
            self.weight += held.weight();
            Box::new(held)
        });
        ((held.records.len() as u64) < self.limits.per_lane).then_some(held)
    }

    fn lanes(&self, turn: usize) -> impl Iterator<Item = &Held> + Clone {
        iter::successors(self.held[turn].as_deref(), |held| held.next.as_deref())
    }

    fn remove(&mut self, turn: usize, turns: &Turns) -> impl Iterator<Item = Box<Held>> + use<> {
        self.close(turn, turns);
        self.weight -= self.lanes(turn).map(Held::weight).sum::<usize>();
        let mut next = self.held[turn].take();
        iter::from_fn(move || {
            let mut held = next.take()?;
            next = held.next.take();
            Some(held)
        })
    }

    fn close(&mut self, turn: usize, turns: &Turns) {
        if std::mem::replace(&mut self.is_closed[turn], true) {
            return;
        }
        self.count_seeker(turn, -1, turns);
        // Those that are full have been counted out already.
        let mut lane = self.held[turn].as_deref();
        while let Some(Held { slot, records, next, .. }) = lane {
            self.seekers_by_slot[*slot] +=
                isize::from(records.len() as u64 == self.limits.per_lane);
            lane = next.as_deref();
        }
    }

    fn count_seeker(&mut self, turn: usize, change: isize, turns: &Turns) {
        match turns.is_everywhere() {
            true => self.seekers_by_scope[turn % turns.scopes] += change,
            false => turns.homes(turn).for_each(|slot| self.seekers_by_slot[slot] += change),
        }
    }
}

impl Held {
    fn weight(&self) -> usize {
        let unsure = self.unsure.as_ref().map_or(0, |unsure| unsure.len() * Unsure::WEIGHT);
        size_of::<Self>() + ALLOCATION_BYTES + self.records.capacity() + unsure
    }
}

impl Drop for Held {
    /// A key can be in more partitions than the stack has room for calls.
    fn drop(&mut self) {
        while let Some(mut next) = self.next.take() {
            self.next = next.next.take();
        }
    }
}
