//! Scans of either kind of source, as iterators.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use kseek::{Monitor, Record, StoredBatch, Summary, logdir};
use tokio::runtime::Runtime;

pub(crate) enum Scan {
    Cluster(&'static Runtime, kseek::Scan),
    Files(logdir::Scan),
}

impl Scan {
    /// Whether the next record is at hand.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        match self {
            Self::Cluster(_, scan) => scan.is_ready(),
            Self::Files(scan) => scan.is_ready(),
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::Cluster(_, scan) => scan.summary(),
            Self::Files(scan) => scan.summary(),
        }
    }

    pub(crate) fn monitor(&self) -> Monitor {
        match self {
            Self::Cluster(_, scan) => scan.monitor(),
            Self::Files(scan) => scan.monitor(),
        }
    }
}

impl Iterator for Scan {
    type Item = kseek::Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Files(scan) => scan.next(),
            Self::Cluster(runtime, scan) => {
                // `block_on` costs as much as printing a record, so one that is at hand skips it.
                let mut context = Context::from_waker(Waker::noop());
                if scan.is_ready()
                    && let Poll::Ready(next) = pin!(scan.try_next()).poll(&mut context)
                {
                    return next.transpose();
                }
                runtime.block_on(scan.try_next()).transpose()
            }
        }
    }
}

pub(crate) enum Batches {
    Cluster(&'static Runtime, kseek::Batches),
    Files(logdir::Batches),
}

impl Batches {
    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::Cluster(_, batches) => batches.summary(),
            Self::Files(batches) => batches.summary(),
        }
    }

    pub(crate) fn monitor(&self) -> Monitor {
        match self {
            Self::Cluster(_, batches) => batches.monitor(),
            Self::Files(batches) => batches.monitor(),
        }
    }
}

impl Iterator for Batches {
    type Item = kseek::Result<StoredBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Cluster(runtime, batches) => runtime.block_on(batches.try_next()).transpose(),
            Self::Files(batches) => batches.next(),
        }
    }
}
