//! Finding out whether a log is the one that a checkpoint or an index was made from.
//!
//! The batch at the last known offset is read, and compared with its stamp. Where there is none to
//! compare, a checkpoint goes by the leader epoch: two logs of one topic whose batch at an offset has
//! the same epoch are the same up to there, unless a broker was restored from a copy.

use std::ops::Range;

use crate::bounds::Bounds;
use crate::engine::job::{ChunkInfo, Purpose};
use crate::engine::skip_index::{BatchId, CheckResult, LogCheck};

use super::placement::Step;

#[derive(Default)]
pub(super) struct Inquiry {
    log_checks: Vec<LogCheck>,
    /// For those that have been heard.
    pub(super) check_results: Vec<CheckResult>,
    leader: Leader,
}

/// Whether the leader has been asked about the next witness.
#[derive(Clone, Copy, Default, PartialEq)]
enum Leader {
    #[default]
    Unasked,
    Asking,
    CannotSay,
}

impl Inquiry {
    pub(super) fn new(log_checks: Vec<LogCheck>) -> Self {
        Self { log_checks, ..Self::default() }
    }

    /// `is_compared` says whether an earlier scan has found a batch to be as it is stamped.
    pub(super) fn step(&mut self, bounds: Bounds, is_compared: impl Fn(BatchId) -> bool) -> Step {
        while let Some(log_check) = self.next() {
            let known = self.log_checks.iter().position(|it| *it == log_check);
            let goes_by_epoch = log_check.is_same_topic && log_check.batch.is_none();
            let epoch = log_check.leader_epoch.filter(|_| goes_by_epoch);
            let check_result = match (epoch, self.leader) {
                _ if let Some(&heard) = known.and_then(|at| self.check_results.get(at)) => heard,
                _ if log_check.offset >= bounds.end => CheckResult::Fails,
                _ if log_check.offset < bounds.start => CheckResult::Unknown,
                _ if log_check.batch.is_some_and(&is_compared) => CheckResult::Holds,
                (Some(_), _) if epoch == bounds.leader_epoch => CheckResult::Holds,
                (Some(epoch), Leader::Unasked) if bounds.leader.is_some() => {
                    self.leader = Leader::Asking;
                    return Step::EpochEnd(epoch);
                }
                (_, Leader::Asking) => return Step::Wait,
                _ => return Step::Read(log_check.offset..log_check.offset + 1, Purpose::Compare),
            };
            self.conclude(check_result);
        }
        Step::Done
    }

    /// The size of the batch that is to be read, if that is known.
    pub(super) fn batch_bytes(&self) -> usize {
        self.next().map_or(0, |log_check| log_check.batch_bytes)
    }

    /// The batches that were found to be as they are stamped.
    pub(super) fn compared(&self) -> impl Iterator<Item = BatchId> {
        let heard = self.log_checks.iter().zip(&self.check_results);
        heard
            .filter_map(|(log_check, &said)| log_check.batch.filter(|_| said == CheckResult::Holds))
    }

    /// The offsets of the read that is under way, if it is one of these.
    pub(super) fn read_range(&self) -> Option<Range<i64>> {
        self.next().map(|log_check| log_check.offset..log_check.offset + 1)
    }

    /// Takes in the greatest epoch that is at most the one asked about, and where it ends.
    pub(super) fn handle_epoch_end(&mut self, answer: Option<(i32, i64)>) {
        self.leader = Leader::CannotSay;
        if let Some(((epoch, end), log_check)) = answer.zip(self.next()) {
            let holds = Some(epoch) == log_check.leader_epoch && log_check.offset < end;
            self.conclude(if holds { CheckResult::Holds } else { CheckResult::Fails });
        }
    }

    pub(super) fn handle_survey(&mut self, survey: &ChunkInfo) {
        let Some(log_check) = self.log_checks.get_mut(self.check_results.len()) else { return };
        let check_result = match survey.first {
            Some(found) => compare(*log_check, found, survey.is_first_rewritten),
            // The read fell short of the batch's end.
            None if survey.covered.end <= log_check.offset && survey.fault.is_none() => return,
            None => CheckResult::Unknown,
        };
        let tries_epoch = check_result == CheckResult::Unknown
            && log_check.accepts_epoch
            && log_check.batch.is_some();
        match tries_epoch {
            true => log_check.batch = None,
            false => self.conclude(check_result),
        }
    }

    pub(super) fn conclude(&mut self, check_result: CheckResult) {
        self.check_results.push(check_result);
        self.leader = Leader::Unasked;
    }

    fn next(&self) -> Option<LogCheck> {
        self.log_checks.get(self.check_results.len()).copied()
    }
}

fn compare(log_check: LogCheck, found: BatchId, is_rewritten: bool) -> CheckResult {
    let is_same_epoch =
        log_check.leader_epoch.zip(found.leader_epoch).map(|(then, now)| then == now);
    let batch = match (is_same_epoch, log_check.batch) {
        (Some(false), _) => return CheckResult::Fails,
        (Some(true), None) => return CheckResult::Holds,
        (None, None) => return CheckResult::Unknown,
        (_, Some(batch)) => batch,
    };
    // The cleaner leaves a batch's offsets as they were, whatever else it does to it.
    let is_cleaned = (found.offset, found.last_offset) == (batch.offset, batch.last_offset)
        && (found.records != batch.records || is_rewritten);
    let is_known_log = is_same_epoch.is_some() && log_check.is_same_topic;
    match is_cleaned {
        _ if batch == found => CheckResult::Holds,
        true if is_known_log && found.records <= batch.records => CheckResult::Holds,
        true => CheckResult::Unknown,
        false => CheckResult::Fails,
    }
}
