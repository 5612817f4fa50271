//! A tournament tree, which finds the greatest of the partitions' keys. A *slot* is a partition's
//! index within the scan.
//!
//! Changing a key replays the matches on one fixed path to the root, with no branch that depends on
//! the keys. A binary heap would mispredict about one branch for each record.

use super::merge_key::MergeKey;
use crate::engine::exchange::Slot;

/// Holds at most one key for each slot.
pub(super) struct WinnerTree {
    /// Node 1 is the root, and node `n` has the greater of nodes `2n` and `2n + 1`. The second half
    /// holds the leaves.
    nodes: Vec<MergeKey>,
}

impl WinnerTree {
    pub(super) fn new(slots: usize) -> Self {
        Self { nodes: vec![MergeKey::NONE; 2 * slots.next_power_of_two()] }
    }

    /// The greatest key.
    #[inline]
    pub(super) fn top(&self) -> Option<MergeKey> {
        Some(self.nodes[1]).filter(|&key| key != MergeKey::NONE)
    }

    /// Sets or removes a slot's key.
    #[inline]
    pub(super) fn set(&mut self, slot: Slot, key: Option<MergeKey>) {
        let mut winner = key.unwrap_or(MergeKey::NONE);
        let mut node = self.nodes.len() / 2 + slot;
        while node > 1 {
            self.nodes[node] = winner;
            let rival = self.nodes[node ^ 1];
            winner = winner.max_unpredictable(rival);
            node /= 2;
        }
        self.nodes[1] = winner;
    }

    /// Makes room for this many slots, and keeps the keys.
    pub(super) fn grow(&mut self, slots: usize) {
        let leaves = self.nodes.len() / 2;
        if slots > leaves {
            let old = std::mem::replace(self, Self::new(slots));
            for (slot, &key) in old.nodes[leaves..].iter().enumerate() {
                self.set(slot, Some(key));
            }
        }
    }

    /// Removes every key, in time that depends on how many there are.
    pub(super) fn clear(&mut self) {
        self.clear_below(1);
    }

    fn clear_below(&mut self, node: usize) {
        if let Some(key) = self.nodes.get_mut(node).filter(|key| **key != MergeKey::NONE) {
            *key = MergeKey::NONE;
            self.clear_below(2 * node);
            self.clear_below(2 * node + 1);
        }
    }
}
