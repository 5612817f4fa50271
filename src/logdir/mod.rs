//! The same questions, asked of a broker's files. This is blocking, and needs no runtime.
//!
//! Nothing is ever written, so the directory may belong to a running broker.
//!
//! - The range is the partitions that are present. If the files show that the topic has others, that
//!   is a [`Doubt`](crate::Doubt), unless the query names its partitions. A
//!   [partitioner](crate::Query::partitioner) is refused, since their number is not known.
//! - A partition ends at its last whole batch, which may not have been replicated, or under
//!   `read_committed` at its first open transaction.
//! - It starts where the broker's checkpoint says, which lags a deletion by up to a minute. If
//!   that is below the files, as with tiered storage, the rest is a [`Doubt`](crate::Doubt).
//! - Indexes only save time: one that is missing or damaged is done without. One whose segment is
//!   missing is an error.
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
mod file_io;
mod index;
mod listing;
mod log;
mod notes;
mod reader;
mod segment;
mod topic;
mod transactions;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use backend::{Files, Parking};
use file_io::Common;

use crate::blocking::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::source;
use crate::stats::Monitor;
use crate::system::WorkerPool;

/// One or more of a broker's log directories. Cloning is cheap.
///
/// It dereferences to a [`Source`], which a cluster can be too.
#[derive(Clone)]
pub struct LogDir {
    roots: Arc<[PathBuf]>,
    source: Source,
}

impl LogDir {
    /// Opens directories that hold partitions, such as `orders-0`, or that are partitions.
    ///
    /// A path may also name one segment file, or a partition that the broker has set aside
    /// (`-delete`, `-future`, `-stray`). If it is the only path and no directory's name tells the
    /// topic, it serves as partition 0 of any topic.
    ///
    /// # Errors
    ///
    /// If one cannot be listed, or if they hold no partition at all.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let roots: Arc<[_]> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        if listing::partitions(&roots)?.is_empty() {
            let error =
                Error::new(ErrorKind::Config, "found no partition directory, such as orders-0");
            return Err(roots.iter().take(1).fold(error, Error::at_path));
        }
        let files = Files(Common { roots: roots.clone(), buffers: Arc::default(), kept: None });
        let source =
            source::Source::new(Arc::new(files), WorkerPool::default(), Monitor::new(), None);
        Ok(Self { roots, source: Source::new(source, Arc::new(Parking)) })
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

/// A file that is gone was removed by the broker, most likely, so that is a kind of its own.
fn io_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let kind = match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => ErrorKind::LogChanged,
            _ => ErrorKind::Io,
        };
        Error::new(kind, cause.to_string()).at_path(path).caused_by(cause)
    }
}
