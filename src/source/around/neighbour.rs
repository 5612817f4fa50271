//! One item of a query for context.

use crate::record::Record;

/// A record that was asked for, which is called a centre, or one near it.
///
/// Neighbours are counted in real records of the same partition that pass the query's filters. The
/// query's direction, partitions, offsets and limits are not used. A centre is the first such
/// record at or after its offset; if there is none, those before it are still given.
///
/// Records come in stretches, each in offset order, and the stretches in the order of their first
/// centres. Those that overlap or touch are one, so no record comes twice. Each costs two scans.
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

    /// Whether it is one that was asked for.
    pub fn is_centre(&self) -> bool {
        self.is_centre
    }

    /// Whether it is the first of a stretch, and so does not follow the one that came before.
    pub fn starts_stretch(&self) -> bool {
        self.starts_stretch
    }
}
