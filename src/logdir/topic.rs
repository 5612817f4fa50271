//! The files of one topic.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::{self, NAMELESS, Partitions, directory_of};
use super::notes;
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::source::TopicDescription;

const INTERNAL_TOPICS: [&str; 4] =
    ["__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"];

pub(super) struct TopicFiles {
    pub(super) name: Arc<str>,
    partitions: BTreeMap<i32, PathBuf>,
}

impl TopicFiles {
    /// The named topics in that order, or all by name.
    pub(super) fn find(roots: &[PathBuf], names: Option<&[Arc<str>]>) -> Result<Vec<Self>> {
        let listing = listing::partitions(roots)?;
        match names {
            Some(names) => names.iter().map(|name| Self::new(name, &listing)).collect(),
            None => listing.keys().map(|name| Self::new(name, &listing)).collect(),
        }
    }

    fn new(name: &str, listing: &Partitions) -> Result<Self> {
        let Some(partitions) = listing.get(name).or_else(|| listing.get(NAMELESS)) else {
            let message = "the log directory holds no partition of this topic";
            return Err(Error::new(ErrorKind::UnknownTopic, message).at_topic(name));
        };
        if let Some([(partition, first), (_, second)]) =
            partitions.array_windows().find(|[a, b]| a.0 == b.0)
        {
            let message = format!("the partition is there twice: in {} too", second.display());
            return Err(Error::new(ErrorKind::Config, message)
                .at_partition(name, *partition)
                .at_path(first));
        }
        Ok(Self { name: name.into(), partitions: partitions.iter().cloned().collect() })
    }

    pub(super) fn description(&self) -> TopicDescription {
        TopicDescription {
            name: self.name.clone(),
            cluster_id: self.cluster_id(),
            is_internal: INTERNAL_TOPICS.contains(&&*self.name),
            partitions: self.partitions.keys().copied().collect(),
        }
    }

    pub(super) fn layout(&self) -> TopicLayout {
        TopicLayout {
            id: unanimous(self.directories().map(notes::topic_id)),
            cluster_id: self.cluster_id(),
            least_partitions: self.least_partitions(),
            ..TopicLayout::new(self.name.clone(), self.partitions.keys().copied().collect())
        }
    }

    pub(super) fn path(&self, partition: i32) -> Result<PathBuf> {
        self.partitions.get(&partition).cloned().ok_or_else(|| self.layout().lacks(partition))
    }

    /// Partitions are numbered from 0, so the highest number that the files show gives a least count.
    fn least_partitions(&self) -> i64 {
        let noted = self.log_dirs().into_iter().flat_map(|it| notes::partitions(it, &self.name));
        let highest = noted.chain(self.partitions.keys().copied()).max();
        highest.map_or(0, |highest| i64::from(highest) + 1)
    }

    fn log_dirs(&self) -> BTreeSet<&Path> {
        self.directories().filter_map(Path::parent).collect()
    }

    fn cluster_id(&self) -> Option<Arc<str>> {
        unanimous(self.log_dirs().into_iter().map(notes::cluster_id))
    }

    fn directories(&self) -> impl Iterator<Item = &Path> {
        self.partitions.values().map(|path| directory_of(path))
    }
}

/// What they all say, if they all say the same.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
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
        let (id, known) = ("AAAAAAAAAAAAAAAAAAAA_w", (Some(255), Some("east".into())));
        assert_eq!(ids_after(0, id, "east"), known);
        assert_eq!(ids_after(1, id, "east"), known);
        assert_eq!(ids_after(1, "AAAAAAAAAAAAAAAAAAAAAQ", "west"), (None, None));
    }
}
