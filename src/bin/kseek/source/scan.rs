//! Scans of either kind of source, as iterators.

use std::time::{Duration, Instant};

use kseek::{Monitor, Record, StoredBatch, Summary, logdir};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::failure::Result;

/// How often a scan that follows a cluster is asked for its summary.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Scan {
    Cluster(&'static Runtime, kseek::Scan),
    Files(logdir::Scan),
}

pub(crate) enum Step {
    Record(Record),
    /// The scan is about to wait for more.
    Pause,
    /// How a scan that follows stands, now and then.
    Review(Summary),
}

impl Scan {
    /// Runs the scan to its end. This enters the runtime once, where iterating does so for each
    /// record.
    pub(crate) fn drive(&mut self, mut take: impl FnMut(Step) -> Result<()>) -> Result<()> {
        match self {
            Self::Cluster(runtime, scan) => runtime.block_on(async {
                loop {
                    if !scan.is_ready() {
                        take(Step::Pause)?;
                    }
                    let Some(record) = scan.try_next().await? else { return Ok(()) };
                    take(Step::Record(record))?;
                }
            }),
            Self::Files(scan) => loop {
                if !scan.is_ready() {
                    take(Step::Pause)?;
                }
                let Some(record) = scan.next() else { return Ok(()) };
                take(Step::Record(record?))?;
            },
        }
    }

    /// As [`drive`](Self::drive), with reviews, since this scan may never end.
    pub(crate) fn follow(&mut self, mut take: impl FnMut(Step) -> Result<()>) -> Result<()> {
        match self {
            Self::Cluster(runtime, scan) => runtime.block_on(async {
                let mut reviewed = Instant::now();
                loop {
                    let next = if scan.is_ready() {
                        scan.try_next().await
                    } else {
                        take(Step::Pause)?;
                        if reviewed.elapsed() >= REVIEW_INTERVAL {
                            take(Step::Review(scan.summary()))?;
                            reviewed = Instant::now();
                        }
                        // A doubt can arise with no record to end the wait.
                        let Ok(next) = timeout(REVIEW_INTERVAL, scan.try_next()).await else {
                            continue;
                        };
                        next
                    };
                    let Some(record) = next? else { return Ok(()) };
                    take(Step::Record(record))?;
                }
            }),
            Self::Files(scan) => loop {
                if !scan.is_ready() {
                    take(Step::Pause)?;
                    take(Step::Review(scan.summary()))?;
                }
                let Some(record) = scan.next() else { return Ok(()) };
                take(Step::Record(record?))?;
            },
        }
    }
}

pub(crate) enum Batches {
    Cluster(&'static Runtime, kseek::Batches),
    Files(logdir::Batches),
}

pub(crate) enum Fold<A> {
    Cluster(&'static Runtime, kseek::Fold<A>),
    Files(logdir::Fold<A>),
}

/// The library's scans have these methods in common, and no trait.
macro_rules! either_source {
    ($name:ident $(<$parameter:ident>)? gives $item:ty) => {
        impl$(<$parameter: 'static>)? $name$(<$parameter>)? {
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

        impl$(<$parameter: 'static>)? Iterator for $name$(<$parameter>)? {
            type Item = kseek::Result<$item>;

            fn next(&mut self) -> Option<Self::Item> {
                match self {
                    Self::Cluster(runtime, scan) => runtime.block_on(scan.try_next()).transpose(),
                    Self::Files(scan) => scan.next(),
                }
            }
        }
    };
}

either_source!(Scan gives Record);
either_source!(Batches gives StoredBatch);
either_source!(Fold<A> gives A);
