//! Appends one partition's batches to a copy, and keeps its entry in the manifest.
//!
//! A transaction's marker may lie beyond the saved offsets, or be lost to retention or compaction
//! before a later run reaches it. So the manifest has the outcome of each transaction whose marker
//! the copy lacks.

use std::path::PathBuf;

use crate::engine::sink::{CopiedBatch, CopiedBatches};
use crate::error::{Error, ErrorKind, Result};
use crate::logdir::manifest::{SavedPartition, UnmarkedTransaction};
use crate::logdir::segment_writer::{NewBatch, SegmentWriter};
use crate::record::TransactionState;
use crate::summary::PartitionSummary;

pub(super) struct PartitionCopy {
    pub(super) writer: SegmentWriter,
    pub(super) saved: SavedPartition,
    /// Whether no earlier run has read the partition.
    is_new: bool,
    /// Whether earlier runs have saved any batch.
    has_earlier_batches: bool,
    /// How many records this run has added, apart from aborted ones.
    pub(super) added_records: u64,
}

impl PartitionCopy {
    /// Removes whatever the directory has beyond what `saved` lists.
    pub(super) fn open(directory: PathBuf, saved: SavedPartition, is_new: bool) -> Result<Self> {
        let next_offset = if is_new { 0 } else { saved.offsets.end };
        let writer = SegmentWriter::resume(directory, saved.segments.clone(), next_offset)?;
        let has_earlier_batches = !saved.segments.is_empty();
        Ok(Self { writer, saved, is_new, has_earlier_batches, added_records: 0 })
    }

    /// A copy that `is_selective` keeps only those batches without records that end a transaction
    /// of its own records.
    pub(super) fn append(&mut self, copied: &CopiedBatches, is_selective: bool) -> Result<()> {
        let mut batches = Vec::new();
        for one @ CopiedBatch { batch, first_offset, records, outcome } in copied.iter() {
            let awaited = batch.producer_id().and_then(|id| self.saved.awaiting_marker.get(&id));
            let ends_saved_transaction = batch.is_control() && awaited.is_some();
            if records > 0 || ends_saved_transaction || !is_selective {
                let starts_segment = self.track_transaction(one);
                batches.push(NewBatch { batch, first_offset, starts_segment });
            }
            if outcome != Some(TransactionState::Aborted) {
                self.added_records += u64::from(records);
            }
        }
        if is_selective {
            self.saved.filtered_end = self.saved.filtered_end.max(copied.omitted_end);
        }
        self.writer.append(&batches)
    }

    /// Where this run resumed, if earlier runs have saved any batch.
    pub(super) fn earlier_end(&self) -> Option<i64> {
        self.has_earlier_batches.then_some(self.saved.offsets.end)
    }

    /// The partition's entry for a manifest, given that all its batches below `next_offset` have
    /// been appended. `read` is what the scan says of the partition so far.
    pub(super) fn entry(
        &self,
        read: &PartitionSummary,
        next_offset: i64,
    ) -> Result<SavedPartition> {
        let mut saved =
            SavedPartition { segments: self.writer.segments().into(), ..self.saved.clone() };
        let first_saved = saved.segments.first().map_or(i64::MAX, |first| first.base_offset);
        if self.writer.next_offset() > next_offset {
            let error = Error::new(ErrorKind::Internal, "more was written than has been read");
            return Err(error.at_partition(&read.topic, read.partition));
        }
        saved.offsets.end = next_offset;
        if self.is_new {
            saved.offsets.start = read.range.start.min(next_offset);
        }
        let mut omitted =
            Vec::from_iter([&read.unserved, &read.omitted].into_iter().flatten().cloned());
        match read.overtaken.clone() {
            // Retention moved the log's start before anything was saved, so the copy lacks nothing
            // that the log has.
            Some(lost) if first_saved >= lost.end => saved.log.start = saved.offsets.start,
            Some(lost) => {
                saved.offsets.start = lost.start;
                omitted.push(lost);
            }
            None => {}
        }
        omitted.extend(read.unjudged.as_ref().map(|&(first, _)| first..next_offset));
        for offsets in omitted {
            saved.omit(offsets.start..offsets.end.min(next_offset));
        }
        // The cleaner may have moved keys to offsets that the scan gave up on.
        saved.log.end = saved.log.end.max(read.outrun.as_ref().map_or(0, |unread| unread.end));
        if read.hidden_offsets > 0 {
            let hidden_end = read.range.end.saturating_add_unsigned(read.hidden_offsets);
            saved.unstable_end = saved.unstable_end.max(hidden_end);
        }
        Ok(saved)
    }

    /// Takes the next batch. Returns true if it shows that the producer's previous transaction has
    /// lost its marker.
    ///
    /// The batch must then start a segment. A scan takes a producer's batches to be aborted up to
    /// the next abort marker in the bytes of a read, and no read spans two segments.
    fn track_transaction(&mut self, CopiedBatch { batch, outcome, .. }: CopiedBatch<'_>) -> bool {
        let Some((producer_id, outcome)) = batch.producer_id().zip(outcome) else { return false };
        // A batch of data that the log cleaner has emptied says nothing of its transaction.
        if outcome == TransactionState::Unknown && !batch.is_control() {
            return false;
        }
        let SavedPartition { awaiting_marker, lost_marker, .. } = &mut self.saved;
        let is_aborted = outcome == TransactionState::Aborted;
        let mut earlier = awaiting_marker.remove(&producer_id);
        let lost = earlier.take_if(|earlier| earlier.is_aborted != is_aborted);
        if let Some(lost) = lost {
            lost_marker.insert((producer_id, lost.first_offset), lost);
        }
        if !batch.is_control() {
            let first_offset = earlier.map_or(batch.offset(), |earlier| earlier.first_offset);
            let last_offset = batch.last_offset();
            let transaction = UnmarkedTransaction { first_offset, last_offset, is_aborted };
            awaiting_marker.insert(producer_id, transaction);
        }
        lost.is_some()
    }
}
