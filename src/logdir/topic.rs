//! A topic in a log directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;

use super::listing::{NAMELESS, Partitions, directory_of};
use super::log::Log;
use super::reader::Reader;
use super::run::Run;
use super::{Batches, Fold, LogDir, Scan, notes};
use crate::driver::{first_since, in_parallel, latest};
use crate::engine::sink::{self, Reducer};
use crate::engine::{Layout, MakeSink};
use crate::error::{Error, ErrorKind, Result};
#[cfg(feature = "index")]
use crate::index::{Index, Indexed, Indexer};
use crate::query::{Isolation, Query};
use crate::summary::{Bounds, Lookup};

/// The partitions of one topic that a [`LogDir`] holds. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Topic {
    dir: LogDir,
    name: Arc<str>,
    partitions: Arc<BTreeMap<i32, PathBuf>>,
}

impl Topic {
    pub(super) fn new(dir: &LogDir, name: &str, listing: &Partitions) -> Result<Self> {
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
        Ok(Self {
            dir: dir.clone(),
            name: name.into(),
            partitions: Arc::new(partitions.iter().cloned().collect()),
        })
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id of the topic's cluster, if the log directories name one and agree on it.
    pub fn cluster_id(&self) -> Option<String> {
        self.layout().cluster_id.as_deref().map(String::from)
    }

    /// Whether this is one of the topics that Kafka keeps for itself.
    pub fn is_internal(&self) -> bool {
        ["__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"]
            .contains(&self.name())
    }

    /// The partitions that were present when the topic was opened, ascending.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = i32> + use<> {
        Vec::from_iter(self.partitions.keys().copied()).into_iter()
    }

    /// The latest record for a key.
    ///
    /// # Errors
    ///
    /// If the whole range could not be searched.
    pub fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        let mut scan = self.scan(latest(key.as_ref()));
        let record = scan.by_ref().last().transpose()?;
        Ok(Lookup { record, summary: scan.summary() })
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan(self.run(query, sink::records()))
    }

    /// Folds a query's matches where they are decoded, which is as fast as reading them can be.
    /// The query goes forward, and has no limit.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.run(query, sink::fold(reducer)))
    }

    /// Builds these indexes, or brings them up to date, and gives each partition as it is done.
    ///
    /// The query chooses the partitions and the tuning, and nothing else. The files are written on
    /// the caller's thread. What has been written stays good if the build is dropped or fails.
    #[cfg(feature = "index")]
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        let (query, sink) = crate::index::build(index, indexers, query);
        Fold::new(self.run(query, sink))
    }

    /// Every batch that overlaps the query's offsets, with markers and aborted ones. Limits count
    /// batches; keys, filters and times are refused.
    pub fn batches(&self, query: Query) -> Batches {
        Batches(self.run(query, sink::batches()))
    }

    /// Where these partitions start and end, by ascending partition.
    ///
    /// # Errors
    ///
    /// If one is not present, or cannot be read.
    pub fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        let bounds = |partition| {
            let reader = Reader::open(self.directory(partition)?, Isolation::ReadCommitted);
            reader
                .map(|reader| reader.bounds(partition))
                .map_err(|error| error.at_partition(&self.name, partition))
        };
        let partitions = Vec::from_iter(BTreeSet::from_iter(partitions));
        in_parallel(None, partitions, bounds).into_iter().collect()
    }

    /// For each of these partitions, the first offset stamped at or after a time, be it a marker's
    /// or an aborted record's. A partition with none is left out.
    ///
    /// # Errors
    ///
    /// If one is not present, or cannot be read.
    pub fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let scan = Scan(self.run(first_since(time_ms, partitions), sink::records_and_markers()));
        scan.map(|record| record.map(|record| (record.partition(), record.offset()))).collect()
    }

    /// For each of these partitions, the first offset with its greatest timestamp. A partition with
    /// none is left out.
    ///
    /// # Errors
    ///
    /// If one is not present, or cannot be read.
    pub fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let mut offsets = BTreeMap::new();
        for partition in partitions {
            let path = self.directory(partition)?;
            let time = Log::open(path.clone()).and_then(|mut log| log.steadily(Log::greatest_time));
            let time = time.map_err(|error| error.at_partition(&self.name, partition))?;
            // A scan starts with a look at each of its topic's partitions.
            let alone = Self { partitions: Arc::new([(partition, path)].into()), ..self.clone() };
            offsets.extend(alone.offsets_at(time, [partition])?);
        }
        Ok(offsets)
    }

    pub(super) fn layout(&self) -> Layout {
        let directories = self.partitions.values().map(|path| directory_of(path));
        let log_dirs = BTreeSet::from_iter(directories.clone().filter_map(Path::parent));
        Layout {
            id: unanimous(directories.map(notes::topic_id)),
            cluster_id: unanimous(log_dirs.into_iter().map(notes::cluster_id)),
            ..Layout::new(self.name.clone(), self.partitions().collect())
        }
    }

    pub(super) fn directory(&self, partition: i32) -> Result<PathBuf> {
        self.partitions.get(&partition).cloned().ok_or_else(|| self.layout().lacks(partition))
    }

    fn run<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> Run<T> {
        Run::new(&self.dir, slice::from_ref(self), query, sink)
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
            let layout = LogDir::open(&roots).unwrap().topic("orders").unwrap().layout();
            (layout.id.map(u128::from_be_bytes), layout.cluster_id)
        };
        let (id, known) = ("AAAAAAAAAAAAAAAAAAAA_w", (Some(255), Some("east".into())));
        assert_eq!(ids_after(0, id, "east"), known);
        assert_eq!(ids_after(1, id, "east"), known);
        assert_eq!(ids_after(1, "AAAAAAAAAAAAAAAAAAAAAQ", "west"), (None, None));
    }
}
