//! The worker threads and the memory that all scans of one client or log directory share.
//!
//! A worker receives the bytes of a read from a socket or a file, and then runs the *job* that
//! decodes and filters them. A scan that has little to read does all that *inline*, on the thread
//! that polls it, and starts no thread.
//!
//! | Module | Purpose |
//! |---|---|
//! | `threads` | the threads, which serve the scans in turn |
//! | `scan_queue` | one scan's work and its results |
//! | `scan_workers` | the pool's limits, and the side of a queue that a scan's driver holds |
//! | `worker_future` | a future that the workers poll, such as one that reads a socket |

mod scan_queue;
mod scan_workers;
mod threads;
mod worker_future;

pub(crate) use scan_queue::{ScanQueue, WorkResult};
pub(crate) use scan_workers::{PoolLimits, ScanWorkers, WorkerPool};
pub(crate) use worker_future::{Placement, WorkerFuture};
