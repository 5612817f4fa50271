//! What a query asks of each index, and what one index answers for one partition.
//!
//! An index is asked either for *terms* (the query's keys, or the values that its filters require) or
//! for times. A *fault* is an error that makes a file unusable, but does not fail the scan.

use std::path::PathBuf;
use std::sync::Arc;

use super::blocks::TimeSpan;
use super::file_chain::{ChainSource, FileChain};
use super::header::IndexIdentity;
use super::hits::{Hits, join_ranges};
use super::index_file::IndexFile;
use super::indexer::hash_term;
use super::paths::{self, FilesByPartition};
use super::term_search::{self, Clause, TermHash};
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::query::{IndexName, IndexRoot, Query};

/// What a query can ask of indexes, whether or not they exist.
pub(super) struct Questions {
    /// For each index, the clauses that a match must satisfy. The query's keys come first.
    terms: Vec<(IndexName, Vec<Clause>)>,
    times: Option<TimeQuestion>,
}

#[derive(Clone, Copy)]
struct TimeQuestion {
    wanted: TimeSpan,
    /// The timestamps of the records that count as well past the query's `until`.
    late: TimeSpan,
}

#[derive(Clone, Copy)]
enum Question<'a> {
    Terms(&'a [Clause]),
    Times(TimeQuestion),
}

/// A question for one index of one topic.
pub(super) struct Lookup<'a> {
    name: IndexName,
    question: Question<'a>,
    directory: PathBuf,
    files: FilesByPartition,
}

/// What one index says about the offsets that it covers in one partition.
pub(super) struct PartitionHits {
    pub(super) chain: FileChain,
    pub(super) hits: Hits,
    /// If the index was asked for times, the offset below which none of its records is late.
    pub(super) late_start: Option<i64>,
}

impl Questions {
    pub(super) fn of(query: &Query, folder: &IndexRoot) -> Self {
        let hash = |term: &[u8], key_number| TermHash {
            hash: hash_term(term, folder.hash_mask),
            key_number,
        };
        let mut questions = Self { terms: Vec::new(), times: None };
        if let Some(key) = query.only_key() {
            questions.add(&IndexName::key(), Clause::new([hash(key, Some(0))]));
        } else if let Some(keys) = &query.keys {
            // With `naming`, the query's keys are in decoded form, which has an index of its own.
            let name = query.naming.as_ref().map_or_else(IndexName::key, |it| it.index.clone());
            let terms = keys.iter().zip(0..).map(|(key, number)| hash(key, Some(number)));
            let further = query.naming.iter().flat_map(|it| &it.further_terms);
            let further = further.map(|(term, number)| hash(term, Some(*number as u32)));
            questions.add(&name, Clause::new(terms.chain(further)));
        }
        // A query for the latest records as of an upper bound must also see each key's versions past
        // that bound, whatever their times, and whether or not they pass the filters.
        if query.is_as_of_bound() {
            return questions;
        }
        // Limits on matches are applied by key. A query with no keys counts all its matches as those
        // of key 0.
        let key_number = query.keys.is_none().then_some(0);
        for term in query.filters.iter().flat_map(|filter| &filter.terms) {
            let terms = term.alternatives.iter().map(|term| hash(term, key_number));
            questions.add(&term.name, Clause::new(terms));
        }
        questions.times = query.since.or(query.until).map(|_| TimeQuestion {
            wanted: TimeSpan {
                least: query.since.unwrap_or(i64::MIN),
                greatest: query.until.map_or(i64::MAX, |until| until.saturating_sub(1)),
            },
            late: match query.cut_time().or(query.late_time()) {
                Some(least) => TimeSpan { least, greatest: i64::MAX },
                None => TimeSpan::EMPTY,
            },
        });
        questions
    }

    fn add(&mut self, name: &IndexName, clause: Clause) {
        match self.terms.iter_mut().find(|(known, _)| known == name) {
            Some((_, clauses)) => clauses.push(clause),
            None => self.terms.push((name.clone(), vec![clause])),
        }
    }

    /// A look-up for each question that one of the topic's indexes has files for.
    pub(super) fn lookups(
        &self,
        folder: &IndexRoot,
        topic: &TopicLayout,
        faults: &mut Vec<Error>,
    ) -> Vec<Lookup<'_>> {
        let terms = self.terms.iter().map(|(name, it)| (name.clone(), Question::Terms(it)));
        let mut questions = Vec::from_iter(terms);
        if let Some(times) = self.times {
            // Every index has the times, whatever its settings.
            for name in or_fault(paths::index_names(&folder.path, topic), faults) {
                let name = IndexName { name: name.into(), settings: "".into() };
                questions.push((name, Question::Times(times)));
            }
        }
        let lookup = |(name, question)| {
            let directory = paths::index_directory(&folder.path, topic, &name);
            let files = or_fault(paths::list_files(&directory), faults);
            (!files.is_empty()).then_some(Lookup { name, question, directory, files })
        };
        questions.into_iter().filter_map(lookup).collect()
    }
}

fn or_fault<T: Default>(result: Result<T>, faults: &mut Vec<Error>) -> T {
    result.map_err(|fault| faults.push(fault)).unwrap_or_default()
}

impl Lookup<'_> {
    /// About how many searches of a file this takes in each partition.
    pub(super) fn search_count(&self) -> usize {
        match self.question {
            Question::Terms(clauses) => 1 + clauses.iter().map(Clause::len).sum::<usize>(),
            Question::Times(_) => 1,
        }
    }

    /// The index's name, if it is asked for a filter's terms and was built with other settings. One
    /// file is taken to speak for all.
    pub(super) fn name_if_settings_differ(&self) -> Option<Arc<str>> {
        let IndexName { name, settings } = &self.name;
        if !matches!(self.question, Question::Terms(_)) || *name == IndexName::key().name {
            return None;
        }
        let file = IndexFile::open(&self.files.values().flatten().next()?.path).ok()??;
        (file.header.identity.name.settings != *settings).then(|| name.clone())
    }

    /// Returns `None` if the partition has no usable file, or if its times rule nothing out. If a
    /// file has more hits than are left of `max_hits`, all its offsets count as hits.
    pub(super) fn search(
        &self,
        topic: &TopicLayout,
        partition: i32,
        max_hits: u64,
        faults: &mut Vec<Error>,
    ) -> Option<PartitionHits> {
        let source = ChainSource {
            identity: &IndexIdentity::new(topic, partition, &self.name),
            takes_any_settings: matches!(self.question, Question::Times(_)),
            directory: &self.directory,
            paths: self.files.get(&partition)?,
        };
        match self.question {
            Question::Terms(clauses) => search_terms(&source, clauses, max_hits, faults),
            Question::Times(times) => search_times(&source, times, faults),
        }
    }
}

fn search_terms(
    source: &ChainSource<'_>,
    clauses: &[Clause],
    mut max_hits: u64,
    faults: &mut Vec<Error>,
) -> Option<PartitionHits> {
    let (chain, of_files) = source.read(faults, |file| {
        let hits = term_search::search_file(file, clauses, max_hits)?;
        max_hits = max_hits.saturating_sub(hits.len() as u64);
        Ok(hits)
    });
    let hits = of_files.into_iter().reduce(|mut all, hits| {
        all.append(hits);
        all
    })?;
    Some(PartitionHits { chain, hits, late_start: None })
}

fn search_times(
    source: &ChainSource<'_>,
    TimeQuestion { wanted, late }: TimeQuestion,
    faults: &mut Vec<Error>,
) -> Option<PartitionHits> {
    let mut own_faults = Vec::new();
    let (chain, of_files) = source.read(&mut own_faults, |file| {
        let late_start = file.offsets_with_times(late)?.first().map(|offsets| offsets.start);
        Ok((file.offsets_with_times(wanted)?, late_start))
    });
    // The query did not ask for this index by name, so it is no fault if it is of another log.
    faults.extend(own_faults.into_iter().filter(|fault| fault.kind() != ErrorKind::LogChanged));
    let covered = chain.offsets()?;
    let late_start = of_files.iter().filter_map(|&(_, start)| start).min().unwrap_or(covered.end);
    let mut ranges = Vec::from_iter(of_files.into_iter().flat_map(|(ranges, _)| ranges));
    join_ranges(&mut ranges);
    let hits = Hits::anywhere_in(ranges);
    (hits.ranges != [covered]).then_some(PartitionHits {
        chain,
        hits,
        late_start: Some(late_start),
    })
}
