//! What a cluster or a log directory has to provide.

use std::collections::BTreeSet;
use std::panic::RefUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::engine::skip_index::VerifiedBatches;
use crate::engine::{Need, Read, Reply, Slot, TopicLayout};
use crate::error::Result;
use crate::limits::IN_FLIGHT_BYTES;
use crate::query::Query;
use crate::stats::Monitor;
use crate::summary::Bounds;
use crate::system::WorkerPool;
#[cfg(feature = "transactions")]
use crate::transaction::OpenTransaction;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A store, and what all its scans share.
pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Backend>,
    pub(crate) crew: Arc<WorkerPool>,
    pub(crate) monitor: Monitor,
    pub(crate) compared: Arc<VerifiedBatches>,
}

/// All that it shares is valid at every step.
impl RefUnwindSafe for Shared {}

/// A place that holds topics.
pub(crate) trait Backend: Send + Sync {
    /// The named topics in that order, or all by name.
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>>;

    /// Gets ready for one scan, of the partitions that the topics have now. Their names ascend.
    fn open<'a>(
        &'a self,
        topics: &'a [Arc<str>],
        query: &'a Query,
        monitor: &'a Monitor,
    ) -> BoxFuture<'a, Result<Box<dyn ScanIo>>>;

    /// The same, for a question of many short scans, between which it may keep what it has read.
    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend>;

    /// Whether producers may be writing to it. Files are taken for a copy.
    #[cfg(feature = "aggregate")]
    fn is_writable(&self) -> bool;

    /// What can be told without reading of where each partition reaches a time, or with none, its
    /// greatest. A partition that is known never to reach it is left out.
    fn time_offsets<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: BTreeSet<i32>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<(i32, TimeOffset)>>>;

    /// The open transactions of these partitions, if they can be told without reading.
    #[cfg(feature = "transactions")]
    fn open_transactions<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: &'a [Bounds],
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>>;
}

/// A topic, as it was when it was asked about.
#[derive(Debug)]
pub(crate) struct TopicDescription {
    pub(crate) name: Arc<str>,
    pub(crate) cluster_id: Option<Arc<str>>,
    pub(crate) is_internal: bool,
    /// Ascending.
    pub(crate) partitions: Vec<i32>,
}

/// The first offset with some time.
pub(crate) enum TimeOffset {
    At(i64),
    /// It takes a scan from this time to tell.
    Since(i64),
}

/// Answers the needs of one scan. Dropping it stops its work.
pub(crate) trait ScanIo: Send + Sync {
    /// By name.
    fn layouts(&self) -> Vec<TopicLayout>;

    /// Takes these needs on, and says whether that began anything.
    fn take(&mut self, order: Needs<'_>) -> bool;

    /// The next thing that has happened.
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>>;

    /// How many bytes it is worth having under way.
    fn in_flight_bytes(&self) -> usize {
        IN_FLIGHT_BYTES
    }

    /// Whether needs should come in few rounds, even if that leaves threads idle.
    fn wants_few_rounds(&self) -> bool {
        false
    }
}

/// What the engine needs next.
pub(crate) struct Needs<'a> {
    pub(crate) needs: Vec<Need>,
    /// The topic and the partition in a slot.
    pub(crate) name: &'a dyn Fn(Slot) -> (Arc<str>, i32),
    pub(crate) wants_new_partitions: bool,
}

pub(crate) enum Event {
    Bounds(Vec<(Slot, Bounds)>),
    Offsets(Vec<(Slot, Option<i64>)>),
    /// The greatest epoch that is at most the one asked about and where it ends, if that is known.
    EpochEnds(Vec<(Slot, Option<(i32, i64)>)>),
    Chunks(Vec<(Read, Reply)>),
    /// The layouts have been read again.
    Layouts,
    /// Needs that had to wait could begin with the next order.
    Room,
}
