//! What a job produces from the batches of one chunk.
//!
//! A *chunk* is the bytes that one read returned, and a *job* decodes and matches it. The job's
//! *collector* keeps what is wanted by the *sink*, which makes the answer.

use std::any::Any;
use std::ops::Range;

use super::unsure_record::UnsureRecord;
use crate::batch_id::BatchId;
use crate::error::Error;

/// What a collector made. Only the sink that supplied the collector knows its type.
pub(crate) type ErasedOutput = Box<dyn Any + Send + Sync>;

/// The output of one job, for the offsets that its chunk covered.
#[derive(Default)]
pub(crate) struct JobOutput {
    /// What the collector kept, if anything.
    pub(crate) found: Option<ErasedOutput>,
    /// The records that a filter could not judge, by ascending offset.
    pub(crate) unsure: Vec<UnsureRecord>,
    /// The bytes of memory that `found` and `unsure` hold.
    pub(crate) memory_size: usize,
    /// The total size in bytes of the batches, before decompression.
    pub(crate) bytes: usize,
    /// The offsets whose records the log cleaner may have removed, ascending.
    pub(crate) gaps: Vec<Range<i64>>,
    /// The timestamp of the first record, if its batch's header gives that.
    pub(in crate::engine) first_time: Option<i64>,
    /// The ids of the batches at which a checkpoint could stop, ascending.
    pub(in crate::engine) batch_ids: Vec<BatchId>,
    /// Whether the offsets are only assumed to be empty, because the broker served nothing for
    /// them.
    pub(crate) is_unserved: bool,
    /// The id of the broker that served the chunk, if it did so as the partition's leader.
    pub(crate) leader: Option<i32>,
    /// The first failure in scan order. The output holds nothing from beyond that record.
    pub(in crate::engine) failure: Option<RecordFailure>,
}

impl JobOutput {
    /// Takes what the collector kept. Panics unless `T` is the type that the collector makes.
    pub(crate) fn take<T: Any>(&mut self) -> Option<T> {
        Some(*self.found.take()?.downcast().expect("a sink receives its own collector's output"))
    }
}

/// An error that the caller's code, such as a filter or a reducer, returned for one record.
pub(in crate::engine) struct RecordFailure {
    pub(in crate::engine) offset: i64,
    pub(in crate::engine) error: Error,
}

impl RecordFailure {
    #[cold]
    pub(super) fn new(offset: i64, cause: Error) -> Self {
        Self { offset, error: cause.at_offset(offset) }
    }
}
