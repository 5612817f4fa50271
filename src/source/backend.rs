//! The traits that a cluster and a log directory implement.
//!
//! The engine plans a scan and does no I/O. It states *needs*, which are requests for offsets or
//! for *chunks* of a log's bytes, and a [`ScanIo`] answers them. It delivers the replies to
//! reads to the scan's [`ScanQueue`], from any thread, and reports all else as [`Event`]s. A
//! partition is named by its *slot*, which is its index within the scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::bounds::Bounds;
use crate::engine::{Need, Receipt, Slot, TopicLayout};
use crate::error::Result;
use crate::query::Query;
use crate::stats::Monitor;
use crate::system::{BoxFuture, ScanQueue};
use crate::transaction::OpenTransaction;

/// One value for each of several topics, by the topic's name.
pub(crate) type ByTopic<T> = BTreeMap<Arc<str>, T>;

/// Where topics are stored: a cluster or a log directory.
pub(crate) trait Backend: Send + Sync {
    /// Describes the named topics in that order, or all topics sorted by name.
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>>;

    /// Prepares one scan of the partitions that the topics have now. `topics` must be sorted.
    fn open<'a>(
        &'a self,
        topics: &'a [Arc<str>],
        query: &'a Query,
        monitor: &'a Monitor,
    ) -> BoxFuture<'a, Result<Box<dyn ScanIo>>>;

    /// Returns a backend for one operation that takes many short scans. It may cache what those
    /// scans read.
    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend>;

    /// Whether producers may be writing to the topics. A log directory is assumed to be a copy that
    /// does not change.
    fn is_writable(&self) -> bool;

    /// Finds each partition's first offset at or after a time, as far as that can be done without
    /// a scan. With no time, it finds the offset with the greatest timestamp.
    ///
    /// A partition that is known to have no such offset is left out.
    fn time_offsets<'a>(
        &'a self,
        partitions: &'a ByTopic<BTreeSet<i32>>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<PartitionTimeOffset>>>;

    /// Gives `take` each partition's topic and bounds as soon as they are known, even if others
    /// are slow or fail. Returns `None` if this backend finds them only through a [`ScanIo`].
    #[cfg(feature = "index")]
    fn each_bounds<'a>(
        &'a self,
        _partitions: &'a ByTopic<BTreeSet<i32>>,
        _take: &'a (dyn Fn(Arc<str>, Bounds) + Sync),
    ) -> Option<BoxFuture<'a, Result<()>>> {
        None
    }

    /// The open transactions of these partitions, or `None` if only a scan can find them.
    ///
    /// A backend overrides this under the feature `transactions`, so that a program without that
    /// feature does not link the code.
    fn open_transactions<'a>(
        &'a self,
        _partitions: &'a ByTopic<Vec<Bounds>>,
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>> {
        Box::pin(async { Ok(None) })
    }
}

/// A topic's metadata, as it was when it was described.
#[derive(Debug)]
pub(crate) struct TopicDescription {
    pub(crate) name: Arc<str>,
    /// The topic id, which changes when the topic is created again.
    pub(crate) id: Option<[u8; 16]>,
    pub(crate) cluster_id: Option<Arc<str>>,
    pub(crate) is_internal: bool,
    /// In ascending order.
    pub(crate) partitions: Vec<i32>,
    /// Those of `partitions` that have no leader, so that a request for them would have to wait.
    pub(crate) leaderless: Vec<i32>,
}

/// One partition's answer from [`Backend::time_offsets`].
pub(crate) struct PartitionTimeOffset {
    pub(crate) topic: Arc<str>,
    pub(crate) partition: i32,
    pub(crate) offset: TimeOffset,
}

/// What a backend knows of the offset at a time.
pub(crate) enum TimeOffset {
    /// This is the offset.
    At(i64),
    /// The caller must scan for the offset: it is that of the first record whose timestamp is at or
    /// after this time.
    Since(i64),
}

/// Does the I/O of one scan. Dropping it stops that work.
pub(crate) trait ScanIo: Send + Sync {
    /// The scan's topics with their partitions, sorted by name.
    fn layouts(&self) -> Vec<TopicLayout>;

    /// Queues the needs, and returns whether that started any I/O.
    fn submit(&mut self, needs: Needs<'_>) -> bool;

    /// Polls for the next answer to a need, or other event.
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>>;

    /// Learns that a read has been answered.
    fn handle_receipt(&mut self, _receipt: &Receipt) {}

    /// How many bytes of reads it is worth having in flight, if the workers need `for_workers`.
    fn in_flight_bytes(&mut self, for_workers: usize) -> usize {
        for_workers
    }

    /// Whether to gather needs into few round trips, even if workers are idle meanwhile.
    fn wants_few_rounds(&self) -> bool {
        false
    }
}

/// What the engine needs next from a [`ScanIo`].
pub(crate) struct Needs<'a> {
    pub(crate) needs: Vec<Need>,
    /// Gives the topic and the partition that a slot stands for.
    pub(crate) name: &'a dyn Fn(Slot) -> (Arc<str>, i32),
    /// Where the replies to reads go.
    pub(crate) queue: &'a ScanQueue,
    /// Whether to look from time to time for partitions that the topics have gained.
    pub(crate) wants_new_partitions: bool,
}

/// What a [`ScanIo`] reports. The first three variants each answer one kind of [`Need`].
pub(crate) enum Event {
    Bounds(Vec<(Slot, Bounds)>),
    Offsets(Vec<(Slot, Option<i64>)>),
    /// The greatest leader epoch that is at most the one asked about, and the offset at which it
    /// ends. It is `None` if the backend cannot say.
    EpochEnds(Vec<(Slot, Option<(i32, i64)>)>),
    /// The [layouts](ScanIo::layouts) have been read again, and may have new partitions.
    Layouts,
    /// A request or a pause has ended, so the next [`submit`](ScanIo::submit) can send needs that are queued.
    RequestEnded,
}
