//! What makes an answer possibly incomplete.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// One reason why an answer may lack records of one partition.
///
/// [`Summary::doubts`](crate::Summary::doubts) lists them all, and any of them fails a
/// [strict](crate::Query::strict) query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub(crate) kind: DoubtKind,
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) offsets: Range<i64>,
    pub(crate) reason: Option<Arc<str>>,
}

/// The cause of a [`Doubt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DoubtKind {
    /// An open transaction hides the newest offsets.
    OpenTransaction,
    /// [`until`](crate::Query::until) ended the partition early.
    UntilCut,
    /// Retention removed the oldest records before a backward scan reached them.
    Overtaken,
    /// The broker, asked several times, had nothing for offsets below the end of its log.
    Unserved,
    /// A filter was [unsure](crate::Verdict::Unsure) of a record that the answer could have held.
    Unjudged,
    /// The log starts below a log directory's files, as with tiered storage.
    Missing,
    /// The log goes on past the one segment file that was read.
    Continued,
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

    /// The offsets in doubt. Of unjudged records, this is only the first that the scan came to.
    pub fn offsets(&self) -> Range<i64> {
        self.offsets.clone()
    }

    /// Why a filter was unsure, in its own words.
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
            DoubtKind::Continued => format!("the log goes on past this file, from offset {start}"),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}: {}", self.topic, self.partition, self.cause())
    }
}
