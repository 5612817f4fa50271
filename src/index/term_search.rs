//! Looks terms up in one index file.
//!
//! A *term* is a byte string that is indexed, such as a key or a word. A *clause* is a list of terms
//! of which a matching record has at least one. A *hit* is a record or a block that has, by their
//! hashes, a term of every clause.

use std::ops::Range;

use super::entries::{entry, location_of};
use super::hits::{Hit, Hits};
use super::index_file::IndexFile;
use super::indexer::ANY_TERM;
use crate::error::Result;

/// A file may always have this many hits, whatever is left of its partition's share.
const MIN_HITS_PER_FILE: u64 = 64;

/// If one term has too many hits in a file, only this many of its first hits and this many of its
/// last are listed. All the offsets between those are read.
const HITS_AT_EACH_END: u64 = 16;

pub(super) struct TermHash {
    pub(super) hash: u32,
    /// If the term's hits can match only one of the query's keys, that key's index among them.
    pub(super) key_number: Option<u32>,
}

/// Terms of which a matching record has at least one, by ascending hash.
pub(super) struct Clause(Vec<TermHash>);

impl Clause {
    pub(super) fn new(terms: impl IntoIterator<Item = TermHash>) -> Self {
        let mut terms = Vec::from_iter(terms);
        terms.sort_unstable_by_key(|term| term.hash);
        Self(terms)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// How many entries the file has for these terms.
    fn count_in(&self, file: &mut IndexFile) -> Result<u64> {
        let mut count = 0;
        let mut from = 0;
        for term in &self.0 {
            let found = file.find(term.hash, from)?;
            count += found.end - found.start;
            from = found.end;
        }
        Ok(count)
    }

    /// Keeps those of the ascending locations at which the file has one of these terms.
    fn filter(&self, file: &mut IndexFile, locations: Vec<u32>) -> Result<Vec<u32>> {
        let mut has_term = vec![false; locations.len()];
        for term in &self.0 {
            let mut from = 0;
            for (&location, has_term) in locations.iter().zip(&mut has_term) {
                *has_term = *has_term || file.has_entry(entry(term.hash, location), &mut from)?;
            }
        }
        Ok(locations.into_iter().zip(has_term).filter_map(|(it, has)| has.then_some(it)).collect())
    }
}

/// Returns the file's hits, for at least one clause. Where there are more than about `max_hits`, it
/// returns ranges of offsets in their place.
///
/// Only the rarest clause's entries are listed, and each is then sought in the other clauses. So a
/// term that is in every record adds almost nothing to the cost.
pub(super) fn search_file(file: &mut IndexFile, clauses: &[Clause], max_hits: u64) -> Result<Hits> {
    let mut by_rarity = Vec::new();
    for clause in clauses {
        let count = if clauses.len() > 1 { clause.count_in(file)? } else { 0 };
        by_rarity.push((count, clause));
    }
    by_rarity.sort_by_key(|&(count, _)| count);
    let (_, Clause(rarest)) = by_rarity.remove(0);
    let others = Vec::from_iter(by_rarity.into_iter().map(|(_, clause)| clause));

    // With as many hits as batches, reading only the hits would save nothing.
    let useful_hits = max_hits.min(file.header.batch_totals.batches).max(MIN_HITS_PER_FILE);
    let max_listed = if others.is_empty() { useful_hits } else { max_hits.max(useful_hits) };
    let mut search = FileSearch { file, max_listed, hits: Hits::default(), from: 0 };
    // Records that an indexer could not give terms are under this hash, and every search reads them.
    search.add_hits(ANY_TERM, None, &[])?;
    for same_hash in rarest.chunk_by(|a, b| a.hash == b.hash) {
        // If several terms have this hash, a hit could be of any of them.
        let key_number = if let [only] = same_hash { only.key_number } else { None };
        search.add_hits(same_hash[0].hash, key_number, &others)?;
        if search.hits.len() as u64 > useful_hits {
            return Ok(Hits::anywhere_in([search.file.header.offsets.clone()]));
        }
    }
    Ok(search.hits)
}

struct FileSearch<'a> {
    file: &'a mut IndexFile,
    /// The most entries of one hash that are listed one by one.
    max_listed: u64,
    hits: Hits,
    /// The entries before this position have lower hashes than any that is still to be sought.
    from: u64,
}

impl FileSearch<'_> {
    /// Adds the locations that have this hash, and a term of each of the `others`.
    fn add_hits(&mut self, hash: u32, key_number: Option<u32>, others: &[&Clause]) -> Result<()> {
        let Self { file, hits, .. } = self;
        let Range { start, end } = file.find(hash, self.from)?;
        self.from = end;
        // The positions of the entries that are not listed one by one.
        let mut middle = end..end;
        if end - start > self.max_listed {
            middle = start + HITS_AT_EACH_END..end - HITS_AT_EACH_END;
            let first = location_of(file.entry_at(middle.start)?);
            let last = location_of(file.entry_at(middle.end - 1)?);
            if first > last {
                return Err(file.pages.damaged("its entries are out of order"));
            }
            hits.ranges.push(file.offsets_at(first)?.start..file.offsets_at(last)?.end);
        }
        let listed = (start..middle.start).chain(middle.end..end);
        let mut locations =
            listed.map(|at| file.entry_at(at).map(location_of)).collect::<Result<Vec<_>>>()?;
        for clause in others {
            locations = clause.filter(file, locations)?;
        }
        for location in locations {
            let offsets = file.offsets_at(location)?;
            if file.header.is_by_block {
                hits.ranges.push(offsets);
            } else {
                hits.single.push(Hit { offset: offsets.start, key_number });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::blocks::{Block, TimeSpan};
    use super::super::file_writer::write_file;
    use super::super::header::{FileHeader, IndexIdentity};
    use super::super::paths;
    use super::*;
    use crate::batch_id::BatchId;
    use crate::engine::TopicLayout;
    use crate::query::IndexName;

    #[test]
    fn entries_that_are_out_of_order_are_a_fault_whatever_the_checksums_say() {
        let folder = tempfile::tempdir().unwrap();
        let identity =
            IndexIdentity::new(&TopicLayout::new("t".into(), vec![0]), 0, &IndexName::key());
        let last = BatchId { offset: 0, last_offset: 99, leader_epoch: None, crc: 0, records: 100 };
        let header =
            FileHeader { offsets: 0..100, last_batch: Some(last), ..FileHeader::empty(identity) };
        let block = Block { end: 100, times: TimeSpan::EMPTY, bytes: 0 };
        let descending = (0..100).rev().map(|offset| Ok(entry(7, offset)));
        let header = write_file(folder.path(), header, &[block], descending).unwrap();

        let mut file = IndexFile::open(&paths::file_path(folder.path(), &header)).unwrap().unwrap();
        let clause = Clause::new([TermHash { hash: 7, key_number: None }]);
        let error = search_file(&mut file, &[clause], 0).err().unwrap();
        assert!(error.to_string().contains("out of order"));
    }
}
