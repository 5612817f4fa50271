//! Detecting that compaction may have removed the record that a query asks for: a key's last
//! record, or *version*, within an upper bound on time or offset.
//!
//! The log cleaner removes a record only if its key has a later one, and leaves a gap in the
//! offsets. So there is a *doubt*, a reason why the answer may be wrong, if a key has a version
//! past the bound, and there is a gap between that version and the last one found within the bound.
//! If none was found, any gap below the later version counts.
//!
//! For example, take a query for key `k` below offset 50. If `k` is at 10 and at 90, and offset 30
//! is missing, then the right answer may have been at 30.
//!
//! Keys are identified here by their *section*: the number of their part of the answer. A *slot* is
//! a partition's index within the scan.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::engine::exchange::Slot;

/// An estimate of the memory that one entry of the map takes.
const ENTRY_BYTES: usize = 96;

/// What a backward scan has seen of each key's versions, and of each partition's gaps.
pub(super) struct SupersededCheck {
    /// By section and slot.
    versions: BTreeMap<(usize, Slot), VersionOffsets>,
    /// Indexed by slot.
    partitions: Vec<PartitionGaps>,
}

/// One key's versions in one partition.
#[derive(Default)]
struct VersionOffsets {
    /// The offset of the last version past the bound.
    later: Option<i64>,
    in_bound: Option<VersionInBound>,
}

/// A key's last version within the bound.
#[derive(Clone, Copy)]
struct VersionInBound {
    offset: i64,
    /// The lowest offset above the version that may have lost its record.
    next_gap: Option<i64>,
}

#[derive(Clone, Default)]
struct PartitionGaps {
    /// The start of the lowest gap so far.
    lowest_gap: Option<i64>,
    /// How many keys have a version past the bound here, but so far none within it.
    unresolved: usize,
    /// The partition's doubt: the offsets from a gap up to a key's later version.
    superseded: Option<Range<i64>>,
}

impl VersionOffsets {
    fn is_unresolved(&self) -> bool {
        self.later.is_some() && self.in_bound.is_none()
    }
}

impl SupersededCheck {
    pub(super) fn new(slots: usize) -> Self {
        Self { versions: BTreeMap::new(), partitions: vec![PartitionGaps::default(); slots] }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.versions.len() * ENTRY_BYTES
    }

    /// Forgets the gaps, because a new pass reads the ranges again from their ends.
    pub(super) fn restart(&mut self) {
        for partition in &mut self.partitions {
            partition.lowest_gap = None;
        }
    }

    /// Takes what a partition's next offsets held. `matches` and `later` yield a section and an
    /// offset for each version within the bound and past it. `gaps` is ascending.
    pub(super) fn accept(
        &mut self,
        slot: Slot,
        matches: impl Iterator<Item = (usize, i64)>,
        later: impl Iterator<Item = (usize, i64)>,
        gaps: &[Range<i64>],
    ) {
        // The scan goes backward, so the gaps seen so far lie above these offsets, unless the
        // offsets were added to the log during the scan.
        let lowest_gap_so_far = self.partitions[slot].lowest_gap;
        for (section, offset) in matches {
            let above = gaps.get(gaps.partition_point(|gap| gap.end <= offset + 1));
            let next_gap =
                above.map(|gap| gap.start).or(lowest_gap_so_far.filter(|&gap| gap > offset));
            let in_bound =
                VersionInBound { offset, next_gap: next_gap.map(|gap| gap.max(offset + 1)) };
            self.update(section, slot, |versions| {
                if versions.in_bound.is_none_or(|known| known.offset < offset) {
                    versions.in_bound = Some(in_bound);
                }
            });
        }
        for (section, offset) in later {
            self.update(section, slot, |versions| {
                versions.later = versions.later.max(Some(offset))
            });
        }
        self.partitions[slot].lowest_gap = gaps.first().map(|gap| gap.start).or(lowest_gap_so_far);
    }

    /// Whether some key has a version past the bound here, but so far none within it. The partition
    /// must then be read further, whatever the other partitions hold.
    pub(super) fn is_unresolved(&self, slot: Slot) -> bool {
        self.partitions[slot].unresolved > 0
    }

    /// Raises any doubt about a section that has been delivered, and forgets the section.
    pub(super) fn end_section(&mut self, section: usize) {
        for ((_, slot), versions) in
            self.versions.extract_if((section, 0)..(section + 1, 0), |_, _| true)
        {
            let partition = &mut self.partitions[slot];
            if versions.is_unresolved() {
                partition.unresolved -= 1;
            }
            let gap = versions.in_bound.map_or(partition.lowest_gap, |in_bound| in_bound.next_gap);
            if let Some((gap, later)) = gap.zip(versions.later).filter(|(gap, later)| gap < later) {
                partition.superseded.get_or_insert(gap..later);
            }
        }
    }

    /// Forgets the sections from this one on, which are deferred to another pass.
    pub(super) fn defer(&mut self, section: usize) {
        for ((_, slot), versions) in self.versions.split_off(&(section, 0)) {
            if versions.is_unresolved() {
                self.partitions[slot].unresolved -= 1;
            }
        }
    }

    /// The offsets in which a wanted version may have been removed, if there are any.
    pub(super) fn superseded(&self, slot: Slot) -> Option<Range<i64>> {
        self.partitions.get(slot)?.superseded.clone()
    }

    /// Applies `change` to a key's versions, and keeps the count of unresolved keys in step.
    fn update(&mut self, section: usize, slot: Slot, change: impl FnOnce(&mut VersionOffsets)) {
        let versions = self.versions.entry((section, slot)).or_default();
        let unresolved = &mut self.partitions[slot].unresolved;
        if versions.is_unresolved() {
            *unresolved -= 1;
        }
        change(versions);
        if versions.is_unresolved() {
            *unresolved += 1;
        }
    }
}
