//! From a chunk to its harvest. This is where the time goes, and it can run on any thread.
//!
//! | Module | Its part |
//! |---|---|
//! | `walk` | finds the window's batches, and checks their CRCs |
//! | `transactions` | tells what became of their transactions |
//! | `matcher` | opens a batch, and tests its records |
//! | `epochs` | notes the leader epochs, for a checkpoint |
//! | `cut` | counts the late records that end a partition |

mod cut;
mod epochs;
mod matcher;
mod transactions;
pub(super) mod walk;

use std::any::Any;
use std::mem::replace;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) use cut::Run;
pub(super) use epochs::Epochs;
pub(crate) use matcher::{ChunkMatcher, Matcher, Unsure};
pub(super) use transactions::Regard;
use transactions::Standing;
use walk::Walk;
pub(super) use walk::{ChunkInfo, Fault, end_offset};
pub(crate) use walk::{corrupt_batch, offsets_out_of_order};

use super::exchange::{Chunk, Read};
use super::skip_index::BatchId;
use crate::batch::{Batch, BatchDecoder, DecodeError};
use crate::error::{Error, ErrorKind, Result, panic_message};
use crate::query::Direction;
use crate::stats::Monitor;

/// What a [`Collector`] made, in a form that only its sink knows.
pub(crate) type ErasedOutput = Box<dyn Any + Send + Sync>;

/// A sink's hand in one job: it keeps what the sink wants of each batch.
///
/// What it makes may be thrown away and its offsets read again, so it must have no other effect.
pub(crate) trait Collector: Send + Sync {
    /// `is_visible` is false for markers and aborted data.
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError>;

    /// The memory that it holds, as far as the engine is to bound it.
    fn memory_size(&self) -> usize;

    /// Gives what it has made, if anything, and starts again.
    fn take(&mut self) -> Option<ErasedOutput>;
}

/// What the batches of some offsets gave.
#[derive(Default)]
pub(crate) struct JobOutput {
    pub(crate) found: Option<ErasedOutput>,
    /// By ascending offset.
    pub(crate) unsure: Vec<Unsure>,
    pub(crate) memory_size: usize,
    /// The size of the batches.
    pub(crate) bytes: usize,
    /// The offsets that may lack a record, ascending.
    pub(crate) gaps: Vec<Range<i64>>,
    /// The timestamp of the first record, if the batch's header tells it.
    pub(super) first_time: Option<i64>,
    /// Those of the batches at which a checkpoint could stop, ascending.
    pub(super) stamps: Vec<BatchId>,
    /// Whether the offsets are only taken to be empty, since the broker served nothing for them.
    pub(crate) is_unserved: bool,
    /// The first record, in scan order, on which the caller's code failed. Nothing past it is here.
    pub(super) failure: Option<(i64, Error)>,
}

/// Why a window is read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    Matches,
    /// To see the headers of its batches.
    Probe,
    /// To compare a batch with its stamp.
    Compare,
    /// To go on looking for the run of late records that ends the partition.
    Cut(Run),
}

/// A chunk that waits to be sifted.
pub(crate) struct Job {
    pub(super) read: Read,
    pub(super) chunk: Chunk,
    pub(super) regard: Regard,
    pub(super) chunk_matcher: ChunkMatcher,
    pub(super) collector: Box<dyn Collector>,
    /// Sifting stops after the batch that takes the harvest past this weight.
    pub(super) room: usize,
    pub(super) monitor: Monitor,
}

/// What a [`Job`] found.
pub(crate) struct JobResult {
    /// In a search for the cut, its purpose holds the run as it now stands.
    pub(super) read: Read,
    /// An error here ends the scan, unlike a fault in the log, which the answer may not need.
    pub(super) outcome: Result<(ChunkInfo, JobOutput)>,
}

impl JobResult {
    /// The memory that its harvest holds.
    pub(crate) fn memory_size(&self) -> usize {
        self.outcome.as_ref().map_or(0, |(_, output)| output.memory_size)
    }
}

impl JobOutput {
    /// What was found, as the type that the sink's own collector makes.
    pub(crate) fn take<T: Any>(&mut self) -> Option<T> {
        Some(*self.found.take()?.downcast().expect("a sink is given its own collector's work"))
    }
}

impl Job {
    pub(crate) fn size(&self) -> usize {
        self.chunk.bytes.len()
    }

    pub(crate) fn run(mut self, decoder: &mut BatchDecoder) -> JobResult {
        // The decoder holds only scratch space, so it is as good after a panic as before.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.sift(decoder))).map_err(|panic| {
            let message = format!("decoding panicked: {}", panic_message(&*panic));
            Error::new(ErrorKind::Internal, message)
        });
        self.chunk_matcher.count_work(&self.monitor);
        JobResult { read: self.read, outcome }
    }

    /// A collector cannot take back part of its work. So after a fault the chunk is sifted again,
    /// without the records that must not count.
    fn sift(&mut self, decoder: &mut BatchDecoder) -> (ChunkInfo, JobOutput) {
        let Self { read, chunk, regard, chunk_matcher, collector, room, .. } = self;
        let is_topmost = read.window.end == chunk_matcher.range.end;
        let (mut malformed, mut failure) = (None, None);
        'attempt: loop {
            let mut walk = Walk::new(chunk, read.window.clone(), is_topmost, *regard);
            let mut memory_size = 0;
            while memory_size <= *room
                && let Some((batch, Standing { is_visible, transaction })) = walk.next(decoder)
            {
                chunk_matcher.transaction = transaction;
                if let Some((_, cause)) = malformed.filter(|&(at, _)| at == batch.offset()) {
                    walk.reject(batch, corrupt_batch(cause));
                    break;
                }
                let result = match &mut read.purpose {
                    Purpose::Matches => {
                        collector.collect(batch, is_visible, chunk_matcher, decoder)
                    }
                    Purpose::Cut(run) if is_visible && !run.is_whole() => {
                        if let Err(cause) = run.extend(batch, &chunk_matcher.range, decoder) {
                            walk.reject(batch, corrupt_batch(cause));
                            break;
                        }
                        Ok(())
                    }
                    Purpose::Cut(_) | Purpose::Probe | Purpose::Compare => chunk_matcher.skip(),
                };
                let memory_before = replace(
                    &mut memory_size,
                    collector.memory_size() + chunk_matcher.memory_size(),
                );
                if memory_size != memory_before && chunk_matcher.direction == Direction::Forward {
                    walk.keep_stamps();
                }
                match (result, chunk_matcher.failure.take()) {
                    (Ok(()), None) => continue,
                    (Err(cause), _) => malformed = Some((batch.offset(), cause)),
                    (Ok(()), Some(first)) if chunk_matcher.direction == Direction::Forward => {
                        failure = Some(first);
                        break;
                    }
                    (Ok(()), Some(lowest)) => {
                        let highest = last_failure(walk, &mut **collector, chunk_matcher, decoder);
                        chunk_matcher.range.start = failure.insert(highest.unwrap_or(lowest)).0 + 1;
                    }
                }
                drop((collector.take(), chunk_matcher.take_unsure()));
                continue 'attempt;
            }
            let (survey, output) = walk.finish();
            let (found, unsure) = (collector.take(), chunk_matcher.take_unsure());
            return (survey, JobOutput { found, unsure, memory_size, failure, ..output });
        }
    }
}

/// Going backward, only the highest failure counts. It is sought from the top, since the cause of
/// one is likely to fail every record.
#[cold]
fn last_failure(
    mut walk: Walk<'_>,
    collector: &mut dyn Collector,
    chunk_matcher: &mut ChunkMatcher,
    decoder: &mut BatchDecoder,
) -> Option<(i64, Error)> {
    let rest: Vec<_> = std::iter::from_fn(|| walk.next(decoder)).collect();
    rest.into_iter().rev().find_map(|(batch, Standing { is_visible, transaction })| {
        chunk_matcher.transaction = transaction;
        let result = collector.collect(batch, is_visible, chunk_matcher, decoder);
        drop(collector.take());
        chunk_matcher.failure.take().filter(|_| result.is_ok())
    })
}

/// Whether the header proves every record earlier than `time`. Some producers leave it negative.
#[inline]
fn is_wholly_before(batch: Batch<'_>, time: i64) -> bool {
    (0..time).contains(&batch.raw_max_timestamp())
}

/// The offsets that a batch's records count as having. Brokers do not check a record's own, so one
/// that strays is placed by its batch.
#[derive(Clone, Copy)]
struct Span {
    first: i64,
    last: i64,
}

impl Span {
    #[inline]
    fn of(batch: Batch<'_>) -> Self {
        Self { first: batch.base_offset().unwrap_or(i64::MIN), last: batch.last_offset() }
    }

    /// The record's place, if that is in the range.
    #[inline]
    fn place(self, offset: i64, range: &Range<i64>) -> Option<i64> {
        Some(offset.max(self.first).min(self.last)).filter(|place| range.contains(place))
    }
}
