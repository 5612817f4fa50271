//! One item of the answer to `around`: a record that was asked for, or one near it.

use crate::record::Record;

/// A record that was asked for, which is called a *centre*, or a record near a centre.
///
/// `before` and `after` count records of the same partition that pass the query's filters. The
/// query's direction, partitions, offsets and limits are ignored. A centre is the first such record
/// at or after the offset that was asked for. If there is none, the records before that offset are
/// still given.
///
/// A centre and its neighbours form a *stretch*, whose records come in offset order. Stretches that
/// overlap or touch are joined, so no record comes twice. Stretches come in the order in which
/// their centres were given, and each costs about two scans.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbour {
    pub(super) record: Record,
    pub(super) is_centre: bool,
    pub(super) starts_stretch: bool,
}

impl Neighbour {
    /// The record.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, by value.
    pub fn into_record(self) -> Record {
        self.record
    }

    /// Whether this record is a centre.
    pub fn is_centre(&self) -> bool {
        self.is_centre
    }

    /// Whether this record is the first of a stretch, and so is not adjacent to the previous item.
    pub fn starts_stretch(&self) -> bool {
        self.starts_stretch
    }
}
