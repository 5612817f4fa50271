//! The result of a comparison for one of its two topics (a *side*). A record is *matched* once it
//! has been paired with an equal record on the other side. The side's other records are its
//! surplus.

use std::collections::BTreeMap;
use std::ops::Range;

use roaring::RoaringTreemap;

use super::entry::DigestEntry;

/// The offsets of the records that one side has and the other lacks.
#[derive(Default)]
pub(crate) struct Surplus {
    all: OffsetSet,
    /// The records of which the other side has fewer copies, but not none.
    repeats: OffsetSet,
    /// The records that no matched record follows in their partition.
    trailing: OffsetSet,
}

/// A set of offsets for each partition.
#[derive(Default)]
struct OffsetSet(BTreeMap<i32, RoaringTreemap>);

impl Surplus {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.0.is_empty()
    }

    /// Each partition that has surplus records, with the smallest range of offsets that holds them.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (i32, Range<i64>)> {
        self.all.0.iter().filter_map(|(&partition, offsets)| {
            Some((partition, offsets.min()?.cast_signed()..offsets.max()?.cast_signed() + 1))
        })
    }

    pub(crate) fn contains(&self, partition: i32, offset: i64) -> bool {
        self.all.contains(partition, offset)
    }

    /// Whether the other side has a record like this one too, only fewer times.
    pub(crate) fn is_repeat(&self, partition: i32, offset: i64) -> bool {
        self.repeats.contains(partition, offset)
    }

    /// Whether no matched record follows this one in its partition. If the other side is a mirror,
    /// which copies each partition in order, such a record may still be on its way there.
    pub(crate) fn is_trailing(&self, partition: i32, offset: i64) -> bool {
        self.trailing.contains(partition, offset)
    }

    /// Adds the entry's record, unless it was written after the offsets that are compared
    /// (`is_added`).
    pub(super) fn insert(&mut self, entry: DigestEntry, is_trailing: bool) {
        if entry.is_added {
            return;
        }
        self.all.insert(&entry);
        if entry.is_repeat {
            self.repeats.insert(&entry);
        }
        if is_trailing {
            self.trailing.insert(&entry);
        }
    }
}

impl OffsetSet {
    fn insert(&mut self, entry: &DigestEntry) {
        self.0.entry(entry.partition).or_default().insert(entry.offset.cast_unsigned());
    }

    fn contains(&self, partition: i32, offset: i64) -> bool {
        self.0.get(&partition).is_some_and(|offsets| offsets.contains(offset.cast_unsigned()))
    }
}
