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

    /// The topic and the name of each index that a filter could not use because it was built with
    /// other [settings](super::Indexer::settings). This is no fault.
    ///
    /// A topic is left out if another index served its keys or filters. So is the index on `key`,
    /// which can serve only one of the two ways in which keys are compared.
    pub fn indexes_with_other_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.indexes_with_other_settings.iter().map(|(topic, name)| (&**topic, &**name))
    }
}
