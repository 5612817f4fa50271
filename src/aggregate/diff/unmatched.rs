//! Pairs equal records of two topics, the *sides* of a comparison, by their digests (hashes). An
//! *entry* is a record's digest, partition and offset.
//!
//! One side may be a mirror that lags. So the caller adds the records that each side has gained
//! since it was read, and matches again, in rounds. Such an *added* record can be the match of a
//! *compared* one (a record of the first reading), but is never reported itself. Each round sorts
//! both sides' entries, steps through them together, and puts back those that have no match.
//!
//! Two tables (each key's latest record) are matched key by key, and other sides record by record.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;

use super::entry::{DELETED, DigestEntries, DigestEntry, PartitionOffset};
use super::entry_sorter::{EntrySorter, SortedDigests};
use super::surplus::Surplus;
use crate::error::Result;

/// Both sides' records for which no match has been found so far.
pub(crate) struct UnmatchedRecords {
    sides: [UnmatchedSide; 2],
    /// Whether both sides are tables, so that all versions (records) of a key are matched together.
    is_by_key: bool,
}

struct UnmatchedSide {
    entries: EntrySorter,
    /// By partition, the highest offset that has a match. A mirror keeps a partition's order, so an
    /// unmatched record above that offset may still be on its way to the other side. Such a record
    /// is called *trailing*.
    last_matched: BTreeMap<i32, i64>,
    /// A copy of `last_matched` from the start of this round.
    last_matched_before_round: BTreeMap<i32, i64>,
    /// By partition, the offset at which the log starts.
    log_starts: BTreeMap<i32, i64>,
}

/// The result of one round of matching. Added records do not count.
#[derive(Default)]
pub(crate) struct MatchRound {
    /// Whether some record still has no match.
    pub(crate) has_unmatched: bool,
    /// Whether a trailing record has found its match, which shows that a mirror is catching up.
    pub(crate) has_progress: bool,
}

impl UnmatchedRecords {
    /// `memory` is the bytes of entries that each side may keep in memory.
    pub(crate) fn new(memory: [usize; 2], is_by_key: bool) -> Self {
        let side = |memory| UnmatchedSide {
            entries: EntrySorter::new(memory),
            last_matched: BTreeMap::new(),
            last_matched_before_round: BTreeMap::new(),
            log_starts: BTreeMap::new(),
        };
        Self { sides: memory.map(side), is_by_key }
    }

    /// Takes in entries of side 0 or side 1, which may be of compared records or of added ones.
    pub(crate) fn add(&mut self, side: usize, digests: DigestEntries) -> Result<()> {
        let side = &mut self.sides[side];
        if let Some(PartitionOffset { partition, offset }) = digests.last_matched {
            side.raise_last_matched(partition, offset);
        }
        for entry in digests.entries {
            side.entries.push(entry)?;
        }
        Ok(())
    }

    /// Notes that retention has deleted a partition's records below `offset`.
    pub(crate) fn set_log_start(&mut self, side: usize, partition: i32, offset: i64) {
        self.sides[side].log_starts.insert(partition, offset);
    }

    /// Runs one round. It drops the records that have a match, and those that retention has
    /// deleted.
    pub(crate) fn remove_matches(&mut self) -> Result<MatchRound> {
        for side in &mut self.sides {
            side.last_matched_before_round = side.last_matched.clone();
        }
        let mut entries = self.take_sorted()?;
        let mut round = MatchRound::default();
        if self.is_by_key {
            while let Some(versions) = take_next_key(&mut entries)? {
                self.match_key(versions, &mut round)?;
            }
        } else {
            self.match_records(entries, &mut round)?;
        }
        Ok(round)
    }

    /// Returns each side's records that have found no match.
    pub(crate) fn into_surplus(mut self) -> Result<[Surplus; 2]> {
        let mut entries = self.take_sorted()?;
        let mut surplus = <[Surplus; 2]>::default();
        if self.is_by_key {
            while let Some(versions) = take_next_key(&mut entries)? {
                // If one side's version of a key may be on its way, it may yet replace the other
                // side's older version. So both count as trailing.
                let is_trailing = (0..2).any(|side| {
                    versions[side].iter().any(|entry| self.sides[side].is_trailing(entry))
                });
                for (surplus, versions) in surplus.iter_mut().zip(versions) {
                    for entry in versions {
                        surplus.insert(entry, is_trailing);
                    }
                }
            }
        } else {
            for (side, entries) in entries.into_iter().enumerate() {
                for entry in entries {
                    let entry = entry?;
                    surplus[side].insert(entry, self.sides[side].is_trailing(&entry));
                }
            }
        }
        Ok(surplus)
    }

    fn take_sorted(&mut self) -> Result<[Peekable<SortedDigests>; 2]> {
        let [first, second] = self.sides.each_mut().map(|side| side.entries.take_sorted());
        Ok([first?.peekable(), second?.peekable()])
    }

    /// Pairs each record with one on the other side that has the same digest. Among equal records
    /// the added ones sort last, so the compared ones are paired first.
    fn match_records(
        &mut self,
        mut entries: [Peekable<SortedDigests>; 2],
        round: &mut MatchRound,
    ) -> Result<()> {
        let mut last_paired_digest = None;
        loop {
            // Equal digests are paired. Otherwise this is the side whose next entry sorts first, or
            // the only side with entries left, and that entry has no match.
            let side = match [peek(&mut entries[0])?, peek(&mut entries[1])?] {
                [Some(a), Some(b)] if a.digest == b.digest => {
                    for (side, entry) in [a, b].into_iter().enumerate() {
                        entries[side].next();
                        self.sides[side].note_match(entry, round);
                    }
                    last_paired_digest = Some(a.digest);
                    continue;
                }
                [Some(a), b] if b.is_none_or(|b| a < b) => 0,
                _ => 1,
            };
            let Some(mut entry) = entries[side].next().transpose()? else { return Ok(()) };
            entry.is_repeat |= last_paired_digest == Some(entry.digest);
            // The entry is kept for the next round, unless retention has deleted its record.
            if !self.sides[side].is_below_log_start(&entry) {
                round.has_unmatched |= !entry.is_added;
                self.sides[side].entries.push(entry)?;
            }
        }
    }

    /// Matches one key, given each side's versions of it.
    ///
    /// The key matches once both sides have been seen to hold the same record for it, or both to
    /// hold none. The cleaner may remove any one version before it is read, so no particular
    /// version is waited for.
    fn match_key(&mut self, versions: [Vec<DigestEntry>; 2], round: &mut MatchRound) -> Result<()> {
        let first = self.sides[0].states_of_key(&versions[0]);
        let second = self.sides[1].states_of_key(&versions[1]);
        let is_matched = !first.is_disjoint(&second);
        round.has_unmatched |= !is_matched;
        for (side, versions) in self.sides.iter_mut().zip(versions) {
            for entry in versions {
                if !is_matched {
                    side.entries.push(entry)?;
                } else if !entry.is_added {
                    side.note_match(entry, round);
                } else if first.contains(&entry.digest) && second.contains(&entry.digest) {
                    // An added version counts as matched only if both sides have held it.
                    side.raise_last_matched(entry.partition, entry.offset);
                }
            }
        }
        Ok(())
    }
}

impl UnmatchedSide {
    /// Raises `last_matched` to the entry, and marks the round as progress if the entry was
    /// trailing when the round began.
    fn note_match(&mut self, entry: DigestEntry, round: &mut MatchRound) {
        round.has_progress |= is_compared_and_above(&entry, &self.last_matched_before_round);
        self.raise_last_matched(entry.partition, entry.offset);
    }

    fn raise_last_matched(&mut self, partition: i32, offset: i64) {
        let last = self.last_matched.entry(partition).or_insert(offset);
        *last = offset.max(*last);
    }

    fn is_trailing(&self, entry: &DigestEntry) -> bool {
        is_compared_and_above(entry, &self.last_matched)
    }

    fn is_below_log_start(&self, entry: &DigestEntry) -> bool {
        self.log_starts.get(&entry.partition).is_some_and(|&start| entry.offset < start)
    }

    /// The digests of this side's `versions` of one key. They include [`DELETED`] if the table
    /// lacked the key when it was first read, or if retention has since deleted the version that it
    /// had then.
    fn states_of_key(&self, versions: &[DigestEntry]) -> BTreeSet<u128> {
        let mut states: BTreeSet<_> = versions.iter().map(|entry| entry.digest).collect();
        if versions.iter().all(|entry| entry.is_added || self.is_below_log_start(entry)) {
            states.insert(DELETED);
        }
        states
    }
}

/// Whether the entry is not an added one, and lies above the offset that `offsets` has for its
/// partition, if any.
fn is_compared_and_above(entry: &DigestEntry, offsets: &BTreeMap<i32, i64>) -> bool {
    !entry.is_added && offsets.get(&entry.partition).is_none_or(|&last| entry.offset > last)
}

fn peek(entries: &mut Peekable<SortedDigests>) -> Result<Option<DigestEntry>> {
    entries.peek().cloned().transpose()
}

/// Takes each side's entries for the lowest key digest that is left. Returns `None` if no entry is
/// left.
fn take_next_key(
    entries: &mut [Peekable<SortedDigests>; 2],
) -> Result<Option<[Vec<DigestEntry>; 2]>> {
    let heads = [peek(&mut entries[0])?, peek(&mut entries[1])?];
    let Some(key_digest) = heads.into_iter().flatten().map(|entry| entry.key_digest).min() else {
        return Ok(None);
    };
    let mut versions = [Vec::new(), Vec::new()];
    for (entries, versions) in entries.iter_mut().zip(&mut versions) {
        while let Some(entry) = peek(entries)?
            && entry.key_digest == key_digest
        {
            versions.push(entry);
            entries.next();
        }
    }
    Ok(Some(versions))
}
