//! Every kind of read (scans, look-ups, comparisons and so on), written once for both a cluster and
//! a log directory.
//!
//! This module needs no runtime. A cluster's backend uses Tokio, and a log directory's reads its
//! files while it is polled.
//!
//! | Module | Its part |
//! |---|---|
//! | `backend` | the traits that a cluster and a log directory implement |
//! | `shared` | the backend, the worker pool and the counters that all scans share |
//! | `driver` | moves requests, bytes and results between the engine, the backend and the workers |
//! | `raw_scan` | starts a driver on the first poll, and keeps its blocking work off an async executor |
//! | `rate_limited_io` | holds reads back, to keep to a rate |
//! | `executor` | how a caller with no runtime waits |
//! | `handle`, `topic`, `scan` | what callers hold |
//! | `offsets` | finds partitions' bounds, and their offsets at a time |
//! | `around`, `diff`, `table`, `outcomes`, `transactions` | operations that take several scans |
//! | `index`, `stream` | the methods that the features of those names add |

mod around;
mod backend;
#[cfg(feature = "aggregate")]
mod diff;
mod driver;
mod executor;
mod handle;
#[cfg(feature = "index")]
mod index;
mod offsets;
mod outcomes;
mod rate_limited_io;
mod raw_scan;
mod scan;
mod shared;
#[cfg(feature = "stream")]
mod stream;
#[cfg(feature = "aggregate")]
mod table;
mod topic;
#[cfg(feature = "transactions")]
mod transactions;

pub use around::{Around, Neighbour};
pub(crate) use backend::{
    Backend, ByTopic, Event, Needs, PartitionTimeOffset, ScanIo, TimeOffset, TopicDescription,
};
#[cfg(feature = "aggregate")]
pub use diff::Diff;
#[cfg(any(test, fuzzing))]
pub(crate) use driver::MAKE_SKIP_INDEX;
pub(crate) use executor::{Executor, block_on};
pub(crate) use handle::Source;
pub(crate) use raw_scan::RawScan;
pub use scan::{Batches, Fold, Scan};
pub use topic::Topic;
