//! The collector of a scan for records, which copies one job's matches out of their batches.
//!
//! A *job* decodes and matches the bytes of one read, and its *collector* keeps what the answer
//! needs of them. A query's *upper bound* is its `until` or its end offset.

use std::iter;

use super::match_run::MatchRun;
use super::{ChunkMatcher, Collector, ErasedOutput};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::record::{Record, RecordPacker};

/// The output of one job.
#[derive(Default)]
pub(super) struct RecordMatches {
    /// The matches, by ascending offset.
    pub(super) records: Vec<Record>,
    /// A job that formats its matches has them here instead. The runs are by ascending offset.
    pub(super) formatted: Vec<MatchRun>,
    /// For each record, the index of its key among the query's keys. It is empty if the answer
    /// needs only one merge.
    pub(super) key_numbers: Vec<usize>,
    /// The records of wanted keys that lie past the query's upper bound.
    pub(super) later_versions: Vec<LaterVersion>,
}

/// A record of a wanted key that lies past the query's upper bound.
#[derive(Clone, Copy)]
pub(super) struct LaterVersion {
    pub(super) key_number: usize,
    pub(super) offset: i64,
}

impl RecordMatches {
    /// Each record with the number of its key, which is 0 if numbers were not collected.
    pub(super) fn with_key_numbers(&self) -> impl Iterator<Item = (&Record, usize)> {
        self.records.iter().zip(self.key_numbers.iter().copied().chain(iter::repeat(0)))
    }
}

pub(super) struct RecordCollector {
    /// Packs the copies into shared blocks. It is created at the first batch.
    packer: Option<RecordPacker>,
    matches: RecordMatches,
    with_key_numbers: bool,
    /// Whether to collect transaction markers and aborted records too.
    with_markers: bool,
}

impl RecordCollector {
    pub(super) fn new(with_key_numbers: bool, with_markers: bool) -> Self {
        Self { packer: None, matches: RecordMatches::default(), with_key_numbers, with_markers }
    }
}

impl Collector for RecordCollector {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        if !is_visible && !self.with_markers {
            return chunk_matcher.skip();
        }
        let (topic, partition) = chunk_matcher.topic_partition();
        let packer = self.packer.get_or_insert_with(|| RecordPacker::new(topic.clone(), partition));
        let RecordMatches { key_numbers, later_versions, .. } = &mut self.matches;
        chunk_matcher.each_match(batch, decoder, |record, position| {
            if position.is_later {
                // Only a key's last version matters, so consecutive versions of one key take one
                // entry.
                later_versions.pop_if(|last| last.key_number == position.key_number);
                later_versions.push(LaterVersion {
                    key_number: position.key_number,
                    offset: position.offset,
                });
            } else {
                packer.push(record);
                if self.with_key_numbers {
                    key_numbers.push(position.key_number);
                }
            }
            Ok(())
        })
    }

    fn memory_size(&self) -> usize {
        let later_versions = size_of_val(&self.matches.later_versions[..]);
        self.packer.as_ref().map_or(0, RecordPacker::memory_size) + later_versions
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        let records = self.packer.take()?.finish();
        let matches = RecordMatches { records, ..std::mem::take(&mut self.matches) };
        let is_empty = matches.records.is_empty() && matches.later_versions.is_empty();
        (!is_empty).then(|| Box::new(matches) as ErasedOutput)
    }
}
