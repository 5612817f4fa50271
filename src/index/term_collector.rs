//! The part of an index build that runs in a job.
//!
//! A job decodes one chunk (the bytes that one read returned), and its collector runs the indexers
//! on each record. An indexer gives the record's *terms* for one index: the byte strings, such as
//! its key, by which it can be found.

use std::ops::Range;
use std::sync::Arc;

use super::header::BatchTotals;
use super::indexer::{Indexer, Terms};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::batch_id::BatchId;
use crate::engine::sink::{ChunkMatcher, Collector, ErasedOutput};
use crate::error::{Error, ErrorKind, guarded};

/// One job's output: the terms of the records in some consecutive batches.
pub(super) struct ChunkTerms {
    /// The terms that each indexer found, in the order of the indexers.
    pub(super) terms: Vec<Terms>,
    /// The offsets from the first batch's start to the last batch's end.
    pub(super) offsets: Range<i64>,
    pub(super) last_batch: BatchId,
    pub(super) batch_totals: BatchTotals,
}

impl ChunkTerms {
    /// The most bytes that the terms take once writers have buffered them.
    pub(super) fn entry_bytes(&self) -> usize {
        self.terms.iter().map(|terms| terms.entries.len() * size_of::<u64>()).sum()
    }
}

pub(super) struct TermCollector {
    indexers: Arc<[Indexer]>,
    /// The bits of a term's hash that are kept.
    hash_mask: u32,
    /// This is `None` until the first batch arrives.
    output: Option<ChunkTerms>,
}

impl TermCollector {
    pub(super) fn new(indexers: Arc<[Indexer]>, hash_mask: u32) -> Self {
        Self { indexers, hash_mask, output: None }
    }
}

impl Collector for TermCollector {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        let Self { indexers, hash_mask, output } = self;
        let batch_id = BatchId::of(batch);
        let output = output.get_or_insert_with(|| ChunkTerms {
            terms: indexers.iter().map(|_| Terms::new(*hash_mask)).collect(),
            offsets: batch.offset()..batch.offset(),
            last_batch: batch_id,
            batch_totals: BatchTotals::default(),
        });
        let end = batch.last_offset() + 1;
        let size = batch.as_bytes().len();
        output.batch_totals.add(BatchTotals {
            batches: 1,
            bytes: size as u64,
            largest_batch_bytes: size as u32,
            // There is a gap if the batch has fewer records than there are offsets since the
            // previous batch's end. A v0 or v1 batch does not say how many records it has, so it
            // may have gaps.
            has_gaps: !batch.is_v2() || i64::from(batch_id.records) != end - output.offsets.end,
        });
        output.offsets.end = end;
        output.last_batch = batch_id;

        // A batch with no records for queries, such as a transaction marker, has no terms. The
        // index still covers its offsets.
        if !is_visible {
            return chunk_matcher.skip();
        }
        chunk_matcher.each_match(batch, decoder, |record, position| {
            for (indexer, terms) in indexers.iter().zip(&mut output.terms) {
                terms.offset = position.offset;
                // `guarded` turns a panic in the caller's closure into an error.
                guarded("an indexer", || (indexer.extract)(record, terms))
                    .map_err(|cause| Error::from_closure(ErrorKind::Filter, cause))?;
            }
            Ok(())
        })
    }

    fn memory_size(&self) -> usize {
        let Some(output) = &self.output else { return 0 };
        output.terms.iter().map(|terms| size_of_val(&terms.entries[..])).sum()
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        Some(Box::new(self.output.take()?))
    }
}
