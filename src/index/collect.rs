//! One job of a build: the terms of a chunk's records.

use std::ops::Range;
use std::sync::Arc;

use super::header::Volume;
use super::indexer::{Indexer, Terms};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::engine::sink::{ChunkMatcher, Collector, ErasedOutput};
use crate::engine::skip_index::BatchId;
use crate::error::{Error, ErrorKind, guarded};

/// What some batches in a row held.
pub(super) struct Collected {
    /// For each indexer.
    pub(super) terms: Vec<Terms>,
    /// From the first batch's start to the last one's end.
    pub(super) offsets: Range<i64>,
    pub(super) last: BatchId,
    pub(super) volume: Volume,
}

pub(super) struct Collecting {
    pub(super) indexers: Arc<[Indexer]>,
    pub(super) hash_mask: u32,
    pub(super) collected: Option<Collected>,
}

impl Collector for Collecting {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        let Self { indexers, hash_mask, collected } = self;
        let (first, end, last) = (batch.offset(), batch.last_offset() + 1, BatchId::of(batch));
        let collected = collected.get_or_insert_with(|| {
            let terms = |_| Terms { entries: Vec::new(), offset: 0, hash_mask: *hash_mask };
            let terms = indexers.iter().map(terms).collect();
            Collected { terms, offsets: first..first, last, volume: Volume::default() }
        });
        let size = batch.as_bytes().len();
        // A legacy batch does not say how many records it has, so it may have gaps.
        let has_gaps = !batch.is_v2() || i64::from(last.records) != end - collected.offsets.end;
        let largest_batch = size as u32;
        collected.volume.add(Volume { batches: 1, bytes: size as u64, largest_batch, has_gaps });
        (collected.offsets.end, collected.last) = (end, last);

        if !is_visible {
            return chunk_matcher.skip();
        }
        chunk_matcher.each_match(batch, decoder, |record, place| {
            indexers.iter().zip(&mut collected.terms).try_for_each(|(indexer, terms)| {
                terms.offset = place.offset;
                guarded("an indexer", || (indexer.extract)(record, terms))
                    .map_err(|cause| Error::from_closure(ErrorKind::Filter, cause))
            })
        })
    }

    fn memory_size(&self) -> usize {
        let terms = self.collected.iter().flat_map(|collected| &collected.terms);
        terms.map(|terms| size_of_val(&terms.entries[..])).sum()
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.collected.take()?))
    }
}
