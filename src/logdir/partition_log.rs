//! One partition's segments, which a live broker may roll, compact and delete at any moment.
//!
//! No file is held open between calls. A file that has gone gives an error of the kind
//! `LogChanged`, after which [`PartitionLog::with_retries`] lists the segments again.
//!
//! A batch *reaches* an offset if its last offset is at least that offset. Batches are skipped by
//! their headers alone, so a damaged header could hide records. Wherever a header is the only
//! evidence that records are absent, its batch's CRC is checked.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::listing::{self, OffsetFile};
use super::metadata_files;
use super::saved_copy::CopyPartition;
use super::segment::{CursorItem, FileBatch, Segment, SegmentCursor};
use super::topic_files::PartitionLocation;
use crate::batch;
use crate::engine::{offset_not_in_log, offsets_out_of_order};
use crate::error::{Error, ErrorKind, Result};
use crate::record::NO_TIMESTAMP;
use crate::system::Buffers;

/// How many times an operation is tried while the broker keeps removing the files that it reads.
const MAX_ATTEMPTS: usize = 8;

/// A partition's segments and offsets, as they were at the last [refresh](Self::refresh).
#[derive(Default)]
pub(super) struct PartitionLog {
    /// The partition's directory, or one segment file that is read alone.
    pub(super) path: PathBuf,
    /// Set if the partition belongs to a saved copy.
    pub(super) copy: Option<CopyPartition>,
    /// What `partition.metadata` held when the log was opened: the topic's id, since Kafka 2.8.
    partition_metadata: Option<Vec<u8>>,
    /// The segments, by ascending base offset.
    segments: Vec<Segment>,
    /// The producer snapshots, by ascending offset.
    pub(super) snapshots: Vec<OffsetFile>,
    /// Where the broker's log starts. It is below `start` if these files lack the oldest records.
    pub(super) true_start: i64,
    /// The first offset that can be read from these files.
    pub(super) start: i64,
    /// The offset after the last whole batch.
    pub(super) end: i64,
    /// If one segment is read alone and its directory has later ones, a lower bound on where the
    /// whole log ends. Otherwise 0.
    pub(super) true_end: i64,
}

struct LogStarts {
    /// Where the broker's log starts, if a checkpoint file says.
    of_broker: Option<i64>,
    /// The first offset that is read from the files.
    of_files: i64,
}

/// Where in a segment a read begins.
struct ReadStart {
    position: u64,
    /// The size of the batch there, or of a header if the bytes there are damaged.
    min_bytes: usize,
}

impl PartitionLog {
    pub(super) fn open(PartitionLocation { path, copy }: PartitionLocation) -> Result<Self> {
        let mut log = Self { path, copy, ..Self::default() };
        log.partition_metadata = log.read_partition_metadata();
        log.refresh()?;
        Ok(log)
    }

    /// Lists the segments again, and finds where they start and end. Fails if the log has been
    /// truncated or its topic has been made again.
    pub(super) fn refresh(&mut self) -> Result<()> {
        for _ in 1..MAX_ATTEMPTS {
            match self.try_refresh() {
                Err(error) if error.kind() == ErrorKind::LogChanged => {}
                result => return result,
            }
        }
        self.try_refresh()
    }

    /// Runs `operation`. If a file has gone meanwhile, refreshes the log and runs it again.
    pub(super) fn with_retries<T>(
        &mut self,
        mut operation: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        for _ in 1..MAX_ATTEMPTS {
            match operation(self) {
                Err(error) if error.kind() == ErrorKind::LogChanged => self.refresh()?,
                result => return result,
            }
        }
        operation(self)
    }

    /// Reads up to `max_bytes` from the first batch that reaches `offset`, or more if that one
    /// batch is larger. Returns `None` if no batch reaches `offset`.
    ///
    /// If damaged bytes come before that batch, they are returned, and the caller's scan decides
    /// whether the answer depends on them.
    pub(super) fn read(
        &mut self,
        offset: i64,
        max_bytes: usize,
        buffers: &Buffers,
    ) -> Result<Option<Bytes>> {
        for index in self.segment_holding(offset)..self.segments.len() {
            let mut cursor = self.segments[index].open()?;
            let Some(start) = find_read_start(&mut cursor, offset)? else { continue };
            let size = max_bytes.max(start.min_bytes).min(cursor.bytes_from(start.position));
            let mut buffer = buffers.take(size);
            cursor.read(start.position, buffer.as_mut())?;
            self.check_same_topic()?;
            return Ok(Some(buffer.freeze()));
        }
        // Finding nothing is right only if the log has not been truncated, which a refresh detects.
        self.refresh()?;
        Ok(None)
    }

    /// Gives `visit` each batch from the one that reaches `offset` to the log's end, until `visit`
    /// returns `Break`.
    ///
    /// A damaged length could hide batches, so a batch's CRC is checked if the next batch does not
    /// start at the offset after it.
    pub(super) fn for_each_batch(
        &mut self,
        offset: i64,
        mut visit: impl FnMut(&mut SegmentCursor<'_>, FileBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let count = self.segments.len();
        for index in self.segment_holding(offset)..count {
            let segment_end = self.segments.get(index + 1).map_or(self.end, |it| it.base_offset);
            let mut cursor = self.segments[index].open()?;
            cursor.seek_before(offset)?;
            let mut previous: Option<FileBatch> = None;
            loop {
                // The last segment is the active one, which may end in an unfinished write.
                let batch = cursor.next_batch(index + 1 == count)?;
                let first = batch.map_or(segment_end, |batch| batch.header().offset());
                if let Some(previous) = previous
                    && previous.header().last_offset().checked_add(1) != Some(first)
                {
                    cursor.check_crc(previous)?;
                }
                let Some(batch) = batch else { break };
                if first >= self.end {
                    break;
                }
                // `max` allows for a damaged header whose last offset is below its first.
                let reaches_offset = first.max(batch.header().last_offset()) >= offset;
                if reaches_offset && visit(&mut cursor, batch)?.is_break() {
                    return Ok(());
                }
                previous = Some(batch);
            }
        }
        Ok(())
    }

    /// Returns an offset below which every record's timestamp is before `time`. It is within one
    /// batch of the highest such offset, unless the search meets damage and stops there.
    pub(super) fn offset_before(&mut self, time: i64) -> Result<i64> {
        let mut offset = self.start;
        for index in self.segment_holding(self.start)..self.segments.len() {
            let mut cursor = self.segments[index].open()?;
            if let Some(skipped) = cursor.skip_earlier(time)? {
                offset = offset.max(skipped.end_offset);
            }
            loop {
                let batch = match cursor.next()? {
                    CursorItem::Batch(batch) => batch,
                    CursorItem::End => break,
                    CursorItem::PartialBatch | CursorItem::Damage(_) => return Ok(offset),
                };
                let header = batch.header();
                // Format v0 has no timestamps. In later formats a negative maximum in the header
                // proves nothing, since the records may have timestamps all the same.
                let may_match =
                    header.magic() > 0 && !(0..time).contains(&header.raw_max_timestamp());
                if (may_match && header.last_offset() >= self.start)
                    || !cursor.has_valid_crc(batch)?
                {
                    return Ok(offset);
                }
                offset = offset.max(header.last_offset().saturating_add(1));
            }
        }
        Ok(offset)
    }

    /// The greatest timestamp in the headers of the batches that hold records, or [`NO_TIMESTAMP`].
    pub(super) fn max_timestamp(&mut self) -> Result<i64> {
        let count = self.segments.len();
        let mut greatest = NO_TIMESTAMP;
        for index in self.segment_holding(self.start)..count {
            // The time index of a segment that is partly deleted may name a deleted record.
            let is_whole = self.segments[index].base_offset >= self.start;
            let mut cursor = self.segments[index].open()?;
            if is_whole && let Some(skipped) = cursor.skip_earlier(i64::MAX)? {
                greatest = greatest.max(skipped.max_timestamp);
            }
            while let Some(batch) = cursor.next_batch(index + 1 == count)? {
                cursor.check_crc(batch)?;
                let header = batch.header();
                if header.last_offset() >= self.start && header.record_count() != Some(0) {
                    greatest = greatest.max(header.raw_max_timestamp());
                }
            }
        }
        Ok(greatest)
    }

    fn try_refresh(&mut self) -> Result<()> {
        if let Some(copy) = self.copy.clone() {
            return self.refresh_copy(copy);
        }
        self.check_same_topic()?;
        let files = listing::files(&self.path)?;
        let mut segments = apply_swaps(files.segments, files.swaps)?;
        self.keep_noted_positions(&mut segments);

        let first_base_offset = segments.first().map_or(0, |segment| segment.base_offset);
        let end = segments.last_mut().map_or(Ok(0), |last| end_offset(last, self.end))?;
        let starts = self.find_starts(first_base_offset)?;
        let orphans = &files.orphan_indexes;
        check_orphan_indexes(self.directory(), orphans, &mut segments, starts.of_broker)?;
        let start = starts.of_files.min(end);
        if end < self.end {
            return Err(offset_not_in_log(self.end, start..end));
        }
        self.segments = segments;
        self.snapshots = files.snapshots;
        self.true_start = starts.of_broker.unwrap_or(start).min(start);
        self.start = start;
        self.end = end;
        self.true_end = files.later_segments_end;
        Ok(())
    }

    /// Takes the segments and the offsets from a saved copy's manifest, and not from its files.
    fn refresh_copy(&mut self, mut copy: CopyPartition) -> Result<()> {
        copy.refresh()?;
        let saved = copy.saved();
        let mut offsets = saved.offsets.clone();
        let mut written = &saved.segments[..];
        if let Some(lone) = listing::segment_base_offset(&self.path) {
            let Ok(index) = written.binary_search_by_key(&lone, |it| it.base_offset) else {
                let message = "the copy's manifest does not list this segment";
                return Err(Error::new(ErrorKind::Config, message).at_path(&self.path));
            };
            offsets = lone..written.get(index + 1).map_or(offsets.end, |next| next.base_offset);
            written = &written[index..=index];
        }
        let mut segments = Vec::new();
        for written in written {
            written.check_size(self.directory())?;
            let file =
                OffsetFile { offset: written.base_offset, path: written.path(self.directory()) };
            segments.push(Segment::new(file).with_max_bytes(written.bytes));
        }
        self.keep_noted_positions(&mut segments);
        self.segments = segments;
        self.true_start = saved.log.start;
        self.true_end = saved.offsets.end;
        self.start = offsets.start.min(offsets.end);
        self.end = offsets.end;
        self.copy = Some(copy);
        Ok(())
    }

    /// Lets each segment that is still there keep the batch positions that earlier reads have noted.
    fn keep_noted_positions(&mut self, segments: &mut [Segment]) {
        for old in std::mem::take(&mut self.segments) {
            if let Ok(at) = segments.binary_search_by_key(&old.base_offset, |it| it.base_offset)
                && segments[at].path == old.path
            {
                segments[at].keep_positions_of(old);
            }
        }
    }

    fn find_starts(&self, first_base_offset: i64) -> Result<LogStarts> {
        let checkpoint = metadata_files::checkpointed_start(self.directory())?;
        let epoch_start = if first_base_offset > 0 {
            metadata_files::first_epoch_start(self.directory())
        } else {
            None
        };
        // The log's start only rises, and the checkpoint lags it by up to a minute, so the greater
        // of the two offsets counts. An epoch that starts above the first segment's base is
        // ignored, since records from before format v2 have no epoch and may lie below it.
        let of_broker = checkpoint.max(epoch_start.filter(|&offset| offset <= first_base_offset));
        Ok(match listing::segment_base_offset(&self.path) {
            // A segment that is read alone is read whole.
            Some(base_offset) => {
                LogStarts { of_broker: of_broker.or(Some(0)), of_files: base_offset }
            }
            None => {
                LogStarts { of_broker, of_files: checkpoint.unwrap_or(0).max(first_base_offset) }
            }
        })
    }

    fn directory(&self) -> &Path {
        listing::directory_of(&self.path)
    }

    /// The index of the last segment whose base offset is at most `offset`, or else 0.
    fn segment_holding(&self, offset: i64) -> usize {
        self.segments.partition_point(|segment| segment.base_offset <= offset).saturating_sub(1)
    }

    /// Fails if the topic's id has changed since the log was opened.
    fn check_same_topic(&self) -> Result<()> {
        if self.partition_metadata.is_some()
            && self.read_partition_metadata() != self.partition_metadata
        {
            return Err(Error::new(ErrorKind::LogChanged, "the topic was deleted or made again"));
        }
        Ok(())
    }

    fn read_partition_metadata(&self) -> Option<Vec<u8>> {
        fs::read(self.directory().join("partition.metadata")).ok().filter(|text| !text.is_empty())
    }
}

/// Returns the segments, with each swap file in place of the segments that it overlaps. A swap file
/// (`.log.swap`) is a compacted segment that the cleaner has finished but not yet renamed.
fn apply_swaps(segments: Vec<OffsetFile>, swaps: Vec<OffsetFile>) -> Result<Vec<Segment>> {
    let mut segments: Vec<_> = segments.into_iter().map(Segment::new).collect();
    for mut swap in swaps.into_iter().map(Segment::new) {
        let start = swap.base_offset;
        let replaced = start..end_offset(&mut swap, 0)?.max(start.saturating_add(1));
        segments.retain(|segment| !replaced.contains(&segment.base_offset));
        segments.insert(segments.partition_point(|segment| segment.base_offset < start), swap);
    }
    Ok(segments)
}

/// Fails if an index file shows that a segment is missing. `orphans` are the base offsets of the
/// index files that have no segment.
///
/// A missing segment could hold any key's latest record, or the end of any transaction. It is no
/// error if the segment lay wholly below `log_start`, or was merged into the segment before it.
fn check_orphan_indexes(
    directory: &Path,
    orphans: &BTreeSet<i64>,
    segments: &mut [Segment],
    log_start: Option<i64>,
) -> Result<()> {
    for &base_offset in orphans {
        let at = segments.partition_point(|segment| segment.base_offset < base_offset);
        let next_segment = segments.get(at).map(|next| next.base_offset);
        let next_orphan = orphans.range(base_offset..).nth(1).copied();
        // The missing segment ended no later than where any later segment starts.
        let mut later_base_offsets = [next_segment, next_orphan].into_iter().flatten();
        if later_base_offsets.any(|next| log_start.is_some_and(|start| next <= start)) {
            continue;
        }
        let previous_end = segments[..at].last_mut().map_or(Ok(0), |it| end_offset(it, 0))?;
        if previous_end <= base_offset {
            let message = "this segment is missing, although its index is there; \
                           copy it too, or remove its indexes to search without it";
            let path = directory.join(format!("{base_offset:020}.log"));
            return Err(Error::new(ErrorKind::Corrupt, message).at_path(path));
        }
    }
    Ok(())
}

/// Finds the segment's first batch that reaches `offset`, or any damage that comes before it.
/// Returns `None` if the segment ends below `offset`.
fn find_read_start(cursor: &mut SegmentCursor<'_>, offset: i64) -> Result<Option<ReadStart>> {
    let start_of = |batch: FileBatch| ReadStart { position: batch.position, min_bytes: batch.size };
    cursor.seek_before(offset)?;
    let mut previous = None;
    let found = loop {
        match cursor.next()? {
            CursorItem::Batch(batch) if batch.header().last_offset() < offset => {
                previous = Some(batch);
            }
            CursorItem::Batch(batch) if batch.header().offset() <= offset => {
                return Ok(Some(start_of(batch)));
            }
            CursorItem::Batch(batch) => break Some(start_of(batch)),
            CursorItem::PartialBatch | CursorItem::Damage(_) => {
                break Some(ReadStart {
                    position: cursor.position,
                    min_bytes: batch::HEADER_BYTES,
                });
            }
            CursorItem::End => break None,
        }
    };
    // No batch seems to hold the offset. Only the previous batch's CRC shows that it really ends
    // where its header says.
    match previous {
        Some(batch) if !cursor.has_valid_crc(batch)? => Ok(Some(start_of(batch))),
        _ => Ok(found),
    }
}

/// The offset after the segment's last whole batch. That batch is checked for damage, unless the
/// result equals `checked_end`. Pass an earlier call's result to avoid checking the same batch
/// again, or 0 if there is none.
fn end_offset(segment: &mut Segment, checked_end: i64) -> Result<i64> {
    let mut end = segment.base_offset;
    let mut last = None;
    let mut cursor = segment.open()?;
    cursor.seek_before(i64::MAX)?;
    while let Some(batch) = cursor.next_batch(true)? {
        let header = batch.header();
        if header.offset() < end {
            return Err(cursor.add_path(offsets_out_of_order().at_offset(end)));
        }
        end = header.last_offset().max(header.offset()).saturating_add(1);
        last = Some(batch);
    }
    if let Some(last) = last
        && end != checked_end
    {
        cursor.check_last_batch(last)?;
    }
    Ok(end)
}
