//! How a partition accounts for its reads, and takes each kind of reply to one.

use std::ops::Range;

use super::{PartitionScan, PartitionStage};
use crate::engine::exchange::{NO_END, Read, ReadPurpose};
use crate::engine::job::{BatchFault, ChunkInfo, JobOutput};
use crate::engine::scan::range_resolver::offset_not_in_log;
use crate::engine::skip_index::CheckResult;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FRUITLESS_READS;
use crate::query::Direction;
use crate::summary::PartitionSummary;

impl PartitionScan {
    /// Accounts for a read that is starting.
    pub(crate) fn begin_read(&mut self, read: &Read) {
        self.outstanding_reads += 1;
        self.expected_memory += read.expected_memory;
        self.bytes_scanned += read.expected_bytes;
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.coverage.begin(read.window.clone());
        }
    }

    /// Removes a finished read from the accounts.
    pub(crate) fn end_read(&mut self, read: &Read) {
        self.outstanding_reads -= 1;
        self.expected_memory -= read.expected_memory;
        self.bytes_scanned -= read.expected_bytes;
    }

    /// Replaces a read's expected size with the `size` of its chunk, and ends its window at
    /// `window_end`.
    pub(crate) fn receive(&mut self, read: &Read, size: usize, window_end: i64) {
        self.bytes_scanned = self.bytes_scanned - read.expected_bytes + size;
        self.is_idle = false;
        if let PartitionStage::Scanning(range_scan) = &mut self.stage
            && window_end < read.window.end
        {
            range_scan.coverage.unclaim(&read.window);
            range_scan.coverage.begin(read.window.start..window_end);
        }
    }

    /// Takes a reply with no bytes, after which the window has to be read again.
    pub(crate) fn handle_empty_reply(&mut self, read: &Read) {
        if read.is_live() {
            self.is_idle = true;
        } else {
            self.sizer.handle_empty_reply();
        }
        if let PartitionStage::Scanning(range_scan) = &mut self.stage {
            range_scan.coverage.unclaim(&read.window);
        }
    }

    /// Raises a doubt about a window for which the broker repeatedly returned nothing.
    pub(crate) fn handle_unserved(&mut self, window: &Range<i64>) {
        let known = self.summary.unserved.take().unwrap_or(window.clone());
        self.summary.unserved = Some(known.start.min(window.start)..known.end.max(window.end));
    }

    /// Takes the reply that retention has moved the log's start to `start`, above the start of the
    /// read's window.
    pub(crate) fn handle_trimmed(&mut self, read: Read, start: i64) {
        match &mut self.stage {
            PartitionStage::AwaitingBounds { .. } => {}
            PartitionStage::Setup(setup) if setup.validator.read_range().is_some() => {
                setup.validator.conclude(CheckResult::Unknown)
            }
            // If the range has lost offsets too, the reads of the range will find that out.
            PartitionStage::Setup(setup) => {
                setup.resolver.handle_read(read.purpose, start, &mut self.summary)
            }
            PartitionStage::Scanning(range_scan) => {
                range_scan.trim(read.window, start, self.resume.start().is_some());
                if self.direction == Direction::Backward && self.resume.start().is_none() {
                    self.record_new_start(start);
                }
            }
        }
    }

    /// If retention has deleted a forward scan's next offsets, continues at the log's new start. If
    /// `may_skip` returns false, or the scan resumed from a checkpoint, the partition is blocked
    /// with an error instead.
    pub(crate) fn skip_deleted(&mut self, may_skip: impl FnOnce() -> bool) {
        let PartitionStage::Scanning(range_scan) = &mut self.stage else { return };
        if self.outstanding_reads > 0 {
            return;
        }
        let Some(deleted) = range_scan.take_deleted() else { return };
        if self.resume.start().is_some() || !may_skip() {
            return range_scan.fail(offset_not_in_log(deleted.start, deleted.end..NO_END));
        }
        let rest = range_scan.rest_from(deleted.end);
        self.start_range_scan(rest);
        self.record_new_start(deleted.end);
    }

    /// Records in the summary that retention has moved the start of the range to `start`.
    fn record_new_start(&mut self, start: i64) {
        let PartitionSummary { range, overtaken, is_clamped, log_start, .. } = &mut self.summary;
        let first = overtaken.as_ref().map_or(range.start, |lost| lost.start);
        range.start = start.clamp(range.start, range.end);
        *overtaken = Some(first..range.start);
        *is_clamped |= self.has_start_offset;
        *log_start = start.max(*log_start);
        self.catch_up.handle_retention();
    }

    /// Takes the result of a read's job. Outputs that wait for windows earlier in scan order may
    /// take up to `max_waiting_bytes`. Those that do not fit are dropped and read again.
    pub(crate) fn handle_chunk_info(
        &mut self,
        read: Read,
        mut info: ChunkInfo,
        output: JobOutput,
        max_waiting_bytes: usize,
    ) -> Result<()> {
        self.bytes_scanned += info.bytes;
        self.last_memory = output.found.is_some().then_some(output.memory_size);
        self.time_lookup.observe(info.greatest_time);
        self.sizer.learn(&read.window, &info, output.memory_size);

        let is_fruitless = info.covered.end <= read.window.start && info.fault.is_none();
        self.fruitless_reads = if is_fruitless { self.fruitless_reads + 1 } else { 0 };
        if self.fruitless_reads >= FRUITLESS_READS {
            let message =
                "corrupt batch: repeated reads return bytes, but never the end of the batch";
            let error = Error::new(ErrorKind::Corrupt, message).at_offset(read.window.start);
            info.fault = Some(BatchFault { error, end: None });
        }

        match &mut self.stage {
            PartitionStage::AwaitingBounds { .. } => {}
            PartitionStage::Setup(setup) if setup.validator.read_range().is_some() => {
                setup.validator.handle_chunk_info(&info)
            }
            PartitionStage::Setup(setup) => match (read.purpose, info.fault) {
                (ReadPurpose::LateRun(run), Some(fault)) if !run.is_complete() => {
                    return Err(fault.error);
                }
                (purpose, _) => {
                    setup.resolver.handle_read(purpose, info.covered.end, &mut self.summary)
                }
            },
            PartitionStage::Scanning(range_scan) => {
                debug_assert!(matches!(read.purpose, ReadPurpose::Matches));
                self.resume.add_epochs(&info.epochs);
                range_scan.complete_read(read.window, info, output);
                range_scan.coverage.evict(max_waiting_bytes);
            }
        }
        Ok(())
    }
}
