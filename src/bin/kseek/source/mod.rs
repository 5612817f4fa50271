//! A cluster or a log directory, behind one blocking interface.

pub(crate) mod config;
mod scan;
mod topics;

use std::collections::BTreeMap;

use kseek::index::{Index, Indexed, Indexer};
use kseek::logdir::{self, LogDir};
use kseek::{Bounds, Client, Properties, Query, Reducer, Stats};
use tokio::runtime::{self, Runtime};

pub(crate) use self::scan::{Batches, Fold, Scan, Step};
pub(crate) use self::topics::{TopicNames, names_several};
use crate::failure::Result;
use crate::flags::SourceFlags;

#[derive(Clone)]
pub(crate) enum Source {
    Cluster(&'static Runtime, Client),
    Files(LogDir),
}

pub(crate) enum Topic {
    Cluster(&'static Runtime, kseek::Topic),
    Files(logdir::Topic),
}

impl Source {
    pub(crate) fn open(flags: &SourceFlags, config: &Properties) -> Result<Self> {
        if !flags.log_dir.is_empty() {
            return Ok(Self::Files(LogDir::open(&flags.log_dir)?));
        }
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot set up networking: {error}"))?;
        // Dropping a runtime waits for its name look-ups, which may hang long after the answer.
        let runtime = Box::leak(Box::new(runtime));
        Ok(Self::Cluster(runtime, runtime.block_on(config::client(flags, config)?.connect())?))
    }

    pub(crate) fn is_log_dir(&self) -> bool {
        matches!(self, Self::Files(_))
    }

    pub(crate) fn stats(&self) -> Stats {
        match self {
            Self::Cluster(_, client) => client.stats(),
            Self::Files(dir) => dir.stats(),
        }
    }

    /// Every topic, by name.
    pub(crate) fn all_topics(&self) -> kseek::Result<Vec<Topic>> {
        Ok(match self {
            Self::Cluster(runtime, client) => {
                let topics = runtime.block_on(client.list_topics())?;
                topics.into_iter().map(|topic| Topic::Cluster(runtime, topic)).collect()
            }
            Self::Files(dir) => dir.list_topics()?.into_iter().map(Topic::Files).collect(),
        })
    }

    fn named_topics(&self, names: &[&str]) -> kseek::Result<Vec<Topic>> {
        Ok(match self {
            Self::Cluster(runtime, client) => {
                let topics = runtime.block_on(client.topics(names))?;
                topics.into_iter().map(|topic| Topic::Cluster(runtime, topic)).collect()
            }
            Self::Files(dir) => dir.topics(names)?.into_iter().map(Topic::Files).collect(),
        })
    }

    /// Scans topics that came from this source.
    pub(crate) fn scan(&self, topics: &[Topic], query: Query) -> Scan {
        let (remote, local) = by_kind(topics);
        match self {
            Self::Cluster(runtime, client) => Scan::Cluster(runtime, client.scan(&remote, query)),
            Self::Files(dir) => Scan::Files(dir.scan(&local, query)),
        }
    }

    /// Folds topics that came from this source.
    pub(crate) fn fold<A: 'static>(
        &self,
        topics: &[Topic],
        query: Query,
        reducer: Reducer<A>,
    ) -> Fold<A> {
        let (remote, local) = by_kind(topics);
        match self {
            Self::Cluster(runtime, client) => {
                Fold::Cluster(runtime, client.fold(&remote, query, reducer))
            }
            Self::Files(dir) => Fold::Files(dir.fold(&local, query, reducer)),
        }
    }
}

fn by_kind(topics: &[Topic]) -> (Vec<kseek::Topic>, Vec<logdir::Topic>) {
    let (mut remote, mut local) = (Vec::new(), Vec::new());
    for topic in topics {
        match topic {
            Topic::Cluster(_, topic) => remote.push(topic.clone()),
            Topic::Files(topic) => local.push(topic.clone()),
        }
    }
    (remote, local)
}

impl Topic {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Cluster(_, topic) => topic.name(),
            Self::Files(topic) => topic.name(),
        }
    }

    pub(crate) fn cluster_id(&self) -> Option<String> {
        match self {
            Self::Cluster(_, topic) => topic.cluster_id(),
            Self::Files(topic) => topic.cluster_id(),
        }
    }

    pub(crate) fn is_internal(&self) -> bool {
        match self {
            Self::Cluster(_, topic) => topic.is_internal(),
            Self::Files(topic) => topic.is_internal(),
        }
    }

    pub(crate) fn partitions(&self) -> Vec<i32> {
        match self {
            Self::Cluster(_, topic) => topic.partitions().collect(),
            Self::Files(topic) => topic.partitions().collect(),
        }
    }

    pub(crate) fn bounds(&self, partitions: Vec<i32>) -> kseek::Result<Vec<Bounds>> {
        match self {
            Self::Cluster(runtime, topic) => runtime.block_on(topic.bounds(partitions)),
            Self::Files(topic) => topic.bounds(partitions),
        }
    }

    pub(crate) fn offsets_at(
        &self,
        time_ms: i64,
        partitions: Vec<i32>,
    ) -> kseek::Result<BTreeMap<i32, i64>> {
        match self {
            Self::Cluster(runtime, topic) => {
                runtime.block_on(topic.offsets_at(time_ms, partitions))
            }
            Self::Files(topic) => topic.offsets_at(time_ms, partitions),
        }
    }

    pub(crate) fn max_timestamp_offsets(
        &self,
        partitions: Vec<i32>,
    ) -> kseek::Result<BTreeMap<i32, i64>> {
        match self {
            Self::Cluster(runtime, topic) => {
                runtime.block_on(topic.max_timestamp_offsets(partitions))
            }
            Self::Files(topic) => topic.max_timestamp_offsets(partitions),
        }
    }

    pub(crate) fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        match self {
            Self::Cluster(runtime, topic) => {
                Fold::Cluster(runtime, topic.index(index, indexers, query))
            }
            Self::Files(topic) => Fold::Files(topic.index(index, indexers, query)),
        }
    }

    pub(crate) fn batches(&self, query: Query) -> Batches {
        match self {
            Self::Cluster(runtime, topic) => Batches::Cluster(runtime, topic.batches(query)),
            Self::Files(topic) => Batches::Files(topic.batches(query)),
        }
    }
}
