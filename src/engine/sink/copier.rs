//! One job's part of a scan for records: copying the matches out of their batches.

use std::iter;

use super::{ChunkMatcher, Collector, ErasedOutput};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::record::{Record, RecordPacker};

/// A job's records, by ascending offset.
#[derive(Default)]
pub(super) struct Matches {
    pub(super) records: Vec<Record>,
    /// Each one's key, where there are several turns.
    pub(super) key_numbers: Vec<usize>,
    /// The key's number and the offset of each version past the query's upper bound.
    pub(super) later_versions: Vec<(usize, i64)>,
}

impl Matches {
    pub(super) fn with_key_numbers(&self) -> impl Iterator<Item = (&Record, usize)> {
        self.records.iter().zip(self.key_numbers.iter().copied().chain(iter::repeat(0)))
    }
}

pub(super) struct Copier {
    packer: Option<RecordPacker>,
    matches: Matches,
    with_key_numbers: bool,
    with_markers: bool,
}

impl Copier {
    pub(super) fn new(with_key_numbers: bool, with_markers: bool) -> Self {
        Self { packer: None, matches: Matches::default(), with_key_numbers, with_markers }
    }
}

impl Collector for Copier {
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
        let (topic, partition) = chunk_matcher.place();
        let packer = self.packer.get_or_insert_with(|| RecordPacker::new(topic.clone(), partition));
        let Matches { key_numbers, later_versions, .. } = &mut self.matches;
        chunk_matcher.each_match(batch, decoder, |record, place| {
            if place.is_later {
                // Only a key's last counts.
                later_versions.pop_if(|(key_number, _)| *key_number == place.key_number);
                later_versions.push((place.key_number, place.offset));
            } else {
                packer.push(record);
                key_numbers.extend(self.with_key_numbers.then_some(place.key_number));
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
        let matches = Matches { records, ..std::mem::take(&mut self.matches) };
        let is_empty = matches.records.is_empty() && matches.later_versions.is_empty();
        (!is_empty).then(|| Box::new(matches) as ErasedOutput)
    }
}
