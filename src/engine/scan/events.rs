//! How the scanner takes each reply, and each result of a job or a task.

use super::Scanner;
use super::partition_scan::PartitionScan;
use crate::bounds::Bounds;
use crate::engine::exchange::{Read, Reply, Slot};
use crate::engine::job::{ChunkInfo, JobOutput, JobResult, Receipt, ReceivedReply};
use crate::engine::sink::{Sink, TaskResult};
use crate::error::Result;

impl Scanner {
    pub(crate) fn handle_bounds(
        &mut self,
        slot: Slot,
        bounds: Bounds,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        // Reading the records well past `until` last helps only where other partitions' matches
        // would wait for them.
        let is_merged = sink.is_merge() && self.partitions.len() > 1;
        let late_time = if is_merged { self.query.late_time() } else { None };
        let part = &mut self.partitions[slot];
        let log_checks =
            || self.skip_index.iter().flat_map(|skip_index| skip_index.log_checks(slot)).collect();
        part.handle_bounds(&self.query, bounds, late_time, log_checks)
            .map_err(|error| part.add_context(error))?;
        self.after_event(slot, sink)
    }

    pub(crate) fn handle_offset(
        &mut self,
        slot: Slot,
        offset: Option<i64>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        self.partitions[slot].handle_offset(offset);
        self.after_event(slot, sink)
    }

    pub(crate) fn handle_epoch_end(
        &mut self,
        slot: Slot,
        end: Option<(i32, i64)>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.outstanding -= 1;
        self.partitions[slot].handle_epoch_end(end);
        self.after_event(slot, sink)
    }

    pub(crate) fn handle_receipt(&mut self, receipt: Receipt, sink: &mut dyn Sink) -> Result<()> {
        let Receipt { read, reply } = receipt;
        let slot = read.slot;
        let reply = match reply {
            ReceivedReply::NoChunk(reply) => reply,
            ReceivedReply::Job { size, window_end } => {
                self.budget.receive(read.expected_bytes, size);
                self.partitions[slot].receive(&read, size, window_end);
                self.jobs += 1;
                return Ok(());
            }
        };
        match reply {
            Reply::Chunk(_) => unreachable!("a chunk becomes a job"),
            Reply::Empty | Reply::Unserved => {
                let mut output = JobOutput::default();
                output.gaps.push(read.window.clone());
                if let Reply::Unserved = reply {
                    output.is_unserved = true;
                    self.partitions[slot].handle_unserved(&read.window);
                }
                let info = ChunkInfo::empty(read.window.clone());
                self.complete_read(read, Ok((info, output)))?;
            }
            Reply::Again => self.end_read(&read).handle_empty_reply(&read),
            Reply::Trimmed(start) => self.end_read(&read).handle_trimmed(read, start),
        }
        self.after_event(slot, sink)
    }

    pub(crate) fn handle_job_result(
        &mut self,
        result: JobResult,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let JobResult { read, first_key, outcome } = result;
        for slot in first_key.iter().flat_map(|key| self.likely.test(read.slot, key)) {
            self.partitions[slot].is_likely = false;
        }
        self.jobs -= 1;
        self.last_read = read.slot;
        self.complete_read(read, outcome)?;
        self.after_event(self.last_read, sink)
    }

    pub(crate) fn handle_task_result(&mut self, result: TaskResult) -> Result<()> {
        self.budget.in_flight -= result.memory_size;
        self.events_since_plan += 1;
        self.tasks.finish(result.slot);
        let add_context = |error| match result.slot {
            Some(slot) => self.partitions[slot].add_context(error),
            None => error,
        };
        result.outcome.map_err(add_context)
    }

    /// Ends a read, and gives its outcome to the partition.
    fn complete_read(&mut self, read: Read, outcome: Result<(ChunkInfo, JobOutput)>) -> Result<()> {
        // Outputs that wait for the frontier may take twice the partition's share of memory, so
        // that the output which took the partition past its share is not thrown away.
        let max_output_bytes = 2 * self.budget.partition_share();
        let part = self.end_read(&read);
        outcome
            .and_then(|(info, output)| part.handle_chunk_info(read, info, output, max_output_bytes))
            .map_err(|error| part.add_context(error))
    }

    /// Removes a read from the accounts, and returns its partition.
    fn end_read(&mut self, read: &Read) -> &mut PartitionScan {
        self.outstanding -= 1;
        self.budget.in_flight -= read.expected_bytes;
        let part = &mut self.partitions[read.slot];
        part.end_read(read);
        part
    }

    /// Called after each reply or job result.
    fn after_event(&mut self, slot: Slot, sink: &mut dyn Sink) -> Result<()> {
        self.events_since_plan += 1;
        self.feed_sink(slot, sink).map(drop)
    }
}
