//! Lets followers that share a folder take turns at a topic.
//!
//! Builds that run at once never make an index wrong. But each reads the same records, and may
//! delete a file on which the other is building.

use std::fs::{File, TryLockError};

use super::errors::unwritable;
use super::folder::Index;
use super::paths;
use crate::error::Result;

/// An advisory lock on the directory of one topic's indexes for one cluster, held until it is
/// dropped.
pub(crate) struct TopicLock {
    _directory: Option<File>,
}

impl Index {
    /// Fails unless the folder can be created and written to.
    pub(crate) fn check_writable(&self) -> Result<()> {
        paths::create_draft(&self.0.path).map(drop).map_err(unwritable(&self.0.path))
    }

    /// Returns `None` if another holder has the lock. Where a directory cannot be locked, everyone
    /// gets the lock, and any trouble with the directory is left for the build to report.
    pub(crate) fn try_lock(&self, topic: &str, cluster_id: Option<&str>) -> Option<TopicLock> {
        let path = paths::cluster_directory(&self.0.path, topic, cluster_id.unwrap_or_default());
        let directory = paths::create_directory(&path).and_then(|()| File::open(&path)).ok();
        match directory.as_ref().map(File::try_lock) {
            Some(Err(TryLockError::WouldBlock)) => None,
            _ => Some(TopicLock { _directory: directory }),
        }
    }
}
