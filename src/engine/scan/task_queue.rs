//! Deciding which of a sink's tasks may run. The *sink* makes the scan's answer, and its tasks are
//! the parts of that work that it leaves to other threads. A *slot* is a partition's index within
//! the scan.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::engine::exchange::Slot;
use crate::engine::sink::SinkTask;

/// The tasks that have not finished.
#[derive(Default)]
pub(super) struct TaskQueue {
    /// The tasks that may start.
    ready: Vec<SinkTask>,
    /// For each slot that has a task ready or running, the tasks that come after it.
    later: HashMap<Slot, VecDeque<SinkTask>>,
    unfinished: usize,
}

impl TaskQueue {
    pub(super) fn push(&mut self, task: SinkTask) {
        self.unfinished += 1;
        match task.slot.map(|slot| self.later.entry(slot)) {
            Some(Entry::Occupied(later)) => return later.into_mut().push_back(task),
            Some(Entry::Vacant(later)) => _ = later.insert(VecDeque::new()),
            None => {}
        }
        self.ready.push(task);
    }

    pub(super) fn take_ready(&mut self) -> Vec<SinkTask> {
        std::mem::take(&mut self.ready)
    }

    /// Records that a task of this slot has finished, which lets the slot's next task start.
    pub(super) fn finish(&mut self, slot: Option<Slot>) {
        self.unfinished -= 1;
        let Some(slot) = slot else { return };
        match self.later.get_mut(&slot).and_then(VecDeque::pop_front) {
            Some(next) => self.ready.push(next),
            None => _ = self.later.remove(&slot),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unfinished == 0
    }
}
