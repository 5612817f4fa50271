//! The matches that wait for their turn in one merge.

use std::collections::VecDeque;
use std::sync::Arc;

use super::exchange::Slot;
use crate::record::Record;

/// The records that are merged together: those of one key, or all of a query without keys.
pub(super) struct Group {
    /// The partitions that it is sought in, ascending.
    pub(super) slots: Arc<[Slot]>,
    /// Those that have had a match, by ascending slot.
    pub(super) lanes: Vec<Lane>,
    /// How many records have left it.
    pub(super) taken: u64,
    /// No more matches are accepted.
    pub(super) is_sealed: bool,
}

/// One partition's matches for a group, in scan order.
pub(super) struct Lane {
    pub(super) slot: Slot,
    pub(super) waiting: VecDeque<Record>,
    pub(super) weight: usize,
    /// How many records have entered.
    pub(super) accepted: u64,
    /// The least timestamp that has entered.
    pub(super) least_time: i64,
}

impl Group {
    pub(super) fn new(slots: Arc<[Slot]>) -> Self {
        Self { slots, lanes: Vec::new(), taken: 0, is_sealed: false }
    }

    pub(super) fn lane(&self, slot: Slot) -> Option<&Lane> {
        Some(&self.lanes[self.lane_index(slot)?])
    }

    pub(super) fn lane_index(&self, slot: Slot) -> Option<usize> {
        self.lanes.binary_search_by_key(&slot, |lane| lane.slot).ok()
    }

    /// The lane that takes this partition's matches, unless the group has no use for them.
    pub(super) fn inlet(&mut self, slot: Slot) -> Option<&mut Lane> {
        if self.is_sealed || self.slots.binary_search(&slot).is_err() {
            return None;
        }
        let at = self.lanes.partition_point(|lane| lane.slot < slot);
        if self.lanes.get(at).is_none_or(|lane| lane.slot != slot) {
            let waiting = VecDeque::with_capacity(1);
            // Most keys have one lane, and there may be millions of keys.
            self.lanes.reserve_exact(1);
            self.lanes
                .insert(at, Lane { slot, waiting, weight: 0, accepted: 0, least_time: i64::MAX });
        }
        Some(&mut self.lanes[at])
    }

    pub(super) fn weight(&self) -> usize {
        self.lanes.iter().map(|lane| lane.weight).sum()
    }

    /// The least timestamp among the next `count` records of a backward merge of what is waiting.
    ///
    /// A record cannot leave before those ahead of it in its lane, so the merge sorts records by
    /// the least timestamp up to and including their own.
    pub(super) fn least_time_of_next(&self, count: u64) -> Option<i64> {
        let count = usize::try_from(count).ok()?;
        let Some(last) = count.checked_sub(1) else { return Some(i64::MAX) };
        if self.lanes.iter().map(|lane| lane.waiting.len()).sum::<usize>() < count {
            return None;
        }
        let ranks = self.lanes.iter().flat_map(|lane| {
            lane.waiting.iter().take(count).scan(i64::MAX, |least, record| {
                *least = record.time().min(*least);
                Some(*least)
            })
        });
        Some(*ranks.collect::<Vec<_>>().select_nth_unstable_by(last, |a, b| b.cmp(a)).1)
    }
}

impl Lane {
    #[inline]
    pub(super) fn push(&mut self, record: Record) {
        self.accepted += 1;
        self.weight += record.weight();
        self.least_time = self.least_time.min(record.time());
        self.waiting.push_back(record);
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Record> {
        self.waiting.pop_front().inspect(|record| self.weight -= record.weight())
    }
}
