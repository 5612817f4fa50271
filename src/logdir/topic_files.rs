//! Where one topic's partitions are on disk, and what the broker's files say about the topic.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::{self, PartitionPath, PartitionsByTopic, UNNAMED_TOPIC, directory_of};
use super::manifest::COPY_MARK;
use super::metadata_files;
use super::saved_copy::{CopyPartition, SharedManifest};
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::source::TopicDescription;

const INTERNAL_TOPICS: [&str; 4] =
    ["__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"];

pub(super) struct TopicFiles {
    pub(super) name: Arc<str>,
    partitions: BTreeMap<i32, PartitionLocation>,
}

#[derive(Clone)]
pub(super) struct PartitionLocation {
    /// The partition's directory, or the one segment file that is read for it.
    pub(super) path: PathBuf,
    /// Set if the partition belongs to a saved copy.
    pub(super) copy: Option<CopyPartition>,
}

impl TopicFiles {
    /// Finds topics under `roots`, the paths that the user opened. Returns the named topics in the
    /// order of `names`, or with no names, all topics sorted by name.
    pub(super) fn find(roots: &[PathBuf], names: Option<&[Arc<str>]>) -> Result<Vec<Self>> {
        let listing = listing::partitions(roots)?;
        match names {
            Some(names) => names.iter().map(|name| Self::new(name, &listing)).collect(),
            None => listing.keys().map(|name| Self::new(name, &listing)).collect(),
        }
    }

    /// Fails if the topic is not in the listing, or if one of its partitions is at two paths.
    fn new(name: &str, listing: &PartitionsByTopic) -> Result<Self> {
        // Segments in a directory whose name tells no topic are listed under `UNNAMED_TOPIC`, and
        // are read for whichever topic is asked for.
        let Some(partitions) = listing.get(name).or_else(|| listing.get(UNNAMED_TOPIC)) else {
            let message = "the log directory holds no partition of this topic";
            return Err(Error::new(ErrorKind::UnknownTopic, message).at_topic(name));
        };
        if let Some([first, second]) =
            partitions.array_windows().find(|[a, b]| a.partition == b.partition)
        {
            let message = format!("the partition is there twice: in {} too", second.path.display());
            return Err(Error::new(ErrorKind::Config, message)
                .at_partition(name, first.partition)
                .at_path(&first.path));
        }
        let partitions = locate(name, partitions)?;
        if partitions.is_empty() {
            let message = "the saved copy's manifest lists none of these partitions";
            return Err(Error::new(ErrorKind::UnknownTopic, message).at_topic(name));
        }
        Ok(Self { name: name.into(), partitions })
    }

    pub(super) fn description(&self) -> TopicDescription {
        TopicDescription {
            name: self.name.clone(),
            id: self.id(),
            cluster_id: self.cluster_id(),
            is_internal: INTERNAL_TOPICS.contains(&&*self.name),
            partitions: self.partitions.keys().copied().collect(),
            leaderless: Vec::new(),
        }
    }

    fn id(&self) -> Option<[u8; 16]> {
        common_value(self.partitions.values().map(PartitionLocation::topic_id))
    }

    /// What a scan needs to know of the topic. An id is given only if all directories agree on it.
    pub(super) fn layout(&self) -> TopicLayout {
        TopicLayout {
            id: self.id(),
            cluster_id: self.cluster_id(),
            min_partition_count: self.min_partition_count(),
            is_saved_copy: self.copies().next().is_some(),
            ..TopicLayout::new(self.name.clone(), self.partitions.keys().copied().collect())
        }
    }

    /// Fails if the partition is not among the files.
    pub(super) fn location(&self, partition: i32) -> Result<PartitionLocation> {
        self.partitions
            .get(&partition)
            .cloned()
            .ok_or_else(|| self.layout().unknown_partition_error(partition))
    }

    /// A lower bound on the topic's number of partitions. They are numbered from 0, so it is one
    /// more than the highest number that any directory, checkpoint file or manifest shows.
    fn min_partition_count(&self) -> i64 {
        let known = self
            .log_dirs()
            .into_iter()
            .flat_map(|it| metadata_files::known_partitions(it, &self.name));
        let highest = known.chain(self.partitions.keys().copied()).max();
        let in_manifests = self.copies().map(|copy| copy.manifest().partition_count);
        in_manifests.fold(highest.map_or(0, |highest| i64::from(highest) + 1), i64::max)
    }

    /// The directories that hold the partitions' directories.
    fn log_dirs(&self) -> BTreeSet<&Path> {
        self.partition_dirs().filter_map(Path::parent).collect()
    }

    fn cluster_id(&self) -> Option<Arc<str>> {
        // The partitions of several copies are another log than any one of those copies.
        let of_copies = BTreeSet::from_iter(self.copies().map(CopyPartition::cluster_id));
        if !of_copies.is_empty() {
            return Some(Vec::from_iter(of_copies).join("+").into());
        }
        common_value(self.log_dirs().into_iter().map(metadata_files::cluster_id))
    }

    fn copies(&self) -> impl Iterator<Item = &CopyPartition> {
        self.partitions.values().filter_map(|location| location.copy.as_ref())
    }

    fn partition_dirs(&self) -> impl Iterator<Item = &Path> {
        self.partitions.values().map(|location| directory_of(&location.path))
    }
}

impl PartitionLocation {
    fn topic_id(&self) -> Option<[u8; 16]> {
        match &self.copy {
            Some(copy) => copy.manifest().topic_id,
            None => metadata_files::topic_id(directory_of(&self.path)),
        }
    }
}

/// Pairs each partition of a saved copy with its manifest. One that the manifest does not list was
/// being added when a run ended, and is left out.
fn locate(topic: &str, found: &[PartitionPath]) -> Result<BTreeMap<i32, PartitionLocation>> {
    let mut manifests = BTreeMap::new();
    let mut partitions = BTreeMap::new();
    for PartitionPath { partition, path } in found {
        let directory = directory_of(path);
        let log_dir = directory.parent().unwrap_or(directory);
        if !manifests.contains_key(log_dir) {
            manifests.insert(log_dir, SharedManifest::open(log_dir, topic)?);
        }
        let copy = match &manifests[log_dir] {
            Some(manifest) => {
                let Some(copy) = manifest.partition(*partition) else { continue };
                Some(copy)
            }
            None if directory.join(COPY_MARK).exists() => {
                let message = format!(
                    "this is part of a saved copy, and needs the copy's {topic}.manifest beside it"
                );
                return Err(Error::new(ErrorKind::Config, message).at_path(directory));
            }
            None => None,
        };
        partitions.insert(*partition, PartitionLocation { path: path.clone(), copy });
    }
    Ok(partitions)
}

/// Returns the value that all items share, or `None` if any item is missing or different.
fn common_value<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()??;
    values.all(|value| value.as_ref() == Some(&first)).then_some(first)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn ids_are_known_only_if_all_partitions_agree() {
        let roots = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let ids_after = |partition: usize, topic_id: &str, cluster_id: &str| {
            let root = roots[partition].path();
            let directory = root.join(format!("orders-{partition}"));
            fs::create_dir_all(&directory).unwrap();
            let metadata = format!("version: 0\ntopic_id: {topic_id}");
            fs::write(directory.join("partition.metadata"), metadata).unwrap();
            let properties = format!("#\ncluster.id={cluster_id}\nversion=1\n");
            fs::write(root.join("meta.properties"), properties).unwrap();
            let paths = roots.each_ref().map(|root| root.path().to_owned());
            let layout = TopicFiles::find(&paths, None).unwrap()[0].layout();
            (layout.id.map(u128::from_be_bytes), layout.cluster_id)
        };
        let id = "AAAAAAAAAAAAAAAAAAAA_w";
        let known = (Some(255), Some("east".into()));
        assert_eq!(ids_after(0, id, "east"), known);
        assert_eq!(ids_after(1, id, "east"), known);
        assert_eq!(ids_after(1, "AAAAAAAAAAAAAAAAAAAAAQ", "west"), (None, None));
    }
}
