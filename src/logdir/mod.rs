//! Runs queries on a broker's files, with no broker. This is blocking, and needs no runtime.
//!
//! Reading writes nothing, so the directory may belong to a running broker. It may also be a
//! [saved copy](crate::blocking::Topic::save), or a log that a [`LogWriter`] has made.
//!
//! - A query reads the partitions that are present. If the files show that the topic has others,
//!   that is a [`Doubt`](crate::Doubt) (a reason why the answer may lack records), unless the query
//!   names its partitions. A [partitioner](crate::Query::partitioner) is refused, since the number
//!   of partitions is not known.
//! - A partition ends at its last whole batch, which may not have been replicated, or under
//!   `read_committed` at its first open transaction.
//! - A partition starts where the broker's `log-start-offset-checkpoint` says, which lags a
//!   deletion by up to a minute. If that is below the first segment, as with tiered storage, the
//!   missing offsets are a [`Doubt`](crate::Doubt).
//! - The broker's index files only save time, so one that is missing or damaged is ignored. An
//!   index file whose segment is missing is an error.
//!
//! ```
//! use kseek::logdir::LogDir;
//!
//! # fn main() -> kseek::Result<()> {
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! assert_eq!(orders.latest("order_10086")?.record().map(|record| record.offset()), Some(96));
//!
//! for record in orders.scan(kseek::Query::backward().limit(20)) {
//!     println!("{:?}", record?);
//! }
//! # Ok(())
//! # }
//! ```

mod backend;
pub(crate) mod destination;
mod executor;
mod file_io;
mod io_error;
mod listing;
mod log_writer;
pub(crate) mod manifest;
mod metadata_files;
mod partition_log;
mod partition_reader;
pub(crate) mod saved_copy;
mod segment;
mod segment_index;
pub(crate) mod segment_writer;
mod topic_files;
mod transaction_tracker;

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backend::LogDirBackend;
use executor::ParkingExecutor;
pub use log_writer::LogWriter;

use crate::blocking::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::source;
use crate::stats::Monitor;
use crate::system::{RateLimit, WorkerPool};

/// One or more of a broker's log directories. Cloning is cheap.
///
/// It dereferences to a [`Source`], the type that also gives blocking access to a cluster.
#[derive(Clone)]
pub struct LogDir {
    roots: Arc<[PathBuf]>,
    source: Source,
}

impl LogDir {
    /// Opens directories that hold partitions, such as `orders-0`, or that are partitions.
    ///
    /// A path may also name one segment file, or a partition's directory that is not the live
    /// replica (its name ends in `-delete`, `-future` or `-stray`). If only one path is given, and
    /// no directory's name tells its topic, its segments serve as partition 0 of any topic.
    ///
    /// # Errors
    ///
    /// If a path cannot be listed, or if the paths hold no partition at all.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let roots: Arc<[_]> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        if listing::partitions(&roots)?.is_empty() {
            let error =
                Error::new(ErrorKind::Config, "found no partition directory, such as orders-0");
            return Err(match roots.first() {
                Some(root) => error.at_path(root),
                None => error,
            });
        }
        let backend = LogDirBackend::new(roots.clone());
        let source =
            source::Source::new(Arc::new(backend), WorkerPool::default(), Monitor::new(), None);
        Ok(Self { roots, source: Source::new(source, Arc::new(ParkingExecutor)) })
    }

    /// Limits how fast the scans of topics that are opened from the result read their records.
    #[must_use]
    pub fn max_rate(self, limit: RateLimit) -> Self {
        Self { source: self.source.with_rate_limit(limit), ..self }
    }
}

impl Deref for LogDir {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}

impl From<LogDir> for Source {
    fn from(dir: LogDir) -> Self {
        dir.source
    }
}

impl fmt::Debug for LogDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogDir").field("roots", &self.roots).finish_non_exhaustive()
    }
}
