//! Holding the matches of sections whose merge has not started.
//!
//! A query for several keys delivers its answer in *sections*, one for each key and *scope*, a set
//! of topics that are merged together (see [`Sections`]). But one pass over the log finds matches
//! for all keys, so those of later sections are stored here. If they outgrow the memory, the last
//! sections are *deferred*: their matches are dropped, and another pass reads them again.
//!
//! There may be millions of keys and thousands of partitions, so nothing here takes a step for each
//! combination of the two.
//!
//! A *slot* is a partition's index within the scan. A *threshold* is the timestamp below which no
//! record can still enter a backward answer. Computing one again from the first section can raise
//! it, but takes time. So each stored match earns *credit*, which revisiting a section spends.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::merge_input::least_time_of_first;
use super::partition_merge::MergeLimits;
use super::record_arena::{ArenaEntry, RecordArena};
use super::sections::Sections;
use super::superseded_check::SupersededCheck;
use crate::engine::exchange::Slot;
use crate::engine::job::UnsureRecord;
use crate::record::Record;

/// How many sections each computation of a threshold may revisit for free.
const FREE_REVISITS: usize = 256;

/// Revisiting a section costs a cache miss, so it takes the credit that this many matches earn.
const MATCHES_PER_REVISIT: usize = 16;

/// How many sections are prefetched into the CPU cache at a time.
const PREFETCH_SECTIONS: usize = 32;
/// How many cache lines of each section's newest record are prefetched.
const PREFETCH_LINES: usize = 6;

/// The matches of the sections that are waiting to be merged.
pub(super) struct PendingSections {
    limits: MergeLimits,
    /// The sections for which this pass collects matches. Those past the range's end are deferred.
    pub(super) open: Range<usize>,
    arena: RecordArena,
    /// The records that a filter could not judge, by section and slot, each list in scan order.
    unsure: BTreeMap<(usize, Slot), Vec<UnsureRecord>>,
    /// The total length of the lists in `unsure`.
    unsure_count: usize,
    /// Detects versions lost to compaction, in a query with an upper bound.
    pub(super) versions: SupersededCheck,
    /// Whether a backward scan has gone on to offsets that were added to the logs. Their matches
    /// arrive last, but come first in scan order.
    has_newer: bool,
    /// For each scope, how many open sections seek their key in all of the scope's partitions.
    wanted_by_scope: Vec<isize>,
    /// For each slot, what to add to its scope's count to get the number of sections that would
    /// accept a match from it. It is negative where sections have reached their limit for the slot.
    wanted_by_slot: Vec<isize>,
    /// For each scope, how far the last computation of a threshold got.
    threshold_progress: Vec<Option<ThresholdProgress>>,
    /// The work, counted in matches, that thresholds may spend on revisiting sections.
    credit: usize,
}

/// The progress of a threshold's computation through one scope's sections. Thresholds only rise, so
/// an old result remains valid, and the computation can continue from here.
#[derive(Clone, Copy)]
struct ThresholdProgress {
    /// The first section that was not found to have all its matches.
    section: usize,
    /// How many matches the overall limit leaves for that section and those after it.
    left: u64,
    /// The least timestamp among the matches that the earlier sections will deliver.
    least_time: i64,
}

impl PendingSections {
    pub(super) fn new(sections: &Sections, limits: MergeLimits) -> Self {
        Self {
            limits,
            open: 0..0,
            arena: RecordArena::new(sections.count, limits.per_input),
            unsure: BTreeMap::new(),
            unsure_count: 0,
            versions: SupersededCheck::new(sections.selection.len()),
            has_newer: false,
            wanted_by_scope: vec![0; sections.scopes],
            wanted_by_slot: vec![0; sections.selection.len()],
            threshold_progress: vec![None; sections.scopes],
            credit: 0,
        }
    }

    /// The bytes of memory in use.
    pub(super) fn memory_size(&self) -> usize {
        self.arena.bytes
            + self.unsure_count * UnsureRecord::MEMORY_SIZE
            + self.versions.memory_size()
    }

    /// Opens every section from `first` on. The caller must have finished all open sections.
    pub(super) fn open_from(&mut self, first: usize, sections: &Sections) {
        self.arena = RecordArena::new(sections.count, self.limits.per_input);
        self.open = first..sections.count;
        self.has_newer = false;
        self.versions.restart();
        self.recount(sections);
    }

    /// Reopens, with no matches, the section that [`pop_first`](Self::pop_first) removed last.
    pub(super) fn reopen_previous(&mut self, sections: &Sections) {
        // The removed section's entries are still in the arena's pages, where `recount` would see
        // them.
        self.arena.compact(|section| self.open.contains(&section));
        self.open.start -= 1;
        self.recount(sections);
    }

    /// Prepares a backward scan's sections for matches that have been added to the logs. From here
    /// on, every partition is wanted while any section is open.
    pub(super) fn expect_newer(&mut self) {
        self.has_newer = true;
    }

    /// Removes the first open section. Calls `take` with each partition's matches and unsure
    /// records, in scan order.
    pub(super) fn pop_first(
        &mut self,
        sections: &Sections,
        mut take: impl FnMut(Slot, &[ArenaEntry<'_>], Vec<UnsureRecord>),
    ) {
        let Some(section) = self.open.next() else { return };
        if section % PREFETCH_SECTIONS == 0 {
            self.arena.prefetch_for_read(self.open.clone().take(PREFETCH_SECTIONS), PREFETCH_LINES);
        }
        let mut entries = entries_by_slot(&self.arena, section);
        if self.has_newer {
            entries.sort_by_key(|entry| (entry.slot, Reverse(entry.record.offset)));
            for (_, unsure) in self.unsure.range_mut((section, 0)..(section + 1, 0)) {
                unsure.sort_by_key(|unsure| Reverse(unsure.offset));
            }
        }
        for of_slot in entries.chunk_by(|a, b| a.slot == b.slot) {
            let ArenaEntry { slot, rank, .. } = of_slot[of_slot.len() - 1];
            if rank == self.limits.per_input {
                // `push` has subtracted this section for this slot, and `count_section` is about to
                // subtract it again, so one subtraction is undone.
                self.wanted_by_slot[slot] += 1;
            }
            let unsure = self.unsure.remove(&(section, slot)).unwrap_or_default();
            self.unsure_count -= unsure.len();
            take(slot, of_slot, unsure);
        }
        while let Some(first) = self.unsure.first_entry().filter(|it| it.key().0 == section) {
            let ((_, slot), unsure) = first.remove_entry();
            self.unsure_count -= unsure.len();
            take(slot, &[], unsure);
        }
        self.arena.remove(section);
        self.count_section(section, -1, sections);
        self.credit += 1;
    }

    /// Frees memory until at most `max_bytes` are in use, by compacting the arena and by deferring
    /// the last sections. At least `min_sections` sections stay open.
    pub(super) fn free_memory(
        &mut self,
        max_bytes: usize,
        min_sections: usize,
        sections: &Sections,
    ) {
        let mut is_compact = false;
        while self.memory_size() > max_bytes && (self.open.len() > min_sections || !is_compact) {
            // Each compaction copies everything that is kept, so it must free a good part of the
            // memory. Sections are deferred too if compacting alone would leave more than 7/8 of
            // the limit in use, or has been tried.
            let live = self.memory_size() - (self.arena.bytes - self.arena.live_bytes);
            if std::mem::replace(&mut is_compact, true) || live > max_bytes / 8 * 7 {
                // The memory is full with matches for `found` sections, so slightly fewer than that
                // would fit if every section had matches. But most keys may never be found, so
                // between an eighth and a half of the sections are deferred at a time.
                let all = self.open.len();
                let found = self.open.clone().filter(|&section| self.arena.has(section)).count();
                let excess = (all - found + found / 16).clamp(all.div_ceil(8), all.div_ceil(2));
                self.open.end -= excess.min(all.saturating_sub(min_sections));
            }
            self.arena.compact(|section| self.open.contains(&section));
            let deferred = self.unsure.split_off(&(self.open.end, 0));
            self.unsure_count -= deferred.values().map(Vec::len).sum::<usize>();
            self.versions.defer(self.open.end);
        }
        self.recount(sections);
    }

    /// Prefetches what [`push`](Self::push) will read for these sections.
    pub(super) fn prefetch(&self, sections: impl Iterator<Item = usize>) {
        self.arena.prefetch_for_push(sections);
    }

    /// Stores a match, unless its section has no use for it.
    #[inline]
    pub(super) fn push(
        &mut self,
        section: usize,
        slot: Slot,
        record: &Record,
        sections: &Sections,
    ) {
        let Some(rank) = self.next_rank(section, slot, record.offset()) else { return };
        if !sections.seeks(section, slot) {
            return;
        }
        self.arena.push(section, slot, rank, &record.view());
        self.wanted_by_slot[slot] -= isize::from(rank == self.limits.per_input);
        self.credit += 1;
    }

    /// Stores a record that a filter could not judge, unless its section would have had no use for
    /// a match there.
    pub(super) fn push_unsure(
        &mut self,
        section: usize,
        slot: Slot,
        unsure: UnsureRecord,
        sections: &Sections,
    ) {
        if self.next_rank(section, slot, unsure.offset).is_some() && sections.seeks(section, slot) {
            self.unsure.entry((section, slot)).or_default().push(unsure);
            self.unsure_count += 1;
        }
    }

    /// Whether any open section would accept a match from this partition.
    pub(super) fn wants(&self, slot: Slot, sections: &Sections) -> bool {
        self.limits.per_input > 0
            && !self.open.is_empty()
            && (self.has_newer
                || self.wanted_by_scope[sections.scope_of(slot)] + self.wanted_by_slot[slot] > 0)
    }

    /// Whether this section would accept a match from this partition.
    pub(super) fn wants_section(&self, section: usize, slot: Slot) -> bool {
        self.next_rank(section, slot, i64::MAX).is_some()
    }

    /// The least timestamp among the next `left` matches that a scope's open sections will deliver,
    /// or `None` if some of those matches have not been found.
    pub(super) fn threshold(
        &mut self,
        scope: usize,
        left: u64,
        sections: &Sections,
    ) -> Option<i64> {
        let Range { start, end } = self.open;
        // The scope's first open section.
        let first = start + (scope + sections.scopes - start % sections.scopes) % sections.scopes;
        self.credit += FREE_REVISITS * MATCHES_PER_REVISIT;
        // Starting again from the first section can give a higher threshold, but takes credit.
        let mut progress = match self.threshold_progress[scope] {
            Some(progress) if progress.section > first + self.credit / MATCHES_PER_REVISIT => {
                progress
            }
            known => {
                let steps = known.map_or(0, |progress| progress.section.saturating_sub(first));
                self.credit -= steps * MATCHES_PER_REVISIT;
                ThresholdProgress { section: first, left, least_time: i64::MAX }
            }
        };
        for step in 1.. {
            if progress.section >= end {
                break;
            }
            if step % PREFETCH_SECTIONS == 0 {
                let next = (progress.section..end).step_by(sections.scopes).take(PREFETCH_SECTIONS);
                self.arena.prefetch_for_read(next, PREFETCH_LINES);
            }
            let count = progress.left.min(self.limits.per_section);
            let Some(time) = self.least_time_of_first(count, progress.section) else { break };
            progress = ThresholdProgress {
                section: progress.section + sections.scopes,
                left: progress.left - count,
                least_time: progress.least_time.min(time),
            };
        }
        self.threshold_progress[scope] = Some(progress);
        (progress.section >= end).then_some(progress.least_time)
    }

    /// The least timestamp among a section's first `count` matches, or `None` if it has fewer.
    fn least_time_of_first(&self, count: u64, section: usize) -> Option<i64> {
        // There cannot be more matches than bytes, so a huge count needs no entries to be read.
        let is_in_reach = (1..=self.arena.live_bytes as u64).contains(&count);
        let entries = if is_in_reach { entries_by_slot(&self.arena, section) } else { Vec::new() };
        let by_slot = entries.chunk_by(|a, b| a.slot == b.slot);
        least_time_of_first(
            count,
            by_slot.map(|of_slot| (of_slot.len(), of_slot.iter().map(|it| it.record.timestamp))),
        )
    }

    /// The rank, counted from 1, that a match at `offset` would have among the section's matches
    /// from this slot. Returns `None` if the section has no use for it. Matches from offsets that
    /// were added to the log count from 1 again, since they come first in scan order.
    #[inline]
    fn next_rank(&self, section: usize, slot: Slot, offset: i64) -> Option<u64> {
        if !self.open.contains(&section)
            || (self.arena.is_known_full(section, slot) && !self.has_newer)
        {
            return None;
        }
        // Without a limit, ranks do not matter, and the search for the last entry is skipped.
        let is_limited = self.limits.per_input < u64::MAX;
        let last =
            if is_limited { self.arena.entries(section).find(|it| it.slot == slot) } else { None };
        let last = last.filter(|last| !self.has_newer || offset < last.record.offset);
        Some(last.map_or(1, |last| last.rank + 1)).filter(|&rank| rank <= self.limits.per_input)
    }

    /// Computes from scratch how many sections want each partition, and forgets the thresholds'
    /// progress.
    fn recount(&mut self, sections: &Sections) {
        self.threshold_progress.fill(None);
        self.wanted_by_scope.fill(0);
        self.wanted_by_slot.fill(0);
        for section in self.open.clone() {
            self.count_section(section, 1, sections);
        }
        for ArenaEntry { section, slot, rank, .. } in self.arena.iter() {
            if self.open.contains(&section) && rank == self.limits.per_input {
                self.wanted_by_slot[slot] -= 1;
            }
        }
    }

    /// Adds `change` to the count of every partition in which the section's key is sought.
    fn count_section(&mut self, section: usize, change: isize, sections: &Sections) {
        if sections.seeks_everywhere() {
            self.wanted_by_scope[section % sections.scopes] += change;
        } else {
            for slot in sections.assigned_slots(section) {
                self.wanted_by_slot[slot] += change;
            }
        }
    }
}

/// A section's entries, sorted by slot and then in the order in which they were stored.
fn entries_by_slot(arena: &RecordArena, section: usize) -> Vec<ArenaEntry<'_>> {
    let mut entries: Vec<_> = arena.entries(section).collect();
    entries.reverse();
    entries.sort_by_key(|entry| entry.slot);
    entries
}
