//! Threads, buffers and files, for the code that runs an engine.

mod allocator;
mod background;
mod buffers;
mod file;
mod offload;
mod rate_limit;
mod sleep;
mod sorted_merge;
mod threads;
mod workers;

pub(crate) use allocator::keep_freed_memory;
pub(crate) use background::{Background, BackgroundThreads};
pub(crate) use buffers::Buffers;
pub(crate) use file::read_at;
pub(crate) use offload::{BoxFuture, SpawnBlocking, offload};
pub(crate) use rate_limit::Booking;
pub use rate_limit::RateLimit;
pub(crate) use sleep::sleep;
pub(crate) use sorted_merge::SortedMerge;
pub(crate) use threads::{in_parallel, max_threads};
pub(crate) use workers::{
    Placement, PoolLimits, ScanQueue, ScanWorkers, WorkResult, WorkerFuture, WorkerPool,
};
