//! Iterating over the batches of a chunk that belong to a read's window. The *chunk* is the bytes
//! that the read returned, and the *window* is the offsets that it was meant to cover.
//!
//! A batch belongs to the window that holds its last offset. So windows may be cut anywhere, even
//! inside a batch, and each batch is still decoded exactly once. The iterator also checks CRCs, and
//! notes gaps: offsets whose records the log cleaner has removed.

use std::ops::Range;

use super::epoch_ranges::EpochRanges;
use super::output::JobOutput;
use super::transactions::{BatchStatus, ChunkTransactions, TransactionMode};
use crate::batch::{self, Batch, BatchDecoder, BatchPrefix, Batches, DecodeError};
use crate::batch_id::BatchId;
use crate::engine::exchange::Chunk;
use crate::error::{Error, ErrorKind, Limit};
use crate::record::{NO_TIMESTAMP, TimestampType};

/// A damaged or undecodable batch, which ended the iteration.
#[derive(Debug)]
pub(in crate::engine) struct BatchFault {
    pub(in crate::engine) error: Error,
    /// The offset after the batch, if its header can be trusted.
    pub(in crate::engine) end: Option<i64>,
}

/// What the headers of a window's batches showed.
#[derive(Debug)]
pub(in crate::engine) struct ChunkInfo {
    /// Every batch whose last offset lies in this range has been seen. The range may start below
    /// the window, and ends before the window does if the chunk was too short.
    pub(in crate::engine) covered: Range<i64>,
    /// The total size in bytes of the covered batches.
    pub(in crate::engine) bytes: usize,
    /// The size in bytes of the largest batch, even one that the chunk holds only part of.
    pub(in crate::engine) largest_batch: usize,
    /// The greatest timestamp of any covered batch that has records.
    pub(in crate::engine) greatest_time: i64,
    pub(in crate::engine) epochs: EpochRanges,
    /// The first covered batch.
    pub(in crate::engine) first: Option<BatchId>,
    /// Whether the log cleaner has given the first batch a delete horizon, which changes its CRC.
    pub(in crate::engine) is_first_rewritten: bool,
    pub(in crate::engine) fault: Option<BatchFault>,
}

impl ChunkInfo {
    /// Describes offsets that hold no batch.
    pub(in crate::engine) fn empty(covered: Range<i64>) -> Self {
        Self {
            covered,
            bytes: 0,
            largest_batch: 0,
            greatest_time: NO_TIMESTAMP,
            epochs: EpochRanges::default(),
            first: None,
            is_first_rewritten: false,
            fault: None,
        }
    }
}

/// An iterator over the batches of one window, each with its CRC checked.
pub(in crate::engine) struct WindowBatches<'a> {
    batches: Batches<'a>,
    transactions: ChunkTransactions<'a>,
    window: Range<i64>,
    /// Whether this is the highest window of the range being scanned. That window also takes the
    /// batch that extends past its end, since no other window will.
    is_highest: bool,
    /// The end of the covered range before the most recent batch was returned.
    covered_before: i64,
    info: ChunkInfo,
    /// The gaps so far, ascending. A batch that lacks some of its records counts as a gap in full.
    gaps: Vec<Range<i64>>,
    /// The most recently returned batch, and the one before it.
    recent: [Option<Batch<'a>>; 2],
    /// Becomes [`JobOutput::batch_ids`].
    batch_ids: Vec<BatchId>,
    /// Becomes [`JobOutput::first_time`].
    first_time: Option<i64>,
}

impl<'a> WindowBatches<'a> {
    pub(in crate::engine) fn new(
        chunk: &'a Chunk,
        window: Range<i64>,
        is_highest: bool,
        transaction_mode: TransactionMode,
    ) -> Self {
        Self {
            batches: batch::batches(&chunk.bytes),
            transactions: ChunkTransactions::new(chunk, transaction_mode),
            is_highest,
            covered_before: window.start,
            info: ChunkInfo::empty(window.start..window.start),
            window,
            gaps: Vec::new(),
            recent: [None; 2],
            batch_ids: Vec::new(),
            first_time: None,
        }
    }

    /// Returns the next batch, or `None` at the end of the window, at the end of the chunk or at a
    /// fault.
    #[inline]
    pub(in crate::engine) fn next(
        &mut self,
        decoder: &mut BatchDecoder,
    ) -> Option<(Batch<'a>, BatchStatus)> {
        self.try_next(decoder).unwrap_or_else(|error| {
            let error = error.at_offset(self.info.covered.end);
            self.info.fault = Some(BatchFault { error, end: None });
            None
        })
    }

    /// Reports that the most recently returned batch has malformed records, so that its offsets do
    /// not count as covered.
    #[cold]
    pub(in crate::engine) fn reject(&mut self, batch: Batch<'_>, error: Error) {
        let error = error.at_offset(batch.offset());
        self.info.fault = Some(BatchFault { error, end: Some(self.info.covered.end) });
        self.info.covered.end = self.covered_before;
        self.recent = [self.recent[1], None];
    }

    /// Keeps the ids of the last two batches. A checkpoint stores the id of the batch that holds
    /// the offset before its own. If it stops at a record of the most recent batch, that is one of
    /// these two.
    pub(in crate::engine) fn keep_batch_ids(&mut self) {
        let [last, before] = self.recent;
        self.keep_batch_id(before);
        self.keep_batch_id(last);
    }

    /// Returns what was learnt, and a job output that lacks only the results of matching.
    pub(in crate::engine) fn finish(mut self) -> (ChunkInfo, JobOutput) {
        self.keep_batch_id(self.recent[0]);
        let Self { info, gaps, batch_ids, first_time, .. } = self;
        let output =
            JobOutput { bytes: info.bytes, gaps, batch_ids, first_time, ..JobOutput::default() };
        (info, output)
    }

    /// Keeps a batch's id, unless the batch may differ between replicas. That is so for the legacy
    /// formats (magic 0 and 1), and for a batch with a delete horizon.
    fn keep_batch_id(&mut self, batch: Option<Batch<'_>>) {
        if let Some(batch) = batch.filter(|it| it.is_v2() && it.delete_horizon().is_none())
            && self.batch_ids.last().is_none_or(|last| last.offset < batch.offset())
        {
            self.batch_ids.push(BatchId::of(batch));
        }
    }

    /// Notes any gap between the covered range and this batch, and any inside the batch.
    #[inline]
    fn find_gaps(&mut self, batch: Batch<'_>, decoder: &mut BatchDecoder) {
        let end = batch.last_offset() + 1;
        // A legacy batch (magic 0 or 1) has no record count, so it must be decoded. If that fails,
        // the error is reported later, when its records are read.
        let count = || decoder.records(batch).map_or(0, |records| records.remaining());
        let records = i64::from(batch.record_count().unwrap_or_else(count));
        let start = batch.base_offset().unwrap_or(end - records);
        self.add_gap(self.info.covered.end..start.min(self.window.end));
        if records < end - start && start < self.window.end {
            self.add_gap(start..end);
        }
    }

    #[inline]
    fn add_gap(&mut self, gap: Range<i64>) {
        match self.gaps.last_mut() {
            _ if gap.is_empty() => {}
            Some(last) if last.end >= gap.start => last.end = last.end.max(gap.end),
            _ => self.gaps.push(gap),
        }
    }

    #[inline]
    fn try_next(
        &mut self,
        decoder: &mut BatchDecoder,
    ) -> Result<Option<(Batch<'a>, BatchStatus)>, Error> {
        while self.info.covered.end < self.window.end {
            let Some(batch) = self.batches.next() else {
                return self.check_partial_batch().map(|()| None);
            };
            let batch = batch.map_err(batch_error)?;
            self.check_order(batch)?;
            if batch.last_offset() >= self.window.start {
                self.find_gaps(batch, decoder);
            }
            if self.is_above(batch.offset(), batch.is_v2()) {
                break;
            }
            // A batch outside the window needs its CRC checked too, because its header decides what
            // is skipped and which transactions are aborted.
            batch.check_crc().map_err(batch_error)?;
            let status = self.transactions.status(batch, decoder).map_err(batch_error)?;
            if batch.last_offset() >= self.window.end && !self.is_highest {
                break;
            }
            if batch.last_offset() >= self.window.start {
                self.cover(batch);
                return Ok(Some((batch, status)));
            }
        }
        self.info.covered.end = self.window.end;
        Ok(None)
    }

    /// Examines the incomplete batch that may end the chunk. If it starts past the window, the rest
    /// of the window is empty. A legacy batch cannot prove that, since it states only its last
    /// offset. Otherwise its size is noted, so that the next read can hold it.
    fn check_partial_batch(&mut self) -> Result<(), Error> {
        match BatchPrefix::parse(self.batches.remainder()).map_err(batch_error)? {
            Some(tail) if tail.magic == 2 && tail.offset >= self.window.end => {
                self.add_gap(self.info.covered.end..self.window.end);
                self.info.covered.end = self.window.end;
            }
            Some(tail) => self.info.largest_batch = self.info.largest_batch.max(tail.size),
            None => {}
        }
        Ok(())
    }

    /// Whether a batch with this offset in its header lies past the window. A legacy batch states
    /// its last offset there, so it may still hold records of the highest window.
    #[inline]
    fn is_above(&self, stated_offset: i64, is_v2: bool) -> bool {
        stated_offset >= self.window.end && (is_v2 || !self.is_highest)
    }

    /// Checks a batch's offsets against the next batch's. Nothing else can reveal damage to them,
    /// since the CRC does not cover a batch's first offset.
    #[inline]
    fn check_order(&self, batch: Batch<'_>) -> Result<(), Error> {
        // Every batch starts with an offset, in 8 bytes.
        let next = self.batches.remainder().first_chunk().map(|next| i64::from_be_bytes(*next));
        let first = batch.offset();
        let last = batch.last_offset();
        if 0 <= first && first <= last && last < next.unwrap_or(i64::MAX) {
            return Ok(());
        }
        Err(offsets_out_of_order())
    }

    /// Adds a batch to the covered range and to the statistics.
    #[inline]
    fn cover(&mut self, batch: Batch<'a>) {
        self.recent = [Some(batch), self.recent[0]];
        let info = &mut self.info;
        self.covered_before = info.covered.end;
        info.covered.start = info.covered.start.min(batch.offset());
        info.covered.end = self.window.end.min(batch.last_offset() + 1);
        info.bytes += batch.as_bytes().len();
        info.largest_batch = info.largest_batch.max(batch.as_bytes().len());
        if info.first.is_none() {
            info.first = Some(BatchId::of(batch));
            info.is_first_rewritten = batch.delete_horizon().is_some();
            self.first_time = match batch.timestamp_type() {
                Some(TimestampType::Create) if batch.is_v2() => batch.base_timestamp(),
                _ => batch.max_timestamp(),
            };
        }
        if let Some(epoch) = batch.leader_epoch() {
            info.epochs.insert(epoch, batch.offset()..batch.last_offset() + 1);
        }
        if batch.record_count() != Some(0) {
            info.greatest_time = info.greatest_time.max(batch.raw_max_timestamp());
        }
    }
}

/// The offset after the last complete batch in `bytes`, according to headers whose CRCs have not
/// been checked.
pub(in crate::engine) fn end_offset(bytes: &[u8]) -> Option<i64> {
    batch::batches(bytes).map_while(Result::ok).last()?.last_offset().checked_add(1)
}

#[cold]
pub(crate) fn offsets_out_of_order() -> Error {
    Error::new(ErrorKind::Corrupt, "corrupt batch: its offsets are out of order")
}

/// Converts a batch's decoding error. A size limit or a disabled codec is not reported as
/// corruption.
#[cold]
pub(crate) fn batch_error(cause: DecodeError) -> Error {
    match cause {
        DecodeError::TooLarge => Error::past_limit(
            Limit::MaxBatchSize,
            "the batch decompresses to more than the maximum batch size",
        ),
        DecodeError::CodecDisabled(_) => Error::new(ErrorKind::Unsupported, cause.to_string()),
        _ => Error::new(ErrorKind::Corrupt, format!("corrupt batch: {cause}")),
    }
}
