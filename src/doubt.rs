//! What makes an answer possibly incomplete.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The reason of a [`DoubtKind::Omitted`] that concerns only keys' latest records.
pub(crate) const LOST_TOMBSTONES: &str = "compaction between two saves may have removed tombstones, \
    so a key that was saved earlier may have been deleted; save into a new directory to be certain";

/// One reason why an answer may lack records of one partition.
///
/// [`Summary::doubts`](crate::Summary::doubts) lists an answer's doubts. If a doubt [leaves the
/// answer uncertain](Self::is_uncertain), the query ends with an error, unless the query is
/// [lenient](crate::Query::lenient).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub(crate) kind: DoubtKind,
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) offsets: Range<i64>,
    pub(crate) reason: Option<Arc<str>>,
    pub(crate) is_uncertain: bool,
}

/// The cause of a [`Doubt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DoubtKind {
    /// An open transaction hides the newest offsets.
    OpenTransaction,
    /// The query's [`lateness`](crate::Query::lateness) let the scan stop before the end of the
    /// partition.
    UntilCut,
    /// Retention removed the oldest records before the scan reached them.
    Overtaken,
    /// The broker returned no records for offsets below the end of its log, although it was asked
    /// several times.
    Unserved,
    /// A filter was [unsure](crate::Verdict::Unsure) of a record that the answer could have held.
    Unjudged,
    /// The oldest records of the log are not in the log directory's files, as happens with tiered
    /// storage.
    Missing,
    /// The log goes on past the one segment file, or the saved copy, that was read.
    Continued,
    /// A log directory lacks this partition, and perhaps others that the [reason](Doubt::reason) lists.
    MissingPartition,
    /// A key has a record past the query's `until` or `end`, and compaction has removed records
    /// before that one. So the record that was the key's latest at the bound may be gone.
    Superseded,
    /// The log cleaner kept removing records before the scan reached them. The scan went on into
    /// newly written records to find those keys, but gave up before it caught up.
    Outrun,
    /// A saved copy may lack records that the query wants: the copy's filters or times left them
    /// out, or the log lost them before they were saved.
    Omitted,
}

impl DoubtKind {
    /// Whether a doubt of this kind can make the answer wrong. An open transaction and retention
    /// only narrow the range that the answer covers, and a lateness is the caller's own choice.
    pub(crate) fn is_uncertain(self) -> bool {
        !matches!(self, Self::OpenTransaction | Self::UntilCut | Self::Overtaken)
    }
}

impl Doubt {
    /// The cause.
    pub fn kind(&self) -> DoubtKind {
        self.kind
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The offsets in doubt. If a filter could not judge several records, this is only the first.
    pub fn offsets(&self) -> Range<i64> {
        self.offsets.clone()
    }

    /// Whether the answer may be wrong because of this doubt.
    ///
    /// This is false for an open transaction, since the answer is right as of the stable end. It is
    /// false for what retention has removed, and for a lateness that the query asked for. It is also
    /// false for old records that a log directory lacks, once a backward search has found all that it
    /// was asked for. In the summary of a save, it is false for what earlier runs left out, and for
    /// tombstones that compaction may have removed since then.
    pub fn is_uncertain(&self) -> bool {
        self.is_uncertain
    }

    /// For [`DoubtKind::Unjudged`], the reason that the filter gave. For
    /// [`DoubtKind::MissingPartition`], the numbers of the missing partitions. For
    /// [`DoubtKind::Omitted`], why the copy lacks the records, if more is known.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The cause, without the topic and the partition.
    pub(crate) fn cause(&self) -> String {
        let Range { start, end } = self.offsets;
        match self.kind {
            DoubtKind::OpenTransaction => {
                format!("an open transaction hides {} newer offsets", end - start)
            }
            DoubtKind::UntilCut => format!("a run of late records cut it short at offset {start}"),
            DoubtKind::Overtaken => {
                format!("retention removed the records below offset {end} before they were read")
            }
            DoubtKind::Unserved => format!("the broker has nothing for offsets {start}..{end}"),
            DoubtKind::Unjudged => {
                let reason = self.reason().unwrap_or_default();
                format!("a filter cannot judge the record at offset {start} ({reason})")
            }
            DoubtKind::Missing => format!("the records below offset {end} are not in these files"),
            DoubtKind::MissingPartition => {
                let partitions = self.reason().unwrap_or_default();
                format!("these files lack some of the topic's partitions (number {partitions})")
            }
            DoubtKind::Superseded => format!(
                "the key at offset {end} may have had an earlier version that was compacted away"
            ),
            DoubtKind::Outrun => format!(
                "the topic is written and compacted faster than it is read, so keys may be missing \
                 that moved to offsets {start}..{end}"
            ),
            DoubtKind::Continued => {
                format!("the log goes on past these files, from offset {start}")
            }
            DoubtKind::Omitted => {
                let reason = self.reason().map(|it| format!(": {it}")).unwrap_or_default();
                format!("the saved copy may lack records at offsets {start}..{end}{reason}")
            }
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}: {}", self.topic, self.partition, self.cause())
    }
}
