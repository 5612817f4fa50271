//! What one scan has learnt about its partitions, which saves requests in `time_lookup`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::wire::PartitionTarget;
use crate::mutex::lock;

/// Facts about partitions, keyed by topic and partition number.
#[derive(Default)]
pub(super) struct PartitionCache(Mutex<HashMap<(Arc<str>, i32), PartitionFacts>>);

#[derive(Clone, Copy, Default)]
pub(super) struct PartitionFacts {
    /// Whether the log started at offset 0 when its bounds were last fetched.
    pub(super) starts_at_zero: bool,
    pub(super) remote_time_bound: Option<RemoteTimeBound>,
}

/// An upper bound on the timestamps of a tiered partition's records in remote storage.
#[derive(Clone, Copy)]
pub(super) struct RemoteTimeBound {
    /// The first offset of the local log when the bound was worked out.
    pub(super) local_start: i64,
    /// No record below `local_start` has a later timestamp. `None` means that the search for such
    /// a timestamp failed.
    pub(super) max_timestamp: Option<i64>,
}

impl PartitionCache {
    pub(super) fn get(&self, target: &PartitionTarget) -> PartitionFacts {
        lock(&self.0).get(&(target.topic.clone(), target.partition)).copied().unwrap_or_default()
    }

    pub(super) fn update(
        &self,
        target: &PartitionTarget,
        change: impl FnOnce(&mut PartitionFacts),
    ) {
        change(lock(&self.0).entry((target.topic.clone(), target.partition)).or_default());
    }
}
