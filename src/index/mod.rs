//! A local index, with which any key is found, or proved absent, in a few round trips.
//!
//! An index changes what an answer costs, and never what it is. It only says which offsets cannot
//! match: the others are fetched and tested as always, and so is all that was written after it was
//! built. One that is damaged, or was built from another log, is done without, and the
//! [`Summary`](crate::Summary::index_faults) says so. Its files hold no record contents.
//!
//! ```
//! use kseek::index::{Index, Indexer};
//! use kseek::{Query, logdir::LogDir};
//!
//! # fn main() -> kseek::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
//! let index = Index::new(&folder);
//! for partition in orders.index(&index, &[Indexer::key()], Query::forward()) {
//!     println!("{:?}", partition?);
//! }
//!
//! let mut scan = orders.scan(Query::backward().key("order_1").limit(1).index(&index));
//! assert!(scan.next().is_none() && scan.monitor().stats().records_examined() == 0);
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Its part |
//! |---|---|
//! | `indexer` | from a record to its terms |
//! | `header`, `run` | one file: sorted entries for some offsets of one partition |
//! | `folder`, `chain` | where the files are, and which of them follow each other |
//! | `build`, `collect`, `strand` | the sink that writes them |
//! | `search`, `candidates` | the guide that reads them |

mod build;
mod candidates;
mod chain;
mod collect;
mod folder;
mod header;
mod indexer;
mod run;
mod search;
mod strand;
mod summary;

use std::path::Path;

pub use build::Indexed;
pub(crate) use build::build;
pub use folder::Listed;
pub use indexer::{Indexer, Terms};
#[cfg(fuzzing)]
pub use run::fuzz;
pub(crate) use search::skip_index;

use crate::error::Result;
use crate::query::{IndexFolder, Query};

/// A folder of indexes, for any number of topics and clusters.
///
/// Any number of builds and queries may use it at once. Only a build writes to it.
#[derive(Clone, Debug)]
pub struct Index(pub(crate) IndexFolder);

impl Index {
    /// The indexes in this folder, which need not exist yet. Nothing is read.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(IndexFolder { path: folder.as_ref().into(), hash_mask: u32::MAX })
    }

    /// Every index in the folder, by topic, cluster and name.
    ///
    /// # Errors
    ///
    /// If the folder exists and cannot be read.
    pub fn list(&self) -> Result<Vec<Listed>> {
        folder::list(&self.0.path)
    }

    /// Deletes one of them.
    ///
    /// # Errors
    ///
    /// If a file cannot be removed.
    pub fn remove(&self, listed: &Listed) -> Result<()> {
        folder::remove(&self.0.path, listed)
    }
}

impl Query {
    /// Lets an index rule offsets out, where it has one for the [`keys`](Self::keys) or for a
    /// filter: [`key`](crate::Filter::key), [`header`](crate::Filter::header), or one
    /// [with a term](crate::Filter::with_term).
    pub fn index(mut self, index: &Index) -> Self {
        self.index = Some(index.0.clone());
        self
    }
}
