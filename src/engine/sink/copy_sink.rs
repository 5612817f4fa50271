//! The sink that gathers the batches for a saved copy of a topic.
//!
//! A batch whose records all match is copied as it is stored. Any other is written again,
//! uncompressed, with only its matches. Aborted records are matched like all others.

use std::sync::Arc;

use bytes::Bytes;

use super::fold_sink::erased_fold;
use super::{ChunkMatcher, Collector, ErasedOutput, JobOutput, MakeSink};
use crate::batch::{self, Batch, BatchDecoder, BatchWriter, ControlKind, DecodeError};
use crate::engine::exchange::Slot;
use crate::error::Result;
use crate::record::{RecordView, TransactionState};

/// Sees each record that is copied. It may also see a record twice.
pub(crate) type InspectRecord = Arc<dyn Fn(&RecordView<'_>) -> Result<()> + Send + Sync>;

/// What is to be copied of the bytes of one read.
#[derive(Default)]
pub(crate) struct CopiedBatches {
    /// This is `None` if the read had no batch.
    pub(crate) partition: Option<i32>,
    batches: Vec<(Bytes, BatchDetails)>,
    /// The size of the batches, in bytes.
    pub(crate) size: usize,
    /// The offset after the last batch from which records were left out, or after the last such
    /// record where that is known. It is 0 if there is none.
    pub(crate) omitted_end: i64,
    /// The partition's slot, if the log cleaner has removed records at the offsets that were read.
    pub(crate) slot_with_gaps: Option<Slot>,
}

/// What the header of a batch does not always say.
#[derive(Clone, Copy)]
struct BatchDetails {
    first_offset: i64,
    records: u32,
    outcome: Option<TransactionState>,
}

/// One batch of a [`CopiedBatches`].
#[derive(Clone, Copy)]
pub(crate) struct CopiedBatch<'a> {
    pub(crate) batch: Batch<'a>,
    pub(crate) first_offset: i64,
    /// The number of data records, which is 0 for a control batch.
    pub(crate) records: u32,
    /// The outcome of the transaction that the batch belongs to or ends. It is `Unknown` for a
    /// batch that the log cleaner has emptied.
    pub(crate) outcome: Option<TransactionState>,
}

impl CopiedBatches {
    pub(crate) fn iter(&self) -> impl Iterator<Item = CopiedBatch<'_>> {
        self.batches.iter().map(|&(ref bytes, BatchDetails { first_offset, records, outcome })| {
            let batch = Batch::new(bytes).expect("it was parsed before, or written here");
            CopiedBatch { batch, first_offset, records, outcome }
        })
    }

    fn push(&mut self, batch: Bytes, details: BatchDetails) {
        self.size += batch.len();
        self.batches.push((batch, details));
    }
}

/// A sink whose items are [`CopiedBatches`], in offset order within each partition. The query must
/// be `read_committed`, so that the outcome of every transaction is known.
pub(crate) fn copy(inspect: Option<InspectRecord>) -> MakeSink<ErasedOutput> {
    let make_collector = move || {
        let inspect = inspect.clone();
        Box::new(CopyCollector { inspect, ..CopyCollector::default() }) as _
    };
    erased_fold(None, Box::new(make_collector), add_gaps)
}

fn add_gaps(slot: Slot, output: &mut JobOutput) {
    if !output.gaps.is_empty() {
        let copied = output.take().unwrap_or_default();
        output.found = Some(Box::new(CopiedBatches { slot_with_gaps: Some(slot), ..copied }));
    }
}

#[derive(Default)]
struct CopyCollector {
    inspect: Option<InspectRecord>,
    /// The bytes that the job's batches lie in.
    chunk: Bytes,
    copied: CopiedBatches,
    /// The matches of the current batch.
    matches: BatchWriter,
}

impl Collector for CopyCollector {
    fn begin(&mut self, chunk: &Bytes) {
        self.chunk = chunk.clone();
    }

    fn collect(
        &mut self,
        batch: Batch<'_>,
        _: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        self.copied.partition = Some(chunk_matcher.topic_partition().1);
        let mut details = BatchDetails {
            first_offset: batch.offset(),
            records: 0,
            outcome: chunk_matcher.transaction,
        };
        let is_in_range = chunk_matcher.is_in_range(batch);
        if batch.is_control() || batch.record_count() == Some(0) {
            details.outcome = match decoder.control(batch)?.map(|marker| marker.kind()) {
                Some(ControlKind::Commit) => Some(TransactionState::Committed),
                Some(ControlKind::Abort) => Some(TransactionState::Aborted),
                _ => details.outcome,
            };
            if is_in_range {
                self.add_whole(batch, details, chunk_matcher);
            }
            return chunk_matcher.skip();
        }
        let needs_no_decoding =
            is_in_range && chunk_matcher.matches_all() && self.inspect.is_none();
        if let Some(records) = batch.record_count().filter(|_| needs_no_decoding) {
            self.add_whole(batch, BatchDetails { records, ..details }, chunk_matcher);
            return chunk_matcher.skip();
        }

        self.matches.clear();
        chunk_matcher.each_match(batch, decoder, |record, position| {
            if let Some(inspect) = &self.inspect {
                inspect(record)?;
            }
            if details.records == 0 {
                details.first_offset = position.offset;
            }
            details.records += 1;
            self.matches.push(record, position.offset);
            Ok(())
        })?;
        self.add_matches(batch, details, chunk_matcher, decoder)
    }

    fn memory_size(&self) -> usize {
        self.copied.size + size_of_val(&self.copied.batches[..])
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        let copied = std::mem::take(&mut self.copied);
        copied.partition.is_some().then(|| Box::new(copied) as ErasedOutput)
    }
}

impl CopyCollector {
    /// Adds a batch as it is stored. It shares the chunk's buffer only if nothing is filtered out,
    /// since a few matches would hold far more memory than they count for.
    fn add_whole(&mut self, batch: Batch<'_>, details: BatchDetails, chunk_matcher: &ChunkMatcher) {
        let bytes = if chunk_matcher.matches_all() {
            self.chunk.slice_ref(batch.as_bytes())
        } else {
            Bytes::copy_from_slice(batch.as_bytes())
        };
        self.copied.push(bytes, details);
    }

    /// Adds the matches of a batch, which `details` counts. A compacted batch can reach outside the
    /// range although all its records match. It is then written again too.
    fn add_matches(
        &mut self,
        batch: Batch<'_>,
        details: BatchDetails,
        chunk_matcher: &ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        let end = batch.last_offset() + 1;
        if details.records == 0 {
            self.copied.omitted_end = end;
            return Ok(());
        }
        let all_records = match batch.record_count() {
            Some(records) => records,
            None => decoder.records(batch)?.remaining(),
        };
        if details.records == all_records && chunk_matcher.is_in_range(batch) {
            let first_offset = batch.base_offset().unwrap_or(details.first_offset);
            self.add_whole(batch, BatchDetails { first_offset, ..details }, chunk_matcher);
        } else {
            let is_rest_of_batch = end - details.first_offset == i64::from(details.records);
            self.copied.omitted_end = if is_rest_of_batch { details.first_offset } else { end };
            let mut bytes = Vec::new();
            self.matches.move_to(&mut bytes, Some(batch));
            let bytes = Bytes::from(bytes);
            // There are several only if an old format's offsets are too far apart for one batch.
            for written in batch::batches(&bytes).map_while(Result::ok) {
                let records = written.record_count().unwrap_or_default();
                let details = BatchDetails { first_offset: written.offset(), records, ..details };
                self.copied.push(bytes.slice_ref(written.as_bytes()), details);
            }
        }
        Ok(())
    }
}
