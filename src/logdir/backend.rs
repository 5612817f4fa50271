//! Log directories as a place that holds topics.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::file_io::{Common, FileIo, IDLE_PAUSE};
use super::log::Log;
use super::topic::TopicFiles;
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::query::Query;
use crate::source::{Backend, Executor, ScanIo, TimeOffset, TopicDescription};
use crate::stats::Monitor;
use crate::system::BoxFuture;
use crate::transaction::OpenTransaction;

pub(super) struct Files(pub(super) Common);

impl Backend for Files {
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>> {
        Box::pin(async move {
            Ok(TopicFiles::find(&self.0.roots, names)?
                .iter()
                .map(TopicFiles::description)
                .collect())
        })
    }

    fn open<'a>(
        &'a self,
        topics: &'a [Arc<str>],
        query: &'a Query,
        monitor: &'a Monitor,
    ) -> BoxFuture<'a, Result<Box<dyn ScanIo>>> {
        Box::pin(async move {
            let topics = TopicFiles::find(&self.0.roots, Some(topics))?;
            if query.partitioner.is_some() {
                let message = "a partitioner needs the number of partitions, which a log directory does not tell";
                return Err(Error::new(ErrorKind::InvalidQuery, message));
            }
            Ok(Box::new(FileIo::new(self.0.clone(), topics, query, monitor.clone())) as _)
        })
    }

    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend> {
        Arc::new(Self(Common { kept: Some(Arc::default()), ..self.0.clone() }))
    }

    fn is_writable(&self) -> bool {
        false
    }

    fn time_offsets<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: BTreeSet<i32>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<(i32, TimeOffset)>>> {
        Box::pin(async move {
            let files = TopicFiles::find(&self.0.roots, Some(slice::from_ref(topic)))?.remove(0);
            let landmark = |partition| {
                let path = files.path(partition)?;
                let greatest = || Log::open(path)?.steadily(Log::greatest_time);
                let time = time_ms.map_or_else(greatest, Ok);
                let time = time.map_err(|error| error.at_partition(topic, partition))?;
                Ok((partition, TimeOffset::Since(time)))
            };
            partitions.into_iter().map(landmark).collect()
        })
    }

    /// The producers' snapshots tell even of one whose records have been deleted.
    #[cfg(feature = "transactions")]
    fn open_transactions<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: &'a [Bounds],
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>> {
        Box::pin(async move {
            let files = TopicFiles::find(&self.0.roots, Some(slice::from_ref(topic)))?.remove(0);
            let mut all = Vec::new();
            for bounds in partitions {
                let reader = super::reader::Reader::open(files.path(bounds.partition)?, true);
                let reader = reader.map_err(|error| error.at_partition(topic, bounds.partition))?;
                let open = reader.open_transactions().filter(|it| it.first_offset < bounds.end);
                all.extend(open.map(|it| {
                    OpenTransaction::new(topic, bounds, it.producer_id, it.first_offset)
                }));
            }
            Ok(Some(all))
        })
    }
}

/// Files are read as they are polled, so there is only the crew to wait for.
pub(super) struct Parking;

impl Executor for Parking {
    fn run(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>, limit: Option<Duration>) {
        let (waker, began) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now());
        while poll(&mut Context::from_waker(&waker)).is_pending() {
            let Some(left) = limit.unwrap_or(Duration::MAX).checked_sub(began.elapsed()) else {
                return;
            };
            thread::park_timeout(left.min(IDLE_PAUSE));
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
