//! From a chunk to its matches. This is where the time goes, and it can run on any thread.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::cut::Run;
use super::exchange::{Chunk, Read};
use super::keys::Keys;
use super::walk::{Survey, Walk, damage};
use crate::batch::{Batch, DecodeError, Decoder, Records};
use crate::error::{Error, ErrorKind, Result, panic_message};
use crate::query::{Filter, Query, Verdict};
use crate::record::{Packer, Record, RecordRef, RecordView, TimestampType};
use crate::stats::{Counter, Monitor};

/// What a scan yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yield {
    Records,
    RecordsAndMarkers,
    /// One record for each batch, whose value is the batch.
    Batches,
}

/// Why a window is read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    Matches,
    /// To see some timestamp that the partition holds.
    Probe,
    /// To go on looking for the run of late records that ends the partition.
    Cut(Run),
}

/// The part of a query that judges single records.
pub(super) struct Sieve {
    pub(super) keys: Keys,
    yields: Yield,
    filters: Vec<Filter>,
    since: Option<i64>,
    until: Option<i64>,
    monitor: Monitor,
}

/// A chunk that waits to be sifted.
pub(crate) struct Job {
    pub(super) sieve: Arc<Sieve>,
    pub(super) read: Read,
    pub(super) chunk: Chunk,
    /// The offsets whose records count, of which the window is a part.
    pub(super) range: Range<i64>,
    /// Sifting stops after the batch that takes the matches past this weight.
    pub(super) room: usize,
    pub(super) packer: Packer,
}

/// What a [`Job`] found.
pub(crate) struct Sifted {
    /// In a search for the cut, its purpose holds the run as it now stands.
    pub(super) read: Read,
    /// An error here ends the scan, unlike a fault in the log, which the answer may not need.
    pub(super) outcome: Result<(Survey, Vec<Record>)>,
}

/// Why a batch was given up.
enum Stop {
    Damage(DecodeError),
    Filter(Box<dyn std::error::Error + Send + Sync>),
}

impl From<DecodeError> for Stop {
    fn from(cause: DecodeError) -> Self {
        Self::Damage(cause)
    }
}

impl Job {
    pub(crate) fn size(&self) -> usize {
        self.chunk.bytes.len()
    }

    pub(crate) fn run(self, decoder: &mut Decoder) -> Sifted {
        let Self { sieve, mut read, chunk, range, room, packer } = self;
        let is_topmost = read.window.end == range.end;
        let walk = Walk::new(&chunk.bytes, chunk.aborted, read.window.clone(), is_topmost);
        let sifter = Sifter { sieve: &sieve, range, room, packer, examined: 0, skipped: 0 };
        // The decoder holds only scratch space, so it is as good after a panic as before.
        let sift = AssertUnwindSafe(|| sifter.sift(walk, &mut read.purpose, decoder));
        let outcome = catch_unwind(sift).unwrap_or_else(|panic| {
            Err(Error::new(
                ErrorKind::Internal,
                format!("decoding panicked: {}", panic_message(&*panic)),
            ))
        });
        Sifted { read, outcome }
    }
}

struct Sifter<'a> {
    sieve: &'a Sieve,
    range: Range<i64>,
    room: usize,
    packer: Packer,
    examined: u64,
    skipped: u64,
}

impl Sifter<'_> {
    fn sift(
        mut self,
        mut walk: Walk<'_>,
        purpose: &mut Purpose,
        decoder: &mut Decoder,
    ) -> Result<(Survey, Vec<Record>)> {
        let mut sound_matches = 0;
        while self.packer.weight() <= self.room
            && let Some((batch, is_visible)) = walk.next(decoder)
        {
            let is_visible = is_visible || self.sieve.yields == Yield::RecordsAndMarkers;
            let result = match purpose {
                Purpose::Matches if self.sieve.yields == Yield::Batches => {
                    self.packer.push(&as_record(batch));
                    Ok(())
                }
                Purpose::Matches if is_visible && self.sieve.may_match(batch) => {
                    self.collect(batch, decoder)
                }
                Purpose::Cut(run) if is_visible && !run.is_whole() => {
                    run.extend(batch, &self.range, decoder).map_err(Stop::Damage)
                }
                _ => {
                    self.skipped += 1;
                    Ok(())
                }
            };
            match result {
                Ok(()) => sound_matches = self.packer.len(),
                Err(Stop::Damage(cause)) => {
                    walk.reject(batch, damage(cause));
                    break;
                }
                Err(Stop::Filter(cause)) => {
                    return Err(Error::new(ErrorKind::Filter, cause.to_string()));
                }
            }
        }
        self.sieve.monitor.count(Counter::RecordsExamined, self.examined);
        self.sieve.monitor.count(Counter::BatchesSkipped, self.skipped);
        let mut matches = self.packer.finish();
        matches.truncate(sound_matches);
        Ok((walk.finish(), matches))
    }

    #[inline]
    fn collect(&mut self, batch: Batch<'_>, decoder: &mut Decoder) -> Result<(), Stop> {
        let mut records = decoder.records(batch)?;
        self.examined += u64::from(records.remaining());
        if self.sieve.filters.iter().any(|filter| filter.rules_out(records.as_bytes())) {
            return Ok(());
        }
        while let Some(record) = self.sieve.next_with_key(&mut records)? {
            if is_in_range(&record, batch, &self.range)
                && self.sieve.passes(&self.packer.view(record))?
            {
                self.packer.push(&record);
            }
        }
        Ok(())
    }
}

impl Sieve {
    pub(super) fn new(query: &Query, yields: Yield, monitor: Monitor) -> Self {
        let (since, until, filters) = (query.since, query.until, query.filters.clone());
        Self { keys: Keys::of(query), yields, filters, since, until, monitor }
    }

    #[inline]
    fn may_match(&self, batch: Batch<'_>) -> bool {
        self.since.is_none_or(|since| !is_wholly_before(batch, since))
    }

    #[inline(always)]
    fn next_with_key<'a>(
        &self,
        records: &mut Records<'a>,
    ) -> Result<Option<RecordRef<'a>>, DecodeError> {
        match &self.keys {
            Keys::Any => records.next_by_key(|_| true),
            Keys::One(key) => records.find_key(key),
            Keys::Many(keys) => {
                records.next_by_key(|key| key.is_some_and(|key| keys.contains_key(key)))
            }
        }
    }

    #[inline]
    fn passes(&self, record: &RecordView<'_>) -> Result<bool, Stop> {
        let time = record.timestamp();
        if self.since.is_some_and(|since| time.is_none_or(|time| time < since))
            || self.until.is_some_and(|until| time.is_none_or(|time| time >= until))
        {
            return Ok(false);
        }
        for filter in &self.filters {
            if filter.test(record).map_err(Stop::Filter)? != Verdict::Pass {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether the header proves every record earlier than `time`. Some producers leave it negative.
#[inline]
pub(super) fn is_wholly_before(batch: Batch<'_>, time: i64) -> bool {
    (0..time).contains(&batch.raw_max_timestamp())
}

/// Brokers do not check a record's own offset, so one that strays is placed by its batch.
#[inline]
pub(super) fn is_in_range(record: &RecordRef<'_>, batch: Batch<'_>, range: &Range<i64>) -> bool {
    let offset = match batch.is_v2() {
        true => record.offset().max(batch.offset()),
        false => record.offset(),
    };
    range.contains(&offset.min(batch.last_offset()))
}

fn as_record(batch: Batch<'_>) -> RecordRef<'_> {
    RecordRef {
        offset: batch.offset(),
        timestamp: batch.raw_max_timestamp(),
        timestamp_type: TimestampType::Create,
        key: None,
        value: Some(batch.as_bytes()),
        headers: &[],
        header_count: 0,
    }
}
