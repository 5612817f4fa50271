//! The part of a sink that runs inside a job.
//!
//! A *sink* makes a scan's answer. A *job* decodes and matches the bytes of one read, on any
//! thread.

use bytes::Bytes;

use super::chunk_matcher::ChunkMatcher;
use super::output::ErasedOutput;
use crate::batch::{Batch, BatchDecoder, DecodeError};

/// Keeps what a sink wants from each batch of one job, such as copies of the matches.
///
/// Its output may be thrown away and the same offsets read again, so a collector must have no side
/// effects.
pub(crate) trait Collector: Send + Sync {
    /// Shows the chunk before its first batch, so that the collector can keep parts with no copy.
    fn begin(&mut self, _chunk: &Bytes) {}

    /// Processes the next batch. `is_visible` is false for transaction markers and for aborted
    /// batches that the query hides. An error means that the batch is malformed.
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError>;

    /// The bytes that the collector holds and that count toward the scan's memory limit.
    fn memory_size(&self) -> usize;

    /// Returns what has been collected, or `None` if that is nothing, and empties the collector.
    fn take(&mut self) -> Option<ErasedOutput>;
}
