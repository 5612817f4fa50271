//! Work that a sink, which makes a scan's answer, leaves to other threads.
//!
//! A job may run twice on the same offsets, so it cannot add to anything that lasts. A task is made
//! from an output that the sink has accepted, and runs exactly once.

use crate::engine::exchange::Slot;
use crate::error::{Result, catch_panic};

/// No pass begins, and the scan does not end, until every task has finished. A task that fails or
/// panics fails the scan. If the scan fails or is dropped, the tasks that have not begun never run.
pub(crate) struct SinkTask {
    /// Tasks of the same slot, a partition's index within the scan, run one at a time and in order.
    /// Those with no slot run in any order.
    pub(crate) slot: Option<Slot>,
    /// The bytes that the task holds. They count as in flight, so reads wait for slow tasks.
    pub(crate) memory_size: usize,
    pub(crate) work: Box<dyn FnOnce() -> Result<()> + Send + Sync>,
}

/// What a [`SinkTask`] hands back to the engine.
pub(crate) struct TaskResult {
    pub(in crate::engine) slot: Option<Slot>,
    pub(in crate::engine) memory_size: usize,
    pub(in crate::engine) outcome: Result<()>,
}

impl SinkTask {
    pub(crate) fn run(self) -> TaskResult {
        let Self { slot, memory_size, work } = self;
        let outcome = catch_panic("making the answer", work).flatten();
        TaskResult { slot, memory_size, outcome }
    }
}
