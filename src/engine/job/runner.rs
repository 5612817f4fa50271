//! Running a job: passing the batches of one chunk to a collector, on any thread.
//!
//! A read is meant to cover a *window* of offsets, and returns a *chunk* of bytes. The *collector*
//! keeps what the answer needs of the batches, and that is the job's *output*.

use super::chunk_matcher::ChunkMatcher;
use super::collector::Collector;
use super::output::{JobOutput, RecordFailure};
use super::transactions::{BatchStatus, TransactionMode};
use super::window_batches::{ChunkInfo, WindowBatches, batch_error};
use crate::batch::BatchDecoder;
use crate::engine::exchange::{Chunk, Read, ReadPurpose};
use crate::error::{Result, catch_panic};
use crate::query::Direction;
use crate::stats::Monitor;

/// A chunk, with all that is needed to decode and match it.
pub(crate) struct Job {
    pub(super) read: Read,
    pub(super) chunk: Chunk,
    pub(super) transaction_mode: TransactionMode,
    pub(super) chunk_matcher: ChunkMatcher,
    pub(super) collector: Box<dyn Collector>,
    pub(super) monitor: Monitor,
}

/// What a [`Job`] hands back to the engine.
pub(crate) struct JobResult {
    /// The job's read. In a search for records well past the query's `until`, its purpose holds the
    /// search's new state.
    pub(in crate::engine) read: Read,
    /// The first key in the chunk, if the engine asked for it.
    pub(in crate::engine) first_key: Option<Vec<u8>>,
    /// An error here always ends the scan. Damage in the log is reported in the [`ChunkInfo`]
    /// instead, because the answer might not need the damaged batch.
    pub(in crate::engine) outcome: Result<(ChunkInfo, JobOutput)>,
}

impl JobResult {
    /// The bytes of memory that the job's output holds.
    pub(crate) fn memory_size(&self) -> usize {
        self.outcome.as_ref().map_or(0, |(_, output)| output.memory_size)
    }
}

impl Job {
    /// The size of the chunk in bytes.
    pub(crate) fn size(&self) -> usize {
        self.chunk.bytes.len()
    }

    pub(crate) fn run(mut self, decoder: &mut BatchDecoder) -> JobResult {
        // The decoder holds only scratch space, so it is still usable after a panic.
        let outcome = catch_panic("decoding", || self.process(decoder));
        self.chunk_matcher.count_work(&self.monitor);
        JobResult { read: self.read, first_key: self.chunk_matcher.first_key, outcome }
    }

    /// Passes the window's batches to the collector.
    ///
    /// A collector cannot undo part of its work. So if a batch turns out to be malformed, or a
    /// filter or reducer fails in a backward scan, the collector is emptied and the chunk is
    /// processed again without the records that must not count.
    fn process(&mut self, decoder: &mut BatchDecoder) -> (ChunkInfo, JobOutput) {
        let Self { read, chunk, transaction_mode, chunk_matcher, collector, .. } = self;
        collector.begin(&chunk.bytes);
        // The highest window of a range also takes the batch that extends past its end.
        let is_highest = read.window.end == chunk_matcher.range.end;
        // These outlive an attempt: a malformed batch's offset with its error, and the record on
        // which a filter or reducer failed.
        let mut malformed = None;
        let mut failure = None;
        'attempt: loop {
            let mut batches =
                WindowBatches::new(chunk, read.window.clone(), is_highest, *transaction_mode);
            let mut memory_size = 0;
            while memory_size <= chunk_matcher.max_output_bytes
                && let Some((batch, BatchStatus { is_visible, transaction })) =
                    batches.next(decoder)
            {
                chunk_matcher.transaction = transaction;
                if let Some((_, cause)) = malformed.filter(|&(at, _)| at == batch.offset()) {
                    batches.reject(batch, batch_error(cause));
                    break;
                }
                let result = match &mut read.purpose {
                    ReadPurpose::Matches => {
                        collector.collect(batch, is_visible, chunk_matcher, decoder)
                    }
                    ReadPurpose::LateRun(run) if is_visible && !run.is_complete() => {
                        if let Err(cause) = run.extend(batch, &chunk_matcher.range, decoder) {
                            batches.reject(batch, batch_error(cause));
                            break;
                        }
                        Ok(())
                    }
                    ReadPurpose::LateRun(_) | ReadPurpose::Timestamps | ReadPurpose::LogCheck => {
                        chunk_matcher.skip()
                    }
                };
                let memory_before = memory_size;
                memory_size = collector.memory_size() + chunk_matcher.memory_size();
                // A checkpoint may stop at any batch that added to the output.
                if memory_size != memory_before && chunk_matcher.direction == Direction::Forward {
                    batches.keep_batch_ids();
                }
                match (result, chunk_matcher.failure.take()) {
                    (Ok(()), None) => continue,
                    (Err(cause), _) => malformed = Some((batch.offset(), cause)),
                    (Ok(()), Some(first)) if chunk_matcher.direction == Direction::Forward => {
                        failure = Some(first);
                        break;
                    }
                    (Ok(()), Some(lowest)) => {
                        let highest =
                            highest_failure(batches, &mut **collector, chunk_matcher, decoder);
                        let highest = highest.unwrap_or(lowest);
                        chunk_matcher.range.start = highest.offset + 1;
                        failure = Some(highest);
                    }
                }
                drop(collector.take());
                // The records that a filter could not judge will be found again too.
                drop(chunk_matcher.take_unsure());
                continue 'attempt;
            }
            let (info, output) = batches.finish();
            let found = collector.take();
            let unsure = chunk_matcher.take_unsure();
            let leader = chunk.leader;
            return (info, JobOutput { found, unsure, memory_size, leader, failure, ..output });
        }
    }
}

/// Finds the highest offset in the remaining batches at which a filter or reducer fails. A backward
/// scan meets that failure first, so no other counts. The search starts from the last batch, since
/// whatever fails one record is likely to fail them all.
#[cold]
fn highest_failure(
    mut batches: WindowBatches<'_>,
    collector: &mut dyn Collector,
    chunk_matcher: &mut ChunkMatcher,
    decoder: &mut BatchDecoder,
) -> Option<RecordFailure> {
    let rest: Vec<_> = std::iter::from_fn(|| batches.next(decoder)).collect();
    for (batch, BatchStatus { is_visible, transaction }) in rest.into_iter().rev() {
        chunk_matcher.transaction = transaction;
        let result = collector.collect(batch, is_visible, chunk_matcher, decoder);
        drop(collector.take());
        if let Some(failure) = chunk_matcher.failure.take()
            && result.is_ok()
        {
            return Some(failure);
        }
    }
    None
}
