//! How a partition gets the range to scan in each pass: by its setup, or from the offsets that the
//! log has gained.

use std::ops::Range;
use std::sync::Arc;

use super::{PartitionScan, PartitionStage, Setup};
use crate::bounds::Bounds;
use crate::engine::exchange::Slot;
use crate::engine::scan::catch_up::{CatchUp, CatchUpRound};
use crate::engine::scan::log_validator::LogValidator;
use crate::engine::scan::range_resolver::{RangeResolver, offset_not_in_log, visible};
use crate::engine::scan::read_sizer::ReadSizer;
use crate::engine::scan::setup_step::SetupStep;
use crate::engine::sink::Pass;
use crate::engine::skip_index::{
    CheckResult, LogCheck, PartitionRange, SkipIndex, TimeLimits, VerifiedBatch, VerifiedBatches,
};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Direction, Position, Query};
use crate::summary::PartitionSummary;

impl PartitionScan {
    /// Advances the setup, and returns the next request that it needs.
    ///
    /// Once the range is resolved, this asks the index for its candidates, and starts scanning.
    /// `partition_limit` is as in [`PartitionRange`].
    pub(crate) fn set_up(
        &mut self,
        query: &Query,
        verified_batches: &VerifiedBatches,
        skip_index: Option<(&mut (dyn SkipIndex + 'static), Slot)>,
        partition_limit: Option<u64>,
    ) -> Result<SetupStep> {
        let checkpoint_check = self.checkpoint_check();
        let Setup { bounds, validator, resolver } = match &mut self.stage {
            PartitionStage::AwaitingBounds { is_requested, .. } if !*is_requested => {
                *is_requested = true;
                return Ok(SetupStep::Bounds);
            }
            PartitionStage::Setup(setup) if self.outstanding_reads == 0 => &mut **setup,
            _ => return Ok(SetupStep::Wait),
        };
        let topic_id = self.resume.topic_id();
        let Bounds { partition, leader_epoch, .. } = *bounds;
        // Without a topic id and a leader epoch, a verified batch cannot be cached.
        let in_this_log = |batch| {
            Some(VerifiedBatch {
                topic_id: topic_id?,
                partition,
                leader_epoch: leader_epoch?,
                batch,
            })
        };
        let is_verified =
            |batch| in_this_log(batch).is_some_and(|it| verified_batches.contains(it));
        let step = validator.step(*bounds, is_verified);
        if !matches!(step, SetupStep::Done) {
            self.sizer.expect_batch(validator.batch_bytes());
            return Ok(step);
        }
        let (checkpoint_result, index_results) =
            validator.check_results.split_at(usize::from(checkpoint_check.is_some()));
        // An unknown result is accepted. It means that the batch has been compacted away and that
        // no leader can confirm its epoch.
        if let Some(LogCheck { offset, .. }) = checkpoint_check
            && checkpoint_result == [CheckResult::Fails]
        {
            let message = "the log has been truncated or made again since the checkpoint";
            return Err(
                self.add_context(Error::new(ErrorKind::LogChanged, message).at_offset(offset))
            );
        }
        let partition_range = |range: &Range<i64>| PartitionRange {
            bounds: *bounds,
            range: range.clone(),
            check_results: index_results,
            direction: query.direction,
            partition_limit,
            needs_gaps: query.is_as_of_bound(),
        };
        let time_limits = match &skip_index {
            Some((index, slot)) => index.time_limits(*slot, &partition_range(&resolver.range)),
            None => TimeLimits::NONE,
        };
        let step = resolver.step(&mut self.time_lookup, time_limits);
        if let SetupStep::Done = step {
            for batch in validator.verified_batches().filter_map(in_this_log) {
                verified_batches.insert(batch);
            }
            self.range = resolver.range.clone();
            self.index_candidates = skip_index
                .and_then(|(index, slot)| index.candidates(slot, &partition_range(&self.range)))
                .map(Arc::new);
            let late = resolver.late.take();
            self.begin_range(query, late);
            // The reads made during setup say little about the range.
            self.bytes_scanned = 0;
            self.sizer = ReadSizer::default();
        }
        Ok(step)
    }

    /// Prepares the partition for a new pass. `is_wanted` says whether the sink can use more
    /// matches from it.
    pub(crate) fn begin_pass(&mut self, pass: Pass, query: &Query, is_wanted: bool) {
        self.reported_remaining = None;
        match pass {
            Pass::Fixed => self.begin_range(query, None),
            Pass::CatchUp => match self.catch_up.begin_round(is_wanted) {
                CatchUpRound::Scan(late) => self.start_range_scan(late),
                CatchUpRound::AskForEnd => {
                    self.stage =
                        PartitionStage::AwaitingBounds { is_requested: false, is_refresh: true }
                }
                // Any offsets that a backward scan left unread have been ruled out.
                CatchUpRound::Nothing if self.direction == Direction::Backward => {
                    self.start_range_scan(0..0)
                }
                CatchUpRound::Nothing => {}
            },
            Pass::Live => {}
        }
    }

    /// Starts scanning the resolved range, apart from `late`: the part that follows a long run of
    /// records past `until`, which is postponed to a later pass.
    fn begin_range(&mut self, query: &Query, late: Option<Range<i64>>) {
        // Compaction may move a key past the range. That matters if the query has no fixed end, or
        // if it asks for keys' latest records as of an upper bound.
        let catches_up = !query.follow && (query.is_as_of_bound() || !self.has_end(query));
        let end = late.as_ref().map_or(self.range.end, |late| late.start);
        self.catch_up = CatchUp::new(catches_up, self.range.end, late);
        self.is_past_end = false;
        self.start_range_scan(self.range.start..end);
    }

    /// Whether the query ends at a fixed offset, so that records added to the log cannot match.
    fn has_end(&self, query: &Query) -> bool {
        let PartitionSummary { topic, partition, until_cut, .. } = &self.summary;
        until_cut.is_some()
            || query.end_of(topic, *partition).is_some()
            || query.fixed_ends.as_ref().is_some_and(|ends| !ends.catches_up)
    }

    /// Starts following the partition if it was dormant.
    pub(crate) fn wake(&mut self) {
        if std::mem::take(&mut self.is_dormant) {
            self.stage = PartitionStage::AwaitingBounds { is_requested: false, is_refresh: true };
        }
    }

    /// Takes the log's bounds. The first bounds start the setup, for which `log_checks` supplies
    /// the index's checks and `late_time` is the timestamp from which a run of records postpones
    /// the rest of the range. Later bounds start a scan of the added offsets, and fail if the log
    /// has shrunk.
    pub(crate) fn handle_bounds(
        &mut self,
        query: &Query,
        bounds: Bounds,
        late_time: Option<i64>,
        log_checks: impl FnOnce() -> Vec<LogCheck>,
    ) -> Result<()> {
        let log = visible(bounds, query.isolation);
        if let PartitionStage::AwaitingBounds { is_refresh: false, .. } = self.stage {
            let resumed = self.resume.start();
            let resolver = if self.is_dormant {
                RangeResolver::empty(log.clone(), resumed, &mut self.summary)
            } else {
                RangeResolver::new(query, bounds, resumed, late_time, &mut self.summary)?
            };
            let validator = LogValidator::new(
                self.checkpoint_check().into_iter().chain(log_checks()).collect(),
            );
            self.stage = PartitionStage::Setup(Box::new(Setup { bounds, validator, resolver }));
        } else if bounds.end < self.log_end {
            return Err(offset_not_in_log(self.log_end, bounds.start..bounds.end));
        } else {
            self.scan_added(query, bounds);
        }
        self.log_end = log.end;
        self.stale_end = bounds.stale_end;
        self.stable_end = bounds.stable_end;
        self.summary.log_start = bounds.start;
        Ok(())
    }

    /// Starts scanning the offsets that the log has gained. If the end has been requested again too
    /// many times, this raises a doubt about those offsets instead.
    fn scan_added(&mut self, query: &Query, bounds: Bounds) {
        let log = visible(bounds, query.isolation);
        let mut added = self.catch_up.advance_to(log.end);
        match query.start_of(&self.summary.topic, bounds.partition) {
            // The partition is new or was dormant, so the scan may skip what retention has already
            // deleted.
            _ if query.follow => added.start = added.start.max(log.start),
            Some(Position::Offset(start)) => added.start = added.start.max(start),
            _ => {}
        }
        if self.catch_up.has_given_up() && !added.is_empty() {
            self.summary.outrun = Some(added.clone());
            return self.start_range_scan(0..0);
        }
        self.is_past_end = self.has_end(query);
        if !self.is_past_end {
            self.summary.hidden_offsets = (bounds.end - log.end.max(added.start)).max(0) as u64;
            self.summary.range.end = self.summary.range.end.max(added.end);
        }
        self.start_range_scan(added);
    }

    pub(crate) fn handle_epoch_end(&mut self, end: Option<(i32, i64)>) {
        if let PartitionStage::Setup(setup) = &mut self.stage {
            setup.validator.handle_epoch_end(end);
        }
    }

    /// The check that the log is the one that the checkpoint was made from. A dormant partition
    /// needs none.
    fn checkpoint_check(&self) -> Option<LogCheck> {
        if self.is_dormant { None } else { self.resume.log_check() }
    }
}
