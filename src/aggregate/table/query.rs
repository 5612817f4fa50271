//! The methods of `Query` and `Summary` that concern a table: each key's latest record.

use crate::query::Query;
use crate::summary::Summary;

impl Query {
    /// Selects only each key's latest record in each topic: the one that a look-up would give,
    /// which may be a tombstone. Records with no key are left out, and the [`Summary`] counts them.
    ///
    /// Offsets and times choose which versions count. Filters and limits apply afterwards, to the
    /// latest versions alone. The scan or fold goes forward. It reads the range once before it
    /// gives anything, and keeps the latest records. Past its [`memory`](Self::memory), they go to
    /// a temporary file.
    ///
    /// ```
    /// # use kseek::{Filter, Query};
    /// let state = Query::forward().latest_per_key().filter(Filter::custom(|it| !it.is_tombstone()));
    /// ```
    pub fn latest_per_key(mut self) -> Self {
        self.is_table = true;
        self
    }
}

impl Summary {
    /// How many records [`latest_per_key`](Query::latest_per_key) left out for having no key, in
    /// all partitions.
    pub fn null_keys(&self) -> u64 {
        self.partitions.iter().map(|part| part.null_keys).sum()
    }
}
