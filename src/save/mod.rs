//! Saving a copy of a topic, which `logdir` reads.
//!
//! A *run* is one call that makes a copy or adds to it. It appends batches to the segments, and from
//! time to time *commits*: it has those bytes written to the disk, and then replaces the manifest.
//! Readers see only what the manifest lists, so a run may end at any moment.
//!
//! | Module | Purpose |
//! |---|---|
//! | `copy_dir` | locks a copy's directory, and commits |
//! | `plan` | checks that a run fits the copy that is there, and decides where it starts |
//! | `partition_copy` | appends one partition's batches, and tracks their transactions |
//! | `schemas` | how a run gathers the schemas that its records name |
//! | `saver` | one run |
//! | `saved` | what a run reports |

mod copy_dir;
mod partition_copy;
mod plan;
mod saved;
mod saver;
mod schemas;

use std::path::Path;

pub use saved::Saved;
pub(crate) use saver::Saver;
pub(crate) use schemas::SchemaCollector;

use crate::blocking::Topic;
use crate::error::Result;
use crate::query::Query;

impl Topic {
    /// Copies the query's matches into a directory, which [`LogDir`](crate::logdir::LogDir) reads.
    /// If the directory has a copy of this topic, this adds what is new.
    ///
    /// The query may have partitions, offsets, times and [named](crate::Filter::named) filters.
    /// Whatever its isolation level, aborted records are saved, with their outcome, and each
    /// partition ends at its first open transaction. An answer from the copy has a
    /// [doubt](crate::Doubt) if it may depend on records that were not saved.
    ///
    /// This saves no schemas. `search::Search::save` does.
    ///
    /// ```
    /// use kseek::{Query, logdir::LogDir};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let directory = tempfile::tempdir()?;
    /// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
    /// assert_eq!(orders.save(&directory, Query::forward())?.added_records(), 368);
    /// assert_eq!(orders.save(&directory, Query::forward())?.added_records(), 0);
    ///
    /// let copy = LogDir::open([&directory])?.topic("orders")?;
    /// assert!(copy.latest("order_10084")?.is_deleted());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the directory is a broker's, is being saved to, or has a copy of another log or with other
    /// filters. If the topic cannot be read or a file cannot be written, in which case what was
    /// saved before stays readable. Unless the query is [lenient](Query::lenient), there is an error
    /// of kind [`Incomplete`](crate::ErrorKind::Incomplete) if the copy has come to lack records,
    /// after the rest have been saved.
    pub fn save(&self, directory: impl AsRef<Path>, query: Query) -> Result<Saved> {
        let strictness = query.strictness;
        let saved = Saver::start(self, directory.as_ref(), query, None)?.run(|| {})?;
        saved.summary().check(strictness)?;
        Ok(saved)
    }
}
