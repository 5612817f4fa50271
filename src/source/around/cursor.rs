//! Reading one partition from an offset, for a number of records that is not known in advance.
//!
//! Cursors find the records around a *centre*, which is an offset that the caller asked about. The
//! caller may give a centre as a record. Such a *given record* is returned in its place even if it
//! has since been removed from the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::engine::sink;
use crate::error::Result;
use crate::query::{Direction, Query};
use crate::record::Record;
use crate::source::raw_scan::RawScan;
use crate::source::shared::Shared;
use crate::stats::Monitor;
use crate::summary::PartitionSummary;

/// When a scan meets its limit, the next one has a limit this many times as great.
const LIMIT_GROWTH: u64 = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TopicPartition {
    pub(super) topic: Arc<str>,
    pub(super) partition: i32,
}

/// What all the cursors of one `Around` share.
pub(super) struct CursorContext {
    pub(super) shared: Arc<Shared>,
    pub(super) query: Query,
    pub(super) monitor: Monitor,
    /// For each partition, the merged summaries of the scans that have been closed.
    pub(super) summaries: BTreeMap<TopicPartition, PartitionSummary>,
    /// The centres that the caller gave as records, by offset. The log may have lost them since.
    pub(super) given_records: BTreeMap<TopicPartition, BTreeMap<i64, Record>>,
}

/// One partition's records in one direction, read with as many scans as it takes.
pub(super) struct RecordCursor {
    pub(super) partition: TopicPartition,
    direction: Direction,
    first_position: i64,
    /// Where the next scan starts, or where it ends if it goes backward.
    position: i64,
    /// The limit of the current scan, or of the first.
    limit: u64,
    scan: Option<RawScan<Record>>,
    /// How many more records the current scan can give.
    records_left: u64,
    /// The scan's next record, or `Some(None)` for its end. It waits here while a given record that
    /// the log has lost is returned first.
    peeked: Option<Option<Record>>,
}

impl RecordCursor {
    /// `limit` is how many records are likely to be wanted.
    pub(super) fn new(
        partition: TopicPartition,
        direction: Direction,
        position: i64,
        limit: u64,
    ) -> Self {
        Self {
            partition,
            direction,
            first_position: position,
            position,
            limit,
            scan: None,
            records_left: 0,
            peeked: None,
        }
    }

    /// The next record, or `None` at the start or the end of the log.
    pub(super) fn poll_next(
        &mut self,
        cursors: &mut CursorContext,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Record>>> {
        let scanned = match self.peeked.take() {
            Some(scanned) => scanned,
            None => ready!(self.poll_scan(cursors, context))?,
        };
        let next = match self.lost_record(cursors, scanned.as_ref()) {
            Some(lost) => {
                self.peeked = Some(scanned);
                Some(lost)
            }
            None => scanned,
        };
        self.position = match (&next, self.direction) {
            (Some(record), Direction::Forward) => record.offset() + 1,
            (Some(record), Direction::Backward) => record.offset(),
            (None, Direction::Forward) => i64::MAX,
            (None, Direction::Backward) => i64::MIN,
        };
        if next.is_none() {
            self.close_scan(cursors);
        }
        Poll::Ready(Ok(next))
    }

    /// Stops the current scan, and adds its summary to `cursors`. A doubt (a reason why records may
    /// be missing) about offsets that the cursor has not passed is left out, since the answer does
    /// not depend on those offsets.
    pub(super) fn close_scan(&mut self, cursors: &mut CursorContext) {
        let Some(scan) = self.scan.take() else { return };
        let passed = self.first_position.min(self.position)..self.first_position.max(self.position);
        for mut summary in scan.summary().partitions {
            summary.keep_doubts_within(passed.clone());
            let entry = cursors.summaries.entry(self.partition.clone());
            entry.and_modify(|earlier| earlier.merge(&summary)).or_insert(summary);
        }
    }

    fn poll_scan(
        &mut self,
        cursors: &mut CursorContext,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Record>>> {
        if self.scan.is_some() && self.records_left == 0 {
            self.close_scan(cursors);
            self.limit = self.limit.saturating_mul(LIMIT_GROWTH);
        }
        if self.scan.is_none() {
            self.scan = Some(self.start_scan(cursors));
            self.records_left = self.limit;
        }
        let scan = self.scan.as_mut().expect("it has just been started");
        let record = ready!(scan.poll_next(context))?;
        if record.is_some() {
            self.records_left -= 1;
        }
        Poll::Ready(Ok(record))
    }

    fn start_scan(&self, cursors: &CursorContext) -> RawScan<Record> {
        let TopicPartition { topic, partition } = self.partition.clone();
        let query = cursors.query.clone().without_range(self.direction).reporting_doubts();
        let query = query.partitions([partition]).limit(self.limit);
        let query = match self.direction {
            Direction::Forward => query.start(self.position),
            Direction::Backward => query.end(self.position),
        };
        RawScan::part_of_question(&cursors.shared, topic, query, sink::records(), &cursors.monitor)
    }

    /// The nearest given record that the scan has skipped on its way to `scanned`, or to its end.
    fn lost_record(&self, cursors: &CursorContext, scanned: Option<&Record>) -> Option<Record> {
        let given = cursors.given_records.get(&self.partition)?;
        let (&offset, record) = match self.direction {
            Direction::Forward => given.range(self.position..).next(),
            Direction::Backward => given.range(..self.position).next_back(),
        }?;
        let is_skipped = scanned.is_none_or(|it| self.direction.is_ahead(offset, it.offset()));
        is_skipped.then(|| record.clone())
    }
}
