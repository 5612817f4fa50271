//! What a scan's summary says about its use of an index.

use crate::error::Error;
use crate::summary::Summary;

impl Summary {
    /// How many of the scan's offsets an [index](crate::Query::index) covered.
    pub fn indexed_offsets(&self) -> u64 {
        self.indexed_offsets
    }

    /// Why parts of an index were not used: they are damaged, or belong to another log. The answer
    /// is the same without them, and the next build replaces them.
    pub fn index_faults(&self) -> &[Error] {
        &self.index_faults
    }
}
