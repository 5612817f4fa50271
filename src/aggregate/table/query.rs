//! The methods of `Query` and `Summary` that concern a table: each key's latest record.

use crate::query::Query;
use crate::summary::Summary;

impl Query {
    /// Selects only each key's latest record in each topic: the one that a look-up of that key
    /// would give, which may be a tombstone. Records with no key are left out, and the [`Summary`]
    /// counts them.
    ///
    /// The query's offsets and times choose the records among which the latest are sought. Filters
    /// and limits apply afterwards, to the latest records alone. The query must go forward.
    ///
    /// The whole range is read once before any result is given, and the latest records are kept.
    /// Those that do not fit in the query's [`memory`](Self::memory) go to a temporary file.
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
