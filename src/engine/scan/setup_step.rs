//! The requests that a partition makes before its range of offsets can be scanned. This *setup*
//! checks the log against any checkpoint or index, and resolves the range.

use std::ops::Range;

use crate::engine::exchange::ReadPurpose;

/// What a partition's setup needs next.
pub(super) enum SetupStep {
    /// The log's start and end offsets.
    Bounds,
    /// The first offset at or after this timestamp.
    Offset(i64),
    /// The offset at which this leader epoch ends.
    EpochEnd(i32),
    /// Nothing for now, for example because an earlier request has not been answered.
    Wait,
    /// A read of these offsets.
    Read(Range<i64>, ReadPurpose),
    /// Nothing more, because the setup has finished.
    Done,
}
