//! The folder in which indexes are kept, and how a query is told to use it.

use std::path::Path;

use super::listing::{self, Listed};
use super::paths;
use crate::error::{Error, Result};
use crate::query::{IndexRoot, Query};

/// Reading a block of this size costs less than starting the read does.
const BLOCK_BYTES: u32 = 32 << 10;

/// A folder of indexes, for any number of topics and clusters.
///
/// Any number of builds and queries may use it at once. Queries never change an index.
#[derive(Clone, Debug)]
pub struct Index(pub(crate) IndexRoot);

impl Index {
    /// The indexes in this folder, which need not exist yet. This call reads nothing.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(IndexRoot {
            path: folder.as_ref().into(),
            hash_mask: u32::MAX,
            block_bytes: BLOCK_BYTES,
        })
    }

    /// Every index in the folder, by topic, cluster and name.
    ///
    /// # Errors
    ///
    /// If the folder exists and cannot be read.
    pub fn list(&self) -> Result<Vec<Listed>> {
        listing::list(&self.0.path)
    }

    /// Deletes one of the indexes that [`list`](Self::list) returned.
    ///
    /// # Errors
    ///
    /// If a file cannot be removed.
    pub fn remove(&self, listed: &Listed) -> Result<()> {
        listing::remove(&self.0.path, listed)
    }

    /// Whether one of a scan's [index faults](crate::Summary::index_faults) is about this topic.
    /// A fault names either its topic or a file.
    pub(crate) fn is_fault_of(&self, fault: &Error, topic: &str) -> bool {
        let is_in_directory =
            |path: &Path| path.starts_with(paths::topic_directory(&self.0.path, topic));
        fault.topic() == Some(topic) || fault.path().is_some_and(is_in_directory)
    }
}

impl Query {
    /// Lets the scan skip the offsets that an index in this folder rules out.
    ///
    /// An index can serve the query's [`keys`](Self::keys), and these filters:
    /// [`key`](crate::Filter::key), [`header`](crate::Filter::header), and any filter
    /// [with a term](crate::Filter::with_term). Every index also serves [`since`](Self::since) and
    /// [`until`](Self::until).
    pub fn index(mut self, index: &Index) -> Self {
        self.index = Some(index.0.clone());
        self
    }
}
