//! The answer to a look-up of one key.

use crate::record::Record;
use crate::summary::Summary;

/// The result of looking up a key: its latest record was found, the key was deleted (that record is
/// a tombstone), or the key is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub(crate) record: Option<Record>,
    pub(crate) summary: Summary,
}

impl Lookup {
    /// The key's latest record, which may be a tombstone. `None` means that no record was found.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    /// The record, by value.
    pub fn into_record(self) -> Option<Record> {
        self.record
    }

    /// Whether the latest record is a tombstone.
    pub fn is_deleted(&self) -> bool {
        self.record.as_ref().is_some_and(Record::is_tombstone)
    }

    /// Whether the key is certainly absent: the whole range was searched, with no doubt that leaves
    /// the answer [uncertain](crate::Doubt::is_uncertain), and holds no record with the key.
    pub fn is_absent(&self) -> bool {
        self.record.is_none() && self.summary.is_certain()
    }

    /// The range that was searched.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}
