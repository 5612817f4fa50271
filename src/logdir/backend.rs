//! The [`Backend`] that finds topics in a broker's log directories, and opens scans of them. A
//! backend is what a query reads from: either these files or a cluster.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::file_io::{FileIo, FileResources};
use super::partition_log::PartitionLog;
use super::partition_reader::PartitionReader;
use super::topic_files::TopicFiles;
use crate::bounds::Bounds;
use crate::engine::TransactionStart;
use crate::error::{Error, ErrorKind, Result};
use crate::query::Query;
use crate::source::{Backend, ByTopic, PartitionTimeOffset, ScanIo, TimeOffset, TopicDescription};
use crate::stats::Monitor;
use crate::system::BoxFuture;
use crate::transaction::OpenTransaction;

/// The backend keeps no listing. Each method lists the directories again, since a running broker
/// may have changed them.
pub(super) struct LogDirBackend {
    resources: FileResources,
}

impl LogDirBackend {
    /// `roots` are the paths that the caller gave to `LogDir::open`.
    pub(super) fn new(roots: Arc<[PathBuf]>) -> Self {
        Self { resources: FileResources { roots, buffers: Arc::default(), reader_cache: None } }
    }

    /// The files of each topic that is a key of `by_topic`, in that order.
    fn find_topics<T>(&self, by_topic: &ByTopic<T>) -> Result<Vec<TopicFiles>> {
        TopicFiles::find(&self.resources.roots, Some(&Vec::from_iter(by_topic.keys().cloned())))
    }
}

impl Backend for LogDirBackend {
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>> {
        Box::pin(async move {
            let topics = TopicFiles::find(&self.resources.roots, names)?;
            Ok(topics.iter().map(TopicFiles::description).collect())
        })
    }

    fn open<'a>(
        &'a self,
        topics: &'a [Arc<str>],
        query: &'a Query,
        monitor: &'a Monitor,
    ) -> BoxFuture<'a, Result<Box<dyn ScanIo>>> {
        Box::pin(async move {
            let topics = TopicFiles::find(&self.resources.roots, Some(topics))?;
            if query.partitioner.is_some() {
                let message = "a partitioner needs the number of partitions, which a log directory does not tell";
                return Err(Error::new(ErrorKind::InvalidQuery, message));
            }
            Ok(Box::new(FileIo::new(self.resources.clone(), topics, query, monitor.clone())) as _)
        })
    }

    /// Returns a backend whose scans hand their open partitions on to later scans.
    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend> {
        let resources =
            FileResources { reader_cache: Some(Arc::default()), ..self.resources.clone() };
        Arc::new(Self { resources })
    }

    /// A log directory is taken to be a copy, to which no producer writes.
    fn is_writable(&self) -> bool {
        false
    }

    /// This finds no offset itself. It answers `Since(time)`, which tells the caller to scan for
    /// the first record at or after that time. With no `time_ms`, the time is the partition's
    /// greatest timestamp.
    fn time_offsets<'a>(
        &'a self,
        partitions: &'a ByTopic<BTreeSet<i32>>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<PartitionTimeOffset>>> {
        Box::pin(async move {
            let mut answers = Vec::new();
            for (files, (topic, numbers)) in self.find_topics(partitions)?.iter().zip(partitions) {
                for &partition in numbers {
                    let location = files.location(partition)?;
                    let time_ms = match time_ms {
                        Some(time_ms) => time_ms,
                        None => PartitionLog::open(location)
                            .and_then(|mut log| log.with_retries(PartitionLog::max_timestamp))
                            .map_err(|error| error.at_partition(topic, partition))?,
                    };
                    let offset = TimeOffset::Since(time_ms);
                    answers.push(PartitionTimeOffset { topic: topic.clone(), partition, offset });
                }
            }
            Ok(answers)
        })
    }

    /// Lists the open transactions that began below each partition's `bounds.end`. The producer
    /// snapshots show even a transaction whose records have been deleted.
    #[cfg(feature = "transactions")]
    fn open_transactions<'a>(
        &'a self,
        partitions: &'a ByTopic<Vec<Bounds>>,
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>> {
        Box::pin(async move {
            let mut all = Vec::new();
            let tracks_transactions = true;
            for (files, (topic, of_topic)) in self.find_topics(partitions)?.iter().zip(partitions) {
                for bounds in of_topic {
                    let location = files.location(bounds.partition)?;
                    if location.copy.is_some() {
                        let message = if bounds.stable_end < bounds.end {
                            "a transaction was open here, but the saved copy ends before it"
                        } else {
                            "the saved copy ends here, and cannot tell which transactions are open \
                             in the rest of the log"
                        };
                        let error = Error::new(ErrorKind::Unsupported, message);
                        return Err(error
                            .at_partition(topic, bounds.partition)
                            .at_offset(bounds.stable_end));
                    }
                    let reader = PartitionReader::open(location, tracks_transactions)
                        .map_err(|error| error.at_partition(topic, bounds.partition))?;
                    for TransactionStart { first_offset, producer_id } in reader.open_transactions()
                    {
                        if first_offset < bounds.end {
                            all.push(OpenTransaction::new(
                                topic,
                                bounds,
                                producer_id,
                                first_offset,
                            ));
                        }
                    }
                }
            }
            Ok(Some(all))
        })
    }
}
