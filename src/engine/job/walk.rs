//! Finding the batches of a chunk that belong to a window.
//!
//! A batch belongs to the window that holds its last offset. So windows may be cut anywhere, and
//! each batch is still opened once, whole.

use std::ops::Range;

use super::JobOutput;
use super::epochs::Epochs;
use super::transactions::{Regard, Standing, Transactions};
use crate::batch::{self, Batch, BatchDecoder, Batches, DecodeError, Prefix};
use crate::engine::exchange::Chunk;
use crate::engine::skip_index::BatchId;
use crate::error::{Error, ErrorKind, Limit};
use crate::record::{NO_TIMESTAMP, TimestampType};

/// Damage that ended a walk.
#[derive(Debug)]
pub(in crate::engine) struct Fault {
    pub(in crate::engine) error: Error,
    /// Where the damaged batch ends, if its header can be trusted.
    pub(in crate::engine) end: Option<i64>,
}

/// What a walk found out.
#[derive(Debug)]
pub(in crate::engine) struct ChunkInfo {
    /// Every batch whose last offset lies here has been seen. It may start below the window.
    pub(in crate::engine) covered: Range<i64>,
    /// The size of those batches.
    pub(in crate::engine) bytes: usize,
    /// The size of the largest batch, be it only an unfinished one.
    pub(in crate::engine) largest_batch: usize,
    /// The greatest timestamp of a batch that holds a record.
    pub(in crate::engine) greatest_time: i64,
    pub(in crate::engine) epochs: Epochs,
    pub(in crate::engine) first: Option<BatchId>,
    /// Whether the cleaner has given that batch a delete horizon, which changes its CRC.
    pub(in crate::engine) is_first_rewritten: bool,
    pub(in crate::engine) fault: Option<Fault>,
}

impl ChunkInfo {
    pub(in crate::engine) fn of_nothing(covered: Range<i64>) -> Self {
        Self {
            covered,
            bytes: 0,
            largest_batch: 0,
            greatest_time: NO_TIMESTAMP,
            epochs: Epochs::default(),
            first: None,
            is_first_rewritten: false,
            fault: None,
        }
    }
}

/// The batches of one window, each with its CRC checked.
pub(in crate::engine) struct Walk<'a> {
    batches: Batches<'a>,
    transactions: Transactions<'a>,
    window: Range<i64>,
    /// The topmost window of a range also takes the batch that runs over its end.
    is_topmost: bool,
    /// What had been covered before the batch that was given last.
    covered_before: i64,
    survey: ChunkInfo,
    /// Ascending. A batch that lacks some of its records counts whole.
    gaps: Vec<Range<i64>>,
    /// The batch that was given last, and the one before.
    recent: [Option<Batch<'a>>; 2],
    stamps: Vec<BatchId>,
    first_time: Option<i64>,
}

impl<'a> Walk<'a> {
    pub(in crate::engine) fn new(
        chunk: &'a Chunk,
        window: Range<i64>,
        is_topmost: bool,
        regard: Regard,
    ) -> Self {
        Self {
            batches: batch::batches(&chunk.bytes),
            transactions: Transactions::new(chunk, regard),
            is_topmost,
            covered_before: window.start,
            survey: ChunkInfo::of_nothing(window.start..window.start),
            window,
            gaps: Vec::new(),
            recent: [None; 2],
            stamps: Vec::new(),
            first_time: None,
        }
    }

    #[inline]
    pub(in crate::engine) fn next(
        &mut self,
        decoder: &mut BatchDecoder,
    ) -> Option<(Batch<'a>, Standing)> {
        self.try_next(decoder).unwrap_or_else(|error| {
            let error = error.at_offset(self.survey.covered.end);
            self.survey.fault = Some(Fault { error, end: None });
            None
        })
    }

    /// Takes back the batch that was given last, whose records are malformed.
    #[cold]
    pub(in crate::engine) fn reject(&mut self, batch: Batch<'_>, error: Error) {
        let error = error.at_offset(batch.offset());
        self.survey.fault = Some(Fault { error, end: Some(self.survey.covered.end) });
        self.survey.covered.end = self.covered_before;
        self.recent = [self.recent[1], None];
    }

    /// Keeps the stamps that a checkpoint needs if it stops at a record of the batch given last.
    pub(in crate::engine) fn keep_stamps(&mut self) {
        let [last, before] = self.recent;
        self.keep_stamp(before);
        self.keep_stamp(last);
    }

    /// Also gives a harvest with the gaps and the stamps.
    pub(in crate::engine) fn finish(mut self) -> (ChunkInfo, JobOutput) {
        self.keep_stamp(self.recent[0]);
        let Self { survey, gaps, stamps, first_time, .. } = self;
        let output =
            JobOutput { bytes: survey.bytes, gaps, stamps, first_time, ..JobOutput::default() };
        (survey, output)
    }

    /// A legacy batch, or one with a delete horizon, need not be the same on every replica.
    fn keep_stamp(&mut self, batch: Option<Batch<'_>>) {
        if let Some(batch) = batch.filter(|it| it.is_v2() && it.delete_horizon().is_none())
            && self.stamps.last().is_none_or(|last| last.offset < batch.offset())
        {
            self.stamps.push(BatchId::of(batch));
        }
    }

    /// Enters the gaps from what has been covered up to this batch, and in it.
    #[inline]
    fn find_gaps(&mut self, batch: Batch<'_>, decoder: &mut BatchDecoder) {
        let end = batch.last_offset() + 1;
        // Only its messages tell how many a legacy batch has. Damage there is found by whoever reads them.
        let count = || decoder.records(batch).map_or(0, |records| records.remaining());
        let records = i64::from(batch.record_count().unwrap_or_else(count));
        let start = batch.base_offset().unwrap_or(end - records);
        self.add_gap(self.survey.covered.end..start.min(self.window.end));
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
    ) -> Result<Option<(Batch<'a>, Standing)>, Error> {
        while self.survey.covered.end < self.window.end {
            let Some(batch) = self.batches.next() else { return self.end_at_tail().map(|()| None) };
            let batch = batch.map_err(corrupt_batch)?;
            self.check_order(batch)?;
            if batch.last_offset() >= self.window.start {
                self.find_gaps(batch, decoder);
            }
            if self.is_above(batch.offset(), batch.is_v2()) {
                break;
            }
            // Even a batch that is passed over is judged by fields that only its CRC vouches for.
            batch.check_crc().map_err(corrupt_batch)?;
            let standing = self.transactions.judge(batch, decoder).map_err(corrupt_batch)?;
            if batch.last_offset() >= self.window.end && !self.is_topmost {
                break;
            }
            if batch.last_offset() >= self.window.start {
                self.cover(batch);
                return Ok(Some((batch, standing)));
            }
        }
        self.survey.covered.end = self.window.end;
        Ok(None)
    }

    /// The start of an unfinished batch can still prove the rest of the window empty. That of a
    /// legacy one does not say where the batch begins.
    fn end_at_tail(&mut self) -> Result<(), Error> {
        match Prefix::parse(self.batches.remainder()).map_err(corrupt_batch)? {
            Some(tail) if tail.magic == 2 && tail.offset >= self.window.end => {
                self.add_gap(self.survey.covered.end..self.window.end);
                self.survey.covered.end = self.window.end;
            }
            Some(tail) => self.survey.largest_batch = self.survey.largest_batch.max(tail.size),
            None => {}
        }
        Ok(())
    }

    /// A legacy batch states its last offset, so it may hold records of the topmost window still.
    #[inline]
    fn is_above(&self, stated_offset: i64, is_v2: bool) -> bool {
        stated_offset >= self.window.end && (is_v2 || !self.is_topmost)
    }

    /// No CRC covers a batch's offset, so its neighbour is the only witness.
    #[inline]
    fn check_order(&self, batch: Batch<'_>) -> Result<(), Error> {
        let next = self.batches.remainder().first_chunk().map(|next| i64::from_be_bytes(*next));
        let (first, last) = (batch.offset(), batch.last_offset());
        if 0 <= first && first <= last && last < next.unwrap_or(i64::MAX) {
            return Ok(());
        }
        Err(offsets_out_of_order())
    }

    #[inline]
    fn cover(&mut self, batch: Batch<'a>) {
        self.recent = [Some(batch), self.recent[0]];
        let survey = &mut self.survey;
        self.covered_before = survey.covered.end;
        survey.covered.start = survey.covered.start.min(batch.offset());
        survey.covered.end = self.window.end.min(batch.last_offset() + 1);
        survey.bytes += batch.as_bytes().len();
        survey.largest_batch = survey.largest_batch.max(batch.as_bytes().len());
        if survey.first.is_none() {
            survey.first = Some(BatchId::of(batch));
            survey.is_first_rewritten = batch.delete_horizon().is_some();
            self.first_time = match batch.timestamp_type() {
                Some(TimestampType::Create) if batch.is_v2() => batch.base_timestamp(),
                _ => batch.max_timestamp(),
            };
        }
        if let Some(epoch) = batch.leader_epoch() {
            survey.epochs.see(epoch, batch.offset()..batch.last_offset() + 1);
        }
        if batch.record_count() != Some(0) {
            survey.greatest_time = survey.greatest_time.max(batch.raw_max_timestamp());
        }
    }
}

/// One past the last offset of the chunk's whole batches, going by their unchecked headers.
pub(in crate::engine) fn end_offset(bytes: &[u8]) -> Option<i64> {
    batch::batches(bytes).map_while(Result::ok).last()?.last_offset().checked_add(1)
}

#[cold]
pub(crate) fn offsets_out_of_order() -> Error {
    Error::new(ErrorKind::Corrupt, "corrupt batch: its offsets are out of order")
}

#[cold]
pub(crate) fn corrupt_batch(cause: DecodeError) -> Error {
    match cause {
        DecodeError::TooLarge => Error::past_limit(
            Limit::MaxBatchSize,
            "the batch decompresses to more than the maximum batch size",
        ),
        DecodeError::CodecDisabled(_) => Error::new(ErrorKind::Unsupported, cause.to_string()),
        _ => Error::new(ErrorKind::Corrupt, format!("corrupt batch: {cause}")),
    }
}
