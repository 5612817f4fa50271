//! Checking that a partition's log is the one that a checkpoint or an index was made from.
//!
//! Each [`LogCheck`] names an offset. The batch at that offset is read and compared with the
//! recorded [`BatchId`]. If there is no batch to compare, a checkpoint's check falls back on the
//! leader epoch: two logs of one topic that have the same epoch at an offset are identical up to
//! there, unless a broker was restored from a backup.

use std::ops::Range;

use super::setup_step::SetupStep;
use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::engine::exchange::ReadPurpose;
use crate::engine::job::ChunkInfo;
use crate::engine::skip_index::{CheckResult, LogCheck};

/// Runs one partition's log checks, one after another.
#[derive(Default)]
pub(super) struct LogValidator {
    log_checks: Vec<LogCheck>,
    /// The results of the checks that have finished. Its length is the index of the current check.
    pub(super) check_results: Vec<CheckResult>,
    epoch_request: EpochRequest,
}

/// The state of the current check's request to the leader for the end of an epoch.
#[derive(Clone, Copy, Default, PartialEq)]
enum EpochRequest {
    #[default]
    NotSent,
    Pending,
    /// The leader could not answer, so the batch has to be read.
    Unanswered,
}

impl LogValidator {
    pub(super) fn new(log_checks: Vec<LogCheck>) -> Self {
        Self { log_checks, ..Self::default() }
    }

    /// Finishes the checks that need no request, and returns the next request to make.
    /// `is_verified` says whether an earlier scan has already verified a batch.
    pub(super) fn step(
        &mut self,
        bounds: Bounds,
        is_verified: impl Fn(BatchId) -> bool,
    ) -> SetupStep {
        while let Some(log_check) = self.current_check() {
            let first_identical = self.log_checks.iter().position(|it| *it == log_check);
            let goes_by_epoch = log_check.is_same_topic && log_check.batch.is_none();
            // The epoch to check, if there is no batch to compare and the topic is known to be the
            // same.
            let epoch = if goes_by_epoch { log_check.leader_epoch } else { None };
            let check_result =
                if let Some(&earlier) = first_identical.and_then(|at| self.check_results.get(at)) {
                    // An identical check has been run already.
                    earlier
                } else if log_check.offset >= bounds.end {
                    CheckResult::Fails
                } else if log_check.offset < bounds.start {
                    CheckResult::Unknown
                } else if log_check.batch.is_some_and(&is_verified)
                    || (epoch.is_some() && epoch == bounds.leader_epoch)
                {
                    CheckResult::Holds
                } else {
                    return match (epoch, self.epoch_request) {
                        (Some(epoch), EpochRequest::NotSent) if bounds.leader.is_some() => {
                            self.epoch_request = EpochRequest::Pending;
                            SetupStep::EpochEnd(epoch)
                        }
                        (_, EpochRequest::Pending) => SetupStep::Wait,
                        _ => SetupStep::Read(
                            log_check.offset..log_check.offset + 1,
                            ReadPurpose::LogCheck,
                        ),
                    };
                };
            self.conclude(check_result);
        }
        SetupStep::Done
    }

    /// The size of the batch that the current check reads, or 0 if that is unknown.
    pub(super) fn batch_bytes(&self) -> usize {
        self.current_check().map_or(0, |log_check| log_check.batch_bytes)
    }

    /// The recorded batches whose checks have passed.
    pub(super) fn verified_batches(&self) -> impl Iterator<Item = BatchId> {
        let finished = self.log_checks.iter().zip(&self.check_results);
        let passed = finished.filter(|(_, result)| **result == CheckResult::Holds);
        passed.filter_map(|(log_check, _)| log_check.batch)
    }

    /// The offset that the current check reads, or `None` if all checks have finished.
    pub(super) fn read_range(&self) -> Option<Range<i64>> {
        self.current_check().map(|log_check| log_check.offset..log_check.offset + 1)
    }

    /// Takes the leader's answer: the greatest epoch that is at most the requested one, and the
    /// offset at which it ends. `None` means that the leader cannot say.
    pub(super) fn handle_epoch_end(&mut self, answer: Option<(i32, i64)>) {
        self.epoch_request = EpochRequest::Unanswered;
        if let Some(((epoch, end), log_check)) = answer.zip(self.current_check()) {
            let holds = Some(epoch) == log_check.leader_epoch && log_check.offset < end;
            self.conclude(if holds { CheckResult::Holds } else { CheckResult::Fails });
        }
    }

    /// Takes the result of the current check's read.
    pub(super) fn handle_chunk_info(&mut self, info: &ChunkInfo) {
        let Some(log_check) = self.log_checks.get_mut(self.check_results.len()) else { return };
        let check_result = match info.first {
            Some(found) => compare(*log_check, found, info.is_first_rewritten),
            // The chunk ended inside the batch, so the read has to be repeated.
            None if info.covered.end <= log_check.offset && info.fault.is_none() => return,
            None => CheckResult::Unknown,
        };
        let tries_epoch = check_result == CheckResult::Unknown
            && log_check.accepts_epoch
            && log_check.batch.is_some();
        if tries_epoch {
            // The next step repeats the check with the epoch alone.
            log_check.batch = None;
        } else {
            self.conclude(check_result);
        }
    }

    /// Finishes the current check.
    pub(super) fn conclude(&mut self, check_result: CheckResult) {
        self.check_results.push(check_result);
        self.epoch_request = EpochRequest::NotSent;
    }

    fn current_check(&self) -> Option<LogCheck> {
        self.log_checks.get(self.check_results.len()).copied()
    }
}

/// Compares the batch that was `found` at a check's offset with the recorded one. `is_rewritten`
/// says whether the log cleaner has given the found batch a delete horizon, which changes its CRC.
fn compare(log_check: LogCheck, found: BatchId, is_rewritten: bool) -> CheckResult {
    let is_same_epoch =
        log_check.leader_epoch.zip(found.leader_epoch).map(|(then, now)| then == now);
    let batch = match (is_same_epoch, log_check.batch) {
        (Some(false), _) => return CheckResult::Fails,
        (Some(true), None) => return CheckResult::Holds,
        (None, None) => return CheckResult::Unknown,
        (_, Some(batch)) => batch,
    };
    // The log cleaner may remove records from a batch or rewrite it, but never changes its offsets.
    let is_cleaned = (found.offset, found.last_offset) == (batch.offset, batch.last_offset)
        && (found.records != batch.records || is_rewritten);
    // The same epoch in the same topic identifies the log even though the batch has changed.
    let is_known_log = is_same_epoch.is_some() && log_check.is_same_topic;
    if batch == found {
        CheckResult::Holds
    } else if !is_cleaned {
        CheckResult::Fails
    } else if is_known_log && found.records <= batch.records {
        CheckResult::Holds
    } else {
        CheckResult::Unknown
    }
}
