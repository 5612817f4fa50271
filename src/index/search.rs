//! Tells a scan which offsets it can skip, by what all of its indexes say.
//!
//! The indexes are searched before the scan starts. A *hit* is an offset at which an index says that
//! a match may be. The engine then checks that the log is the one that was indexed, and asks for the
//! *candidates*: the offsets that it has to read, since no index rules them out.
//!
//! A *fault* is an error that makes a file unusable, but does not fail the scan.

use std::ops::Range;
use std::sync::Arc;

use super::errors::distinct;
use super::hits::Hits;
use super::lookup::{Lookup, PartitionHits, Questions};
use crate::engine::skip_index::{Candidates, LogCheck, PartitionRange, SkipIndex, TimeLimits};
use crate::engine::{Selection, Slot};
use crate::error::Error;
use crate::query::Query;
use crate::ranges::overlap;
use crate::summary::Summary;
use crate::system::in_parallel;

/// The most hits that one index gives for all partitions together. Each gets an equal share.
const MAX_HITS: usize = 1 << 20;

/// Fewer searches than this take less time than starting a thread.
const MIN_PARALLEL_SEARCHES: usize = 512;

/// The results of all look-ups for one scan.
struct IndexSearch {
    /// For each slot (a partition's index within the scan), the hits of every index that has files
    /// for it, each with what the log must confirm before they can be trusted. They are taken out
    /// when the engine asks for the slot's candidates.
    partitions: Vec<Vec<(PartitionHits, LogCheck)>>,
    /// How many of the scan's offsets the indexes cover.
    indexed_offsets: u64,
    /// Why some files could not be used. These errors do not fail the scan.
    faults: Vec<Error>,
    /// The topic and the name of each.
    indexes_with_other_settings: Vec<(Arc<str>, Arc<str>)>,
}

/// Searches the indexes that can serve the query. Returns `None` if no index can, and there is no
/// fault to report either.
pub(crate) fn skip_index(query: &Query, selection: &Selection) -> Option<Box<dyn SkipIndex>> {
    let folder = query.index.as_ref()?;
    let questions = Questions::of(query, folder);
    let mut faults = Vec::new();
    let topics = selection.topics.iter();
    let lookups =
        Vec::from_iter(topics.map(|(topic, _)| questions.lookups(folder, topic, &mut faults)));
    if lookups.iter().all(Vec::is_empty) && faults.is_empty() {
        return None;
    }

    let all_lookups = selection.partitions.iter().flat_map(|&(topic, _)| &lookups[topic]);
    let is_small = all_lookups.map(Lookup::search_count).sum::<usize>() < MIN_PARALLEL_SEARCHES;
    let threads = if is_small { Some(1) } else { query.threads };
    let max_hits = (MAX_HITS / selection.len().max(1)) as u64;
    let results = in_parallel(threads, selection.partitions.clone(), |(topic, partition)| {
        let (layout, _) = &selection.topics[topic];
        let mut faults = Vec::new();
        let hits = lookups[topic].iter().filter_map(|lookup| {
            let hits = lookup.search(layout, partition, max_hits, &mut faults)?;
            let log_check = hits.chain.log_check(layout.id)?;
            Some((hits, log_check))
        });
        (hits.collect(), faults)
    });
    let (partitions, file_faults): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    faults.extend(file_faults.into_iter().flatten());
    let indexes_with_other_settings = find_other_settings(selection, &lookups, &partitions);
    Some(Box::new(IndexSearch {
        partitions,
        indexed_offsets: 0,
        faults,
        indexes_with_other_settings,
    }))
}

/// The topic and the name of each index that has other settings, in the topics where no index has
/// answered for terms. `lookups` is by topic, and `partitions` by slot.
fn find_other_settings(
    selection: &Selection,
    lookups: &[Vec<Lookup<'_>>],
    partitions: &[Vec<(PartitionHits, LogCheck)>],
) -> Vec<(Arc<str>, Arc<str>)> {
    let mut is_served = vec![false; lookups.len()];
    for (&(topic, _), indexes) in selection.partitions.iter().zip(partitions) {
        is_served[topic] |= indexes.iter().any(|(index, _)| index.late_start.is_none());
    }
    let mut found = Vec::new();
    for (((topic, _), lookups), is_served) in selection.topics.iter().zip(lookups).zip(is_served) {
        if !is_served {
            let names = lookups.iter().filter_map(Lookup::name_if_settings_differ);
            found.extend(names.map(|name| (topic.name.clone(), name)));
        }
    }
    found
}

impl PartitionHits {
    /// The fault, if any, that part of the range has to be scanned after a change of leader.
    fn replica_fault(&self, partition: &PartitionRange<'_>) -> Option<Error> {
        let cause =
            "compacted offsets were indexed on another replica, which may have had fewer records";
        let mut unproven = self.chain.unproven_offsets(partition.bounds);
        unproven.any(|it| overlap(&it, &partition.range) > 0).then(|| self.chain.fault(cause))
    }

    /// The ranges of which this index says nothing, in no order. It must be usable.
    fn unknown_offsets(&self, partition: &PartitionRange<'_>) -> Vec<Range<i64>> {
        let covered = self.chain.offsets().unwrap_or_default();
        let mut unknown = vec![i64::MIN..covered.start, covered.end..i64::MAX];
        if partition.needs_gaps {
            // The index knows only a range that holds the gaps, not where each is.
            unknown.extend(self.chain.gaps(partition.bounds).map(|gaps| gaps.offsets));
        } else {
            unknown.extend(self.chain.unproven_offsets(partition.bounds));
        }
        unknown
    }
}

impl SkipIndex for IndexSearch {
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck> {
        self.partitions[slot].iter().map(|&(_, log_check)| log_check).collect()
    }

    fn time_limits(&self, slot: Slot, partition: &PartitionRange<'_>) -> TimeLimits {
        let PartitionRange { bounds, ref range, check_results, .. } = *partition;
        let mut limits = TimeLimits::NONE;
        for ((index, _), &check_result) in self.partitions[slot].iter().zip(check_results) {
            let Some(late_start) = index.late_start else { continue };
            if !matches!(index.chain.is_usable(bounds, check_result), Ok(true)) {
                continue;
            }
            let unknown = index.unknown_offsets(partition);
            let in_log = unknown.iter().filter(|it| it.end > bounds.start);
            let late_start = in_log.map(|it| it.start).fold(late_start, i64::min);
            let in_range =
                unknown.iter().chain(&index.hits.ranges).filter(|it| it.start < range.end);
            let match_end = in_range.map(|it| it.end).max().unwrap_or(range.start);
            limits.late_start = limits.late_start.max(late_start);
            limits.match_end = limits.match_end.min(match_end);
        }
        limits
    }

    /// The candidates are the offsets that none of the usable indexes rules out.
    fn candidates(&mut self, slot: Slot, partition: &PartitionRange<'_>) -> Option<Candidates> {
        let PartitionRange { bounds, ref range, check_results, .. } = *partition;
        let mut all_hits = Vec::new();
        // The chain that covers the most of the range, and how many offsets that is.
        let mut widest = None;
        for ((index, _), &check_result) in
            std::mem::take(&mut self.partitions[slot]).into_iter().zip(check_results)
        {
            let is_usable = index.chain.is_usable(bounds, check_result);
            // An index that was asked only for times need not be of this log.
            if index.late_start.is_none() {
                self.faults
                    .extend(is_usable.clone().err().or_else(|| index.replica_fault(partition)));
            }
            if !matches!(is_usable, Ok(true)) {
                continue;
            }
            let unknown = index.unknown_offsets(partition);
            let covered =
                overlap(range, range) - unknown.iter().map(|it| overlap(it, range)).sum::<u64>();
            let PartitionHits { chain, mut hits, .. } = index;
            // The scan may read past its range, if the log is compacted meanwhile. Hits are not kept
            // for those offsets, so they count as not covered.
            hits.ranges.push(range.end..i64::MAX);
            hits.ranges.extend(unknown);
            all_hits.push(hits);
            if widest.as_ref().is_none_or(|&(_, most)| covered > most) {
                widest = Some((chain, covered));
            }
        }
        let (chain, covered) = widest?;
        self.indexed_offsets = self.indexed_offsets.saturating_add(covered);
        let hits = all_hits.into_iter().reduce(Hits::intersect)?;
        let offsets = chain.offsets()?;
        Some(hits.into_candidates(chain.batch_totals(), offsets.end - offsets.start, partition))
    }

    fn report(&self, summary: &mut Summary) {
        summary.indexed_offsets = self.indexed_offsets;
        summary.index_faults = distinct(&self.faults);
        summary.indexes_with_other_settings.clone_from(&self.indexes_with_other_settings);
    }
}
