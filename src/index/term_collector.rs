//! The part of an index build that runs in a job.
//!
//! A job decodes one chunk (the bytes that one read returned), and its collector runs the indexers
//! on each record. An indexer gives the record's *terms* for one index: the byte strings, such as
//! its key, by which it can be found.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Block, TimeSpan};
use super::header::BatchTotals;
use super::indexer::{Indexer, Terms};
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::batch_id::BatchId;
use crate::engine::sink::{ChunkMatcher, Collector, ErasedOutput};
use crate::error::{Error, ErrorKind, guarded};
use crate::query::IndexRoot;

/// A mend's blocks are this many times smaller than others. Its terms go into every block of the index
/// that their own block overlaps, so few of them may overlap two.
pub(super) const MEND_BLOCK_DIVISOR: u32 = 4;

/// One job's output: the terms of the records in some consecutive batches.
pub(super) struct ChunkTerms {
    /// The terms that each indexer found, in the order of the indexers.
    pub(super) terms: Vec<Terms>,
    /// The offsets from the first that was tested to the last batch's end.
    pub(super) offsets: Range<i64>,
    /// The blocks into which the batches are grouped.
    pub(super) blocks: Vec<Block>,
    /// The offsets from the first batch that has or follows a gap to the last, if there is any gap.
    /// Whether one lies before the first batch is not known here.
    pub(super) gaps: Option<Range<i64>>,
    pub(super) last_batch: BatchId,
    pub(super) batch_totals: BatchTotals,
}

impl ChunkTerms {
    /// The most bytes that this takes once each index's writer has buffered it.
    pub(super) fn buffered_bytes(&self) -> usize {
        let of_index =
            |terms: &Terms| terms.entries.len() * size_of::<u64>() + size_of_val(&self.blocks[..]);
        self.terms.iter().map(of_index).sum()
    }

    /// Adds a batch, without its terms and its timestamps. It starts a new block if the last one has
    /// `block_bytes` or more.
    fn add_batch(&mut self, batch: Batch<'_>, block_bytes: u32) {
        let end = batch.last_offset() + 1;
        let bytes = batch.as_bytes().len() as u32;
        self.last_batch = BatchId::of(batch);
        self.batch_totals.add(BatchTotals {
            batches: 1,
            bytes: bytes.into(),
            largest_batch_bytes: bytes,
        });
        // There is a gap if the batch has fewer records than there are offsets since the previous
        // batch's end. A v0 or v1 batch does not say how many records it has, so it may have gaps.
        if !batch.is_v2() || i64::from(self.last_batch.records) != end - self.offsets.end {
            self.gaps.get_or_insert(self.offsets.end..end).end = end;
        }
        self.offsets.end = end;
        let block = Block { end, times: TimeSpan::EMPTY, bytes };
        match self.blocks.last_mut() {
            Some(last) if last.bytes < block_bytes => last.absorb(block),
            _ => self.blocks.push(block),
        }
    }
}

pub(super) struct TermCollector {
    indexers: Arc<[Indexer]>,
    folder: IndexRoot,
    /// Offsets below this one may be read for a mend, which needs smaller blocks.
    mend_end: i64,
    /// This is `None` until the first batch arrives.
    output: Option<ChunkTerms>,
}

impl TermCollector {
    pub(super) fn new(indexers: Arc<[Indexer]>, folder: IndexRoot, mend_end: i64) -> Self {
        Self { indexers, folder, mend_end, output: None }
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
        let Self { indexers, folder, mend_end, output } = self;
        // A read can return a batch that ends past its range, of which some records are not tested.
        if !chunk_matcher.is_end_in_range(batch) {
            return chunk_matcher.skip();
        }
        let output = output.get_or_insert_with(|| ChunkTerms {
            terms: indexers.iter().map(|it| Terms::new(it, folder.hash_mask)).collect(),
            offsets: chunk_matcher.first_offset_in_range(batch)..batch.offset(),
            blocks: Vec::new(),
            gaps: None,
            last_batch: BatchId::of(batch),
            batch_totals: BatchTotals::default(),
        });
        let divisor = if batch.offset() < *mend_end { MEND_BLOCK_DIVISOR } else { 1 };
        output.add_batch(batch, folder.block_bytes / divisor);

        // A batch with no records for queries, such as a transaction marker, has no terms. The
        // index still covers its offsets.
        if !is_visible {
            return chunk_matcher.skip();
        }
        let block = output.blocks.len() - 1;
        let times = &mut output.blocks[block].times;
        chunk_matcher.each_match(batch, decoder, |record, position| {
            if let Some(time) = record.timestamp() {
                times.add(time);
            }
            for (indexer, terms) in indexers.iter().zip(&mut output.terms) {
                terms.begin_record(position.offset, block);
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
