//! What all scans of one client or log directory share.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::backend::Backend;
use crate::engine::skip_index::VerifiedBatches;
use crate::stats::Monitor;
use crate::system::{RateLimit, SpawnBlocking, WorkerPool};

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) workers: Arc<WorkerPool>,
    pub(super) rate_limit: Option<RateLimit>,
    /// The totals of all scans.
    pub(super) monitor: Monitor,
    /// The batches that have been checked against an index, to show that it was built from this
    /// log.
    pub(super) verified_batches: Arc<VerifiedBatches>,
    /// Set if the callers are async tasks, whose threads must not block.
    pub(super) spawn_blocking: Option<SpawnBlocking>,
}

/// The fields change only under locks, in steps that a panic cannot leave half done.
impl RefUnwindSafe for Shared {}
