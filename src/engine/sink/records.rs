//! Records in order: one merge, or one for each key.
//!
//! Once the scan has met a gap, a key's latest record may have moved past the end of the range. The
//! turns that have given nothing are then held: their matches wait in `later`, and what has been added
//! to the logs joins them there before any is merged.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::copier::{Copier, Matches};
use super::lane::Match;
use super::later::Later;
use super::merge::Merge;
use super::turns::Turns;
use super::{
    Collector, Delivery, Demand, ItemSink, JobOutput, Leader, Matcher, Next, Pass,
    RemainingMatches, Sink, SinkReport,
};
use crate::engine::job::Unsure;
use crate::engine::{MakeSink, Selection, Slot};
use crate::error::Result;
use crate::query::{Direction, Query, QueryRole};
use crate::record::Record;

pub(crate) fn records() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(Records::new(query, selection, false))))
}

/// With the records of transaction markers, as a broker's time look-up counts them.
pub(crate) fn records_and_markers() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(Records::new(query, selection, true))))
}

struct Records {
    query: Query,
    matcher: Arc<Matcher>,
    with_markers: bool,
    turns: Turns,
    /// The turn that `merge` holds, or `None` while the turns are held or this pass has no more.
    turn: Option<usize>,
    merge: Merge<Record>,
    later: Later,
    /// By slot, the records whose key does not decode, which every turn has to be told of.
    nameless: BTreeMap<Slot, Unsure>,
    /// The weight at which `later` puts turns off.
    room: usize,
    pass: Pass,
    /// Whether some partition has more for another pass.
    expects_more: bool,
    /// Whether the open turns wait for that.
    is_held: bool,
    /// Whether this turn has more matches than can be held.
    is_too_large: bool,
    has_matches: bool,
    /// Whether every turn had all that the limits ask for. `None` until one has ended.
    has_met_limits: Option<bool>,
    /// Whether one offset in each partition can tell what the caller has been given.
    is_scattered: bool,
}

impl Records {
    fn new(query: &Query, selection: &Selection, with_markers: bool) -> Self {
        let turns = Turns::new(query, selection);
        let ranking = query.ranking.as_ref().map(|ranking| ranking.0.clone());
        let merge = Merge::new(query, ranking, selection.len(), turns.count);
        let mut records = Self {
            query: query.clone(),
            matcher: Arc::new(Matcher::new(query)),
            with_markers,
            later: Later::new(&turns, merge.limits),
            nameless: BTreeMap::new(),
            // The rest is for the reads, and for the keys themselves.
            room: query.memory / 16 * 9,
            is_scattered: query.direction == Direction::Forward && query.has_limit(),
            turns,
            turn: None,
            merge,
            pass: Pass::Fixed,
            expects_more: false,
            is_held: false,
            is_too_large: false,
            has_matches: false,
            has_met_limits: None,
        };
        records.open_from(0);
        records
    }

    fn open_from(&mut self, first: usize) {
        self.later.open_from(first, &self.turns);
        self.next_turn();
        self.narrow_sieve();
    }

    fn next_turn(&mut self) {
        self.is_too_large = false;
        if self.needs_hold() && !self.later.open.is_empty() {
            (self.turn, self.is_held) = (None, true);
            self.merge.begin_turn([]);
        } else {
            self.start_turn();
        }
    }

    /// Whether a match could turn out not to be its key's latest. Under an upper bound, a partition
    /// may also have to be read further than the merge needs.
    fn needs_hold(&self) -> bool {
        (self.expects_more && self.query.seeks_latest())
            || (self.pass == Pass::Fixed && self.query.is_as_of_bound())
    }

    /// Puts the turn that has begun back among the open ones. It must have given nothing.
    fn hold(&mut self) {
        let Some(turn) = self.turn.take() else { return };
        let Self { later, turns, .. } = self;
        later.reopen_previous(turns);
        self.merge.abandon_turn(|slot, records, unsure| {
            for unsure in unsure.into_iter().filter(|it| it.key_number != Unsure::ANY_KEY) {
                later.push_unsure(turn, slot, unsure, turns);
            }
            for record in records {
                later.push(turn, slot, &record, turns);
            }
        });
        self.is_held = true;
    }

    /// Whether a turn that has given all its matches should have those of another pass too. They
    /// come out of order going backward, so a key that has been found goes without.
    fn wants_more(&self) -> bool {
        self.expects_more
            && !self.merge.is_full()
            && (self.query.keys.is_none() || self.merge.is_barren())
    }

    /// It may be called again for the same turn.
    fn end_turn(&mut self, turn: usize) {
        self.later.versions.end_turn(turn);
        let is_hit = self.query.limit_per_key_in_partition.is_some() && self.merge.taken() > 0;
        *self.has_met_limits.get_or_insert(true) &= self.merge.is_full() || is_hit;
    }

    fn start_turn(&mut self) {
        self.is_held = false;
        self.turn = self.later.open.clone().next();
        self.merge.begin_turn(self.turn.into_iter().flat_map(|turn| self.turns.members(turn)));
        // A summary names only one record of a partition.
        self.nameless.retain(|&slot, _| !self.merge.has_unjudged(slot));
        let mut nameless: Vec<_> = self.nameless.iter().map(|(&at, it)| (at, it.clone())).collect();
        self.later.pop_first(&self.turns, |slot, entries, mut unsure| {
            if let Ok(at) = nameless.binary_search_by_key(&slot, |it| it.0) {
                let (_, any) = nameless.remove(at);
                let ahead = unsure
                    .partition_point(|it| self.query.direction.is_ahead(it.offset, any.offset));
                unsure.insert(ahead, any);
            }
            let (topic, partition) = self.turns.selection.name(slot);
            let records = entries.iter().map(|it| Record::copy_of(topic, partition, &it.record));
            self.merge.accept(slot, records, unsure.into_iter());
        });
        for (slot, any) in nameless {
            self.merge.accept(slot, iter::empty(), iter::once(any));
        }
    }

    /// Spares the jobs copying the matches of keys that have been put off.
    fn narrow_sieve(&mut self) {
        if self.turns.count > 1 {
            let turns = self.turn.unwrap_or(self.later.open.start)..self.later.open.end;
            self.matcher = Arc::new(self.matcher.for_keys(self.turns.keys(turns)));
        }
    }

    fn sort_by_turn(&mut self, slot: Slot, matches: Matches, unsure: Vec<Unsure>) {
        let Self { turns, later, .. } = self;
        let (mut own, mut own_unsure, mut unsure) = (vec![], vec![], unsure.into_iter().peekable());
        later.warm(matches.key_numbers.iter().map(|&number| turns.of(number, slot)));
        let mut records = matches.with_key_numbers();
        loop {
            let next = records.next();
            let is_ahead = |it: &Unsure| {
                next.is_none_or(|(record, _)| {
                    self.query.direction.is_ahead(it.offset, record.offset())
                })
            };
            while let Some(unsure) = unsure.next_if(is_ahead) {
                if unsure.key_number == Unsure::ANY_KEY {
                    let known = self.nameless.entry(slot).or_insert_with(|| unsure.clone());
                    known.absorb(unsure.clone(), self.query.direction);
                    own_unsure.push(unsure);
                    continue;
                }
                match turns.of(unsure.key_number, slot) {
                    turn if Some(turn) == self.turn => own_unsure.push(unsure),
                    turn => later.push_unsure(turn, slot, unsure, turns),
                }
            }
            let Some((record, key_number)) = next else { break };
            match turns.of(key_number, slot) {
                turn if Some(turn) == self.turn => own.push(record),
                turn => later.push(turn, slot, record, turns),
            }
        }
        // These few must not pin a block each.
        self.merge.accept(slot, own.into_iter().map(Record::detached), own_unsure.into_iter());
        if self.later.memory_size() > self.room {
            self.make_room();
        }
    }

    fn make_room(&mut self) {
        let held_turns = usize::from(self.is_held);
        if self.later.open.len() > held_turns || !self.is_held {
            self.later.shed(self.room, held_turns, &self.turns);
            self.narrow_sieve();
        }
        // A long history of one key has to be given as it comes.
        let is_history = self.merge.limits.per_lane > 1 && self.pass == Pass::Fixed;
        if self.is_held && is_history && self.later.memory_size() > self.room {
            self.start_turn();
            self.is_too_large = true;
        }
    }

    fn note_versions(&mut self, slot: Slot, matches: &Matches, gaps: &[Range<i64>]) {
        let open = self.turn.unwrap_or(self.later.open.start)..self.later.open.end;
        let turns = &self.turns;
        let in_turn = |(key_number, offset)| {
            let turn = turns.of(key_number, slot);
            (open.contains(&turn) && turns.seeks(turn, slot)).then_some((turn, offset))
        };
        let found = matches.with_key_numbers().map(|(record, number)| (number, record.offset()));
        let later = matches.later_versions.iter().copied();
        // What was added since the scan began cannot have held a version that it lacks.
        let gaps = if self.pass == Pass::Fixed { gaps } else { &[] };
        self.later.versions.accept(
            slot,
            found.filter_map(in_turn),
            later.filter_map(in_turn),
            gaps,
        );
    }

    fn threshold(&mut self, scope: usize) -> Option<i64> {
        let is_in_turn = self.turn.is_some_and(|turn| turn % self.turns.scopes == scope);
        let (count, time) = if is_in_turn { self.merge.threshold()? } else { (0, i64::MAX) };
        Some(time.min(self.later.threshold(scope, self.merge.left() - count, &self.turns)?))
    }
}

impl Sink for Records {
    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        (self.matcher.clone(), Box::new(Copier::new(self.turns.count > 1, self.with_markers)))
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut output: JobOutput) -> Result<()> {
        let mut matches: Matches = output.take().unwrap_or_default();
        self.has_matches |= !matches.records.is_empty();
        self.is_scattered |= self.pass == Pass::Added && !matches.records.is_empty();
        if self.query.direction == Direction::Backward {
            matches.records.reverse();
            matches.key_numbers.reverse();
            output.unsure.reverse();
        }
        if self.query.is_as_of_bound() {
            self.note_versions(slot, &matches, &output.gaps);
        }
        if self.turns.count == 1 && !self.is_held {
            self.merge.accept(slot, matches.records.into_iter(), output.unsure.into_iter());
        } else {
            self.sort_by_turn(slot, matches, output.unsure);
        }
        Ok(())
    }

    fn expect_more(&mut self) {
        self.expects_more = true;
        let has_begun = self.merge.taken() > 0 || self.merge.is_full() || self.is_too_large;
        if !self.is_held && !has_begun && self.needs_hold() {
            self.hold();
        }
    }

    fn skip_deleted(&mut self, slot: Slot) -> bool {
        match self.turns.count {
            _ if self.query.role == QueryRole::IfStillThere => true,
            1 => self.merge.restart(slot),
            _ => !self.has_matches,
        }
    }

    fn is_merge(&self) -> bool {
        true
    }

    fn has_met_limits(&self) -> bool {
        self.has_met_limits == Some(true)
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        self.merge.set_remaining(slot, remaining);
        Ok(())
    }

    fn peek(&mut self) -> Next {
        while let Some(turn) = self.turn {
            match self.merge.peek() {
                Next::End if self.wants_more() && self.turns.count == 1 => {
                    return Next::Pass(Pass::Added);
                }
                Next::End if self.wants_more() => self.hold(),
                Next::End => {
                    self.end_turn(turn);
                    if self.turns.count == 1 || self.merge.is_spent() {
                        return Next::End;
                    }
                    self.next_turn();
                }
                next => return next,
            }
        }
        if self.is_held {
            return Next::Pass(Pass::Added);
        }
        let is_put_off = self.later.open.end < self.turns.count;
        if is_put_off { Next::Pass(Pass::Fixed) } else { Next::End }
    }

    #[inline]
    fn has_item(&self) -> bool {
        self.merge.has_item()
    }

    fn begin(&mut self, pass: Pass) -> Result<()> {
        self.pass = pass;
        self.merge.begin_pass(pass);
        let has_more = std::mem::take(&mut self.expects_more);
        match pass {
            Pass::Fixed => self.open_from(self.later.open.end),
            Pass::Added if self.is_held && !has_more => self.start_turn(),
            Pass::Added if self.is_held && self.query.direction == Direction::Backward => {
                self.later.expect_newer();
            }
            Pass::Added | Pass::Live => {}
        }
        Ok(())
    }

    fn add_partition(&mut self) {
        self.merge.add_partition();
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let mut report = self.merge.report(slot);
        report.superseded = self.later.versions.superseded(slot);
        if self.turns.count > 1 {
            report.is_satisfied = false;
            let has_ended =
                self.turn.is_none() && !self.is_held && self.later.open.end == self.turns.count;
            let is_whole = has_ended || self.query.direction == Direction::Backward;
            report.delivered =
                if is_whole && !self.is_scattered { Delivery::Fixed } else { Delivery::Scattered };
        }
        report
    }

    fn items_per_top_up(&self) -> usize {
        self.merge.items_per_top_up()
    }

    fn thresholds(&mut self) -> Vec<Option<i64>> {
        if !self.merge.is_by_latest_time() || self.pass == Pass::Added {
            return Vec::new();
        }
        let by_scope: Vec<_> = (0..self.turns.scopes).map(|scope| self.threshold(scope)).collect();
        let of_slot = |slot| {
            by_scope[self.turns.scope_of(slot)].filter(|_| !self.later.versions.is_unresolved(slot))
        };
        (0..self.turns.selection.len()).map(of_slot).collect()
    }

    fn best(&self) -> Option<&Record> {
        self.query.keys.is_some().then(|| self.merge.best()).flatten().map(|(record, _)| record)
    }

    #[cfg(any(test, fuzzing))]
    fn later_memory(&self) -> usize {
        self.later.memory_size()
    }
}

impl ItemSink<Record> for Records {
    #[inline]
    fn take(&mut self) -> Option<Record> {
        if self.turns.count == 1 {
            return self.merge.take();
        }
        while self.peek() == Next::Item {
            if let Some(record) = self.merge.take() {
                // With the next key's turn begun, the caller does not take this for a pause.
                self.peek();
                return Some(record);
            }
        }
        None
    }
}

impl Demand for Records {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        self.merge.wants(slot, threshold)
            || (!self.merge.is_spent() && self.later.wants(slot, &self.turns))
    }

    fn wants_key(&self, slot: Slot, key_number: usize) -> bool {
        match self.turns.of(key_number, slot) {
            // What is skipped counts as delivered, and a single turn can be resumed.
            _ if self.turns.count == 1 => true,
            turn if self.turn == Some(turn) => self.merge.wants(slot, None),
            turn => self.later.wants_turn(turn, slot),
        }
    }

    fn waiting_memory(&self, slot: Slot) -> usize {
        self.merge.waiting_memory(slot)
    }

    fn leader(&self) -> Option<Leader> {
        let leader = self.merge.leader()?;
        Some(Leader { least_time: leader.least_time.filter(|_| self.turns.count == 1), ..leader })
    }

    fn partition_limit(&self) -> Option<u64> {
        self.merge.partition_limit()
    }
}

impl Match for Record {
    #[inline]
    fn offset(&self) -> i64 {
        self.offset()
    }

    #[inline]
    fn time(&self) -> i64 {
        self.raw_timestamp()
    }

    #[inline]
    fn memory_size(&self) -> usize {
        self.memory()
    }
}
