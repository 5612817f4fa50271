//! Putting matches in order, and applying limits.
//!
//! A match leaves only with proof that no partition can still put one before it. So how and when
//! partitions are read decides what an answer costs, and never what it is.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::sync::Arc;

use super::head::Head;
use super::lane::{Lane, Match, least_time_of_first};
use super::{Delivery, Demand, Leader, Next, Pass, RemainingMatches, SinkReport};
use crate::engine::Slot;
use crate::engine::job::Unsure;
use crate::query::{Direction, Query};

/// Planning looks at every partition, so with many it is done less often.
const TOP_UP_MATCHES: usize = 2048;
const TOP_UP_MATCHES_PER_PARTITION: usize = 16;

pub(super) type Compare<T> = Arc<dyn Fn(&T, &T) -> Ordering + Send + Sync>;

/// One merge at a time, called a turn. Only a look-up of several keys has more than one.
pub(super) struct Merge<T> {
    direction: Direction,
    ranking: Option<Compare<T>>,
    pub(super) limits: Limits,
    follows: bool,
    /// Past the first bounds, matches leave as they come.
    is_live: bool,
    /// By slot.
    lanes: Vec<Lane<T>>,
    /// No head of an outlook is greater. It is worked out again when `None`.
    best_outlook: Option<Option<Head>>,

    /// The partitions that may still add to this turn.
    members: Vec<Range<Slot>>,
    /// The lanes that have had something in this turn.
    used: Vec<Slot>,
    /// One for each lane that is queued. Outlooks only narrow, so one is brought up to date only
    /// when it comes to the top.
    heads: BinaryHeap<Head>,
    /// Stands for the members that are not queued, so that a turn need not cost a step for each.
    others: Option<Head>,
    taken: u64,
    /// The least that has been taken, and the slot of the last.
    least_taken: Option<(Head, Slot)>,
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    left: u64,
    pub(super) per_turn: u64,
    pub(super) per_lane: u64,
    /// Only where `per_lane` cannot stand for it.
    per_partition: Option<u64>,
}

impl<T: Match> Merge<T> {
    /// It has no members until a turn [begins](Self::begin_turn).
    pub(super) fn new(
        query: &Query,
        ranking: Option<Compare<T>>,
        slots: usize,
        turns: usize,
    ) -> Self {
        Self {
            direction: query.direction,
            ranking,
            limits: Limits::new(query, turns),
            follows: query.follow,
            is_live: false,
            lanes: (0..slots).map(|_| Lane::new()).collect(),
            best_outlook: None,
            members: Vec::new(),
            used: Vec::new(),
            heads: BinaryHeap::new(),
            others: None,
            taken: 0,
            least_taken: None,
        }
    }

    /// Ends the turn that was, and starts one among these partitions.
    pub(super) fn begin_turn(&mut self, members: impl IntoIterator<Item = Range<Slot>>) {
        while let Some(slot) = self.used.pop() {
            if self.reached_unsure(slot).is_some() {
                self.lanes[slot].reach_unsure();
            }
            self.lanes[slot].end_turn();
        }
        (self.taken, self.least_taken) = (0, None);
        self.members.clear();
        self.members.extend(members);
        self.requeue();
    }

    /// Ends a turn that has given nothing, and hands each partition's matches back.
    pub(super) fn abandon_turn(&mut self, mut take: impl FnMut(Slot, Vec<T>, Vec<Unsure>)) {
        for &slot in &self.used {
            let (matches, unsure) = self.lanes[slot].drain();
            take(slot, matches, unsure);
        }
        self.begin_turn([]);
    }

    /// Drops a partition's matches so that it can start later, unless the caller has had some or
    /// they are all that is wanted of it.
    pub(super) fn restart(&mut self, slot: Slot) -> bool {
        let may_restart = self.lanes[slot].given == 0 && self.wants(slot, None);
        if may_restart {
            self.lanes[slot].end_turn();
            self.used.retain(|&used| used != slot);
            self.requeue();
        }
        may_restart
    }

    /// A new pass can make an outlook wider again.
    pub(super) fn begin_pass(&mut self, pass: Pass) {
        self.is_live = pass == Pass::Live;
        self.lanes.iter_mut().for_each(|lane| lane.remaining = RemainingMatches::Unknown);
        self.best_outlook = None;
        self.requeue();
    }

    pub(super) fn add_partition(&mut self) {
        self.lanes.push(Lane::new());
        self.members.clear();
        self.members.push(0..self.lanes.len());
    }

    pub(super) fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) {
        if std::mem::replace(&mut self.lanes[slot].remaining, remaining) != remaining {
            self.best_outlook = None;
        }
    }

    /// Takes in a partition's next matches, in scan order, and the unsure records among them.
    pub(super) fn accept(
        &mut self,
        slot: Slot,
        matches: impl Iterator<Item = T>,
        unsure: impl Iterator<Item = Unsure>,
    ) {
        if !self.is_member(slot) {
            return;
        }
        let (direction, per_lane, mut unsure) =
            (self.direction, self.limits.per_lane, unsure.peekable());
        let lane = &mut self.lanes[slot];
        let was_used = lane.is_used();
        for item in matches {
            while let Some(ahead) =
                unsure.next_if(|it| direction.is_ahead(it.offset, item.offset()))
            {
                lane.push_unsure(ahead, direction);
            }
            if lane.accepted == per_lane {
                lane.drop_match(item.offset());
                break;
            }
            lane.push(item);
        }
        unsure.for_each(|it| lane.push_unsure(it, direction));
        if lane.is_used() && !was_used {
            self.used.push(slot);
        }
        self.enqueue(slot);
    }

    /// [`Next::End`] is the end of the turn.
    #[inline]
    pub(super) fn peek(&mut self) -> Next {
        match self.has_next() {
            true => Next::Item,
            false => self.settle_heads(),
        }
    }

    /// Whether a match is next, as far as can be told without work.
    #[inline]
    pub(super) fn has_item(&self) -> bool {
        self.has_next() && self.limits.per_partition.is_none()
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<T> {
        while self.peek() == Next::Item {
            let (slot, item) = if self.ranking.is_none() { self.pop() } else { self.pop_ranked() }?;
            self.taken += 1;
            let lane = &mut self.lanes[slot];
            if Some(lane.given) == self.limits.per_partition {
                lane.drop_match(item.offset());
                continue;
            }
            lane.given += 1;
            self.limits.left -= 1;
            return Some(item);
        }
        None
    }

    /// Whether the overall limit has been met.
    pub(super) fn is_spent(&self) -> bool {
        self.limits.left == 0
    }

    /// How many matches have left in this turn.
    pub(super) fn taken(&self) -> u64 {
        self.taken
    }

    /// Whether this turn has had no match.
    pub(super) fn is_barren(&self) -> bool {
        self.used.iter().all(|&slot| self.lanes[slot].accepted == 0)
    }

    /// How many more matches the limits let through, in all turns together.
    pub(super) fn left(&self) -> u64 {
        // Those that a partition's limit drops bring the overall one no nearer.
        if self.limits.per_partition.is_some() { u64::MAX } else { self.limits.left }
    }

    /// How many more matches this turn can give, and the least timestamp among them, once that
    /// many are in hand.
    pub(super) fn threshold(&self) -> Option<(u64, i64)> {
        if self.members.is_empty() {
            return Some((0, i64::MAX));
        }
        let count = self.left().min(self.limits.per_turn - self.taken);
        let lanes = self.used.iter().map(|&slot| self.lanes[slot].waiting.iter().map(|it| it.time));
        Some((count, least_time_of_first(count, lanes)?))
    }

    /// Whether timestamps can rule matches out.
    pub(super) fn is_by_latest_time(&self) -> bool {
        self.direction == Direction::Backward && self.ranking.is_none()
    }

    /// Going backward, the best match in hand and its lane.
    pub(super) fn best(&self) -> Option<(&T, &Lane<T>)> {
        let lanes =
            self.used.iter().filter(|_| self.is_by_latest_time()).map(|&it| &self.lanes[it]);
        let firsts = lanes.filter_map(|lane| Some((lane.waiting.front()?, lane)));
        firsts.max_by_key(|(first, _)| first.time).map(|(first, lane)| (&first.item, lane))
    }

    pub(super) fn report(&self, slot: Slot) -> SinkReport {
        let (lane, reached) = (&self.lanes[slot], self.reached_unsure(slot));
        let first_undelivered = lane.first_undelivered(reached.is_some());
        let reached = reached.map(|it| (it.offset, it.reason.clone()));
        SinkReport {
            is_satisfied: lane.given >= self.limits.per_lane,
            unjudged: lane.unjudged.clone().or(reached),
            ..SinkReport::of(first_undelivered.map_or(Delivery::All, Delivery::Below))
        }
    }

    pub(super) fn has_unjudged(&self, slot: Slot) -> bool {
        self.lanes[slot].unjudged.is_some()
    }

    pub(super) fn items_per_top_up(&self) -> usize {
        TOP_UP_MATCHES.max(TOP_UP_MATCHES_PER_PARTITION * self.lanes.len())
    }

    #[inline]
    fn has_next(&self) -> bool {
        let is_first = |&head: &Head| head.is_match() && Some(head) > self.others;
        self.heads.peek().is_some_and(is_first) && !self.is_full()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.limits.left == 0 || self.taken == self.limits.per_turn
    }

    fn settle_heads(&mut self) -> Next {
        while !self.is_full() {
            let top = self.heads.peek().copied();
            if self.others > top {
                self.others = None;
                self.members.clone().into_iter().flatten().for_each(|slot| self.enqueue(slot));
                continue;
            }
            let Some(top) = top else { return self.after_the_last() };
            let slot = top.slot(self.direction);
            match self.head(slot) {
                _ if top.is_match() => return Next::Item,
                head if head == Some(top) => return Next::Blocked(slot),
                _ => {
                    self.heads.pop();
                    self.lanes[slot].is_queued = false;
                    self.enqueue(slot);
                }
            }
        }
        Next::End
    }

    fn after_the_last(&self) -> Next {
        let mut open = self.lanes.iter().filter(|lane| lane.accepted < self.limits.per_lane);
        match (self.follows, self.is_live) {
            (true, false) if open.next().is_some() => Next::Pass(Pass::Live),
            (true, true) if open.any(|lane| lane.remaining != RemainingMatches::Finished) => {
                Next::Waiting
            }
            _ => Next::End,
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<(Slot, T)> {
        let mut top = self.heads.peek_mut()?;
        let slot = top.slot(self.direction);
        self.least_taken = Some((self.least_taken.map_or(*top, |it| it.0.min(*top)), slot));
        let lane = &mut self.lanes[slot];
        let item = lane.pop()?;
        match lane.waiting.front() {
            Some(next) => *top = Head::of_match(self.direction, next.time, slot),
            None => {
                PeekMut::pop(top);
                lane.is_queued = false;
                self.enqueue(slot);
            }
        }
        Some((slot, item))
    }

    /// A lane then has one match at most, and with no floors a head that is no match is on top.
    fn pop_ranked(&mut self) -> Option<(Slot, T)> {
        let (compare, direction) = (self.ranking.as_ref()?, self.direction);
        let item = |head: &Head| &self.lanes[head.slot(direction)].waiting[0].item;
        let first = self.heads.iter().copied().max_by(|a, b| match direction {
            Direction::Backward => compare(item(a), item(b)).then(a.cmp(b)),
            Direction::Forward => compare(item(b), item(a)).then(a.cmp(b)),
        })?;
        self.heads.retain(|&head| head != first);
        let slot = first.slot(direction);
        self.lanes[slot].is_queued = false;
        Some((slot, self.lanes[slot].pop()?))
    }

    fn requeue(&mut self) {
        for head in self.heads.drain() {
            self.lanes[head.slot(self.direction)].is_queued = false;
        }
        (0..self.used.len()).for_each(|at| self.enqueue(self.used[at]));
        let (direction, lanes) = (self.direction, self.lanes.iter().enumerate());
        let outlooks =
            lanes.filter_map(|(slot, it)| Head::of_outlook(direction, it.remaining, slot));
        self.others = *self.best_outlook.get_or_insert_with(|| outlooks.max());
    }

    fn enqueue(&mut self, slot: Slot) {
        if !self.lanes[slot].is_queued
            && let Some(head) = self.head(slot)
        {
            self.lanes[slot].is_queued = true;
            self.heads.push(head);
        }
    }

    fn head(&self, slot: Slot) -> Option<Head> {
        let lane = &self.lanes[slot];
        match lane.waiting.front() {
            Some(first) => Some(Head::of_match(self.direction, first.time, slot)),
            None if self.is_live || !self.is_open(slot) => None,
            None => Head::of_outlook(self.direction, lane.remaining, slot),
        }
    }

    fn is_member(&self, slot: Slot) -> bool {
        self.members.iter().any(|members| members.contains(&slot))
    }

    fn is_open(&self, slot: Slot) -> bool {
        self.lanes[slot].accepted < self.limits.per_lane && self.is_member(slot)
    }

    /// The lane's next unsure records, if the turn would have taken one had it passed. Reading
    /// ahead finds others, which must make no difference.
    fn reached_unsure(&self, slot: Slot) -> Option<&Unsure> {
        let lane = &self.lanes[slot];
        let has_room = lane.accepted - (lane.waiting.len() as u64) < self.limits.per_lane
            && Some(lane.given) != self.limits.per_partition;
        let unsure = lane.next_unsure().filter(|_| has_room)?;
        let outranks = |(least, last): (Head, Slot)| {
            last != slot && Head::of_match(self.direction, unsure.time, slot) > least
        };
        let is_ranked = self.ranking.is_some() && self.taken > 0;
        (!self.is_full() || is_ranked || self.least_taken.is_some_and(outranks)).then_some(unsure)
    }
}

impl<T: Match> Demand for Merge<T> {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        let lane = &self.lanes[slot];
        let is_outranked = !lane.waiting.is_empty() && Some(lane.least_time) < threshold;
        self.is_open(slot) && !self.is_full() && !is_outranked
    }

    fn waiting_memory(&self, slot: Slot) -> usize {
        self.lanes[slot].memory_size
    }

    fn leader(&self) -> Option<Leader> {
        self.best()
            .map(|(item, lane)| Leader { time: item.time(), least_time: Some(lane.least_time) })
    }

    fn partition_limit(&self) -> Option<u64> {
        Some(self.limits.per_lane).filter(|&limit| limit < u64::MAX)
    }
}

impl Limits {
    fn new(query: &Query, turns: usize) -> Self {
        // A partition's limit counts what the keys' limits let through, and of all keys together.
        let is_apart = turns > 1 || query.limit_per_key.is_some();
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
            per_turn: query.limit_per_key.unwrap_or(u64::MAX),
            per_lane: caps.into_iter().flatten().min().unwrap_or(u64::MAX),
            per_partition,
        }
    }
}
