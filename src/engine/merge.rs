//! Putting matches in order, and applying limits.
//!
//! A record leaves only with proof that no partition can still put one before it. So how and when
//! partitions are read decides what an answer costs, and never what it is.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::exchange::Slot;
use super::group::{Group, Lane};
use super::head::Head;
use super::keys::Keys;
use crate::query::{Direction, Query, Ranking};
use crate::record::Record;

/// What is known of a partition's matches that have not reached the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    Unknown,
    /// They are all stamped before this time.
    Before(i64),
    /// There are none.
    Finished,
}

/// What stands next in the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Record,
    /// This partition may yet have a record that comes first.
    Blocked(Slot),
    /// The key in turn has no record in the ranges read, and what is newer has not been searched.
    Absent,
    /// The key in turn was put off to save memory, and needs another pass.
    Deferred,
    /// Everything in the ranges has been given.
    Drained,
    /// The overall limit has been met.
    Full,
}

pub(super) struct Merge {
    direction: Direction,
    ranking: Option<Ranking>,
    memory: usize,
    limits: Limits,
    /// By key, then by scope.
    groups: Vec<Group>,
    /// How many groups a key has: one for each topic, or one for all.
    scopes: usize,
    /// The groups from `turn` up to `horizon` accept matches in this pass.
    turn: usize,
    horizon: usize,
    /// The weight of the groups after the one in turn.
    pub(super) later_weight: usize,
    sources: Vec<Source>,
    /// For the group in turn, each partition's next record or the best that it could be.
    heads: BinaryHeap<Head>,
    heads_are_stale: bool,
    /// Whether an empty group must wait for a search of what has been added.
    pub(super) rechecks: bool,
    /// Past the first bounds, records leave as they come.
    is_live: bool,
}

struct Limits {
    left: u64,
    per_group: u64,
    per_lane: u64,
    /// Only where `per_lane` cannot stand for it.
    per_partition: Option<u64>,
}

struct Source {
    scope: usize,
    outlook: Outlook,
    /// How many groups of this pass would accept a match from it.
    open_lanes: usize,
    given: u64,
}

impl Merge {
    /// Takes each slot's scope, and the slots of each group.
    pub(super) fn new(
        query: &Query,
        scope_of: &[usize],
        scopes: usize,
        groups: Vec<Arc<[Slot]>>,
    ) -> Self {
        let source = |&scope| Source { scope, outlook: Outlook::Unknown, open_lanes: 0, given: 0 };
        let mut merge = Self {
            direction: query.direction,
            ranking: query.ranking.clone(),
            memory: query.memory,
            limits: Limits::new(query, groups.len()),
            groups: groups.into_iter().map(Group::new).collect(),
            scopes,
            turn: 0,
            horizon: 0,
            later_weight: 0,
            sources: scope_of.iter().map(source).collect(),
            heads: BinaryHeap::new(),
            heads_are_stale: true,
            rechecks: false,
            is_live: false,
        };
        merge.begin_pass();
        merge
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Next {
        loop {
            if self.limits.left == 0 {
                return Next::Full;
            }
            if self.turn == self.horizon {
                return if self.turn < self.groups.len() { Next::Deferred } else { Next::Drained };
            }
            if self.heads_are_stale {
                self.find_heads();
            }
            let group = &self.groups[self.turn];
            match self.heads.peek() {
                _ if group.taken == self.limits.per_group => {}
                Some(head) if head.lane().is_some() => return Next::Record,
                Some(head) => return Next::Blocked(head.slot(self.direction)),
                None if group.taken == 0 && self.rechecks => return Next::Absent,
                None if self.has_one_group() => return Next::Drained,
                None => {}
            }
            self.discard(self.turn);
            self.turn += 1;
            self.later_weight -= self.groups.get(self.turn).map_or(0, Group::weight);
            self.heads_are_stale = true;
        }
    }

    /// Takes the record that [`peek`](Self::peek) announced, unless its partition has given enough.
    #[inline]
    pub(super) fn take(&mut self) -> Option<Record> {
        let group = &mut self.groups[self.turn];
        let mut head = self.heads.peek_mut()?;
        let index = head.lane()?;
        let lane = &mut group.lanes[index];
        let (slot, record) = (lane.slot, lane.pop()?);
        group.taken += 1;
        if let Some(next) = lane.waiting.front() {
            *head = Head::new(self.direction, next.time(), slot, Some(index));
            drop(head);
        } else {
            PeekMut::pop(head);
            self.heads.extend(self.head(slot));
        }
        self.heads_are_stale |= self.ranking.is_some();

        let given = &mut self.sources[slot].given;
        if Some(*given) == self.limits.per_partition {
            return None;
        }
        *given += 1;
        self.limits.left -= 1;
        Some(record)
    }

    /// Whether a record is next, as far as can be told without work.
    pub(super) fn has_record(&self) -> bool {
        !self.heads_are_stale
            && self.limits.left > 0
            && self.heads.peek().is_some_and(|head| head.lane().is_some())
            && self.groups[self.turn].taken < self.limits.per_group
            && self.limits.per_partition.is_none()
    }

    /// Takes in a partition's next matches, in scan order.
    pub(super) fn accept(&mut self, slot: Slot, matches: Vec<Record>, keys: &Keys) {
        if matches.is_empty() {
            return;
        }
        self.heads_are_stale = true;
        if self.has_one_group() {
            return self.feed(0, slot, matches.into_iter());
        }
        for record in &matches {
            let group = keys.number(record.key()) * self.scopes + self.sources[slot].scope;
            // Thousands of keys may wait to the end, and must not pin a block each.
            self.feed(group, slot, std::iter::once_with(|| record.detached()));
        }
        while self.later_weight > self.memory {
            let horizon = self.turn.midpoint(self.horizon).max(self.turn + 1);
            for group in horizon..self.horizon {
                self.later_weight -= self.groups[group].weight();
                self.discard(group);
            }
            self.horizon = horizon;
        }
    }

    pub(super) fn set_outlook(&mut self, slot: Slot, outlook: Outlook) {
        self.heads_are_stale |=
            std::mem::replace(&mut self.sources[slot].outlook, outlook) != outlook;
    }

    /// Opens every group that has not had its turn.
    pub(super) fn begin_pass(&mut self) {
        self.horizon = self.groups.len();
        for group in &mut self.groups[self.turn..] {
            group.is_sealed = self.limits.per_lane == 0;
            let slots = group.slots.iter().filter(|_| !group.is_sealed);
            slots.for_each(|&slot| self.sources[slot].open_lanes += 1);
        }
        self.heads_are_stale = true;
    }

    /// Leaves open only the groups that have nothing, for a search of what has been added.
    pub(super) fn begin_recheck(&mut self) {
        self.rechecks = false;
        for group in self.turn..self.horizon {
            if !self.groups[group].lanes.is_empty() {
                self.seal(group);
            }
        }
    }

    pub(super) fn go_live(&mut self) {
        (self.is_live, self.heads_are_stale) = (true, true);
    }

    /// Adds a partition to a scan that follows, which has one group.
    pub(super) fn add_source(&mut self) {
        self.sources.push(Source { scope: 0, outlook: Outlook::Unknown, open_lanes: 1, given: 0 });
        self.groups[0].slots = (0..self.sources.len()).collect();
    }

    fn feed(&mut self, group: usize, slot: Slot, matches: impl Iterator<Item = Record>) {
        let per_lane = self.limits.per_lane;
        let Some(lane) = self.groups[group].inlet(slot).filter(|lane| lane.accepted < per_lane)
        else {
            return;
        };
        let (weight, room) = (lane.weight, usize::try_from(per_lane - lane.accepted));
        matches.take(room.unwrap_or(usize::MAX)).for_each(|record| lane.push(record));
        if group > self.turn {
            self.later_weight += lane.weight - weight;
        }
        self.sources[slot].open_lanes -= usize::from(lane.accepted == per_lane);
    }

    fn discard(&mut self, group: usize) {
        self.seal(group);
        self.groups[group].lanes = Vec::new();
    }

    fn seal(&mut self, group: usize) {
        let group = &mut self.groups[group];
        for &slot in group.slots.iter() {
            self.sources[slot].open_lanes -= usize::from(self.limits.is_open(group, slot));
        }
        group.is_sealed = true;
    }

    fn find_heads(&mut self) {
        let group = &self.groups[self.turn];
        let mut heads = std::mem::take(&mut self.heads).into_vec();
        heads.clear();
        heads.extend(group.slots.iter().filter_map(|&slot| self.head(slot)));
        if let Some(Ranking(compare)) = &self.ranking {
            let record = |head: &Head| group.lanes[head.lane()?].waiting.front();
            let first = heads.iter().copied().max_by(|a, b| match (record(a), record(b)) {
                (Some(x), Some(y)) if self.direction == Direction::Backward => {
                    compare(x, y).then(a.cmp(b))
                }
                (Some(x), Some(y)) => compare(y, x).then(a.cmp(b)),
                (x, y) => x.is_none().cmp(&y.is_none()),
            });
            heads = first.into_iter().collect();
        }
        (self.heads, self.heads_are_stale) = (heads.into(), false);
    }

    fn head(&self, slot: Slot) -> Option<Head> {
        let group = &self.groups[self.turn];
        let lane = group.lane_index(slot);
        if let Some(record) = lane.and_then(|lane| group.lanes[lane].waiting.front()) {
            return Some(Head::new(self.direction, record.time(), slot, lane));
        }
        let time = match (self.sources[slot].outlook, self.direction) {
            _ if self.is_live || !self.limits.is_open(group, slot) => return None,
            (Outlook::Finished, _) => return None,
            (Outlook::Before(time), _) => time - 1,
            (Outlook::Unknown, Direction::Backward) => i64::MAX,
            (Outlook::Unknown, Direction::Forward) => i64::MIN,
        };
        Some(Head::new(self.direction, time, slot, None))
    }
}

/// What the planner asks of the merge.
impl Merge {
    /// For each slot, the time below which nothing can enter the answer any more.
    pub(super) fn thresholds(&self) -> Vec<Option<i64>> {
        let by_scope: Vec<_> = (0..self.scopes).map(|scope| self.threshold(scope)).collect();
        self.sources.iter().map(|source| by_scope[source.scope]).collect()
    }

    /// Whether a further match from this partition could enter the answer.
    pub(super) fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        let is_outranked =
            |lane: &Lane| !lane.waiting.is_empty() && Some(lane.least_time) < threshold;
        self.sources[slot].open_lanes > 0
            && self.limits.left > 0
            && !(self.has_one_group() && self.groups[0].lane(slot).is_some_and(is_outranked))
    }

    /// The weight of this partition's matches that are next in turn.
    pub(super) fn waiting_weight(&self, slot: Slot) -> usize {
        self.groups.get(self.turn).and_then(|group| group.lane(slot)).map_or(0, |lane| lane.weight)
    }

    /// Going backward, the best record in hand for the group in turn, and its lane.
    pub(super) fn leader(&self) -> Option<(&Record, &Lane)> {
        let lanes = self.groups.get(self.turn).filter(|_| self.is_by_latest_time())?.lanes.iter();
        lanes
            .filter_map(|lane| Some((lane.waiting.front()?, lane)))
            .max_by_key(|best| best.0.time())
    }

    /// The group whose records are next.
    pub(super) fn turn(&self) -> usize {
        self.turn
    }

    pub(super) fn has_one_group(&self) -> bool {
        self.groups.len() == 1
    }

    /// How many records one partition can give to a group, if there is a limit.
    pub(super) fn lane_limit(&self) -> Option<u64> {
        Some(self.limits.per_lane).filter(|&limit| limit < u64::MAX)
    }

    fn threshold(&self, scope: usize) -> Option<i64> {
        let Limits { left, per_group, per_partition, .. } = self.limits;
        // Records that a partition's limit drops bring the overall one no nearer.
        let mut left = if per_partition.is_some() { u64::MAX } else { left };
        let mut least = self.is_by_latest_time().then_some(i64::MAX)?;
        let first = self.turn + (scope + self.scopes - self.turn % self.scopes) % self.scopes;
        for group in self.groups[..self.horizon].iter().skip(first).step_by(self.scopes) {
            if !group.is_sealed {
                let count = left.min(per_group - group.taken);
                least = least.min(group.least_time_of_next(count)?);
                left -= count;
            }
        }
        Some(least)
    }

    fn is_by_latest_time(&self) -> bool {
        self.direction == Direction::Backward && self.ranking.is_none()
    }
}

impl Limits {
    fn new(query: &Query, groups: usize) -> Self {
        // A partition's limit counts what the keys' limits let through, and of all keys together.
        let is_apart = groups > 1 || query.limit_per_key.is_some();
        let per_partition = query.limit_per_partition.filter(|_| is_apart);
        let caps = [
            query.limit_per_key_in_partition,
            query.limit_per_key,
            query.ranking.as_ref().map(|_| 1),
            query.limit_per_partition.filter(|_| query.limit_per_key.is_none()),
            query.limit.filter(|_| per_partition.is_none()),
        ];
        Self {
            left: query.limit.unwrap_or(u64::MAX),
            per_group: query.limit_per_key.unwrap_or(u64::MAX),
            per_lane: caps.into_iter().flatten().min().unwrap_or(u64::MAX),
            per_partition,
        }
    }

    fn is_open(&self, group: &Group, slot: Slot) -> bool {
        !group.is_sealed && group.lane(slot).is_none_or(|lane| lane.accepted < self.per_lane)
    }
}
