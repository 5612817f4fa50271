//! Looks up a query's terms in its indexes, before the scan starts.
//!
//! An index maps the hashes of *terms* (byte strings) to offsets, and has several files for each
//! partition. The terms to look up are the query's keys, and the values that its filters require. A
//! *hit* is an offset at which an index has a term's hash. The hits are gathered first. The engine
//! then checks that the log is the one that was indexed, and asks for the *candidates*: the offsets
//! that it has to read.
//!
//! A *fault* is an error that makes a file unusable, but does not fail the scan.

use std::ops::Range;

use super::errors::damaged;
use super::file_chain::FileChain;
use super::header::IndexIdentity;
use super::hits::{Hit, Hits, read_cost};
use super::index_file::IndexFile;
use super::indexer::{ANY_TERM, hash_term};
use super::paths::{self, FilesByPartition};
use crate::engine::skip_index::{Candidates, LogCheck, PartitionRange, SkipIndex};
use crate::engine::{Selection, Slot, TopicLayout};
use crate::error::{Error, Result};
use crate::query::{IndexName, IndexRoot, Query};
use crate::summary::Summary;
use crate::system::in_parallel;

/// The most hits that are kept for all partitions together. Each partition gets an equal share. If
/// a file has more hits than are left of that share, all the offsets that the file covers are read.
const MAX_HITS: usize = 1 << 20;

/// A file may always have this many hits, whatever is left of its partition's share.
const MIN_HITS_PER_FILE: u64 = 64;

/// If one term has too many hits in a file, only this many of its first hits and this many of its
/// last are listed. All the offsets between those are read.
const HITS_AT_EACH_END: u64 = 16;

/// Fewer look-ups than this take less time than starting a thread.
const MIN_PARALLEL_LOOK_UPS: usize = 512;

/// One index that could serve the query, and the terms to look up in it.
struct IndexLookup {
    name: IndexName,
    /// The terms, by ascending hash.
    terms: Vec<TermHash>,
    /// The index's files for each of the scan's topics.
    files: Vec<FilesByPartition>,
}

struct TermHash {
    hash: u32,
    /// If the term's hits can match only one of the query's keys, that key's index among them.
    key_number: Option<u32>,
}

/// What one index says about one partition.
struct PartitionHits {
    chain: FileChain,
    /// What the log must confirm before the hits can be trusted.
    log_check: LogCheck,
    hits: Hits,
}

/// The results of all look-ups for one scan.
struct IndexSearch {
    /// For each slot (a partition's index within the scan), the hits of every index that has files
    /// for it. They are taken out when the engine asks for the slot's candidates.
    partitions: Vec<Vec<PartitionHits>>,
    /// How many of the scan's offsets the chosen indexes cover.
    indexed_offsets: u64,
    /// Why some files could not be used. These errors do not fail the scan.
    faults: Vec<Error>,
}

/// Searches the indexes that can serve the query. Returns `None` if no index can, and there is no
/// fault to report either.
pub(crate) fn skip_index(query: &Query, selection: &Selection) -> Option<Box<dyn SkipIndex>> {
    let mut faults = Vec::new();
    let lookups = plan_lookups(query, query.index.as_ref()?, selection, &mut faults);
    if lookups.is_empty() && faults.is_empty() {
        return None;
    }

    let terms: usize = lookups.iter().map(|lookup| lookup.terms.len()).sum();
    let is_small = terms * selection.len() < MIN_PARALLEL_LOOK_UPS;
    let threads = if is_small { Some(1) } else { query.threads };
    let max_hits = (MAX_HITS / selection.len().max(1)) as u64;
    let results = in_parallel(threads, selection.partitions.clone(), |(topic, partition)| {
        let (layout, _) = &selection.topics[topic];
        let mut faults = Vec::new();
        let hits = lookups.iter().filter_map(|lookup| {
            lookup.search_partition(topic, layout, partition, max_hits, &mut faults)
        });
        (hits.collect(), faults)
    });
    let (partitions, file_faults): (_, Vec<_>) = results.into_iter().unzip();
    faults.extend(file_faults.into_iter().flatten());
    Some(Box::new(IndexSearch { partitions, indexed_offsets: 0, faults }))
}

/// Returns a look-up for the query's keys and one for each term of its filters, wherever the folder
/// has the index for it.
fn plan_lookups(
    query: &Query,
    folder: &IndexRoot,
    selection: &Selection,
    faults: &mut Vec<Error>,
) -> Vec<IndexLookup> {
    let hash = |term, key_number| TermHash { hash: hash_term(term, folder.hash_mask), key_number };
    let mut lookups = Vec::new();
    if let Some(key) = query.only_key() {
        let terms = [hash(key, Some(0))];
        lookups.extend(IndexLookup::new(IndexName::key(), terms, folder, selection, faults));
    } else if let Some(keys) = &query.keys {
        // With `naming`, the query's keys are in decoded form, which has an index of its own.
        let name = query.naming.as_ref().map_or_else(IndexName::key, |it| it.index.clone());
        let terms = keys.iter().zip(0..).map(|(key, number)| hash(key, Some(number)));
        lookups.extend(IndexLookup::new(name, terms, folder, selection, faults));
    }
    // A query for the latest records as of an upper bound must also see each key's versions past
    // that bound, whether or not they pass the filters. So a filter's index cannot serve it.
    if !query.is_as_of_bound() {
        // Limits on matches are applied by key. A query with no keys counts all its matches as
        // those of key 0.
        let key_number = query.keys.is_none().then_some(0);
        for term in query.filters.iter().flat_map(|filter| &filter.terms) {
            let terms = [hash(&term.bytes, key_number)];
            lookups.extend(IndexLookup::new(term.name.clone(), terms, folder, selection, faults));
        }
    }
    lookups
}

impl IndexLookup {
    /// Returns `None` if none of the scan's topics has files for this index.
    fn new(
        name: IndexName,
        terms: impl IntoIterator<Item = TermHash>,
        folder: &IndexRoot,
        selection: &Selection,
        faults: &mut Vec<Error>,
    ) -> Option<Self> {
        let mut files = Vec::new();
        for (topic, _) in &selection.topics {
            match paths::list_files(&paths::index_directory(&folder.path, topic, &name)) {
                Ok(of_topic) => files.push(of_topic),
                Err(fault) => {
                    faults.push(fault);
                    files.push(FilesByPartition::new());
                }
            }
        }
        if files.iter().all(FilesByPartition::is_empty) {
            return None;
        }
        // Records that an indexer could not give terms are under this hash, and must be read by
        // every search.
        let any_term = TermHash { hash: ANY_TERM, key_number: None };
        let mut terms: Vec<_> = terms.into_iter().chain([any_term]).collect();
        terms.sort_unstable_by_key(|term| term.hash);
        Some(Self { name, terms, files })
    }

    /// Returns `None` if the partition has no usable file. `topic` is the index of `layout` among
    /// the scan's topics.
    fn search_partition(
        &self,
        topic: usize,
        layout: &TopicLayout,
        partition: i32,
        max_hits: u64,
        faults: &mut Vec<Error>,
    ) -> Option<PartitionHits> {
        let files = self.files[topic].get(&partition)?;
        let identity = IndexIdentity::new(layout, partition, &self.name);
        let mut hits = Hits::default();
        let chain = FileChain::read(&identity, files, faults, |file| {
            let allowed = max_hits.saturating_sub(hits.single.len() as u64);
            hits.append(self.search_file(file, allowed)?);
            Ok(())
        });
        Some(PartitionHits { log_check: chain.log_check(layout.id)?, chain, hits })
    }

    /// Returns the file's hits for all terms. Where there are more than about `max_hits`, it
    /// returns ranges of offsets in their place.
    fn search_file(&self, file: &mut IndexFile, max_hits: u64) -> Result<Hits> {
        // With as many hits as batches, reading only the hits would save nothing.
        let max_hits = max_hits.min(file.header.batch_totals.batches).max(MIN_HITS_PER_FILE);
        let mut hits = Hits::default();
        let mut from = 0;
        for same_hash in self.terms.chunk_by(|a, b| a.hash == b.hash) {
            // If several terms have this hash, a hit could be of any of them.
            let key_number = if let [only] = same_hash { only.key_number } else { None };
            let Range { start, end } = file.find(same_hash[0].hash, from)?;
            // The positions of the entries that are not listed one by one.
            let mut middle = end..end;
            if end - start > max_hits {
                middle = start + HITS_AT_EACH_END..end - HITS_AT_EACH_END;
                let first = file.offset_at(middle.start)?;
                let last = file.offset_at(middle.end - 1)?;
                if first > last {
                    return Err(damaged(&file.path, "its entries are out of order"));
                }
                hits.dense_ranges.push(first..last + 1);
            }
            for position in (start..middle.start).chain(middle.end..end) {
                hits.single.push(Hit { offset: file.offset_at(position)?, key_number });
            }
            if hits.single.len() as u64 > max_hits {
                return Ok(Hits::anywhere_in(file.header.offsets.clone()));
            }
            from = end;
        }
        Ok(hits)
    }
}

impl SkipIndex for IndexSearch {
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck> {
        self.partitions[slot].iter().map(|index| index.log_check).collect()
    }

    /// Of several usable indexes, this takes the one that leaves least to read.
    fn candidates(&mut self, slot: Slot, partition: &PartitionRange<'_>) -> Option<Candidates> {
        let range = &partition.range;
        let indexes = std::mem::take(&mut self.partitions[slot]);
        let mut choices = Vec::new();
        for (index, &check_result) in indexes.into_iter().zip(partition.check_results) {
            if !index.chain.is_usable(partition, check_result, &mut self.faults) {
                continue;
            }
            let totals = index.chain.batch_totals();
            // Some scans must see every gap that the cleaner has left, and an index does not record
            // where its gaps are.
            if partition.needs_gaps && totals.has_gaps {
                continue;
            }
            if let Some(covered) = index.chain.offsets() {
                let candidates = index.hits.into_candidates(covered.clone(), totals, partition);
                choices.push((candidates, covered));
            }
        }
        let (candidates, covered) =
            choices.into_iter().min_by_key(|(candidates, _)| read_cost(candidates, range))?;
        let width = covered.end.min(range.end) - covered.start.max(range.start);
        self.indexed_offsets = self.indexed_offsets.saturating_add(width.max(0).cast_unsigned());
        Some(candidates)
    }

    fn report(&self, summary: &mut Summary) {
        summary.indexed_offsets = self.indexed_offsets;
        summary.index_faults = self.faults.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::super::header::FileHeader;
    use super::super::index_file::pack_entry;
    use super::*;
    use crate::batch_id::BatchId;

    #[test]
    fn entries_that_are_out_of_order_are_a_fault_whatever_the_checksums_say() {
        let folder = tempfile::tempdir().unwrap();
        let name = IndexName::key();
        let identity = IndexIdentity::new(&TopicLayout::new("t".into(), vec![0]), 0, &name);
        let last = BatchId { offset: 0, last_offset: 99, leader_epoch: None, crc: 0, records: 100 };
        let header =
            FileHeader { offsets: 0..100, last_batch: Some(last), ..FileHeader::empty(identity) };
        let descending = (0..100).rev().map(|offset| Ok(pack_entry(7, offset)));
        let header = IndexFile::write(folder.path(), header, descending).unwrap();

        let mut file = IndexFile::open(&paths::file_path(folder.path(), &header)).unwrap().unwrap();
        let terms = vec![TermHash { hash: 7, key_number: None }];
        let lookup = IndexLookup { name, terms, files: Vec::new() };
        let error = lookup.search_file(&mut file, 0).err().unwrap();
        assert!(error.to_string().contains("out of order"));
    }
}
