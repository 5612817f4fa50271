//! Merging the partitions' matches by timestamp, and applying the query's limits.
//!
//! This is a k-way merge whose inputs are still being read. A [`WinnerTree`] has one [`MergeKey`]
//! for each partition: that of its next match or, if none is waiting, an upper bound on its unread
//! matches. A match is delivered only when its key is at the top, which proves that no partition
//! can still supply a match that goes first. If a bound is at the top, the merge is blocked on that
//! partition. So the order and timing of reads affect what an answer costs, and never what it is.
//!
//! A *section* is a part of the answer that comes from one such merge. Only a query for several
//! record keys, or with a limit per key over several topics, has more than one.
//!
//! An *unsure* record is one that a filter could not judge. It raises a *doubt*, a warning that the
//! answer may lack it, only if the merge gets as far as the place where it would have been
//! delivered.
//!
//! A *slot* is a partition's index within the scan. A *pass* is one traversal of all partitions'
//! ranges.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::merge_input::{MergeInput, MergeRun, least_time_of_first};
use super::merge_key::MergeKey;
use super::winner_tree::WinnerTree;
use super::{BestMatchTimes, Delivery, Pass, RemainingMatches, SinkDemand, SinkReport, SinkState};
use crate::engine::exchange::Slot;
use crate::engine::job::UnsureRecord;
use crate::query::{Direction, Query};

/// How many matches the caller may take before reads are planned again.
const TOP_UP_MATCHES: usize = 2048;
/// Planning looks at every partition, so with many partitions it is done less often.
const TOP_UP_MATCHES_PER_PARTITION: usize = 16;

/// The caller's own order for items.
pub(super) type Compare<T> = Arc<dyn Fn(&T, &T) -> Ordering + Send + Sync>;

/// Merges one section at a time.
pub(super) struct PartitionMerge<T> {
    direction: Direction,
    /// The caller's own order, which replaces the order by timestamp.
    ranking: Option<Compare<T>>,
    pub(super) limits: MergeLimits,
    /// Whether the query follows the logs.
    follows: bool,
    /// Whether the scan is past its initial ranges. Matches are then delivered as they arrive.
    is_live: bool,
    /// Indexed by slot.
    inputs: Vec<MergeInput<T>>,
    /// A cache of the greatest bound on any partition's unread matches. The outer `None` means that
    /// it must be computed again, and the inner that all partitions are finished.
    greatest_bound: Option<Option<MergeKey>>,

    /// The partitions that take part in this section.
    members: Vec<Range<Slot>>,
    /// The inputs that have received anything in this section.
    used: Vec<Slot>,
    /// Bounds only fall, so a stale bound in the tree is safe. It is updated when it reaches the
    /// top.
    tree: WinnerTree,
    /// A bound that stands for all members that are not in the tree, so that starting a section
    /// does not take a step for each partition.
    others_bound: Option<MergeKey>,
    /// How many matches have been taken in this section.
    taken: u64,
    /// `None` until a match has been taken in this section.
    position: Option<MergePosition>,
}

/// How far a section's merge has got.
#[derive(Clone, Copy)]
struct MergePosition {
    /// The least key of any match that has been taken.
    least_key: MergeKey,
    /// The partition of the most recent such match.
    last_slot: Slot,
}

/// A query's limits, as numbers of matches. `u64::MAX` means no limit.
#[derive(Clone, Copy)]
pub(super) struct MergeLimits {
    /// What remains of the overall limit.
    left: u64,
    pub(super) per_section: u64,
    /// The most that one partition can contribute to one section.
    pub(super) per_input: u64,
    /// The most that one partition can contribute to all sections together. It is set only if
    /// `per_input` cannot enforce that limit.
    per_partition: Option<u64>,
}

impl<T: MergeRun> PartitionMerge<T> {
    /// The merge has no members until a section [begins](Self::begin_section).
    pub(super) fn new(
        query: &Query,
        ranking: Option<Compare<T>>,
        slots: usize,
        sections: usize,
    ) -> Self {
        Self {
            direction: query.direction,
            ranking,
            limits: MergeLimits::new(query, sections),
            follows: query.follow,
            is_live: false,
            inputs: (0..slots).map(|_| MergeInput::new()).collect(),
            greatest_bound: None,
            members: Vec::new(),
            used: Vec::new(),
            tree: WinnerTree::new(slots),
            others_bound: None,
            taken: 0,
            position: None,
        }
    }

    /// Ends the current section, and starts one that merges these partitions.
    pub(super) fn begin_section(&mut self, members: impl IntoIterator<Item = Range<Slot>>) {
        while let Some(slot) = self.used.pop() {
            if self.reached_unsure(slot).is_some() {
                self.inputs[slot].reach_unsure();
            }
            self.inputs[slot].end_section();
        }
        self.taken = 0;
        self.position = None;
        self.members.clear();
        self.members.extend(members);
        self.rebuild_tree();
    }

    /// Ends the section, and passes each partition's waiting matches and unsure records to `take`.
    /// The section must not have delivered anything.
    pub(super) fn abandon_section(
        &mut self,
        mut take: impl FnMut(Slot, Vec<T>, Vec<UnsureRecord>),
    ) {
        for &slot in &self.used {
            let (matches, unsure) = self.inputs[slot].drain();
            take(slot, matches, unsure);
        }
        self.begin_section([]);
    }

    /// Drops a partition's waiting matches so that it can start again at a later offset, and
    /// returns true. Returns false, and changes nothing, if the caller has received some of its
    /// matches or if no more are wanted from it.
    pub(super) fn restart(&mut self, slot: Slot) -> bool {
        let may_restart = self.inputs[slot].delivered == 0 && self.wants(slot, None);
        if may_restart {
            self.inputs[slot].end_section();
            self.used.retain(|&used| used != slot);
            self.rebuild_tree();
        }
        may_restart
    }

    /// Forgets all bounds on unread matches, since a new pass reads other offsets.
    pub(super) fn begin_pass(&mut self, pass: Pass) {
        self.is_live = pass == Pass::Live;
        for input in &mut self.inputs {
            input.remaining = RemainingMatches::Unknown;
        }
        self.greatest_bound = None;
        self.rebuild_tree();
    }

    pub(super) fn add_partition(&mut self) {
        self.inputs.push(MergeInput::new());
        self.tree.grow(self.inputs.len());
        self.members.clear();
        self.members.push(0..self.inputs.len());
    }

    pub(super) fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) {
        if std::mem::replace(&mut self.inputs[slot].remaining, remaining) != remaining {
            self.greatest_bound = None;
        }
    }

    /// Takes a partition's next matches and unsure records, both in scan order.
    pub(super) fn accept(
        &mut self,
        slot: Slot,
        runs: impl Iterator<Item = T>,
        unsure: impl Iterator<Item = UnsureRecord>,
    ) {
        if !self.is_member(slot) {
            return;
        }
        let direction = self.direction;
        let per_input = self.limits.per_input;
        let mut unsure = unsure.peekable();
        let input = &mut self.inputs[slot];
        let was_used = input.is_used();
        for mut run in runs {
            let kept = (run.len() as u64).min(per_input - input.accepted) as usize;
            let dropped = (kept < run.len()).then(|| run.offset(kept));
            let is_ahead =
                |it: &UnsureRecord, index| direction.is_ahead(it.offset, run.offset(index));
            let mut before = 0;
            while let Some(record) = unsure.next_if(|it| is_ahead(it, kept.min(run.len() - 1))) {
                while !is_ahead(&record, before) {
                    before += 1;
                }
                input.push_unsure(record, before, direction);
            }
            let Some(offset) = dropped else {
                input.push(run);
                continue;
            };
            input.drop_match(offset);
            if kept > 0 {
                run.truncate(kept);
                input.push(run);
            }
            break;
        }
        for record in unsure {
            input.push_unsure(record, 0, direction);
        }
        if input.is_used() && !was_used {
            self.used.push(slot);
        }
        self.update_key(slot);
    }

    /// What comes next. [`SinkState::End`] means the end of the section.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> SinkState {
        if self.has_next() { SinkState::Item } else { self.refresh_tree() }
    }

    /// A cheap test for whether [`take`](Self::take) would return a match. With a separate limit
    /// per partition it is always false, since the match at the top may be dropped.
    #[inline]
    pub(super) fn has_item(&self) -> bool {
        self.has_next() && self.limits.per_partition.is_none()
    }

    /// Removes the next match, if it is known. Just before that, `deliver` is given the run that
    /// starts with the match.
    #[inline(always)]
    pub(super) fn take<R>(&mut self, deliver: impl FnOnce(&mut T) -> R) -> Option<R> {
        while self.peek() == SinkState::Item {
            let slot = if self.ranking.is_none() { self.next_slot() } else { self.best_ranked() }?;
            self.taken += 1;
            let input = &mut self.inputs[slot];
            let run = &mut input.waiting.front_mut()?.run;
            if Some(input.delivered) == self.limits.per_partition {
                let offset = run.offset(0);
                input.drop_match(offset);
                self.remove_first(slot);
                continue;
            }
            if input.removed == 0 {
                let offset = run.offset(0);
                input.lowest_first = Some(input.lowest_first.map_or(offset, |it| it.min(offset)));
            }
            let delivered = deliver(run);
            input.delivered += 1;
            self.limits.left -= 1;
            self.remove_first(slot);
            return Some(delivered);
        }
        None
    }

    /// Whether the overall limit has been met.
    pub(super) fn is_limit_met(&self) -> bool {
        self.limits.left == 0
    }

    /// How many matches have been taken in this section.
    pub(super) fn taken(&self) -> u64 {
        self.taken
    }

    /// Whether this section has received no match.
    pub(super) fn has_no_match(&self) -> bool {
        self.used.iter().all(|&slot| self.inputs[slot].accepted == 0)
    }

    /// How many more matches may have to be merged, in all sections together.
    pub(super) fn left(&self) -> u64 {
        // Matches that a partition's limit drops do not count toward the overall limit.
        if self.limits.per_partition.is_some() { u64::MAX } else { self.limits.left }
    }

    /// Returns how many more matches this section can deliver, and the least timestamp among those
    /// matches. Returns `None` until that many are waiting.
    pub(super) fn threshold(&self) -> Option<(u64, i64)> {
        if self.members.is_empty() {
            return Some((0, i64::MAX));
        }
        let count = self.left().min(self.limits.per_section - self.taken);
        let inputs = self.used.iter().map(|&slot| &self.inputs[slot]);
        let inputs = inputs.map(|input| ((input.accepted - input.removed) as usize, input.times()));
        Some((count, least_time_of_first(count, inputs)?))
    }

    /// Whether the merge puts the latest timestamp first, so that a threshold can rule matches out.
    pub(super) fn is_by_latest_time(&self) -> bool {
        self.direction == Direction::Backward && self.ranking.is_none()
    }

    /// The waiting match that would be delivered first, and its input. It is `None` unless the
    /// merge puts the latest timestamp first.
    pub(super) fn best(&self) -> Option<(&T, &MergeInput<T>)> {
        if !self.is_by_latest_time() {
            return None;
        }
        let inputs = self.used.iter().map(|&slot| &self.inputs[slot]);
        let firsts = inputs.filter_map(|input| Some((input.waiting.front()?, input)));
        firsts.max_by_key(|(first, _)| first.time).map(|(first, input)| (&first.run, input))
    }

    pub(super) fn report(&self, slot: Slot) -> SinkReport {
        let input = &self.inputs[slot];
        let reached = self.reached_unsure(slot);
        let first_undelivered = input.first_undelivered(reached.is_some());
        let reached = reached.map(|it| (it.offset, it.reason.clone()));
        SinkReport {
            is_satisfied: input.delivered >= self.limits.per_input,
            unjudged: input.unjudged.clone().or(reached),
            oldest_latest: input.lowest_first,
            ..SinkReport::of(first_undelivered.map_or(Delivery::All, Delivery::Below))
        }
    }

    /// Whether the partition already has a doubt about a record that a filter could not judge.
    pub(super) fn has_unjudged(&self, slot: Slot) -> bool {
        self.inputs[slot].unjudged.is_some()
    }

    pub(super) fn items_per_top_up(&self) -> usize {
        TOP_UP_MATCHES.max(TOP_UP_MATCHES_PER_PARTITION * self.inputs.len())
    }

    /// Whether the top of the tree is a match that may be delivered.
    #[inline]
    fn has_next(&self) -> bool {
        let is_first = |key: MergeKey| key.is_match() && Some(key) > self.others_bound;
        self.tree.top().is_some_and(is_first) && !self.is_full()
    }

    /// Whether the overall limit or this section's limit has been met.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.limits.left == 0 || self.taken == self.limits.per_section
    }

    /// Updates stale bounds at the top of the tree, until the top is a match or a current bound.
    fn refresh_tree(&mut self) -> SinkState {
        while !self.is_full() {
            let top = self.tree.top();
            if self.others_bound > top {
                self.others_bound = None;
                for slot in self.members.clone().into_iter().flatten() {
                    self.update_key(slot);
                }
                continue;
            }
            let Some(top) = top else { return self.state_when_empty() };
            let slot = top.slot(self.direction);
            if top.is_match() {
                return SinkState::Item;
            }
            if self.merge_key(slot) == Some(top) {
                return SinkState::Blocked(slot);
            }
            self.update_key(slot);
        }
        SinkState::End
    }

    /// What comes next once the tree is empty.
    fn state_when_empty(&self) -> SinkState {
        let mut open = self.inputs.iter().filter(|input| input.accepted < self.limits.per_input);
        match (self.follows, self.is_live) {
            (true, false) if open.next().is_some() => SinkState::Pass(Pass::Live),
            (true, true) if open.any(|input| input.remaining != RemainingMatches::Finished) => {
                SinkState::Waiting
            }
            _ => SinkState::End,
        }
    }

    /// The partition whose match is at the top of the tree. The merge's position moves to it.
    #[inline]
    fn next_slot(&mut self) -> Option<Slot> {
        let top = self.tree.top()?;
        let slot = top.slot(self.direction);
        let least_key = self.position.map_or(top, |position| position.least_key.min(top));
        self.position = Some(MergePosition { least_key, last_slot: slot });
        Some(slot)
    }

    /// The partition whose match is first in the caller's own order.
    ///
    /// With such an order each input has at most one match, and no timestamp bounds an unread one.
    /// So a bound would outrank every match. Since a match is at the top, the tree holds only
    /// matches.
    fn best_ranked(&self) -> Option<Slot> {
        let compare = self.ranking.as_ref()?;
        let first_of = |&slot: &Slot| {
            let first = self.inputs[slot].waiting.front()?;
            Some((&first.run, MergeKey::of_match(self.direction, first.time, slot)))
        };
        let (_, key) = self.used.iter().filter_map(first_of).max_by(|(a, a_key), (b, b_key)| {
            let order =
                if self.direction == Direction::Backward { compare(a, b) } else { compare(b, a) };
            order.then(a_key.cmp(b_key))
        })?;
        Some(key.slot(self.direction))
    }

    #[inline(always)]
    fn remove_first(&mut self, slot: Slot) {
        match self.inputs[slot].remove_first() {
            Some(time) => self.tree.set(slot, Some(MergeKey::of_match(self.direction, time, slot))),
            None => self.update_key(slot),
        }
    }

    /// Rebuilds the tree from the inputs that are in use, with one bound for all the others.
    fn rebuild_tree(&mut self) {
        self.tree.clear();
        for index in 0..self.used.len() {
            self.update_key(self.used[index]);
        }
        let bounds =
            self.inputs.iter().enumerate().filter_map(|(slot, input)| {
                MergeKey::of_bound(self.direction, input.remaining, slot)
            });
        self.others_bound = *self.greatest_bound.get_or_insert_with(|| bounds.max());
    }

    fn update_key(&mut self, slot: Slot) {
        self.tree.set(slot, self.merge_key(slot));
    }

    /// An input's current key, or `None` if the merge need not wait for that partition.
    fn merge_key(&self, slot: Slot) -> Option<MergeKey> {
        let input = &self.inputs[slot];
        match input.waiting.front() {
            Some(first) => Some(MergeKey::of_match(self.direction, first.time, slot)),
            None if self.is_live || !self.is_open(slot) => None,
            None => MergeKey::of_bound(self.direction, input.remaining, slot),
        }
    }

    fn is_member(&self, slot: Slot) -> bool {
        self.members.iter().any(|members| members.contains(&slot))
    }

    /// Whether this section can accept another match from the partition.
    fn is_open(&self, slot: Slot) -> bool {
        self.inputs[slot].accepted < self.limits.per_input && self.is_member(slot)
    }

    /// The input's next unsure record, if this section would have delivered it had it matched.
    /// Other unsure records were only read ahead, and must not affect the answer.
    fn reached_unsure(&self, slot: Slot) -> Option<&UnsureRecord> {
        let input = &self.inputs[slot];
        let has_room = input.removed < self.limits.per_input
            && Some(input.delivered) != self.limits.per_partition;
        if !has_room {
            return None;
        }
        let unsure = input.next_unsure()?;
        // Whether the record would have gone before a match that has been taken. It cannot have
        // if the last match came from its own partition, since it is queued behind that match.
        let outranks = |MergePosition { least_key, last_slot }| {
            last_slot != slot && MergeKey::of_match(self.direction, unsure.time, slot) > least_key
        };
        // In the caller's own order, any record might have beaten the match that was taken.
        let is_ranked = self.ranking.is_some() && self.taken > 0;
        (!self.is_full() || is_ranked || self.position.is_some_and(outranks)).then_some(unsure)
    }
}

impl<T: MergeRun> SinkDemand for PartitionMerge<T> {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        let input = &self.inputs[slot];
        // Further matches would queue behind a match whose timestamp is already below the
        // threshold, and so cannot enter the answer.
        let is_outranked = !input.waiting.is_empty() && Some(input.least_time) < threshold;
        self.is_open(slot) && !self.is_full() && !is_outranked
    }

    fn waiting_memory(&self, slot: Slot) -> usize {
        self.inputs[slot].memory_size
    }

    fn best_match_times(&self) -> Option<BestMatchTimes> {
        self.best().map(|(run, input)| BestMatchTimes {
            time: run.time(0),
            least_time: Some(input.least_time),
        })
    }

    fn partition_limit(&self) -> Option<u64> {
        Some(self.limits.per_input).filter(|&limit| limit < u64::MAX)
    }
}

impl MergeLimits {
    fn new(query: &Query, sections: usize) -> Self {
        // The limit per partition applies after the limits per key, and to all keys together.
        let is_counted_separately = sections > 1 || query.limit_per_key.is_some();
        let per_partition = if is_counted_separately { query.limit_per_partition } else { None };
        // Each of these bounds what one input can usefully hold.
        let caps = [
            query.limit_per_key_in_partition,
            query.limit_per_key,
            query.ranking.as_ref().map(|_| 1),
            if query.limit_per_key.is_none() { query.limit_per_partition } else { None },
            if per_partition.is_none() { query.limit } else { None },
        ];
        Self {
            left: query.limit.unwrap_or(u64::MAX),
            per_section: query.limit_per_key.unwrap_or(u64::MAX),
            per_input: caps.into_iter().flatten().min().unwrap_or(u64::MAX),
            per_partition,
        }
    }
}
