//! Listing and removing the indexes in a folder.

use std::fs;
use std::path::Path;

use super::index_file::IndexFile;
use super::paths::{self, DRAFT_SUFFIX, DirectoryEntry, FILE_SUFFIX, FilesByPartition, unescape};
use crate::error::Result;

/// One index of one topic, as its folder holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    topic: String,
    cluster_id: String,
    name: String,
    settings: Option<String>,
    partitions: usize,
    offsets: u64,
    bytes: u64,
}

impl Listed {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The id of the topic's cluster, if the brokers or the log directory gave one.
    pub fn cluster_id(&self) -> Option<&str> {
        Some(&*self.cluster_id).filter(|id| !id.is_empty())
    }

    /// The name of its [`Indexer`](super::Indexer).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The [settings](super::Indexer::settings) that the index was built with, or `None` if none of
    /// its files can be opened.
    pub fn settings(&self) -> Option<&str> {
        self.settings.as_deref()
    }

    /// How many partitions it has files for.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// How many offsets its files cover, summed over all files.
    pub fn offsets(&self) -> u64 {
        self.offsets
    }

    /// The size of its files, in bytes.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// Every index under `root`, sorted by topic, cluster id and name.
pub(super) fn list(root: &Path) -> Result<Vec<Listed>> {
    let mut all = Vec::new();
    for topic in paths::list_directory(root)? {
        for cluster in paths::list_directory(&topic.path)? {
            for index in paths::list_directory(&cluster.path)? {
                let files = paths::list_files(&index.path)?;
                if !files.is_empty() {
                    all.push(describe([&topic, &cluster, &index], &files));
                }
            }
        }
    }
    all.sort_by(|a, b| (&a.topic, &a.cluster_id, &a.name).cmp(&(&b.topic, &b.cluster_id, &b.name)));
    Ok(all)
}

/// Describes the index in the directory `topic/cluster/index`, which holds `files`.
fn describe([topic, cluster, index]: [&DirectoryEntry; 3], files: &FilesByPartition) -> Listed {
    let all_files = || files.values().flatten();
    let header = all_files().find_map(|file| Some(IndexFile::open(&file.path).ok()??.header));
    let offset_counts = all_files().map(|file| file.offsets.end.abs_diff(file.offsets.start));
    Listed {
        topic: unescape(&topic.name),
        cluster_id: unescape(&cluster.name),
        name: unescape(&index.name),
        settings: header.map(|header| header.identity.name.settings.to_string()),
        partitions: files.len(),
        offsets: offset_counts.fold(0, u64::saturating_add),
        bytes: all_files().filter_map(|file| file.path.metadata().ok()).map(|it| it.len()).sum(),
    }
}

/// Removes this index's finished files and drafts (files that are still being written), and no
/// other files. Then it removes the index's, the cluster's and the topic's directories, if those
/// are empty.
pub(super) fn remove(root: &Path, listed: &Listed) -> Result<()> {
    let directory = paths::join_escaped(root, [&listed.topic, &listed.cluster_id, &listed.name]);
    for DirectoryEntry { name, path } in paths::list_directory(&directory)? {
        if name.ends_with(FILE_SUFFIX) || name.ends_with(DRAFT_SUFFIX) {
            paths::remove_file(&path)?;
        }
    }
    for directory in directory.ancestors().take(3) {
        // This fails for a directory that is not empty.
        let _ = fs::remove_dir(directory);
    }
    Ok(())
}
