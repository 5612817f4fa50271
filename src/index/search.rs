//! Looking a query's terms up, before its scan starts.

use std::ops::Range;

use super::candidates::{Hit, Hits};
use super::chain::Chain;
use super::folder::{self, Files};
use super::header::Identity;
use super::indexer::{ANY_TERM, hash};
use super::run::{Run, damaged};
use crate::engine::skip_index::{Candidates, LogCheck, PartitionRange, SkipIndex};
use crate::engine::{Selection, Slot};
use crate::error::{Error, Result};
use crate::query::{IndexName, Query};
use crate::summary::Summary;
use crate::system::in_parallel;

/// The hits that are held for all partitions together. Past its share, a run is scanned.
const MAX_HITS: usize = 1 << 20;

/// A run always has room for this many.
const LEAST_HITS: u64 = 64;

/// Of a term with too many hits, this many at each end are still told apart.
const END_HITS: u64 = 16;

/// Fewer look-ups than this are over before a thread could start.
const PARALLEL_LOOK_UPS: usize = 512;

/// One index that could serve the query.
struct Question {
    name: IndexName,
    /// Each term's hash and number, ascending.
    terms: Vec<(u32, Option<u32>)>,
    /// By topic.
    files: Vec<Files>,
}

struct Finding {
    chain: Chain,
    log_check: LogCheck,
    hits: Hits,
}

struct Search {
    /// By slot, until that is placed.
    findings: Vec<Vec<Finding>>,
    indexed_offsets: u64,
    faults: Vec<Error>,
}

pub(crate) fn skip_index(query: &Query, selection: &Selection) -> Option<Box<dyn SkipIndex>> {
    let (folder, mut faults) = (query.index.as_ref()?, Vec::new());
    let mut question = |name: &IndexName, terms: &mut dyn Iterator<Item = (&[u8], Option<u32>)>| {
        let files = selection.topics.iter().map(|(topic, _)| {
            let files = folder::files(&folder::directory(&folder.path, topic, name));
            files.map_err(|fault| faults.push(fault)).unwrap_or_default()
        });
        let files =
            Some(files.collect::<Vec<_>>()).filter(|all| all.iter().any(|it| !it.is_empty()))?;
        let terms = terms.map(|(term, number)| (hash(term, folder.hash_mask), number));
        let mut terms: Vec<_> = terms.chain([(ANY_TERM, None)]).collect();
        terms.sort_unstable_by_key(|&(hash, _)| hash);
        Some(Question { name: name.clone(), terms, files })
    };

    let mut questions = Vec::new();
    if let Some(key) = query.only_key() {
        questions.extend(question(&IndexName::key(), &mut [(key, Some(0))].into_iter()));
    } else if let Some(keys) = &query.keys {
        let name = query.naming.as_ref().map_or_else(IndexName::key, |it| it.index.clone());
        questions.extend(question(&name, &mut keys.iter().zip((0..).map(Some))));
    }
    // A filter says nothing of a key's later versions, which such a query has to see.
    for term in query.filters.iter().flat_map(|it| &it.terms).filter(|_| !query.is_as_of_bound()) {
        let number = query.keys.is_none().then_some(0);
        questions.extend(question(&term.name, &mut [(&*term.bytes, number)].into_iter()));
    }

    if questions.is_empty() && faults.is_empty() {
        return None;
    }

    let look_ups = questions.iter().map(|it| it.terms.len()).sum::<usize>() * selection.len();
    let threads = if look_ups < PARALLEL_LOOK_UPS { Some(1) } else { query.threads };
    let room = (MAX_HITS / selection.len().max(1)) as u64;
    let results = in_parallel(threads, selection.places.clone(), |place| {
        let mut faults = Vec::new();
        let ask = |question: &Question| question.ask(selection, place, room, &mut faults);
        (questions.iter().filter_map(ask).collect(), faults)
    });
    let (findings, later_faults): (_, Vec<_>) = results.into_iter().unzip();
    faults.extend(later_faults.into_iter().flatten());
    Some(Box::new(Search { findings, indexed_offsets: 0, faults }))
}

impl Question {
    fn ask(
        &self,
        selection: &Selection,
        (topic, partition): (usize, i32),
        room: u64,
        faults: &mut Vec<Error>,
    ) -> Option<Finding> {
        let (files, layout) = (self.files[topic].get(&partition)?, &selection.topics[topic].0);
        let (identity, mut hits) = (Identity::new(layout, partition, &self.name), Hits::default());
        let chain = Chain::read(&identity, files, faults, |run| {
            let room = room.saturating_sub(hits.single.len() as u64);
            self.look_up(run, room).map(|found| hits.append(found))
        });
        Some(Finding { log_check: chain.log_check(layout.id)?, chain, hits })
    }

    /// With as many hits as batches, there is nothing to gain over reading them all.
    fn look_up(&self, run: &mut Run, room: u64) -> Result<Hits> {
        let room = room.min(run.header.volume.batches).max(LEAST_HITS);
        let (mut hits, mut from) = (Hits::default(), 0);
        for alike in self.terms.chunk_by(|a, b| a.0 == b.0) {
            let term = if let [(_, number)] = alike { *number } else { None };
            let Range { start, end } = run.find(alike[0].0, from)?;
            let mut middle = end..end;
            if end - start > room {
                middle = start + END_HITS..end - END_HITS;
                let (first, last) = (run.offset(middle.start)?, run.offset(middle.end - 1)?);
                if first > last {
                    return Err(damaged(&run.path, "its entries are out of order"));
                }
                hits.spans.push(first..last + 1);
            }
            for position in (start..middle.start).chain(middle.end..end) {
                hits.single.push(Hit { offset: run.offset(position)?, term });
            }
            if hits.single.len() as u64 > room {
                return Ok(Hits::anywhere_in(run.header.offsets.clone()));
            }
            from = end;
        }
        Ok(hits)
    }
}

impl SkipIndex for Search {
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck> {
        self.findings[slot].iter().map(|finding| finding.log_check).collect()
    }

    /// Of several indexes, the one that leaves least to read.
    fn candidates(&mut self, slot: Slot, placed: &PartitionRange<'_>) -> Option<Candidates> {
        let findings =
            std::mem::take(&mut self.findings[slot]).into_iter().zip(placed.check_results);
        let sound = findings.filter(|(it, said)| it.chain.holds(placed, **said, &mut self.faults));
        let options = sound.filter_map(|(Finding { chain, hits, .. }, _)| {
            // The index does not say where its gaps are.
            let covered =
                chain.offsets().filter(|_| !(placed.needs_gaps && chain.volume().has_gaps))?;
            Some((hits.into_leads(covered.clone(), chain.volume(), placed), covered))
        });
        let ((candidates, _), covered) = options.min_by_key(|((_, cost), _)| *cost)?;
        let width = covered.end.min(placed.range.end) - covered.start.max(placed.range.start);
        self.indexed_offsets = self.indexed_offsets.saturating_add(width.max(0).cast_unsigned());
        Some(candidates)
    }

    fn report(&self, summary: &mut Summary) {
        (summary.indexed_offsets, summary.index_faults) =
            (self.indexed_offsets, self.faults.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::super::header::Header;
    use super::super::run::entry;
    use super::*;
    use crate::engine::TopicLayout;
    use crate::engine::skip_index::BatchId;

    #[test]
    fn entries_that_are_out_of_order_are_a_fault_whatever_the_checksums_say() {
        let (folder, name) = (tempfile::tempdir().unwrap(), IndexName::key());
        let identity = Identity::new(&TopicLayout::new("t".into(), vec![0]), 0, &name);
        let last = BatchId { offset: 0, last_offset: 99, leader_epoch: None, crc: 0, records: 100 };
        let header = Header { offsets: 0..100, last: Some(last), ..Header::empty(identity) };
        let entries = (0..100).rev().map(|distance| Ok(entry(7, distance)));
        let header = Run::publish(folder.path(), header, entries).unwrap();

        let mut run = Run::open(&folder::path_of(folder.path(), &header)).unwrap().unwrap();
        let question = Question { name, terms: vec![(7, None)], files: Vec::new() };
        assert!(question.look_up(&mut run, 0).err().unwrap().to_string().contains("out of order"));
    }
}
