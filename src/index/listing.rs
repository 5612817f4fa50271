//! Listing and removing the indexes in a folder.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use super::index_file::IndexFile;
use super::paths::{
    self, DRAFT_SUFFIX, DirectoryEntry, FILE_SUFFIX, FilesByPartition, IndexFilePath, unescape,
};
use crate::bounds::Bounds;
use crate::error::Result;
use crate::ranges;

/// One index of one topic, as its folder holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    topic: String,
    cluster_id: String,
    name: String,
    settings: Option<String>,
    partitions: BTreeMap<i32, ListedPartition>,
    bytes: u64,
}

/// What an index's files cover of one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ListedPartition {
    /// Ascending and disjoint. The files themselves overlap while a build merges them.
    ranges: Vec<Range<i64>>,
    /// The id that the topic had when the last file was written, if that is known.
    topic_id: Option<[u8; 16]>,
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
        self.partitions.len()
    }

    /// How many offsets its files cover, summed over the partitions.
    pub fn offsets(&self) -> u64 {
        let counts = self.partitions.values().map(|it| it.offsets_within(0..i64::MAX));
        counts.fold(0, u64::saturating_add)
    }

    /// The size of its files, in bytes.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How many offsets within these bounds its files do not cover. `topic_id` is the id that the
    /// topic has now, and the bounds must have been fetched after the listing.
    pub(crate) fn offsets_behind(&self, topic_id: Option<[u8; 16]>, bounds: &[Bounds]) -> u64 {
        let behind = |bounds: &Bounds| {
            let listed = self.partitions.get(&bounds.partition);
            let usable = listed.filter(|it| !it.is_of_other_log(topic_id, bounds));
            let covered = usable.map_or(0, |it| it.offsets_within(bounds.start..bounds.end));
            bounds.end.abs_diff(bounds.start) - covered
        };
        bounds.iter().map(behind).fold(0, u64::saturating_add)
    }
}

impl ListedPartition {
    fn of(files: &[IndexFilePath]) -> Self {
        let last = files.iter().max_by_key(|file| file.offsets.end);
        let topic_id =
            last.and_then(|it| IndexFile::open(&it.path).ok()??.header.identity.topic_id);
        let mut ranges = Vec::from_iter(files.iter().map(|file| file.offsets.clone()));
        ranges::join(&mut ranges);
        Self { ranges, topic_id }
    }

    fn offsets_within(&self, limits: Range<i64>) -> u64 {
        self.ranges.iter().map(|range| ranges::overlap(range, &limits)).sum()
    }

    /// Whether the topic has been created again, or the log ends below the files. Other changes of
    /// the log show only when a batch is read.
    fn is_of_other_log(&self, topic_id: Option<[u8; 16]>, bounds: &Bounds) -> bool {
        self.topic_id.zip(topic_id).is_some_and(|(then, now)| then != now)
            || self.ranges.last().is_some_and(|last| last.end > bounds.end)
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
    Listed {
        topic: unescape(&topic.name),
        cluster_id: unescape(&cluster.name),
        name: unescape(&index.name),
        settings: header.map(|header| header.identity.name.settings.to_string()),
        partitions: files.iter().map(|(&number, it)| (number, ListedPartition::of(it))).collect(),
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
