//! The records for which the other side has shown no match so far.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::ops::Range;

use roaring::RoaringTreemap;

use super::places::{Places, Sorted};
use super::{DELETED, Digested, Digests};
use crate::error::Result;

/// Both sides' records that may differ, with those that the sides have gained since they were read.
pub(crate) struct Unmatched {
    sides: [Side; 2],
    /// Whether the sides are tables, so that a key's records stand or fall together.
    is_by_key: bool,
}

struct Side {
    places: Places,
    /// By partition, the highest offset that has a match. A mirror keeps a partition's order, so a
    /// record above it may only be late.
    last_matched: BTreeMap<i32, i64>,
    /// The same, as it was when this round began.
    last_matched_before: BTreeMap<i32, i64>,
    /// By partition, where the log starts.
    log_starts: BTreeMap<i32, i64>,
}

/// What one round of matching came to. Added records are not counted.
#[derive(Default)]
pub(crate) struct Round {
    /// Whether some record still has no match.
    pub(crate) has_unmatched: bool,
    /// Whether one that may have been late has found its match.
    pub(crate) has_progress: bool,
}

/// The offsets of one side's surplus records, by partition.
#[derive(Default)]
pub(crate) struct Surplus {
    all: Offsets,
    repeats: Offsets,
    /// Those that no matched record follows.
    last: Offsets,
}

#[derive(Default)]
struct Offsets(BTreeMap<i32, RoaringTreemap>);

impl Unmatched {
    /// Each side may hold so much in memory.
    pub(crate) fn new(memory: [usize; 2], is_by_key: bool) -> Self {
        let side = |memory| Side {
            places: Places::new(memory),
            last_matched: BTreeMap::new(),
            last_matched_before: BTreeMap::new(),
            log_starts: BTreeMap::new(),
        };
        Self { sides: memory.map(side), is_by_key }
    }

    pub(crate) fn add(&mut self, side: usize, digests: Digests) -> Result<()> {
        let side = &mut self.sides[side];
        if let Some((partition, offset)) = digests.last_matched {
            side.note_match(partition, offset);
        }
        digests.records.into_iter().try_for_each(|record| side.places.push(record))
    }

    pub(crate) fn set_log_start(&mut self, side: usize, partition: i32, offset: i64) {
        self.sides[side].log_starts.insert(partition, offset);
    }

    /// Drops the records that have a match, and those that retention has taken.
    pub(crate) fn match_up(&mut self) -> Result<Round> {
        for side in &mut self.sides {
            side.last_matched_before = side.last_matched.clone();
        }
        let mut records = self.take_sorted()?;
        let mut round = Round::default();
        if self.is_by_key {
            while let Some(versions) = next_key(&mut records)? {
                self.match_versions(versions, &mut round)?;
            }
        } else {
            self.pair_off(records, &mut round)?;
        }
        Ok(round)
    }

    pub(crate) fn into_surplus(mut self) -> Result<[Surplus; 2]> {
        let mut records = self.take_sorted()?;
        let mut surplus = <[Surplus; 2]>::default();
        if self.is_by_key {
            while let Some(versions) = next_key(&mut records)? {
                // The other side's older version is no loss while the newer one may be on its way.
                let is_last = (0..2).any(|at| self.sides[at].has_last(&versions[at]));
                for (surplus, versions) in surplus.iter_mut().zip(versions) {
                    versions.into_iter().for_each(|record| surplus.insert(record, is_last));
                }
            }
        } else {
            for (at, records) in records.into_iter().enumerate() {
                for record in records {
                    let record = record?;
                    surplus[at].insert(record, self.sides[at].has_last(&[record]));
                }
            }
        }
        Ok(surplus)
    }

    fn take_sorted(&mut self) -> Result<[Peekable<Sorted>; 2]> {
        let [first, second] = self.sides.each_mut().map(|side| side.places.take_sorted());
        Ok([first?.peekable(), second?.peekable()])
    }

    /// Each record matches one that is like it. Of several alike, the added ones pair off last.
    fn pair_off(&mut self, mut records: [Peekable<Sorted>; 2], round: &mut Round) -> Result<()> {
        let mut paired = None;
        loop {
            let at = match [peek(&mut records[0])?, peek(&mut records[1])?] {
                [Some(a), Some(b)] if a.digest == b.digest => {
                    for (at, record) in [a, b].into_iter().enumerate() {
                        records[at].next();
                        self.sides[at].handle_match(record, round);
                    }
                    paired = Some(a.digest);
                    continue;
                }
                [Some(a), b] if b.is_none_or(|b| a < b) => 0,
                _ => 1,
            };
            let Some(mut record) = records[at].next().transpose()? else { return Ok(()) };
            record.is_repeat |= paired == Some(record.digest);
            if !self.sides[at].has_lost(&record) {
                round.has_unmatched |= !record.is_added;
                self.sides[at].places.push(record)?;
            }
        }
    }

    /// A key matches once both sides have been seen to hold the same for it, be it nothing. The
    /// cleaner may remove any one version before it is read, so no particular one is waited for.
    fn match_versions(&mut self, versions: [Vec<Digested>; 2], round: &mut Round) -> Result<()> {
        let [first, second] = [0, 1].map(|at| self.sides[at].states(&versions[at]));
        let is_matched = !first.is_disjoint(&second);
        round.has_unmatched |= !is_matched;
        for (side, versions) in self.sides.iter_mut().zip(versions) {
            for record in versions {
                if !is_matched {
                    side.places.push(record)?;
                } else if !record.is_added {
                    side.handle_match(record, round);
                } else if first.contains(&record.digest) && second.contains(&record.digest) {
                    side.note_match(record.partition, record.offset);
                }
            }
        }
        Ok(())
    }
}

impl Side {
    fn handle_match(&mut self, record: Digested, round: &mut Round) {
        round.has_progress |= is_above(&self.last_matched_before, &record);
        self.note_match(record.partition, record.offset);
    }

    fn note_match(&mut self, partition: i32, offset: i64) {
        let last = self.last_matched.entry(partition).or_insert(offset);
        *last = offset.max(*last);
    }

    fn has_last(&self, records: &[Digested]) -> bool {
        records.iter().any(|record| is_above(&self.last_matched, record))
    }

    fn has_lost(&self, record: &Digested) -> bool {
        self.log_starts.get(&record.partition).is_some_and(|&start| record.offset < start)
    }

    /// What the side has been seen to hold for a key.
    fn states(&self, versions: &[Digested]) -> BTreeSet<u128> {
        let is_in_table = versions.iter().any(|it| !it.is_added && !self.has_lost(it));
        let digests = versions.iter().map(|record| record.digest);
        digests.chain((!is_in_table).then_some(DELETED)).collect()
    }
}

/// Whether it is one of the records that were compared, and lies above its partition's offset here.
fn is_above(offsets: &BTreeMap<i32, i64>, record: &Digested) -> bool {
    !record.is_added && offsets.get(&record.partition).is_none_or(|&last| record.offset > last)
}

fn peek(records: &mut Peekable<Sorted>) -> Result<Option<Digested>> {
    records.peek().cloned().transpose()
}

/// Each side's records of the lowest key that is left.
fn next_key(records: &mut [Peekable<Sorted>; 2]) -> Result<Option<[Vec<Digested>; 2]>> {
    let heads = [peek(&mut records[0])?, peek(&mut records[1])?];
    let Some(key) = heads.into_iter().flatten().map(|record| record.key).min() else {
        return Ok(None);
    };
    let mut versions = [Vec::new(), Vec::new()];
    for (records, versions) in records.iter_mut().zip(&mut versions) {
        while let Some(record) = peek(records)?.filter(|record| record.key == key) {
            versions.push(record);
            records.next();
        }
    }
    Ok(Some(versions))
}

impl Surplus {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.0.is_empty()
    }

    /// Each partition that has some, and the offsets among which they lie.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (i32, Range<i64>)> {
        self.all.0.iter().filter_map(|(&partition, offsets)| {
            Some((partition, offsets.min()?.cast_signed()..offsets.max()?.cast_signed() + 1))
        })
    }

    pub(crate) fn contains(&self, partition: i32, offset: i64) -> bool {
        self.all.contains(partition, offset)
    }

    pub(crate) fn is_repeat(&self, partition: i32, offset: i64) -> bool {
        self.repeats.contains(partition, offset)
    }

    /// Whether no record that has a match follows it in its partition.
    pub(crate) fn is_last(&self, partition: i32, offset: i64) -> bool {
        self.last.contains(partition, offset)
    }

    fn insert(&mut self, record: Digested, is_last: bool) {
        if record.is_added {
            return;
        }
        self.all.insert(&record);
        if record.is_repeat {
            self.repeats.insert(&record);
        }
        if is_last {
            self.last.insert(&record);
        }
    }
}

impl Offsets {
    fn insert(&mut self, record: &Digested) {
        self.0.entry(record.partition).or_default().insert(record.offset.cast_unsigned());
    }

    fn contains(&self, partition: i32, offset: i64) -> bool {
        self.0.get(&partition).is_some_and(|offsets| offsets.contains(offset.cast_unsigned()))
    }
}
