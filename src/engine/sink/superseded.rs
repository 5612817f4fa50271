//! Noticing that the version which a key had at an upper bound may have been compacted away.
//!
//! That takes a later version of the key, and a gap between it and the last version that is found.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::engine::Slot;

/// What an entry of the map costs.
const ENTRY_BYTES: usize = 96;

/// What a backward look-up has seen of each key's versions.
pub(super) struct LaterVersions {
    /// By turn and slot.
    versions: BTreeMap<(usize, Slot), Versions>,
    /// By slot.
    partitions: Vec<Partition>,
}

#[derive(Default)]
struct Versions {
    /// The offset of the last version past the bound.
    later: Option<i64>,
    found: Option<Found>,
}

/// The last version within the bound.
#[derive(Clone, Copy)]
struct Found {
    offset: i64,
    /// The lowest offset above it that may be a gap.
    next_gap: Option<i64>,
}

#[derive(Clone, Default)]
struct Partition {
    lowest_gap: Option<i64>,
    /// How many keys have a later version here, and so far no other.
    unresolved: usize,
    /// Where the first version that may be gone would have been.
    superseded: Option<Range<i64>>,
}

impl Versions {
    fn is_unresolved(&self) -> bool {
        self.later.is_some() && self.found.is_none()
    }
}

impl LaterVersions {
    pub(super) fn new(slots: usize) -> Self {
        Self { versions: BTreeMap::new(), partitions: vec![Partition::default(); slots] }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.versions.len() * ENTRY_BYTES
    }

    /// Forgets the gaps, since the ranges are to be read again from their ends.
    pub(super) fn restart(&mut self) {
        for partition in &mut self.partitions {
            partition.lowest_gap = None;
        }
    }

    /// Takes in a partition's next offsets. Matches and later versions are given by turn and offset,
    /// and the gaps ascend.
    pub(super) fn accept(
        &mut self,
        slot: Slot,
        matches: impl Iterator<Item = (usize, i64)>,
        later: impl Iterator<Item = (usize, i64)>,
        gaps: &[Range<i64>],
    ) {
        let earlier_gap = self.partitions[slot].lowest_gap;
        for (turn, offset) in matches {
            let above = gaps.get(gaps.partition_point(|gap| gap.end <= offset + 1));
            let next_gap = above.map(|gap| gap.start).or(earlier_gap.filter(|&gap| gap > offset));
            let found = Found { offset, next_gap: next_gap.map(|gap| gap.max(offset + 1)) };
            self.update(turn, slot, |versions| {
                if versions.found.is_none_or(|known| known.offset < offset) {
                    versions.found = Some(found);
                }
            });
        }
        for (turn, offset) in later {
            self.update(turn, slot, |versions| versions.later = versions.later.max(Some(offset)));
        }
        self.partitions[slot].lowest_gap = gaps.first().map(|gap| gap.start).or(earlier_gap);
    }

    /// Whether the partition has to be read on, whatever the other partitions hold.
    pub(super) fn is_unresolved(&self, slot: Slot) -> bool {
        self.partitions[slot].unresolved > 0
    }

    /// Judges a turn whose answer has been given.
    pub(super) fn end_turn(&mut self, turn: usize) {
        for ((_, slot), versions) in self.versions.extract_if((turn, 0)..(turn + 1, 0), |_, _| true)
        {
            let partition = &mut self.partitions[slot];
            partition.unresolved -= usize::from(versions.is_unresolved());
            let gap = versions.found.map_or(partition.lowest_gap, |found| found.next_gap);
            if let Some((gap, later)) = gap.zip(versions.later).filter(|(gap, later)| gap < later) {
                partition.superseded.get_or_insert(gap..later);
            }
        }
    }

    /// Forgets the turns from this one on, which get another pass.
    pub(super) fn put_off(&mut self, turn: usize) {
        for ((_, slot), versions) in self.versions.split_off(&(turn, 0)) {
            self.partitions[slot].unresolved -= usize::from(versions.is_unresolved());
        }
    }

    pub(super) fn superseded(&self, slot: Slot) -> Option<Range<i64>> {
        self.partitions.get(slot)?.superseded.clone()
    }

    fn update(&mut self, turn: usize, slot: Slot, change: impl FnOnce(&mut Versions)) {
        let versions = self.versions.entry((turn, slot)).or_default();
        let unresolved = &mut self.partitions[slot].unresolved;
        *unresolved -= usize::from(versions.is_unresolved());
        change(versions);
        *unresolved += usize::from(versions.is_unresolved());
    }
}
