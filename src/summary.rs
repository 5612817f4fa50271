//! What an answer covers.

use std::ops::Range;
use std::sync::Arc;

use crate::checkpoint::Checkpoint;
use crate::doubt::{Doubt, DoubtKind, LOST_TOMBSTONES};
use crate::error::{Error, ErrorKind, Result};

/// The range that a scan's answer covers, and what was left out of it.
///
/// It is final once the scan has ended. If the scan found nothing, that means that no record in
/// these ranges matches.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub(crate) partitions: Vec<PartitionSummary>,
    pub(crate) checkpoint: Option<Checkpoint>,
    /// One doubt for each topic of which a log directory lacks partitions.
    pub(crate) missing_partitions: Vec<Doubt>,
    /// In a run that adds to a saved copy, what the copy lacks through no fault of that run.
    pub(crate) copy_doubts: Vec<Doubt>,
    /// Whether a backward scan has found all that its limits ask for.
    pub(crate) has_met_limits: bool,
    /// Whether the answer is uncertain for a reason that is no doubt, such as a failed scan.
    pub(crate) is_incomplete: bool,
    /// Whether the scan met offsets whose records the log cleaner may have removed.
    pub(crate) has_gaps: bool,
    /// In a scan with a `since`, the offset in each of `partitions` below which no record is that late.
    pub(crate) since_offsets: Vec<i64>,
    /// How many offsets of the ranges an index covered.
    pub(crate) indexed_offsets: u64,
    /// Why parts of an index could not be used.
    pub(crate) index_faults: Vec<Error>,
    /// The topic and the name of each index that could have served, had its settings been the same.
    pub(crate) indexes_with_other_settings: Vec<(Arc<str>, Arc<str>)>,
    /// In a build of indexes, the offsets that have to be read in each of `partitions`. A range is
    /// empty until it is known.
    pub(crate) index_build_reads: Vec<Range<i64>>,
}

/// Which doubts fail a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    /// No doubt fails it.
    Lenient,
    /// The doubts that leave the answer uncertain fail it.
    Usual,
    /// Every doubt fails it, except that retention removed records. So does an offset in the query
    /// that is outside the log.
    Strict,
}

/// The checkpoint and the use of an index are not compared, since they are no part of the answer.
impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        self.partitions == other.partitions
    }
}

impl Eq for Summary {}

impl Summary {
    /// Each partition of the scan, by topic name and then number.
    pub fn partitions(&self) -> &[PartitionSummary] {
        &self.partitions
    }

    /// Where to [resume](crate::Query::resume). This can be asked at any time.
    ///
    /// For a forward scan or a fold, the checkpoint is just past the records that the caller has
    /// been given, even if the scan met a limit, failed or is still following. For a backward scan,
    /// it is at the end of each partition's range.
    ///
    /// # Errors
    ///
    /// If one offset for each partition cannot describe which records have been given. That is so
    /// before the ranges are known, after a backward scan that failed, and in a look-up of several
    /// keys that has left some of their records out.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.checkpoint.clone().ok_or_else(|| {
            let message = "the earlier scan cannot be resumed: no offsets say what it has given";
            Error::new(ErrorKind::InvalidQuery, message)
        })
    }

    /// Every reason why the answer may lack records, partition by partition. If there are none, the
    /// answer is complete.
    pub fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let all = self.partitions.iter().flat_map(PartitionSummary::doubts);
        let all = all.map(|mut doubt| {
            // Older records cannot enter a backward answer that is full.
            doubt.is_uncertain &= !(doubt.kind == DoubtKind::Missing && self.has_met_limits);
            doubt
        });
        all.chain(self.missing_partitions.iter().chain(&self.copy_doubts).cloned())
    }

    /// Whether the answer is certain: the scan has not failed, and no doubt
    /// [leaves the answer uncertain](Doubt::is_uncertain). Only a [lenient](crate::Query::lenient)
    /// query can end without an error if this is false.
    pub fn is_certain(&self) -> bool {
        !self.is_incomplete && !self.doubts().any(|doubt| doubt.is_uncertain)
    }

    /// The error with which an answer that has this summary ends, if any.
    pub(crate) fn check(&self, strictness: Strictness) -> Result<()> {
        let fails = |doubt: &Doubt| match strictness {
            Strictness::Lenient => false,
            Strictness::Usual => doubt.is_uncertain,
            Strictness::Strict => doubt.kind != DoubtKind::Overtaken,
        };
        if let Some(doubt) = self.doubts().find(fails) {
            return Err(Error::incomplete(&doubt));
        }
        match self.partitions.iter().find(|part| part.is_clamped) {
            Some(part) if strictness == Strictness::Strict => {
                let message = "the answer is incomplete: an offset of the range is outside the log";
                let error = Error::new(ErrorKind::Incomplete, message);
                Err(error.at_partition(&part.topic, part.partition))
            }
            _ => Ok(()),
        }
    }
}

/// One partition's part of a [`Summary`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionSummary {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) range: Range<i64>,
    /// How many offsets past the range lie behind an open transaction.
    pub(crate) hidden_offsets: u64,
    pub(crate) is_clamped: bool,
    /// How many records a `latest_per_key` query left out because they have no key.
    pub(crate) null_keys: u64,
    // The offsets of each `DoubtKind` of the same name.
    pub(crate) until_cut: Option<Range<i64>>,
    pub(crate) overtaken: Option<Range<i64>>,
    pub(crate) unserved: Option<Range<i64>>,
    pub(crate) missing: Option<Range<i64>>,
    pub(crate) continued: Option<Range<i64>>,
    pub(crate) superseded: Option<Range<i64>>,
    pub(crate) outrun: Option<Range<i64>>,
    pub(crate) omitted: Option<Range<i64>>,
    /// The offsets at which a saved copy may lack a tombstone for a record of the answer.
    pub(crate) lost_tombstones: Option<Range<i64>>,
    /// Where the log started, as far as the scan has seen.
    pub(crate) log_start: i64,
    /// The offset of the first record that a filter could not judge, and the filter's reason.
    pub(crate) unjudged: Option<(i64, Arc<str>)>,
}

impl PartitionSummary {
    pub(crate) fn new(topic: Arc<str>, partition: i32) -> Self {
        Self {
            topic,
            partition,
            range: 0..0,
            hidden_offsets: 0,
            is_clamped: false,
            null_keys: 0,
            until_cut: None,
            overtaken: None,
            unserved: None,
            missing: None,
            continued: None,
            superseded: None,
            outrun: None,
            omitted: None,
            lost_tombstones: None,
            log_start: 0,
            unjudged: None,
        }
    }

    /// Drops the doubts that do not touch these offsets.
    pub(crate) fn keep_doubts_within(&mut self, offsets: Range<i64>) {
        let is_outside = |it: &mut Range<i64>| it.end <= offsets.start || offsets.end <= it.start;
        if offsets.end <= self.range.end {
            self.hidden_offsets = 0;
        }
        self.unjudged.take_if(|(offset, _)| !offsets.contains(offset));
        for doubt in self.doubtful_ranges() {
            doubt.take_if(is_outside);
        }
    }

    /// Adds the summary of another scan of the same partition. If both have a doubt of one kind,
    /// that of `self` is kept.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.range = self.range.start.min(other.range.start)..self.range.end.max(other.range.end);
        self.hidden_offsets = self.hidden_offsets.max(other.hidden_offsets);
        self.is_clamped |= other.is_clamped;
        self.unjudged = self.unjudged.take().or_else(|| other.unjudged.clone());
        for (own, others) in self.doubtful_ranges().into_iter().zip(other.clone().doubtful_ranges())
        {
            *own = own.take().or(others.take());
        }
    }

    fn doubtful_ranges(&mut self) -> [&mut Option<Range<i64>>; 9] {
        let Self {
            until_cut,
            overtaken,
            unserved,
            missing,
            continued,
            superseded,
            outrun,
            omitted,
            lost_tombstones,
            ..
        } = self;
        [
            until_cut,
            overtaken,
            unserved,
            missing,
            continued,
            superseded,
            outrun,
            omitted,
            lost_tombstones,
        ]
    }

    pub(crate) fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let hidden = self.range.end..self.range.end.saturating_add_unsigned(self.hidden_offsets);
        let (unjudged, reason) = self.unjudged.clone().unzip();
        let tombstone_reason = self.lost_tombstones.as_ref().map(|_| LOST_TOMBSTONES.into());
        let kinds = [
            (DoubtKind::OpenTransaction, Some(hidden).filter(|it| !it.is_empty()), None),
            (DoubtKind::UntilCut, self.until_cut.clone(), None),
            (DoubtKind::Overtaken, self.overtaken.clone(), None),
            (DoubtKind::Unserved, self.unserved.clone(), None),
            (DoubtKind::Unjudged, unjudged.map(|it| it..it.saturating_add(1)), reason),
            (DoubtKind::Omitted, self.omitted.clone(), None),
            (DoubtKind::Omitted, self.lost_tombstones.clone(), tombstone_reason),
            (DoubtKind::Missing, self.missing.clone(), None),
            (DoubtKind::Continued, self.continued.clone(), None),
            (DoubtKind::Superseded, self.superseded.clone(), None),
            (DoubtKind::Outrun, self.outrun.clone(), None),
        ];
        kinds.into_iter().filter_map(|(kind, offsets, reason)| {
            let (topic, partition) = (self.topic.clone(), self.partition);
            let is_uncertain = kind.is_uncertain();
            Some(Doubt { kind, topic, partition, offsets: offsets?, reason, is_uncertain })
        })
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The offsets that the answer covers, including those that did not need to be read.
    pub fn range(&self) -> Range<i64> {
        self.range.clone()
    }

    /// Whether an offset in the query lay outside the log, and was replaced by the start or the end
    /// of the log, whichever is nearer.
    pub fn is_clamped(&self) -> bool {
        self.is_clamped
    }
}
