//! The loop that tests each record of a batch in place, without copying it.
//!
//! A *chunk* is the bytes that one read returned. A *job* decodes and matches it, and the job's
//! *collector* keeps the matches. A *later version* is a record of a wanted key past the query's
//! upper bound. It is no match, but shows that compaction may have removed one.

use std::ops::Range;
use std::sync::Arc;

use super::matcher::{Matcher, WantedKeys};
use super::output::RecordFailure;
use super::unsure_record::UnsureRecord;
use crate::batch::{Batch, BatchDecoder, DecodeError, Records};
use crate::engine::batch_header::{BatchOffsets, is_wholly_before};
use crate::error::{Error, ErrorKind};
use crate::query::{Direction, KeyNames, Verdict};
use crate::record::{RecordView, TransactionState};
use crate::stats::{Counter, Monitor};

/// One job's use of a [`Matcher`], with the state that builds up while a chunk is processed.
pub(crate) struct ChunkMatcher {
    matcher: Arc<Matcher>,
    topic: Arc<str>,
    partition: i32,
    pub(super) direction: Direction,
    /// Only records at these offsets count. The offsets that the read was meant to cover are a part
    /// of this range.
    pub(super) range: Range<i64>,
    /// Whether `range` lies past the query's end, so that it holds later versions but no matches.
    is_past_end: bool,
    /// The job stops after the batch that takes its output past this many bytes. The rest of the
    /// offsets are then read again.
    pub(in crate::engine) max_output_bytes: usize,
    /// Whether to look for `first_key` in the next batch. A key shows how the topic is partitioned.
    pub(in crate::engine) needs_first_key: bool,
    pub(super) first_key: Option<Vec<u8>>,
    /// The transaction state of the current batch.
    pub(crate) transaction: Option<TransactionState>,
    /// Scratch space for the names of a decoded key.
    names: KeyNames,
    /// Set when a filter or the collector fails on a record of the current batch.
    pub(super) failure: Option<RecordFailure>,
    /// The records that a filter could not judge, by ascending offset.
    unsure: Vec<UnsureRecord>,
    /// Whether there has been a match since the last entry of `unsure`.
    has_passed_since_unsure: bool,
    /// The number of records in the batches that were decoded.
    examined: u64,
    /// The number of batches that were not decoded.
    skipped: u64,
}

/// What [`ChunkMatcher::each_match`] says about a record, besides its contents.
#[derive(Clone, Copy)]
pub(crate) struct MatchPosition {
    /// The record's offset, clamped to the offsets of its batch.
    pub(crate) offset: i64,
    /// The index of the record's key among the query's keys.
    pub(crate) key_number: usize,
    /// If true, the record is no match, but a version of a wanted key past the query's upper bound.
    pub(crate) is_later: bool,
}

impl ChunkMatcher {
    pub(in crate::engine) fn new(
        matcher: Arc<Matcher>,
        (topic, partition): (&Arc<str>, i32),
        direction: Direction,
        range: Range<i64>,
        is_past_end: bool,
        max_output_bytes: usize,
    ) -> Self {
        Self {
            matcher,
            topic: topic.clone(),
            partition,
            direction,
            range,
            is_past_end,
            max_output_bytes,
            needs_first_key: false,
            first_key: None,
            transaction: None,
            names: KeyNames::default(),
            failure: None,
            unsure: Vec::new(),
            has_passed_since_unsure: false,
            examined: 0,
            skipped: 0,
        }
    }

    /// Calls `take` with each match in the batch, and with each later version if the matcher
    /// reports those.
    ///
    /// An error means that the batch is malformed. If a filter or `take` fails, that is stored in
    /// `self.failure`: the first failure in a forward scan, and the last in a backward scan.
    #[inline]
    pub(crate) fn each_match(
        &mut self,
        batch: Batch<'_>,
        decoder: &mut BatchDecoder,
        mut take: impl FnMut(&RecordView<'_>, MatchPosition) -> Result<(), Error>,
    ) -> Result<(), DecodeError> {
        let Self { matcher, topic, unsure, has_passed_since_unsure, .. } = self;
        let matcher = &**matcher;
        if matcher.since.is_some_and(|since| is_wholly_before(batch, since)) {
            return self.skip();
        }
        let batch_offsets = BatchOffsets::of(batch);
        let mut records = decoder.records(batch)?;
        self.examined += u64::from(records.remaining());
        if self.needs_first_key {
            self.needs_first_key = false;
            self.first_key = first_key(records.clone());
        }
        // A later version need not pass the filters, so they cannot rule out a batch that may hold
        // one.
        if !matcher.gives_later_versions
            && matcher.filters.iter().any(|filter| filter.rules_out(&records))
        {
            return Ok(());
        }
        matcher.prefetch_keys(&records);
        while let Some((mut record, mut key_number)) = matcher.next_with_key(&mut records)? {
            let Some(offset) = batch_offsets.offset_within(record.offset, &self.range) else {
                continue;
            };
            let is_in_time = matcher.is_in_time(record.timestamp());
            record.producer.transaction = self.transaction;
            let record = RecordView { topic, partition: self.partition, ..record };
            if !is_in_time || self.is_past_end {
                let is_late = |until| record.timestamp().is_none_or(|time| time >= until);
                if matcher.gives_later_versions
                    && (self.is_past_end || matcher.until.is_some_and(is_late))
                    && let Some(key_number) =
                        matcher.wanted_key(&record, &mut self.names, key_number)
                    && let Err(cause) =
                        take(&record, MatchPosition { offset, key_number, is_later: true })
                {
                    self.failure = Some(RecordFailure::new(offset, cause));
                }
                continue;
            }
            let verdict = match matcher.keys {
                WantedKeys::Named(..) => {
                    matcher.judge_named(&record, &mut self.names, &mut key_number)
                }
                _ if matcher.filters.is_empty() => Ok(Verdict::Pass),
                _ => matcher.judge(&record),
            };
            let result = match verdict {
                Ok(Verdict::Fail) => continue,
                Ok(Verdict::Pass) => {
                    *has_passed_since_unsure = true;
                    take(&record, MatchPosition { offset, key_number, is_later: false })
                }
                Ok(Verdict::Unsure(reason)) => {
                    let next = UnsureRecord {
                        offset,
                        reason: reason.into(),
                        time: record.timestamp,
                        key_number,
                    };
                    // Unsure records of one key with no match between them share one entry.
                    let follows_match = std::mem::take(has_passed_since_unsure);
                    match unsure.last_mut() {
                        Some(last) if !follows_match && last.key_number == key_number => {
                            last.absorb(next, self.direction)
                        }
                        _ => unsure.push(next),
                    }
                    continue;
                }
                Err(cause) => Err(Error::from_closure(ErrorKind::Filter, cause)),
            };
            if let Err(cause) = result {
                self.failure = Some(RecordFailure::new(offset, cause));
                if self.direction == Direction::Forward {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Stores a failure of a filter or reducer at `offset`, unless this batch already has one.
    pub(crate) fn fail(&mut self, offset: i64, cause: Error) {
        self.failure.get_or_insert_with(|| RecordFailure::new(offset, cause));
    }

    /// Counts a batch as skipped without decoding. It always returns `Ok`, so that a collector can
    /// return the result.
    pub(crate) fn skip(&mut self) -> Result<(), DecodeError> {
        self.skipped += 1;
        Ok(())
    }

    /// Whether every record in the range is a match.
    pub(crate) fn matches_all(&self) -> bool {
        let Matcher { keys, filters, since, until, .. } = &*self.matcher;
        matches!(keys, WantedKeys::Any) && filters.is_empty() && since.or(*until).is_none()
    }

    /// Whether all the offsets that the batch's header states are in the range.
    pub(crate) fn is_in_range(&self, batch: Batch<'_>) -> bool {
        self.range.contains(&batch.offset()) && self.is_end_in_range(batch)
    }

    /// The first of the batch's offsets that is not below the range.
    pub(crate) fn first_offset_in_range(&self, batch: Batch<'_>) -> i64 {
        batch.offset().max(self.range.start)
    }

    pub(crate) fn is_end_in_range(&self, batch: Batch<'_>) -> bool {
        self.range.contains(&batch.last_offset())
    }

    pub(crate) fn topic_partition(&self) -> (&Arc<str>, i32) {
        (&self.topic, self.partition)
    }

    /// The bytes of memory that the unsure records hold.
    pub(super) fn memory_size(&self) -> usize {
        self.unsure.len() * UnsureRecord::MEMORY_SIZE
    }

    pub(super) fn take_unsure(&mut self) -> Vec<UnsureRecord> {
        std::mem::take(&mut self.unsure)
    }

    /// Adds this job's counts of records and batches to the scan's statistics.
    pub(super) fn count_work(&self, monitor: &Monitor) {
        monitor.count(Counter::RecordsExamined, self.examined);
        monitor.count(Counter::BatchesSkipped, self.skipped);
    }
}

/// A malformed record is reported later, when the records are matched.
#[cold]
fn first_key(mut records: Records<'_>) -> Option<Vec<u8>> {
    Some(records.next_by_key(|key| key.is_some()).ok()??.key()?.into())
}
