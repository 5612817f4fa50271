//! Records in order: one merge, or one for each key.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::lane::Match;
use super::later::Later;
use super::merge::Merge;
use super::turns::Turns;
use super::{
    Collector, Delivered, Demand, Found, Harvest, Leader, Next, Outlet, Outlook, Pass, Report,
    Sieve, Sifter, Sink,
};
use crate::batch::{Batch, DecodeError, Decoder};
use crate::engine::sift::Unsure;
use crate::engine::{MakeSink, Selection, Slot};
use crate::error::Result;
use crate::query::{Direction, Query};
use crate::record::{Packer, Record};

pub(crate) fn records() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(Records::new(query, selection, false))))
}

/// With the records of transaction markers, as a broker's time look-up counts them.
pub(crate) fn records_and_markers() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(Records::new(query, selection, true))))
}

struct Records {
    sieve: Arc<Sieve>,
    direction: Direction,
    with_markers: bool,
    is_look_up: bool,
    turns: Turns,
    /// The turn that `merge` holds, or `None` once this pass has no more.
    turn: Option<usize>,
    merge: Merge<Record>,
    later: Later,
    /// By slot, the records whose key does not decode, which every turn has to be told of.
    nameless: BTreeMap<Slot, Unsure>,
    /// The weight at which `later` puts turns off.
    room: usize,
    /// Whether what has been added is searched before a key is called absent.
    rechecks: bool,
    pass: Pass,
    /// Whether one offset in each partition can tell what the caller has been given.
    is_scattered: bool,
}

/// A job's records, by ascending offset.
struct Matches {
    records: Vec<Record>,
    /// Each one's key, where there are several turns.
    key_numbers: Vec<usize>,
}

struct Copier {
    packer: Option<Packer>,
    key_numbers: Option<Vec<usize>>,
    with_markers: bool,
}

impl Records {
    fn new(query: &Query, selection: &Selection, with_markers: bool) -> Self {
        let turns = Turns::new(query, selection);
        let ranking = query.ranking.as_ref().map(|ranking| ranking.0.clone());
        let merge = Merge::new(query, ranking, selection.len(), turns.count);
        let (is_look_up, has_room) = (query.keys.is_some(), merge.limits.per_lane > 0);
        let mut records = Self {
            sieve: Arc::new(Sieve::new(query)),
            direction: query.direction,
            with_markers,
            is_look_up,
            later: Later::new(&turns, merge.limits),
            nameless: BTreeMap::new(),
            // The rest is for the reads, and for the keys themselves.
            room: query.memory / 16 * 9,
            rechecks: is_look_up && has_room && query.until.is_none() && !query.follow,
            is_scattered: query.direction == Direction::Forward && query.has_limit(),
            turns,
            turn: None,
            merge,
            pass: Pass::Fixed,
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
        self.turn = self.later.open.clone().next();
        self.merge.begin_turn(self.turn.into_iter().flat_map(|turn| self.turns.members(turn)));
        // A summary names only one record of a partition.
        self.nameless.retain(|&slot, _| !self.merge.has_unjudged(slot));
        let mut nameless: Vec<_> = self.nameless.iter().map(|(&at, it)| (at, it.clone())).collect();
        let is_closed = self.later.pop_first(&self.turns, |slot, entries, mut unsure| {
            if let Ok(at) = nameless.binary_search_by_key(&slot, |it| it.0) {
                let (_, any) = nameless.remove(at);
                let ahead =
                    unsure.partition_point(|it| self.direction.is_ahead(it.offset, any.offset));
                unsure.insert(ahead, any);
            }
            let (topic, partition) = self.turns.selection.name(slot);
            let records = entries.iter().map(|it| Record::copy_of(topic, partition, &it.record));
            self.merge.accept(slot, records, unsure.into_iter());
        });
        for (slot, any) in nameless {
            self.merge.accept(slot, iter::empty(), iter::once(any));
        }
        if is_closed {
            self.merge.close();
        }
    }

    /// Spares the jobs copying the matches of keys that have been put off.
    fn narrow_sieve(&mut self) {
        if self.turns.count > 1 {
            let turns = self.turn.unwrap_or(self.later.open.start)..self.later.open.end;
            self.sieve = Arc::new(self.sieve.for_keys(self.turns.keys(turns)));
        }
    }

    fn sort_by_turn(&mut self, slot: Slot, matches: Matches, unsure: Vec<Unsure>) {
        let Self { turns, later, .. } = self;
        let (mut own, mut own_unsure, mut unsure) = (vec![], vec![], unsure.into_iter().peekable());
        later.warm(matches.key_numbers.iter().map(|&number| turns.of(number, slot)));
        let mut records = iter::zip(&matches.records, matches.key_numbers);
        loop {
            let next = records.next();
            let is_ahead = |it: &Unsure| {
                next.is_none_or(|(record, _)| self.direction.is_ahead(it.offset, record.offset()))
            };
            while let Some(unsure) = unsure.next_if(is_ahead) {
                if unsure.key_number == Unsure::ANY_KEY {
                    let known = self.nameless.entry(slot).or_insert_with(|| unsure.clone());
                    known.absorb(unsure.clone(), self.direction);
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
        if self.later.weight() > self.room {
            self.later.shed(self.room, &self.turns);
            self.narrow_sieve();
        }
    }

    fn threshold(&mut self, scope: usize) -> Option<i64> {
        let is_in_turn = self.turn.is_some_and(|turn| turn % self.turns.scopes == scope);
        let (count, time) = if is_in_turn { self.merge.threshold()? } else { (0, i64::MAX) };
        Some(time.min(self.later.threshold(scope, self.merge.left() - count, &self.turns)?))
    }
}

impl Sink for Records {
    fn tools(&self, _: Slot) -> (Arc<Sieve>, Box<dyn Collector>) {
        let key_numbers = (self.turns.count > 1).then(Vec::new);
        let copier = Copier { packer: None, key_numbers, with_markers: self.with_markers };
        (self.sieve.clone(), Box::new(copier))
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut harvest: Harvest) -> Result<()> {
        let (records, key_numbers) = Default::default();
        let mut matches = harvest.take().unwrap_or(Matches { records, key_numbers });
        self.is_scattered |= self.pass == Pass::Added && !matches.records.is_empty();
        if self.direction == Direction::Backward {
            matches.records.reverse();
            matches.key_numbers.reverse();
            harvest.unsure.reverse();
        }
        match self.turns.count {
            1 => self.merge.accept(slot, matches.records.into_iter(), harvest.unsure.into_iter()),
            _ => self.sort_by_turn(slot, matches, harvest.unsure),
        }
        Ok(())
    }

    fn set_outlook(&mut self, slot: Slot, outlook: Outlook) -> Result<()> {
        self.merge.set_outlook(slot, outlook);
        Ok(())
    }

    fn peek(&mut self) -> Next {
        while self.turn.is_some() {
            match self.merge.peek() {
                Next::End if self.merge.is_spent() => return Next::End,
                Next::End
                    if self.rechecks && self.pass == Pass::Fixed && self.merge.is_barren() =>
                {
                    return Next::Pass(Pass::Added);
                }
                Next::End if self.turns.count > 1 => self.next_turn(),
                next => return next,
            }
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
        match pass {
            Pass::Fixed => self.open_from(self.later.open.end),
            Pass::Added => self.later.close_found(&self.turns),
            _ => {}
        }
        Ok(())
    }

    fn add_partition(&mut self) {
        self.merge.add_partition();
    }

    fn report(&self, slot: Slot) -> Report {
        let mut report = self.merge.report(slot);
        if self.turns.count > 1 {
            report.is_sated = false;
            let has_ended = self.turn.is_none() && self.later.open.end == self.turns.count;
            let is_whole = has_ended || self.direction == Direction::Backward;
            report.delivered = if is_whole && !self.is_scattered {
                Delivered::Fixed
            } else {
                Delivered::Scattered
            };
        }
        report
    }

    fn items_per_top_up(&self) -> usize {
        self.merge.items_per_top_up()
    }

    fn thresholds(&mut self) -> Vec<Option<i64>> {
        if !self.merge.is_by_latest_time() {
            return Vec::new();
        }
        let by_scope: Vec<_> = (0..self.turns.scopes).map(|scope| self.threshold(scope)).collect();
        (0..self.turns.selection.len()).map(|slot| by_scope[self.turns.scope_of(slot)]).collect()
    }

    fn best(&self) -> Option<&Record> {
        self.is_look_up.then(|| self.merge.best()).flatten().map(|(record, _)| record)
    }

    #[cfg(any(test, fuzzing))]
    fn later_weight(&self) -> usize {
        self.later.weight()
    }
}

impl Outlet<Record> for Records {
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

    fn waiting_weight(&self, slot: Slot) -> usize {
        self.merge.waiting_weight(slot)
    }

    fn leader(&self) -> Option<Leader> {
        let leader = self.merge.leader()?;
        Some(Leader { least_time: leader.least_time.filter(|_| self.turns.count == 1), ..leader })
    }

    fn lane_limit(&self) -> Option<u64> {
        self.merge.lane_limit()
    }
}

impl Collector for Copier {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        sifter: &mut Sifter,
        decoder: &mut Decoder,
    ) -> Result<(), DecodeError> {
        if !is_visible && !self.with_markers {
            return sifter.skip();
        }
        let (topic, partition) = sifter.place();
        let packer = self.packer.get_or_insert_with(|| Packer::new(topic.clone(), partition));
        sifter.each_match(batch, decoder, |record, place| {
            packer.push(record);
            self.key_numbers.iter_mut().for_each(|numbers| numbers.push(place.key_number));
            Ok(())
        })
    }

    fn weight(&self) -> usize {
        self.packer.as_ref().map_or(0, Packer::weight)
    }

    fn take(&mut self) -> Option<Found> {
        let records = Some(self.packer.take()?.finish()).filter(|records| !records.is_empty())?;
        let key_numbers = self.key_numbers.as_mut().map(std::mem::take).unwrap_or_default();
        Some(Box::new(Matches { records, key_numbers }))
    }
}

impl Match for Record {
    #[inline]
    fn offset(&self) -> i64 {
        self.offset()
    }

    #[inline]
    fn time(&self) -> i64 {
        self.time()
    }

    #[inline]
    fn weight(&self) -> usize {
        self.memory()
    }
}
